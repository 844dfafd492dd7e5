#' The method of `ggeffects::get_predictions()`
#'
#' @param model A fit.
#' @param data_grid,ci_level,type,interval,vcov,bias_correction,... What ggeffects gives.
#' @returns The grid, with the predictions.
#' @noRd
predict_for_ggeffects <- function(model, data_grid, ci_level = 0.95, type = "fixed",
                                  interval = "confidence", vcov = NULL, bias_correction = FALSE,
                                  ...) {
  refuse_vcov(vcov)
  if (isTRUE(bias_correction)) {
    abort(c(
      "{.arg bias_correction} does not apply to this fit.",
      "To average over the fitted groups, use {.code margin = \"empirical\"}."
    ))
  }
  table <- grid_predictions(model, data_grid, ci_level, type, interval, ...)
  if (!is.null(table$Row)) data_grid <- data_grid[table$Row, , drop = FALSE]
  data_grid$response.level <- table$Response
  data_grid$predicted <- table$Predicted
  data_grid$std.error <- table$SE
  data_grid$conf.low <- table$CI_low %||% NA
  data_grid$conf.high <- table$CI_high %||% NA
  data_grid
}

#' A result of `prediction_table()` for ggeffects's grid
#'
#' The grid holds each group that the user did not name at its first level. Such a term is left out,
#' as for lme4's fits.
#'
#' @inheritParams predict_for_ggeffects
#' @noRd
grid_predictions <- function(model, data_grid, ci_level, type, interval, ...) {
  by_group <- check_choice(type, c("fixed", "random")) == "random"
  held <- names(attr(data_grid, "constant.values"))
  is_named <- function(term) by_group && !any(group_inputs(term, model$model$recipe) %in% held)
  labels <- vapply(Filter(is_named, model$model$groups), `[[`, "", "label")
  asked <- prediction_arguments(...)
  if (length(model$model$groups) > 0 && !any(c("re.form", "re_formula") %in% names(asked))) {
    asked$re.form <- if (length(labels) > 0) stats::reformulate(labels) else NA
  }
  prediction_table(model, data_grid, interval, ci_level, asked)
}

#' Predictions for a version of ggeffects that has no `get_predictions()`
#'
#' It calls `insight::get_predicted()` without the user's arguments.
#'
#' @param asked The frame in which ggeffects holds them.
#' @inheritParams predict_for_ggeffects
#' @noRd
predict_for_early_ggeffects <- function(model, data_grid, asked, ...) {
  refuse_vcov(asked$vcov.fun)
  type <- switch(asked$type, fe = "fixed", re = "random", asked$type)
  interval <- if (isTRUE(asked$ppd)) "prediction" else asked$interval
  table <- grid_predictions(model, data_grid, asked$ci.lvl %||% asked$ci_level, type, interval, ...)
  if (!is.null(table$Response)) {
    abort("Predictions for several levels or responses need ggeffects 2.0 or later.")
  }
  table
}
