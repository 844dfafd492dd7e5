rival_data <- withr::with_seed(1, data.frame(x = rnorm(50), noise = rnorm(50), g = gl(10, 5)))

# The posterior mean of log sigma under a half-Cauchy(0, 5), for y = x b + noise, on a grid.
exact_log_sigma <- function(y, x, log_prior) {
  b <- seq(-20, 120, by = 0.02)
  squares <- sum(y^2) - 2 * b * sum(x * y) + b^2 * sum(x^2)
  logs <- seq(-2, 6, by = 0.02)
  density <- outer(squares, -exp(-2 * logs) / 2) +
    outer(log_prior(b), (1 - length(y)) * logs + dcauchy(exp(logs), 0, 5, log = TRUE), "+")
  weights <- colSums(exp(density - max(density)))
  sum(weights * logs) / sum(weights)
}

expect_log_sigma <- function(fit, exact) {
  testthat::expect_lt(abs(mean(log(as.matrix(fit)[, "sigma"])) - exact), 0.03)
}

test_that("an intercept's prior far from the data gives the mode with the most mass", {
  data <- transform(rival_data, y = 100 + noise)
  for (scale in c(2.5, 4, 10)) {
    fit <- quiet_fit(y ~ 1, data, prior_intercept = normal(0, scale), prior_aux = cauchy(0, 5))
    expect_log_sigma(fit, exact_log_sigma(data$y, rep(1, 50), function(b) -(b / scale)^2 / 2))
  }
  for (scale in c(0.2, 1, 2.5)) {
    fit <- quiet_fit(y ~ 1, data, prior_intercept = laplace(0, scale), prior_aux = cauchy(0, 5))
    expect_log_sigma(fit, exact_log_sigma(data$y, rep(1, 50), function(b) -abs(b) / scale))
  }
})

test_that("a slope's prior far from the data gives the mode with the most mass", {
  data <- transform(rival_data, y = 50 * x + noise)
  for (scale in c(1, 3)) {
    fit <- quiet_fit(y ~ 0 + x, data, prior = normal(0, scale), prior_aux = cauchy(0, 5))
    expect_log_sigma(fit, exact_log_sigma(data$y, data$x, function(b) -(b / scale)^2 / 2))
  }
  fit <- quiet_fit(y ~ 0 + x, data, prior = laplace(0, 0.5), prior_aux = cauchy(0, 5))
  expect_log_sigma(fit, exact_log_sigma(data$y, data$x, function(b) -2 * abs(b)))
  fit <- quiet_fit(y ~ 0 + x, data, prior = cauchy(0, 0.001), prior_aux = cauchy(0, 5))
  expect_log_sigma(fit, exact_log_sigma(data$y, data$x, function(b) -log1p((b / 0.001)^2)))
})

test_that("group effects take the intercept's place exactly when that has more mass", {
  data <- transform(rival_data, y = 100 + sin(as.integer(g)) + noise)
  same <- outer(data$g, data$g, "==")
  logs <- seq(-4, 7, by = 0.05)
  for (scale in c(6, 8, 16)) {
    density <- logs + dcauchy(exp(logs), 0, 5, log = TRUE) + vapply(logs, function(log_sd) {
      root <- chol(scale^2 + exp(2 * log_sd) * same + diag(50))
      -sum(log(diag(root))) - sum(backsolve(root, data$y, transpose = TRUE)^2) / 2
    }, 0)
    fit <- quiet_fit(y ~ (1 | g), data,
      prior_intercept = normal(0, scale), prior_aux = constant(1), prior_covariance = cauchy(0, 5)
    )
    exact <- weighted.mean(logs, exp(density - max(density)))
    expect_lt(abs(mean(log(as.matrix(fit)[, fit$sets$Sigma])) / 2 - exact), 0.1)
  }
})

test_that("two distant modes of equal mass give a warning, and a dominant one does not", {
  noise <- withr::with_seed(1, drop(scale(rnorm(30))))
  # With the intercept integrated out, the log odds that sigma is below 6.
  log_odds <- function(level) {
    sigma <- exp(seq(-2, 7, by = 0.005))
    density <- -28 * log(sigma) - 29 / (2 * sigma^2) + dcauchy(sigma, log = TRUE) +
      dnorm(level, 0, sqrt(2.5^2 + sigma^2 / 30), log = TRUE)
    log(sum(exp(density[sigma < 6])) / sum(exp(density[sigma >= 6])))
  }
  even <- uniroot(log_odds, c(25, 50))$root
  fit <- function(level) {
    quiet_fit(y ~ 1, data.frame(y = level + noise),
      prior_intercept = normal(0, 2.5), prior_aux = cauchy(0, 1)
    )
  }
  expect_warning(fit(even), "two distant modes", class = "clbayes_second_mode")
  for (level in even + c(-3, 3)) expect_warning(fit(level), NA)
})
