#' Say where work runs
#'
#' Every function with a `device` argument takes one of these objects, a
#' [list of them][several_devices], or `"auto"`.
#'
#' An explicit device is used, or the call fails; only rows that it has no room for go to the CPU,
#' with a message. `"auto"` takes a GPU when there is one and the job is long enough to repay
#' starting it, and otherwise the CPU. It never takes an OpenCL driver that runs on the CPU. If its
#' GPU fails, the job moves to the CPU with a warning. Where double precision is slow or absent, it
#' fits regressions in [single precision][single_precision]. Each job is weighed alone, so name the
#' GPU for a long loop of short fits. A new device matrix goes to the GPU whatever its size.
#'
#' The best device is a GPU. Among those, one with memory of its own comes first, then one with
#' double precision, then the one with the most memory.
#'
#' Devices round differently, so a seed fixes the draws only on one device. The choice of `"auto"`
#' depends on timings and on what has run before, so on a machine with a GPU, name the device to get
#' the same draws again. The posterior is the same on all.
#'
#' The default device is the one given to `set_device()`, else the option `clbayes.device`, else the
#' environment variable `CLBAYES_DEVICE`, else `"auto"`. A string can stand for any device: `"cpu"`,
#' `"cpu:4"` (four threads), `"opencl"`, `"0,1"` (platform and device), or part of a name. Any of
#' the last three may end in `":single"` or `":double"`, which gives the precision.
#'
#' @param threads A whole number. See [clbayes_options] for the default.
#' @param ids The platform and the device as two whole numbers, counted from 0 as in `clinfo`, Stan
#'   and brms; or a string that is part of the device's or the platform's name, in any case; or
#'   `NULL` for the best device that has the `precision`, a GPU before a CPU driver.
#' @param index A whole number: the device, when `ids` is the platform alone.
#' @param precision The string `"double"` or `"single"`; or `NULL` for double precision if the
#'   device has it, and single precision if not.
#' @param device A device, a string as described below, the result of `brms::opencl()`, or `NULL` to
#'   remove the default.
#' @returns `cpu()` and `opencl()` return a `clbayes_device`. That of `opencl()` is also a
#'   `brmsopencl`, so it does not matter whether brms masks this function. Indexes are checked when
#'   the device is first used. `set_device()` returns the previous setting, invisibly.
#' @seealso [opencl_devices()], [check_setup()], [device_memory()], [device_processes]
#' @examples
#' cpu(2)
#' opencl(0, 1)
#'
#' previous <- set_device(cpu())
#' set_device(previous)
#' @name devices
NULL

#' @rdname devices
#' @export
cpu <- function(threads = NULL) {
  if (!is.null(threads)) threads <- as.integer(check_count(threads))
  structure(list(kind = "cpu", threads = threads), class = "clbayes_device")
}

#' @rdname devices
#' @export
opencl <- function(ids = NULL, index = NULL, precision = NULL) {
  if (!is.null(precision)) precision <- check_choice(precision, c("double", "single"))
  if (is.null(index) && (is.null(ids) || is_string(ids))) {
    return(new_opencl_device(find_device(ids, precision), precision))
  }
  pair <- if (is.null(index) || (is.numeric(ids) && is.numeric(index))) c(ids, index)
  if (!is_index_pair(pair)) {
    abort(c(
      "An OpenCL device is named by two whole numbers from 0, or by one string.",
      "Write {.code opencl(0, 1)}, {.code opencl(\"H100\")} or {.code opencl()}."
    ))
  }
  new_opencl_device(list(platform = pair[[1]], device = pair[[2]]), precision)
}

#' @rdname devices
#' @export
set_device <- function(device) {
  previous <- state$device
  if (!is.null(device)) {
    device <- as_device(device)
    if (!identical(device, "auto")) resolve_device(device, single = TRUE)
  }
  state$device <- device
  invisible(previous)
}

#' @export
format.clbayes_device <- function(x, ...) {
  if (!is.null(x$split)) {
    return(toString(sprintf("%.0f rows on %s", x$split$rows, vapply(x$split$devices, format, ""))))
  }
  if (x$kind == "cpu") {
    threads <- thread_count(x$threads)
    return(sprintf("CPU (%d thread%s)", threads, if (threads == 1) "" else "s"))
  }
  indexes <- sprintf("OpenCL platform %d, device %d", x$ids[1], x$ids[2])
  if (is_single(x)) indexes <- paste0(indexes, ", single precision")
  if (is.null(x$name)) indexes else sprintf("%s (%s)", x$name, indexes)
}

#' @export
as.character.clbayes_device <- function(x, ...) format(x)

#' @export
print.clbayes_device <- function(x, ...) {
  cat("<clbayes device> ", format(x), "\n", sep = "")
  if (isTRUE(x$automatic)) cat("Chosen automatically: ", x$reason, "\n", sep = "")
  invisible(x)
}

#' @param found A list with `platform`, `device` and, if they are known, `name` and `type`.
#' @inheritParams opencl
#' @returns A `clbayes_device`.
#' @noRd
new_opencl_device <- function(found, precision = NULL) {
  ids <- as.integer(c(found[["platform"]], found[["device"]]))
  structure(
    list(
      ids = ids, kind = "opencl", name = found[["name"]], type = found[["type"]],
      precision = precision
    ),
    class = c("clbayes_device", "brmsopencl")
  )
}

is_string <- function(x) is.character(x) && length(x) == 1 && !is.na(x)

is_index_pair <- function(x) {
  is.numeric(x) && length(x) == 2 && !anyNA(x) &&
    all(x >= 0 & x <= .Machine$integer.max & x == round(x))
}

#' Read any way of naming a device
#'
#' @param device What the user gave; not `NULL`.
#' @returns A `clbayes_device`, a list of them, or the string `"auto"`.
#' @noRd
as_device <- function(device) {
  if (inherits(device, "clbayes_device")) {
    return(device)
  }
  if (inherits(device, "brmsopencl")) {
    return(opencl(device$ids))
  }
  if (is_device_list(device)) {
    return(as_device_list(device))
  }
  if (is_index_pair(device)) {
    return(opencl(device))
  }
  if (!is_string(device)) {
    abort(paste(
      "{.arg device} must be {.code cpu()}, {.code opencl()} or {.val auto},",
      "not {describe(device)}."
    ))
  }
  parse_device(device)
}

#' @param text A string, such as `CLBAYES_DEVICE` holds.
#' @returns A `clbayes_device`, or the string `"auto"`.
#' @noRd
parse_device <- function(text) {
  suffix <- regexpr(":(single|double)[[:space:]]*$", text, ignore.case = TRUE)
  if (suffix > 0) {
    device <- parse_device(substring(text, 1, suffix - 1))
    if (!inherits(device, "brmsopencl")) abort("Only an OpenCL device has a precision to choose.")
    device$precision <- tolower(substring(text, suffix + 1, suffix + 6))
    return(device)
  }
  word <- gsub("[[:space:]]", "", tolower(text))
  numbers <- as.numeric(regmatches(word, gregexpr("[0-9]+", word))[[1]])
  if (word == "auto") {
    "auto"
  } else if (grepl("^cpu(:[0-9]+|\\([0-9]*\\))?$", word)) {
    cpu(if (length(numbers) > 0) numbers)
  } else if (word %in% c("opencl", "opencl()")) {
    opencl()
  } else if (grepl("^(opencl[:(])?[0-9]+[,:][0-9]+\\)?$", word)) {
    opencl(numbers)
  } else {
    opencl(sub("^opencl:", "", trimws(text), ignore.case = TRUE))
  }
}
