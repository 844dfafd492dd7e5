skip_on_cran()
device <- opencl(test_opencl()$ids, precision = "single")
up <- function(x) device_matrix(x, device)
float_matrix <- function(rows, columns = rows) as_floats(gaussian_matrix(rows, columns))
expect_float_rounding <- function(...) expect_rounding(..., roundoff = 2^-23)

test_that("a matrix holds floats in half the bytes, and keeps NA, NaN and its type", {
  set.seed(1)
  x <- matrix(c(NA, NaN, Inf, -Inf, 0, 3e38, 2e-38, rnorm(140000), NaN, NA, 1), ncol = 2)
  cost <- cost_of(back <- as.matrix(up(x)))
  expect_same_values(back, as_floats(x), 0)
  expect_equal(unname(cost[c("bytes_uploaded", "bytes_downloaded")]), rep(4 * length(x), 2))
  for (x in list(c(TRUE, NA), c(-16777216L, NA))) expect_identical(as.vector(up(x)), x)
  expect_output(print(up(1)), "single precision")
})

test_that("numbers that a float cannot hold are refused or reported", {
  x <- up(c(1, 2))
  refused <- function(code) expect_error(code, "too large for single", class = "clbayes_bad_input")
  refused(up(c(1, -1e39)))
  refused(x * 1e300)
  refused(x[1] <- 1e39)
  refused(up(Matrix::sparseMatrix(1, 1, x = 1e39)))
  refused(device_rnorm(1, sd = 1e39, device = device))
  refused(gp_exp_quad_cov(x, 1e20, 1))
  expect_warning(up(c(1, 1e-39)), class = "clbayes_underflow")
  expect_warning(x + 1e-60, class = "clbayes_underflow")
  expect_warning(rounded <- up(16777217L), class = "clbayes_inexact")
  expect_identical(as.vector(rounded), 2^24)
  expect_warning(ifelse(x > 1, 16777217L, 0L), class = "clbayes_inexact")
  expect_no_condition(x / 100000001L)
})

test_that("precisions do not mix, but convert", {
  x <- up(1 / 3)
  y <- device_matrix(x, cpu())
  expect_identical(as.vector(y), as_floats(1 / 3))
  skip_if_not(device_at(device$ids)$double)
  y <- device_matrix(1 / 3, test_opencl())
  for (f in list(`+`, `%*%`, cbind, solve)) {
    expect_error(f(x, y), "different precisions.*device_matrix", class = "clbayes_bad_input")
  }
  expect_identical(as.vector(up(y)), as.vector(x))
  expect_identical(as.vector(device_matrix(x, test_opencl())), as.vector(x))
})

test_that("elementwise functions give base R's results to a float's accuracy", {
  set.seed(2)
  x <- as_floats(c(setdiff(special_values, c(1e-300, 700, 1234.5678)), rnorm(40), runif(9, 5, 30)))
  names <- c(
    setdiff(getGroupMembers("Math"), c("cummax", "cummin", "cumprod", "cumsum")),
    "-", "!", "is.na", "is.nan", "is.finite", "round", "signif", "plogis"
  )
  result <- apply_by_column(lapply(names, get), device, x)
  for (k in seq_along(names)) {
    used <- !(names[k] == "trigamma" & x %in% -Inf)
    expected <- suppressWarnings(as.double(get(names[k])(x)))
    expect_same_values(result[used, k], expected[used], 1e-5, names[k])
  }
})

test_that("operators round as floats do, and keep NA apart from NaN", {
  set.seed(3)
  values <- as_floats(c(setdiff(special_values, c(1e-300, 700, 1234.5678)), rnorm(8)))
  pairs <- expand.grid(a = values, b = values)
  pairs <- pairs[!(is.na(pairs$a) & is.na(pairs$b)), ]
  names <- unlist(lapply(c("Arith", "Compare", "Logic", "Math2"), getGroupMembers))
  result <- apply_by_column(lapply(names, get), device, pairs$a, pairs$b)
  for (k in seq_along(names)) {
    expected <- as_floats(suppressWarnings(as.double(get(names[k])(pairs$a, pairs$b))))
    # A float just beside a decimal tie, such as 0.15, cannot tell on which side it is.
    used <- !(names[k] %in% c("round", "signif") & pairs$a %in% as_floats(c(0.15, 0.25, -7.75)))
    tolerance <- if (names[k] %in% c("^", "%%", "/", "round", "signif")) 2e-6 else 0
    expect_same_values(result[used, k], expected[used], tolerance, names[k])
  }
})

