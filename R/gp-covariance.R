#' Covariance matrices of Gaussian processes, on a device
#'
#' The building blocks of [fit_gp()], which describes the kernels, for models of your own. Only the
#' points cross to the device. `gp_exp_quad_cholesky()` goes from the points to the factor with no
#' transfer in between.
#'
#' @param x,x2 Points: a numeric vector, or a matrix or [device_matrix()] with a row for each. With
#'   `x2`, the result is the covariance of `x` (rows) with `x2` (columns).
#' @param magnitude A positive number: the process's standard deviation.
#' @param lengthscale Positive numbers: one, or one for each column of `x`.
#' @param jitter A number that is added to the diagonal, such as a noise variance. Close points make
#'   the covariance singular in double precision unless it is at least about `1e-12 * magnitude^2`.
#' @param device Where to compute, if the points are not on a device already.
#' @returns A `device_matrix`. As in Stan, `gp_exp_quad_cholesky()` gives the *lower* triangular `l`
#'   for which `tcrossprod(l)` is the covariance, or an error of class `clbayes_numerical`.
#' @examples
#' as.matrix(gp_matern32_cov(1:3, magnitude = 2, lengthscale = 1.5, device = cpu()))
#'
#' l <- gp_exp_quad_cholesky(1:50, 1, 10, jitter = 1e-9, device = cpu())
#' plot(as.matrix(l %*% rnorm(50)), type = "l")
#' @export
gp_exp_quad_cov <- function(x, magnitude, lengthscale, x2 = NULL, device = NULL) {
  gp_covariance("exp_quad", x, magnitude, lengthscale, x2, device)
}

#' @rdname gp_exp_quad_cov
#' @export
gp_matern32_cov <- function(x, magnitude, lengthscale, x2 = NULL, device = NULL) {
  gp_covariance("matern32", x, magnitude, lengthscale, x2, device)
}

#' @rdname gp_exp_quad_cov
#' @export
gp_matern52_cov <- function(x, magnitude, lengthscale, x2 = NULL, device = NULL) {
  gp_covariance("matern52", x, magnitude, lengthscale, x2, device)
}

#' @rdname gp_exp_quad_cov
#' @export
gp_exp_quad_cholesky <- function(x, magnitude, lengthscale, jitter = 0, device = NULL) {
  check_number(jitter, min = 0)
  lower <- gp_covariance("exp_quad", x, magnitude, lengthscale, NULL, device, jitter)
  check_cholesky(view_diagonal(lower), "Check the points for NA, or raise `jitter`.")
  lower
}

#' A covariance matrix, or its factor
#'
#' @param kernel A string.
#' @inheritParams gp_exp_quad_cov
#' @param jitter A number, or `NULL` for no factorisation.
#' @noRd
gp_covariance <- function(kernel, x, magnitude, lengthscale, x2, device, jitter = NULL) {
  if (is.null(x)) abort("{.arg x} must be numeric, not NULL.")
  check_number(magnitude, min = 0, max = 1e150)
  flops <- as.double(NROW(x)) * NROW(x2 %||% x) * (formula_flops + length(jitter) * NROW(x) / 2)
  points <- operands_on(device, flops, x, x2)
  x <- points[[1]]
  other <- points[[2]] %||% x
  if (ncol(x) != ncol(other)) {
    abort("{.arg x} and {.arg x2} need the same number of columns: {ncol(x)} and {ncol(other)}.")
  }
  usable <- is.numeric(lengthscale) && all(is.finite(1 / lengthscale) & lengthscale > 0)
  if (!usable || !length(lengthscale) %in% c(1, ncol(x))) {
    abort("{.arg lengthscale} must be one positive number, or {ncol(x)}: one for each column.")
  }
  scales <- c(magnitude^2, jitter %||% 0, rep_len(1 / lengthscale, ncol(x)))
  check_precision(scales, x@device)
  settings <- list(kernel = kernel, scales = scales, factors = !is.null(jitter))
  stored <- function(x) matrix_view(new_device_matrix(matrix_handle(x), x@device))
  handle <- .Call(ffi_gp_covariance, stored(x), stored(other), settings)
  structure <- if (!is.null(jitter)) "lower" else if (is.null(x2)) "symmetric" else "general"
  new_device_matrix(handle, x@device, structure = structure)
}

#' Bring operands to the device that was asked for, or else to the one that holds some of them
#'
#' @param device What the user gave.
#' @param flops A number: the operations of the work to come, for `"auto"`.
#' @param ... Matrices, vectors, device matrices and `NULL`s.
#' @returns A list of device matrices and `NULL`s.
#' @noRd
operands_on <- function(device, flops, ...) {
  operands <- list(...)
  held <- if (is.null(device)) common_device(operands)
  move <- function(device) lapply(operands, function(x) if (!is.null(x)) device_matrix(x, device))
  if (is.null(held)) with_matrix_device(device, move, flops) else move(held)
}
