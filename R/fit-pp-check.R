# bayesplot makes a data frame with a row per replicate and observation. This many is still quick.
plotted_cells <- 2e6

#' Posterior predictive checks
#'
#' Compares the response with replicates of it from the fit, in one of bayesplot's `ppc_*()` plots.
#' On a fit with `prior_PD = TRUE` it checks the prior.
#'
#' On large data the plot uses evenly spaced rows or fewer replicates, and a message says so.
#' `"stat"` always uses every row. Rows appear as often as their counts, or in proportion to their
#' sampling weights. Precisions set the replicates' spread.
#'
#' `pp_check()` calls bayesplot's generic, so it works on other packages' fits too.
#'
#' @param object A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param plotfun,type A string: the name of a `ppc_*()` function with or without that prefix, such
#'   as `"dens_overlay"`, `"hist"`, `"bars"`, `"stat"`, `"intervals"` or `"error_binned"`. The
#'   default is `"bars"` for a binary, ordinal or categorical response, and otherwise
#'   `"dens_overlay"`. `type` is brms's name.
#' @param nreps,ndraws How many replicates to draw. The default is 50 for overlays, 8 for
#'   histograms, 3 for error plots and all for the rest. `ndraws` is brms's name.
#' @param seed A whole number that fixes the replicates.
#' @param ... Passed to the bayesplot function. Its `group` and `x` may name a column of the model.
#' @returns A ggplot object.
#' @examplesIf requireNamespace("bayesplot")
#' fit <- fit_glm(mpg ~ wt + am, mtcars, device = cpu())
#' pp_check(fit)
#' pp_check(fit, "stat_grouped", stat = "median", group = "am")
#' @export
pp_check <- function(object, ...) owner_of("pp_check", "bayesplot")(object, ...)

#' @rdname pp_check
#' @exportS3Method bayesplot::pp_check
pp_check.clbayes_glm <- function(object, plotfun = NULL, nreps = NULL, seed = NULL, ...,
                                 type = NULL, ndraws = NULL) {
  response <- glm_rows(object, re_form = NA, needs = "response")$response
  model <- object$model
  default <- if (has_labels(model)) "bars" else "dens_overlay"
  name <- bayesplot_name(plotfun %||% type %||% default, "ppc_", NULL, "plotfun")
  scores <- if (has_classes(model)) response_scores(object)
  y <- if (is.null(scores)) response$y else scores$values[response$y + 1]
  rows <- representative_rows(response$weights, model)
  size <- replicate_size(name, nreps %||% ndraws, object, length(rows %||% y))
  if (name == "ppc_stat" && size$draws * as.double(length(rows %||% y)) > plotted_cells) {
    return(with_seed(seed, large_stat_plot(object, take_rows(y, rows), rows, size$draws, ...)))
  }
  rows <- take_rows(rows, size$rows) %||% size$rows
  request <- prediction_request(ndraws = size$draws, seed = seed)
  binned <- name == "ppc_error_binned"
  if (binned) check_numeric_response(object, name)
  if (binned) y <- y / pmax(response$trials %||% 1, 1)
  replicates <- draws_by_rows(object, if (binned) "epred" else "predict", NULL, request, rows)
  attr(replicates, "levels") <- NULL
  arguments <- c(list(y = take_rows(y, rows), yrep = replicates), list(...))
  for (arg in intersect(c("group", "x"), names(arguments))) {
    arguments[[arg]] <- take_rows(model_column(object, arguments[[arg]], arg), rows)
  }
  if (startsWith(name, "ppc_loo_")) arguments <- with_loo_weights(arguments, name, object, rows)
  label_classes(draw_bayesplot(name, arguments), name, model, scores)
}

