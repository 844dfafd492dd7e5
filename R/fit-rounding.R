#' The precision of a sampler's passes
#'
#' @param run A result of the C code, or a fit's `run`. It has a `rounding_error` only if passes ran
#'   in single precision; that is `NaN` if there was nothing to check.
#' @returns `"double"` or `"single"`.
#' @noRd
sampler_precision <- function(run) if (is.null(run$rounding_error)) "double" else "single"

#' Give a result of the C code its `rounding_error`, if it has one
#'
#' @param result A finished or unfinished result. A regression's has the error as an attribute,
#'   which is negative in double precision.
#' @noRd
with_rounding_error <- function(result) {
  error <- attr(result, "rounding_error")
  c(result, rounding_error = if (!isTRUE(error < 0)) error)
}

rounds_too_much <- function(run) isTRUE(run$rounding_error > rounding_limit)

#' The largest `rounding_error` of several runs, or `NULL` if all were in double precision
#'
#' @param runs A list of what `sampler_precision()` takes.
#' @noRd
worst_rounding <- function(runs) {
  errors <- unlist(lapply(runs, `[[`, "rounding_error"))
  if (length(errors) > 0) sort(errors, decreasing = TRUE, na.last = TRUE)[1]
}

#' What is wrong with a run that rounds too much, and the remedy, as cli markup
#'
#' @inheritParams sampler_precision
#' @noRd
rounding_lines <- function(run) {
  c(
    sprintf(
      "Rounding in single precision moved the log likelihood by about %.2g, which can bias draws.",
      run$rounding_error
    ),
    "Refit with {.code opencl(precision = \"double\")} or {.code device = cpu()}.",
    "If the fit has a checkpoint, delete it first: it holds these draws."
  )
}

#' The line of a printed fit that says which precision ran, if single precision was in question
#'
#' @inheritParams check_fit
#' @returns A string, or `NULL`.
#' @noRd
precision_line <- function(fit) {
  run <- fit$run
  if (sampler_precision(run) == "single") {
    sprintf(
      "        Single precision; the log likelihood's rounding error is %.1g%s",
      run$rounding_error, if (rounds_too_much(run)) ", which is too large" else ""
    )
  } else if (has_single(run$device) && inherits(fit, "clbayes_glm")) {
    "        This model needs no pass over the data, so it ran on the CPU in double precision"
  }
}
