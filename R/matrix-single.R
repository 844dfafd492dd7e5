float_limits <- c(least = 2^-126, greatest = (2 - 2^-23) * 2^127, whole = 2^24, epsilon = 2^-23)

#' Refuse numbers that a device's precision cannot hold, and warn of those that it blurs
#'
#' @param values A double vector or matrix.
#' @param device A concrete `clbayes_device`.
#' @param type A string: the type of the matrix that they are for.
#' @returns That type, or `"double"` if integers do not stay exact.
#' @noRd
check_precision <- function(values, device, type = "double") {
  if (!is_single(device)) {
    return(type)
  }
  found <- .Call(ffi_magnitudes, values, device$threads)
  remedy <- "Rescale the values, or use a device in double precision."
  if (found[2] > float_limits[["greatest"]]) {
    abort(c("{format(found[2])} is too large for single precision, which ends at 3.4e38.", remedy))
  }
  if (found[1] < float_limits[["least"]]) {
    warn(c(
      "{format(found[1])} is too small for single precision: it loses digits or becomes 0.", remedy
    ), "underflow")
  }
  if (type != "integer" || found[2] <= float_limits[["whole"]]) {
    return(type)
  }
  warn(c(
    "Integers beyond 2^24, such as {as.integer(found[2])}, are rounded in single precision.",
    "Keep them in an ordinary vector, or use a device in double precision."
  ), "inexact")
  "double"
}

#' The same device in double precision, to hold bytes that no kernel reads as doubles
#'
#' @param device A concrete `clbayes_device`.
#' @noRd
without_rounding <- function(device) {
  device$precision <- "double"
  device
}
