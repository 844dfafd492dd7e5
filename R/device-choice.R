#' Turn a `device` argument into one device that exists
#'
#' @param device `NULL` for the default, or anything that `as_device()` reads.
#' @param cost What `"auto"` weighs: a result of `job_cost()`.
#' @param cores `NULL` or a whole number of host threads; a device's own `threads` comes first.
#' @param several A flag: whether the caller can use a whole list of devices, not only its best.
#' @param single A flag: whether the job has a form in single precision. If not, the CPU stands in
#'   for a device in that precision, with a message.
#' @param may_round A flag: whether `"auto"` may choose single precision, as it may for fits.
#' @returns A `clbayes_device` with `kind`, `threads`, `automatic` and `reason`; for OpenCL also
#'   `ids`, `name`, `type` and `precision`.
#' @noRd
resolve_device <- function(device = NULL, cost = job_cost(0), cores = NULL, several = FALSE,
                           single = FALSE, may_round = FALSE) {
  if (!is.null(cores)) check_count(cores)
  device <- as_device(device %||% default_device())
  if (is_device_list(device) || (is.list(device) && !is.null(device$members))) {
    return(resolve_device_list(device$members %||% device, cores, several, single))
  }
  if (identical(device, "auto")) {
    device <- choose_device(cost, thread_count(cores), may_round)
  } else if (device$kind == "opencl") {
    device <- settle_precision(device, device_at(device$ids), single)
  }
  device$threads <- thread_count(device$threads %||% cores)
  device$split <- NULL # it belongs to an earlier job
  device$automatic <- isTRUE(device$automatic)
  device$reason <- device$reason %||% "it was asked for"
  device
}

#' @returns What the user set as the default device, in any form; else `"auto"`.
#' @noRd
default_device <- function() {
  variable <- Sys.getenv("CLBAYES_DEVICE")
  state$device %||% getOption("clbayes.device") %||% (if (nzchar(variable)) variable else "auto")
}

#' The rule behind `"auto"`
#'
#' The drivers are started only if a GPU of boundless speed would win.
#'
#' @param cost A result of `job_cost()`.
#' @param threads A whole number.
#' @inheritParams resolve_device
#' @returns A `clbayes_device` with its `reason`.
#' @noRd
choose_device <- function(cost, threads, may_round = FALSE) {
  too_short <- chosen(cpu(), "the job is too short to gain from a GPU")
  none <- chosen(cpu(), paste0("no GPU", if (!may_round) " with double precision", " was found"))
  if (slowest_cpu * cpu_seconds(cost, threads) <= least_gain + gpu_seconds(cost)) {
    return(too_short)
  }
  if (.Call(ffi_driver_inherited)) {
    return(chosen(cpu(), "a forked process cannot use its parent's OpenCL driver"))
  }
  if (!may_have_gpu(cost, threads, may_round)) {
    return(none)
  }
  if (!cpu_takes_longer(cost, threads, gpu_seconds(cost) + gpu_delay(cost))) {
    return(too_short)
  }
  found <- find_gpu(may_round)
  if (is.null(found)) {
    return(none)
  }
  gpu <- chosen_gpu(found, may_round, "the job is long enough to gain from a GPU")
  if (cpu_takes_longer(cost, threads, gpu_seconds(cost, gpu, threads) + gpu_delay(cost))) {
    return(gpu)
  }
  chosen(cpu(), paste(found$name, "would be no faster"))
}

#' Whether there may be a GPU, judged without starting the drivers
#'
#' Where they last showed none, only a job that would hardly notice their start looks again.
#'
#' @inheritParams choose_device
#' @noRd
may_have_gpu <- function(cost, threads, may_round) {
  if (!is.null(state$inventory)) {
    return(!is.null(find_gpu(may_round)))
  }
  gpu_history()$has_gpu || cpu_seconds(cost, threads) > 20 * gpu_history()$start
}

#' @inheritParams resolve_device
#' @returns The record of the best GPU that `"auto"` may take, or `NULL`.
#' @noRd
find_gpu <- function(may_round) {
  devices <- inventory()$devices
  if (any(vapply(devices, function(found) found$type == "GPU", NA))) {
    update_history(list(has_gpu = TRUE))
  } else if (length(devices) > 0) {
    update_history(list(has_gpu = FALSE, start = inventory()$seconds))
  }
  gpus <- Filter(function(found) found$type == "GPU" && (found$double || may_round), devices)
  if (length(gpus) > 0) best_device(gpus)
}

#' @param device A `clbayes_device`.
#' @param reason A string that follows "because".
#' @returns The device, marked as the package's choice.
#' @noRd
chosen <- function(device, reason) {
  device$automatic <- TRUE
  device$reason <- reason
  device
}

