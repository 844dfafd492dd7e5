#' The posterior draws of a fit
#'
#' Warm-up draws are not kept. The parameters come in rstanarm's order: intercept, slopes, group
#' effects (`b[term group:level]`), auxiliary parameters, then variances and covariances
#' (`Sigma[group:term,term]`).
#'
#' If the fit kept fewer draws of the group effects than of the rest (`effect_draws` in
#' [fit_glm()]), the effects are left out unless `pars` or `regex_pars` asks for some. The result
#' then holds only the iterations at which they were kept.
#'
#' @param x,object A fit.
#' @param pars A character vector of parameter names. It may also hold `"alpha"` (the intercepts),
#'   `"beta"` (the slopes), `"varying"` (the group effects) and `"Sigma"`. `NULL` means all.
#' @param regex_pars A character vector of regular expressions that select further parameters.
#' @param row.names,optional Not used.
#' @param ... Must be empty.
#' @returns `as.array()` gives iterations x chains x parameters. `as.matrix()` and
#'   `as.data.frame()` stack the chains. `nsamples()` gives the number of draws.
#' @examples
#' fit <- fit_glm(mpg ~ wt + hp, mtcars, device = cpu())
#' dim(as.array(fit))
#' head(as.matrix(fit, pars = c("wt", "sigma")))
#' @export
as.array.clbayes_fit <- function(x, ..., pars = NULL, regex_pars = NULL) {
  check_dots_empty(...)
  gather_draws(x, select_parameters(x, pars, regex_pars))
}

#' @rdname as.array.clbayes_fit
#' @export
as.matrix.clbayes_fit <- function(x, ..., pars = NULL, regex_pars = NULL) {
  stack_chains(as.array(x, ..., pars = pars, regex_pars = regex_pars))
}

#' @rdname as.array.clbayes_fit
#' @export
as.data.frame.clbayes_fit <- function(x, row.names = NULL, optional = FALSE, ..., pars = NULL,
                                      regex_pars = NULL) {
  as.data.frame(as.matrix(x, pars = pars, regex_pars = regex_pars), row.names, ...)
}

#' @rdname as.array.clbayes_fit
#' @export
nsamples.clbayes_fit <- function(object, ...) {
  check_dots_empty(...)
  nrow(object$draws) * ncol(object$draws)
}

stack_chains <- function(draws) {
  names <- list(iterations = NULL, parameters = dimnames(draws)[[3]])
  dim(draws) <- c(nrow(draws) * ncol(draws), dim(draws)[3])
  dimnames(draws) <- names
  draws
}

#' All of a fit's parameter names, in order
#'
#' @param fit A `clbayes_fit`.
#' @noRd
parameter_names <- function(fit) {
  names <- rownames(check_fit(fit)$statistics)
  if (is.null(fit$effects)) names else append(names, fit$effects$names, fit$effects$after)
}

effects_are_thinned <- function(fit) {
  !is.null(fit$effects) && length(fit$effects$iterations) < nrow(fit$draws)
}

#' The names that `pars` and `regex_pars` select
#'
#' @inheritParams parameter_names
#' @inheritParams as.array.clbayes_fit
#' @param effects A flag: does the default selection include the group effects?
#' @noRd
select_parameters <- function(fit, pars, regex_pars, effects = !effects_are_thinned(fit)) {
  if (length(pars) + length(regex_pars) == 0) {
    return(if (effects) parameter_names(fit) else rownames(check_fit(fit)$statistics))
  }
  if (!is.character(c(pars, regex_pars)) || anyNA(c(pars, regex_pars))) {
    abort("{.arg pars} and {.arg regex_pars} must be character vectors.")
  }
  names <- parameter_names(fit)
  sets <- c(fit$sets, list(varying = fit$effects$names, b = fit$effects$names))
  named <- as.list(pars)
  for (i in which(!pars %in% names)) {
    if (length(sets[[pars[i]]]) == 0) {
      abort("The fit has no parameter {.val {pars[i]}}. It has {quote_labels(names)}.")
    }
    named[[i]] <- sets[[pars[i]]]
  }
  unique(c(unlist(named), unlist(lapply(regex_pars, match_parameters, names))))
}