#' How many replicates and which rows a plot gets
#'
#' @param name A string: the bayesplot function.
#' @param asked What the user gave as the number of replicates.
#' @param fit A `clbayes_glm`.
#' @param rows A count of observations.
#' @returns `list(draws, rows)`, where `rows` is `NULL` for all.
#' @noRd
replicate_size <- function(name, asked, fit, rows = fit$model$rows) {
  total <- ncol(fit$draws) * length(fit$effects$iterations %||% seq_len(nrow(fit$draws)))
  if (startsWith(name, "ppc_loo_")) {
    return(list(draws = total))
  }
  usual <- if (grepl("overlay", name)) {
    50
  } else if (grepl("^ppc_(error_(hist|binned|scatter$)|scatter$)", name)) {
    3
  } else if (grepl("^ppc_(hist|dens|boxplot|freqpoly|dots)", name)) {
    8
  } else {
    max(200, plotted_cells %/% rows)
  }
  draws <- if (is.null(asked)) max(1, min(usual, total)) else check_count(asked, arg = "nreps")
  shown <- if (name == "ppc_stat") rows else min(rows, max(1000, plotted_cells %/% draws))
  if (shown < rows || (is.null(asked) && usual >= 200 && draws < total)) {
    part <- if (shown < rows) sprintf("%.0f of the", shown) else "the"
    inform(paste("Plotting {draws} replicates of", part, "{rows} rows."), "subset")
  }
  list(draws = draws, rows = if (shown < rows) evenly_spaced(rows, shown))
}

#' `ppc_stat()` from a few replicates at a time
#'
#' @inheritParams replicate_size
#' @param y The response, as numbers.
#' @param subset `NULL`, or the positions of `y` among the fitted rows.
#' @param count A count of replicates.
#' @param stat A function or its name.
#' @param ... Passed to bayesplot.
#' @noRd
large_stat_plot <- function(fit, y, subset, count, stat = "mean", ...) {
  statistic <- match.fun(stat)
  rows <- requested_rows(fit, "predict", NULL, prediction_request(), subset)
  scores <- if (has_classes(fit$model)) response_scores(fit)
  job <- glm_job(fit, rows, chosen_draws(fit, count, length(rows$terms) > 0))
  batches <- split(seq_len(count), ceiling(seq_len(count) * as.double(length(y)) / 2e7))
  parameters <- job$parameters
  values <- lapply(batches, function(batch) {
    job$parameters <- parameters[batch, , drop = FALSE]
    replicates <- job_matrix(job, "predict")
    apply(if (is.null(scores)) replicates else as_scores(replicates, scores), 1, statistic)
  })
  # The mean of one number is that number, so bayesplot draws the statistics as they are.
  plot <- bayesplot::ppc_stat(statistic(y), matrix(unlist(values)), stat = function(x) mean(x), ...)
  plot + ggplot2::labs(x = if (is.character(stat)) stat)
}

#' The fitted rows' values of a column that the user named, or the values given
#'
#' @inheritParams replicate_size
#' @param value What the user gave.
#' @param arg A string: the argument's name.
#' @noRd
model_column <- function(fit, value, arg) {
  if (!is_string(value)) {
    if (length(value) != fit$model$rows) {
      abort("{.arg {arg}} must name a column, or hold a value for each of {fit$model$rows} rows.")
    }
    return(value)
  }
  if (!value %in% names(stored_data(fit)$columns)) {
    abort("{.var {value}} is not a column of the model. Give its values as {.arg {arg}} instead.")
  }
  plain_column(stored_data_frame(fit, columns = value)[[1]], value)
}

with_loo_weights <- function(arguments, name, fit, subset) {
  if (any(c("lw", "psis_object") %in% names(arguments))) {
    return(arguments)
  }
  psis <- smoothed_weights(fit, 1, NULL, subset)
  takes_object <- "psis_object" %in% names(formals(owner_of(name, "bayesplot")))
  c(arguments, if (takes_object) list(psis_object = psis) else list(lw = stats::weights(psis)))
}

label_classes <- function(plot, name, model, scores) {
  if (!startsWith(name, "ppc_bars") || (length(model$levels) > 2 && !has_classes(model))) {
    return(plot)
  }
  labels <- scores$levels %||% model$levels %||% if (is_binary(model)) c("0", "1")
  if (is.null(labels)) {
    return(plot)
  }
  breaks <- if (isTRUE(scores$own)) scores$values else seq_along(labels) - is.null(scores)
  # ggplot2 announces that bayesplot's axis is replaced.
  suppressMessages(plot + ggplot2::scale_x_continuous(breaks = breaks, labels = labels))
}
