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
#' @returns A list: `lower` and `upper` by parameter; the positions `one`, with their `edge` and
#'   `side` (1 above it, -1 below); the positions `two`, with their `width`; and `bounded`, both.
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
  one <- which(xor(is.finite(lower), is.finite(upper)))
  two <- which(is.finite(lower) & is.finite(upper))
  above <- is.finite(lower[one])
  list(
    lower = lower, upper = upper, one = one, edge = ifelse(above, lower[one], upper[one]),
    side = ifelse(above, 1, -1), two = two, width = upper[two] - lower[two], bounded = c(one, two)
  )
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

#' Between parameters and the sampler's coordinates: the log of the distance from one bound, or
#' the logit of the place between two
#'
#' @param x,u Doubles.
#' @param bounds A result of `parameter_bounds()`.
#' @noRd
unconstrain <- function(x, bounds) {
  two <- bounds$two
  x[bounds$one] <- log(bounds$side * (x[bounds$one] - bounds$edge))
  x[two] <- log(x[two] - bounds$lower[two]) - log(bounds$upper[two] - x[two])
  x
}

# `u` may also be a matrix with a column for each point.
constrain <- function(u, bounds) {
  starts <- seq.int(0, length(u) - 1, length(bounds$lower))
  one <- bounds$one + rep(starts, each = length(bounds$one))
  u[one] <- bounds$edge + bounds$side * exp(u[one])
  if (length(bounds$two) > 0) {
    two <- bounds$two + rep(starts, each = length(bounds$two))
    # Measured from the nearer bound, which keeps the digits of a value close to it.
    gap <- bounds$width / (1 + exp(abs(u[two])))
    u[two] <- ifelse(u[two] < 0, bounds$lower[bounds$two] + gap, bounds$upper[bounds$two] - gap)
  }
  u
}

constrain_draws <- function(draws, bounds) {
  if (length(bounds$bounded) == 0) {
    return(draws)
  }
  aperm(constrain(aperm(draws, c(3, 1, 2)), bounds), c(2, 3, 1))
}

#' The derivatives of the change of coordinates
#'
#' @inheritParams unconstrain
#' @returns A list over the bounded parameters: `slope` (of the parameter by its coordinate) and
#'   `bend` (of the log of that slope's size).
#' @noRd
bound_jacobian <- function(u, bounds) {
  inner <- u[bounds$two]
  list(
    slope = c(bounds$side * exp(u[bounds$one]), bounds$width / (2 + 2 * cosh(inner))),
    bend = c(abs(bounds$side), -tanh(inner / 2))
  )
}

#' A density over the sampler's coordinates, which never asks for a point on or beyond a bound
#'
#' @param density A result of `checked_density()`.
#' @inheritParams unconstrain
#' @noRd
unconstrained_density <- function(density, bounds) {
  outside <- c(-Inf, numeric(length(bounds$lower)))
  if (length(bounds$bounded) == 0) {
    return(function(u) if (all(is.finite(u))) density(u) else outside)
  }
  places <- 1 + bounds$bounded
  function(u) {
    x <- constrain(u, bounds)
    if (anyNA(x) || any(x <= bounds$lower | x >= bounds$upper)) {
      return(outside)
    }
    found <- density(x)
    jacobian <- bound_jacobian(u, bounds)
    found[1] <- found[1] + sum(log(abs(jacobian$slope)))
    found[places] <- found[places] * jacobian$slope + jacobian$bend
    found
  }
}