test_that("sums have far less than a float's error at every shape, and repeat", {
  set.seed(4)
  for (shape in c(awkward_shapes, list(c(700, 600), c(2, 150001)))) {
    x <- as_floats(1000 + normal_matrix(shape))
    holed <- replace(x, runif(length(x)) < 0.01, NA)
    for (f in list(sum, rowSums, colSums)) {
      expect_same_values(f(up(x)), f(x), 1e-12)
      expect_same_values(f(up(holed)), f(holed), 1e-12)
      expect_same_values(f(up(holed), na.rm = TRUE), f(holed, na.rm = TRUE), 1e-12)
    }
    expect_same_values(colMeans(up(holed), na.rm = TRUE), colMeans(holed, na.rm = TRUE), 3e-7)
  }
  expect_identical(rowSums(up(x)), rowSums(up(x)))
})

test_that("reductions reach beyond a float's range", {
  x <- as_floats(matrix(c(3e38, 3e38, NaN, 1, Inf, 1, NA, 1), 2))
  expect_same_values(colSums(up(x)), colSums(x))
  expect_same_values(colMeans(up(x)), colMeans(x), 3e-7)
  set.seed(5)
  y <- as_floats(c(runif(3001, 0.9, 1.2), 1e30, 1e30))
  expect_equal(prod(up(y)), prod(y), tolerance = 1e-10)
  expect_identical(range(up(y)), range(y))
  expect_same_values(max(up(c(NaN, NA, 1))), NA_real_)
  expect_equal(log_sum_exp(up(c(y[1:3001], -Inf))), log(sum(exp(y[1:3001]))), tolerance = 1e-7)
  expect_equal(log_sum_exp(up(c(1000, 1000))), 1000 + log(2), tolerance = 1e-10)
})

test_that("counts and subscripts beyond 2^24 are exact", {
  size <- 2^24 + 3
  x <- device_runif(size, min = 1, max = 1, device = device)
  expect_identical(sum(x), size)
  expect_identical(colSums(x), size)
  expect_false(anyNA(x))
  expect_equal(crossprod(x)[1], size, tolerance = 2^-22)
  x[c(size, size - 2), 1] <- c(7, 5)
  expect_identical(x[size - c(0:3, NA)], c(7, 1, 5, 1, NA))
  whole <- matrix(16777215L - 0:5, 2)
  expect_identical(rowSums(up(whole)), rowSums(whole))
})

test_that("shapes change as in base R", {
  set.seed(6)
  x <- replace(float_matrix(33, 65), c(5, 6), c(NA, NaN))
  expect_same_values(t(up(x)), t(x), 0)
  expect_same_values(up(x)[c(5, 33, 6), -2], x[c(5, 33, 6), -2], 0)
  expect_same_values(rbind(up(x), 1, x), rbind(x, 1, x), 0)
  expect_same_values(`diag<-`(up(x), 2), `diag<-`(x, 2), 0)
})

test_that("random numbers are those of double precision, to a float's accuracy", {
  draw <- function(f, device) as.vector(f(100001, seed = 7, stream = 2, device = device))
  uniform <- draw(device_runif, device)
  expect_true(all(uniform > 0 & uniform < 1))
  expect_lte(max(abs(uniform / draw(device_runif, cpu()) - 1)), 2^-23)
  error <- abs(draw(device_rnorm, device) - draw(device_rnorm, cpu()))
  expect_lt(max(error), 1e-4)
  expect_lt(mean(error), 3e-7)
})

