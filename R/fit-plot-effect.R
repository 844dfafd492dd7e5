#' A predictor's effect on the expected response, with its band
#'
#' @param fit A fit.
#' @param predictors One or two names of columns.
#' @param ... Must be empty.
#' @param prob A number: the probability inside the band.
#' @param points A flag: draw the observations?
#' @returns A ggplot object.
#' @noRd
effect_plot <- function(fit, predictors, ..., prob = 0.9, points = TRUE) {
  check_dots_empty(...)
  if (!inherits(fit, "clbayes_glm")) {
    abort("The {.val effect} plot needs a fit of {.fn fit_glm} to one response.")
  }
  owner_of("ggplot", "ggplot2")
  model <- formula_model(fit)
  choices <- input_names(model$recipe$variables[block_variables(list(model$fixed))], model$recipe)
  predictors <- predictors %||% utils::head(choices, 1)
  if (!length(predictors) %in% 1:2 || !all(predictors %in% choices)) {
    abort("{.arg pars} must name one or two of the predictors: {quote_labels(choices)}.")
  }
  needed <- input_names(model$recipe$variables[model$offsets], model$recipe)
  columns <- stored_data_frame(fit, columns = union(choices, needed))
  used <- which(prior_weights(fit) > 0)
  columns <- lapply(Map(plain_column, columns, names(columns)), take_rows, used)
  discrete <- names(columns)[vapply(names(columns), is_discrete, NA, columns, model$recipe)]
  curves <- effect_curves(fit, effect_grid(columns, predictors, discrete), predictors, prob)
  observed <- if (check_flag(points) && !has_labels(model)) {
    effect_points(fit, columns[[predictors[1]]], used)
  }
  draw_effect(curves, observed, predictors, predictors[1] %in% discrete, model) +
    ggplot2::labs(caption = interval_caption(prob))
}

#' Is a column used as labels, or does it have only two values?
#'
#' @param name A string.
#' @param columns A list.
#' @param recipe The fit's recipe.
#' @noRd
is_discrete <- function(name, columns, recipe) {
  x <- columns[[name]]
  as_factor <- vapply(recipe$variables, function(variable) {
    is_call_to(variable, factor_makers) && identical(variable[[2]], as.name(name))
  }, NA)
  is_labels(x) || is.logical(x) || any(as_factor) || length(unique(x)) <= 2
}

#' The rows at which to predict
#'
#' @inheritParams effect_plot
#' @inheritParams is_discrete
#' @param discrete A character vector of columns.
#' @returns A data frame.
#' @noRd
effect_grid <- function(columns, predictors, discrete) {
  if (any(vapply(columns[predictors], NCOL, 0L) > 1)) abort("A matrix column has no single effect.")
  axes <- lapply(stats::setNames(nm = predictors), function(name) {
    x <- columns[[name]]
    if (name %in% discrete) {
      return(sort(unique(x)))
    }
    if (name == predictors[1]) {
      return(min(x) + (max(x) - min(x)) * seq(0, 1, length.out = 100))
    }
    unique(sort(x)[ceiling(length(x) * c(0.1, 0.5, 0.9))])
  })
  grid <- expand.grid(axes, KEEP.OUT.ATTRS = FALSE, stringsAsFactors = FALSE)
  for (name in setdiff(names(columns), predictors)) {
    x <- columns[[name]]
    typical <- if (is.matrix(x)) {
      t(apply(x, 2, stats::median))
    } else if (name %in% discrete) {
      x[which.max(tabulate(match(x, x)))]
    } else {
      stats::median(x)
    }
    grid[[name]] <- take_rows(typical, rep(1, nrow(grid)))
  }
  grid
}

#' The curves: a data frame of `x`, `by`, `level`, `fit`, `lwr` and `upr`
#'
#' @inheritParams effect_plot
#' @param grid A result of `effect_grid()`.
#' @noRd
effect_curves <- function(fit, grid, predictors, prob) {
  interval_ends(prob)
  bands <- stats::predict(fit, grid, "response", interval = "credible", level = prob, re.form = NA)
  levels <- layer_names(fit$model, "epred") %||% ""
  dim(bands) <- c(nrow(grid), 3, length(levels))
  data.frame(
    x = grid[[predictors[1]]],
    by = if (length(predictors) == 2) factor(grid[[predictors[2]]]) else "",
    level = factor(rep(levels, each = nrow(grid)), levels),
    fit = c(bands[, 1, ]), lwr = c(bands[, 2, ]), upr = c(bands[, 3, ])
  )
}

effect_points <- function(fit, x, used) {
  shown <- evenly_spaced(length(used), 2000)
  response <- glm_rows(fit, re_form = NA, needs = "response", subset = used[shown])$response
  points <- data.frame(x = x[shown], fit = response$y / (response$trials %||% 1))
  points[is.finite(points$fit), ]
}

#' Positions of at most `most` of `total` things, evenly spaced
#'
#' @param total,most Counts.
#' @noRd
evenly_spaced <- function(total, most) {
  count <- min(total, most)
  ceiling(seq_len(count) * as.double(total) / count)
}

draw_effect <- function(curves, observed, predictors, discrete, model) {
  mapping <- function(...) do.call(ggplot2::aes, lapply(c(...), as.name))
  by_level <- has_classes(model)
  series <- if (by_level) "level" else if (length(predictors) == 2) "by"
  response <- model$recipe$labels[["(response)"]]
  if (discrete) curves$x <- factor(curves$x)
  plot <- ggplot2::ggplot(curves, mapping(x = "x", y = "fit"))
  if (!is.null(observed)) {
    if (discrete) observed$x <- factor(observed$x, levels(curves$x))
    spread <- ggplot2::position_jitter(width = if (discrete) 0.15 else 0, height = 0, seed = 1)
    plot <- plot + ggplot2::geom_point(data = observed, position = spread, alpha = 0.25, size = 0.9)
  }
  ends <- c(ymin = "lwr", ymax = "upr")
  # One series takes a fixed colour; several are mapped to the palette.
  layer <- function(geom, aesthetic, ends, ...) {
    own <- if (is.null(series)) stats::setNames(list("#03396c"), aesthetic)
    mapped <- if (!is.null(series)) stats::setNames(series, aesthetic)
    do.call(geom, c(list(mapping(ends, mapped), ...), own))
  }
  plot <- plot + if (discrete) {
    layer(ggplot2::geom_pointrange, "colour", ends, position = ggplot2::position_dodge(0.4))
  } else {
    list(
      layer(ggplot2::geom_ribbon, "fill", ends, alpha = 0.2),
      layer(ggplot2::geom_line, "colour", NULL)
    )
  }
  if (by_level && length(predictors) == 2) {
    titles <- ggplot2::as_labeller(function(value) paste(predictors[2], "=", value))
    plot <- plot + ggplot2::facet_wrap("by", labeller = titles)
  }
  legend <- if (by_level) response else predictors[2]
  if (by_level || model$family$support == "trials") response <- paste("Probability:", response)
  titles <- list(x = predictors[1], y = response, colour = legend, fill = legend)
  plot + ggplot2::theme_bw() +
    do.call(ggplot2::labs, titles[c(TRUE, TRUE, !is.null(series), !is.null(series) && !discrete)])
}
