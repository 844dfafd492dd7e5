#' Run the sampler for a Gaussian process
#'
#' @inheritParams gp_rows
#' @param options A result of `sampling_options()`.
#' @returns A result of `run_sampler()`, with the coefficients first and in the data's units.
#' @noRd
sample_gp <- function(model, options) {
  basis <- mean_basis(model)
  priors <- hyperparameter_priors(model)
  constant <- all(priors$kind == "constant")
  inputs <- list(
    data = gp_data(model, basis$sides), priors = priors, mean_prior = basis$prior,
    starts = gp_starts(model, basis$spread), constant = constant
  )
  work <- if (constant) 2 else options$chains * options$draws + 400
  if (!has_workers() || constant) {
    options$device <- run_gp(model, options$device, options$cores, work, 3, identity)
  }
  cost <- gp_cost(model, work)
  result <- if (constant) {
    run_job_here(c(list(entry = call_fit_gp, inputs = inputs, cost = cost), options))
  } else {
    run_sampler(call_fit_gp, inputs, options, cost)
  }
  draws <- matrix(result$draws, ncol = dim(result$draws)[3])
  own <- seq_along(priors$kind)
  warn_of_noise(draws[, 1], draws[, length(own)])
  coefficients <- basis$centre + basis$map %*% complete_coefficients(draws, inputs, result)
  draws <- cbind(t(coefficients), draws[, own, drop = FALSE])
  result$draws <- array(draws, c(dim(result$draws)[1:2], ncol(draws)))
  result
}

call_fit_gp <- function(inputs, control, placement) {
  .Call(ffi_fit_gp, inputs$data, inputs, control, placement)
}

#' The draws of the mean's coefficients, with those that an older checkpoint left out
#'
#' @param draws A matrix of draws x C's variables.
#' @param inputs The list that `sample_gp()` makes.
#' @param result A result of `run_sampler()`.
#' @returns A matrix of coefficients x draws.
#' @noRd
complete_coefficients <- function(draws, inputs, result) {
  absent <- which(is.na(rowSums(draws)))
  if (length(absent) > 0) {
    inputs$draws <- t(draws[absent, , drop = FALSE])
    placement <- device_placement(result$device)
    draws[absent, ] <- t(.Call(ffi_gp_coefficients, inputs$data, inputs, result$control, placement))
  }
  t(draws[, -seq_along(inputs$priors$kind), drop = FALSE])
}

gp_cost <- function(model, factorisations) {
  job_cost(factorisations * model$rows^2 * (2 / 3 * model$rows + formula_flops))
}

gp_data <- function(model, sides) {
  list(kernel = model$kernel, ard = model$ard, points = model$points, sides = sides)
}

#' Choose a device for some work on a Gaussian process, see that it has room, and run it there
#'
#' @inheritParams gp_rows
#' @param device,cores What the user gave.
#' @param factorisations A number: the work, in Cholesky factorisations of the covariance.
#' @param squares A number: the memory, in matrices of that size.
#' @param work A function of a concrete device.
#' @returns What `work` does.
#' @noRd
run_gp <- function(model, device, cores, factorisations, squares, work) {
  run_placed(device, gp_cost(model, factorisations), cores = cores, function(device) {
    check_gp_capacity(model$rows, 8 * squares * model$rows^2, device)
    work(device)
  })
}

#' Refuse a Gaussian process that a device cannot hold
#'
#' @param size A count of rows.
#' @param bytes A number: the most that the work needs.
#' @param device A concrete device.
#' @noRd
check_gp_capacity <- function(size, bytes, device) {
  on_host <- device$kind == "cpu"
  if (on_host && bytes < 2e8) {
    return(invisible())
  }
  capacity <- if (on_host) free_host_bytes() else device_memory(device)$budget
  if (bytes > capacity) {
    abort(c(
      paste(
        "A Gaussian process of {format(size, big.mark = ',', scientific = FALSE)} rows needs",
        "{signif(bytes / 1e9, 3)} GB, but {format(device)} has {signif(capacity / 1e9, 3)} GB."
      ),
      "Use fewer rows or a larger device, or fit a spline with {.fn fit_glm}."
    ), if (on_host) "no_host_memory" else "no_device_memory")
  }
}

warn_of_noise <- function(magnitude, sigma) {
  if (stats::median(sigma / magnitude) < 2e-5) {
    warn(c(
      "The data have almost no noise, so a jitter of 1e-10 * magnitude^2 stands in for sigma^2.",
      "To choose the noise, give {.arg prior_aux} a {.fn constant} above magnitude / 10000."
    ), "noise_free")
  }
}

#' Hyperparameters that span the search for the modes, as src/model/gp/posterior.h describes
#'
#' @inheritParams gp_scales
#' @param spread A number: the size of what the process and the noise have to explain.
#' @returns A matrix with a column for each set of hyperparameters.
#' @noRd
gp_starts <- function(model, spread) {
  scales <- model$priors$scales
  shares <- exp(seq(0, log(scales$spacing[1] / scales$extent[1]), length.out = 6))
  grid <- expand.grid(share = shares, noise = c(0.15, 0.7))
  starts <- rbind(spread, outer(scales$extent, grid$share), spread * grid$noise)
  prior <- hyperparameter_priors(model)
  typical <- ifelse(prior$kind == "inv_gamma", prior$scale / prior$df, prior$scale)
  typical <- ifelse(prior$location > 0, prior$location, typical)
  cbind(starts, ifelse(prior$kind == "flat", starts[, 1], typical))
}
