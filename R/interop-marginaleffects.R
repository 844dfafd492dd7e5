# `hypotheses()` of a fit knows nothing of draws, and uses the delta method. From the coefficients'
# means and covariance, that gives a linear hypothesis its exact posterior mean and sd.
#' @exportS3Method marginaleffects::get_coef
get_coef.clbayes_glm <- function(model, ...) statistic(model, model$sets$coefficients, "mean")

# Moves the whole posterior, so that its means are `coefs`.
#' @exportS3Method marginaleffects::set_coef
set_coef.clbayes_glm <- function(model, coefs, ...) {
  names <- model$sets$coefficients
  shifts <- unname(coefs - get_coef.clbayes_glm(model))
  model$draws[, , names] <- sweep(model$draws[, , names, drop = FALSE], 3, shifts, `+`)
  centres <- c("mean", "median")
  model$statistics[names, centres] <- model$statistics[names, centres] + shifts
  model
}

#' @exportS3Method marginaleffects::get_vcov
get_vcov.clbayes_glm <- function(model, vcov = NULL, ...) {
  if (!is.logical(vcov)) refuse_vcov(vcov)
  if (!isFALSE(vcov)) stats::vcov(model)
}

#' @exportS3Method marginaleffects::get_predict
get_predict.clbayes_glm <- function(model, newdata = NULL, type = "response", ...) {
  kinds <- c(response = "epred", link = "linpred", prediction = "predict")
  what <- kinds[[check_choice(type %||% "response", names(kinds))]]
  asked <- prediction_arguments(...)
  # A contrast is the difference of two calls, so a new level must get the same draws in both.
  if (what != "predict") asked$seed <- asked$seed %||% model$run$control$seed
  # marginaleffects hides warnings, and would average over the rows that are not NA.
  draws <- withCallingHandlers(
    draws_by_rows(model, what, newdata, do.call(prediction_request, asked)),
    clbayes_unestimable = function(warning) {
      abort(c(
        "The data cannot estimate some of these predictions, as when a cell is empty.",
        "Leave such rows out of {.arg newdata}. {.fn predict} gives NA for them."
      ))
    }
  )
  rows <- newdata[["rowid"]] %||% seq_len(ncol(draws))
  layers <- layer_names(model$model, what)
  draws <- t(matrix(draws, nrow(draws)))
  result <- data.frame(rowid = rows, estimate = apply(draws, 1, stats::median))
  if (!is.null(layers)) result$group <- factor(rep(layers, each = length(rows)), layers)
  structure(result, posterior_draws = draws)
}
