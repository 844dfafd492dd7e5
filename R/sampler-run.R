#' Run the sampler here, from a checkpoint, or on the workers of a future plan
#'
#' @param entry A function of the package that takes `inputs`, a control list and a placement, and
#'   makes the `.Call`.
#' @param inputs A list: all that the posterior depends on.
#' @param options A result of `sampling_options()`.
#' @param cost A result of `job_cost()`, for `"auto"`.
#' @param divisible A flag: whether `inputs$data` is a regression's, whose rows devices can share.
#' @param single A flag: whether the job has a form in single precision.
#' @returns The C code's result, with the `device` that ran it and the `control` that it ran under.
#' @noRd
run_sampler <- function(entry, inputs, options, cost = job_cost(0), divisible = FALSE,
                        single = FALSE) {
  job <- list(
    entry = entry, inputs = inputs, control = options$control, cost = cost,
    device = options$device, cores = options$cores, progress = options$progress,
    divisible = divisible, single = single
  )
  checkpoint <- options$checkpoint
  if (is_continuation(checkpoint)) {
    run_job_here(job, function(device) continuation_control(checkpoint, device))
  } else if (!is.null(checkpoint)) {
    job$watch <- options$watch
    run_with_checkpoint(job, checkpoint, options$seed_given)
  } else if (has_workers() && !holds_device_memory(inputs)) {
    run_on_workers(job)
  } else {
    run_job_here(job)
  }
}

#' Run a sampling job in this process
#'
#' @param job The list that `run_sampler()` makes.
#' @param more A function of the chosen device that gives further elements of the control list.
#' @inherit run_sampler return
#' @noRd
run_job_here <- function(job, more = function(device) NULL) {
  divisible <- isTRUE(job$divisible)
  single <- isTRUE(job$single)
  cost <- replace(job$cost, c("data", "chains"), list(
    if (divisible) job$inputs$data, job$control$chains
  ))
  run <- function(device) {
    control <- c(job$control, more(device))
    result <- with_history(device, cost$kernels, {
      with_progress(job$progress, job$entry(job$inputs, control, device_placement(device)))
    })
    if (device$automatic && rounds_too_much(result)) {
      abort(rounding_lines(result)[1], "rounding")
    }
    c(result, list(device = device, control = job$control))
  }
  run_placed(job$device, cost, run, job$cores, divisible, single, single, earlier = job$split)
}

#' What a stored sampler state depends on, beside the model
#'
#' @param device A concrete device.
#' @returns A string.
#' @noRd
state_origin <- function(device) {
  origin <- paste(getNamespaceVersion("clbayes"), device$kind, device$name, R.version$platform)
  paste(c(origin, if (has_single(device)) "single", device$split$rows), collapse = " ")
}

#' Join arrays of iterations x chains (x parameters)
#'
#' @param arrays A list of arrays, or of matrices.
#' @param along 1 to join iterations, 2 to join chains.
#' @noRd
bind_draws <- function(arrays, along) {
  order <- c(seq_along(dim(arrays[[1]]))[-along], along)
  size <- dim(arrays[[1]])[order]
  size[length(size)] <- sum(vapply(arrays, function(x) dim(x)[along], 0L))
  aperm(array(unlist(lapply(arrays, aperm, order), use.names = FALSE), size), order(order))
}

#' The mean and standard deviation of several sets of draws together
#'
#' @param means,sds Lists of numeric vectors, one for each set.
#' @param counts Numbers of draws.
#' @returns `list(mean, sd)`.
#' @noRd
pool_moments <- function(means, sds, counts) {
  mean <- Reduce(`+`, Map(`*`, means, counts / sum(counts)))
  squares <- function(own, sd, count) {
    count * (own - mean)^2 + if (count > 1) (count - 1) * sd^2 else 0
  }
  list(mean = mean, sd = sqrt(Reduce(`+`, Map(squares, means, sds, counts)) / (sum(counts) - 1)))
}
