#' Checks of single arguments
#'
#' Each returns `x` or raises an error that names the argument.
#'
#' @param x The value that the user gave.
#' @param min,max Numbers: the range allowed, ends included.
#' @param choices A character vector of the values allowed.
#' @param arg A string: the argument's name.
#' @name checks
#' @noRd
check_flag <- function(x, arg = deparse(substitute(x))) {
  if (!is.logical(x) || length(x) != 1 || is.na(x)) {
    abort("{.arg {arg}} must be TRUE or FALSE, not {describe(x)}.")
  }
  x
}

check_number <- function(x, min = -Inf, max = Inf, arg = deparse(substitute(x))) {
  if (!is_number(x) || x < min || x > max) {
    abort("{.arg {arg}} must be a finite number from {min} to {max}, not {describe(x)}.")
  }
  x
}

check_count <- function(x, min = 1, max = .Machine$integer.max, arg = deparse(substitute(x))) {
  if (!is_number(x) || x != round(x) || x < min || x > max) {
    abort("{.arg {arg}} must be a whole number from {min} to {max}, not {describe(x)}.")
  }
  x
}

check_choice <- function(x, choices, arg = deparse(substitute(x))) {
  if (!is_string(x) || !x %in% choices) {
    abort("{.arg {arg}} must be one of {.val {choices}}, not {describe(x)}.")
  }
  x
}

#' Refuse arguments that a method would otherwise swallow
#'
#' @param ... The method's dots.
#' @noRd
check_dots_empty <- function(...) {
  if (...length() == 0) {
    return(invisible())
  }
  named <- setdiff(...names(), c("", NA))
  if (length(named) > 0) {
    abort("Unknown argument{?s} {.arg {named}}. Check the spelling against the help page.")
  }
  abort("There are more unnamed arguments than this function takes. Name them.")
}

is_number <- function(x) is.numeric(x) && length(x) == 1 && is.finite(x)

#' A short description of any value, for messages
#'
#' @param x Any object.
#' @returns A string.
#' @noRd
describe <- function(x) {
  if (is.null(x) || (is.atomic(x) && length(x) == 1 && !is.object(x))) {
    return(deparse(unname(x), control = NULL)[1])
  }
  sprintf("an object of class \"%s\" and length %.0f", class(x)[1], length(x))
}

`%||%` <- function(x, y) if (is.null(x)) y else x

or_null <- function(code) tryCatch(code, error = function(error) NULL)
