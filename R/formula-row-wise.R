# New rows can only be predicted from an expression that gives a row the same value whatever rows
# come with it. A user's function hides what it computes, so it is tried on sets of the fitted rows.

#' Does an expression give a row the same value whatever rows come with it?
#'
#' @param expression A frozen expression.
#' @param value Its value on all rows.
#' @inheritParams freeze_expression
#' @returns A flag. An expression that fails on every probe passes, since it fails loudly.
#' @noRd
is_row_wise <- function(expression, value, source) {
  columns <- c(source$columns, source$external)
  columns <- columns[intersect(free_names(expression), names(columns))]
  spread <- unique(round(seq(source$size, 1, length.out = 7)))
  probes <- list(spread, spread[1], spread[-1], spread[length(spread) %/% 2 + 1])
  if (!all(free_names(expression, functions = TRUE) %in% elementwise_functions)) {
    probes <- c(probes, unlist(lapply(c(columns, list(value)), telling_rows), recursive = FALSE))
  }
  for (rows in unique(probes[lengths(probes) > 0])) {
    few <- list(columns = lapply(columns, take_rows, rows), env = source$env)
    found <- plain_column(quiet_value(expression, few), "")
    if (!is.null(found) && !same_values(found, take_rows(value, rows))) {
      return(FALSE)
    }
  }
  TRUE
}

elementwise_functions <- c("(", "I", "+", "-", "*", "/", "^", "log", "exp", "offset", "cbind")

#' Sets of rows whose summaries are far from those of all rows
#'
#' A threshold shows at the extremes, an imputation at a missing value, and what fails on a few rows
#' in a half of them.
#'
#' @param x A column or a variable.
#' @returns A list of positions.
#' @noRd
telling_rows <- function(x) {
  if (!is.atomic(x) || length(dim(x)) > 2) {
    return(NULL)
  }
  x <- unclass(x)
  if (is.matrix(x)) x <- x[, 1]
  if (is.character(x)) x <- match(x, unique(x), incomparables = NA)
  if (!is.numeric(x) && !is.logical(x)) {
    return(NULL)
  }
  spaced <- unique(round(seq(1, length(x), length.out = 400)))
  sorted <- spaced[order(x[spaced], na.last = NA)]
  lower <- seq_along(sorted) <= length(sorted) / 2
  ends <- c(which.min(x), which.max(x), if (anyNA(x)) which.max(is.na(x)))
  c(
    as.list(ends), lapply(ends, c, sorted[c(1, length(sorted))]),
    list(sorted[lower], sorted[!lower], c(sorted[!lower], ends))
  )
}

same_values <- function(a, b) {
  if (is_labels(a) || is_labels(b)) {
    a <- as.character(a)
    b <- as.character(b)
    # Times at midnight are spelled without it unless others come with them.
    return(identical(a, b) || identical(sub(" 00:00:00$", "", a), sub(" 00:00:00$", "", b)))
  }
  a <- as.double(unclass(a))
  b <- as.double(unclass(b))
  identical(a, b) || isTRUE(all.equal(a, b, tolerance = 1e-8))
}
