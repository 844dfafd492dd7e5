#' Prior distributions
#'
#' Priors for the `prior`, `prior_intercept`, `prior_aux` and `prior_covariance` arguments of
#' [fit_glm()]. They are the same lists as rstanarm's, so it does not matter which package's
#' functions make them. `NULL` stands for a flat prior.
#'
#' @section Defaults:
#' The defaults are wide, and follow the data: a change of unit or origin in the response, a
#' predictor, an offset or a varying slope changes the posterior in the same way and no other. For
#' the slopes, intercept and `sigma` of an ordinary linear or binomial model they are rstanarm's.
#'
#' | parameter | default |
#' |---|---|
#' | slope of column `x` | `normal(0, 2.5 * s / sd(x))` |
#' | intercept or cutpoint, at the predictors' means | `normal(m, 2.5 * s)` |
#' | `sigma` | `exponential(1 / sd(y))`; under the identity link, `y` is net of the offset |
#' | `shape`, `reciprocal_dispersion` | `inv_gamma(0.5, 0.5 / (2.5 * v)^2, taper)` |
#' | `nu` | `gamma(2, 0.1)`, truncated at 1 |
#' | standard deviation of a group-level column `z` | `normal(0, 2.5 * s / sqrt(mean(z^2)))` |
#' | a group term's correlations | uniform |
#'
#' With `y` the response and `o` the offset:
#'
#' | link | `m` | `s` |
#' |---|---|---|
#' | identity | `mean(y - o)` | `sd(y - o)` |
#' | log | `log(mean(y) / mean(exp(o)))` | 1, or `sd(log(y) - o) / 2.5` if larger |
#' | inverse | `1 / mean(y) - mean(o)` | `sqrt(mean(1 / y)^2 + var(o))` |
#' | logit, cloglog | `-mean(o)`; for cutpoints `mean(o)` | 1, or `sd(o) / 2.5` if larger |
#' | probit | `-mean(o)` | 1.6, or `sd(o) / 2.5` if larger |
#'
#' * **Large coefficients.** Nearly collinear columns, or a skewed one under a curved link, can need
#'   coefficients far beyond these scales. If a maximum likelihood fit without group terms (to at
#'   most 5000 rows and 60 columns) is sure that one lies over 3 scales out, the scales grow to 2.5
#'   times its estimates. Separated data have no such estimate, and keep the scales above.
#' * **Known errors.** If `sigma` is `constant()`, `s` is at least a row's typical standard error.
#' * **Rare outcomes.** In the last two rows, `m` moves towards the link of the observed share until
#'   that is within two of the prior's scales.
#' * **Interactions, powers and varying slopes.** The priors are on the coefficients that the model
#'   has when its numeric predictors are centred, wherever centring leaves it the same model: in
#'   `x * z`, `f / x`, `x + I(x^2)` and `(x | g)`, but not in `x:z` alone or `(0 + x | g)`. The fit
#'   reports the coefficients of the formula as written.
#' * **No intercept.** A constant column, or adjacent ones that add up to 1 as in `y ~ 0 + f`, take
#'   the intercept's location `m`. If there are none, `s` is `sqrt(s^2 + m^2)`, and `sd(y)`
#'   likewise.
#' * **Dispersion.** The coefficient of variation, `1 / sqrt(shape)`, is half-normal with scale
#'   `2.5 * v`, where `v` is that of the response net of its offset, and at most 2.
#'   The taper lies where the data could not tell a value from any larger one.
#' * **Weights.** A row counts as often as its weight if all are whole counts, and otherwise once. A
#'   row of weight 0 never counts.
#'
#' [prior_summary()][prior_summary.clbayes_glm] shows the numbers that a fit used.
#'
#' @section Priors that are spelt out:
#' They are used exactly as given, on the model's own coefficients; the intercept's is at the means
#' of all rows. A prior on a positive parameter is truncated at zero, and `exponential()` or
#' `inv_gamma()` on a coefficient makes that coefficient positive.
#'
#' `prior_aux` is the prior of the family's first further parameter, or a list of priors named by
#' parameter, such as `list(sigma = exponential(1))`. Written out in the call of a regression, it
#' may also be `gamma(shape, rate)`.
#'
#' A vector runs over the parameters in the model's order, unless it has names. These must then name
#' each parameter once: by the coefficient, such as `c(wt = -4, hp = 0)`, and for group terms by the
#' grouping factor, the coefficient, or both as `"Subject:Days"`.
#'
#' If a posterior lies so far out that its prior has under 1e-4 of its mass beyond it, a warning of
#' class `clbayes_prior_tail` names the parameter. It is also given where the data alone put a slope
#' that far beyond the slab of `hs()`.
#'
#' @section The regularised horseshoe:
#' Under `hs()` a slope is \eqn{z \tau \lambda c / \sqrt{c^2 + \tau^2 \lambda^2}}, with \eqn{z}
#' standard normal, \eqn{\lambda} half-t with `df` degrees of freedom, \eqn{\tau} half-t with
#' `global_df` times `global_scale` (times `sigma` in the Gaussian family), and \eqn{c^2} equal to
#' `slab_scale^2` times an inverse gamma whose two parameters are `slab_df / 2`.
#'
#' If neither scale is given, the prior follows the data as the defaults do: each slope is that
#' product times `s / sd(x)`, and `sigma` has no part in it.
#'
#' @section Group terms:
#' Under `decov()` a term with \eqn{p} coefficients has variances that sum to \eqn{p t^2}, where
#' \eqn{t} is gamma with `shape` and `scale` (times `sigma` in the Gaussian family). Their shares
#' are Dirichlet with `concentration`, and the correlations are LKJ with `regularization`. Any other
#' prior given as `prior_covariance` applies to each standard deviation, with uniform correlations.
#'
#' @param location,scale Numbers, or vectors with one value per parameter. A `NULL` scale means 2.5,
#'   or 1 for auxiliary parameters and standard deviations.
#' @param autoscale A flag: multiply the scale as rstanarm does? That is by `sd(y)` in the Gaussian
#'   family and by 1.6 under the probit link, and for a slope by `1 / sd(x)` too.
#' @param df Positive numbers: degrees of freedom.
#' @param rate,shape Positive numbers.
#' @param taper `NULL`, or positive numbers: the density at `x` is multiplied by `exp(-x / taper)`.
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

# Exporting it would mask base R's function, so `unmasked_prior()` reads `gamma()` in the call.
gamma_prior <- function(shape, rate) {
  scale <- 1 / check_positive_numbers(rate)
  list(dist = "gamma", shape = check_positive_numbers(shape), scale = scale)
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
#' say whether its scales were given. Base R's `gamma()` is no prior either.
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
  own <- list(exponential = exponential, constant = constant, hs = hs)
  callee <- function(x) if (is.call(x) && is.name(x[[1]])) as.character(x[[1]]) else ""
  parts <- if (callee(expression) == "list") as.list(expression)[-1] else list(expression)
  names <- vapply(parts, callee, "")
  found <- lapply(intersect(names, names(own)), get0, env, mode = "function")
  homes <- vapply(found, function(f) environmentName(environment(f %||% hs)), "")
  masked <- any(homes %in% c("brms", "rstanarm"), names == "gamma" & lengths(parts) == 3)
  prior <- if (masked) eval(expression, c(own, gamma = gamma_prior), env) else value
  # brms answered a call of exponential() that had no arguments.
  if (inherits(prior, "brmsfamily") && prior$family == "exponential") exponential(1) else prior
}
