#' Sums and other reductions of device matrices
#'
#' `sum()`, `prod()`, `min()`, `max()`, `range()`, `any()`, `all()`, `mean()`, `anyNA()` and the
#' functions below work on a [device_matrix()] as they do on an ordinary matrix. An elementwise
#' expression inside them is computed in the same pass. The same input gives the same bits on every
#' run on a given device, whatever the number of threads.
#'
#' Sums are taken in double precision, in a tree. Base R uses a wider type where the processor has
#' one, so the last digits can differ. If a partial sum overflows, the sums are taken again at a
#' smaller scale. In `max(x, 0)` and the like, the device matrix must come
#' first.
#'
#' With very many rows, downloading the result of `rowSums()` takes longer than the sums.
#' `x %*% rep(1, ncol(x))` leaves them on the device.
#'
#' @param x A device matrix.
#' @param na.rm A flag: leave out `NA` and `NaN`?
#' @param dims Must be 1.
#' @param ... Must be empty.
#' @returns An ordinary number or vector.
#' @seealso [log_sum_exp()], [rows_dot_product()]
#' @examples
#' x <- device_matrix(as.matrix(cars), device = cpu())
#' colMeans(x)
#' sum(x > 20)
#' range(log(x))
#' @name device_reductions
#' @aliases Summary,device_matrix-method
NULL

# As in inst/kernels/graph/accumulator.h.
reduction_codes <- c(sum = 0L, mean = 1L, product = 2L, range = 3L, log_sum_exp = 4L)

#' Reduce a device matrix
#'
#' @param x A device matrix.
#' @param kind A name in `reduction_codes`.
#' @param margin 0 for the whole matrix, 1 for each row, 2 for each column.
#' @param na.rm A flag.
#' @returns A numeric vector. For the whole matrix it has two numbers: the result, then the count of
#'   a sum or the upper end of a range.
#' @noRd
reduce_matrix <- function(x, kind, margin = 0L, na.rm = FALSE) {
  if (!is.null(attr(x, "compressed")) && kind %in% c("sum", "mean")) {
    return(reduce_sparse(x, kind, margin, na.rm))
  }
  .Call(ffi_matrix_reduce, x@node, reduction_codes[[kind]], margin, na.rm)
}

reduce_margin <- function(x, kind, margin, na.rm = FALSE, dims = 1, ...) {
  check_dots_empty(...)
  if (!is_number(dims) || dims != 1) abort("{.arg dims} must be 1 for a matrix.")
  values <- reduce_matrix(x, kind, margin, check_flag(na.rm))
  if (length(x@labels) > 0) names(values) <- x@labels[[margin]]
  values
}

#' A few values that have the same summary as a whole matrix
#'
#' @param x A device matrix, or an ordinary value, which is returned.
#' @param generic A string: a member of the Summary group.
#' @param na.rm,finite Flags.
#' @returns An ordinary vector.
#' @noRd
summary_digest <- function(x, generic, na.rm, finite) {
  if (!is_device_matrix(x)) {
    return(x)
  }
  if (generic == "sum") {
    return(as_type(reduce_matrix(x, "sum", 0L, na.rm)[1], x@type))
  }
  if (generic == "prod") {
    return(reduce_matrix(x, "product", 0L, na.rm)[1])
  }
  if (generic %in% c("any", "all")) {
    counts <- reduce_matrix(x != 0, "sum", 0L, TRUE)
    return(c(TRUE, FALSE, NA)[c(counts[1] > 0, counts[1] < counts[2], counts[2] < length(x))])
  }
  if (finite) x <- ifelse(is.finite(x), x, NA)
  ends <- reduce_matrix(x, "range", 0L, na.rm || finite)
  as_type(if (isTRUE(ends[1] > ends[2])) numeric() else ends, x@type)
}

as_type <- function(values, type) {
  fits <- type != "double" && !any(abs(values) > .Machine$integer.max, na.rm = TRUE)
  if (fits) as.integer(values) else values
}

#' The Summary group for any arguments
#'
#' @inheritParams summary_digest
#' @param parts A list of the arguments, of which the first is a device matrix.
#' @noRd
summarise_parts <- function(generic, parts, na.rm) {
  summarise <- baseenv()[[generic]]
  if (generic == "sum" || generic == "prod") {
    # A NaN that the sum itself makes is not one that `na.rm` removes.
    total <- summary_digest(parts[[1]], generic, na.rm, FALSE)
    for (more in parts[-1]) total <- summarise(total, summarise(more, na.rm = na.rm))
    return(total)
  }
  finite <- generic == "range" && isTRUE(parts[["finite"]])
  digests <- lapply(parts, summary_digest, generic, na.rm, finite)
  do.call(generic, c(digests, na.rm = na.rm), envir = baseenv())
}

