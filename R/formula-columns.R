#' Take rows of a vector or matrix
#'
#' @param x A vector, a matrix or `NULL`.
#' @param rows Indices, or `NULL` for all rows, which makes no copy.
#' @noRd
take_rows <- function(x, rows) {
  if (is.null(rows) || is.null(x)) {
    return(x)
  }
  if (length(dim(x)) == 2) x[rows, , drop = FALSE] else x[rows]
}

#' Replace classes whose storage is not their value; other columns are returned uncopied
#'
#' @param x A column.
#' @param name A string: its name.
#' @noRd
plain_column <- function(x, name) {
  if (!is.object(x)) {
    return(x)
  }
  if (inherits(x, "integer64")) {
    return(plain_integer64(x, name))
  }
  if (inherits(x, c("haven_labelled", "labelled")) && !is.factor(x)) {
    values <- as.vector(unclass(x))
    range <- attr(x, "na_range")
    values[values %in% attr(x, "na_values")] <- NA
    if (!is.null(range)) values[which(values >= range[1] & values <= range[2])] <- NA
    return(values)
  }
  if (inherits(x, "POSIXlt")) as.POSIXct(x) else x
}

#' 64-bit integers as doubles, with their exact digits as an attribute if doubles lose some
#'
#' @inheritParams plain_column
#' @noRd
plain_integer64 <- function(x, name) {
  if (!requireNamespace("bit64", quietly = TRUE)) {
    abort("{.var {name}} holds 64-bit integers. Install the package {.pkg bit64} to use it.")
  }
  values <- suppressWarnings(as.double(x))
  if (any(abs(values) >= 2^53, na.rm = TRUE)) attr(values, "digits") <- as.character(x)
  values
}

#' What a variable holds
#'
#' @inheritParams plain_column
#' @returns "numeric", "logical", "factor", "Date", "POSIXct" or "difftime in" some unit.
#' @noRd
column_kind <- function(x, name) {
  check_not_censored(x, name)
  if (is_labels(x) && NCOL(x) == 1) {
    return("factor")
  }
  if (!typeof(x) %in% c("double", "integer", "logical") || length(dim(x)) > 2) {
    abort("{.var {name}} must hold numbers, labels or dates, not values of type {typeof(x)}.")
  }
  if (is.logical(x) && NCOL(x) == 1) {
    return("logical")
  }
  if (inherits(x, "difftime")) {
    return(paste("difftime in", units(x)))
  }
  c(intersect(c("Date", "POSIXct"), oldClass(x)), "numeric")[1]
}

#' Refuse survival times, which would pass for a matrix of two numbers
#'
#' @inheritParams plain_column
#' @noRd
check_not_censored <- function(x, name) {
  if (is_censored(x)) {
    abort(c(
      "{.var {name}} holds censored times ({.cls {class(x)[1]}}), which no family here models.",
      "Use a survival model, or a {.fn poisson} model of the events with log time as its offset."
    ))
  }
}

is_censored <- function(x) inherits(x, c("Surv", "Surv2", "Hist"))

#' Each column's mean, standard deviation, first missing and infinite rows (0 for none) and hash
#'
#' @param blocks A list of numeric or logical vectors and matrices.
#' @param rows,threads Counts.
#' @param sparse `NULL`, or a design's sparse columns, which come last.
#' @param counts `NULL`, or how often each row counts in the moments.
#' @returns A matrix with a row per column.
#' @noRd
scan_columns <- function(blocks, rows, threads = 1, sparse = NULL, counts = NULL) {
  columns <- list(rows = rows, dense = blocks, sparse = sparse, weights = counts)
  scan <- .Call(ffi_scan_columns, columns, threads)
  colnames(scan) <- c("mean", "sd", "missing", "infinite", "hash")
  scan
}
