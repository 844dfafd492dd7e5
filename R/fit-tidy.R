#' Report tables
#'
#' Methods for the generics that broom uses, with broom.mixed's columns.
#'
#' @param x A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param effects One or more of `"fixed"` (intercept, slopes and cutpoints), `"auxiliary"`,
#'   `"ran_pars"` (the group terms' standard deviations and correlations) and `"ran_vals"` (the
#'   group effects).
#' @param conf.int A flag: add a central interval?
#' @param conf.level A number between 0 and 1: its probability.
#' @param exponentiate A flag: report `exp()` of the intercept and slopes, such as odds ratios?
#' @param data The data to add columns to, with a row for each row that was fitted or offered. The
#'   default is the columns that the fit kept.
#' @param newdata New rows to predict.
#' @param type.predict `"link"` or `"response"`: the scale of `.fitted` and `.se.fit`.
#' @param ... For `augment()`, passed to [predict.clbayes_fit()]. Otherwise it must be empty.
#' @returns Data frames.
#' * `tidy()`: `term`, `estimate` (the median) and `std.error` (the MAD SD), with `conf.low`,
#'   `conf.high`, `conf.level`, `group` and `level` where they apply.
#' * `glance()`: one row of `algorithm`, `pss` (the number of draws), `nobs` and `sigma`.
#' * `augment()`: the data with `.fitted`; `.se.fit`, unless that needs draws of group effects that
#'   were not kept; and, unless `newdata`, `re.form` or `offset` is given, `.resid`, which is always
#'   on the response's scale.
#' @examples
#' fit <- fit_glm(weight ~ Time + (1 | Chick), ChickWeight, device = cpu())
#' tidy(fit, conf.int = TRUE)
#' tidy(fit, "ran_pars")
#' glance(fit)
#' head(augment(fit))
#' @export
tidy.clbayes_glm <- function(x, effects = "fixed", conf.int = FALSE, conf.level = 0.9,
                             exponentiate = FALSE, ...) {
  check_dots_empty(...)
  kinds <- c("fixed", "auxiliary", "ran_pars", "ran_vals")
  for (kind in effects %||% list(NULL)) check_choice(kind, kinds, "effects")
  probs <- if (check_flag(conf.int)) interval_ends(conf.level)
  cutpoints <- if (is_ordinal(check_fit(x)$model)) x$sets$aux
  tables <- lapply(unique(effects), function(kind) {
    switch(kind,
      fixed = tidy_draws_of(fixed_draws(x, cutpoints, check_flag(exponentiate)), probs),
      auxiliary = tidy_draws_of(gather_draws(x, setdiff(x$sets$aux, cutpoints)), probs),
      ran_pars = tidy_group_parameters(x, probs),
      ran_vals = tidy_group_effects(x, probs)
    )
  })
  columns <- c("level", "group", "term", "estimate", "std.error", interval_columns)
  columns <- intersect(columns, unlist(lapply(tables, names)))
  do.call(rbind, lapply(tables, function(table) {
    for (name in setdiff(columns, names(table))) table[[name]] <- rep(NA, nrow(table))
    if (length(tables) > 1) table[columns] else table
  }))
}

interval_columns <- c("conf.low", "conf.high", "conf.level")

fixed_draws <- function(fit, cutpoints, exponentiate) {
  draws <- gather_draws(fit, c(fit$sets$coefficients, cutpoints))
  if (exponentiate) draws[, , fit$sets$coefficients] <- exp(draws[, , fit$sets$coefficients])
  draws
}

#' The tidy table of some draws
#'
#' @param draws An array: iterations x chains x parameters, with the parameters' names.
#' @param probs The ends of an interval, or `NULL`.
#' @noRd
tidy_draws_of <- function(draws, probs) {
  statistics <- draw_statistics(draws, probs)[, c("median", "mad", percent(probs)), drop = FALSE]
  colnames(statistics) <- c("estimate", "std.error", c("conf.low", "conf.high")[seq_along(probs)])
  table <- data.frame(term = as.character(rownames(statistics)), statistics, row.names = NULL)
  if (!is.null(probs)) table$conf.level <- rep(signif(diff(probs), 12), nrow(table))
  table
}

tidy_group_parameters <- function(fit, probs) {
  terms <- rep(group_terms(fit), each = length(fit$model$predictors))
  tables <- Map(function(term, predictor) {
    cbind(tidy_draws_of(group_parameter_draws(fit, term, predictor), probs), group = term$name)
  }, terms, fit$model$predictors)
  if ("sigma" %in% fit$sets$aux) {
    residual <- cbind(tidy_draws_of(gather_draws(fit, "sigma"), probs), group = "Residual")
    tables <- c(tables, list(replace(residual, "term", "sd_Observation.Residual")))
  }
  table <- do.call(rbind, unname(tables))
  table[union(c("term", "group"), names(table))]
}

tidy_group_effects <- function(fit, probs) {
  table <- effect_layout(fit)[c("level", "group", "term")]
  table[c("estimate", "std.error")] <- effect_estimates(fit)
  if (is.null(probs)) {
    return(table)
  }
  cbind(table, tidy_draws_of(as.array(fit, pars = "varying"), probs)[interval_columns])
}

#' @rdname tidy.clbayes_glm
#' @export
glance.clbayes_glm <- function(x, ...) {
  check_dots_empty(...)
  data.frame(
    algorithm = check_fit(x)$run$algorithm, pss = nsamples(x), nobs = stats::nobs(x),
    sigma = t(stats::sigma(x)), check.names = FALSE
  )
}

#' @rdname tidy.clbayes_glm
#' @export
augment.clbayes_glm <- function(x, data = NULL, newdata = NULL, type.predict = "link", ...) {
  formula_model(x)
  # Without its record of dropped rows, the fit pads nothing.
  x$data$na_action <- NULL
  request <- prediction_request(...)
  has_spread <- !lacks_effect_draws(x) || length(chosen_groups(x$model, request$re_form)) == 0
  predicted <- stats::predict(x, newdata, type = type.predict, se.fit = has_spread, ...)
  added <- if (has_spread) unname(predicted) else list(predicted)
  names(added) <- c(".fitted", ".se.fit")[seq_along(added)]
  as_fitted <- is.null(newdata) && is.null(request$re_form) && is.null(request$offset)
  if (as_fitted) added$.resid <- stats::residuals(x)
  table <- if (is.null(newdata)) fitted_rows_of(data, x) else check_newdata(newdata)
  table <- as.data.frame(table)
  for (name in names(added)) {
    values <- unname(as.matrix(added[[name]]))
    labels <- if (ncol(values) == 1) name else paste0(name, ".", colnames(added[[name]]))
    for (j in seq_along(labels)) table[[labels[j]]] <- values[, j]
  }
  table
}

#' The rows of a data frame that a fit used
#'
#' @param data What the user gave, or `NULL`.
#' @param fit A `clbayes_glm`.
#' @noRd
fitted_rows_of <- function(data, fit) {
  if (is.null(data)) {
    return(stored_data_frame(fit))
  }
  if (!is.data.frame(data) || !nrow(data) %in% c(fit$data$size, fit$model$rows)) {
    abort("{.arg data} must be the data frame that was fitted. For other rows use {.arg newdata}.")
  }
  if (nrow(data) == fit$data$size) take_rows(as.data.frame(data), fit$data$rows) else data
}
