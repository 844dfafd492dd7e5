#' Prior distributions
#'
#' Priors for the `prior`, `prior_intercept`, `prior_aux` and `prior_covariance` arguments of
#' [fit_glm()]. They are the same lists as rstanarm's, so it does not matter which package's
#' functions make them. `NULL` stands for a flat prior.
#'
#' @section Defaults:
#' With `s` the response's standard deviation in the Gaussian family, and 1 in the others:
#'
#' | parameter | default |
#' |---|---|
#' | slope of column `x` | `normal(0, 2.5 * s / sd(x))` |
#' | intercept, at the predictors' means | `normal(m, 2.5 * s)` |
#' | each cutpoint, at the predictors' means | `normal(0, 2.5)` |
#' | `sigma`, `shape`, `reciprocal_dispersion` | `exponential(1 / s)` |
#' | covariance of a group term | `decov()` |
#'
#' `m` is the response's mean for `gaussian("identity")`, and otherwise 0. Under the probit link,
#' default and autoscaled scales are multiplied by `dnorm(0) / dlogis(0)`, about 1.6. Any other
#' prior is used exactly as given. A prior on a positive parameter is truncated at zero, and
#' `exponential()` or `inv_gamma()` on a coefficient makes that coefficient positive.
#'
#' @section The regularised horseshoe:
#' Under `hs()` a slope is \eqn{z \tau \lambda c / \sqrt{c^2 + \tau^2 \lambda^2}}, with \eqn{z}
#' standard normal, \eqn{\lambda} half-t with `df` degrees of freedom, \eqn{\tau} half-t with
#' `global_df` times `global_scale` (times `sigma` in the Gaussian family), and \eqn{c^2} equal to
#' `slab_scale^2` times an inverse gamma whose two parameters are `slab_df / 2`.
#'
#' @section Group terms:
#' Under `decov()` a term with \eqn{p} coefficients has variances that sum to \eqn{p t^2}, where
#' \eqn{t} is gamma with `shape` and `scale` (times `sigma` in the Gaussian family). Their shares
#' are Dirichlet with `concentration`, and the correlations are LKJ with `regularization`. Any other
#' prior given as `prior_covariance` applies to each standard deviation, with uniform correlations.
#'
#' @param location,scale Numbers, or vectors with one value per parameter. A `NULL` scale means 2.5,
#'   or 1 for auxiliary parameters and standard deviations.
#' @param autoscale A flag: multiply the scale by `s`, and for a slope divide it by `sd(x)`?
#' @param df Positive numbers: degrees of freedom.
#' @param rate,shape Positive numbers.
#' @param value Numbers at which the parameters are fixed.
#' @param global_df,global_scale,slab_df,slab_scale Positive numbers; see the section on the
#'   horseshoe.
#' @param regularization,concentration Positive numbers; see the section on group terms. Each
#'   argument of `decov()` may have one value per term, in the order in which the fit prints them.
#' @param ... Must be empty, but for the `link` of brms's family `exponential()`. Where clbayes
#'   masks that function, a call with a link or with no argument goes to brms.
#' @returns A list whose element `dist` names the distribution.
#' @examples
#' fit <- fit_glm(mpg ~ wt + hp, mtcars,
#'   prior = student_t(4, 0, c(5, 0.1)), prior_aux = normal(0, 5), device = cpu()
#' )
#' prior_summary(fit)
#' @name priors
NULL

#' @rdname priors
#' @export
normal <- function(location = 0, scale = NULL, autoscale = FALSE) {
  location_scale_prior("normal", NA, location, scale, autoscale)
}

#' @rdname priors
#' @export
student_t <- function(df = 1, location = 0, scale = NULL, autoscale = FALSE) {
  location_scale_prior("t", check_positive_numbers(df), location, scale, autoscale)
}

#' @rdname priors
#' @export
cauchy <- function(location = 0, scale = NULL, autoscale = FALSE) {
  student_t(1, location, scale, autoscale)
}

#' @rdname priors
#' @export
laplace <- function(location = 0, scale = NULL, autoscale = FALSE) {
  location_scale_prior("laplace", NA, location, scale, autoscale)
}

