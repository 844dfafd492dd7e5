# What a job costs on the CPU and on a GPU, for "auto": see docs/internals/placement.md.

# A fast core: multiply-adds and bytes a second, and the seconds for a formula and a sparse entry.
fast_core <- c(products = 3e10, bytes = 1.5e10, formula = 1.2e-9, entry = 4e-10)

# Bytes a second: the most that a host's cores read together, and their copying of the data.
host_rates <- c(read = 1.5e11, copy = 5e9)

# What OpenCL does not tell: bytes a second for each compute unit, from memory that the host shares,
# and of an upload; and the multiply-adds of each unit of a chip that is made for computing.
gpu_rates <- c(unit_bytes = 1.2e10, shared_bytes = 5e10, upload = 1e10, unit_products = 1e11)

# Sparse columns take further launches.
round_trip_seconds <- c(dense = 2.5e-5, sparse = 4.5e-5)

# What finding the mode takes, in passes with all chains.
setup_passes <- 4

# How many times slower than the estimate a CPU may be, and the seconds that a GPU must save.
slowest_cpu <- 8
least_gain <- 0.01

#' The part of a job that depends on where it runs
#'
#' @param seconds A number: one pass's arithmetic on one fast core.
#' @param passes A number; each is a round trip to a device.
#' @param bytes A number: the data, which is copied once and read in each pass.
#' @param setup A number: further seconds of arithmetic on one fast core.
#' @param kernels `NULL`, or a string that is the same for jobs that use the same kernels.
#' @param chains `NULL`, or the number of parameter vectors in a regression's pass.
#' @returns A list of these. If a regression's `data` is added to it, its pass may be timed.
#' @noRd
job_cost <- function(seconds, passes = 1, bytes = 0, setup = 0, kernels = NULL, chains = NULL) {
  list(
    seconds = seconds, passes = passes, bytes = bytes, setup = setup, kernels = kernels,
    chains = chains
  )
}

#' @param cost A result of `job_cost()`, or a number: the whole job's seconds on one core.
#' @returns A result of `job_cost()`.
#' @noRd
as_job_cost <- function(cost) if (is.list(cost)) cost else job_cost(cost)

#' @param data The data list that the C code reads.
#' @returns A whole number.
#' @noRd
predictor_count <- function(data) if (data$family == "categorical") data$classes - 1 else 1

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
  rows <- as.double(data$rows)
  columns <- length(data$centre)
  entries <- length(data$sparse$row)
  predictors <- predictor_count(data)
  one_output <- rows * (2 * columns / fast_core[["products"]] + fast_core[["formula"]]) +
    entries * fast_core[["entry"]]
  # Newton's method takes a few Gram matrices for each pair of predictors.
  grams <- if (data$family == "gaussian_identity") 2 else 2 * predictors * (predictors + 1)
  job_cost(
    seconds = one_output * predictors * options$chains,
    passes = setup_passes + expected_passes(data, model, options),
    bytes = 8 * rows * (columns + 1) + 4 * entries + 8 * length(data$sparse$value),
    setup = grams * rows * columns^2 / fast_core[["products"]],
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
  if (data$family != "gaussian_identity") {
    return(passes)
  }
  # A linear model needs only its cross products, of which crossed factors can have as many as rows.
  levels <- vapply(model$groups, function(term) length(term$levels), 0)
  is_wide <- length(model$columns$names) - length(data$centre) > 400
  pairs <- if (is_wide) Inf else (sum(levels)^2 - sum(levels^2)) / 2
  passes * min(pairs / data$rows, 1)
}

#' Whether a job could be long enough for any GPU to save time
#'
#' @inheritParams cpu_seconds
#' @noRd
is_worth_weighing <- function(cost, threads) {
  isTRUE(slowest_cpu * cpu_seconds(cost, threads) > least_gain + traffic_seconds(cost))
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
  if (in_doubt && cost$passes >= 200 && !is.null(cost$data)) {
    return(cpu_seconds(cost, threads, timed_cpu_pass(cost, threads)) > seconds)
  }
  fastest > seconds
}

