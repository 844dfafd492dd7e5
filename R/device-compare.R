#' Time a computation on several devices, and check that they agree
#'
#' `compare_devices()` runs a fit, a density or a matrix expression with each device in turn as the
#' default device. It answers "does the GPU help me here, and is it right?".
#'
#' Each device runs `expr` once to pay for what is paid once, and then again to be timed. Every run
#' starts from the same state of R's generator. The clock stops when the queue is empty and the
#' result is back in R. The times are those for data that is new to the device, so data that
#' earlier calls left in its cache is dropped. To time work on data that stays there, make it a
#' [device_matrix()]: those that `expr` names are moved to each device before the clock starts.
#'
#' Every run's result is compared with the first device's. For a fit, each parameter's mean and
#' variance must agree within Monte Carlo error, with an allowance for the number of parameters.
#' Numbers, also inside lists, must agree to `tolerance`. Draws differ between devices, so let
#' `expr` give the fit itself, not something computed from it. If the first device can do the work
#' and another cannot, that one's row says why. A numerical error there, such as a matrix that is
#' not positive definite, counts as disagreement.
#'
#' @param expr An expression. It should leave `device` arguments out, or use the variable `device`.
#' @param devices A list of devices, each of which may be [several devices][several_devices] that
#'   share the rows. Its names, if any, label them. The default is [cpu()] and the best OpenCL
#'   device. On a machine with no such device, the CPU runs alone and a message says so.
#' @param sizes `NULL`, or positive numbers. The comparison is made for each, with the variable
#'   `size` set to it.
#' @param prepare An expression that makes the data. It is run once for each size, is not timed, and
#'   `expr` sees the variables that it sets.
#' @param repeats A whole number: the timed runs, whose median is reported. No more are started once
#'   they have taken two seconds.
#' @param tolerance A number: the largest difference allowed, relative to a value, or to the mean
#'   size of the values beside it if that is larger. `NULL` means 1e-8, or 1e-3 where either device
#'   computes in single precision.
#' @returns A data frame of class `clbayes_comparison`, with a row for each device and size. Times
#'   are in seconds.
#'   * `device`, `size`;
#'   * `first_call`: the time of the first run;
#'   * `setup`: what is paid once, for starting the driver and building kernels;
#'   * `transfer`, `compute` and their sum `total`, for a later run. `transfer` includes the
#'     first run's upload of data that later runs find in the cache. Transfers of up to 512 KiB
#'     overlap other work and count as `compute`;
#'   * `speedup`: the first device's `total` over this one's;
#'   * `agrees`: `NA` for the first device, and if there is nothing to compare;
#'   * `note`: how large the difference is, or why the device failed.
#'
#'   With `sizes`, `print()` gives the size from which each device wins, and `plot()` marks it on
#'   the curves of time against size. Without, `plot()` draws a bar of each device's times.
#' @examples
#' # With `devices` left out, this compares the CPU with your GPU.
#' result <- compare_devices(
#'   colSums(exp(device_matrix(x))),
#'   devices = list(cpu(1), cpu(2)),
#'   sizes = c(100, 300, 600),
#'   prepare = x <- matrix(rnorm(size^2), size)
#' )
#' result
#' plot(result)
#' @export
compare_devices <- function(expr, devices = list(cpu(), opencl()), sizes = NULL, prepare = NULL,
                            repeats = 3, tolerance = NULL) {
  if (missing(expr)) abort("{.arg expr} is missing: give the computation to compare.")
  job <- list(expr = substitute(expr), repeats = check_count(repeats))
  if (!is.null(tolerance)) job$tolerance <- check_number(tolerance, 0)
  usable <- is.numeric(sizes) && length(sizes) > 0 && all(is.finite(sizes) & sizes > 0)
  if (!is.null(sizes) && !usable) {
    abort("{.arg sizes} must be positive numbers, not {describe(sizes)}.")
  }
  devices <- devices_to_compare(devices)
  prepare <- substitute(prepare)
  caller <- parent.frame()
  rows <- lapply(sort(unique(sizes)) %||% NA_real_, function(size) {
    scope <- list2env(if (is.na(size)) list() else list(size = size), parent = caller)
    eval(prepare, scope)
    compare_at_size(job, scope, devices, size)
  })
  result <- do.call(rbind, rows)
  for (label in unique(result$device[result$agrees %in% FALSE])) {
    warn("The results of {label} differ from those of {result$device[1]}.", "devices_disagree")
  }
  structure(result, class = c("clbayes_comparison", "data.frame"))
}

#' @param devices The user's argument, not yet evaluated: `opencl()` fails if there is no device.
#' @returns A list of concrete devices, with distinct labels as names.
#' @noRd
devices_to_compare <- function(devices) {
  resolve_all <- function() {
    if (is.object(devices)) devices <- list(devices)
    lapply(devices, resolve_device, job_cost(Inf), several = TRUE, single = TRUE)
  }
  found <- tryCatch(resolve_all(), clbayes_no_device = function(error) {
    if (nrow(opencl_devices()) > 0) stop(error)
    inform(
      "No OpenCL device was found, so only the CPU runs. {.fn check_setup} says why.",
      "no_device_to_compare"
    )
    list(resolve_device(cpu()))
  })
  if (length(found) == 0) abort("{.arg devices} must hold at least one device.")
  given <- names(found) %||% character(length(found))
  label <- function(device) paste(vapply(members_of(device), format, ""), collapse = " + ")
  stats::setNames(found, make.unique(ifelse(nzchar(given), given, vapply(found, label, "")), " "))
}