#' What C's `placement_from_r()` reads
#'
#' @param device The result of `resolve_device()`.
#' @returns A list: `threads`, and for OpenCL `platform`, `index` and `budget` (0 for the default).
#' @noRd
device_placement <- function(device) {
  if (!is.null(device$split)) {
    return(split_placement(device$split))
  }
  threads <- device$threads %||% thread_count()
  if (device$kind == "cpu") {
    return(list(threads = threads))
  }
  inventory()
  budget <- getOption("clbayes.memory_budget")
  if (!is.null(budget)) check_number(budget, 1, 2^53, arg = "clbayes.memory_budget")
  list(
    threads = threads, platform = device$ids[1], index = device$ids[2], budget = budget %||% 0,
    single = is_single(device)
  )
}

#' Place a job and run it
#'
#' Every fall-back is on record in the device that `job` gets: the CPU in place of a device has a
#' `reason`, and rows that a device cannot hold make a `split`.
#'
#' @inheritParams resolve_device
#' @inheritParams with_device_fallback
#' @param ... Further arguments of `resolve_device()`.
#' @inheritParams split_rows
#' @returns The value of `job`.
#' @noRd
run_placed <- function(device, cost, job, ..., earlier = NULL) {
  with_device_fallback(resolve_device(device, cost, ...), function(device) {
    job(if (is.null(cost$data)) device else split_rows(device, cost$data, cost$chains, earlier))
  })
}

#' Run a job, on the CPU if the GPU that `"auto"` chose fails
#'
#' @param device The result of `resolve_device()`.
#' @param job A function of one such device.
#' @returns The value of `job`.
#' @noRd
with_device_fallback <- function(device, job) {
  if (!isTRUE(device$automatic) || device$kind == "cpu") {
    return(job(device))
  }
  on_cpu <- function(error) {
    warn(
      c("{format(device)} failed, so the job runs on the CPU.", "{conditionMessage(error)}"),
      "device_fallback"
    )
    job(chosen(cpu(device$threads), paste(format(device), "failed")))
  }
  # A driver can lack host memory, such as pinned pages or address space, that the CPU never needs.
  tryCatch(
    job(device),
    clbayes_no_device = on_cpu, clbayes_no_device_memory = on_cpu, clbayes_no_host_memory = on_cpu,
    clbayes_device_failed = on_cpu, clbayes_build_failed = on_cpu, clbayes_rounding = on_cpu
  )
}

#' A measurement that is made once in a process
#'
#' @param table,key Strings: a list in `state`, and its element.
#' @param value An expression, which is evaluated only if that element is absent.
#' @noRd
remembered <- function(table, key, value) {
  if (is.null(state[[table]][[key]])) {
    state[[table]] <- replace(as.list(state[[table]]), key, list(value))
  }
  state[[table]][[key]]
}

#' The number of host threads to use
#'
#' @param asked `NULL` or a whole number.
#' @returns An integer from 1 to 256, the size of the C code's pool.
#' @noRd
thread_count <- function(asked = NULL) {
  option <- getOption("clbayes.threads")
  if (!is.null(option)) check_count(option, arg = "clbayes.threads")
  # Forks are made to fill the cores, so each takes one.
  wanted <- asked %||% option %||% (if (Sys.getpid() == state$process) available_cores() else 1)
  limit <- strtoi(Sys.getenv("OMP_THREAD_LIMIT"), 10)
  as.integer(min(wanted, if (isTRUE(limit >= 1)) limit, if (cores_are_limited()) 2, 256))
}

cores_are_limited <- function() !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")

under_check <- function() nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_")) || cores_are_limited()

#' @returns The number of cores that the process may use, within its container's quota.
#' @noRd
available_cores <- function() {
  if (is.null(state$cores)) {
    cores <- .Call(ffi_available_cores)
    if (is.na(cores)) cores <- strtoi(Sys.getenv("NUMBER_OF_PROCESSORS", "1"), 10)
    state$cores <- max(1, min(cores, core_quota(), na.rm = TRUE))
  }
  if (under_check()) min(state$cores, 2) else state$cores
}

#' @param root A string: where Linux shows the control groups, of version 2 or 1.
#' @returns A number of cores; `Inf` if there is no quota.
#' @noRd
core_quota <- function(root = "/sys/fs/cgroup") {
  files <- file.path(root, c("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
  words <- unlist(strsplit(unlist(lapply(files, read_lines_or_none)) %||% "", " ", fixed = TRUE))
  quota <- strtoi(words[1], 10) / strtoi(words[2], 10)
  if (isTRUE(quota > 0)) ceiling(quota) else Inf
}

#' @param path A string.
#' @returns The file's lines; none if it cannot be read.
#' @noRd
read_lines_or_none <- function(path) {
  if (file.access(path, 4) != 0 || dir.exists(path)) character() else readLines(path, warn = FALSE)
}
