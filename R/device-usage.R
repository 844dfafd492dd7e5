#' See and free what the package holds on its devices
#'
#' Data that a fit uploads is kept on the device, by its content, so that a later call uploads
#' nothing. Built kernels are kept in memory and on disk.
#'
#' The package keeps within a budget on each device: 90% of its memory, or 75% where it shares the
#' host's. The option `clbayes.memory_budget` sets another, in bytes. When memory is short, R's
#' collector is run and cached data is dropped before a call fails.
#'
#' The kernels' folder, which [clbayes_options] can set, is pruned to 64 MB. A small file there
#' tells `"auto"` how long the GPU took to start and which kernels it has built.
#'
#' @param device A device, as in [opencl()]; or `NULL` for every OpenCL device that is in use, in
#'   which case no driver is started.
#' @param disk A flag: also delete the kernels and that file on disk?
#' @returns `device_memory()` returns a data frame with a row for each OpenCL device: `platform`,
#'   `device`, `name`, and in bytes `total`, `budget`, `used` (by matrices and running work),
#'   `cached` (data kept for a later call) and `pooled` (freed, and kept for reuse).
#'
#'   `clear_cache()` frees the cached and the pooled memory and the built kernels, and returns
#'   `NULL` invisibly. Device matrices stay valid.
#' @examples
#' device_memory()
#' clear_cache(disk = FALSE)
#' @export
device_memory <- function(device = NULL) {
  devices <- devices_in_use(device)
  usage <- usage_table(devices, c("budget", "used", "cached", "pooled"))
  field <- function(name, type) vapply(devices, function(found) found[[name]], type)
  data.frame(
    platform = as.integer(field("platform", 0)), device = as.integer(field("device", 0)),
    name = field("name", ""), total = field("memory", 0), usage
  )
}

#' @rdname device_memory
#' @export
clear_cache <- function(disk = TRUE) {
  if (check_flag(disk)) {
    unlink(kernel_cache_files(kernel_cache_folder()))
    forget_history()
  }
  .Call(ffi_trim_devices, TRUE)
  invisible()
}

#' Wait for a device, and count what it did
#'
#' Work on an OpenCL device is queued, and R waits only when it reads a value. To time a
#' computation, call `device_wait()` after it. To see what it cost, subtract the counters before it
#' from those after. Work on [cpu()] is never queued and is not counted.
#'
#' @param device A device, as in [opencl()]; or `NULL` for every OpenCL device that is in use.
#'   `device_wait()` also takes a [device_matrix()], which it computes first if that is lazy.
#' @returns `device_wait()` returns `NULL` invisibly, once all queued work has ended.
#'
#'   `device_counters()` returns a named vector of sums over the devices, since R started:
#'   * `bytes_uploaded`, `bytes_downloaded`;
#'   * `kernels_launched`;
#'   * `programs_built`: those compiled from source, and not found in the package's caches;
#'   * `cache_hits`: blocks of data that were already on the device;
#'   * `setup_seconds`: starting the drivers, opening devices, and building and trying programs;
#'   * `transfer_seconds`: transfers of more than 512 KiB; smaller ones overlap other work;
#'   * `programs_rejected`: builds that were set aside because a trial's results were not the CPU's.
#' @examples
#' before <- device_counters()
#' device_wait()
#' device_counters() - before
#' @export
device_counters <- function(device = NULL) {
  devices <- devices_in_use(device)
  counters <- colSums(usage_table(devices, c(
    "bytes_uploaded", "bytes_downloaded", "kernels_launched", "programs_built", "cache_hits",
    "setup_seconds", "transfer_seconds", "programs_rejected"
  )))
  if (length(devices) > 0) {
    counters[["setup_seconds"]] <- counters[["setup_seconds"]] + inventory()$seconds
  }
  counters
}

#' @rdname device_counters
#' @export
device_wait <- function(device = NULL) {
  if (is_device_matrix(device)) {
    if (!is_device_sparse(device)) matrix_handle(device)
    device <- device@device
  }
  for (found in devices_in_use(device)) .Call(ffi_device_wait, found$platform, found$device)
  invisible()
}

#' @param device `NULL`, or anything that `as_device()` reads. An OpenCL device is opened.
#' @returns A list of the records of open devices.
#' @noRd
devices_in_use <- function(device) {
  if (is.null(device) || identical(device, "auto")) {
    is_open <- function(found) !is.null(.Call(ffi_device_usage, found$platform, found$device))
    return(Filter(is_open, state$inventory$devices))
  }
  device <- resolve_device(device, single = TRUE)
  if (device$kind == "cpu") {
    return(list())
  }
  .Call(ffi_open_device, device_placement(device))
  list(device_at(device$ids))
}

#' @param devices A list of the records of open devices.
#' @param names A character vector of figures that `ffi_device_usage` gives.
#' @returns A numeric matrix, devices by figures.
#' @noRd
usage_table <- function(devices, names) {
  usage <- lapply(devices, function(found) {
    .Call(ffi_device_usage, found$platform, found$device)[names]
  })
  matrix(as.double(unlist(usage)), ncol = length(names), byrow = TRUE, dimnames = list(NULL, names))
}

#' @returns A string: the folder of built kernels, or `""` if none are kept.
#' @noRd
kernel_cache_folder <- function() {
  folder <- Sys.getenv("CLBAYES_CACHE_DIR")
  if (folder == "none") {
    ""
  } else if (nzchar(folder)) {
    path.expand(folder)
  } else if (under_check()) {
    file.path(tempdir(), "clbayes-kernels")
  } else {
    tools::R_user_dir("clbayes", "cache")
  }
}

#' @param folder A string.
#' @returns The paths of the package's own files there, unfinished ones included.
#' @noRd
kernel_cache_files <- function(folder) {
  list.files(folder, "^[0-9a-f]{16}\\.clbin(\\.[0-9]+)?$", full.names = TRUE)
}

#' Remove the longest unused kernels
#'
#' @param folder A string.
#' @param limit A number: the bytes that may stay.
#' @noRd
prune_kernel_cache <- function(folder, limit = 64e6) {
  files <- file.info(kernel_cache_files(folder), extra_cols = FALSE)
  files <- files[order(files$mtime, decreasing = TRUE, na.last = NA), ]
  unlink(rownames(files)[cumsum(files$size) > limit])
}

open_kernel_cache <- function() {
  folder <- kernel_cache_folder()
  if (nzchar(folder)) {
    dir.create(folder, showWarnings = FALSE, recursive = TRUE, mode = "0700")
    folder <- normalizePath(folder, mustWork = FALSE)
    prune_kernel_cache(folder)
  }
  .Call(ffi_set_binary_folder, folder, nzchar(Sys.getenv("CLBAYES_CACHE_DIR")))
}
