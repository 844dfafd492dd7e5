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
  sample <- data$fingerprint
  if (!is.null(sample) && !identical(sample, fingerprint_columns(data$columns, data$size))) {
    abort(c(
      "The data.table of this fit has since been changed or sorted in place.",
      "Pass the data as {.arg newdata}, or refit on {.code data.table::copy()} of it."
    ), "no_data")
  }
  data
}