match_parameters <- function(pattern, names) {
  found <- tryCatch(suppressWarnings(grep(pattern, names, value = TRUE)), error = function(error) {
    abort("{.val {pattern}} in {.arg regex_pars} is not a valid regular expression.")
  })
  if (length(found) == 0) abort("No parameter matches {.val {pattern}} in {.arg regex_pars}.")
  found
}

#' The draws of some parameters, at the iterations that all of them have
#'
#' @inheritParams parameter_names
#' @param names A character vector.
#' @returns An array: iterations x chains x parameters.
#' @noRd
gather_draws <- function(fit, names) {
  main <- match(names, rownames(fit$statistics))
  is_effect <- is.na(main)
  if (!any(is_effect)) {
    return(fit$draws[, , main, drop = FALSE])
  }
  iterations <- effect_iterations(fit)
  chains <- ncol(fit$draws)
  draws <- fit$effects$draws[, , match(names, fit$effects$names, nomatch = 1), drop = FALSE]
  draws[, , !is_effect] <- fit$draws[iterations, , main[!is_effect]]
  dimnames(draws) <- draws_dimnames(chains, names)
  draws
}

#' The iterations at which the group effects were kept; an error if there are none
#'
#' @inheritParams parameter_names
#' @noRd
effect_iterations <- function(fit) {
  if (length(fit$effects$iterations) == 0) {
    abort(c(
      "This call needs draws of the group effects, but the fit has {.code effect_draws = 0}.",
      "Use {.fn ranef} for their summaries, {.code re.form = NA} in predictions, or refit."
    ), "no_effect_draws")
  }
  fit$effects$iterations
}

#' Central posterior intervals
#'
#' @param object A fit.
#' @inheritParams as.array.clbayes_fit
#' @param prob,level A number between 0 and 1: the probability inside the interval.
#' @param type `"central"`, the only kind.
#' @param parm As `pars`, or positions. The default is the intercept and slopes.
#' @returns A matrix with a row per parameter and a column for each end.
#' @examples
#' fit <- fit_glm(mpg ~ wt, mtcars, device = cpu())
#' posterior_interval(fit)
#' confint(fit, "wt")
#' @export
posterior_interval.clbayes_fit <- function(object, prob = 0.9, type = "central", pars = NULL,
                                           regex_pars = NULL, ...) {
  check_dots_empty(...)
  check_choice(type, "central")
  probs <- interval_ends(prob)
  names <- select_parameters(object, pars, regex_pars)
  parameter_statistics(object, names, probs)[, percent(probs), drop = FALSE]
}

#' `draw_statistics()` of some parameters, each from all the draws that the fit has or has summed
#'
#' @inheritParams gather_draws
#' @param probs Numbers: further quantiles.
#' @noRd
parameter_statistics <- function(fit, names, probs) {
  effects <- match(names, fit$effects$names)
  is_effect <- !is.na(effects)
  parts <- lapply(split(names, is_effect), function(part) {
    draw_statistics(gather_draws(fit, part), probs)
  })
  if (length(parts) == 0) parts <- list(draw_statistics(gather_draws(fit, names), probs))
  table <- do.call(rbind, parts)[order(order(is_effect)), , drop = FALSE]
  if (effects_are_thinned(fit)) {
    own <- effects[is_effect]
    table[is_effect, c("mean", "sd")] <- c(fit$effects$mean[own], fit$effects$sd[own])
  }
  table
}

#' @rdname posterior_interval.clbayes_fit
#' @export
confint.clbayes_fit <- function(object, parm = NULL, level = 0.95, ...) {
  interval_ends(level)
  names <- object$sets$coefficients %||% rownames(object$statistics)
  if (is.numeric(parm)) parm <- names[parm]
  if (anyNA(parm)) abort("{.arg parm} must be names, or positions up to {length(names)}.")
  posterior_interval(object, prob = level, pars = parm %||% names, ...)
}

#' The two probabilities that bound a central interval
#'
#' @param prob What the user gave.
#' @param arg A string: the argument's name.
#' @noRd
interval_ends <- function(prob, arg = deparse(substitute(prob))) {
  if (!is_number(prob) || prob <= 0 || prob >= 1) {
    abort("{.arg {arg}} must be a number above 0 and below 1, not {describe(prob)}.")
  }
  c(1 - prob, 1 + prob) / 2
}
