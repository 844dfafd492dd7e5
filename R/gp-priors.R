#' The sizes in a Gaussian process's data that its priors are scaled to
#'
#' @param model A Gaussian process's model list.
#' @param has_constant A flag: can the mean add a constant?
#' @returns A list: the number `spread`, and `extent` and `spacing`, with one for each length scale.
#' @noRd
gp_scales <- function(model, has_constant) {
  if (model$rows < 2) abort("A Gaussian process needs at least two rows.")
  spread <- gp_spread(model, has_constant)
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

gp_spread <- function(model, has_constant) {
  y <- model$y - model$offset
  if (all(y == if (has_constant) y[1] else 0)) {
    return(1)
  }
  if (has_constant) stats::sd(y) else sqrt(mean(y^2))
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
#' @param frame The frame of the fitted rows.
#' @inheritParams gp_scales
#' @returns A list: `given`; `tables`, which starts with those of the hyperparameters; `scales`; and
#'   any `basis` from `gp_mean_columns()`.
#' @noRd
gp_priors <- function(priors, model, frame) {
  intercept <- model$fixed$intercept
  present <- c(prior = ncol(model$x) > intercept, prior_intercept = intercept)
  check_priors_apply(priors, present)
  unset <- vapply(priors, is_default_prior, NA)
  mean <- gp_mean_columns(model, frame, unset[["prior"]])
  scales <- gp_scales(model, intercept || !is.null(mean$constant))
  level <- mean(model$y - model$offset)
  defaults <- list(
    prior_magnitude = normal(0, 2, autoscale = TRUE),
    prior_lengthscale = bounded_inv_gamma(scales$spacing, 2 * scales$extent),
    prior_aux = exponential(1, autoscale = TRUE), prior = normal(0, default_width, TRUE),
    prior_intercept = normal(level, default_width, TRUE)
  )
  priors[unset] <- defaults[names(priors)][unset]
  for (name in names(which(lengths(priors[c("prior_magnitude", "prior_lengthscale")]) == 0))) {
    abort("{.arg {name}} cannot be flat: the posterior might not exist. Give a prior.", "improper")
  }
  labels <- gp_prior_labels(model)
  spread <- function(name) if (unset[[name]]) scales$spread else gp_spread(model, intercept)
  table <- function(name, factor = spread(name), positive = TRUE) {
    prior_table(priors[[name]], labels[[name]], name, factor, positive)
  }
  tables <- list(
    prior_magnitude = table("prior_magnitude"),
    prior_lengthscale = table("prior_lengthscale", scales$extent), prior_aux = table("prior_aux"),
    prior_intercept = table("prior_intercept", positive = FALSE),
    prior = table("prior", spread("prior") / mean$spread, FALSE)
  )
  if (unset[["prior"]] && !is.null(mean$constant)) tables$prior$location <- level * mean$constant
  check_gp_tables(tables, model$rows)
  c(list(given = priors, tables = tables, scales = scales), mean["basis"][!is.null(mean$basis)])
}

#' The labels of each prior's parameters
#'
#' @inheritParams gp_scales
#' @noRd
gp_prior_labels <- function(model) {
  hyperparameters <- gp_hyperparameter_names(model)
  is_slope <- seq_len(ncol(model$x)) > model$fixed$intercept
  names <- as.character(colnames(model$x))
  lengths <- hyperparameters[-c(1, length(hyperparameters))]
  list(
    prior_magnitude = prior_labels("magnitude"), prior_aux = prior_labels("sigma"),
    prior_lengthscale = prior_labels(lengths, if (model$ard) colnames(model$points)),
    prior_intercept = prior_labels(names[!is_slope]), prior = prior_labels(names[is_slope])
  )
}

#' The columns of the mean to which its slopes' prior refers
#'
#' @param centre A flag: is that prior the default, which refers to centred variables?
#' @inheritParams gp_priors
#' @returns A list: each slope's column's `spread`, a result of `constant_combination()` as
#'   `constant`, and if any column is centred, the `basis` by which `model$x` gives the columns.
#' @noRd
gp_mean_columns <- function(model, frame, centre) {
  intercept <- model$fixed$intercept
  is_slope <- seq_len(ncol(model$x)) > intercept
  moments <- function(x) {
    list(mean = colMeans(x), sd = apply(x, 2, function(x) if (any(x != x[1])) stats::sd(x) else 0))
  }
  x <- model$x[, is_slope, drop = FALSE]
  design <- list(rows = model$rows, dense = list(x), order = seq_len(ncol(x)))
  constant <- if (!intercept) constant_combination(design, moments(x), NULL)
  if (!centre || ncol(x) == 0) {
    return(list(spread = column_spread(moments(x)), constant = constant))
  }
  model$intercept <- intercept
  model$family <- plain_family(resolve_family(gaussian))
  model$columns <- list(kept = rep(TRUE, ncol(x)))
  model$centring$constant <- constant
  block <- constant_block(model, model$centring)
  model$centring$at <- centring_points(block, model, frame, NULL, alone = FALSE)
  slopes <- t(uncentre_slopes(diag(ncol(x)), model))
  shifts <- colMeans(x %*% slopes)
  basis <- if (intercept) rbind(c(1, -shifts), cbind(0, slopes)) else slopes
  if (!is.null(constant)) basis <- basis - outer(constant, shifts * (constant == 0))
  if (is.null(c(constant, model$centring$at))) {
    return(list(spread = column_spread(moments(x))))
  }
  columns <- moments((model$x %*% basis)[, is_slope, drop = FALSE])
  list(spread = column_spread(columns, constant), constant = constant, basis = basis)
}

#' The matrix by which the mean's columns give those on whose coefficients the priors are
#'
#' @inheritParams gp_scales
#' @noRd
gp_prior_basis <- function(model) {
  uncentre <- diag(ncol(model$x))
  if (model$fixed$intercept) uncentre[1, -1] <- -colMeans(model$x)[-1]
  model$priors$basis %||% uncentre
}

#' The tails of a Gaussian process's priors; see `warn_of_prior_tails()`
#'
#' @param draws An array: iterations x chains x parameters.
#' @inheritParams gp_scales
#' @noRd
gp_tails <- function(draws, model) {
  mean <- seq_len(ncol(model$x))
  typical <- apply(draws, 3, stats::median)
  if (length(mean) > 0) {
    centres <- colMeans(draws[, , mean, drop = FALSE], dims = 2)
    typical[mean] <- solve(gp_prior_basis(model), centres, tol = 0)
  }
  names(typical) <- c(colnames(model$x), gp_hyperparameter_names(model))
  Map(function(table, labels) {
    own <- labels$names[[1]]
    stats::setNames(prior_tail(table, typical[own]), own)
  }, model$priors$tables, gp_prior_labels(model)[names(model$priors$tables)])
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
  labels <- gp_prior_labels(object$model)[names(titles)]
  parameters <- lapply(labels, function(x) x$names[[1]])
  shown <- names(titles)
  summary <- Map(prior_as_used, priors$given[shown], priors$tables[shown], parameters)
  structure(summary[lengths(summary) > 0], titles = titles, class = "clbayes_prior_summary")
}
