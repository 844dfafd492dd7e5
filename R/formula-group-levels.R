# A group term's `parts` hold, for each of its factors, what `as_labels()` found in the fitted rows.

#' What a fit keeps of the factors of a group term, or `NULL` if its levels say it all
#'
#' @param parts A named list of results of `as_labels()`.
#' @noRd
kept_parts <- function(parts) {
  if (length(parts) > 1 || is_timed(parts[[1]])) {
    lapply(parts, function(part) part[names(part) != "codes"])
  }
}

is_timed <- function(part) any(part$kind %in% c("date", "time", "duration"))

#' The levels of a term in some rows, and where they stand in the fit
#'
#' @inheritParams grouping_labels
#' @inheritParams check_fit
#' @returns A result of `grouping_labels()`, with `positions`: `NA` for a new level.
#' @noRd
matched_group_labels <- function(term, frame, fit) {
  found <- lapply(term$factors, grouping_factor, frame)
  kinds <- unname(fit$model$recipe$kinds[term$factors])
  known <- term$parts
  names <- frame$labels[term$factors]
  if (is.null(known)) {
    known <- list(list(levels = term$levels, kind = if (identical(kinds, "numeric")) "number"))
    if (length(found) > 1) found <- list(cross_labels(found))
    names <- term$name
  }
  labels <- cross_labels(Map(function(found, known, name) {
    positions <- match_levels(found, known)
    lost <- is.na(positions)
    if (any(lost)) warn_of_near_levels(found, lost, known, name)
    # A new level is marked, since a time can have the label of another in another zone.
    marked <- paste0("\r", spacing_key(found$levels[lost]))
    spelled <- replace(known$levels[positions], lost, marked)
    list(levels = unique(spelled), codes = match(spelled, unique(spelled))[found$codes])
  }, found, known, names))
  c(labels, list(positions = match(labels$levels, term$levels)))
}

#' Warn of new levels that may be fitted ones, or no levels at all
#'
#' @inheritParams match_levels
#' @param lost A flag for each of `found$levels`: is it new?
#' @param name A string: the variable.
#' @noRd
warn_of_near_levels <- function(found, lost, known, name) {
  unseen <- found$levels[lost]
  key <- function(labels) likeness_key(padding_key(labels))
  twins <- match(key(unseen), key(known$levels), incomparables = NA)
  near <- !is.na(twins)
  if (!any(near)) {
    # A time can only be told from the fitted ones if both sides have its value.
    unlike <- (is_timed(found) || is_timed(known)) && !identical(found$kind, known$kind)
    undecoded <- is_beyond_ascii(unseen) & !(validEnc(unseen) & all(validEnc(known$levels)))
    near <- unlike | undecoded | unseen %in% c("", NA) | is_missing_marker(trim_text(unseen))
    twins <- utils::head(seq_along(known$levels), 3)
  }
  if (any(near)) {
    warn(c(
      paste(
        "In {.arg newdata}, {.var {name}} has {quote_labels(unseen[near])},",
        "where the fit has {quote_labels(known$levels[unique(twins[!is.na(twins)])])}."
      ),
      "They are taken for new levels. If they mean fitted ones, spell and encode them alike."
    ), "similar_levels")
  }
}
