#' Turn a response into the numbers that the C code reads
#'
#' @param y The response: a vector or factor, or a two-column matrix for the binomial family.
#' @param family The result of `resolve_family()`.
#' @param weights A numeric vector, or NULL.
#' @param label A string: the response's name in messages.
#' @param row_names A vector that names the rows in messages, or NULL for their numbers. It is
#'   evaluated only for a message.
#' @param levels NULL, or the levels that a fit found, to encode new data in the same way.
#' @returns A list of `y`, `trials` and `weights` (doubles; the last two may be NULL), `classes`
#'   (a number; 0 unless ordinal or categorical) and `levels` (a character vector or NULL).
#'   Classes are numbered from 0. The weights of proportions become their trials.
#' @noRd
encode_response <- function(y, family, weights = NULL, label = "y", row_names = NULL,
                            levels = NULL) {
  refuse <- row_refuser(label, row_names)
  check_not_censored(y, label)
  if (is.matrix(y) && ncol(y) == 1) y <- y[, 1]
  check_response_shape(y, family, label)
  if (is_labels(y)) y <- check_response_labels(y, family, label, row_names, levels)
  weights <- check_weights(weights, NROW(y), row_names)
  if (anyNA(y)) refuse(is.na(y), y, "must not be missing")
  encoded <- switch(family$support,
    trials = encode_successes(y, weights, levels, label, refuse),
    ordered = ,
    classes = encode_classes(y, family, levels, label, refuse),
    list(y = encode_numbers(y, family, label, refuse))
  )
  list(
    y = encoded$y, trials = encoded[["trials"]],
    weights = if (!isTRUE(encoded$from_weights)) weights,
    classes = encoded$classes %||% 0, levels = encoded$levels
  )
}

#' A function that raises an error at the first row that breaks a rule
#'
#' @inheritParams encode_response
#' @returns A function of `bad` (logical), `values` (of the same shape) and `rule` (a string).
#' @noRd
row_refuser <- function(label, row_names) {
  function(bad, values, rule) {
    at <- which(bad)[1]
    if (is.na(at)) {
      return(invisible())
    }
    row <- (at - 1) %% NROW(values) + 1
    row <- format(if (is.null(row_names)) row else row_names[row], scientific = FALSE)
    abort_plain(
      sprintf("`%s` %s, but row %s is %s.", label, rule, row, format(values[at], digits = 15)),
      "bad_input"
    )
  }
}

check_response_shape <- function(y, family, label) {
  if (!is.atomic(y) || is.null(y) || length(dim(y)) > 2) {
    abort("{.var {label}} must be a vector, not {describe(y)}.")
  }
  if (is.matrix(y) && (family$support != "trials" || ncol(y) != 2)) {
    abort(c(
      "{.var {label}} has {ncol(y)} columns, which the {family$family} family does not take.",
      "Successes and failures go with {.code binomial()}, and several continuous responses with",
      "{.code multi_normal()}."
    ))
  }
}

#' Clean a response of labels, and refuse or report what is doubtful about it
#'
#' @inheritParams encode_response
#' @returns The response.
#' @noRd
check_response_labels <- function(y, family, label, row_names, levels) {
  if (!family$support %in% c("trials", "ordered", "classes") || is.matrix(y)) {
    note <- non_number_note(y, label, row_names)
    kind <- if (is.factor(y)) "a factor" else "text"
    abort(c(
      paste0("{.var {label}} is ", kind, ", but the {family$family} family needs numbers."),
      if (is.null(note)) "Its {first_cell(distinct_cells(y), TRUE, row_names)}." else "{note}",
      "Convert it, or use {.code binomial()}, {.code ordered_logistic()} or {.code categorical()}."
    ))
  }
  if (!is.null(levels)) {
    return(y)
  }
  cells <- distinct_cells(y)
  y <- clean_labels(cells, ambiguous_spellings(cells))
  found <- if (identical(y, cells$column)) cells$text else distinct_cells(y)$text
  if (family$support == "trials" && length(found) > 2) {
    # All levels but the first would be successes, so a stray one changes the outcome.
    doubts <- label_doubts(y, label, row_names, levels = found)
    if (is.character(y) || length(doubts) > 0) {
      abort(c(
        "{.var {label}} has {length(found)} values: {quote_labels(found)}.",
        if (length(doubts) > 0) "{doubts[[1]][1]}", "Use two, or {.code categorical()}."
      ))
    }
  }
  warn_of_doubtful_labels(y, label, row_names, numbers = FALSE, levels = found)
  y
}

