# Labels name the levels of factors and groups. New rows find their level by label, never by code.

is_labels <- function(x) is.factor(x) || is.character(x)

#' A variable as labels and their codes
#'
#' Whole numbers are labelled by their digits, so that 100000 and 100000L are one label.
#'
#' @param x A vector of any kind.
#' @returns A list of the used `levels`, each row's `codes`, and for numbers, dates, times and
#'   durations the levels' `values` (seconds, unless numbers) and their `kind`.
#' @noRd
as_labels <- function(x) {
  x <- attr(x, "digits", exact = TRUE) %||% x
  if (is.factor(x)) {
    used <- tabulate(x, nlevels(x)) > 0
    codes <- if (all(used)) as.integer(x) else cumsum(used)[x]
    return(list(levels = levels(x)[used], codes = codes))
  }
  if (is.array(x) || identical(oldClass(x), "AsIs")) x <- as.vector(x)
  values <- x[!duplicated(unclass(x))]
  values <- values[order(values, na.last = NA)]
  levels <- spell_values(values)
  first <- !duplicated(levels)
  codes <- match(levels, levels[first])[match(unclass(x), unclass(values))]
  c(list(levels = levels[first], codes = codes), measured_values(values[first]))
}

#' Distinct values as text
#'
#' @param values A sorted vector.
#' @noRd
spell_values <- function(values) {
  levels <- as.character(values)
  if (is.double(values) && !is.object(values)) {
    whole <- values == round(values)
    levels[whole] <- sprintf("%.0f", values[whole] + 0)
  }
  if (inherits(values, "POSIXct") && anyDuplicated(levels) > 0) {
    # These differ within a second, or the clocks went back between them.
    twins <- levels %in% levels[duplicated(levels)]
    levels[twins] <- format(values[twins] + 1e-5, "%Y-%m-%d %H:%M:%OS4 %z")
  }
  levels
}

measured_values <- function(values) {
  if (inherits(values, "difftime")) {
    list(kind = "duration", values = signif(as.double(values, units = "secs"), 12))
  } else if (inherits(values, "POSIXct")) {
    list(kind = "time", values = round(as.double(values), 4))
  } else if (inherits(values, "Date")) {
    list(kind = "date", values = 86400 * floor(as.double(values)))
  } else if (is.numeric(values)) {
    list(kind = "number", values = signif(as.double(values), 15))
  }
}

#' Strings as UTF-8, in which a byte that is no character reads `<fc>`
#'
#' @param text A character vector.
#' @noRd
as_text <- function(text) iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte")

is_beyond_ascii <- function(text) grepl("[^ -~]", text, perl = TRUE, useBytes = TRUE)

# One class of characters is found much sooner than a choice of patterns.
may_be_untidy <- function(text) !nzchar(text) | grepl("[^!-~]", text, perl = TRUE, useBytes = TRUE)

#' Text without what cannot be seen: outer and odd spaces, and the choice of Unicode form
#'
#' @inheritParams as_text
#' @noRd
trim_text <- function(text) {
  odd <- which(may_be_untidy(text))
  # Joiners and variation selectors stay, since they shape Persian words and emoji.
  unseen <- "[\u00ad\u200b\u200e\u200f\u2060\ufeff]"
  visible <- utf8::utf8_normalize(gsub(unseen, "", as_text(text[odd]), perl = TRUE))
  replace(text, odd, trimws(gsub("[\\h\\v]", " ", visible, perl = TRUE)))
}

#' A key that labels share if they differ only by spaces or Unicode form
#'
#' @inheritParams as_text
#' @noRd
spacing_key <- function(text) gsub("  +", " ", trim_text(text), perl = TRUE)

#' A key that labels also share if their numbers, dates or times are written in other ways
#'
#' @inheritParams as_text
#' @noRd
padding_key <- function(text) {
  text <- utf8::utf8_normalize(spacing_key(text), map_compat = TRUE, map_quote = TRUE)
  short <- grepl("^-?[0-9](\\.[0-9]+)?e\\+[0-9]+$", text, perl = TRUE)
  text[short] <- sprintf("%.0f", as.double(text[short]))
  text <- sub("^(-?\\d+)\\.0+$", "\\1", text, perl = TRUE)
  text <- sub("^(\\d{4}-\\d\\d-\\d\\d)[ T](\\d\\d:\\d\\d)(:00)?$", "\\1 \\2", text, perl = TRUE)
  text <- sub("^(\\d{4}-\\d\\d-\\d\\d) 00:00$", "\\1", text, perl = TRUE)
  gsub("(?<![0-9.,])0+(?=[0-9])", "", text, perl = TRUE)
}

#' A key that labels share if they may well mean the same, as "Drug." and "drug" do
#'
#' @inheritParams as_text
#' @noRd
likeness_key <- function(text) {
  text <- utf8::utf8_normalize(spacing_key(text),
    map_case = TRUE, map_compat = TRUE, map_quote = TRUE, remove_ignorable = TRUE
  )
  sub("(?<=[^.,;])[.,;]$", "", text, perl = TRUE)
}

#' Find labels among the fitted ones, as they are or else in another spelling that only one has
#'
#' @param labels,levels Character vectors.
#' @returns Positions in `levels`, or `NA`.
#' @noRd
match_labels <- function(labels, levels) {
  found <- match(labels, levels)
  for (key in list(spacing_key, padding_key)) {
    lost <- is.na(found)
    if (any(lost)) found[lost] <- match_unique(key(labels[lost]), key(levels))
  }
  found
}

match_unique <- function(keys, table) {
  match(keys, replace(table, table %in% table[duplicated(table)], NA), incomparables = NA)
}

#' Find a variable's levels among the fitted ones: times and durations by value, others by label
#'
#' @param found,known Results of `as_labels()`.
#' @returns Positions in `known$levels`, or `NA`.
#' @noRd
match_levels <- function(found, known) {
  kinds <- c(found$kind, known$kind)
  if (length(kinds) == 2 && kinds[1] == kinds[2] && kinds[1] != "number") {
    return(match(found$values, known$values))
  }
  positions <- match_labels(found$levels, known$levels)
  lost <- is.na(positions)
  if (setequal(kinds, c("date", "time"))) {
    positions[lost] <- match(found$values[lost], known$values)
  } else if (identical(kinds, "number") && any(lost)) {
    # A reader has turned "1.50" into 1.5 on one side.
    number <- function(text) replace(parse_numbers(text), is_code(text), NA)
    positions[lost] <- match_unique(
      number(trim_text(found$levels[lost])), number(trim_text(known$levels))
    )
  }
  positions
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