#' @rdname priors
#' @export
exponential <- function(rate = 1, autoscale = FALSE, ...) {
  if (is_family_call(sys.call()) && masks("exponential", "brms", sys.call())) {
    return(hand_on("exponential", "brms", sys.call(), parent.frame()))
  }
  check_dots_empty(...)
  list(
    dist = "exponential", df = NA, location = NA, scale = 1 / check_positive_numbers(rate),
    autoscale = check_flag(autoscale)
  )
}

#' @rdname priors
#' @export
inv_gamma <- function(shape, scale, taper = NULL) {
  prior <- list(
    dist = "inv_gamma", shape = check_positive_numbers(shape), scale = check_positive_numbers(scale)
  )
  prior$taper <- if (!is.null(taper)) check_positive_numbers(taper)
  prior
}

#' @rdname priors
#' @export
constant <- function(value) {
  list(dist = "constant", location = check_finite_numbers(value))
}

#' @rdname priors
#' @export
hs <- function(df = 1, global_df = 1, global_scale = 0.01, slab_df = 4, slab_scale = 2.5) {
  prior <- list(
    dist = "hs", df = check_positive_numbers(df), location = 0, scale = 1,
    global_df = check_positive_numbers(global_df),
    global_scale = check_positive_numbers(global_scale),
    slab_df = check_positive_numbers(slab_df), slab_scale = check_positive_numbers(slab_scale)
  )
  # Only this tells the usual scales, when they are spelt out, from none.
  given <- !missing(global_scale) || !missing(slab_scale)
  if (given && all(global_scale == 0.01, slab_scale == 2.5)) prior$autoscale <- FALSE
  prior
}

#' @rdname priors
#' @export
decov <- function(regularization = 1, concentration = 1, shape = 1, scale = 1) {
  list(
    dist = "decov", regularization = check_positive_numbers(regularization),
    concentration = check_positive_numbers(concentration), shape = check_positive_numbers(shape),
    scale = check_positive_numbers(scale)
  )
}

#' The list that the symmetric priors share
#'
#' @param dist A string.
#' @inheritParams priors
#' @noRd
location_scale_prior <- function(dist, df, location, scale, autoscale) {
  if (!is.null(scale)) check_positive_numbers(scale)
  list(
    dist = dist, df = df, location = check_finite_numbers(location), scale = scale,
    autoscale = check_flag(autoscale)
  )
}

#' Checks of a prior's numbers
#'
#' @param x The value that the user gave, which is returned.
#' @param arg A string: its name.
#' @noRd
check_finite_numbers <- function(x, arg = deparse(substitute(x))) {
  if (!is.numeric(x) || length(x) == 0 || !all(is.finite(x))) {
    abort("A prior's {.arg {arg}} must hold finite numbers, not {describe(x)}.")
  }
  x
}

check_positive_numbers <- function(x, arg = deparse(substitute(x))) {
  if (any(check_finite_numbers(x, arg) <= 0)) {
    abort("A prior's {.arg {arg}} must be positive, not {min(x)}.")
  }
  x
}

#' The value of a prior argument, even where another package masks the function that makes it
#'
#' brms's `exponential()` and `constant()` are no priors, and the list of rstanarm's `hs()` does not
#' say whether its scales were given.
#'
#' @param value The argument, not yet evaluated.
#' @param expression Its expression.
#' @param env The caller's environment.
#' @returns A prior list, `NULL` or whatever else the user gave.
#' @noRd
unmasked_prior <- function(value, expression, env) {
  if (is.call(expression) && identical(expression[[1]], quote(rstanarm::hs))) {
    return(eval(replace(expression, 1, list(hs)), env))
  }
  name <- if (is.call(expression) && is.name(expression[[1]])) as.character(expression[[1]])
  own <- list(exponential = exponential, constant = constant, hs = hs)
  found <- if (isTRUE(name %in% names(own))) get0(name, env, mode = "function")
  masked <- !is.null(found) && environmentName(environment(found)) %in% c("brms", "rstanarm")
  prior <- if (masked) eval(expression, own, env) else value
  # brms answered a call of exponential() that had no arguments.
  if (inherits(prior, "brmsfamily") && prior$family == "exponential") exponential(1) else prior
}
