# The limits that ?single_precision gives.
slow_double <- 12
rounding_limit <- 0.02

#' @param device A `clbayes_device`.
#' @returns A flag.
#' @noRd
is_single <- function(device) identical(device[["precision"]], "single")

#' Whether any rows of a job are in single precision
#'
#' @param device A result of `split_rows()`.
#' @noRd
has_single <- function(device) {
  used <- device$split$devices[device$split$rows > 0] %||% list(device)
  any(vapply(used, is_single, NA))
}

#' Fill in what the driver says of an OpenCL device, and the precision that a job runs in
#'
#' @param device A `clbayes_device` of the kind `"opencl"`.
#' @param found Its record in `inventory()`.
#' @inheritParams resolve_device
#' @returns The device with its `name`, `type` and `precision`; or the CPU.
#' @noRd
settle_precision <- function(device, found, single) {
  device$name <- found$name
  device$type <- found$type
  device$precision <- device$precision %||% (if (found$double) "double" else "single")
  if (!found$double && !is_single(device)) {
    abort(c(
      "{found$name} has no double precision.",
      "Use {.code opencl(precision = \"single\")}, another device, or {.code device = cpu()}."
    ), "no_device")
  }
  if (single || !is_single(device)) {
    return(device)
  }
  inform(
    "This work needs double precision, so it runs on the CPU and not on {format(device)}.",
    "needs_double"
  )
  chosen(cpu(device$threads), "the work has no form in single precision")
}

#' A GPU as the choice of `"auto"`, in the precision that suits it
#'
#' @inheritParams settle_precision
#' @inheritParams chosen
#' @noRd
chosen_gpu <- function(found, may_round, reason) {
  lack <- if (!found$double) "absent" else if (may_round && has_slow_double(found)) "slow"
  if (is.null(lack)) {
    return(chosen(new_opencl_device(found, "double"), reason))
  }
  chosen(new_opencl_device(found, "single"), paste0(reason, ", whose double precision is ", lack))
}

#' Whether a device's double precision is far slower than its single
#'
#' A device that cannot be measured counts as fast, and its failure is then met by the job.
#'
#' @inheritParams settle_precision
#' @noRd
has_slow_double <- function(found) {
  if (is_computing_chip(found)) {
    return(FALSE)
  }
  tryCatch(
    product_rate(found, "single") >= slow_double * product_rate(found, "double"),
    clbayes_error = function(error) FALSE
  )
}

#' Whether a device is one of NVIDIA's chips for computing
#'
#' Their double precision has half the rate of single, so they are spared the builds to measure it.
#'
#' @inheritParams settle_precision
#' @noRd
is_computing_chip <- function(found) isTRUE(found$nvidia_capability %in% c(60, 70, 80, 90, 100))

#' A device's multiply-adds a second, measured once in a process
#'
#' @inheritParams settle_precision
#' @param precision `"double"` or `"single"`.
#' @noRd
product_rate <- function(found, precision) {
  device <- new_opencl_device(found, precision)
  remembered("product_rates", format(device), .Call(ffi_probe_products, device_placement(device)))
}
