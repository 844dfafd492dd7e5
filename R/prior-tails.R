# A posterior is far out when its prior puts less than this beyond it; less still for many slopes.
far_tail <- 1e-4

#' Where each of a regression's parameters lies, on the scale of its prior
#'
#' @param draws A matrix of sampled parameters, with a row per draw.
#' @param places A result of `parameter_places()`.
#' @param model A model list.
#' @returns A list of numbers: `slopes`, their `variances`, `intercept` and `aux`, and in `groups`,
#'   for each term, its standard deviations x linear predictors.
#' @noRd
typical_values <- function(draws, places, model) {
  # A few hundred draws place a parameter well enough.
  draws <- draws[seq.int(1, nrow(draws), by = ceiling(nrow(draws) / 500)), , drop = FALSE]
  means <- colMeans(draws)
  slopes <- matrix(means[places$slopes], ncol = ncol(places$slopes))
  shifts <- colSums(slopes * centred_columns(model)$mean)
  medians <- function(columns) apply(draws[, columns, drop = FALSE], 2, stats::median)
  list(
    slopes = c(slopes), variances = colMeans(draws[, places$slopes, drop = FALSE]^2) - c(slopes)^2,
    intercept = means[places$intercepts] + shifts,
    aux = if (is_ordinal(model)) means[places$aux] - shifts else medians(places$aux),
    groups = Map(function(own, term) {
      size <- length(term$coefficients)
      matrix(sqrt(medians(own[diag(from_lower_triangle(seq_len(nrow(own)), size)), ])), size)
    }, places$covariances, model$groups)
  )
}

#' The share of each parameter's prior that lies further out than a value
#'
#' A tail counts only if the density falls along it, so a small `sigma` is in no tail of an
#' exponential prior.
#'
#' @param table A result of `prior_table()`.
#' @param x Numbers, which are recycled over the table or it over them.
#' @noRd
prior_tail <- function(table, x) {
  if (length(table$kind) == 0) {
    return(numeric())
  }
  z <- abs(x - table$location) / table$scale
  switch(table$kind[1],
    normal = 2 * stats::pnorm(-z),
    t = 2 * stats::pt(-z, table$df),
    laplace = ,
    exponential = exp(-z),
    gamma = {
      below <- stats::pgamma(x, table$df, scale = table$scale)
      pmin(1 - below, replace(below, table$df <= 1, 1))
    },
    inv_gamma = {
      above <- stats::pgamma(table$scale / x, table$df)
      pmin(1 - above, if (table$location[1] > 0) exp(-x / table$location) else above)
    },
    rep(1, length(z))
  )
}

#' The tails of a regression's priors
#'
#' @param typical A result of `typical_values()`.
#' @inheritParams typical_values
#' @returns A list by argument, of numbers named by parameter.
#' @noRd
regression_tails <- function(typical, model) {
  priors <- model$priors
  sets <- glm_parameter_sets(model)
  slopes <- priors$slopes
  if (!is.null(priors$horseshoe)) {
    slopes$kind[] <- "t"
    slopes$scale <- slopes$scale * priors$horseshoe$slab_scale
    slopes$df <- priors$horseshoe$slab_df
  }
  aux <- stats::setNames(numeric(length(sets$aux)), sets$aux)
  for (k in seq_along(aux)) aux[k] <- prior_tail(lapply(priors$aux, `[`, k), typical$aux[k])
  unit <- if (dispersion_kind(model) == "scale") typical$aux[1] else 1
  groups <- Map(function(prior, sds, term) {
    decov <- prior$decov
    tails <- if (is.null(decov)) {
      prior_tail(prior$prior_sd, c(sds))
    } else {
      table <- list(kind = "gamma", location = 0, scale = decov[["scale"]], df = decov[["shape"]])
      prior_tail(table, sqrt(colMeans(sds^2)) / unit)
    }
    stats::setNames(min(tails), term$label)
  }, priors$groups, typical$groups, model$groups)
  intercepts <- stats::setNames(prior_tail(priors$intercept, typical$intercept), sets$alpha)
  list(
    prior = stats::setNames(prior_tail(slopes, typical$slopes), sets$beta),
    prior_intercept = if (is_ordinal(model)) aux else intercepts,
    prior_aux = if (!is_ordinal(model)) aux, prior_covariance = unlist(groups)
  )
}

#' Warn of parameters that lie far out in their priors' tails
#'
#' @param tails A list by argument, of results of `prior_tail()` named by parameter.
#' @returns A flag: were there any?
#' @noRd
warn_of_prior_tails <- function(tails) {
  far <- lapply(tails, function(x) names(sort(x[which(x < min(far_tail, 0.01 / length(x)))])))
  far <- far[lengths(far) > 0]
  if (length(far) == 0) {
    return(FALSE)
  }
  far <- sprintf("`%s` for %s", names(far), vapply(far, quote_labels, ""))
  warn(c(
    "The posterior lies far out in the tail of a prior: {far}.",
    "That prior is at odds with the data, and may distort the fit. See {.fn prior_summary}."
  ), "prior_tail")
  TRUE
}
