#' Quantities for each row and draw, worked out in blocks of rows
#'
#' Only `pointwise_matrix()` holds draws times rows. Below, S counts the draws, N the rows and C the
#' components: the predictors of a categorical "linpred", or the classes of an ordinal or
#' categorical "epred". Other results have no such dimension.
#'
#' @param data The data list that C's `glm_design_from_r()` reads. Only "log_lik" needs `y`.
#'   It may also have `row_precisions`, which divide a Gaussian or Gamma row's variance, and
#'   `row_shares`: how often each row counts in `pointwise_variances()`.
#' @param draws An S x P double matrix, with the parameters in the order of the pass.
#' @param what "linpred", "epred" (for the binomial, the chance), "predict" (classes count from 1)
#'   or "log_lik" (times the weights).
#' @param device A concrete device.
#' @param seed A whole number. A predictive draw depends only on it, its row and its draw.
#' @returns S x N (x C) values.
#' @noRd
pointwise_matrix <- function(data, draws, what, device, seed = 0) {
  run_pointwise(data, draws, device, what, "none", seed)
}

#' Each row's mean, standard deviation and quantiles
#'
#' @inheritParams pointwise_matrix
#' @param probs Probabilities.
#' @returns N (x C) x (2 + length(probs)) values.
#' @noRd
pointwise_summary <- function(data, draws, what, device, probs = double(), seed = 0) {
  sorted <- sort(as.double(probs), na.last = TRUE)
  result <- run_pointwise(data, draws, device, what, "summary", seed, sorted)
  if (!is.unsorted(probs)) {
    return(result)
  }
  columns <- c(1, 2, 2 + match(probs, sorted))
  if (is.matrix(result)) result[, columns, drop = FALSE] else result[, , columns, drop = FALSE]
}

#' Each draw's variance of the expected response over the rows, and mean variance about it
#'
#' @inheritParams pointwise_matrix
#' @returns An S x 2 matrix. Binomial responses are counts.
#' @noRd
pointwise_variances <- function(data, draws, device) {
  result <- run_pointwise(data, draws, device, "epred", "variances")
  colnames(result) <- c("explained", "residual")
  result
}

#' Leave-one-out cross-validation by Pareto-smoothed importance sampling
#'
#' @inheritParams pointwise_matrix
#' @param r_eff The draws' relative efficiency: one number, or N.
#' @param expected A flag: whether to add each row's leave-one-out mean of "epred".
#' @returns A matrix of N rows. One whose log likelihood is not finite at some draw is NaN.
#' @noRd
pointwise_loo <- function(data, draws, device, r_eff = 1, expected = FALSE) {
  what <- if (expected) "epred" else "log_lik"
  result <- run_pointwise(data, draws, device, what, "loo", r_eff = as.double(r_eff))
  colnames(result) <- c(
    "elpd_loo", "mcse_elpd_loo", "p_loo", "pareto_k", "n_eff", if (expected) "epred"
  )
  result
}

#' Each row's log mean likelihood, and variance of the log likelihood
#'
#' @inheritParams pointwise_matrix
#' @returns An N x 2 matrix.
#' @noRd
pointwise_waic <- function(data, draws, device) {
  result <- run_pointwise(data, draws, device, "log_lik", "waic")
  colnames(result) <- c("lpd", "variance")
  result
}

run_pointwise <- function(data, draws, device, what, reduction, seed = 0, probs = double(),
                          r_eff = 1) {
  request <- list(what = what, reduction = reduction, seed = seed, probs = probs, r_eff = r_eff)
  with_device_fallback(device, function(device) {
    .Call(ffi_pointwise, data, draws, request, device_placement(device))
  })
}
