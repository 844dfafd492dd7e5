#' Turn a prior into the table that the C code reads
#'
#' @param prior A prior list, or `NULL` for a flat prior.
#' @param size A count of parameters.
#' @param arg A string: the argument that held the prior.
#' @param factor Numbers that multiply the scale of an autoscaled prior.
#' @param positive A flag: are the parameters positive?
#' @param allowed A character vector: the values of `dist` allowed beyond the usual ones.
#' @returns `list(kind, location, scale, df)`, each of length `size`.
#' @noRd
prior_table <- function(prior, size, arg, factor = 1, positive = FALSE, allowed = NULL) {
  check_prior(prior, arg, allowed)
  dist <- prior[["dist"]] %||% "flat"
  field <- function(name, check, default = NULL) {
    recycle_prior(check(prior[[name]] %||% default, name), size, name, arg)
  }
  table <- list(
    kind = rep(dist, size), location = numeric(size), scale = rep(1, size), df = numeric(size)
  )
  if (dist %in% c("normal", "t", "laplace", "constant")) {
    table$location <- field("location", check_finite_numbers, 0)
  }
  if (!dist %in% c("flat", "constant", "hs")) {
    table$scale <- field("scale", check_positive_numbers, if (positive) 1 else 2.5)
    if (isTRUE(prior[["autoscale"]])) table$scale <- table$scale * unname(factor)
  }
  if (dist == "t") table$df <- field("df", check_positive_numbers)
  if (dist == "inv_gamma") table$df <- field("shape", check_positive_numbers)
  if (dist == "constant" && positive && any(table$location <= 0)) {
    abort("{.arg {arg}} fixes a positive parameter at {min(table$location)}. Use a value above 0.")
  }
  table
}

#' Refuse what is not a prior that this argument takes
#'
#' @inheritParams prior_table
#' @noRd
check_prior <- function(prior, arg, allowed = NULL) {
  if (is.null(prior)) {
    return(invisible())
  }
  if (inherits(prior, "brmsprior")) {
    abort(c(
      "{.arg {arg}} holds a prior of brms.",
      "Write it as {.code prior = normal(0, 1)} or {.code prior_aux = exponential(1)}."
    ))
  }
  dist <- if (is.list(prior)) prior[["dist"]]
  if (!is.character(dist) || length(dist) != 1) {
    abort("{.arg {arg}} must be a prior such as {.code normal()}, or NULL, not {describe(prior)}.")
  }
  known <- c("normal", "t", "laplace", "exponential", "inv_gamma", "constant", allowed)
  if (!dist %in% known) {
    known <- c("cauchy", sub("^t$", "student_t", known))
    abort("{.arg {arg}} cannot be a {.val {dist}} prior. It takes {.fn {known}}.")
  }
}

#' Repeat one of a prior's fields over its parameters
#'
#' @param x Numbers.
#' @param name A string: the field.
#' @inheritParams prior_table
#' @returns A double vector of length `size`.
#' @noRd
recycle_prior <- function(x, size, name, arg) {
  if (length(x) != 1 && length(x) != size && size > 0) {
    abort("The {name} of {.arg {arg}} has {length(x)} values. It needs 1 or {size}.")
  }
  rep_len(as.double(x), size)
}

#' Is this the marker for a default prior, ours or rstanarm's?
#'
#' @param prior Anything.
#' @noRd
is_default_prior <- function(prior) {
  identical(prior, "default") || (is.list(prior) && isTRUE(prior[["default"]]))
}

#' Fill in the defaults of a regression's priors
#'
#' @param priors A list of `prior`, `prior_intercept`, `prior_aux` and `prior_covariance`.
#' @param centre A number: the default location of the intercept.
#' @returns The same list.
#' @noRd
default_priors <- function(priors, centre) {
  defaults <- list(
    prior = normal(0, 2.5, autoscale = TRUE),
    prior_intercept = normal(centre, 2.5, autoscale = TRUE),
    prior_aux = exponential(1, autoscale = TRUE), prior_covariance = decov()
  )
  unset <- names(priors)[vapply(priors, is_default_prior, NA)]
  priors[unset] <- defaults[unset]
  priors
}

