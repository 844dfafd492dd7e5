#' Parts of a Gaussian-process fit
#'
#' @param object,x A fit of [fit_gp()].
#' @param ... Must be empty.
#' @returns `coef()` gives the posterior medians of the mean's coefficients, and `sigma()` that of
#'   `sigma`. `nobs()` is the number of rows, `formula()` the process's formula, and
#'   `prior_summary()` a list of the priors as used, with a `print()` method. `fixef()`, `vcov()`,
#'   `tidy()`, `glance()`, `augment()`, `terms()`, `model.frame()`, `weights()` and `na.action()`
#'   work as for [fit_glm()], and `model.matrix()` gives the mean's columns.
#' @examples
#' fit <- fit_gp(dist ~ speed, cars, mean = ~speed, device = cpu())
#' coef(fit)
#' sigma(fit)
#' @rawNamespace S3method(fixef, clbayes_gp, coef.clbayes_gp)
#' S3method(vcov, clbayes_gp, vcov.clbayes_glm)
#' S3method(glance, clbayes_gp, glance.clbayes_glm)
#' S3method(augment, clbayes_gp, augment.clbayes_glm)
#' S3method(terms, clbayes_gp, terms.clbayes_glm)
#' S3method(model.frame, clbayes_gp, model.frame.clbayes_glm)
#' S3method(na.action, clbayes_gp, na.action.clbayes_glm)
#' @export
coef.clbayes_gp <- function(object, ...) {
  check_dots_empty(...)
  statistic(object, as.character(object$sets$coefficients), "median")
}

#' @rdname coef.clbayes_gp
#' @export
sigma.clbayes_gp <- function(object, ...) {
  check_dots_empty(...)
  check_fit(object)$statistics[["sigma", "median"]]
}

#' @rdname coef.clbayes_gp
#' @param effects Some of `"fixed"`, for the mean's coefficients, and `"auxiliary"`, for the rest.
#' @inheritParams tidy.clbayes_glm
#' @export
tidy.clbayes_gp <- function(x, effects = c("fixed", "auxiliary"), conf.int = FALSE,
                            conf.level = 0.9, ...) {
  check_dots_empty(...)
  for (kind in effects) check_choice(kind, c("fixed", "auxiliary"), "effects")
  tidy.clbayes_glm(x, effects, conf.int, conf.level)
}

#' @rdname coef.clbayes_gp
#' @export
model.matrix.clbayes_gp <- function(object, ...) {
  check_dots_empty(...)
  model <- check_fit(object)$model
  `rownames<-`(model$x, model$row_names)
}

#' @rdname coef.clbayes_gp
#' @export
nobs.clbayes_gp <- function(object, ...) check_fit(object)$model$rows

#' @rdname coef.clbayes_gp
#' @export
weights.clbayes_gp <- function(object, ...) {
  unname(stats::naresid(object$data$na_action, rep(1, stats::nobs(object))))
}

#' @rdname coef.clbayes_gp
#' @export
formula.clbayes_gp <- function(x, ...) formula.clbayes_glm(x)

#' Plot a Gaussian process
#'
#' `plot()` of a process with one input draws the posterior mean of the latent function over the
#' data, with a dark band for the function and a light one for new responses. With several inputs it
#' draws the parameters, and `plot(fit, "effect", "x")` gives that curve along `x`, with the other
#' variables at their medians or commonest levels. [pp_check()] sets the response beside replicates.
#'
#' @param x A fit of [fit_gp()].
#' @param plotfun `"effect"`, or one of the plots of [plot.clbayes_fit()].
#' @param pars For `"effect"`, the name of a column. Otherwise, parameters.
#' @param ... For `"effect"`: `prob` (0.9), the probability inside the bands; `ndraws` (200);
#'   `device`; and graphical parameters for [graphics::plot()]. Otherwise passed to bayesplot.
#' @returns `"effect"` uses base graphics, and invisibly returns a data frame of the curve and its
#'   bands. The others return a ggplot object.
#' @examples
#' plot(fit_gp(dist ~ speed, cars, device = cpu()))
#' @aliases pp_check.clbayes_gp
#' @export
plot.clbayes_gp <- function(x, plotfun = NULL, pars = NULL, ...) {
  model <- check_fit(x)$model
  inputs <- input_names(model$recipe$variables[block_variables(list(model$process))], model$recipe)
  is_curve <- length(inputs) == 1 && all(pars %in% inputs)
  plotfun <- plotfun %||% if (is_curve) "effect" else "intervals"
  if (!identical(plotfun, "effect")) {
    return(plot.clbayes_fit(x, plotfun, pars, ...))
  }
  draw_gp(x, check_choice(pars %||% inputs[1], inputs, "pars"), ...)
}

#' Draw the latent function along one input
#'
#' @param fit A `clbayes_gp`.
#' @param input A string: a column of the data.
#' @param prob,ndraws,device,xlab,ylab,ylim,... As `plot.clbayes_gp()` describes.
#' @noRd
draw_gp <- function(fit, input, prob = 0.9, ndraws = min(200, nsamples(fit)),
                    device = NULL, xlab = input, ylab = fit$model$recipe$labels[["(response)"]],
                    ylim = NULL, ...) {
  interval_ends(prob)
  model <- fit$model
  needed <- input_names(model$recipe$variables[-1], model$recipe)
  columns <- Map(plain_column, stored_data_frame(fit, columns = needed), needed)
  along <- columns[[input]]
  if (is_labels(along) || NCOL(along) > 1) abort("{.var {input}} must be one numeric column.")
  grid <- lapply(columns, function(x) take_rows(x, rep(typical_row(x), 300)))
  grid[[input]] <- min(along) + (max(along) - min(along)) * seq(0, 1, length.out = 300)
  bands <- lapply(c("credible", "prediction"), function(interval) {
    stats::predict(fit, grid, interval = interval, level = prob, ndraws = ndraws, device = device)
  })
  ylim <- ylim %||% range(model$y, bands[[2]], finite = TRUE)
  graphics::plot(along, model$y, type = "n", xlab = xlab, ylab = ylab, ylim = ylim, ...)
  for (i in 2:1) {
    outline <- c(bands[[i]][, 2], rev(bands[[i]][, 3]))
    graphics::polygon(c(grid[[input]], rev(grid[[input]])), outline,
      col = c("#9fbdd6", "#dce8f1")[i], border = NA
    )
  }
  graphics::points(along, model$y, pch = 20, cex = 0.6, col = "grey35")
  graphics::lines(grid[[input]], bands[[1]][, 1], col = "#03396c", lwd = 2)
  graphics::mtext(interval_caption(prob), adj = 1, cex = 0.8)
  curve <- data.frame(grid[input], bands[[1]], prediction = bands[[2]][, -1], check.names = FALSE)
  invisible(structure(curve, level = prob))
}

#' The row at a column's median or commonest level
#'
#' @param x A column.
#' @noRd
typical_row <- function(x) {
  if (is_labels(x) || is.logical(x)) {
    return(which.max(tabulate(match(x, x))))
  }
  order(if (is.matrix(x)) x[, 1] else x)[ceiling(NROW(x) / 2)]
}
