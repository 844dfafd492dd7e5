#' @param device A `clbayes_device`.
#' @returns A flag.
#' @noRd
is_single <- function(device) identical(device[["precision"]], "single")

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
