#' Triangular solves with device matrices
#'
#' `backsolve()` and `forwardsolve()` work as in base R when either operand is a [device_matrix()].
#' `mdivide_left_tri(l, b)` is \eqn{l^{-1} b} and `mdivide_right_tri(b, l)` is \eqn{b l^{-1}}, for a
#' lower triangular `l`, as in Stan. Only the triangle is read.
#'
#' The solves substitute, so they are backward stable however ill-conditioned the triangle is. A
#' zero on the diagonal is an error of class `clbayes_numerical`; the check waits for the device.
#'
#' @param r,l An upper or lower triangular matrix.
#' @param x,b The right-hand sides: a matrix or a vector. Without `b`, `mdivide_left_tri()` gives
#'   the inverse of `l`.
#' @param k How many rows and columns of the triangle, and rows of `x`, to use.
#' @param upper.tri Whether the upper triangle is the one to read.
#' @param transpose Whether to solve with the transpose of the triangle.
#' @param ... Must be empty.
#' @returns A `device_matrix`, or a numeric vector if the right-hand side is one. With no device
#'   matrix among their arguments, the `mdivide_` functions work on the CPU and give a matrix.
#' @seealso [device_cholesky], [device_solve]
#' @examples
#' l <- t(chol(device_matrix(diag(3) + 1, cpu())))
#' forwardsolve(l, 1:3)
#' as.matrix(mdivide_right_tri(diag(3), l))
#' @name device_triangular
NULL

#' Substitute, without any check
#'
#' @param triangle,b Device matrices on one device.
#' @param part `"lower"` or `"upper"`: the part of `triangle` to read.
#' @param size How many rows of each to use.
#' @param unit A flag: whether the diagonal is taken to be ones.
#' @returns A device matrix.
#' @noRd
substitute_triangle <- function(triangle, part, b, size = nrow(triangle), unit = FALSE) {
  handle <- .Call(
    ffi_solve_triangular, matrix_view(triangle, part, c(size, size)), unit,
    matrix_view(b, shape = c(size, ncol(b)))
  )
  new_device_matrix(handle, b@device, structure = if (b@structure == part) part else "general")
}

#' Refuse a triangle with a zero on its diagonal
#'
#' @param triangle A device matrix.
#' @param size How many entries of the diagonal count.
#' @param arg A string: the argument's name.
#' @noRd
check_diagonal <- function(triangle, size, arg) {
  zero <- match(0, view_diagonal(triangle)[seq_len(size)])
  if (!is.na(zero)) {
    abort(c(
      "{.arg {arg}} is a singular matrix: the first zero in its diagonal is at ({zero}, {zero}).",
      "A triangular matrix can be inverted only if its diagonal has no zero."
    ), "numerical")
  }
}

#' The work of `backsolve()` and `forwardsolve()`
#'
#' @param triangle,x Operands, of which at least one is a device matrix.
#' @param size A count, or `NULL` for the triangle's columns.
#' @param upper,transpose Flags.
#' @param arg A string: the name of the triangle's argument.
#' @noRd
solve_triangle <- function(triangle, x, size, upper, transpose, arg) {
  check_flag(upper, "upper.tri")
  check_flag(transpose)
  operands <- on_one_device(triangle, x)
  triangle <- operands[[1]]
  b <- operands[[2]]
  size <- check_count(size %||% ncol(triangle), min = 0, arg = "k")
  if (size > min(dim(triangle), nrow(b))) {
    abort(c(
      "The solve has non-conformable arguments: {format_shape(triangle)} and {format_shape(b)}.",
      "Both need at least {size} row{?s}, and the triangle as many columns."
    ))
  }
  check_diagonal(triangle, size, arg)
  part <- if (upper != transpose) "upper" else "lower"
  like_given(substitute_triangle(if (transpose) t(triangle) else triangle, part, b, size), x)
}

solve_upper <- function(r, x, k = ncol(r), upper.tri = TRUE, transpose = FALSE, ...) {
  check_dots_empty(...)
  solve_triangle(r, x, k, upper.tri, transpose, "r")
}

solve_lower <- function(l, x, k = ncol(l), upper.tri = FALSE, transpose = FALSE) {
  solve_triangle(l, x, k, upper.tri, transpose, "l")
}

#' @rdname device_triangular
#' @aliases backsolve,device_matrix,ANY-method backsolve,ANY,device_matrix-method
#' @export
setMethod("backsolve", signature("device_matrix", "device_matrix"), solve_upper)
setMethod("backsolve", signature("device_matrix", "ANY"), solve_upper)
setMethod("backsolve", signature("ANY", "device_matrix"), solve_upper)

#' @rdname device_triangular
#' @aliases forwardsolve,device_matrix,ANY-method forwardsolve,ANY,device_matrix-method
#' @export
setMethod("forwardsolve", signature("device_matrix", "device_matrix"), solve_lower)
setMethod("forwardsolve", signature("device_matrix", "ANY"), solve_lower)
setMethod("forwardsolve", signature("ANY", "device_matrix"), solve_lower)

#' @rdname device_triangular
#' @export
mdivide_left_tri <- function(l, b = NULL) divide_by_triangle(l, b, right = FALSE)

#' @rdname device_triangular
#' @export
mdivide_right_tri <- function(b, l) {
  if (is.null(b)) abort("{.arg b} must be a matrix or a vector, not NULL.")
  divide_by_triangle(l, b, right = TRUE)
}

#' The work of the `mdivide_` functions
#'
#' @param l,b The user's operands. `b` may be `NULL`, for the identity.
#' @param right A flag: whether `l` divides from the right.
#' @noRd
divide_by_triangle <- function(l, b, right) {
  if (!is_device_matrix(l) && !is_device_matrix(b)) {
    result <- divide_by_triangle(device_matrix(l, cpu()), b, right)
    return(if (is_device_matrix(result)) as.matrix(result) else result)
  }
  operands <- on_one_device(l, b %||% identity_beside(l, nrow(l), nrow(l), "lower"))
  l <- check_square(operands[[1]], "l")
  sides <- if (right && !is_plain_vector(b)) t(operands[[2]]) else operands[[2]]
  if (nrow(sides) != nrow(l)) {
    abort(c(
      "The division has non-conformable arguments: {.arg l} is {format_shape(l)}.",
      "{.arg b} needs {nrow(l)} {if (right) 'columns' else 'rows'}, not {nrow(sides)}."
    ))
  }
  solution <- solve_triangle(l, sides, NULL, upper = FALSE, transpose = right, "l")
  if (is.null(b)) solution else like_given(if (right) t(solution) else solution, b)
}