members_of <- function(device) device$members %||% list(device)

#' @param job A list: `expr`, `repeats` and, if it was given, `tolerance`.
#' @param scope The environment that holds the data.
#' @param devices The result of `devices_to_compare()`.
#' @param size A number, or `NA`.
#' @returns A data frame with a row for each device.
#' @noRd
compare_at_size <- function(job, scope, devices, size) {
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) stats::runif(1)
  job$random_state <- globalenv()$.Random.seed
  reference <- time_on_device(job, scope, devices[[1]])
  # The first device did the same work, so an error that blames the numbers shows wrong ones.
  failed <- function(error) {
    agrees <- if (inherits(error, c("clbayes_numerical", "clbayes_improper"))) FALSE else NA
    list(times = reference$times * NA, agrees = agrees, note = conditionMessage(error))
  }
  others <- lapply(devices[-1], function(device) {
    tryCatch(
      {
        run <- time_on_device(job, scope, device)
        in_single <- any(vapply(c(members_of(devices[[1]]), members_of(device)), is_single, NA))
        tolerance <- job$tolerance %||% if (in_single) 1e-3 else 1e-8
        c(run["times"], judge_agreement(reference$values[[1]], run$values, tolerance))
      },
      clbayes_error = failed
    )
  })
  runs <- unname(c(list(list(times = reference$times, note = "the reference")), others))
  times <- do.call(rbind, lapply(runs, function(run) run$times))
  data.frame(
    device = names(devices), size = size, times,
    speedup = reference$times[["total"]] / times[, "total"],
    agrees = vapply(runs, function(run) run$agrees %||% NA, NA),
    note = vapply(runs, function(run) run$note, ""), row.names = NULL
  )
}

#' @inheritParams compare_at_size
#' @param device A concrete device.
#' @returns A list: the distinct `values` that its runs gave, and the named vector `times`.
#' @noRd
time_on_device <- function(job, scope, device) {
  previous <- set_device(device)
  on.exit(state$device <- previous)
  .Call(ffi_trim_devices, FALSE) # so that the first run uploads its data
  start <- device_counters()
  scope <- scope_on_device(job$expr, scope, device)
  first <- timed_run(job, scope)
  check_where_it_ran(device, first$cost)
  once <- device_counters() - start
  later <- list()
  totals <- numeric()
  values <- list(first$value)
  while (length(later) < job$repeats && sum(totals) < 2) {
    run <- suppressWarnings(suppressMessages(timed_run(job, scope)))
    if (!identical(run$value, first$value)) values <- c(values, list(run$value))
    later <- c(later, list(run$cost))
    totals <- c(totals, run$cost[["total"]])
  }
  cost <- later[[order(totals)[ceiling(length(totals) / 2)]]]
  transfer <- cost[["transfer_seconds"]]
  compute <- cost[["total"]] - transfer
  if (cost[["cache_hits"]] > 0) transfer <- max(transfer, first$cost[["transfer_seconds"]])
  list(values = values, times = c(
    first_call = first$cost[["total"]], setup = once[["setup_seconds"]], transfer = transfer,
    compute = compute, total = transfer + compute
  ))
}

#' An environment in which `device` is the device, and the device matrices in `expr` are on it
#'
#' @param expr A call.
#' @inheritParams time_on_device
#' @noRd
scope_on_device <- function(expr, scope, device) {
  moved <- list2env(list(device = device), parent = scope)
  for (name in all.vars(expr)) {
    # A name may be a column in a formula, and also a missing argument of the caller.
    value <- or_null(get0(name, scope))
    if (!is_device_matrix(value)) next
    moved[[name]] <- device_matrix(value, device)
    if (!is_device_sparse(value)) matrix_handle(moved[[name]])
  }
  moved
}

#' @inheritParams compare_at_size
#' @returns A list: `value`, and `cost`, the change in `device_counters()` and the `total` time.
#' @noRd
timed_run <- function(job, scope) {
  list2env(list(.Random.seed = job$random_state), globalenv())
  device_wait()
  before <- device_counters()
  start <- now()
  value <- brought_home(eval(job$expr, new.env(parent = scope)))
  device_wait()
  total <- now() - start
  list(value = value, cost = c(device_counters() - before, total = total))
}

brought_home <- function(value) {
  if (is_device_sparse(value)) {
    return(unname(attributes(as_host_sparse(value))[c("Dim", "p", "i", "x")]))
  }
  is_container <- is.list(value) && !inherits(value, "clbayes_fit")
  if (is_container) lapply(unclass(value), brought_home) else host_value(value)
}

# Comparing a device with itself would give a speed-up of 1 and perfect agreement, and mean nothing.
check_where_it_ran <- function(device, cost) {
  used_opencl <- any(cost[c("kernels_launched", "bytes_uploaded", "bytes_downloaded")] > 0)
  on_opencl <- vapply(members_of(device), function(member) member$kind == "opencl", NA)
  if (!used_opencl %in% on_opencl) {
    warn(c(
      "{.arg expr} did not run on {format(device)}, so that row does not describe it.",
      "Leave {.arg device} out of the calls in {.arg expr}, or write {.code device = device}."
    ), "device_unused")
  }
}