#' Check weights
#'
#' @inheritParams encode_response
#' @param rows A number.
#' @returns Doubles, or NULL.
#' @noRd
check_weights <- function(weights, rows, row_names = NULL) {
  if (is.null(weights)) {
    return(NULL)
  }
  if (!(is.numeric(weights) || is.logical(weights)) || length(weights) != rows) {
    abort("{.arg weights} must be {rows} number{?s}, one for each row, not {describe(weights)}.")
  }
  weights <- as.double(weights)
  refuse <- row_refuser("weights", row_names)
  refuse(!is.finite(weights) | weights < 0, weights, "must be finite and not negative")
  weights
}

encode_numbers <- function(y, family, label, refuse) {
  if (is.complex(y) || is.raw(y)) {
    abort("{.var {label}} is {typeof(y)}, but the {family$family} family needs numbers.")
  }
  y <- as.double(y)
  if (!is.finite(sum(y))) refuse(!is.finite(y), y, "must not be infinite")
  within <- paste("in the", family$family, "family")
  if (family$support == "positive") refuse(y <= 0, y, paste("must be positive", within))
  if (family$support != "count") {
    return(y)
  }
  whole_numbers(y, refuse, paste("must be a count (0, 1, 2, ...)", within))
}

#' Round counts that arithmetic has blurred, and refuse anything else
#'
#' @param x A double vector or matrix of finite values.
#' @param refuse The result of `row_refuser()`.
#' @param rule A string for the message.
#' @param shown The values to quote in the message.
#' @noRd
whole_numbers <- function(x, refuse, rule, shown = x) {
  whole <- floor(x + 0.5)
  if (!identical(whole, x) || min(x, 0) < 0) {
    refuse(whole < 0 | abs(x - whole) > 1e-7 + 1e-12 * whole, shown, rule)
  }
  whole
}

encode_successes <- function(y, weights, levels, label, refuse) {
  if (is_labels(y)) {
    levels <- levels %||% levels_of(y)
    return(list(y = as.double(level_codes(y, levels, refuse) > 0), levels = levels))
  }
  counts <- encode_numbers(y, list(family = "binomial", support = "real"), label, refuse)
  if (is.matrix(y)) {
    counts <- matrix(counts, ncol = 2)
    counts <- whole_numbers(counts, refuse, "must hold counts of successes and failures")
    return(list(y = counts[, 1], trials = counts[, 1] + counts[, 2]))
  }
  if (all(counts == (counts > 0))) {
    return(list(y = counts))
  }
  rule <- "must be 0 or 1, `cbind(successes, failures)`, or a proportion with its trials as weights"
  refuse(if (is.null(weights)) counts != (counts > 0) else counts < 0 | counts > 1, counts, rule)
  rule <- "is a proportion, so its weight, and it times its weight, must be whole numbers"
  list(
    trials = whole_numbers(weights, refuse, rule, counts),
    y = whole_numbers(counts * weights, refuse, rule, counts), from_weights = TRUE
  )
}

encode_classes <- function(y, family, levels, label, refuse) {
  if (is.character(y) && family$support == "ordered" && is.null(levels)) {
    abort("{.var {label}} is text, which has no order. Make it a factor with its levels in order.")
  }
  if (is.numeric(y)) refuse(!is.finite(y) | y != round(y), y, "must be a factor or whole numbers")
  levels <- levels %||% levels_of(y)
  if (length(levels) < 2) {
    abort("{.var {label}} must have at least two levels in the {family$family} family.")
  }
  list(y = level_codes(y, levels, refuse), classes = length(levels), levels = levels)
}

# These two go through the distinct values, as turning every number into text is slow.
levels_of <- function(y) levels(if (is.factor(y)) y else factor(unique(y)))

level_codes <- function(y, levels, refuse) {
  distinct <- if (is.factor(y)) base::levels(y) else unique(y)
  places <- if (is.factor(y)) as.integer(y) else match(y, distinct)
  codes <- match_labels(as.character(distinct), levels)[places] - 1
  if (anyNA(codes)) refuse(is.na(codes), as.character(y), "must be one of the model's levels")
  codes
}
