#' Show a progress bar while C code runs
#'
#' @param show A flag.
#' @param code An expression whose C code reports its progress.
#' @returns The value of `code`.
#' @noRd
with_progress <- function(show, code) {
  outer <- state$progress
  state$progress <- if (show) list(frame = environment(), started = now())
  on.exit({
    if (!is.null(state$progress$bar)) cli::cli_progress_done(state$progress$bar)
    state$progress <- outer
  })
  code
}

#' Move the bar; the C code calls this
#'
#' @param stage A string that the package wrote.
#' @param done,total Numbers of steps.
#' @noRd
report_progress <- function(stage, done, total) {
  # A short job shows no bar, and should not wait for cli to load.
  if (is.null(state$progress) || now() - state$progress$started < 1) {
    return(invisible())
  }
  if (is.null(state$progress$bar)) {
    state$progress$bar <- cli::cli_progress_bar(
      total = total, auto_terminate = FALSE, .auto_close = FALSE, .envir = state$progress$frame,
      format = "{cli::pb_status} {cli::pb_bar} {cli::pb_percent} | {cli::pb_elapsed}"
    )
  }
  cli::cli_progress_update(set = done, total = total, status = stage, id = state$progress$bar)
}
