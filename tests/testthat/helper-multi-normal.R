response_data <- function(rows, seed = 1) {
  withr::local_seed(seed)
  x <- stats::rnorm(rows, 3)
  data <- data.frame(x = x, z = x + stats::rnorm(rows), w = sample(0:3, rows, TRUE))
  errors <- matrix(stats::rnorm(3 * rows), rows) %*% chol(0.7^abs(outer(1:3, 1:3, "-")))
  cbind(data, a = 1 + x + errors[, 1], b = 100 * (errors[, 2] - data$z), c = errors[, 3] / 10)
}

fit_responses <- function(formula, data, ..., device = cpu()) {
  call <- match.call()
  call[[1]] <- fit_glm
  call[c("family", "seed", "refresh", "device")] <- list("multi_normal", 1, 0, device)
  eval(call, parent.frame())
}

# Independent draws from the posterior under flat priors on the coefficients and the prior
# |Sigma|^(-(q + 1) / 2), in the order of a fit's parameters, with the log of the ratio of flat
# standard deviations and LKJ(regularization) correlations to that prior.
conjugate_draws <- function(x, y, weights = rep(1, nrow(y)), regularization = 1, count = 20000) {
  withr::local_seed(1)
  least <- stats::lm.wfit(x, y, weights)
  size <- ncol(y)
  spread <- backsolve(qr.R(least$qr), diag(ncol(x)))
  squares <- crossprod(sqrt(weights) * least$residuals)
  precisions <- stats::rWishart(count, sum(weights) - ncol(x), chol2inv(chol(squares)))
  draws <- t(apply(precisions, 3, function(precision) {
    covariance <- chol2inv(chol(precision))
    sd <- sqrt(diag(covariance))
    correlation <- covariance / tcrossprod(sd)
    noise <- spread %*% matrix(stats::rnorm(ncol(x) * size), ncol = size) %*% chol(covariance)
    ratio <- (regularization - 1 + (size + 1) / 2) * log(det(correlation)) + sum(log(sd))
    c(ratio, least$coefficients + noise, sd, correlation[lower.tri(correlation)])
  }))
  list(draws = draws[, -1], log_ratio = draws[, 1])
}

# Compares every parameter's mean and standard deviation with those of importance sampling.
expect_weighted_moments <- function(fit, draws, log_ratio) {
  weights <- exp(log_ratio - max(log_ratio))
  moments <- stats::cov.wt(draws, weights / sum(weights))
  sd <- sqrt(diag(moments$cov))
  size <- sum(weights)^2 / sum(weights^2)
  expect_gt(size, 500)
  error <- sqrt(1 / size + 1 / pmin(fit$statistics[, "ess_bulk"], fit$statistics[, "ess_tail"]))
  expect_lt(max(abs(fit$statistics[, "mean"] - moments$center) / sd / error), 4.5)
  expect_lt(max(abs(fit$statistics[, "sd"] / sd - 1) / error), 4.5)
}
