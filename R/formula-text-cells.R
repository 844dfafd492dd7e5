# Text as files hold it. What has one reading is cleaned here; R/formula-label-doubts.R reports
# the rest.

#' Does a cell hold what people and spreadsheets write for a missing value?
#'
#' @param text A result of `trim_text()`.
#' @noRd
is_missing_marker <- function(text) {
  words <- "(?i:#?n[/.]a\\.?|<na>|null|#(div/0|value|ref|num|null|name)[!?])|NA|na|NaN|nan|\\\\N"
  grepl(sprintf("^(%s|[\\p{Pd}.?]+)$", words), text, perl = TRUE)
}

#' The numbers that cells spell plainly, or `NA`
#'
#' @inheritParams is_missing_marker
#' @noRd
parse_numbers <- function(text) {
  text <- sub("\u2212", "-", text, fixed = TRUE)
  plain <- grepl("^[-+]?((\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?|Inf)$", text, perl = TRUE)
  replace(rep(NA_real_, length(text)), plain, as.double(text[plain]))
}

#' Are these digits an identifier, which would not survive being a number?
#'
#' @inheritParams is_missing_marker
#' @noRd
is_code <- function(text) grepl("^(0\\d+|\\d{16,})$", text, perl = TRUE)

#' Is this a number, perhaps with separators, a sign of currency or per cent, or a bound?
#'
#' @inheritParams is_missing_marker
#' @noRd
resembles_number <- function(text) {
  signs <- "[-\\p{S}(%*)' ]*"
  digits <- "[.,]?\\d([\\d.,'\u2019 ]*\\d)?([eE][-+]?\\d+)?"
  grepl(paste0("^", signs, digits, signs, "$"), text, perl = TRUE)
}

#' The distinct cells of a text column, so that no check reads every row
#'
#' @param x A character vector or a factor.
#' @param text A character vector: its distinct cells, if they are known.
#' @returns `list(column, text, trimmed)`.
#' @noRd
distinct_cells <- function(x, text = NULL) {
  text <- text %||% if (is.factor(x)) levels(x)[tabulate(x, nlevels(x)) > 0] else unique.default(x)
  text <- as.vector(text[!is.na(text)])
  list(column = x, text = text, trimmed = trim_text(text))
}

rows_holding <- function(cells, chosen) which(cells$column %in% cells$text[chosen])

#' Say where a column first holds one of some cells
#'
#' @param cells A result of `distinct_cells()`.
#' @param chosen A flag per distinct cell.
#' @param row_names A vector, or `NULL` for the rows' numbers.
#' @returns A string such as `row 3 is "n/a"`.
#' @noRd
first_cell <- function(cells, chosen, row_names = NULL) {
  row <- rows_holding(cells, chosen)[1]
  name <- format(if (is.null(row_names)) row else row_names[row], scientific = FALSE)
  paste("row", name, "is", quote_labels(as.character(cells$column[row])))
}

#' A sentence on the cell that keeps a column from being numbers, or `NULL` if there is none
#'
#' @param x Any column.
#' @param name A string.
#' @inheritParams first_cell
#' @noRd
non_number_note <- function(x, name, row_names = NULL) {
  if (!is_labels(x) || NCOL(x) > 1) {
    return(NULL)
  }
  cells <- distinct_cells(x)
  text <- cells$trimmed
  strays <- is.na(parse_numbers(text)) & nzchar(text)
  if (any(strays & !is_missing_marker(text))) strays <- strays & !is_missing_marker(text)
  if (any(strays) && any(resembles_number(text))) {
    sprintf("In `%s`, %s, which is not a plain number.", name, first_cell(cells, strays, row_names))
  }
}

