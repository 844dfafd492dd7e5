#' Run the models' kernels, each of which is held against the CPU at its first use
#'
#' Three chains with a dispersion each are what a driver has been seen to mix up.
#'
#' @param device A `clbayes_device` with its precision.
#' @noRd
try_model_kernels <- function(device) {
  x <- sin(1:300)
  data <- list(
    rows = length(x), dense = list(x), centre = 0, family = "neg_binomial_2_log", classes = 0,
    y = floor(exp(1 + x))
  )
  parameters <- matrix(c(intercept = 0.5, slope = 0, dispersion = 1), 3, 3)
  placement <- device_placement(device)
  if (is_single(device)) placement$reference <- parameters[, 1]
  .Call(ffi_pass_gradient, data, parameters, FALSE, placement)
  as.matrix(chol(crossprod(device_matrix(diag(8), device))))
  if (is_single(device)) {
    return(invisible())
  }
  as.matrix(gp_matern32_cov(1:5, 1, 1, device = device))
  run_pointwise(data, t(parameters), "log_lik", "none", device)
  invisible()
}
