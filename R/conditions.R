#' Raise a classed error
#'
#' @param message A character vector of cli markup, written in the package. Users' text goes in
#'   through `{name}` substitutions, which are never evaluated again.
#' @param kind A string: the error has the classes `clbayes_<kind>` and `clbayes_error`.
#' @param env The environment in which substitutions are evaluated.
#' @noRd
abort <- function(message, kind = "bad_input", env = parent.frame()) {
  abort_plain(format_lines(message, env), kind)
}

#' Raise a classed error from finished text; the C code calls this
#'
#' @param message,kind Strings.
#' @noRd
abort_plain <- function(message, kind) {
  stop(errorCondition(message, class = c(paste0("clbayes_", kind), "clbayes_error")))
}

#' Give a classed warning
#'
#' @inheritParams abort
#' @noRd
warn <- function(message, kind, env = parent.frame()) {
  classes <- c(paste0("clbayes_", kind), "clbayes_warning")
  warning(warningCondition(format_lines(message, env), class = classes))
}

#' Give a classed message
#'
#' @inheritParams abort
#' @noRd
inform <- function(message, kind, env = parent.frame()) {
  condition <- simpleMessage(paste0(format_lines(message, env), "\n"))
  class(condition) <- c(paste0("clbayes_", kind), "clbayes_message", class(condition))
  message(condition)
}

#' Expand cli markup, one line per element, with no wrapping that could split a quoted name
#'
#' @inheritParams abort
#' @returns A string.
#' @noRd
format_lines <- function(message, env) {
  lines <- vapply(message, function(line) cli::format_inline(line, .envir = env), "")
  cli::ansi_strip(paste(lines, collapse = "\n"))
}
