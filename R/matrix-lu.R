#' Linear systems, inverses and determinants of device matrices
#'
#' `solve()`, `determinant()` and `det()` work as in base R on a [device_matrix()], by LU
#' factorisation with partial pivoting. A factor that is known to be triangular is used as it is.
#'
#' For `solve()`, a matrix that is exactly singular, or whose estimated reciprocal condition number
#' in the 1-norm is below `tol`, is an error of class `clbayes_numerical`. So is a matrix that holds
#' `NA`, `NaN` or `Inf`, as in R 4.2; with `tol = 0` they propagate, as they do from `b`.
#' The estimate can differ from LAPACK's, so a matrix close to `tol` may be refused by only one.
#' These functions wait for the device.
#'
#' @param a,x A square matrix.
#' @param b The right-hand sides: a matrix or a vector. Without it, the result is the inverse.
#' @param tol The least reciprocal condition number to accept. 0 skips the estimate, which saves six
#'   triangular solves. In single precision the default is 2^-23.
#' @param logarithm Whether to give the logarithm of the modulus.
#' @param ... Must be empty.
#' @returns `solve()` gives a `device_matrix`, or a numeric vector if `b` is one. `determinant()`
#'   gives base R's list of `modulus` and `sign`.
#' @seealso [device_cholesky], which is faster for positive definite matrices; [device_qr]
#' @examples
#' a <- device_matrix(matrix(c(2, 1, -1, 3), 2), cpu())
#' solve(a, c(1, 4))
#' as.matrix(solve(a))
#' det(a)
#' @name device_solve
#' @method solve device_matrix
#' @export
solve.device_matrix <- function(a, b, tol = .Machine$double.eps, ...) {
  check_dots_empty(...)
  check_number(tol)
  inverts <- missing(b)
  operands <- on_one_device(a, if (inverts) a else b)
  a <- check_square(operands[[1]], "a")
  if (nrow(operands[[2]]) != nrow(a)) {
    abort(c(
      "{.arg b} must be compatible with {.arg a}, which is {format_shape(a)}.",
      "It needs {nrow(a)} row{?s}, not {nrow(operands[[2]])}."
    ))
  }
  if (missing(tol) && is_single(a@device)) tol <- float_limits[["epsilon"]]
  factors <- factor_lu(a)
  check_invertible(a, factors, tol)
  if (inverts) {
    return(with_names(invert_lu(factors), colnames(a), rownames(a)))
  }
  solution <- substitute_lu(factors, reorder_rows(operands[[2]], factors$order))
  like_given(with_names(solution, colnames(a), colnames(operands[[2]])), b)
}

#' @rdname device_solve
#' @export
setMethod("solve", signature("ANY", "device_matrix"), function(a, b, ...) {
  if (inherits(a, "device_qr")) solve.device_qr(a, b, ...) else solve.device_matrix(a, b, ...)
})

#' @rdname device_solve
#' @export
determinant.device_matrix <- function(x, logarithm = TRUE, ...) {
  check_dots_empty(...)
  check_flag(logarithm)
  factors <- factor_lu(check_square(x))
  pivots <- factors$diagonal
  modulus <- if (logarithm) sum(log(abs(pivots))) else prod(abs(pivots))
  flips <- sum(pivots < 0, na.rm = TRUE) + count_swaps(factors$order)
  sign <- if (flips %% 2 == 0 || 0 %in% pivots) 1L else -1L
  structure(list(modulus = structure(modulus, logarithm = logarithm), sign = sign), class = "det")
}

#' Factor a square matrix into triangles
#'
#' @param a A device matrix.
#' @returns A list. The device matrix `packed` holds the triangles named in the character vector
#'   `parts`, whose product is `a[order, ]`; of two, the lower has a unit diagonal. `diagonal` is
#'   the numeric diagonal of `packed`.
#' @noRd
factor_lu <- function(a) {
  factors <- if (is_triangular(a)) {
    list(packed = a, parts = a@structure, order = seq_len(nrow(a)))
  } else {
    lu <- .Call(ffi_lu, matrix_view(a))
    packed <- new_device_matrix(lu[[1]], a@device)
    list(packed = packed, parts = c("lower", "upper"), order = lu[[2]] + 1L)
  }
  c(factors, list(diagonal = view_diagonal(factors$packed)))
}