#' A job's seconds on the CPU back end
#'
#' @param cost A result of `job_cost()`.
#' @param threads A whole number.
#' @param pass `NULL` for the fastest that a pass is likely to be, or its measured seconds.
#' @noRd
cpu_seconds <- function(cost, threads, pass = NULL) {
  reading <- cost$bytes / min(threads * fast_core[["bytes"]], host_rates[["read"]])
  # A fast core's vectors hold at least 4 numbers.
  arithmetic <- cost$seconds / threads * max(4 / .Call(ffi_vector_width), 1)
  cost$bytes / host_rates[["copy"]] + cost$setup / threads +
    cost$passes * (pass %||% max(arithmetic, reading))
}

#' The seconds of one of a regression's passes on the CPU, timed once in a process
#'
#' @inheritParams cpu_seconds
#' @noRd
timed_cpu_pass <- function(cost, threads) {
  data <- cost$data
  key <- paste(cost$kernels, data$rows, length(data$sparse$row), threads)
  if (is.null(state$cpu_passes[[key]])) {
    calls <- min(max(2e-3 / (cost$seconds / threads), 3), 20) %/% 1
    request <- list(batch = cost$chains, gradients = 2 + calls, curvatures = 0)
    run <- .Call(ffi_time_pass, data, plain_parameters(data, cost$chains), request, list(
      threads = threads
    ))
    # The first two calls lay the data out.
    seconds <- stats::median(run$gradient_seconds[-(1:2)])
    state$cpu_passes <- replace(as.list(state$cpu_passes), key, seconds)
  }
  state$cpu_passes[[key]]
}

#' Parameters at which a pass is finite
#'
#' @inheritParams predictor_count
#' @param chains A whole number.
#' @returns A matrix with a column for each chain.
#' @noRd
plain_parameters <- function(data, chains) {
  coefficients <- c(0.5, double(length(data$centre) + (data$sparse$columns %||% 0)))
  auxiliaries <- if (data$family == "ordered_logistic") {
    data$classes - 1
  } else {
    as.double(grepl("^(gaussian|neg_binomial|gamma)", data$family))
  }
  one <- c(rep(coefficients, predictor_count(data)), seq_len(auxiliaries))
  matrix(one, length(one), chains)
}

#' A job's seconds on a GPU of boundless speed: its upload and its round trips
#'
#' @inheritParams cpu_seconds
#' @noRd
traffic_seconds <- function(cost) {
  trip <- round_trip_seconds[[if (is.null(cost$data$sparse)) "dense" else "sparse"]]
  cost$bytes / gpu_rates[["upload"]] + cost$passes * trip
}

#' A job's seconds on a GPU that is running and has the kernels
#'
#' @inheritParams cpu_seconds
#' @param device A result of `chosen_gpu()`.
#' @noRd
gpu_seconds <- function(cost, device, threads) {
  found <- device_at(device$ids)
  units <- found$compute_units
  products <- if (is_computing_chip(found)) {
    units * gpu_rates[["unit_products"]]
  } else {
    # A device that cannot be measured meets its failure in the job, which then moves to the CPU.
    tryCatch(product_rate(found, device$precision), clbayes_error = function(error) Inf)
  }
  slowness <- fast_core[["products"]] / (products / 2) # kernels reach about half of the peak
  rate <- if (found$shared) gpu_rates[["shared_bytes"]] else units * gpu_rates[["unit_bytes"]]
  reading <- cost$bytes / rate / if (is_single(device)) 2 else 1
  # In single precision the set-up stays on the CPU.
  setup <- if (is_single(device)) {
    cpu_seconds(replace(cost, "passes", min(cost$passes, setup_passes)), threads)
  } else {
    slowness * cost$setup
  }
  traffic_seconds(cost) + setup + cost$passes * max(slowness * cost$seconds, reading)
}