test_that("products are within a float's error bounds", {
  set.seed(8)
  shapes <- list(c(1, 1, 1), c(0, 3, 2), c(2, 0, 2), c(65, 127, 33), c(257, 31, 3), c(9, 20011, 9))
  for (shape in c(shapes, if (device_at(device$ids)$type == "GPU") list(c(2051, 517, 1030)))) {
    a <- float_matrix(shape[1], shape[2])
    b <- float_matrix(shape[2], shape[3])
    scale <- abs(a) %*% abs(b)
    expect_float_rounding(as.matrix(up(a) %*% b) - a %*% b, scale, sqrt(shape[2]))
    expect_float_rounding(as.matrix(crossprod(up(t(a)), b)) - a %*% b, scale, sqrt(shape[2]))
  }
  a[2, 3] <- NA
  expect_identical(is.na(as.matrix(up(a) %*% b)), is.na(a %*% b))
})

test_that("factorisations are backward stable in floats, ill-conditioned or not", {
  set.seed(9)
  for (size in c(1, 33, 129, 300)) {
    s <- as_floats(conditioned_matrix(size, size, 1e4, symmetric = TRUE))
    a <- as_floats(conditioned_matrix(size, size, 1e4))
    b <- float_matrix(size, 10)
    root <- chol(up(s))
    r <- as.matrix(root)
    expect_float_rounding(crossprod(r) - s, crossprod(abs(r)), size)
    x <- as.matrix(backsolve(root, b))
    expect_float_rounding(r %*% x - b, abs(r) %*% abs(x), size)
    expect_float_rounding(as.matrix(chol2inv(root)) %*% s - diag(size), 1e4, size)
    x <- as.matrix(solve(up(a), b))
    expect_float_rounding(a %*% x - b, norm(a, "I") * max(abs(x)), size)
    expect_equal(determinant(up(a)), determinant(a), tolerance = 1e-4)
    tall <- rbind(a, t(b))
    factors <- qr(up(tall), tol = 1e-6)
    q <- as.matrix(qr.Q(factors))
    expect_float_rounding(crossprod(q) - diag(size), 1, size)
    expect_float_rounding(q %*% as.matrix(qr.R(factors)) - tall, max(abs(tall)), size)
  }
})

test_that("singularity is judged by a float's accuracy, at any scale", {
  set.seed(10)
  hard <- conditioned_matrix(40, 40, 1e10)
  expect_error(solve(up(hard)), "computationally singular", class = "clbayes_numerical")
  expect_error(chol(up(diag(c(1, -1)))), "order 2", class = "clbayes_numerical")
  x <- float_matrix(40, 3)
  expect_identical(qr(up(cbind(x, x %*% c(1, 2, 3) / 7)))$rank, 3L)
  for (scale in c(1e-30, 1e30)) {
    expect_equal(qr.coef(qr(up(x * scale)), x %*% 1:3)[, 1] * scale, 1:3, tolerance = 1e-5)
    expect_equal(solve(up(x[1:3, ] * scale), 1:3) * scale, solve(x[1:3, ], 1:3), tolerance = 1e-4)
  }
})

test_that("sparse matrices hold floats in both layouts", {
  set.seed(11)
  s <- rbind(Matrix::rsparsematrix(300, 2100, 0.01, rand.x = rnorm), rnorm(2100))
  rounded <- s
  rounded@x <- as_floats(s@x)
  dense <- as.matrix(rounded)
  v <- float_matrix(2100, 2)
  for (tiles in c(FALSE, TRUE)) {
    x <- upload_sparse(s, resolve_device(device, single = TRUE), force_tiles = tiles)
    expect_float_rounding(as.matrix(x %*% v) - dense %*% v, abs(dense) %*% abs(v), 10)
    expect_identical(as_host_sparse(x), rounded)
    expect_identical(as.matrix(x), dense)
    expect_equal(colSums(x), colSums(dense), tolerance = 1e-6)
  }
  expect_identical(rowSums(up(Matrix::sparseMatrix(c(1, 1), 1:2, x = c(2^24, 1)))), 2^24 + 1)
})

