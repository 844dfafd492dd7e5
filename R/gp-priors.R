#' The sizes in a Gaussian process's data that its priors are scaled to
#'
#' @param model A Gaussian process's model list.
#' @returns A list: the number `spread`, and `extent` and `spacing`, with one for each length scale.
#' @noRd
gp_scales <- function(model) {
  y <- model$y - model$offset
  spread <- if (model$fixed$intercept) stats::sd(y) else sqrt(mean(y^2))
  if (model$rows < 2) abort("A Gaussian process needs at least two rows.")
  if (all(y == if (model$fixed$intercept) y[1] else 0)) spread <- 1
  extent <- unname(apply(model$points, 2, function(x) diff(range(x))))
  if (if (model$ard) any(extent == 0) else all(extent == 0)) {
    abort("The input {.var {colnames(model$points)[extent == 0][1]}} does not vary. Remove it.")
  }
  if (!model$ard) extent <- sqrt(sum(extent^2))
  if (!all(abs(log10(c(spread, extent))) < 100)) {
    abort("The response or an input is too large or too small to square. Rescale it.")
  }
  across <- sum(!duplicated(model$points))^(1 / ncol(model$points))
  list(spread = spread, extent = extent, spacing = extent / max(10, across))
}

#' The inverse gamma with 1% of its mass beyond each of two bounds
#'
#' @param lower,upper Numbers, all in the same ratio.
#' @returns A prior.
#' @noRd
bounded_inv_gamma <- function(lower, upper) {
  gap <- function(shape) diff(log(stats::qgamma(c(0.01, 0.99), shape))) - log(upper[1] / lower[1])
  shape <- stats::uniroot(gap, c(0.05, 100), tol = 1e-10)$root
  inv_gamma(shape, lower * stats::qgamma(0.99, shape))
}

#' A Gaussian process's priors, with the defaults filled in
#'
#' @param priors A list with an element for each of `fit_gp()`'s priors.
#' @inheritParams gp_scales
#' @returns A list: `given`; `tables`, which starts with those of the hyperparameters; and `scales`.
#' @noRd
gp_priors <- function(priors, model, frame = NULL) {
  scales <- gp_scales(model)
  spread <- scales$spread
  defaults <- list(
    prior_magnitude = normal(0, 2, autoscale = TRUE),
    prior_lengthscale = bounded_inv_gamma(scales$spacing, 2 * scales$extent)
  )
  unset <- Filter(function(name) is_default_prior(priors[[name]]), names(defaults))
  priors[unset] <- defaults[unset]
  priors <- default_priors(priors, mean(model$y - model$offset))
  for (name in names(defaults)[lengths(priors[names(defaults)]) == 0]) {
    abort("{.arg {name}} cannot be flat: the posterior might not exist. Give a prior.", "improper")
  }
  slopes <- model$x[, seq_len(ncol(model$x)) > model$fixed$intercept, drop = FALSE]
  column_spread <- apply(slopes, 2, function(x) if (any(x != x[1])) stats::sd(x) else abs(x[1]))
  column_spread[column_spread == 0] <- 1
  table <- function(name, size, factor, positive = TRUE) {
    prior_table(priors[[name]], size, name, factor, positive)
  }
  tables <- list(
    prior_magnitude = table("prior_magnitude", 1, spread),
    prior_lengthscale = table("prior_lengthscale", length(scales$extent), scales$extent),
    prior_aux = table("prior_aux", 1, spread),
    prior_intercept = table("prior_intercept", sum(model$fixed$intercept), spread, FALSE),
    prior = table("prior", ncol(slopes), spread / column_spread, FALSE)
  )
  check_gp_tables(tables, model$rows)
  list(given = priors, tables = tables, scales = scales)
}

hyperparameter_priors <- function(model) do.call(Map, c(list(c), unname(model$priors$tables[1:3])))

check_gp_tables <- function(tables, rows) {
  for (name in c("prior_intercept", "prior")) {
    if (!all(tables[[name]]$kind %in% c("normal", "constant", "flat"))) {
      abort("For a Gaussian process, {.arg {name}} must be {.fn normal}, {.fn constant} or NULL.")
    }
  }
  flat <- sum(c(tables$prior_intercept$kind, tables$prior$kind) == "flat")
  if (tables$prior_aux$kind == "flat" && rows <= flat + 1) {
    abort("With so few rows, a flat {.arg prior_aux} has no posterior. Give a prior.", "improper")
  }
}

#' @rdname coef.clbayes_gp
#' @export
prior_summary.clbayes_gp <- function(object, ...) {
  check_dots_empty(...)
  priors <- check_fit(object)$model$priors
  titles <- c(
    prior_intercept = "Intercept (at predictors' means)", prior = "Slopes",
    prior_magnitude = "Magnitude", prior_lengthscale = "Length scales",
    prior_aux = "Auxiliary (sigma)"
  )
  summary <- Map(prior_as_used, priors$given[names(titles)], priors$tables[names(titles)])
  structure(summary[lengths(summary) > 0], titles = titles, class = "clbayes_prior_summary")
}
