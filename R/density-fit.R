#' Sample from your own log density
#'
#' Runs the sampler of [fit_glm()] on any differentiable log density. It looks for the mode and its
#' Hessian, so the parameters' scales and correlations do not matter. Where there is no useful
#' mode, or the density is far from Gaussian, it changes to NUTS.
#'
#' Before sampling, the gradient is checked against finite differences of the value near `init`.
#' A value or gradient that is not finite rejects that proposal, and counts as a divergence: declare
#' a parameter's range with `lower` and `upper` instead. An error inside `fn` ends the fit and
#' reaches the caller unchanged.
#'
#' The sampler runs on the CPU and calls `fn` for one point at a time. `fn` may use any function of
#' this package; [glm_log_density()] and [device matrices][device_matrix] put its work on a device.
#' The fit does not keep `fn`, and the chains run in this process under any future plan.
#'
#' [Checkpoints][checkpoints] and [add_draws()] refuse an `fn` that has changed.
#'
#' @param fn A function of one argument, which has the shape and names of `init`. It returns
#'   `list(value, gradient)`: the log density up to a constant, and its derivatives by the
#'   parameters as they are given, with no Jacobian for the bounds. `gradient` is a vector in the
#'   order of `init` or, if that is a list, may be a list with its names.
#' @param init Where to start: a named numeric vector, or a named list of numbers, vectors and
#'   arrays. Elements of those are named as in `beta[2]` and `x[3,1]`, and `pars = "beta"` selects
#'   them together. An unnamed vector is called `theta`.
#' @param ... The [sampling options][sampling_options], such as `chains`, `draws` and `seed`. A
#'   `device` becomes the default device while `fn` runs.
#' @param lower,upper Bounds, which `init` must lie strictly between: one number, one for each
#'   parameter, or a vector or list that names some elements of `init`.
#' @returns A [fit][clbayes_fit] of class `clbayes_density`. Its `coef()` gives all the medians and
#'   `vcov()` their covariance. It has no data, and so no predictions.
#' @seealso `vignette("own-models", package = "clbayes")`
#' @examples
#' # A normal sample, with flat priors on its mean and standard deviation
#' normal_sample <- function(theta) {
#'   z <- (precip - theta[["mu"]]) / theta[["sigma"]]
#'   list(
#'     value = -sum(z^2) / 2 - length(z) * log(theta[["sigma"]]),
#'     gradient = c(sum(z), sum(z^2 - 1)) / theta[["sigma"]]
#'   )
#' }
#' fit_density(normal_sample, c(mu = 0, sigma = 1), lower = c(sigma = 0))
#' @export
fit_density <- function(fn, init, ..., lower = -Inf, upper = Inf) {
  started <- now()
  if (missing(fn) || missing(init)) abort("Both {.arg fn} and {.arg init} are needed.")
  if (!is.function(fn)) abort("{.arg fn} must be a function, not {describe(fn)}.")
  options <- sampling_options(...)
  layout <- parameter_layout(init)
  bounds <- parameter_bounds(layout, lower, upper)
  # Workers would lack the global variables and the device matrices that `fn` uses.
  outer_options <- base::options(clbayes.future = FALSE)
  on.exit(base::options(outer_options))
  if (!is.null(options$device)) {
    outer_device <- set_device(options$device)
    on.exit(set_device(outer_device), add = TRUE)
  }
  density <- checked_density(fn, layout)
  check_density_start(density(layout$values), layout$names)
  target <- unconstrained_density(density, bounds)
  start <- unconstrain(layout$values, bounds)
  probe <- generic_point(target, start)
  check_gradient(target, probe, bounds, layout$names)
  watch <- watch_density(fn, target, length(start), record = is.character(options$checkpoint))
  if (is_continuation(options$checkpoint)) {
    options <- continue_density(options, watch, probe$found, layout$names, bounds)
  }
  options$watch <- watch
  job <- list(target = watch$target, start = start, bounds = bounds)
  job$probe <- signif(probe$found, 10)
  result <- run_sampler(call_fit_density, job, host_options(options))
  options$sketch <- list(probe = probe$found, definition = watch$evidence()$definition)
  device <- resolve_device(options$device %||% result$device, cores = options$cores, single = TRUE)
  result$draws <- constrain_draws(result$draws, bounds)
  description <- c(Model = "your own log density", Parameters = length(start))
  call <- spelled_out_call(match.call(), environment())
  new_fit(result, layout$names, options, device, call, description, started,
    class = "clbayes_density", sets = layout$sets
  )
}

