log_sum <- function(x) if (length(x) == 0) -Inf else max(x) + log(sum(exp(x - max(x))))

for (device in test_devices()) {
  on <- function(text) paste(text, "on", device$kind)
  up <- function(x) device_matrix(x, device)

  test_that(on("sums and means agree with base R at every shape, with and without NA"), {
    set.seed(1)
    for (shape in c(awkward_shapes, list(c(700, 600), c(2, 150001)))) {
      x <- normal_matrix(shape)
      holed <- replace(x, runif(length(x)) < 0.01, NA)
      for (f in list(sum, mean, rowSums, colSums, rowMeans, colMeans)) {
        expect_same_values(f(up(x)), f(x))
        expect_same_values(f(t(up(holed))), f(t(holed)))
        expect_same_values(f(up(holed), na.rm = TRUE), f(holed, na.rm = TRUE))
      }
      expect_identical(anyNA(up(holed)), anyNA(holed))
    }
  })

  test_that(on("log_sum_exp() is right far into the tails"), {
    set.seed(2)
    for (shape in awkward_shapes) {
      x <- 800 * normal_matrix(shape)
      expect_same_values(log_sum_exp(up(x)), log_sum(x))
      for (margin in 1:2) {
        expected <- vapply(asplit(x, margin), log_sum, 0)
        expect_same_values(log_sum_exp(up(x), margin), as.vector(expected))
      }
    }
    x <- cbind(-Inf, c(Inf, Inf), c(1, Inf), c(-Inf, 2), c(NA, 1), c(Inf, NaN), -2000)
    expected <- c(-Inf, Inf, Inf, 2, NA, NaN, log(2) - 2000)
    expect_same_values(log_sum_exp(up(x), 2), expected)
    expect_same_values(log_sum_exp(up(x), 2, na.rm = TRUE), replace(expected, 5:6, c(1, Inf)))
  })

  test_that(on("the Summary group agrees with base R in value and type"), {
    set.seed(3)
    cases <- list(
      rnorm(5000, 1, 0.01), c(2, NA, -1), c(NaN, 3), c(Inf, -Inf, 1), c(0, Inf), c(-3L, 8L, NA),
      1:4, c(TRUE, NA), c(FALSE, NA), c(TRUE, TRUE), FALSE, NA_real_, numeric(), logical()
    )
    for (x in cases) {
      for (name in getGroupMembers("Summary")) {
        for (na.rm in c(FALSE, TRUE)) {
          f <- function(x) suppressWarnings(get(name)(x, na.rm = na.rm))
          expect_same_values(f(up(x)), f(x), label = name)
          expect_identical(typeof(f(up(x))), typeof(f(x)))
        }
      }
    }
    expect_same_values(max(up(c(NaN, NA, rep(1, 3000), NaN))), NA_real_)
    expect_equal(prod(up(c(rep(1e300, 999), rep(1e-300, 999)))), 1)
    expect_identical(sum(up(rep(.Machine$integer.max, 2))), 2 * .Machine$integer.max)
    expect_identical(sum(up(1:3), up(c(1, NA)), 5, na.rm = TRUE), 12)
    expect_identical(max(up(1:3), 7L, up(9L)), 9L)
    expect_identical(range(up(c(NA, -Inf, 2, 5)), finite = TRUE), c(2, 5))
    expect_identical(mean(up(c(1:4, 100)), trim = 0.2), 3)
    expect_warning(max(up(numeric())), "no non-missing")
  })

  test_that(on("reductions keep names and refuse bad arguments"), {
    x <- as.matrix(mtcars)
    expect_equal(colMeans(up(x)), colMeans(x))
    expect_equal(rowSums(up(x)), rowSums(x))
    expect_error(colSums(up(x), dims = 2), "dims", class = "clbayes_bad_input")
    expect_error(colSums(up(x), narm = TRUE), "narm", class = "clbayes_bad_input")
    expect_error(sum(up(x), na.rm = NA), "na.rm", class = "clbayes_bad_input")
    expect_error(log_sum_exp(up(x), 3), "margin", class = "clbayes_bad_input")
  })

  test_that(on("a partial sum that overflows does not spoil a result that fits"), {
    x <- cbind(1e308, c(1e308, 1e308, -1.5e308), c(1e308, 1e308, -Inf), c(1, NA, 1e308), 1:3, NaN)
    means <- c(1e308, 0.5e308 / 3, -Inf, NA, 2, NaN)
    expect_same_values(colMeans(up(x)), means)
    expect_same_values(rowSums(t(up(x))), means * 3)
    expect_same_values(rowMeans(up(t(x)), na.rm = TRUE), replace(means, 4, 0.5e308))
    tall <- replace(matrix(1, 200, 3), cbind(70, 1:3), 1e308)
    expect_same_values(rowMeans(up(tall)), tall[, 1])
    expect_same_values(mean(up(rep(1.7e308, 70001))), 1.7e308)
    expect_same_values(colMeans(up(Matrix::Matrix(x, sparse = TRUE))), means)
    expect_same_values(mean(up(Matrix::Matrix(x[, 1:2], sparse = TRUE))), 3.5 / 6 * 1e308)
  })

  test_that(on("a sum has the same bits on every run"), {
    x <- device_rnorm(3001, 97, seed = 1, device = device)
    runs <- replicate(5, c(sum(x), rowSums(x), colSums(x)))
    expect_true(all(runs == runs[, 1]))
  })

  test_that(on("column moments are accurate far from zero, and exact for a constant"), {
    set.seed(4)
    x <- cbind(rnorm(999, 1e9), 0.1, c(NA, 1:998), c(1:998, Inf))
    moments <- column_moments(up(x))
    expect_equal(moments$mean[1:2], colMeans(x)[1:2], tolerance = 1e-15)
    expect_equal(moments$sd[1], sd(x[, 1]))
    expect_identical(moments$sd[2], 0)
    expect_identical(is.finite(moments$mean), c(TRUE, TRUE, FALSE, FALSE))
  })
}

test_that("sums on the CPU do not depend on the number of threads", {
  sums <- lapply(1:2, function(threads) {
    x <- device_rnorm(3001, 301, seed = 1, device = cpu(threads))
    c(sum(x), rowSums(x), colSums(x))
  })
  expect_identical(sums[[1]], sums[[2]])
})

test_that("a long result, whose pages are touched while the kernel runs, is whole", {
  x <- matrix(as.double(seq_len(200006)), ncol = 2)
  expect_identical(rowSums(device_matrix(x, test_opencl())), rowSums(x))
})

test_that("log_sum_exp() takes ordinary values", {
  expect_equal(log_sum_exp(log(1:4)), log(10))
})