test_that("covariances are made in floats", {
  expected <- as.matrix(gp_matern32_cov(1:5 / 3, 2, 1, device = cpu()))
  found <- gp_matern32_cov(1:5 / 3, 2, 1, device = device)
  expect_true(is_single(found@device))
  expect_equal(as.matrix(found), expected, tolerance = 1e-6)
})

test_that("a user's kernel takes floats, and cannot use a double", {
  source <- "
    kernel void f(clb_real a, global const float *x, global clb_real *y, global int *sizes) {
      y[get_global_id(0)] = a * x[get_global_id(0)] + clb_uniform(1, 0, get_global_id(0));
      if (get_global_id(0) == 0) sizes[0] = 16777217 + sizeof(0.5);
    }"
  f <- cl_kernel(source, device = device)
  result <- f(2, up(c(1, 2, 3)), numeric(3), 0L)
  expected <- c(2, 4, 6) + as.vector(device_runif(3, seed = 1, device = cpu()))
  expect_equal(as.vector(result$y), expected, tolerance = 1e-6)
  expect_identical(result$sizes, 16777221L)
  expect_error(f(1e39, 1, 1, 0L), "too large", class = "clbayes_bad_input")
  expect_error(
    cl_kernel("kernel void g(global double *x) { x[0] = 1; }", device = device),
    "write `clb_real`",
    class = "clbayes_build_failed"
  )
})

# The driver's own builds refuse the word `double`. This also finds a double that has no name.
test_that("no kernel's code holds a double", {
  skip_if_not(nzchar(Sys.which("clang")), "no clang")
  folder <- system.file("kernels", package = "clbayes")
  shared <- c("r_operations.h", "double_float.h", "accumulator.h", "expression.cl")
  graph <- file.path("graph", c(shared, "map.cl", "reduce.cl"))
  math <- paste0(
    "math/", c("na", "philox", "special", "distributions", "prior", "transforms", "rng"), ".h"
  )
  programs <- list(
    c(math, graph, "matrix/random.cl", "matrix/shape.cl"),
    c("math/na.h", "matrix/sparse.cl", "matrix/user.h"),
    file.path("linalg", c("view.cl", "multiply_plan.cl", "multiply_portable.cl")),
    file.path("linalg", c(
      "view.cl", "copy.cl", "multiply_plan.cl", "multiply_thin.cl", "triangle.cl", "panel.cl",
      "lu.cl", "qr.cl", "correlation.h", "covariance.cl"
    ))
  )
  files <- grep("^(graph|matrix|linalg)/", list.files(folder, recursive = TRUE), value = TRUE)
  expect_match(setdiff(files, unlist(programs)), "tensor|nvidia")
  sizes <- list(
    c(
      INDEX = "uint", UNROLL = 2, KIND = 2, INPUT_SLOTS = 2, FOR_INPUTS = "FOR_2", SCALAR_SLOTS = 2
    ),
    c(GROUP = 64, BLOCK = 64, SLOTS = 64, SPARES = 8, STEP = 64, AHEAD = 2, PTX = 0),
    c(
      ROWS = 16, COLUMNS = 16, DEPTH = 4, PART_ROWS = 4, PART_COLUMNS = 4, STAGES = 1, A_ALONG = 0,
      B_ALONG = 1
    ),
    c(SIDE = 8, ITEMS = 64)
  )
  has_double <- function(files, sizes, precision) {
    code <- system2("clang", stdout = TRUE, c(
      "-x cl -target spir64 -S -emit-llvm -w -o - -Dalways_inline=used",
      "-D__OPENCL_VERSION__=120", precision,
      paste0("-D", names(sizes), "=", sizes),
      paste("-include", shQuote(file.path(folder, c("math/real.h", files)))), "-"
    ), input = "")
    expect_null(attr(code, "status"))
    any(grepl("\\bdouble\\b", code))
  }
  single <- "-DCLB_SINGLE -cl-single-precision-constant"
  expect_false(any(mapply(has_double, programs, sizes, single)))
  expect_true(has_double(programs[[4]], sizes[[4]], "-DCLB_SINGLE")) # its constants are doubles
})
