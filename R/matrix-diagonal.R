#' Diagonals of device matrices, and products that need only a diagonal
#'
#' `diag()` reads the diagonal of a [device_matrix()] and `diag<-` replaces it, as in base R. The
#' other functions have Stan's names, and never form the larger matrix of their definitions:
#'
#' | function | is |
#' |---|---|
#' | `diag_pre_multiply(v, x)` | `diag(v) %*% x` |
#' | `diag_post_multiply(x, v)` | `x %*% diag(v)` |
#' | `columns_dot_product(x, y)` | `diag(crossprod(x, y))` |
#' | `rows_dot_product(x, y)` | `diag(tcrossprod(x, y))` |
#'
#' These four also take ordinary matrices alone.
#'
#' @param x,y Device matrices or ordinary ones. `x` and `y` have the same shape.
#' @param v,value A vector, or a matrix of either kind with one row or column. `value` may also be
#'   one number.
#' @param nrow,ncol Must be missing.
#' @param names A flag: name the result, if the row and the column names agree?
#' @returns `diag()` and the dot products return ordinary vectors. The others return a matrix with
#'   the dimnames of `x`, which is on the device if an argument is.
#' @examples
#' x <- device_matrix(matrix(1:4, 2), device = cpu())
#' diag(x) <- diag(x) + 10
#' as.matrix(diag_post_multiply(x, c(1, 100)))
#' columns_dot_product(x, x)
#' @name device_diagonals
NULL

diagonal_positions <- function(x) (seq_len(min(x@shape)) - 1) * (x@shape[1] + 1) + 1

#' @rdname device_diagonals
#' @exportMethod diag
setMethod("diag", "device_matrix", function(x, nrow, ncol, names = TRUE) {
  if (!missing(nrow) || !missing(ncol)) {
    abort("{.arg nrow} and {.arg ncol} cannot be given when {.arg x} is a matrix.")
  }
  values <- as.vector(gather(x, diagonal_positions(x)))
  labels <- lapply(x@labels, `[`, seq_along(values))
  if (check_flag(names) && length(values) > 0 && length(labels) > 0) {
    if (identical(labels[[1]], labels[[2]])) names(values) <- labels[[1]]
  }
  values
})

#' @rdname device_diagonals
#' @exportMethod "diag<-"
setMethod("diag<-", "device_matrix", function(x, value) {
  positions <- diagonal_positions(x)
  if (!length(value) %in% c(1, length(positions))) {
    abort("The replacement diagonal has the wrong length: {length(value)} for {shape_text(x)}.")
  }
  replaced <- scatter(x, on_one_device(x, value)[[2]], positions)
  attr(replaced, "structure") <- x@structure
  replaced
})

#' @rdname device_diagonals
#' @export
diag_pre_multiply <- function(v, x) scale_margin(x, v, 1L)

#' @rdname device_diagonals
#' @export
diag_post_multiply <- function(x, v) scale_margin(x, v, 2L)

#' Multiply each row or column by its own number
#'
#' @param x,v A matrix and a vector, of either kind.
#' @param margin 1 for rows, 2 for columns.
#' @noRd
scale_margin <- function(x, v, margin) {
  if (!is_device_matrix(x) && !is_device_matrix(v)) {
    return(as.matrix(scale_margin(device_matrix(x, cpu()), v, margin)))
  }
  operands <- on_one_device(x, v)
  x <- operands[[1]]
  v <- operands[[2]]
  if (length(v) != x@shape[margin] || !any(v@shape == 1)) {
    abort(paste(
      "{.arg v} is non-conformable: it must be a vector with an element for each",
      "{c('row', 'column')[margin]} of {shape_text(x)}."
    ))
  }
  factors <- .Call(ffi_matrix_lazy, c("recycle", "across")[margin], x@shape, list(v@node))
  node <- .Call(ffi_matrix_lazy, "*", x@shape, list(x@node, factors))
  wrap_node(node, x@shape, x@device, x@labels)
}

#' @rdname device_diagonals
#' @export
columns_dot_product <- function(x, y) margin_dot_product(x, y, 2L)

#' @rdname device_diagonals
#' @export
rows_dot_product <- function(x, y) margin_dot_product(x, y, 1L)

margin_dot_product <- function(x, y, margin) {
  if (!is_device_matrix(x) && !is_device_matrix(y)) x <- device_matrix(x, cpu())
  operands <- on_one_device(x, y)
  x <- operands[[1]]
  y <- operands[[2]]
  if (any(x@shape != y@shape)) {
    abort("{.arg x} and {.arg y} are non-conformable: {shape_text(x)} and {shape_text(y)}.")
  }
  reduce_margin(x * y, "sum", margin)
}
