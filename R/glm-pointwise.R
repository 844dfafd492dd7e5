#' @rawNamespace S3method(prepare_rows, clbayes_multi_normal, prepare_rows.clbayes_glm)
#' @export
prepare_rows.clbayes_glm <- function(fit, what, newdata, request, subset = NULL) {
  if (what == "observed") {
    return(glm_rows(fit, re_form = request$re_form, needs = "response", subset = subset))
  }
  needs <- switch(what, linpred = , epred = "nothing", predict = , variances = "trials", "response")
  rows <- estimable_rows(fit, newdata, request, needs, subset)
  for (place in if (!request$new_levels) rows$terms) {
    if (anyNA(place$levels)) {
      abort("{.var {fit$model$groups[[place$index]]$name}} has levels that the fit has not seen.")
    }
  }
  if (needs == "nothing" || what == "residual") {
    return(rows)
  }
  if (!is.null(fit$data)) warn_of_unread_weights(fit)
  is_noisy <- what %in% c("predict", "error")
  if (is_noisy && !has_precision_weights(fit$model)) {
    return(rows)
  }
  rows <- with_row_weights(rows, fit, newdata, request, subset)
  # A response of precision 0 has no distribution, and a row of weight 0 no likelihood to lose.
  empty <- which(rows$response$weights == 0)
  rows$lost <- if (is_noisy) union(rows$lost, empty) else setdiff(rows$lost, empty)
  rows
}

#' `glm_rows()`, with `lost`: the positions of the rows that the data cannot estimate
#'
#' @inheritParams prepare_rows
#' @inheritParams glm_rows
#' @noRd
estimable_rows <- function(fit, newdata, request, needs, subset) {
  model <- fit$model
  # A fitted row speaks for itself, unless it has no weight.
  may_lose <- !is.null(newdata) || model$has_trials || has_weights(fit)
  gaps <- if (may_lose) estimation_gaps(fit)
  rows <- glm_rows(with_all_columns(fit), newdata, request$re_form, request$offset, needs, subset)
  lost <- if (!is.null(gaps)) unestimable_rows(gaps, rows$design, model$columns)
  if (any(lost) && !is.null(newdata)) {
    warn_of_unestimable(lost, gaps, rows$design, model$columns$kept, all_column_names(model))
  }
  rows$lost <- which(lost %||% FALSE)
  rows$design <- keep_design_columns(rows$design, model$columns$kept)
  rows
}

# The columns are centred as they were in the fit, so that the device's cache still holds them.
#' @export
pointwise.clbayes_glm <- function(fit, rows, draws, request) {
  weights <- rows$response$weights
  is_precise <- has_precision_weights(fit$model) && !is.null(weights)
  if (is_precise) rows$response$weights <- as.double(weights > 0)
  data <- glm_data_list(fit$model, rows)
  if (is_precise) data$row_precisions <- replace(weights, weights == 0, 1)
  data$row_shares <- rows$shares
  parameters <- glm_parameters(fit, rows, draws, data$centre)
  device <- later_device(fit, rows$design, request$device)
  cost <- job_cost(nrow(parameters) * pass_flops(data, formulas = 7))
  structure(class = "clbayes_glm_source", list(
    data = data, parameters = parameters, progress = fit$run$progress,
    device = resolve_device(device, cost, request$cores)
  ))
}

#' @export
reduce_pointwise.clbayes_glm_source <- function(source, what, how, ...) {
  seed <- if (what == "predict") sample.int(.Machine$integer.max, 1) else 0
  result <- with_progress(source$progress, {
    run_pointwise(source$data, source$parameters, what, how, source$device, seed, ...)
  })
  if (family_table()[[source$data$family]]$link == "inverse" && anyNA(result)) {
    warn(c(
      "Some results are NaN: under the inverse link, a linear predictor must be above 0.",
      "For such rows or new levels, fit {.code Gamma(\"log\")}, which has no such bound."
    ), "outside_link")
  }
  if (length(dim(result)) == 3) {
    dim(result) <- if (how == "none") {
      c(nrow(result), prod(dim(result)[2:3]))
    } else {
      c(prod(dim(result)[1:2]), dim(result)[3])
    }
  }
  result
}

#' The C code's reduction of a regression; the layers of classes have a dimension of their own
#'
#' @param data The data list that C's `glm_design_from_r()` reads. Only "log_lik" needs `y`. It may
#'   also have `row_precisions`, which divide a row's variance, and `row_shares`.
#' @param draws A double matrix of draws x parameters, in the order of the pass.
#' @inheritParams reduce_pointwise
#' @param device A concrete device.
#' @param seed A whole number. A predictive draw depends only on it, its row and its draw.
#' @noRd
run_pointwise <- function(data, draws, what, how, device, seed = 0, probs = NULL, r_eff = 1) {
  probs <- as.double(probs)
  request <- list(what = what, reduction = how, seed = seed, probs = probs, r_eff = r_eff)
  with_device_fallback(device, function(device) {
    name_reduction(.Call(ffi_pointwise, data, draws, request, device_placement(device)), how)
  })
}
