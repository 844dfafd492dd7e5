quiet_fit <- function(..., device = cpu(), seed = 1) {
  call <- match.call()
  call[[1]] <- quote(fit_glm)
  call[c("device", "seed", "refresh")] <- list(device, seed, 0)
  eval(call, parent.frame())
}

# Compares the means and spreads of `draws` (iterations x chains x parameters) with importance
# sampling of `log_density`, which takes one point. The draws only shape the proposal, a wide t,
# so a wrong posterior is not confirmed by them.
expect_posterior <- function(draws, log_density, label = "the posterior", proposals = 6000) {
  withr::local_seed(99)
  flat <- matrix(draws, ncol = dim(draws)[3])
  size <- ncol(flat)
  standard <- matrix(rnorm(proposals * size), proposals) / sqrt(rchisq(proposals, 5) / 5)
  points <- sweep(standard %*% chol(cov(flat)), 2, colMeans(flat), "+")
  log_weights <- apply(points, 1, log_density) + (5 + size) / 2 * log1p(rowSums(standard^2) / 5)
  weights <- exp(log_weights - max(log_weights))
  weights <- weights / sum(weights)
  testthat::expect_gt(1 / sum(weights^2), 200, label = paste("the reference's size for", label))
  errors <- function(f) {
    own <- draw_statistics(array(f(flat), dim(draws)))
    exact <- colSums(weights * f(points))
    variance <- colSums(weights^2 * sweep(f(points), 2, exact)^2)
    (own[, "mean"] - exact) / sqrt(own[, "mcse_mean"]^2 + variance)
  }
  spread <- function(x) abs(sweep(x, 2, colMeans(flat)))
  testthat::expect_lt(max(abs(c(errors(identity), errors(spread)))), 4.5, label = label)
}

# The draws of the named parameters, with those in `logged` on the log scale.
free_draws <- function(fit, names = NULL, logged = character()) {
  draws <- as.array(fit)
  draws[, , logged] <- log(draws[, , logged])
  draws[, , names %||% TRUE, drop = FALSE]
}

# The share of `x` below each of the reference's quantiles is that quantile's probability.
expect_quantiles <- function(x, quantile, label = "the draws") {
  probs <- c(0.05, 0.25, 0.5, 0.75, 0.95)
  below <- vapply(quantile(probs), function(cut) as.double(x <= cut), numeric(length(x)))
  found <- draw_statistics(array(below, c(dim(x)[1:2], length(probs))))
  testthat::expect_lt(max(abs(found[, "mean"] - probs) / found[, "mcse_mean"]), 4.5, label = label)
}

log_student <- function(x, df, location = 0, scale = 1) {
  sum(dt((x - location) / scale, df, log = TRUE))
}

# Nearly separated data, whose first draws diverge and are taken again.
retaken_job <- quote(
  fit_glm(I(Species == "virginica") ~ ., iris, binomial(), prior = NULL, prior_intercept = NULL)
)
