# What earlier jobs have shown of this machine's GPU, so that "auto" can weigh it without starting
# the drivers. It is kept beside the built kernels. If it is wrong, a job takes the slower device.

# Seconds to start the drivers and open a device, and to build one job's kernels, until measured.
usual_history <- list(start = 0.6, build = 0.7, has_gpu = TRUE, kernels = character())

most_signatures <- 200

#' @returns A string; empty if no kernels are kept.
#' @noRd
history_file <- function() {
  folder <- kernel_cache_folder()
  if (nzchar(folder)) file.path(folder, "clbayes-gpu-history") else ""
}

#' @returns A list like `usual_history`, whose `kernels` are the signatures that have been built.
#' @noRd
gpu_history <- function() {
  if (is.null(state$history)) state$history <- read_history(history_file())
  state$history
}

#' @param path A string: a file of three numbers and then the signatures, one a line.
#' @inherit gpu_history return
#' @noRd
read_history <- function(path) {
  lines <- tryCatch(suppressWarnings(read_lines_or_none(path)), error = function(error) character())
  lines <- lines[validUTF8(lines)]
  numbers <- suppressWarnings(as.double(lines[1:3]))
  if (!isTRUE(all(numbers >= 0 & numbers <= 60))) {
    return(usual_history)
  }
  list(start = numbers[1], build = numbers[2], has_gpu = numbers[3] > 0, kernels = lines[-(1:3)])
}

#' Change some of the history, and store it if the cache can be written
#'
#' @param changes A named list.
#' @noRd
update_history <- function(changes) {
  history <- replace(gpu_history(), names(changes), changes)
  if (identical(history, state$history)) {
    return(invisible())
  }
  state$history <- history
  path <- history_file()
  if (file.access(dirname(path), 2) != 0) {
    return(invisible())
  }
  stored <- read_history(path)$kernels # another process may have added some
  lines <- c(
    pmin(c(history$start, history$build, history$has_gpu), 60),
    utils::head(union(history$kernels, stored), most_signatures)
  )
  draft <- paste0(path, ".", Sys.getpid())
  on.exit(unlink(draft))
  try(silent = TRUE, suppressWarnings({
    writeLines(as.character(lines), draft)
    file.rename(draft, path)
  }))
  invisible()
}

forget_history <- function() {
  state$history <- NULL
  unlink(history_file())
}

#' Run a job on a GPU, and note which kernels it has and how long its set-up took
#'
#' @param device A concrete device.
#' @param kernels `NULL`, or a result of `kernel_signature()`.
#' @param job An expression.
#' @returns Its value.
#' @noRd
with_history <- function(device, kernels, job) {
  if (device$kind == "cpu" || device$type != "GPU" || !is.null(device$members)) {
    return(job)
  }
  usage <- function() .Call(ffi_device_usage, device$ids[1], device$ids[2])
  .Call(ffi_open_device, device_placement(device))
  before <- usage()
  value <- job
  discovery <- if (is.null(state$start_is_learned)) inventory()$seconds
  state$start_is_learned <- TRUE
  update_history(learn_history(gpu_history(), kernels, before, usage(), discovery))
  value
}

#' @param history A result of `gpu_history()`.
#' @inheritParams with_history
#' @param before,after An open device's counters, as named numbers; `NULL` if it was lost.
#' @param discovery The seconds that starting the drivers took, or `NULL` after the first job.
#' @returns The history after a job.
#' @noRd
learn_history <- function(history, kernels, before, after, discovery) {
  if (is.null(before) || is.null(after)) {
    return(history)
  }
  # A time that is too long keeps "auto" from measuring it again, so one slow run counts for little.
  limited <- function(seconds, old) min(seconds, 2 * old + 1)
  added <- after - before
  if (!is.null(kernels) && added[["programs_built"]] > 0) {
    history$build <- limited(added[["setup_seconds"]], history$build)
  }
  if (!is.null(discovery) && before[["programs_built"]] == 0) {
    unbuilt <- if (added[["programs_built"]] == 0) after else before
    history$start <- limited(discovery + unbuilt[["setup_seconds"]], history$start)
  }
  history$has_gpu <- TRUE
  history$kernels <- c(setdiff(kernels, history$kernels), history$kernels)
  history
}

#' The seconds before a GPU can begin a job
#'
#' @param cost A result of `job_cost()`.
#' @noRd
gpu_delay <- function(cost) {
  history <- gpu_history()
  is_open <- length(devices_in_use(NULL)) > 0
  starting <- if (is.null(state$inventory)) 1 else if (is_open) 0 else 1 / 3
  # A job without a signature may or may not have its kernels.
  building <- if (is.null(cost$kernels)) 0.5 else !cost$kernels %in% history$kernels
  starting * history$start + building * history$build
}
