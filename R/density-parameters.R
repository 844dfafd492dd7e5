#' The parameters that `init` describes
#'
#' @param init What the user gave.
#' @returns A list: `values` (doubles), `names`, `places` (each named element's positions), `sets`
#'   (the names within each element that has several) and `shape`, a function that gives such
#'   values the form of `init`.
#' @noRd
parameter_layout <- function(init) {
  parts <- init_parts(init)
  values <- as.double(unlist(parts, use.names = FALSE))
  sets <- Map(element_names, parts, names(parts))
  names <- unlist(sets, use.names = FALSE)
  repeated <- c(names(parts)[duplicated(names(parts))], names[duplicated(names)])
  if (length(repeated) > 0) abort("{.arg init} names {.var {repeated[1]}} twice. Rename one.")
  bad <- which(!is.finite(values))[1]
  if (!is.na(bad)) abort("{.arg init} must be finite, but {.var {names[bad]}} is {values[bad]}.")
  places <- split(seq_along(values), factor(rep(names(parts), lengths(parts)), names(parts)))
  list(
    values = values, names = names, places = places, sets = sets[!names(sets) %in% names],
    shape = init_shaper(init, places)
  )
}

#' `init` as a named list of numeric elements
#'
#' @inheritParams parameter_layout
#' @noRd
init_parts <- function(init) {
  if (!(is.numeric(init) || is.list(init)) || is.object(init) || length(init) == 0) {
    abort("{.arg init} must be a named numeric vector or list, not {describe(init)}.")
  }
  if (!is.list(init) && is.null(names(init))) {
    return(list(theta = init))
  }
  if (is.null(names(init)) || anyNA(names(init)) || !all(nzchar(names(init)))) {
    abort("Every element of {.arg init} needs a name.")
  }
  parts <- as.list(init)
  bad <- which(!vapply(parts, is.numeric, NA) | lengths(parts) == 0)[1]
  if (!is.na(bad)) {
    abort("{.var {names(parts)[bad]}} in {.arg init} needs numbers, not {describe(parts[[bad]])}.")
  }
  parts
}

element_names <- function(x, name) {
  if (length(dim(x)) > 1) {
    index <- do.call(paste, c(asplit(arrayInd(seq_along(x), dim(x)), 2), sep = ","))
    return(paste0(name, "[", index, "]"))
  }
  if (length(x) == 1) name else paste0(name, "[", seq_along(x), "]")
}

init_shaper <- function(init, places) {
  if (!is.list(init)) {
    return(function(values) `attributes<-`(values, attributes(init)))
  }
  function(values) {
    for (i in seq_along(places)) init[[i]][] <- values[places[[i]]]
    init
  }
}

#' Check the bounds
#'
#' @param layout A result of `parameter_layout()`.
#' @param lower,upper What the user gave.
#' @returns A list: `lower` and `upper` by parameter.
#' @noRd
parameter_bounds <- function(layout, lower, upper) {
  lower <- bound_values(lower, -Inf, layout, "lower")
  upper <- bound_values(upper, Inf, layout, "upper")
  bad <- which(!(lower < layout$values & layout$values < upper))[1]
  if (!is.na(bad)) {
    abort(paste(
      "{.var {layout$names[bad]}} starts at {layout$values[bad]}, which is not strictly between",
      "its bounds {lower[bad]} and {upper[bad]}. Change {.arg init} or the bounds."
    ))
  }
  list(lower = lower, upper = upper)
}

#' One bound for every parameter
#'
#' @param bound What the user gave.
#' @param default A number: the bound of parameters that it does not name.
#' @inheritParams parameter_bounds
#' @param arg A string: the argument's name.
#' @noRd
bound_values <- function(bound, default, layout, arg) {
  values <- rep(default, length(layout$values))
  spread <- function(x, size) {
    if (!is.numeric(x) || anyNA(x) || !length(x) %in% c(1, size)) {
      abort("{.arg {arg}} must hold one number or one for each parameter, not {describe(x)}.")
    }
    rep_len(as.double(x), size)
  }
  if (is.null(names(bound))) {
    return(spread(bound %||% default, length(values)))
  }
  places <- c(layout$places, stats::setNames(as.list(seq_along(values)), layout$names))
  found <- match(names(bound), names(places))
  if (anyNA(found)) {
    abort("{.arg {arg}} names {quote_labels(names(bound)[is.na(found)])}, which {.arg init} lacks.")
  }
  for (i in seq_along(found)) {
    at <- places[[found[i]]]
    values[at] <- spread(bound[[i]], length(at))
  }
  values
}

#' From unconstrained values to parameters within their bounds
#'
#' @param u Doubles: a vector, or an array whose first dimension runs over the parameters.
#' @param bounds A result of `parameter_bounds()`.
#' @returns A list of four objects shaped like `u`: the fields of C's `clb_constrained`.
#' @noRd
constrain <- function(u, bounds) .Call(ffi_constrain, u, bounds)

# Its inverse: the log of the distance from one bound, or the logit of the place between two.
unconstrain <- function(x, bounds) {
  sides <- is.finite(bounds$lower) + is.finite(bounds$upper)
  above <- log(x - bounds$lower)
  below <- log(bounds$upper - x)
  x[sides == 1] <- pmin(above, below)[sides == 1]
  x[sides == 2] <- (above - below)[sides == 2]
  x
}

constrain_draws <- function(draws, bounds) {
  aperm(constrain(aperm(draws, c(3, 1, 2)), bounds)$value, c(2, 3, 1))
}

#' A density of unconstrained values, which never asks for a point on or beyond a bound
#'
#' @param density A result of `checked_density()`.
#' @inheritParams constrain
#' @noRd
unconstrained_density <- function(density, bounds) {
  outside <- c(-Inf, numeric(length(bounds$lower)))
  if (all(is.infinite(c(bounds$lower, bounds$upper)))) {
    return(function(u) if (all(is.finite(u))) density(u) else outside)
  }
  function(u) {
    x <- constrain(u, bounds)
    if (anyNA(x$value) || any(x$value <= bounds$lower | x$value >= bounds$upper)) {
      return(outside)
    }
    found <- density(x$value)
    c(found[1] + sum(x$log_jacobian), found[-1] * x$derivative + x$d_log_jacobian)
  }
}
