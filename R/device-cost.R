# What a job costs on the CPU and on a GPU, for "auto": see docs/internals/placement.md.

# A fast core's floating-point operations and bytes a second.
fast_core <- c(flops = 6e10, bytes = 1.5e10)

# The operations that take as long as a family's formula, and as a sparse entry.
formula_flops <- 72
entry_flops <- 24

# Bytes a second: the most that a host's cores read together, and their copying of the data.
host_rates <- c(read = 1.5e11, copy = 5e9)

# What OpenCL does not tell: bytes a second for each compute unit, from memory that the host shares,
# and of an upload; and the multiply-adds of each unit of a chip that is made for computing.
gpu_guess <- c(unit_bytes = 1.2e10, shared_bytes = 5e10, upload = 1e10, unit_products = 1e11)

# Sparse columns take further launches.
round_trip_seconds <- c(dense = 2.5e-5, sparse = 4.5e-5)

# What finding the mode takes, in passes with all chains.
setup_passes <- 4

# How many times slower than the estimate a CPU may be, and the seconds that a GPU must save.
slowest_cpu <- 8
least_gain <- 0.01

#' The part of a job that depends on where it runs
#'
#' @param flops A number: the floating-point operations in one launch.
#' @param bytes A number: the data, which is uploaded once and read in each launch.
#' @param launches A number of round trips to a device.
#' @param setup A number: further operations, which are done once.
#' @param kernels `NULL`, or a string that is the same for jobs that use the same kernels.
#' @param data `NULL`, or a regression's data list: its pass may be timed, and its rows sharded.
#' @param chains A whole number: the parameter vectors in that pass.
#' @returns A list of these.
#' @noRd
job_cost <- function(flops, bytes = 0, launches = 1, setup = 0, kernels = NULL, data = NULL,
                     chains = 1) {
  as.list(environment())
}

#' @param data The data list that the C code reads.
#' @returns A whole number.
#' @noRd
predictor_count <- function(data) {
  if (family_table()[[data$family]]$support == "classes") data$classes - 1 else 1
}

is_quadratic <- function(data) family_table()[[data$family]]$quadratic

#' The operations in a pass with one parameter vector, and the bytes that it reads
#'
#' @inheritParams predictor_count
#' @param formulas A number: the work for each linear predictor, in a family's formulas.
#' @noRd
pass_flops <- function(data, formulas = 1) {
  by_row <- 4 * length(data$centre) + formulas * formula_flops
  predictor_count(data) * (data$rows * by_row + length(data$sparse$row) * entry_flops)
}

pass_bytes <- function(data) {
  8 * data$rows * (length(data$centre) + 1) + 4 * length(data$sparse$row) +
    8 * length(data$sparse$value)
}

#' What decides which kernels a regression needs
#'
#' Small data has kernels of its own, which build faster.
#'
#' @inheritParams predictor_count
#' @param ... Further strings or numbers.
#' @returns A string.
#' @noRd
kernel_signature <- function(data, ...) {
  columns <- length(data$centre)
  size <- min(floor(log2(1 + data$rows * (columns + 8 * predictor_count(data)))), 20)
  parts <- c("sparse", "trials", "weights", "offset")
  paste(c(..., data$family, data$classes, columns, size, parts[lengths(data[parts]) > 0]),
    collapse = "/"
  )
}

#' The cost of a regression's fit
#'
#' @inheritParams predictor_count
#' @param model The model list (docs/formats.md).
#' @param options A result of `sampling_options()`.
#' @returns A result of `job_cost()`.
#' @noRd
sampling_cost <- function(data, model, options) {
  if (model$prior_only) {
    return(job_cost(0))
  }
  predictors <- predictor_count(data)
  # Newton's method takes a few Gram matrices for each pair of predictors.
  grams <- if (is_quadratic(data)) 2 else 2 * predictors * (predictors + 1)
  job_cost(
    options$chains * pass_flops(data), pass_bytes(data),
    launches = setup_passes + expected_passes(data, model, options),
    setup = 2 * grams * data$rows * length(data$centre)^2,
    kernels = kernel_signature(data, "fit", options$chains), chains = options$chains
  )
}

#' About how many passes over the data the chains will take
#'
#' @inheritParams sampling_cost
#' @returns A number.
#' @noRd
expected_passes <- function(data, model, options) {
  has_groups <- length(model$groups) > 0
  parameters <- predictor_count(data) * length(model$columns$names)
  steps <- if (!is.null(model$priors$horseshoe)) {
    16
  } else if (options$control$algorithm == "nuts") {
    8
  } else {
    # Few rows for the parameters make the posterior less normal.
    (if (has_groups) 3.2 else 1) + min(parameters^2 / (10 * data$rows), 3)
  }
  passes <- steps * (options$draws + 90)
  if (!is_quadratic(data)) {
    return(passes)
  }
  # A linear model needs only its cross products, of which crossed factors can have as many as rows.
  levels <- vapply(model$groups, function(term) length(term$levels), 0)
  is_wide <- length(model$columns$names) - length(data$centre) > 400
  pairs <- if (is_wide) Inf else (sum(levels)^2 - sum(levels^2)) / 2
  passes * min(pairs / data$rows, 1)
}

