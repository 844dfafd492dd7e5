# Predictions, likelihoods and cross-validation are written once, over the three generics that
# docs/internals/fit-methods.md describes.

#' The rows on which a fit is to predict
#'
#' @param fit A `clbayes_fit` that `check_fit()` has seen.
#' @param what What they are for: "linpred", "epred", "predict", "error", "log_lik", "residual",
#'   "variances", or "observed" for the fitted rows as they were fitted.
#' @param newdata What the user gave.
#' @param request A result of `prediction_request()`.
#' @param subset `NULL`, or positions among the fitted rows.
#' @returns A list with `frame`, `response` (encoded, if it is needed), `lost` (the positions of the
#'   rows that give `NA`), `terms` (the group terms in use) and whatever the class wants.
#' @noRd
prepare_rows <- function(fit, what, newdata, request, subset = NULL) UseMethod("prepare_rows")

#' A source of the quantities of some rows at some draws, which has computed none of them yet
#'
#' @inheritParams prepare_rows
#' @param rows A result of `prepare_rows()`.
#' @param draws A result of `chosen_draws()` or `mean_estimates()`.
#' @noRd
pointwise <- function(fit, rows, draws, request) UseMethod("pointwise")

#' Compute a quantity in blocks of rows, and reduce each block
#'
#' Below, S counts the draws, and N the rows times the layers of `layer_names()`, rows fastest.
#'
#' @param source A result of `pointwise()`.
#' @param what "linpred", "epred" (of one trial), "predict" (classes count from 1)
#'   or "log_lik" (times the weights).
#' @param how One of these strings.
#' * "none": the S x N values.
#' * "summary": N x (mean, sd, and the quantiles at `probs`, which increase).
#' * "loo": N x the estimates of PSIS-LOO under `r_eff`, one number or one for each row. Of "epred",
#'   a last column has its leave-one-out mean. A row whose likelihood is ever 0 is NaN.
#' * "waic": N x (log mean likelihood, variance of the log likelihood).
#' * "variances", of "epred": for each layer S x (its variance over the rows, the response's mean
#'   variance about it). Each row counts as often as the rows' `shares` say.
#' @param ... `probs` or `r_eff`.
#' @noRd
reduce_pointwise <- function(source, what, how, ...) UseMethod("reduce_pointwise")

name_reduction <- function(result, how) {
  names <- switch(how,
    loo = c("elpd_loo", "mcse_elpd_loo", "p_loo", "pareto_k", "n_eff", "epred"),
    waic = c("lpd", "variance"),
    variances = c("explained", "residual")
  )
  if (!is.null(names)) colnames(result) <- names[seq_len(ncol(result))]
  result
}

#' Reduce log likelihoods that are on the host
#'
#' @param values A matrix of draws x rows; or an array with a second layer, of "epred".
#' @param how "none", "loo" or "waic".
#' @param device A concrete CPU device.
#' @param r_eff One number, or one for each row.
#' @noRd
reduce_array <- function(values, how, device, r_eff = 1) {
  if (how == "none") {
    return(values)
  }
  request <- list(reduction = how, probs = double(), r_eff = r_eff)
  name_reduction(.Call(ffi_reduce_array, values, request, device_placement(device)), how)
}

#' Check the arguments that all predictions share, and merge their synonyms
#'
#' @inheritParams posterior_predict.clbayes_fit
#' @returns A list. Callers may add `cores`, and `layer`: the position of the only response wanted.
#' @noRd
prediction_request <- function(..., draws = NULL, ndraws = NULL, re.form = NULL, re_formula = NULL,
                               offset = NULL, seed = NULL, device = NULL, weights = NULL,
                               allow_new_levels = TRUE, allow.new.levels = TRUE) {
  check_dots_empty(...)
  if (!is.null(draws) && !is.null(ndraws)) abort("Give {.arg ndraws} or {.arg draws}, not both.")
  if (!is.null(re.form) && !is.null(re_formula)) {
    abort("Give {.arg re.form} or {.arg re_formula}, not both.")
  }
  if (!is.null(draws)) check_count(draws)
  list(
    ndraws = ndraws %||% draws, re_form = re.form %||% re_formula, offset = offset,
    seed = check_seed(seed), device = device, weights = weights,
    new_levels = check_flag(allow_new_levels) && check_flag(allow.new.levels),
    for_regression = Filter(Negate(is.null), mget(c("re.form", "re_formula", "offset", "weights")))
  )
}

#' As `prediction_request()`, for a method that takes the fitted rows as they are
#'
#' @inheritParams prediction_request
#' @noRd
fitted_request <- function(..., draws = NULL, ndraws = NULL, seed = NULL, device = NULL) {
  check_dots_empty(...)
  prediction_request(draws = draws, ndraws = ndraws, seed = seed, device = device)
}

#' The draws that a request asks for
#'
#' @inheritParams pointwise
#' @param most `NULL`, or how many suffice if the user has not said.
#' @noRd
requested_draws <- function(fit, rows, request, most = NULL) {
  chosen_draws(fit, request$ndraws %||% most, effects = length(rows$terms) > 0)
}

#' The device for work after the fit, not yet resolved
#'
#' A device that the user named for the fit is used again, but only in the same process: a saved
#' fit may be opened where there is no such device.
#'
#' @inheritParams prepare_rows
#' @param design A design.
#' @param device What the user gave.
#' @noRd
later_device <- function(fit, design, device) {
  if (!is.null(design$device_matrix)) {
    return(design_device(design$device_matrix, device))
  }
  run <- fit$run
  device %||% if (!run$device$automatic && identical(run$session, session_id())) run$device
}