call_fit_density <- function(inputs, control, placement) {
  .Call(ffi_fit_density, inputs$target, inputs$start, control, placement)
}

#' The user's function as one from plain numbers to the value followed by the gradient
#'
#' @inheritParams fit_density
#' @param layout A result of `parameter_layout()`.
#' @noRd
checked_density <- function(fn, layout) {
  size <- length(layout$values)
  shape <- layout$shape
  function(values) {
    theta <- shape(values)
    found <- fn(theta)
    if (!is.list(found)) refuse_density_result(found)
    if (is.null(names(found)) && length(found) == 2) names(found) <- c("value", "gradient")
    value <- found[["value"]]
    if (is.null(value)) refuse_density_result(found)
    if (!is.double(value) || length(value) != 1) value <- returned_numbers(value, 1, "value")
    if (!is.finite(value)) {
      return(c(value, numeric(size)))
    }
    gradient <- found[["gradient"]]
    if (!is.double(gradient) || length(gradient) != size) gradient <- flat_gradient(found, layout)
    c(value, gradient, use.names = FALSE)
  }
}

refuse_density_result <- function(found) {
  named <- is.list(found) && length(names(found)) > 0
  abort(paste(
    "{.arg fn} must return {.code list(value = , gradient = )}, not",
    if (named) "a list of {quote_labels(names(found))}." else "{describe(found)}."
  ))
}

#' Numbers that the user's function returned, as doubles
#'
#' @param x Anything.
#' @param size A count: how many there must be.
#' @param label A string: their place in the result.
#' @noRd
returned_numbers <- function(x, size, label) {
  x <- on_host(x)
  if (!(is.numeric(x) || (is.logical(x) && all(is.na(x)))) || length(x) != size) {
    abort("The {.field {label}} from {.arg fn} must be {size} number{?s}, not {describe(x)}.")
  }
  as.double(x)
}

#' A gradient of any allowed form as a vector
#'
#' @param found The list that the user's function returned.
#' @inheritParams checked_density
#' @noRd
flat_gradient <- function(found, layout) {
  gradient <- found[["gradient"]]
  if (is.null(gradient)) refuse_density_result(found)
  if (!is.list(gradient)) {
    return(returned_numbers(gradient, length(layout$values), "gradient"))
  }
  sizes <- lengths(layout$places)
  if (is.null(names(gradient)) && length(gradient) == length(sizes)) names(gradient) <- names(sizes)
  parts <- gradient[names(sizes)]
  for (i in which(lengths(parts) != sizes | !vapply(parts, is.double, NA))) {
    parts[[i]] <- returned_numbers(parts[[i]], sizes[[i]], paste0("gradient$", names(sizes)[i]))
  }
  unlist(parts, use.names = FALSE)
}

#' Refuse a start where there is no density or no gradient
#'
#' @param found Numbers: the value and the gradient there.
#' @param names A character vector of parameters.
#' @noRd
check_density_start <- function(found, names) {
  first <- which(!is.finite(found))[1]
  if (is.na(first)) {
    return(invisible())
  }
  abort(c(
    if (first == 1) "The log density is {found[1]} at {.arg init}.",
    if (first > 1) "The derivative by {.var {names[first - 1]}} is {found[first]} at {.arg init}.",
    "Start where both the value and the gradient are finite."
  ))
}

#' @export
coef.clbayes_density <- function(object, ...) {
  check_dots_empty(...)
  statistic(object, rownames(object$statistics), "median")
}

#' @export
vcov.clbayes_density <- function(object, correlation = FALSE, ...) {
  object$sets <- list(coefficients = rownames(object$statistics))
  vcov.clbayes_glm(object, correlation, ...)
}

#' The method for calls that need a model's data or priors
#'
#' @param object A `clbayes_density`.
#' @param ... Not used.
#' @rawNamespace S3method(nobs, clbayes_density, refuse_modelless)
#' S3method(sigma, clbayes_density, refuse_modelless)
#' S3method(weights, clbayes_density, refuse_modelless)
#' S3method(prior_summary, clbayes_density, refuse_modelless)
#' @noRd
refuse_modelless <- function(object, ...) {
  abort(c(
    "A fit of {.fn fit_density} knows only its draws, not the model's data or priors.",
    "Compute this from {.code as.matrix(fit)}."
  ), "no_data")
}

#' @export
prepare_rows.clbayes_fit <- function(fit, what, newdata, request, subset = NULL) {
  refuse_modelless(fit)
}