#' Whether a job takes longer on the CPU back end than some time
#'
#' A regression's pass is timed if the answer is in doubt, and if it is a small part of the job.
#'
#' @inheritParams cpu_seconds
#' @param seconds A number. It is not evaluated for a job without end.
#' @returns A flag.
#' @noRd
cpu_takes_longer <- function(cost, threads, seconds) {
  fastest <- cpu_seconds(cost, threads)
  if (is.infinite(fastest)) {
    return(TRUE)
  }
  seconds <- seconds + least_gain
  in_doubt <- fastest < seconds && slowest_cpu * fastest > seconds
  if (in_doubt && cost$launches >= 200 && !is.null(cost$data)) {
    return(cpu_seconds(cost, threads, timed_cpu_pass(cost, threads)) > seconds)
  }
  fastest > seconds
}

#' A job's seconds on any machine
#'
#' @param cost A result of `job_cost()`.
#' @param rates Named numbers: the machine's `flops` a second, the bytes a second that it can `read`
#'   and `copy` in, and the seconds of a round `trip`.
#' @param pass `NULL` for the fastest that a launch's work is likely to be, or its known seconds.
#' @noRd
job_seconds <- function(cost, rates, pass = NULL) {
  pass <- pass %||% max(cost$flops / rates[["flops"]], cost$bytes / rates[["read"]])
  cost$bytes / rates[["copy"]] + cost$setup / rates[["flops"]] +
    cost$launches * (rates[["trip"]] + pass)
}

#' A job's seconds on the CPU back end
#'
#' @inheritParams job_seconds
#' @param threads A whole number.
#' @noRd
cpu_seconds <- function(cost, threads, pass = NULL) {
  job_seconds(cost, pass = pass, c(
    # A fast core's vectors hold at least 4 numbers.
    flops = threads * fast_core[["flops"]] * min(.Call(ffi_vector_width) / 4, 1),
    read = min(threads * fast_core[["bytes"]], host_rates[["read"]]),
    copy = if (cost$launches > 1) host_rates[["copy"]] else Inf, trip = 0
  ))
}

#' The seconds of one of a regression's passes on the CPU, timed once in a process
#'
#' @inheritParams cpu_seconds
#' @noRd
timed_cpu_pass <- function(cost, threads) {
  data <- cost$data
  key <- paste(cost$kernels, data$rows, length(data$sparse$row), threads)
  remembered("cpu_passes", key, {
    request <- list(first = 0, rows = data$rows, batch = cost$chains, seconds = 2e-3)
    # The first two calls lay the data out.
    stats::median(.Call(ffi_time_rows, data, request, list(threads = threads))$seconds[-(1:2)])
  })
}

#' A job's seconds on a GPU that is running and has the kernels
#'
#' @inheritParams cpu_seconds
#' @param device A result of `chosen_gpu()`; or `NULL` for a GPU of boundless speed, which leaves
#'   the upload and the round trips.
#' @noRd
gpu_seconds <- function(cost, device = NULL, threads = 1) {
  trip <- round_trip_seconds[[if (is.null(cost$data$sparse)) "dense" else "sparse"]]
  link <- c(copy = gpu_guess[["upload"]], trip = trip)
  if (is.null(device)) {
    return(job_seconds(cost, c(link, flops = Inf), pass = 0))
  }
  found <- device_at(device$ids)
  units <- found$compute_units
  # Kernels reach about half of the peak, and so one operation for each of its multiply-adds.
  flops <- if (is_computing_chip(found)) {
    units * gpu_guess[["unit_products"]]
  } else {
    # A device that cannot be measured meets its failure in the job, which then moves to the CPU.
    tryCatch(product_rate(found, device$precision), clbayes_error = function(error) Inf)
  }
  read <- if (found$shared) gpu_guess[["shared_bytes"]] else units * gpu_guess[["unit_bytes"]]
  if (!is_single(device)) {
    return(job_seconds(cost, c(link, flops = flops, read = read)))
  }
  # In single precision the set-up stays on the CPU.
  cpu_seconds(replace(cost, "launches", min(cost$launches, setup_passes)), threads) +
    job_seconds(replace(cost, "setup", 0), c(link, flops = flops, read = 2 * read))
}
