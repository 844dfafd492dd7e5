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
#' @param object A fit of [fit_glm()], [fit_glm_matrix()] or [fit_gp()].
#' @param plotfun,type A string: the name of a `ppc_*()` function with or without that prefix, such
#'   as `"dens_overlay"`, `"hist"`, `"bars"`, `"stat"`, `"intervals"` or `"error_binned"`. The
#'   default is `"bars"` for a binary, ordinal or categorical response, and otherwise
#'   `"dens_overlay"`. `type` is brms's name.
#' @param nreps,ndraws How many replicates to draw. The default is 50 for overlays, 8 for
#'   histograms, 3 for error plots and all for the rest, or 200 of a Gaussian process. `ndraws` is
#'   brms's name.
#' @param resp A string: for a fit of [multi_normal()], the response to plot.
#' @param seed A whole number that fixes the replicates.
#' @param ... Passed to the bayesplot function. Its `group` and `x` may name a column of the model.
#' @returns A ggplot object.
#' @examplesIf requireNamespace("bayesplot")
#' fit <- fit_glm(mpg ~ wt + am, mtcars, device = cpu())
#' pp_check(fit)
#' pp_check(fit, "stat_grouped", stat = "median", group = "am")
#' @aliases pp_check.clbayes_glm
#' @export
pp_check <- function(object, ...) owner_of("pp_check", "bayesplot")(object, ...)

#' @rdname pp_check
#' @exportS3Method bayesplot::pp_check
pp_check.clbayes_fit <- function(object, plotfun = NULL, nreps = NULL, seed = NULL, ...,
                                 type = NULL, ndraws = NULL, resp = NULL) {
  object <- check_fit(object)
  model <- object$model
  response <- prepare_rows(object, "observed", NULL, list(re_form = NA))$response
  request <- prediction_request(seed = seed)
  layers <- layer_names(model, "predict")
  if (!is.null(layers)) {
    request$layer <- match(check_choice(resp, layers), layers)
    response$y <- response$y[, request$layer]
  } else if (!is.null(resp)) {
    abort("{.arg resp} was given, but the model has one response.")
  }
  default <- if (has_labels(model)) "bars" else "dens_overlay"
  name <- bayesplot_name(plotfun %||% type %||% default, "ppc_", NULL, "plotfun")
  scores <- if (has_classes(model)) response_scores(object)
  y <- if (is.null(scores)) response$y else scores$values[response$y + 1]
  rows <- representative_rows(response$weights, model)
  size <- replicate_size(name, nreps %||% ndraws, object, length(rows %||% y))
  request$ndraws <- size$draws
  if (name == "ppc_stat" && size$draws * as.double(length(rows %||% y)) > plotted_cells) {
    return(with_seed(seed, large_stat_plot(object, take_rows(y, rows), rows, request, ...)))
  }
  rows <- take_rows(rows, size$rows) %||% size$rows
  binned <- name == "ppc_error_binned"
  if (binned) check_numeric_response(object, name)
  if (binned) y <- y / pmax(response$trials %||% 1, 1)
  replicates <- draws_by_rows(object, if (binned) "epred" else "predict", NULL, request, rows)
  attr(replicates, "levels") <- NULL
  arguments <- c(list(y = take_rows(y, rows), yrep = replicates), list(...))
  for (arg in intersect(c("group", "x"), names(arguments))) {
    arguments[[arg]] <- take_rows(model_column(object, arguments[[arg]], arg), rows)
  }
  if (startsWith(name, "ppc_loo_") && !any(c("lw", "psis_object") %in% names(arguments))) {
    arguments <- c(arguments, loo_weights(name, smoothed_weights(object, 1, request, rows)))
  }
  label_classes(draw_bayesplot(name, arguments), name, model, scores)
}

#' How many replicates and which rows a plot gets
#'
#' @param name A string: the bayesplot function.
#' @param asked What the user gave as the number of replicates.
#' @param fit A `clbayes_fit`.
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
    max(200, if (is_regression(fit$model)) plotted_cells %/% rows)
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
#' @param request A result of `prediction_request()`, whose `ndraws` counts the replicates.
#' @param stat A function or its name.
#' @param ... Passed to bayesplot.
#' @noRd
large_stat_plot <- function(fit, y, subset, request, stat = "mean", ...) {
  statistic <- match.fun(stat)
  rows <- prepare_rows(fit, "predict", NULL, request, subset)
  scores <- if (has_classes(fit$model)) response_scores(fit)
  draws <- requested_draws(fit, rows, request)
  count <- request$ndraws
  batches <- split(seq_len(count), ceiling(seq_len(count) * as.double(length(y)) / 2e7))
  values <- lapply(batches, function(batch) {
    own <- list(main = take_rows(draws$main, batch))
    own$effects <- function(positions) take_rows(draws$effects(positions), batch)
    replicates <- reduce_pointwise(pointwise(fit, rows, own, request), "predict", "none")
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

loo_weights <- function(name, psis) {
  takes_object <- "psis_object" %in% names(formals(owner_of(name, "bayesplot")))
  if (takes_object) list(psis_object = psis) else list(lw = stats::weights(psis))
}

label_classes <- function(plot, name, model, scores) {
  is_labelled <- has_classes(model) || (is_binary(model) && length(model$levels) <= 2)
  if (!startsWith(name, "ppc_bars") || !is_labelled) {
    return(plot)
  }
  labels <- if (isFALSE(scores$own)) scores$levels else model$levels %||% c("0", "1")
  breaks <- if (isTRUE(scores$own)) scores$values else seq_along(labels) - is.null(scores)
  # ggplot2 announces that bayesplot's axis is replaced.
  suppressMessages(plot + ggplot2::scale_x_continuous(breaks = breaks, labels = labels))
}
