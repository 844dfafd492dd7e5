# Runs `code`, which is stopped by an error after its next `writes` checkpoints.
stop_after <- function(writes, code) {
  stopper <- function() {
    writes <<- writes - 1
    if (writes == 0) stop("stopped")
  }
  suppressMessages(trace("write_checkpoint",
    exit = as.call(list(stopper)), print = FALSE, where = asNamespace("clbayes")
  ))
  on.exit(suppressMessages(untrace("write_checkpoint", where = asNamespace("clbayes"))))
  expect_error(code, "stopped")
}

file_bytes <- function(path) readBin(path, "raw", file.size(path))

# The checkpoint must be refused, and left as it is.
expect_refused <- function(code, path, pattern = NULL) {
  before <- file_bytes(path)
  error <- expect_error(code, pattern, class = "clbayes_checkpoint")
  expect_identical(file_bytes(path), before)
  invisible(error)
}

quietly <- function(code) suppressWarnings(code, classes = "clbayes_warning")
