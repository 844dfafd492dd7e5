#' The columns that a fit kept, as a data frame
#'
#' @inheritParams check_fit
#' @param all_rows A flag: include the rows that the fit left out?
#' @param columns A character vector.
#' @noRd
stored_data_frame <- function(fit, all_rows = FALSE, columns = names(fit$data$columns)) {
  data <- stored_data(fit)
  rows <- if (!all_rows) data$rows
  names <- if (is.null(data$row_names)) rows else take_rows(data$row_names, rows)
  if (anyDuplicated(names) > 0) names <- make.unique(as.character(names))
  structure(
    lapply(data$columns[columns], take_rows, rows),
    row.names = names %||% .set_row_names(data$size), class = "data.frame"
  )
}

#' The data that a fit kept; an error if it has none
#'
#' @inheritParams check_fit
#' @noRd
stored_data <- function(fit) {
  data <- check_fit(fit)$data
  if (is.null(data)) {
    abort(c(
      "This call needs the data, but the fit was made with {.code keep_data = FALSE}.",
      "Pass the data as {.arg newdata} where there is such an argument, or refit."
    ), "no_data")
  }
  changed <- changed_columns(data)
  if (length(changed) > 0) {
    abort(c(
      "The data of this fit has since been changed or sorted in place: {.var {changed}}.",
      "Pass the fitted rows as {.arg newdata}, or refit on a copy, as from {.fn data.table::copy}."
    ), "no_data")
  }
  data
}

#' Guard a fit's data against changes in place, such as data.table and collapse make
#'
#' Numbers stay shared with the user's objects and get a signature. All else is copied.
#'
#' @param data What a fit keeps: `size`, and some of `columns`, `values` and `x`.
#' @param hashes A named list of the hashes that a scan has found already.
#' @param threads A count.
#' @returns The data, with `signatures`.
#' @noRd
watch_data <- function(data, hashes = list(), threads = host_threads()) {
  for (part in intersect(c("columns", "values"), names(data))) {
    copied <- !vapply(data[[part]], is_number_block, NA, data$size)
    data[[part]][copied] <- lapply(data[[part]][copied], own_copy)
  }
  data$signatures <- data_signatures(data, hashes, threads)
  data
}

#' A copy that shares no memory with `x`
#'
#' @param x Any object.
#' @noRd
own_copy <- function(x) .Call(ffi_duplicate, x)

is_number_block <- function(x, rows) {
  typeof(x) %in% c("double", "integer", "logical") && length(dim(x)) <= 2 && NROW(x) == rows
}

#' The hashes of each shared vector or matrix, and the attributes that give its numbers meaning
#'
#' @inheritParams watch_data
#' @returns A named list.
#' @noRd
data_signatures <- function(data, hashes, threads) {
  blocks <- Filter(function(x) is_number_block(x, data$size), c(data$columns, data$values))
  x <- data[["x"]]
  if (is_number_block(x, data$size)) blocks$x <- x
  hashes <- unname(as.list(hashes)[names(blocks)])
  fresh <- lengths(hashes) == 0
  owner <- factor(rep(which(fresh), vapply(blocks[fresh], NCOL, 0L)), which(fresh))
  hashes[fresh] <- split(scan_columns(blocks[fresh], data$size, threads)[, "hash"], owner)
  signatures <- Map(function(block, hash) {
    meaning <- attributes(block)[intersect(meaningful_attributes, names(attributes(block)))]
    c(list(hash = unname(hash)), own_copy(meaning))
  }, blocks, hashes)
  # The numbers of the Matrix package's classes are in their slots.
  if (typeof(x) == "S4") signatures$x <- lapply(Filter(is_numbers, attributes(x)), hash_numbers)
  signatures
}

meaningful_attributes <- c(
  "class", "dim", "levels", "units", "tzone", "labels", "na_values", "na_range"
)

is_numbers <- function(x) is_number_block(x, NROW(x))

#' A hash of each column's values and their order, which is the same on every platform
#'
#' @param x A numeric or logical vector or matrix, or `NULL`.
#' @inheritParams watch_data
#' @returns Whole numbers below 2^53.
#' @noRd
hash_numbers <- function(x, threads = 1) {
  if (length(x) == 0) numeric() else unname(scan_columns(list(x), NROW(x), threads)[, "hash"])
}

#' The names of the columns that are no longer as they were fitted
#'
#' @param data A result of `watch_data()`.
#' @noRd
changed_columns <- function(data) {
  before <- data$signatures
  now <- if (length(before) > 0) data_signatures(data, list(), host_threads())
  same <- unlist(Map(identical, before, now[seq_along(before)]))
  names(before)[!as.logical(same)]
}
