#' Single precision
#'
#' Consumer cards compute 16 to 64 times faster in single precision than in double, and Apple's and
#' many of Intel's GPUs have no double precision at all. `opencl(precision = "single")` uses none.
#' So does `opencl()` on a device that has none, and so does `"auto"` for a regression's fit where
#' double precision is absent or at least 12 times slower.
#'
#' @section Fits:
#' [fit_glm()] and [fit_glm_matrix()] find the mode and its curvature on the CPU, in double
#' precision. The device then computes only how far the log likelihood bends away from its tangent
#' plane there. That is a small number however many rows there are, so the posterior is the same as
#' in double precision. A linear model needs no pass over the data after its set-up, and so does not
#' use the device at all. The printed fit says which precision ran.
#'
#' Each fit compares its log likelihood with the CPU's at up to 16 points that the sampler visited,
#' and prints the typical error. An error of 0.01 moves no posterior mean by more than about 0.01
#' standard deviations. Above 0.02 there is a warning of class `clbayes_rounding`. Above 1, early in
#' the warm-up, it is an error of that class. If `"auto"` chose the precision, either makes the fit
#' run again on the CPU. Such errors need data of about ten digits' information in all, such as
#' billions of counts, or a response with hardly any noise. A negative binomial's dispersion in the
#' thousands, or hundreds of thousands of group effects, can come near the limit too.
#'
#' The set-up runs at the CPU's speed. On a card with fast double precision, it can cost more than
#' the faster passes save.
#'
#' @section Other work:
#' | work | on a device in single precision |
#' |---|---|
#' | [device_matrix()] | holds and computes about 7 digits |
#' | [glm_log_density()] | about 6 digits, and numbers up to 1e38 |
#' | predictions, [loo()][loo.clbayes_fit], [fit_gp()], [multi_normal()] | run on the CPU |
#'
#' The last row comes with a message of class `clbayes_needs_double`, which `device = cpu()` avoids.
#'
#' @examplesIf interactive() && nrow(opencl_devices()) > 0
#' fit_glm(case ~ spontaneous + induced, infert, binomial(), device = opencl(precision = "single"))
#' @seealso [devices], [check_setup()]
#' @name single_precision
NULL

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
