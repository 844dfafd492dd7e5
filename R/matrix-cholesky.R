#' Cholesky factor of a device matrix, and the inverse from it
#'
#' `chol()` and `chol2inv()` work as in base R on a [device_matrix()]. Each reads only the upper
#' triangle of `x`.
#'
#' A matrix that is not positive definite, or that holds `NA` or `NaN`, is an error of class
#' `clbayes_numerical` that gives the order of the failing minor. To know this, `chol()` waits for
#' the device.
#'
#' @param x For `chol()`, a positive definite device matrix. For `chol2inv()`, its factor.
#' @param pivot Must be `FALSE`: pivoting is not supported.
#' @param size How many rows and columns of `x` hold the factor.
#' @param ... Must be empty.
#' @returns A `device_matrix` on the same device. `chol()` gives the upper triangular `r` for which
#'   `crossprod(r)` is `x`; later products with it skip its zeros, and `t(r)` costs nothing.
#' @seealso [device_triangular], [device_solve]
#' @examples
#' r <- chol(device_matrix(diag(3) + 1, cpu()))
#' as.matrix(r)
#' as.matrix(chol2inv(r))
#' @name device_cholesky
#' @export
chol.device_matrix <- function(x, pivot = FALSE, ...) {
  check_dots_empty(...)
  if (check_flag(pivot)) {
    abort("Pivoting is not supported on a device. Use {.code chol(as.matrix(x), pivot = TRUE)}.")
  }
  check_square(x)
  handle <- .Call(ffi_cholesky, matrix_view(t(x), "lower"))
  lower <- new_device_matrix(handle, x@device, rev(dimnames(x)), "lower")
  check_cholesky(view_diagonal(lower), "Check the matrix for NA, or add a little to its diagonal.")
  t(lower)
}

#' Raise the failure of a Cholesky factorisation, if there was one
#'
#' @param diagonal The factor's diagonal: a numeric vector.
#' @param remedy A string of plain text.
#' @noRd
check_cholesky <- function(diagonal, remedy) {
  order <- match(TRUE, is.na(diagonal) | diagonal <= 0)
  if (!is.na(order)) {
    abort(c(
      "There is no Cholesky factor: the leading minor of order {order} is not positive definite.",
      "{remedy}"
    ), "numerical")
  }
}

#' @rdname device_cholesky
#' @export
setMethod("chol2inv", "device_matrix", function(x, size = NCOL(x), ...) {
  check_dots_empty(...)
  check_count(size, min = 0, max = min(dim(x)))
  check_diagonal(x, size, "x")
  handle <- .Call(ffi_invert_cholesky, matrix_view(t(x), "lower", c(size, size)))
  new_device_matrix(handle, x@device, structure = "symmetric")
})
