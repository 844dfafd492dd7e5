#' Check the OpenCL set-up
#'
#' Looks for the OpenCL loader and its platforms. On each device it then builds a kernel, compares
#' that kernel's results with R's, holds kernels of regressions, linear algebra and predictions
#' against the CPU, and measures speed. Each failure comes with its remedy. The CPU back end needs
#' none of this, so a failure here never stops `device = cpu()`.
#'
#' @param device An OpenCL device, as in [opencl()]; or `NULL` for all of them.
#' @returns A data frame of class `clbayes_setup`, which prints as a report, with a row for each
#'   check:
#'   * `check`: `"process"`, `"loader"`, `"driver"` (a registered driver that cannot be loaded),
#'     `"platforms"`, `"devices"`, `"double precision"`, `"build"`, `"self-test"`, `"bandwidth"`
#'     or `"arithmetic"` (its speed, and so the precision that `"auto"` would choose for fits);
#'   * `device`: the device's name, or `NA` for a check of the whole machine;
#'   * `ok`: whether it passed;
#'   * `detail`: what was found;
#'   * `remedy`: what to do, or `NA`.
#' @seealso [opencl_devices()]
#' @examplesIf interactive()
#' check_setup()
#' @export
check_setup <- function(device = NULL) {
  devices <- inventory()$devices
  if (!is.null(device)) {
    device <- as_device(device)
    if (!inherits(device, "brmsopencl")) {
      abort("{.arg device} must be an OpenCL device or NULL: the CPU back end needs no set-up.")
    }
    devices <- list(device_at(device$ids))
  }
  precision <- if (is_single(device)) "single"
  rows <- if (.Call(ffi_driver_inherited)) {
    finding(
      "process", FALSE, "This is a fork of a process that had started an OpenCL driver.",
      "Use a socket cluster, such as parallel::makeCluster(), or device = cpu()."
    )
  } else {
    do.call(rbind, c(list(check_machine(inventory())), lapply(devices, check_device, precision)))
  }
  class(rows) <- c("clbayes_setup", "data.frame")
  rows
}

#' @export
print.clbayes_setup <- function(x, ...) {
  if (!all(c("check", "device", "ok", "detail", "remedy") %in% names(x))) {
    return(NextMethod())
  }
  for (row in seq_len(nrow(x))) {
    if (!is.na(x$device[row]) && !identical(x$device[row], x$device[row - 1])) {
      cat("\n", x$device[row], "\n", sep = "")
    }
    cat(sprintf("%-6s %s: %s\n", if (x$ok[row]) "ok" else "FAILED", x$check[row], x$detail[row]))
    if (!is.na(x$remedy[row])) writeLines(strwrap(x$remedy[row], indent = 7, exdent = 7))
  }
  if (!any(x$check == "self-test" & x$ok)) {
    cat("\nNo OpenCL device is usable. Everything still runs with device = cpu().\n")
  }
  invisible(x)
}

#' One row of `check_setup()`
#'
#' @param check,detail,remedy Strings.
#' @param ok A flag.
#' @returns A data frame.
#' @noRd
finding <- function(check, ok, detail, remedy = NA_character_) {
  data.frame(check = check, device = NA_character_, ok = ok, detail = detail, remedy = remedy)
}

#' @param found The result of `inventory()`.
#' @returns Rows for the loader, the registered drivers and the platforms.
#' @noRd
check_machine <- function(found) {
  if (!nzchar(found$loader)) {
    return(finding("loader", FALSE, found$problem, paste(
      "Install the OpenCL loader: the package ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd on",
      "Fedora, or the GPU's driver on Windows. If it has an unusual path, put that in the variable",
      "CLBAYES_OPENCL_LIBRARY. Then restart R."
    )))
  }
  rbind(
    finding("loader", TRUE, found$loader), check_registered_drivers(), check_platforms(found),
    do.call(rbind, lapply(seq_along(found$platforms), check_platform_devices, found))
  )
}

#' @returns A row for each `.icd` file whose driver cannot be loaded, or `NULL`.
#' @noRd
check_registered_drivers <- function() {
  folder <- Sys.getenv("OCL_ICD_VENDORS")
  drivers <- registered_drivers(if (nzchar(folder)) folder else system_vendors_folder())
  broken <- Filter(function(driver) !nzchar(driver) || !.Call(ffi_library_exists, driver), drivers)
  if (length(broken) == 0) {
    return(NULL)
  }
  shown <- encodeString(unname(broken), quote = "\"")
  finding(
    "driver", FALSE, sprintf("%s names %s, which cannot be loaded.", names(broken), shown),
    "Install that driver again, or correct or delete the .icd file. Then restart R."
  )
}

#' @inheritParams check_machine
#' @returns One row.
#' @noRd
check_platforms <- function(found) {
  if (length(found$platforms) == 0) {
    detail <- if (nzchar(found$problem)) found$problem else "The loader found no OpenCL platform."
    return(finding("platforms", FALSE, detail, paste(
      "Install the OpenCL driver of the GPU's vendor, or PoCL (pocl-opencl-icd on Debian) to try",
      "the kernels on the CPU. A container must be started with access to the GPU. Unset any",
      "OCL_ICD_VENDORS that points to the wrong folder. Then restart R."
    )))
  }
  advice <- sprintf(paste(
    "NVIDIA's driver is installed but not registered, so clbayes registered it for this process.",
    "For a lasting fix, write the line %s to the file %s."
  ), nvidia_library, file.path(system_vendors_folder(), "nvidia.icd"))
  finding(
    "platforms", TRUE, toString(found$platforms),
    if (found$supplied_nvidia) advice else NA_character_
  )
}

