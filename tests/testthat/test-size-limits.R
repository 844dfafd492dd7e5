expect_too_large <- function(code, pattern) {
  expect_error(code, pattern, class = "clbayes_too_large")
}

test_that("too many rows are refused before the sequence that stands for them is stored", {
  rows <- seq_len(3e9)
  message <- "3,000,000,000 rows; the limit is 2,147,483,647"
  expect_too_large(quick_fit(y ~ x, list(y = rows, x = rows)), message)
  expect_too_large(fit_glm_matrix(rows, rows, device = cpu()), message)
  expect_too_large(glm_log_density(rows, rows, beta = 1, aux = 1, device = cpu()), message)
})

test_that("a dense curvature past the limit, or past memory, is refused", {
  withr::local_seed(1)
  x <- matrix(rnorm(1e5), 2)
  expect_too_large(fit_glm_matrix(x, 1:2), "50,001 dense coefficients; the limit is 46,340")
  classes <- data.frame(y = factor(1:500), x = I(matrix(x, 500)))
  expect_too_large(quick_fit(y ~ x, classes, categorical()), "100,299 dense coefficients")
  withr::local_options(clbayes.matrix_limit = 1e9)
  expect_too_large(fit_glm_matrix(x[, 1:9999], 1:2), "10000 dense .* 4.8 GB; the limit is 1 GB")
})

test_that("terms that would expand past a limit are refused", {
  withr::local_seed(2)
  labels <- gl(50000, 1, labels = paste0("a", 1:50000))
  d <- data.frame(y = rnorm(50000), f = labels, g = rev(labels))
  expect_too_large(quick_fit(y ~ f:g, d), "2,500,000,000 columns in the term f:g; .* 10,000,000")
  expect_too_large(quick_fit(y ~ (f | g), d), "2,500,000,000 effects .* 536,870,912")
  d$h <- gl(2, 1, 50000)
  expect_too_large(quick_fit(y ~ (f | h), d), "2,500,000,000 sparse entries; .* 2,147,483,647")
  small <- data.frame(y = rnorm(1000), a = I(matrix(rnorm(4e5), 1000)))
  small$b <- small$a
  withr::local_options(clbayes.matrix_limit = 1e9)
  expect_too_large(quick_fit(y ~ f, d, contrasts = list(f = "contr.sum")), "50000 levels .* 20 GB")
  expect_too_large(quick_fit(y ~ a:b, small), "160000 columns in the term a:b: it takes 1.3 GB")
})

test_that("chains and draws past a limit, or past memory, are refused", {
  expect_bad_input(quick_fit(dist ~ speed, cars, chains = 4097), "to 4096, not 4097")
  expect_too_large(
    quick_fit(dist ~ speed, cars, chains = 4000, draws = 1e6),
    "4,000,000,000 draws over all chains; the limit is 2,147,483,647"
  )
  withr::local_options(clbayes.matrix_limit = 1e9)
  expect_too_large(quick_fit(dist ~ speed, cars, draws = 1e7), "3.5 GB; the limit is 1 GB")
})

test_that("a device matrix past a limit is refused", {
  expect_bad_input(device_rnorm(3e9, device = cpu()), "2147483647, not 3e+09")
  expect_bad_input(device_rnorm(2e9, 2e9, device = cpu()), "the limits are 2147483647 rows")
  expect_error(
    device_rnorm(1e6, 1e6, device = test_opencl()), "8e\\+06 MB is needed, but the largest",
    class = "clbayes_no_device_memory"
  )
})
