#' List the OpenCL devices
#'
#' The first call starts the OpenCL drivers, which can take a second.
#'
#' The OpenCL loader is looked for under its usual name, or under the one in the environment
#' variable `CLBAYES_OPENCL_LIBRARY`. Containers often hold NVIDIA's driver without the file
#' `nvidia.icd` that tells the loader about it. The GPU is found all the same, unless an `OCL_ICD_*`
#' variable steers the loader elsewhere.
#'
#' @returns A data frame with one row for each device, and none if there is no OpenCL:
#'   * `platform`, `device`: the indexes for [opencl()], counted from 0;
#'   * `name`, `vendor`, `platform_name`;
#'   * `type`: `"GPU"`, `"CPU"` or `"accelerator"`;
#'   * `memory`: in bytes;
#'   * `double_precision`: whether the device has it; if not, it works in
#'     [single precision][single_precision];
#'   * `version`: the OpenCL version, as the driver words it.
#' @seealso [check_setup()] says why a device is missing.
#' @examplesIf interactive()
#' opencl_devices()
#' @export
opencl_devices <- function() {
  devices <- inventory()$devices
  column <- function(name, type) vapply(devices, function(found) found[[name]], type)
  data.frame(
    platform = as.integer(column("platform", 0)), device = as.integer(column("device", 0)),
    name = column("name", ""), vendor = column("vendor", ""), type = column("type", ""),
    memory = column("memory", 0), double_precision = column("double", NA),
    version = column("version", ""), platform_name = column("platform_name", "")
  )
}

#' What the drivers offer; they are started on the first call
#'
#' @returns A list: `loader` and `problem` (strings, empty if there is none), `platforms` and
#'   `platform_problems` (character vectors), `devices` (a list of records), `supplied_nvidia` (a
#'   flag) and `seconds`, the time that starting took.
#' @noRd
inventory <- function() {
  if (is.null(state$inventory)) state$inventory <- start_drivers()
  state$inventory
}

start_drivers <- function() {
  start <- proc.time()[["elapsed"]]
  if (under_check()) confine_drivers()
  vendors <- if (!.Call(ffi_driver_inherited)) supply_nvidia_icd()
  if (!is.null(vendors)) {
    # The loader reads it once; other programs that R starts should not inherit it.
    Sys.setenv(OCL_ICD_VENDORS = vendors)
    on.exit(Sys.unsetenv("OCL_ICD_VENDORS"))
  }
  found <- .Call(ffi_discover_devices, path.expand(Sys.getenv("CLBAYES_OPENCL_LIBRARY")))
  found$devices <- lapply(found$devices, function(device) {
    device$name <- trimws(device$name)
    device
  })
  if (length(found$devices) > 0) open_kernel_cache()
  c(found, list(supplied_nvidia = !is.null(vendors), seconds = proc.time()[["elapsed"]] - start))
}

#' Keep drivers within CRAN's rules: two threads, and nothing written to the home folder
#'
#' @noRd
confine_drivers <- function() {
  settings <- c(
    POCL_MAX_PTHREAD_COUNT = "2", POCL_CPU_MAX_CU_COUNT = "2",
    POCL_CACHE_DIR = file.path(tempdir(), "pocl"), CUDA_CACHE_PATH = file.path(tempdir(), "cuda")
  )
  unset <- settings[!nzchar(Sys.getenv(names(settings)))]
  if (length(unset) > 0) do.call(Sys.setenv, as.list(unset))
}

nvidia_library <- "libnvidia-opencl.so.1"

system_vendors_folder <- function() {
  folder <- Sys.getenv("OPENCL_VENDOR_PATH")
  if (nzchar(folder)) folder else "/etc/OpenCL/vendors"
}

#' The drivers that the loader is told about
#'
#' @param folder A string: a vendors folder, or one `.icd` file.
#' @returns The library that each `.icd` file names (`""` if none), named by the file.
#' @noRd
registered_drivers <- function(folder) {
  files <- if (dir.exists(folder)) list.files(folder, "\\.icd$", full.names = TRUE) else folder
  files <- files[endsWith(files, ".icd") & file.exists(files)]
  first_line <- function(file) iconv(c(read_lines_or_none(file), "")[1], "", "UTF-8", sub = "?")
  vapply(files, function(file) trimws(first_line(file)), "")
}

