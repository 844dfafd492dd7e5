# Shared by the benchmarks. A script sources this file from the installed package, and takes its
# settings from the command line, as in `Rscript fits.R --device=cpu --no-rstanarm`.
#
# With `--out=FILE.csv` each figure is also written to that file as it is reported. Its first lines,
# `# name: value`, give the command, the date and the hardware; `bench_read()` reads it back.

bench_state <- new.env()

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
#'
#' `--precision=single` sets an OpenCL device's precision.
#' @returns A concrete device whose driver has been started.
bench_device <- function() {
  wanted <- bench_option("device", Sys.getenv("CLBAYES_DEVICE"))
  if (wanted %in% c("", "auto")) {
    wanted <- if (nrow(clbayes::opencl_devices()) > 0) clbayes::opencl() else clbayes::cpu()
  }
  device <- clbayes:::resolve_device(wanted, single = TRUE)
  if (device$kind == "opencl") device$precision <- bench_option("precision", device$precision)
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

#' The command line that reruns this benchmark, without any of this machine's paths
#' @param arguments A character vector, as from `commandArgs()`.
bench_command <- function(arguments = commandArgs()) {
  script <- basename(sub("^--file=", "", arguments[startsWith(arguments, "--file=")]))
  options <- arguments[seq_along(arguments) > match("--args", arguments, length(arguments))]
  options <- sub("=.*[/\\\\].*", "=PATH", options[!startsWith(options, "--out=")])
  settings <- Sys.getenv(c("CLBAYES_TUNING", "CLBAYES_PTX"))
  settings <- paste0(names(settings), "=", settings)[nzchar(settings)]
  paste(c(settings, "Rscript", script, options), collapse = " ")
}

#' A device as the results name it: "CPU, 16 threads", or the card's name
#' @param device A concrete device, or a string that names a peer.
bench_device_name <- function(device) {
  if (is.character(device)) {
    return(device)
  }
  device <- clbayes:::resolve_device(device, single = TRUE)
  if (device$kind == "cpu") {
    return(paste0("CPU, ", device$threads, if (device$threads == 1) " thread" else " threads"))
  }
  paste0(device$name, if (clbayes:::is_single(device)) ", single precision")
}

#' The hardware and software that the figures depend on
#' @param device A device, or NULL.
#' @returns A named character vector.
bench_facts <- function(device) {
  processor <- proc_field("/proc/cpuinfo", "model name")
  if (processor %in% c(NA, "unknown")) {
    parts <- c(proc_field("/proc/cpuinfo", "vendor_id"), Sys.info()[["machine"]])
    processor <- paste(parts[!is.na(parts)], collapse = " ")
  }
  path <- extSoftVersion()[["BLAS"]]
  is_named <- function(name) grepl(name, path, ignore.case = TRUE)
  blas <- c(Filter(is_named, c("OpenBLAS", "MKL", "BLIS", "Accelerate")), basename(path))[[1]]
  c(
    command = bench_command(), date = format(Sys.Date()),
    device = if (!is.null(device)) bench_device_name(device),
    processor = paste0(processor, ", ", parallel::detectCores(), " logical cores"),
    software = paste0("clbayes ", utils::packageVersion("clbayes"), ", R ", getRversion()),
    system = utils::osVersion, BLAS = if (nzchar(blas)) blas else "R's own",
    `BLAS threads` = Sys.getenv("OPENBLAS_NUM_THREADS", "its default")
  )
}

#' Prints the title and `bench_facts()`, and starts the file of `--out` afresh
#' @param title A string.
#' @param device A device, or NULL.
#' @param ... Further named strings to record, such as a peer's version.
bench_header <- function(title, device = NULL, ...) {
  facts <- c(bench_facts(device), ...)
  cat("# ", title, "\n", sprintf("%-13s %s\n", names(facts), facts), "\n", sep = "")
  bench_state$device <- if (is.null(device)) "CPU" else bench_device_name(device)
  bench_state$section <- list(work = title, size = "", device = bench_state$device)
  bench_state$out <- bench_option("out")
  if (!is.null(bench_state$out)) {
    facts <- c(title = title, facts)
    columns <- "work,size,device,measure,value,unit,must,aim,better"
    writeLines(c(paste0("# ", names(facts), ": ", facts), columns), bench_state$out)
  }
}

#' A size as text: "1000000 x 100"
#' @param size A string, or numbers.
bench_size <- function(size) {
  paste(format(size, scientific = FALSE, trim = TRUE), collapse = " x ")
}

#' Prints a heading, and says what the figures that follow it are about
#' @param work A string.
#' @param size A string, or numbers such as the rows and columns.
#' @param device A device or a peer's name. By default that of `bench_header()`.
bench_section <- function(work, size = "", device = bench_state$device) {
  section <- list(work = work, size = bench_size(size), device = bench_device_name(device))
  cat("\n## ", paste(Filter(nzchar, section), collapse = "; "), "\n", sep = "")
  bench_state$section <- section
}

#' Writes a figure to the file of `--out`, if there is one, and prints nothing
#' @param measure,unit Strings. They are the same in every run, so they hold no measured number.
#' @param figure A number.
#' @param must,aim Numbers, or NA: what the figure has to reach, and what it should.
#' @param better "lower" or "higher".
#' @param work,size,device As for `bench_section()`, whose values are the defaults.
bench_record <- function(measure, figure, unit, must = NA, aim = NA, better = "lower",
                         work = bench_state$section$work, size = bench_state$section$size,
                         device = bench_state$section$device) {
  if (is.null(bench_state$out)) {
    return(invisible(figure))
  }
  row <- data.frame(
    work = trimws(work), size = bench_size(size), device = bench_device_name(device),
    measure = trimws(measure), value = signif(figure, 5), unit = unit, must = must, aim = aim,
    better = if (is.na(must) && is.na(aim)) NA else better, row.names = NULL
  )
  utils::write.table(row, bench_state$out,
    append = TRUE, sep = ",", na = "", qmethod = "double", row.names = FALSE, col.names = FALSE
  )
  invisible(figure)
}

#' Prints a figure, beside its targets if it has any, and records it
#' @param measure,figure,unit,must,aim,better,... As for `bench_record()`.
bench_report <- function(measure, figure, unit, must = NA, aim = NA, better = "lower", ...) {
  verdict <- function(name, target) {
    if (is.na(target)) {
      return("")
    }
    met <- isTRUE(if (better == "lower") figure <= target else figure >= target)
    sprintf("  %s %g: %s", name, target, if (met) "met" else "MISSED")
  }
  about <- list(...)
  if (!is.null(about$size)) about$size <- bench_size(about$size)
  if (!is.null(about$device)) about$device <- bench_device_name(about$device)
  cat(sprintf("%-58s %10.4g %-6s", paste(c(about, measure), collapse = ", "), figure, unit))
  cat(verdict("must", must), verdict("aim", aim), "\n", sep = "")
  bench_record(measure, figure, unit, must, aim, better, ...)
}

#' The command, date and hardware at the top of a benchmark's file
#' @param file A string.
#' @returns A named character vector.
bench_read_facts <- function(file) {
  lines <- grep("^# ", readLines(file), value = TRUE)
  stats::setNames(sub("^[^:]*: ", "", lines), sub("^# ([^:]*):.*", "\\1", lines))
}

#' Reads a file that `--out` wrote
#' @param file A string.
#' @returns A data frame, whose attribute `facts` is the result of `bench_read_facts()`.
bench_read <- function(file) {
  classes <- c(rep("character", 4), "numeric", "character", "numeric", "numeric", "character")
  figures <- utils::read.csv(file, colClasses = classes, comment.char = "#")
  structure(figures, facts = bench_read_facts(file))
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
  force(work) # making the function may make its data, which is not to be timed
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
  force(work)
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