# The common calls take a short way: the long one adds a tenth to a GPU's time for 1e8 values.
#' @exportMethod Summary
setMethod("Summary", "device_matrix", function(x, ..., na.rm = FALSE) {
  check_flag(na.rm)
  way <- if (...length() == 0 && x@type == "double") .Generic else "long"
  if (way == "sum") {
    return(reduce_matrix(x, "sum", 0L, na.rm)[1])
  }
  if (way != "min" && way != "max") {
    return(summarise_parts(.Generic, list(x, ...), na.rm))
  }
  ends <- reduce_matrix(x, "range", 0L, na.rm)
  if (!anyNA(ends) && ends[1] > ends[2]) ends <- numeric()
  if (way == "min") min(ends) else max(ends)
})

#' @export
mean.device_matrix <- function(x, trim = 0, na.rm = FALSE, ...) {
  check_dots_empty(...)
  if (!is_number(trim) || trim > 0) {
    return(mean(as.vector(x), trim = trim, na.rm = na.rm))
  }
  reduce_matrix(x, "mean", 0L, check_flag(na.rm))[1]
}

#' @export
anyNA.device_matrix <- function(x, recursive = FALSE) {
  reduce_matrix(x, "sum", 0L, TRUE)[2] < length(x)
}

#' @rdname device_reductions
#' @exportMethod rowSums
setMethod("rowSums", "device_matrix", function(x, na.rm = FALSE, dims = 1, ...) {
  reduce_margin(x, "sum", 1L, na.rm, dims, ...)
})

#' @rdname device_reductions
#' @exportMethod colSums
setMethod("colSums", "device_matrix", function(x, na.rm = FALSE, dims = 1, ...) {
  reduce_margin(x, "sum", 2L, na.rm, dims, ...)
})

#' @rdname device_reductions
#' @exportMethod rowMeans
setMethod("rowMeans", "device_matrix", function(x, na.rm = FALSE, dims = 1, ...) {
  reduce_margin(x, "mean", 1L, na.rm, dims, ...)
})

#' @rdname device_reductions
#' @exportMethod colMeans
setMethod("colMeans", "device_matrix", function(x, na.rm = FALSE, dims = 1, ...) {
  reduce_margin(x, "mean", 2L, na.rm, dims, ...)
})

#' The logarithm of a sum of exponentials
#'
#' `log(sum(exp(x)))` in one pass, without overflow or underflow.
#'
#' @param x A [device_matrix()], or an ordinary matrix or vector, which is reduced on the CPU.
#' @param margin `NULL` for the whole matrix, 1 for each row or 2 for each column, as in [apply()].
#' @param na.rm A flag: leave out `NA` and `NaN`?
#' @returns An ordinary number or vector. The result for no values is `-Inf`.
#' @examples
#' x <- device_matrix(matrix(c(1000, 1000, -Inf, 0), 2), device = cpu())
#' log_sum_exp(x)
#' log_sum_exp(x, margin = 2)
#' @export
log_sum_exp <- function(x, margin = NULL, na.rm = FALSE) {
  if (!is_device_matrix(x)) x <- device_matrix(x, cpu())
  if (is.null(margin)) {
    return(reduce_matrix(x, "log_sum_exp", 0L, check_flag(na.rm))[1])
  }
  reduce_margin(x, "log_sum_exp", as.integer(check_count(margin, 1, 2)), na.rm)
}

#' Each column's mean and standard deviation, without a download
#'
#' @param x A device matrix.
#' @returns A list of the numeric vectors `mean` and `sd`. A constant column has an `sd` of exactly
#'   0, and one with a value that is not finite has a mean that is not.
#' @noRd
column_moments <- function(x) {
  if (nrow(x) == 0) {
    return(list(mean = rep(NaN, ncol(x)), sd = rep(NA_real_, ncol(x))))
  }
  first <- x[1, , drop = FALSE]
  mean <- as.double(first) + reduce_matrix(x - across_columns(first, x), "mean", 2L)
  centred <- x - across_columns(upload_matrix(mean, x@device), x)
  list(mean = mean, sd = sqrt(reduce_matrix(centred * centred, "sum", 2L) / (nrow(x) - 1)))
}
