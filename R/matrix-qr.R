#' QR factorisation of a device matrix
#'
#' `qr()` factors a [device_matrix()] by Householder reflections. `qr.R()`, `qr.Q()`, `qr.coef()`
#' and `solve()` work on the result as in base R, with the same signs.
#'
#' As in base R, a column that is nearly a combination of earlier ones is moved to the end, does not
#' count in the rank, and gets the coefficient `NA`. The order of such columns is found on the host
#' from the triangular factor, which is slow beyond a few thousand columns, and the matrix is then
#' factored a second time. There is no `LAPACK = TRUE`, and base R's `qr.solve()`, `qr.resid()`,
#' `qr.fitted()` and `qr.qy()` do not take the result.
#'
#' @param x A device matrix of finite numbers.
#' @param tol A column is dependent if less than this share of its length lies outside the span of
#'   the earlier ones. In single precision the default is 1e-4.
#' @param qr,a The result of `qr()` on a device matrix.
#' @param complete Whether to give the square Q, or an R with as many rows as `x`.
#' @param Dvec Numbers that multiply the columns of Q.
#' @param y,b The right-hand sides of a least-squares problem: a matrix or a vector. Without `b`,
#'   `solve()` gives the inverse.
#' @param ... Must be empty.
#' @returns `qr()` gives a `device_qr`: a list whose `rank` and `pivot` are those of base R, and
#'   whose other elements are internal. The others give a `device_matrix`, or a numeric vector if
#'   the right-hand side is one.
#' @seealso [device_solve]
#' @examples
#' factors <- qr(device_matrix(cbind(intercept = 1, speed = cars$speed), cpu()))
#' qr.coef(factors, cars$dist)
#' as.matrix(qr.R(factors))
#' @name device_qr
#' @export
qr.device_matrix <- function(x, tol = 1e-7, ...) {
  check_dots_empty(...)
  check_number(tol, min = 0)
  if (missing(tol) && is_single(x@device)) tol <- 1e-4
  units <- column_units(x)
  if (any(units != 1)) x <- with_names(diag_post_multiply(x, 1 / units), rownames(x), colnames(x))
  factors <- householder(x)
  rank <- min(dim(x))
  pivot <- seq_len(ncol(x))
  lengths <- sqrt(colSums(x * x))[seq_len(rank)]
  if (any(abs(view_diagonal(factors$qr)) < tol * lengths | lengths == 0)) {
    # R's columns have the lengths and angles of x's, so base R picks the same ones from them.
    picked <- base::qr(as.matrix(upper_part(factors$qr, rank)), tol = tol)
    rank <- picked$rank
    pivot <- picked$pivot
    if (is.unsorted(pivot)) factors <- householder(x[, pivot, drop = FALSE])
  }
  structure(c(factors, list(rank = rank, pivot = pivot, units = units[pivot])), class = "device_qr")
}

setOldClass("device_qr")

#' Powers of two to divide columns by, so that their sums of squares stay in range
#'
#' @param x A device matrix.
#' @returns A numeric vector, which is 1 for every column of ordinary size.
#' @noRd
column_units <- function(x) {
  sizes <- unname(colSums(abs(x) / max(nrow(x), 1)))
  bad <- match(FALSE, is.finite(sizes))
  if (!is.na(bad)) {
    abort("Column {bad} of {.arg x} holds NA, NaN or Inf. Remove those values before {.fn qr}.")
  }
  limits <- if (is_single(x@device)) c(usual = 20, most = 125) else c(usual = 200, most = 1000)
  powers <- pmin(pmax(floor(log2(sizes)), -limits[["most"]]), limits[["most"]])
  ifelse(sizes == 0 | abs(powers) < limits[["usual"]], 1, 2^powers)
}

householder <- function(x) {
  factors <- .Call(ffi_qr, matrix_view(x))
  list(qr = new_device_matrix(factors[[1]], x@device, dimnames(x)), qraux = factors[[2]])
}

upper_part <- function(x, rows) {
  handle <- .Call(ffi_copy_view, matrix_view(x, "upper", c(rows, ncol(x))))
  new_device_matrix(handle, x@device, structure = "upper")
}

#' The product of Q, or of its transpose, with a matrix
#'
#' @param qr A `device_qr`.
#' @param b A device matrix on its device.
#' @param transpose A flag.
#' @returns A device matrix.
#' @noRd
apply_q <- function(qr, b, transpose) {
  handle <- .Call(ffi_apply_q, matrix_view(qr$qr), as.double(qr$qraux), transpose, matrix_view(b))
  new_device_matrix(handle, b@device)
}

#' @export
print.device_qr <- function(x, ...) {
  shape <- format_shape(x$qr)
  cat(sprintf("QR factors of a %s matrix of rank %d, on %s\n", shape, x$rank, format(x$qr@device)))
  invisible(x)
}

#' @rdname device_qr
#' @export
setMethod("qr.R", "device_qr", function(qr, complete = FALSE) {
  rows <- if (check_flag(complete)) nrow(qr$qr) else min(dim(qr$qr))
  r <- upper_part(qr$qr, rows)
  if (any(qr$units != 1)) r <- diag_post_multiply(r, qr$units)
  with_names(r, rownames(qr$qr)[seq_len(rows)], colnames(qr$qr))
})

#' @rdname device_qr
#' @export
setMethod("qr.Q", "device_qr", function(qr, complete = FALSE, Dvec) {
  columns <- if (check_flag(complete)) nrow(qr$qr) else min(dim(qr$qr))
  q <- apply_q(qr, identity_beside(qr$qr, nrow(qr$qr), columns, "upper"), transpose = FALSE)
  if (missing(Dvec)) q else diag_post_multiply(q, Dvec[seq_len(min(columns, length(Dvec)))])
})

#' @rdname device_qr
#' @export
#' @aliases qr.coef,device_qr-method
setMethod("qr.coef", "device_qr", function(qr, y) {
  b <- on_one_device(qr$qr, y)[[2]]
  if (nrow(b) != nrow(qr$qr)) {
    abort("{.arg y} needs the same number of rows as {.arg qr}: {nrow(qr$qr)}, not {nrow(b)}.")
  }
  check_diagonal(qr$qr, qr$rank, "qr")
  found <- substitute_triangle(qr$qr, "upper", apply_q(qr, b, transpose = TRUE), qr$rank)
  if (any(qr$units != 1)) found <- diag_pre_multiply(1 / qr$units[seq_len(qr$rank)], found)
  dropped <- ncol(qr$qr) - qr$rank
  if (dropped > 0) found <- rbind(found, matrix(NA_real_, dropped, ncol(b)))
  places <- order(qr$pivot)
  like_given(with_names(reorder_rows(found, places), colnames(qr$qr)[places], colnames(b)), y)
})

#' @rdname device_qr
#' @method solve device_qr
#' @export
solve.device_qr <- function(a, b, ...) {
  check_dots_empty(...)
  if (a$rank < min(dim(a$qr))) {
    abort(c(
      "{.arg a} is a singular matrix: it is {format_shape(a$qr)}, of rank {a$rank}.",
      "{.fn qr.coef} gives NA for the dependent columns."
    ), "numerical")
  }
  if (missing(b)) {
    size <- nrow(check_square(a$qr, "a"))
    b <- with_names(identity_beside(a$qr, size, size, "general"), NULL, rownames(a$qr))
  }
  solution <- qr.coef(a, b)
  # A wide matrix has more unknowns than it determines. Base R sets the others to 0.
  if (a$rank < ncol(a$qr)) solution[is.na(solution)] <- 0
  solution
}