#' Solve with the product of the triangles, or with its transpose
#'
#' @param factors A list from `factor_lu()`.
#' @param b A device matrix.
#' @param transpose A flag.
#' @returns A device matrix.
#' @noRd
substitute_lu <- function(factors, b, transpose = FALSE) {
  packed <- if (transpose) t(factors$packed) else factors$packed
  for (part in if (transpose) rev(factors$parts) else factors$parts) {
    unit <- part == "lower" && length(factors$parts) == 2
    b <- substitute_triangle(packed, if (transpose) flip_structure(part) else part, b, unit = unit)
  }
  b
}

reorder_rows <- function(x, rows) if (is.unsorted(rows)) x[rows, , drop = FALSE] else x

# Permuting afterwards keeps the first solve's right-hand side triangular, which saves a third.
invert_lu <- function(factors) {
  size <- length(factors$order)
  inverse <- substitute_lu(factors, identity_beside(factors$packed, size, size, factors$parts[1]))
  if (is.unsorted(factors$order)) inverse[, order(factors$order), drop = FALSE] else inverse
}

#' How many swaps make a permutation
#'
#' @param order An integer vector.
#' @returns A count.
#' @noRd
count_swaps <- function(order) {
  # Each round doubles the stretch of its cycle over which an element has seen the least index.
  least <- seq_along(order)
  for (round in seq_len(ceiling(log2(length(order) + 1)))) {
    least <- pmin(least, least[order])
    order <- order[order]
  }
  sum(least != seq_along(order))
}

#' Refuse a singular matrix
#'
#' @param a A device matrix.
#' @param factors Its list from `factor_lu()`.
#' @param tol A number: the least reciprocal condition number.
#' @noRd
check_invertible <- function(a, factors, tol) {
  norm <- if (tol > 0 && nrow(a) > 0) max(colSums(abs(a)))
  if (!is.null(norm) && !is.finite(norm) && !all(is.finite(a))) {
    abort(c(
      "The system is computationally singular: {.arg a} holds NA, NaN or Inf.",
      "Remove those values, or give {.code tol = 0} to let them propagate."
    ), "numerical")
  }
  remedy <- "Look for rows or columns that are combinations of others, or use {.fn qr}."
  zero <- match(0, factors$diagonal)
  if (!is.na(zero) && !anyNA(factors$diagonal)) {
    abort(c("The system is exactly singular: U[{zero},{zero}] = 0.", remedy), "numerical")
  }
  if (is.null(norm)) {
    return(invisible())
  }
  reciprocal <- 1 / estimate_condition(factors, norm)
  if (is.na(reciprocal)) reciprocal <- 0
  if (reciprocal < tol) {
    reciprocal <- format(reciprocal, digits = 6)
    abort(c(
      "The system is computationally singular: reciprocal condition number = {reciprocal}.", remedy
    ), "numerical")
  }
}

#' A lower bound on the condition number in the 1-norm, seldom below a third of it
#'
#' One round of Hager's method, with Higham's alternating vector as a second start.
#'
#' @param factors A list from `factor_lu()`.
#' @param norm The matrix's 1-norm. Right-hand sides are scaled to it, so that nothing overflows.
#' @returns A number.
#' @noRd
estimate_condition <- function(factors, norm) {
  size <- length(factors$order)
  device <- factors$packed@device
  norm <- min(norm, .Machine$double.xmax)
  unit <- if (is_single(device)) min(max(norm, 2^-90), 2^120) else norm
  solved <- function(b, transpose = FALSE) {
    as.matrix(substitute_lu(factors, upload_matrix(unit * b, device), transpose)) * (norm / unit)
  }
  alternating <- rep_len(c(1, -1), size) * seq(1, 2, length.out = size)
  first <- solved(cbind(1 / size, alternating / sum(abs(alternating))))
  if (!all(is.finite(first))) {
    return(Inf)
  }
  slopes <- solved(ifelse(first < 0, -1, 1), transpose = TRUE)
  steepest <- apply(abs(slopes), 2, function(slope) seq_len(size) %in% which.max(slope))
  max(base::colSums(abs(cbind(first, solved(matrix(steepest, size))))))
}
