#' Give a fit that does not keep its data what its methods would have read from it
#'
#' @param fit A `clbayes_glm` or a `clbayes_multi_normal`.
#' @param data What the fit would have kept.
#' @returns The fit; if it has no data, with `facts` (docs/formats.md).
#' @noRd
with_facts <- function(fit, data) {
  if (is.null(fit$data)) {
    whole <- replace(fit, "data", list(data))
    fit$facts <- list(
      gaps = estimation_gaps(whole), observations = stats::nobs(whole),
      scores = if (has_classes(fit$model)) response_scores(whole)
    )
  }
  fit
}

#' The numbers that stand for an ordinal or categorical response's classes
#'
#' @inheritParams with_facts
#' @returns A list: `values`, a number for each of the model's levels; `levels`, the labels that
#'   those numbers index, if they do; and the flag `own`: are they the response's own numbers?
#' @noRd
response_scores <- function(fit) {
  scores <- fit$facts$scores %||% given_scores(fit)
  numbers <- suppressWarnings(as.double(scores$levels))
  are_scores <- !scores$own && all(is.finite(numbers)) && anyDuplicated(numbers) == 0 &&
    !(is_ordinal(fit$model) && is.unsorted(numbers))
  if (are_scores) own_scores(numbers[scores$values], scores$levels, numbers) else scores
}

own_scores <- function(values, levels, numbers = values) {
  list(values = values, levels = if (all(numbers == seq_along(numbers))) levels, own = TRUE)
}

#' As `response_scores()`, but a factor has its codes whatever its labels
#'
#' @inheritParams with_facts
#' @noRd
given_scores <- function(fit) {
  levels <- fit$model$levels
  y <- given_response(fit)
  kind <- if (is.null(y)) fit$model$recipe$kinds[["(response)"]] else column_kind(y, "y")
  if (isTRUE(kind %in% c("numeric", "logical"))) {
    return(own_scores(as.double(if (kind == "logical") as.logical(levels) else levels), levels))
  }
  declared <- if (is.factor(y) && all(levels %in% levels(y))) levels(y) else levels
  list(values = as.double(match(levels, declared)), levels = declared, own = FALSE)
}

#' The response before it was encoded, or `NULL` if the fit has no data
#'
#' @inheritParams with_facts
#' @noRd
given_response <- function(fit) {
  if (is.null(fit$data) || is.null(fit$model$recipe)) {
    return(fit$data$values[["(response)"]])
  }
  # Only its type and levels are wanted, which sorting the data in place leaves as they were.
  fit <- check_fit(fit)
  fit$data$signatures <- NULL
  fitted_frame(fit, "(response)")$values[[1]]
}

#' From classes that count from 1 to their scores; an interpolated quantile stays between two
#'
#' @param classes Numbers.
#' @param scores A result of `response_scores()`.
#' @noRd
as_scores <- function(classes, scores) {
  if (all(scores$values == seq_along(scores$values))) {
    return(classes)
  }
  classes[] <- stats::approx(scores$values, xout = classes)$y
  classes
}
