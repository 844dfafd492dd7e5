#' A device matrix as an operand of C's dense algebra
#'
#' @param x A device matrix. A lazy transpose is not computed.
#' @param structure A string. With `"lower"` or `"upper"`, only that triangle counts.
#' @param shape Two integers: the size of the leading block that counts.
#' @returns A list for C's `view_from_r()`.
#' @noRd
matrix_view <- function(x, structure = x@structure, shape = dim(x)) {
  stored <- .Call(ffi_matrix_untransposed, x@node)
  list(
    handle = .Call(ffi_matrix_force, stored %||% x@node), transposed = !is.null(stored),
    structure = structure, shape = as.integer(shape)
  )
}

view_diagonal <- function(x) .Call(ffi_view_diagonal, matrix_view(x))

is_triangular <- function(x) x@structure %in% c("lower", "upper")

#' The first columns of an identity matrix, on the device of another matrix
#'
#' @param beside A device matrix.
#' @param rows,columns Counts.
#' @param structure The string that the result is marked with.
#' @returns A device matrix.
#' @noRd
identity_beside <- function(beside, rows, columns, structure) {
  handle <- .Call(ffi_identity, matrix_view(beside), rows, columns)
  new_device_matrix(handle, beside@device, structure = structure)
}

#' Name a device matrix's rows and columns
#'
#' @param x A device matrix.
#' @param rows,columns Character vectors, or `NULL`.
#' @returns `x` with these names and no others.
#' @noRd
with_names <- function(x, rows, columns) {
  wrap_node(x@node, dim(x), x@device, list(rows, columns), x@structure, x@type)
}

is_plain_vector <- function(x) !isS4(x) && length(dim(x)) < 2

#' A solution in the form of its right-hand side, as base R gives it
#'
#' @param solution A device matrix.
#' @param given The right-hand side that the user gave.
#' @returns A numeric vector if `given` is one, and otherwise `solution`.
#' @noRd
like_given <- function(solution, given) {
  if (!is_plain_vector(given)) {
    return(solution)
  }
  stats::setNames(c(as.matrix(solution)), rownames(solution))
}

check_square <- function(x, arg = deparse(substitute(x))) {
  if (nrow(x) != ncol(x)) abort("{.arg {arg}} must be a square matrix, not {format_shape(x)}.")
  x
}
