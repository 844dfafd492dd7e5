# Labels that can be read in two ways are used as they stand, and reported with their cell.

#' What may be wrong with a variable's labels
#'
#' @inheritParams non_number_note
#' @param numbers A flag: would it matter if the labels were meant as numbers?
#' @param levels A character vector: the labels in use, if they are known.
#' @returns A list of messages of two lines, named by their kinds.
#' @noRd
label_doubts <- function(x, name, row_names = NULL, numbers = TRUE, levels = NULL) {
  if (!is_labels(x)) {
    return(list())
  }
  cells <- distinct_cells(x, levels)
  where <- function(chosen) first_cell(cells, chosen, row_names)
  as_text <- if (numbers) dates_doubt(cells, where) %||% numbers_doubt(cells, where)
  doubts <- list(
    invalid_text = encoding_doubt(cells, where), similar_levels = similarity_doubt(cells, where),
    numbers_as_text = as_text, missing_as_level = if (is.null(as_text)) marker_doubt(cells, where)
  )
  lapply(doubts[lengths(doubts) > 0], function(lines) {
    c(sprintf("`%s` %s", name, lines[1]), lines[2])
  })
}

#' Give a warning for each doubt about a variable's labels
#'
#' @param ... The arguments of `label_doubts()`.
#' @noRd
warn_of_doubtful_labels <- function(...) {
  doubts <- label_doubts(...)
  for (kind in names(doubts)) warn(c("{doubts[[kind]][1]}", "{doubts[[kind]][2]}"), kind)
}

encoding_doubt <- function(cells, where) {
  invalid <- !validEnc(cells$text)
  if (any(invalid)) {
    c(
      sprintf("has a label that is not valid text: %s.", where(invalid)),
      "It matches only the same bytes. Give the reader the file's encoding, as with `fileEncoding`."
    )
  }
}

similarity_doubt <- function(cells, where) {
  keys <- if (any(grepl("[^0-9]", cells$trimmed, perl = TRUE))) likeness_key(cells$trimmed)
  genotypes <- all(grepl("^([a-z])\\1$", keys, perl = TRUE))
  if (anyDuplicated(keys) > 0 && !genotypes) {
    twins <- keys %in% keys[duplicated(keys)]
    counts <- tabulate(match(cells$column, cells$text), length(keys))
    c(
      sprintf(
        "has levels that differ only by case, spaces or punctuation: %s (%s).",
        quote_labels(cells$text[twins]), where(twins & counts == min(counts[twins]))
      ),
      "They are kept apart. If they mean the same, spell them alike."
    )
  }
}

marker_doubt <- function(cells, where) {
  text <- cells$trimmed
  markers <- is_missing_marker(text) | !nzchar(text)
  if (!any(markers)) {
    return(NULL)
  }
  # Beside "+", "-" is a grade; among codes in capitals, "NA" is Namibia or North America.
  if (any(startsWith(text, "+"))) markers[startsWith(text, "-")] <- FALSE
  codes <- grepl("^(?!YES$|TRUE$)[A-Z]{2,5}$", text[!markers], perl = TRUE)
  if (2 * sum(codes) > length(codes)) markers[text == "NA"] <- FALSE
  if (any(markers)) {
    c(
      sprintf("has a level that may stand for a missing value: %s.", where(markers)),
      "It is kept as a level. If it means missing, make it NA, as with `na.strings`."
    )
  }
}

dates_doubt <- function(cells, where) {
  text <- cells$trimmed
  standard <- grepl("^\\d{4}-\\d\\d-\\d\\d", text)
  local <- "^(\\d\\d?[-/. ](\\d\\d?|[[:alpha:]]{3,9})[-/. ]\\d{4}|\\d{4}/\\d\\d?/\\d\\d?)\\b"
  dates <- standard | grepl(local, text, perl = TRUE)
  # A few dates that any reader could have converted are more likely occasions.
  if (is.character(cells$column) && all(dates) && length(text) > if (all(standard)) 10 else 2) {
    c(
      sprintf("is text that looks like dates: %s.", where(dates)),
      sprintf("It is used as %d labels. Say which is meant: `as.Date()` or `factor()`.", sum(dates))
    )
  }
}

numbers_doubt <- function(cells, where) {
  text <- cells$trimmed
  plain <- !is.na(parse_numbers(text))
  alike <- plain | resembles_number(text)
  if (is_mostly_numbers(cells, plain, alike) || has_rare_strays(cells, plain)) {
    commas <- any(grepl(",(?!\\d{3}\\b)", text[alike], perl = TRUE))
    c(
      sprintf(
        "is text that looks like numbers%s: %s.", if (commas) " with decimal commas" else "",
        where(if (all(plain)) plain else !plain)
      ),
      sprintf("It is used as %d labels. If it is a number, convert it first.", length(text))
    )
  }
}

#' Do a column's cells look like measurements, rather than classes or identifiers?
#'
#' @inheritParams first_cell
#' @param plain,alike A flag per distinct cell: is it a number, and does it resemble one?
#' @noRd
is_mostly_numbers <- function(cells, plain, alike) {
  text <- cells$trimmed
  if (sum(alike) < max(3, 0.8 * length(text))) {
    return(FALSE)
  }
  many <- length(text) > 10
  fractions <- any(grepl("[.,]", text[alike]))
  if (is.factor(cells$column)) {
    return(many && (fractions || (!all(plain) && has_default_order(cells$column))))
  }
  # Postal codes and the like have leading zeros, or they recur and have one width.
  width <- unique(nchar(text))
  recurring <- 2 * length(text) <= length(cells$column)
  codes <- any(is_code(text)) || (recurring && length(width) == 1 && width[1] >= 5)
  fractions || (many && !(codes && all(plain)))
}

#' Do a few rows keep a column from being numbers? A last class such as "3+" is no accident.
#'
#' @inheritParams is_mostly_numbers
#' @noRd
has_rare_strays <- function(cells, plain) {
  x <- cells$column
  sum(plain) > 1 && any(!plain & !grepl("^\\d+\\+$", cells$trimmed)) &&
    (is.character(x) || has_default_order(x)) &&
    length(rows_holding(cells, !plain)) <= max(1, 0.05 * length(x))
}

#' Warn where so many cells are blank that a blank may be an answer, such as "none"
#'
#' @inheritParams first_cell
#' @param blank A flag per distinct cell.
#' @param name A string.
#' @noRd
warn_of_many_blanks <- function(cells, blank, name, row_names) {
  count <- if (any(blank) && !all(blank)) length(rows_holding(cells, blank)) else 0
  if (count > 0.2 * length(cells$column)) {
    warn(c(
      "{.var {name}} is blank in {count} rows: {first_cell(cells, blank, row_names)}.",
      "They are taken as missing. If a blank is a level, give it a label."
    ), "blank_cells")
  }
}