#' All of a regression's prior tables, with slopes in the model matrix's order
#'
#' @inheritParams default_priors
#' @param model The model list (docs/fit-format.md), complete but for its priors.
#' @param y The encoded response: doubles.
#' @returns `list(given, slopes, intercept, aux, horseshoe, groups)`.
#' @noRd
glm_priors <- function(priors, model, y) {
  family <- model$family
  spread <- if (family$family == "gaussian" && length(y) > 1) stats::sd(y) else 1
  if (!is.finite(spread) || spread == 0) spread <- 1
  factor <- spread * if (family$link == "probit") stats::dnorm(0) / stats::dlogis(0) else 1
  priors <- default_priors(priors, if (family$key == "gaussian_identity") mean(y) else 0)
  predictors <- length(model$predictors)
  intercepts <- predictors * model$intercept
  auxiliaries <- length(model$auxiliaries)
  if (is_ordinal(model)) {
    aux <- prior_table(priors$prior_intercept, auxiliaries, "prior_intercept")
  } else {
    aux <- prior_table(priors$prior_aux, auxiliaries, "prior_aux", spread, positive = TRUE)
  }
  list(
    given = priors,
    slopes = slope_priors(priors$prior, model$columns, predictors, factor),
    intercept = prior_table(priors$prior_intercept, intercepts, "prior_intercept", factor),
    aux = aux,
    horseshoe = horseshoe_settings(priors$prior),
    groups = group_priors(priors$prior_covariance, model$groups, spread)
  )
}

#' The slopes' table, column fastest and then predictor
#'
#' @param columns `list(names, mean, sd, kept)`, where `kept` is a flag per column before constant
#'   ones were dropped.
#' @param predictors A count of linear predictors.
#' @inheritParams prior_table
#' @noRd
slope_priors <- function(prior, columns, predictors, factor) {
  check_prior(prior, "prior", "hs")
  size <- length(columns$names) * predictors
  for (name in intersect(c("location", "scale", "df", "shape"), names(prior))) {
    value <- prior[[name]]
    if (length(value) < 2) next
    if (length(value) == length(columns$kept) * predictors) value <- value[columns$kept]
    if (length(value) == length(columns$kept)) value <- value[columns$kept]
    prior[[name]] <- if (length(value) == length(columns$names)) rep(value, predictors) else value
  }
  spread <- ifelse(columns$sd > 0, columns$sd, abs(columns$mean))
  prior_table(prior, size, "prior", rep(factor / spread, predictors), allowed = "hs")
}

#' The horseshoe's five numbers, or `NULL` for another prior
#'
#' @inheritParams prior_table
#' @noRd
horseshoe_settings <- function(prior) {
  if (!identical(prior[["dist"]], "hs")) {
    return(NULL)
  }
  fields <- c("df", "global_df", "global_scale", "slab_df", "slab_scale")
  lapply(stats::setNames(nm = fields), function(name) {
    value <- check_positive_numbers(prior[[name]], name)
    if (length(value) != 1) abort("The {.arg {name}} of {.fn hs} must be a single number.")
    as.double(value)
  })
}

#' Each group term's `list(decov, prior_sd)`, of which one is `NULL`
#'
#' @param groups A list of group terms.
#' @inheritParams prior_table
#' @noRd
group_priors <- function(prior, groups, factor) {
  arg <- "prior_covariance"
  check_prior(prior, arg, "decov")
  if (identical(prior[["dist"]], "decov")) {
    fields <- c("regularization", "concentration", "shape", "scale")
    values <- lapply(stats::setNames(nm = fields), function(name) {
      recycle_prior(check_positive_numbers(prior[[name]], name), length(groups), name, arg)
    })
    return(lapply(seq_along(groups), function(i) list(decov = vapply(values, `[`, 0, i))))
  }
  sizes <- vapply(groups, function(term) length(term$coefficients), 0L)
  table <- prior_table(prior, sum(sizes), arg, factor, positive = TRUE)
  owner <- rep(seq_along(groups), sizes)
  lapply(seq_along(groups), function(i) list(prior_sd = lapply(table, `[`, owner == i)))
}
