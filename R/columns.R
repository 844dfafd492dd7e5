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

is_labels <- function(x) is.factor(x) || is.character(x)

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

#' Columns as a formula's expressions see them: plain, but for integers that doubles would merge
#'
#' @param columns A named list.
#' @noRd
plain_inputs <- function(columns) {
  Map(function(x, name) {
    plain <- plain_column(x, name)
    if (is.null(attr(plain, "digits", exact = TRUE))) plain else x
  }, columns, names(columns))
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

#' Each column's mean, standard deviation, first missing and infinite rows (0 for none) and hash
#'
#' @param blocks A list of numeric or logical vectors and matrices.
#' @param rows,threads Counts.
#' @returns A matrix with a row per column.
#' @noRd
scan_columns <- function(blocks, rows, threads = 1) {
  name_scan(.Call(ffi_scan_columns, blocks, rows, threads))
}

name_scan <- function(scan) {
  colnames(scan) <- c("mean", "sd", "missing", "infinite", "hash")
  scan
}

#' A variable as labels and their codes
#'
#' Whole numbers are labelled by their digits, so that 100000 and 100000L are one label.
#'
#' @param x A vector of any kind.
#' @returns `list(levels, codes)`, without unused levels.
#' @noRd
as_labels <- function(x) {
  x <- attr(x, "digits", exact = TRUE) %||% x
  if (is.factor(x)) {
    used <- tabulate(x, nlevels(x)) > 0
    codes <- if (all(used)) as.integer(x) else cumsum(used)[x]
    return(list(levels = levels(x)[used], codes = codes))
  }
  if (inherits(x, "AsIs") || is.array(x)) x <- as.vector(x)
  values <- sort(unique(x))
  levels <- as.character(values)
  if (is.double(values) && !is.object(values)) {
    whole <- values == round(values)
    levels[whole] <- sprintf("%.0f", values[whole] + 0)
  }
  distinct <- unique(levels)
  list(levels = distinct, codes = match(levels, distinct)[match(x, values)])
}

#' Match labels, reading R's "1e+05" as "100000"
#'
#' @param labels,levels Character vectors.
#' @returns Positions in `levels`, or `NA`.
#' @noRd
match_labels <- function(labels, levels) {
  found <- match(labels, levels)
  if (!anyNA(found)) {
    return(found)
  }
  spelled_out <- function(x) {
    short <- grepl("^-?[0-9](\\.[0-9]+)?e\\+[0-9]+$", x, useBytes = TRUE)
    replace(x, short, sprintf("%.0f", as.double(x[short])))
  }
  replace(found, is.na(found), match(spelled_out(labels[is.na(found)]), spelled_out(levels)))
}

#' Warn of levels that differ only by case or outer spaces
#'
#' @param levels A character vector.
#' @param name A string: the variable.
#' @noRd
warn_similar_levels <- function(levels, name) {
  levels <- levels[!is.na(levels) & validEnc(levels)]
  if (!any(grepl("[^0-9]", levels, perl = TRUE))) {
    return(invisible())
  }
  folded <- tolower(trimws(levels))
  if (anyDuplicated(folded) > 0) {
    warn(c(
      paste(
        "{.var {name}} has levels that differ only by case or spaces:",
        "{quote_labels(levels[folded %in% folded[duplicated(folded)]])}."
      ),
      "They are kept apart. If they mean the same, clean them with {.fn tolower} and {.fn trimws}."
    ), "similar_levels")
  }
}

#' Warn of a predictor that is most likely a number read as text
#'
#' @inheritParams warn_similar_levels
#' @noRd
warn_numbers_as_text <- function(levels, name) {
  pattern <- "^ *[-+]?[0-9.,]*[0-9] *$"
  numbers <- levels[grepl(pattern, levels, useBytes = TRUE)]
  commas <- grepl(",", numbers, fixed = TRUE)
  telling <- commas | grepl(".", numbers, fixed = TRUE)
  if (any(telling) && length(numbers) >= max(3, 0.8 * length(levels))) {
    form <- if (any(commas)) "numbers with decimal commas" else "numbers"
    warn(c(
      paste0("{.var {name}} is text that looks like ", form, ": {quote_labels(numbers[telling])}."),
      "It is fitted as a factor of {length(levels)} levels. If it is a number, convert it first."
    ), "numbers_as_text")
  }
}

#' Labels in quotes, so that spaces show; at most ten
#'
#' @param labels A character vector.
#' @returns A string.
#' @noRd
quote_labels <- function(labels) {
  shown <- paste(encodeString(utils::head(labels, 10), quote = "\""), collapse = ", ")
  if (length(labels) > 10) paste(shown, "and", length(labels) - 10, "more") else shown
}
