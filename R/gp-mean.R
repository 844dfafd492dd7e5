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
  uncentre <- gp_prior_basis(model)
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
  dependent <- names[dependent_columns(x, 1e-10)]
  if (length(dependent) > 0) {
    abort(c(
      "With flat priors the mean has no posterior: {.var {rev(dependent)[1]}} is a",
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
