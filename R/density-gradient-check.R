# Beyond this many parameters, neighbours are checked together.
most_gradient_checks <- 5000

#' Refuse a gradient that is not the derivative of the value
#'
#' @param target A result of `unconstrained_density()`.
#' @param at A result of `generic_point()`.
#' @param bounds A result of `parameter_bounds()`.
#' @param names A character vector of parameters.
#' @noRd
check_gradient <- function(target, at, bounds, names) {
  size <- ceiling(length(names) / most_gradient_checks)
  for (group in index_blocks(length(names), size)) {
    if (length(group) > 1 && is.null(gradient_mismatch(target, at, group))) next
    for (j in group) {
      slopes <- gradient_mismatch(target, at, j)
      if (!is.null(slopes)) refuse_gradient(slopes, at$u, j, bounds, names[j])
    }
  }
}

#' A point near the start but off its zeros and symmetries, which hide wrong terms and hold kinks
#'
#' @inheritParams check_gradient
#' @param start Doubles: coordinates at which the target is finite.
#' @returns `list(u, found)`: the point, and the value and gradient there.
#' @noRd
generic_point <- function(target, start) {
  pattern <- 1 + sin(seq_along(start)) / 2
  for (distance in c(1e-2, -1e-2, 1e-5, -1e-5, 1e-8, 0)) {
    u <- start + distance * pattern
    found <- target(u)
    if (all(is.finite(found))) break
  }
  list(u = u, found = found)
}

#' Compare the gradient with differences of the value, over steps of many sizes
#'
#' No one step suits all scales, so agreement at any step settles it. Long steps are tried only
#' where rounding, perhaps to single precision, could explain all that the short ones showed.
#'
#' @inheritParams check_gradient
#' @param group Positions of the coordinates to move.
#' @returns `NULL` if nothing is wrong, or the slopes `c(given, found)`.
#' @noRd
gradient_mismatch <- function(target, at, group) {
  mismatch <- NULL
  beyond_rounding <- FALSE
  for (step in c(1e-2, 1e-4, 1e-6, 1e-8, 1, 1e2)) {
    if (step >= 1 && beyond_rounding) break
    change <- value_change(target, at, group, step * pmax(1, abs(at$u[group])))
    if (is.null(change)) next
    gap <- abs(change$found - change$given)
    tolerance <- 1e-3 * change$size
    noise <- 1e-14 * change$level
    if (gap < tolerance && noise < tolerance) {
      return(NULL)
    }
    if (gap <= tolerance + 100 * noise) next
    beyond_rounding <- beyond_rounding || gap > 1e-6 * change$level
    if (is.null(mismatch) || step == 1e-4) mismatch <- c(change$given, change$found) / change$step
  }
  mismatch
}

#' The change in the value over a step: as found, and by Simpson's rule from the gradient
#'
#' @inheritParams gradient_mismatch
#' @param steps Positive numbers, one for each coordinate of the group.
#' @returns `NULL` if the step leaves the support, or `list(found, given, size, level, step)`,
#'   where `size` is `given` without cancellation and `level` is the size of the values.
#' @noRd
value_change <- function(target, at, group, steps) {
  move <- function(share) target(replace(at$u, group, at$u[group] + share * steps))
  places <- c(1, 1 + group)
  points <- cbind(at$found[places], move(0.5)[places], move(1)[places])
  if (!all(is.finite(points))) {
    return(NULL)
  }
  terms <- points[-1, , drop = FALSE] * outer(steps, c(1, 4, 1) / 6)
  list(
    found = points[1, 3] - points[1, 1], given = sum(terms), size = sum(abs(terms)),
    level = max(abs(points[1, ])), step = steps[1]
  )
}

refuse_gradient <- function(slopes, u, j, bounds, name) {
  x <- constrain(u, bounds)
  slopes <- signif((slopes - x$d_log_jacobian[j]) / x$derivative[j], 4)
  abort(c(
    paste(
      "The gradient from {.arg fn} is wrong for {.var {name}}: near {.arg init} it is {slopes[1]},",
      "but finite differences of the value give {slopes[2]}."
    ),
    "Check that derivative, and that the gradient is in the order of {.arg init}."
  ), "wrong_gradient")
}