#' A text column as numbers, or `NULL` if it is labels or may be
#'
#' Digits alone stay labels, as someone chose to keep them as text. They become numbers if a stray
#' cell shows why a reader could not convert them.
#'
#' @param needed A flag: would nothing but numbers do?
#' @inheritParams first_cell
#' @inheritParams non_number_note
#' @param quiet A flag: give no warning of the cells that are taken as missing?
#' @noRd
text_as_numbers <- function(cells, needed, name, row_names = NULL, quiet = FALSE) {
  text <- cells$trimmed
  markers <- is_missing_marker(text)
  filled <- !markers & nzchar(text)
  if (!needed && !were_numbers(cells, text[filled], any(markers))) {
    return(NULL)
  }
  numbers <- parse_numbers(text)
  if (anyNA(numbers[filled])) {
    return(NULL)
  }
  if (any(markers) && !quiet) {
    warn(c(
      "{.var {name}} is numbers read as text, as {first_cell(cells, markers, row_names)}.",
      "It is used as numbers, with {quote_labels(unique(text[markers]))} missing."
    ), "numbers_as_text")
  }
  numbers[match(cells$column, cells$text)]
}

were_numbers <- function(cells, numerals, has_markers) {
  if (length(numerals) < 2 || !(has_markers || any(is_beyond_ascii(cells$text)))) {
    return(FALSE)
  }
  few_classes <- length(numerals) <= 10 && !any(grepl(".", numerals, fixed = TRUE))
  x <- cells$column
  !any(is_code(numerals)) && (is.character(x) || (has_default_order(x) && !few_classes))
}

#' Are a factor's levels as `read.csv()` or `factor()` would leave them?
#'
#' @param x A factor.
#' @noRd
has_default_order <- function(x) {
  !is.ordered(x) && is.null(attr(x, "contrasts")) && isFALSE(is.unsorted(levels(x)))
}

#' Labels without stray spaces, in one Unicode form, and missing where they are blank
#'
#' @inheritParams first_cell
#' @param spared A character vector: cells to leave as they are, with their other spellings.
#' @returns The column.
#' @noRd
clean_labels <- function(cells, spared = NULL) {
  x <- cells$column
  text <- if (is.factor(x)) levels(x) else cells$text
  if (is_tidy(text)) {
    return(x)
  }
  trimmed <- trim_text(text)
  keys <- spacing_key(text)
  tidy <- which(trimmed == as_text(text))
  # Of the spellings of a label, the one with the fewest spaces stands for all.
  best <- order(nchar(trimmed), !seq_along(text) %in% tidy)
  leader <- best[match(keys, keys[best])]
  cleaned <- replace(replace(trimmed, tidy, text[tidy])[leader], keys %in% "", NA)
  left <- which(keys %in% spacing_key(as.character(spared)))
  cleaned[left] <- text[left]
  leader[left] <- left
  if (identical(cleaned, text)) {
    return(x)
  }
  if (!is.factor(x)) {
    return(cleaned[match(x, text)])
  }
  levels <- cleaned[leader == seq_along(text) & (!is.na(cleaned) | is.na(text))]
  # A leading space must not decide which level is the reference.
  if (has_default_order(x) && anyNA(parse_numbers(trim_text(levels)))) levels <- sort(levels)
  codes <- replace(match(cleaned, levels), is.na(cleaned) & !is.na(text), NA)[x]
  structure(codes, levels = levels, class = oldClass(x), contrasts = attr(x, "contrasts"))
}

is_tidy <- function(text) {
  odd <- text[may_be_untidy(text)]
  all(nzchar(odd) & spacing_key(odd) == as_text(odd))
}

#' Cells whose spaces may matter, since the column also has them in another case
#'
#' @inheritParams first_cell
#' @returns A character vector or `NULL`.
#' @noRd
ambiguous_spellings <- function(cells) {
  keys <- if (!is_tidy(cells$text)) spacing_key(cells$text)
  if (anyDuplicated(keys) > 0) {
    likeness <- likeness_key(keys)
    cased <- likeness[!duplicated(keys)]
    cells$text[keys %in% keys[duplicated(keys)] & likeness %in% cased[duplicated(cased)]]
  }
}
