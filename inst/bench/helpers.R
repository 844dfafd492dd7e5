# Shared by the benchmarks. A script sources this file from the installed package, and takes its
# settings from the command line, as in `Rscript fits.R --device=cpu --no-rstanarm`.

#' The value of `--name=value` on the command line
#' @param name A string.
#' @param default The value when the option is absent. If it is numeric, so is the result, and
#'   commas separate several numbers.
bench_option <- function(name, default = NULL) {
  prefix <- paste0("--", name, "=")
  given <- Filter(function(argument) startsWith(argument, prefix), commandArgs(TRUE))
  if (length(given) == 0) {
    return(default)
  }
  text <- substring(given[[length(given)]], nchar(prefix) + 1)
  if (is.numeric(default)) as.numeric(strsplit(text, ",", fixed = TRUE)[[1]]) else text
}

#' Whether a part of a benchmark is to run: all are, unless `--only=a,b` leaves it out
#' @param name A string.
bench_selected <- function(name) {
  name %in% strsplit(bench_option("only", name), ",", fixed = TRUE)[[1]]
}

#' Whether a peer is to run: `--no-NAME` switches it off, and `--no-peers` all of them
#' @param name A string.
#' @param available A flag: whether the peer is installed. By default `name` is an R package.
bench_peer <- function(name, available = requireNamespace(name, quietly = TRUE)) {
  if (any(c("--no-peers", paste0("--no-", name)) %in% commandArgs(TRUE))) {
    return(FALSE)
  }
  if (!available) cat(name, "is not installed here, so it is skipped.\n")
  available
}

#' The device that `--device=` or the variable CLBAYES_DEVICE names, or else the best one
#' @returns A concrete device whose driver has been started.
bench_device <- function() {
  wanted <- bench_option("device", Sys.getenv("CLBAYES_DEVICE"))
  if (wanted %in% c("", "auto")) {
    wanted <- if (nrow(clbayes::opencl_devices()) > 0) clbayes::opencl() else clbayes::cpu()
  }
  device <- clbayes:::resolve_device(wanted)
  clbayes::device_matrix(matrix(0), device) # makes the context, and builds no kernel
  device
}

#' What follows the colon on the first line of a Linux /proc file that starts with `field`
#' @param file,field Strings.
#' @returns A string, or NA on other systems.
proc_field <- function(file, field) {
  lines <- if (file.exists(file)) readLines(file) else character()
  trimws(sub("^[^:]*:", "", lines[startsWith(lines, field)][1]))
}

#' Prints the title, and the hardware and software that the figures depend on
#' @param title A string.
#' @param device A device, or NULL.
bench_header <- function(title, device = NULL) {
  processor <- proc_field("/proc/cpuinfo", "model name")
  if (is.na(processor)) processor <- Sys.info()[["machine"]]
  facts <- c(
    software = paste0("clbayes ", utils::packageVersion("clbayes"), ", ", R.version.string),
    processor = paste0(processor, ", ", parallel::detectCores(), " logical cores"),
    BLAS = extSoftVersion()[["BLAS"]],
    `BLAS threads` = Sys.getenv("OPENBLAS_NUM_THREADS", "its default"),
    device = if (!is.null(device)) paste(format(device), collapse = " ")
  )
  cat("# ", title, "\n", sprintf("%-13s %s\n", names(facts), facts), "\n", sep = "")
}

#' Prints a figure, beside its targets if it has any
#' @param label,unit Strings.
#' @param figure A number.
#' @param must,aim Numbers, or NA: what the figure has to reach, and what it should.
#' @param better "lower" or "higher".
bench_report <- function(label, figure, unit, must = NA, aim = NA, better = "lower") {
  verdict <- function(name, target) {
    if (is.na(target)) {
      return("")
    }
    met <- isTRUE(if (better == "lower") figure <= target else figure >= target)
    sprintf("  %s %g: %s", name, target, if (met) "met" else "MISSED")
  }
  cat(sprintf("%-58s %10.4g %-6s", label, figure, unit))
  cat(verdict("must", must), verdict("aim", aim), "\n", sep = "")
  invisible(figure)
}

#' The median time of a call, in seconds, after one call that is not timed
#' @param work A function of no arguments, which waits for the device before it returns.
#' @param repeats A whole number.
bench_seconds <- function(work, repeats = 5) {
  work()
  stats::median(replicate(repeats, bench_once(work)$seconds))
}

#' Times one call
#' @param work A function of no arguments.
#' @returns A list: `value` and `seconds`.
bench_once <- function(work) {
  start <- Sys.time()
  value <- work()
  list(value = value, seconds = as.numeric(Sys.time() - start, units = "secs"))
}

#' Times one call and watches the process's memory
#' @param work A function of no arguments.
#' @returns A list: `value`, `seconds`, and `bytes`, by which the resident memory at its peak
#'   exceeded that at the start (NA where the system cannot say). Freed memory that the process
#'   kept and now reuses is not counted.
bench_with_memory <- function(work) {
  resident <- function(field) 1024 * as.numeric(sub(" kB", "", proc_field(status, field)))
  status <- "/proc/self/status"
  gc()
  # Linux restarts its record of the peak on this signal.
  restarted <- tryCatch(
    is.null(cat("5", file = "/proc/self/clear_refs")),
    condition = function(condition) FALSE
  )
  before <- resident("VmRSS")
  result <- bench_once(work)
  c(result, bytes = if (restarted) resident("VmHWM") - before else NA)
}