#' @param number An integer: the platform, counted from 1.
#' @inheritParams check_machine
#' @returns One row.
#' @noRd
check_platform_devices <- function(number, found) {
  count <- sum(vapply(found$devices, function(device) device$platform == number - 1, NA))
  problem <- found$platform_problems[number]
  detail <- trimws(sprintf(
    "%s has %s device%s. %s",
    found$platforms[number], if (count == 0) "no" else count, if (count > 1) "s" else "", problem
  ))
  if (count > 0 && !nzchar(problem)) {
    return(finding("devices", TRUE, detail))
  }
  finding("devices", FALSE, detail, paste(
    "The driver is installed but reaches no hardware. See whether the vendor's tool (such as",
    "nvidia-smi) finds the GPU, that you may use its files under /dev (the groups video and",
    "render), and that CUDA_VISIBLE_DEVICES does not hide it."
  ))
}

#' @param found One element of `inventory()$devices`.
#' @inheritParams opencl
#' @returns Rows for that device, up to its first failure.
#' @noRd
check_device <- function(found, precision = NULL) {
  device <- settle_precision(new_opencl_device(found, precision), found, single = TRUE)
  rows <- if (found$double) {
    finding("double precision", TRUE, "present")
  } else {
    finding("double precision", TRUE, "absent, so the device works in single precision", paste(
      "Regressions and device matrices run here. Gaussian processes, predictions and loo() need",
      "double precision, and run on the CPU. See ?single_precision."
    ))
  }
  steps <- list(
    build = check_build, `self-test` = check_arithmetic, bandwidth = check_bandwidth,
    arithmetic = check_products
  )
  for (check in names(steps)) {
    if (!all(rows$ok)) break
    rows <- rbind(rows, tryCatch(
      finding(check, TRUE, steps[[check]](device, found)),
      clbayes_error = function(error) {
        finding(check, FALSE, conditionMessage(error), paste(
          "Update or reinstall this device's driver, and see that no other program fills its",
          "memory. Until then use another device."
        ))
      }
    ))
  }
  rows$device <- format(device)
  rows
}

#' The checks of a device, which raise an error to fail
#'
#' @param device A `clbayes_device`.
#' @param found Its element of `inventory()$devices`.
#' @returns A string: what was found.
#' @noRd
check_build <- function(device, found) {
  .Call(ffi_probe_kernel, device_placement(device), double(), 1L)
  paste("a kernel compiles with driver", found$driver)
}

check_arithmetic <- function(device, found) {
  values <- seq(-30, 30, length.out = 1001)
  result <- .Call(ffi_probe_kernel, device_placement(device), values, 64L)
  blocks <- split(log1p(exp(values)), (seq_along(values) - 1) %/% attr(result, "group"))
  error <- max(abs(result / unlist(lapply(blocks, rev)) - 1))
  if (!isTRUE(error < (if (is_single(device)) 1e-5 else 1e-13))) {
    abort("The device's results differ from R's by a relative {signif(error, 2)}.", "device_failed")
  }
  try_model_kernels(device)
  rejected <- device_counters(device)[["programs_rejected"]]
  sprintf(
    "results agree with R's to a relative %.1g, and the models' kernels with the CPU%s", error,
    if (rejected > 0) ", but some only in a slower build: update the driver" else ""
  )
}

check_bandwidth <- function(device, found) {
  capacity <- device_memory(device)$budget
  bytes <- min(if (found$type == "CPU") 16e6 else 256e6, found$max_buffer / 8, capacity / 8)
  seconds <- probe_speed(device, rep_len(c(0.3, -1.7, 2.9), ceiling(bytes / 8)), repeats = 3)
  rates <- bytes / 1e9 / seconds
  sprintf(
    "upload %.3g GB/s, download %.3g GB/s, on the device %.0f GB/s; a round trip takes %.0f us",
    rates[["upload"]], rates[["download"]], 2 * rates[["pass"]], 1e6 * seconds[["round_trip"]]
  )
}

check_products <- function(device, found) {
  single <- sprintf("%.3g GFLOP/s in single precision", 2e-9 * product_rate(found, "single"))
  if (!found$double) {
    return(single)
  }
  sprintf(
    "%s and %.3g in double%s", single, 2e-9 * product_rate(found, "double"),
    if (has_slow_double(found)) ", so precision = \"single\" is much faster" else ""
  )
}

#' Time transfers
#'
#' @param device A `clbayes_device`.
#' @param values A double vector to move.
#' @param repeats A whole number.
#' @returns Median seconds, named `upload`, `pass` (a kernel that reads and writes every value),
#'   `download` and `round_trip` (a write, a launch and a read of 4 KB).
#' @noRd
probe_speed <- function(device, values, repeats) {
  seconds <- .Call(ffi_probe_speed, device_placement(device), values, as.integer(repeats))
  stats::setNames(apply(seconds, 2, stats::median), c("upload", "pass", "download", "round_trip"))
}
