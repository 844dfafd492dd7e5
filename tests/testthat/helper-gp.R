# The covariances of a Gaussian process, in base R.
reference_covariance <- function(kernel, x, magnitude, lengthscale, x2 = x) {
  a <- t(t(as.matrix(x)) / lengthscale)
  b <- t(t(as.matrix(x2)) / lengthscale)
  r <- sqrt(Reduce(`+`, lapply(seq_len(ncol(a)), function(k) outer(a[, k], b[, k], "-")^2)))
  unname(magnitude^2 * switch(kernel,
    exp_quad = exp(-r^2 / 2),
    matern32 = (1 + sqrt(3) * r) * exp(-sqrt(3) * r),
    matern52 = (1 + sqrt(5) * r + 5 * r^2 / 3) * exp(-sqrt(5) * r)
  ))
}

reference_normal <- function(residual, covariance) {
  log_determinant <- c(determinant(2 * pi * covariance)$modulus)
  -(sum(residual * solve(covariance, residual)) + NCOL(residual) * log_determinant) / 2
}

central_slopes <- function(f, x, step = 1e-5) {
  slopes <- vapply(seq_along(x), function(i) {
    (f(replace(x, i, x[i] + step)) - f(replace(x, i, x[i] - step))) / (2 * step)
  }, 0)
  replace(x, seq_along(x), slopes)
}

wavy_data <- function(rows) {
  data <- data.frame(x = runif(rows, 0, 6), z = runif(rows, 0, 100), group = gl(2, 1, rows))
  data$y <- 5 + sin(2 * data$x) + (data$group == 2) + rnorm(rows, sd = 0.3)
  data
}
