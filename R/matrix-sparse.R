#' Sparse matrices on a device
#'
#' [device_matrix()] keeps a sparse matrix of the Matrix package, such as a `dgCMatrix` or a
#' `dgRMatrix`, sparse. `%*%`, `crossprod()` and `tcrossprod()` with a dense matrix or vector, on
#' either side, then take time in proportion to its entries, however unequal its rows are. They give
#' a dense device matrix, with the same bits on every run. `t()` is free, and sums and means by row,
#' by column or in all stay sparse too. `as_host_sparse()` brings the matrix back.
#'
#' The entries are stored twice, by row and by column: 24 bytes each (16 in single precision), or 8
#' if all of them are 1. On a GPU, a large matrix with scattered entries also keeps a copy on the
#' host.
#'
#' A product is slowest for a matrix that is both very wide and very sparse, with its entries at
#' random: reading the vector then costs more than reading the matrix.
#'
#' As in the Matrix package, a zero that is not stored times `NA` or `Inf` is zero.
#'
#' Every other verb works on a dense copy, which is made when it is first needed. So
#' does a product of two sparse matrices, for its second operand.
#'
#' @param x A sparse device matrix.
#' @returns `as_host_sparse()` returns a `dgCMatrix`.
#' @examples
#' s <- Matrix::sparseMatrix(i = c(1, 3, 3), j = c(1, 1, 2), x = c(2, 1, 5))
#' x <- device_matrix(s, device = cpu())
#' x
#' colSums(x)
#' as.matrix(x %*% c(1, 10))
#' as_host_sparse(t(x))
#' @name device_sparse_matrix
NULL

#' @param compressed A list of two handles; see the class.
#' @inheritParams wrap_node
#' @noRd
new_device_sparse <- function(compressed, shape, device, dimnames, type) {
  node <- .Call(ffi_matrix_lazy, "densify", shape, compressed[1])
  x <- wrap_node(node, shape, device, dimnames, "general", type, "device_sparse_matrix")
  attr(x, "compressed") <- compressed
  x
}

#' @param x Any sparse matrix of the Matrix package.
#' @param device A concrete `clbayes_device`.
#' @param force_tiles A flag, for tests: use the layout that large matrices get on a GPU?
#' @returns A `device_sparse_matrix`.
#' @noRd
upload_sparse <- function(x, device, force_tiles = FALSE) {
  loadNamespace("Matrix")
  type <- if (is(x, "lMatrix") || is(x, "nMatrix")) "logical" else "double"
  by_row <- is(x, "dgRMatrix")
  if (!by_row && !is(x, "dgCMatrix")) {
    # Matrix's own code trusts the indexes. C checks those of the other two classes.
    problem <- validObject(x, test = TRUE)
    if (!isTRUE(problem)) abort("The sparse matrix is not valid: {problem}.")
    x <- as(as(as(x, "CsparseMatrix"), "generalMatrix"), "dMatrix")
  }
  check_precision(x@x, device)
  order <- if (by_row) 1:2 else 2:1
  parts <- list(
    rows = x@Dim[order[2]], columns = x@Dim[order[1]], start = x@p, row = if (by_row) x@j else x@i,
    value = x@x, force_tiles = force_tiles
  )
  compressed <- .Call(ffi_sparse_upload, parts, device_placement(device))[order]
  `dimnames<-`(new_device_sparse(compressed, x@Dim, device, NULL, type), x@Dimnames)
}

#' @rdname device_sparse_matrix
#' @export
as_host_sparse <- function(x) {
  if (!is_device_sparse(x)) abort("{.arg x} must be a sparse device matrix, not {describe(x)}.")
  parts <- .Call(ffi_sparse_download, x@compressed[[2]])
  new(
    getClass("dgCMatrix", where = asNamespace("Matrix")),
    p = parts$start, i = parts$index, Dim = x@shape, Dimnames = dimnames(x) %||% list(NULL, NULL),
    x = if (length(parts$value) > 0) parts$value else rep(1, length(parts$index))
  )
}

#' The product of two conforming device matrices, of which one or both are sparse
#'
#' @param a,b Device matrices.
#' @returns A dense device matrix.
#' @noRd
sparse_product <- function(a, b) {
  if (!is_device_sparse(a)) {
    return(t(sparse_product(t(b), t(a))))
  }
  handle <- .Call(ffi_sparse_multiply, a@compressed[[1]], matrix_handle(b))
  labels <- c(dimnames(a)[1] %||% list(NULL), dimnames(b)[2] %||% list(NULL))
  new_device_matrix(handle, a@device, labels)
}

#' `reduce_matrix()` for the sums and means of a sparse matrix
#'
#' @inheritParams reduce_matrix
#' @noRd
reduce_sparse <- function(x, kind, margin, na.rm) {
  if (margin == 2L) x <- t(x)
  sums <- as.double(sparse_product(x, upload_matrix(rep(1, ncol(x)), x@device)))
  counts <- rep(as.double(ncol(x)), nrow(x))
  scale <- 1
  # The host deals with NA, with partial sums that overflow, and with counts that a float blurs.
  limit <- if (is_single(x@device)) float_limits[["whole"]] else .Machine$double.xmax / nrow(x)
  if (!isTRUE(all(abs(sums) < limit))) {
    host <- as_host_sparse(x)
    if (any(is.finite(host@x) & abs(host@x) > 1e290)) scale <- 2^-40
    # Recent versions of Matrix::rowSums() turn NaN into NA. The zeros keep the empty rows.
    values <- c(host@x * scale, numeric(nrow(x)))
    sums <- as.vector(rowsum(values, c(host@i + 1L, seq_len(nrow(x))), na.rm = na.rm))
    if (na.rm) counts <- counts - tabulate(host@i[is.na(host@x)] + 1L, nrow(x))
  }
  if (margin == 0L) {
    sums <- sum(sums)
    counts <- sum(counts)
  }
  c((if (kind == "mean") sums / counts else sums) / scale, if (margin == 0L) counts)
}
