#' What the row-block engine needs in order to work on some rows of a regression
#'
#' The columns are centred as they were in the fit, so that the device's cache still holds them.
#'
#' @param fit A `clbayes_glm`.
#' @param rows A result of `glm_rows()`.
#' @param draws A result of `chosen_draws()` or `mean_estimates()`.
#' @param device,cores What the user gave.
#' @returns `list(data, parameters, draws, device, progress)`, where `draws` is their number.
#' @noRd
glm_job <- function(fit, rows, draws, device = NULL, cores = NULL) {
  weights <- rows$response$weights
  is_precise <- has_precision_weights(fit$model) && !is.null(weights)
  if (is_precise) rows$response$weights <- as.double(weights > 0)
  data <- glm_data_list(fit$model, rows)
  if (is_precise) data$row_precisions <- replace(weights, weights == 0, 1)
  parameters <- glm_parameters(fit, rows, draws, data$centre)
  device <- later_device(fit, rows$design, device)
  cost <- job_cost(nrow(parameters) * pass_flops(data, formulas = 7))
  list(
    data = data, parameters = parameters, draws = nrow(parameters), progress = fit$run$progress,
    device = resolve_device(device, cost, cores)
  )
}

#' The device for work after the fit, not yet resolved
#'
#' A device that the user named for the fit is used again, but only in the same process: a saved
#' fit may be opened where there is no such device.
#'
#' @inheritParams glm_job
#' @param design A design.
#' @noRd
later_device <- function(fit, design, device) {
  if (!is.null(design$device_matrix)) {
    return(design_device(design$device_matrix, device))
  }
  run <- fit$run
  device %||% if (!run$device$automatic && identical(run$session, session_id())) run$device
}

#' Call one of the engine's functions
#'
#' @param job A result of `glm_job()`.
#' @param engine One of the `pointwise_*()` functions.
#' @param ... Its further arguments.
#' @noRd
run_job <- function(job, engine, ...) {
  result <- with_progress(job$progress, engine(job$data, job$parameters, device = job$device, ...))
  if (job$data$family == "gamma_inverse" && anyNA(result)) {
    warn(c(
      "Some results are NaN: under the inverse link, a linear predictor must be above 0.",
      "For such rows or new levels, fit {.code Gamma(\"log\")}, which has no such bound."
    ), "outside_link")
  }
  result
}

#' A seed for the engine, from R's generator; only new responses need one
#'
#' @param what A string: what the engine is to compute.
#' @noRd
engine_seed <- function(what) if (what == "predict") sample.int(.Machine$integer.max, 1) else 0

job_matrix <- function(job, what) {
  run_job(job, pointwise_matrix, what = what, seed = engine_seed(what))
}

#' Each row's summaries
#'
#' @inheritParams run_job
#' @inheritParams engine_seed
#' @param probs Numbers or `NULL`.
#' @returns `list(mean, sd, quantiles)`: rows fastest, then layers, then probabilities.
#' @noRd
job_summary <- function(job, what, probs) {
  table <- run_job(job, pointwise_summary,
    what = what, probs = as.double(probs), seed = engine_seed(what)
  )
  dim(table) <- c(length(table) / (2 + length(probs)), 2 + length(probs))
  list(mean = table[, 1], sd = table[, 2], quantiles = table[, -(1:2)])
}