#' Make a vendors folder that adds NVIDIA's driver, if that is installed but not registered
#'
#' @returns The folder, or `NULL` if none is needed or the user has steered the loader.
#' @noRd
supply_nvidia_icd <- function() {
  steering <- grep("^OCL_ICD_", names(Sys.getenv()), value = TRUE)
  # Naming the driver there asks for it, but Debian's and Ubuntu's loader ignores that variable.
  if (grepl(nvidia_library, Sys.getenv("OCL_ICD_FILENAMES"), fixed = TRUE)) {
    steering <- setdiff(steering, "OCL_ICD_FILENAMES")
  }
  if (Sys.info()[["sysname"]] != "Linux" || length(steering) > 0) {
    return(NULL)
  }
  drivers <- registered_drivers(system_vendors_folder())
  if (any(grepl("libnvidia-opencl", drivers)) || !.Call(ffi_library_exists, nvidia_library)) {
    return(NULL)
  }
  folder <- tempfile("vendors")
  if (!dir.create(folder, showWarnings = FALSE)) {
    return(NULL)
  }
  file.copy(names(drivers), folder)
  writeLines(nvidia_library, file.path(folder, "nvidia.icd"))
  paste0(folder, "/") # older Khronos loaders add no separator
}

#' The record of the device with these indexes
#'
#' @param ids Two integers.
#' @returns One element of `inventory()$devices`.
#' @noRd
device_at <- function(ids) {
  for (found in inventory()$devices) {
    if (found$platform == ids[1] && found$device == ids[2]) {
      return(found)
    }
  }
  abort_no_device(sprintf("There is no OpenCL device %d on platform %d.", ids[2], ids[1]))
}

#' The record of the best device whose name, or whose platform's name, holds `text`
#'
#' @param text A string, or `NULL` for any device. `"gpu"` also matches every GPU.
#' @inheritParams opencl
#' @returns One element of `inventory()$devices`.
#' @noRd
find_device <- function(text, precision = NULL) {
  devices <- inventory()$devices
  best_of <- function(devices) {
    suits <- vapply(devices, function(found) found$double || !identical(precision, "double"), NA)
    best_device(if (any(suits)) devices[suits] else devices)
  }
  if (is.null(text)) {
    if (length(devices) == 0) abort_no_device("There is no OpenCL device.")
    return(best_of(devices))
  }
  if (!nzchar(trimws(text))) abort("The name of an OpenCL device cannot be empty.")
  matches <- Filter(function(found) {
    # Users know the "Portable Computing Language" as PoCL.
    labels <- c(found$name, found$platform_name, if (found$type == "GPU") "gpu")
    if (found$platform_name == "Portable Computing Language") labels <- c(labels, "pocl")
    any(grepl(tolower(text), tolower(labels), fixed = TRUE))
  }, devices)
  if (length(matches) == 0) {
    abort_no_device(paste0("No OpenCL device matches ", encodeString(text, quote = "\""), "."))
  }
  best_of(matches)
}

#' @param devices A list of device records, not empty.
#' @returns The best: a GPU, with memory of its own, with double precision, and the most memory.
#'   An "accelerator" that shares the host's memory is an emulator, and comes after a CPU's driver.
#' @noRd
best_device <- function(devices) {
  merit <- vapply(devices, function(found) {
    8 * (found$type == "GPU") + 4 * (!found$shared) + 2 * found$double + (found$type == "CPU") +
      found$memory / 2^50
  }, 0)
  devices[[which.max(merit)]]
}

#' @param problem A string of finished text.
#' @noRd
abort_no_device <- function(problem) {
  found <- inventory()
  listing <- vapply(found$devices, function(device) {
    sprintf("  opencl(%d, %d): %s (%s)", device$platform, device$device, device$name, device$type)
  }, "")
  details <- if (length(listing) > 0) {
    c("The devices are:", listing)
  } else {
    c(
      if (nzchar(found$problem)) found$problem,
      "No OpenCL device was found: `check_setup()` says why. `device = cpu()` needs none."
    )
  }
  faults <- paste0(found$platforms, ": ", found$platform_problems)[nzchar(found$platform_problems)]
  abort_plain(paste(c(problem, details, faults), collapse = "\n"), "no_device")
}
