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
gp_priors <- function(priors, model) {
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

#' The linear mean in coordinates that suit double precision
#'
#' The coefficients are `centre + map %*% u`, where `centre` is their penalised least-squares
#' estimate and the columns that `u` multiplies are orthogonal.
#'
#' @inheritParams gp_scales
#' @returns A list: `centre`, `map`, `sides` and `prior` as C's `clb_gp_density` takes them, and
#'   `spread` from `leftover_spread()`.
#' @noRd
mean_basis <- function(model) {
  prior <- Map(c, model$priors$tables$prior_intercept, model$priors$tables$prior)
  free <- prior$kind != "constant"
  uncentre <- diag(ncol(model$x))
  if (model$fixed$intercept) uncentre[1, -1] <- -colMeans(model$x)[-1]
  x <- model$x %*% uncentre
  y <- model$y - model$offset - x %*% prior$location
  penalty <- diag(ifelse(prior$kind == "normal", 1 / prior$scale, 0), ncol(x))[, free, drop = FALSE]
  flat <- prior$kind == "flat"
  check_flat_columns(x[, flat, drop = FALSE], colnames(model$x)[flat])
  x <- x[, free, drop = FALSE]
  spread <- leftover_spread(model, x, y)
  map <- diag(0)
  shift <- numeric()
  if (any(free)) {
    factors <- qr(rbind(x / spread, penalty), tol = 0)
    shift <- qr.coef(factors, c(y / spread, numeric(nrow(penalty))))
    map <- backsolve(qr.R(factors), diag(ncol(x)))
  }
  list(
    centre = c(uncentre %*% replace(prior$location, free, prior$location[free] + shift)),
    map = uncentre[, free, drop = FALSE] %*% map, sides = cbind(x %*% map, y - x %*% shift),
    prior = crossprod(penalty %*% cbind(map, -shift)), spread = spread
  )
}

check_flat_columns <- function(x, names) {
  factors <- qr(x, tol = 1e-10)
  if (factors$rank < ncol(x)) {
    abort(c(
      "With flat priors the mean has no posterior: {.var {names[factors$pivot[ncol(x)]]}} is a",
      "combination of its other columns. Remove it, or give {.arg prior} a {.fn normal} prior."
    ), "improper")
  }
}

#' The size of what the mean leaves to the process and the noise
#'
#' If it leaves nothing, the density rises without bound as `magnitude` and `sigma` shrink together.
#'
#' @inheritParams gp_scales
#' @param x,y Matrices: the mean's free columns, and what they have to explain.
#' @returns A number: the response's spread, unless far less is left and the priors can follow.
#' @noRd
leftover_spread <- function(model, x, y) {
  spread <- model$priors$scales$spread
  tables <- model$priors$tables
  held <- any(c(tables$prior_magnitude$kind, tables$prior_aux$kind) %in% c("constant", "inv_gamma"))
  factors <- qr(x, tol = 1e-10)
  if (held || model$rows <= factors$rank + 1) {
    return(spread)
  }
  leftover <- sqrt(mean(qr.resid(factors, y)^2))
  if (leftover <= 100 * .Machine$double.eps * max(abs(c(model$y, model$offset, y)))) {
    abort(c(
      "The posterior does not exist: {.arg mean} alone fits the response exactly.",
      "Check the response, or give {.arg prior_aux} a {.fn constant} or {.fn inv_gamma} prior."
    ), "improper")
  }
  if (leftover < spread / 100) leftover else spread
}

#' Places to start the search for the mode, whose length scale often has several
#'
#' @inheritParams gp_scales
#' @param spread A number: the size of what the process and the noise have to explain.
#' @returns A matrix with a column for each set of hyperparameters.
#' @noRd
gp_starts <- function(model, spread) {
  scales <- model$priors$scales
  shares <- exp(seq(0, log(scales$spacing[1] / scales$extent[1]), length.out = 6))
  grid <- expand.grid(share = shares, noise = c(0.15, 0.7))
  starts <- rbind(spread, outer(scales$extent, grid$share), spread * grid$noise)
  prior <- hyperparameter_priors(model)
  typical <- ifelse(prior$kind == "inv_gamma", prior$scale / prior$df, prior$scale)
  typical <- ifelse(prior$location > 0, prior$location, typical)
  cbind(starts, ifelse(prior$kind == "flat", starts[, 1], typical))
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
