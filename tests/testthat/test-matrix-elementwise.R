for (device in test_devices()) {
  on <- function(text) paste(text, "on", device$kind)
  up <- function(x) device_matrix(x, device)

  test_that(on("functions of one argument give base R's results"), {
    set.seed(1)
    x <- c(special_values, rnorm(40), 20 * rnorm(20))
    names <- c(
      setdiff(getGroupMembers("Math"), c("cummax", "cummin", "cumprod", "cumsum")),
      "-", "!", "is.na", "is.nan", "is.finite", "is.infinite", "round", "signif", "plogis", "log2"
    )
    functions <- c(lapply(setNames(nm = names), get), list(
      log_tail = function(x) plogis(x, 1, 2, lower.tail = FALSE, log.p = TRUE),
      log_base = function(x) log(x, base = 3)
    ))
    result <- apply_by_column(functions, device, x)
    for (k in seq_along(functions)) {
      used <- !(names(functions)[k] == "trigamma" & x %in% c(-Inf, 1e-300)) # R gives up on these
      expected <- suppressWarnings(as.double(functions[[k]](x)))
      expect_same_values(result[used, k], expected[used], 1e-11, names(functions)[k])
    }
  })

  test_that(on("operators give base R's results for all pairs of special values"), {
    set.seed(2)
    values <- c(setdiff(special_values, 1e-300), rnorm(8))
    pairs <- expand.grid(a = values, b = values)
    pairs <- pairs[!(is.na(pairs$a) & is.na(pairs$b)), ] # R leaves NA with NaN to the platform
    names <- unlist(lapply(c("Arith", "Compare", "Logic", "Math2"), getGroupMembers))
    result <- apply_by_column(lapply(names, get), device, pairs$a, pairs$b)
    for (k in seq_along(names)) {
      expected <- suppressWarnings(as.double(get(names[k])(pairs$a, pairs$b)))
      tolerance <- if (names[k] %in% c("^", "%%")) 1e-13 else 0
      expect_same_values(result[, k], expected, tolerance, names[k])
    }
  })

  test_that(on("rounding agrees with base R to the bit, at ties too"), {
    set.seed(3)
    x <- matrix(c(seq(-5.005, 5, by = 0.005), rnorm(998) * 10^runif(998, -8, 8)), 1000)
    for (digits in c(-3, 0:4, 9)) {
      expect_identical(as.matrix(round(up(x), digits)), round(x, digits))
    }
  })

  test_that(on("vectors are recycled, at every shape"), {
    set.seed(4)
    for (shape in Filter(function(shape) shape[1] != 1, awkward_shapes)) {
      x <- normal_matrix(shape)
      v <- rnorm(shape[1])
      expect_identical(as.matrix(v * up(x) - x), v * x - x)
    }
    x <- normal_matrix(c(6, 4))
    for (size in c(2, 12)) expect_identical(as.matrix(up(x) / seq_len(size)), x / seq_len(size))
    expect_identical(as.matrix(up(x) / up(2)), x / 2)
    expect_identical(as.matrix(up(x[, 1]) * up(x) - x), x[, 1] * x - x)
    expect_warning(uneven <- up(x) / 1:5, class = "clbayes_recycling")
    expect_identical(as.matrix(uneven), suppressWarnings(x / 1:5))
    expect_identical(up(x) + numeric(), numeric())
  })

  test_that(on("results have base R's type and dimnames"), {
    x <- matrix(c(1, NA, 3, 4), 2, dimnames = list(r = c("a", "b"), c = NULL))
    y <- matrix(2, 2, 2, dimnames = list(NULL, c("p", "q")))
    expect_identical(as.matrix(up(x) > y), x > y)
    expect_identical(as.matrix(up(unname(x)) > up(y)), unname(x) > y)
    expect_identical(dimnames(ifelse(up(y > 0), up(x), 0)), dimnames(y))
    expect_identical(ifelse(up(x > 1), "yes", "no"), ifelse(x > 1, "yes", "no"))
    expect_identical(cumsum(up(x)), cumsum(x))
  })

  test_that(on("an expression of any depth or breadth is computed"), {
    x <- matrix(1:6 / 7, 2)
    deep <- up(x)
    for (k in 1:2000) deep <- deep + 1
    expect_equal(as.matrix(deep), x + 2000)
    wide <- Reduce(`+`, lapply(1:22, function(k) up(x * k)))
    expect_equal(as.matrix(wide), x * sum(1:22))
  })

  test_that(on("operands that do not fit are refused"), {
    x <- up(matrix(1, 2, 3))
    for (other in list(t(x), matrix(1, 2, 1), matrix(1), 1:7, up(1:3))) {
      expect_error(x + other, "non-conformable", class = "clbayes_bad_input")
    }
    for (other in list("a", list(1), 1i, factor(1), Sys.Date(), array(1, c(2, 3, 1)), sum)) {
      expect_error(x * other, "numeric or logical", class = "clbayes_bad_input")
    }
    expect_error(ifelse(up(c(TRUE, FALSE)), x, 0), "must fit", class = "clbayes_bad_input")
  })
}

test_that("an expression is one kernel, whatever its scalars and sizes", {
  device <- test_opencl()
  set.seed(5)
  density <- function(x, w, scale) sum(exp(-x^2 / scale) * w)
  density(device_matrix(1:3, device), device_matrix(1:3, device), 2)
  x <- normal_matrix(c(300, 200))
  w <- normal_matrix(c(300, 200))
  operands <- list(device_matrix(x, device), device_matrix(w, device))
  cost <- cost_of(value <- density(operands[[1]], operands[[2]], 7))
  expect_equal(value, density(x, w, 7))
  expected <- c(kernels_launched = 1, programs_built = 0, bytes_uploaded = 0)
  expect_equal(cost[names(expected)], expected)
})

test_that("a shared part is computed once, and a result is kept", {
  y <- device_matrix(1, test_opencl())
  cost <- cost_of({
    for (k in 1:40) y <- y + y
    copy <- y
    values <- c(as.vector(y), as.vector(copy))
  })
  expect_identical(values, c(2^40, 2^40))
  expect_equal(cost[["kernels_launched"]], 1)
})

test_that("operands on different devices are refused", {
  x <- device_matrix(diag(2), test_opencl())
  y <- device_matrix(diag(2), cpu())
  expect_error(x + y, "different devices.*device_matrix", class = "clbayes_bad_input")
  expect_error(cbind(x, y), "different devices", class = "clbayes_bad_input")
  expect_error(x[1:4] <- y, "different devices", class = "clbayes_bad_input")
  expect_identical(sum(device_matrix(x, cpu()) + y), 4)
})
