#' Device matrices in single precision
#'
#' On `opencl(precision = "single")` a [device_matrix()] holds floats, and every verb runs in
#' kernels that use no double. That halves the memory, and serves cards whose double precision is
#' slow or absent. A float has about 7 digits, and a magnitude from 1.2e-38 to 3.4e38.
#'
#' @section Range:
#' A number that is too large for a float is an error, whether it comes in a matrix or as a scalar.
#' One that is too small gives a warning of class `clbayes_underflow`, and loses digits or becomes
#' 0. Integers beyond 2^24 give a warning of class `clbayes_inexact`, and the matrix then has the
#' type double. A result beyond the range is `Inf` or 0, as one beyond a double's range is in R:
#' `exp(x)` is `Inf` from 88.8 on. Use [log_sum_exp()] and `log.p = TRUE` there.
#'
#' @section Accuracy:
#' * Arithmetic is rounded to a float after each operation.
#' * The [device_reductions] accumulate in 48 bits, and may exceed a float's range. Counts, sums of
#'   integers and subscripts are exact.
#' * Products and factorisations have the error bounds of double precision, with 2^-23 in the place
#'   of 2^-52. So `solve()` refuses a condition number above 2^23, and `qr()` has a `tol` of 1e-4.
#' * `NA` and `NaN` stay distinct in transfers, indexing, elementwise operations and reductions. In
#'   products and factorisations a GPU may turn `NA` into `NaN`.
#' * [device_runif()] and [device_rnorm()] give the numbers of double precision, to a float's
#'   accuracy.
#'
#' @section Mixing:
#' Ordinary matrices and numbers are rounded to floats, and results come back as doubles. Device
#' matrices of two precisions cannot be mixed: convert one with `device_matrix(x, device)`.
#'
#' @examplesIf interactive() && nrow(opencl_devices()) > 0
#' x <- device_matrix(as.matrix(cars) / 3, opencl(precision = "single"))
#' colMeans(x) - colMeans(cars / 3)
#' @name device_single_precision
NULL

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
