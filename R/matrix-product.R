#' Products of device matrices
#'
#' `x %*% y`, `crossprod(x, y)` and `tcrossprod(x, y)` work as in base R when either operand is a
#' [device_matrix()]. The other may be an ordinary matrix or vector, which is uploaded.
#'
#' A transpose is never formed for a product. Only one triangle of `crossprod(x)` and
#' `tcrossprod(x)` is computed, and the result is exactly symmetric. The zeros of a triangular
#' factor, such as the result of [chol()], are skipped: an `NA`, `NaN` or `Inf` in the other operand
#' reaches every entry that depends on it, but may not reach those where it meets only such zeros.
#'
#' Before R 4.4, `base::crossprod()` and `base::tcrossprod()` are not generic, so code inside other
#' packages may not reach these methods.
#'
#' @param x,y Device matrices on one device, or numeric matrices or vectors.
#' @param ... Must be empty.
#' @returns A `device_matrix`. The work is queued, and R waits only when it reads the result.
#' @seealso [device_cholesky], [device_solve], [device_qr]
#' @examples
#' x <- device_matrix(matrix(rnorm(20), 5), cpu())
#' as.matrix(x %*% c(1, 0, -1, 2))
#' as.matrix(crossprod(x))
#' @name device_products
NULL

#' The product of two operands, of which at least one is a device matrix
#'
#' @param x,y Device matrices, matrices or vectors.
#' @returns A device matrix.
#' @noRd
multiply <- function(x, y) {
  operands <- on_one_device(x, y)
  a <- operands[[1]]
  b <- operands[[2]]
  # A vector is a row or a column, whichever conforms, and its names are dropped.
  if (is_plain_vector(x)) a <- with_names(if (nrow(a) == nrow(b)) t(a) else a, NULL, NULL)
  if (is_plain_vector(y)) b <- with_names(if (ncol(a) == 1) t(b) else b, NULL, NULL)
  if (ncol(a) != nrow(b)) {
    abort(c(
      "The product has non-conformable arguments: {format_shape(a)} times {format_shape(b)}.",
      "The first needs as many columns as the second has rows."
    ))
  }
  if (is_device_sparse(a) || is_device_sparse(b)) {
    return(sparse_product(a, b))
  }
  left <- matrix_view(a)
  right <- matrix_view(b)
  structure <- product_structure(left, right)
  labels <- c(dimnames(a)[1] %||% list(NULL), dimnames(b)[2] %||% list(NULL))
  new_device_matrix(.Call(ffi_multiply, left, right, structure), a@device, labels, structure)
}

#' What is known about the product of two views
#'
#' @param left,right Lists from `matrix_view()`.
#' @returns `"general"`, `"symmetric"`, `"lower"` or `"upper"`.
#' @noRd
product_structure <- function(left, right) {
  mirrored <- left$transposed != right$transposed || left$structure == "symmetric"
  if (mirrored && identical(left$handle, right$handle)) {
    return("symmetric")
  }
  triangular <- left$structure == right$structure && left$structure != "symmetric"
  if (triangular) left$structure else "general"
}

multiply_crossed <- function(x, y = NULL, ...) {
  check_dots_empty(...)
  if (is.null(y)) y <- x
  multiply(transposed_beside(x, y), y)
}

multiply_by_transpose <- function(x, y = NULL, ...) {
  check_dots_empty(...)
  if (is.null(y)) y <- x
  multiply(x, transposed_beside(y, x))
}

#' Transpose an operand on the device, where that is free
#'
#' @param x,other The operands of a product.
#' @returns A device matrix, or `x` itself if it is a vector.
#' @noRd
transposed_beside <- function(x, other) {
  if (is_plain_vector(x)) x else t(if (is_device_matrix(x)) x else on_one_device(x, other)[[1]])
}

#' @rdname device_products
#' @aliases %*%,device_matrix,ANY-method %*%,ANY,device_matrix-method
#' @export
setMethod("%*%", signature("device_matrix", "device_matrix"), multiply)
setMethod("%*%", signature("device_matrix", "ANY"), multiply)
setMethod("%*%", signature("ANY", "device_matrix"), multiply)

#' @rdname device_products
#' @aliases crossprod,device_matrix,ANY-method crossprod,ANY,device_matrix-method
#' @export
setMethod("crossprod", signature("device_matrix", "device_matrix"), multiply_crossed)
setMethod("crossprod", signature("device_matrix", "ANY"), multiply_crossed)
setMethod("crossprod", signature("ANY", "device_matrix"), multiply_crossed)

#' @rdname device_products
#' @aliases tcrossprod,device_matrix,ANY-method tcrossprod,ANY,device_matrix-method
#' @export
setMethod("tcrossprod", signature("device_matrix", "device_matrix"), multiply_by_transpose)
setMethod("tcrossprod", signature("device_matrix", "ANY"), multiply_by_transpose)
setMethod("tcrossprod", signature("ANY", "device_matrix"), multiply_by_transpose)
