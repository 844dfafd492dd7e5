#' Add draws to a finished fit
#'
#' The chains go on from where they stopped, with no new warm-up. On another kind of device, or
#' under another version of the package, they may have to warm up again first.
#'
#' A regression or a Gaussian process uses the model and the data that it kept. For a fit of
#' [fit_density()], or one made with `keep_data = FALSE`, the call is run again. It then needs its
#' inputs under the same names as before; if these have changed, that is an error. The priors and
#' the meaning of the weights are always those that the fit stored.
#'
#' @param fit A [clbayes_fit].
#' @param draws A whole number: the draws to add to each chain.
#' @param device,cores,refresh As in [sampling_options]. By default they are the fit's; in a later R
#'   session, the device and the cores are that session's defaults.
#' @returns The fit, with the earlier draws followed by the new ones.
#' @examples
#' fit <- fit_glm(dist ~ speed, cars, draws = 500, device = cpu())
#' dim(as.array(add_draws(fit, 1500)))
#' @export
add_draws <- function(fit, draws = 1000, device = NULL, cores = NULL, refresh = NULL) {
  fit <- check_fit(fit)
  run <- fit$run
  if (is.null(run$state)) abort("This fit has no free parameter, or lost chains. Fit it again.")
  same_session <- identical(run$session, session_id())
  changes <- list(
    draws = check_count(draws), device = device, chains = run$control$chains,
    cores = cores %||% if (same_session) run$device$threads, seed = run$control$seed,
    refresh = refresh %||% if (!run$progress) 0,
    # An environment, so that the call does not spell out the fit in a traceback.
    checkpoint = structure(list2env(list(fit = fit)), class = "clbayes_continuation")
  )
  caller <- parent.frame()
  more <- suppressWarnings(classes = "clbayes_warning", {
    if (is.null(fit$data)) {
      call_again(fit, changes, caller)
    } else {
      sample_again(fit, continued_options(do.call(sampling_options, changes)))
    }
  })
  fit <- append_fit(fit, more)
  warn_of_sampling(fit)
  fit
}

#' Is this what `add_draws()` passes as the `checkpoint`, with the earlier `fit`?
#'
#' @param checkpoint Anything.
#' @noRd
is_continuation <- function(checkpoint) inherits(checkpoint, "clbayes_continuation")

#' The options of a continuation, with the earlier fit's settings of the sampler
#'
#' @param options A result of `sampling_options()`.
#' @noRd
continued_options <- function(options) {
  fit <- options$checkpoint$fit
  control <- fit$run$control
  control$effect_draws <- ceiling(control$effect_draws * options$control$draws / control$draws)
  control$draws <- options$control$draws
  check_draws_fit(control, nrow(fit$statistics), length(fit$effects$mean))
  replace(options, "control", list(control))
}

#' More draws from the model and the data that a fit kept
#'
#' @inheritParams add_draws
#' @param options A result of `continued_options()`.
#' @returns A fit of the new draws.
#' @noRd
sample_again <- function(fit, options) {
  if (!inherits(fit, "clbayes_gp")) {
    return(refit_rows(fit, glm_rows(fit, needs = "response"), options))
  }
  started <- now()
  options$device <- later_device(fit, NULL, options$device)
  result <- sample_gp(fit$model, options)
  new_fit(result, rownames(fit$statistics), options, result$device, fit$call, NULL, started)
}

#' More draws from a fit's call, which ends in `continue_on_inputs()` or `continue_density()`
#'
#' @inheritParams add_draws
#' @param changes A list of arguments, in which `NULL` leaves the call's own.
#' @param caller An environment.
#' @returns A fit of the new draws.
#' @noRd
call_again <- function(fit, changes, caller) {
  call <- do.call(stats::update, c(list(fit), Filter(Negate(is.null), changes), evaluate = FALSE))
  call <- call[!names(call) %in% c("prior", "prior_intercept", "prior_aux", "prior_covariance")]
  if (!is.null(call[["weights_are"]])) call$weights_are <- fit$model[["weights_are"]]
  eval(call, refit_environment(fit, call, caller))
}

#' More draws of a regression's stored model, on inputs that its call has made again
#'
#' @inheritParams fit_inputs
#' @returns A fit of the new draws.
#' @noRd
continue_on_inputs <- function(inputs, prior_only, options) {
  fit <- options$checkpoint$fit
  model <- fit$model
  options$sketch <- sketch_inputs(inputs)
  names <- inputs$model$columns$names
  same <- c(
    identical(inputs$model$family$key, model$family$key), prior_only == model$prior_only,
    inputs$model$intercept == (model$intercept || is_ordinal(model)),
    length(names) == length(model$columns$kept),
    identical(names[model$columns$kept], model$columns$names)
  )
  if (!all(same) || !matches_sketch(fit, inputs, options$sketch)) refuse_continuation()
  inputs$design <- keep_design_columns(inputs$design, model$columns$kept)
  inputs$response <- read_weights(inputs$response, model)
  refit_rows(fit, inputs, continued_options(options))
}

#' The options under which a density's fit goes on; an error if the density has changed
#'
#' @inheritParams continued_options
#' @param watch A result of `watch_density()`.
#' @param probe Numbers: the value and the gradient near the start.
#' @param names A character vector of parameters.
#' @param bounds A result of `parameter_bounds()`.
#' @noRd
continue_density <- function(options, watch, probe, names, bounds) {
  fit <- options$checkpoint$fit
  sketch <- fit$run$sketch
  if (!identical(names, rownames(fit$statistics)) || !nearly_equal(sketch$probe, probe)) {
    refuse_continuation()
  }
  x <- aperm(fit$draws, c(3, 1, 2))
  if (any(x < bounds$lower | x > bounds$upper)) refuse_continuation()
  change <- watch$change(sketch, fitted_points(fit, bounds), finished = TRUE)
  if (!is.null(change)) refuse_continuation(paste("`fn` is another function.", change))
  continued_options(options)
}

refuse_continuation <- function(detail = NULL) {
  abort(c(
    "The data or the model have changed since the fit. Restore them, or fit afresh.",
    if (!is.null(detail)) "{detail}"
  ))
}

nearly_equal <- function(old, new) isTRUE(all.equal(old, new, tolerance = 1e-10))

#' What a fit that does not keep its data holds to notice other data
#'
#' @param inputs A result of `formula_inputs()`, or its like.
#' @returns A list: `hash`, of every value on the host, and for a device matrix `sums`, a weighted
#'   sum of each column, which spares its download.
#' @noRd
sketch_inputs <- function(inputs) {
  x <- inputs$design$device_matrix
  response <- inputs$response
  list(
    hash = fingerprint(list(
      if (is.null(x)) inputs$moments[, "hash"], response$y, response$trials, response$weights,
      inputs$offset, inputs$effects$start, inputs$effects$row, inputs$effects$value
    )),
    sums = if (!is.null(x)) as.vector(crossprod(x, uneven_weights(nrow(x))))
  )
}

uneven_weights <- function(size) 2 + sin(seq_len(size))

#' Are these the inputs of a fit that kept no data?
#'
#' @inheritParams add_draws
#' @inheritParams sketch_inputs
#' @param sketch Their sketch.
#' @noRd
matches_sketch <- function(fit, inputs, sketch) {
  stored <- fit$run$sketch
  if (is.function(stored$matches)) {
    return(stored$matches(inputs))
  }
  stored$hash == sketch$hash && nearly_equal(stored$sums, sketch$sums)
}

#' The elements of the control list that make a run go on from a finished one
#'
#' @param continuation What `add_draws()` passes as the `checkpoint`.
#' @param device The concrete device of the new run.
#' @noRd
continuation_control <- function(continuation, device) {
  run <- continuation$fit$run
  list(
    state = run$state, attempts = 1, earlier_draws = as.double(dim(continuation$fit$draws)[1]),
    may_retune = as.double(!identical(run$origin, state_origin(device)))
  )
}

#' A fit with the draws of its continuation appended
#'
#' @param fit,more Fits of one model.
#' @noRd
append_fit <- function(fit, more) {
  counts <- c(dim(fit$draws)[1], dim(more$draws)[1])
  join <- function(earlier, later) bind_draws(list(earlier, later), 1)
  fit$draws <- structure(join(fit$draws, more$draws), dimnames = dimnames(fit$draws))
  fit$statistics <- draw_statistics(fit$draws)
  fit$sampler <- Map(join, fit$sampler, more$sampler)
  if (!is.null(fit$effects)) {
    both <- function(name) list(fit$effects[[name]], more$effects[[name]])
    totals <- counts * dim(fit$draws)[2]
    fit$effects[c("mean", "sd")] <- pool_moments(both("mean"), both("sd"), totals)
    fit$effects$draws <- bind_draws(both("draws"), 1)
    fit$effects$iterations <- c(fit$effects$iterations, counts[1] + more$effects$iterations)
  }
  run <- add_earlier_effort(more$run, fit$run)
  run$precision <- sampler_precision(run)
  run$longest_stall <- max(run$longest_stall, fit$run$longest_stall)
  run$control$draws <- as.double(sum(counts))
  run$control$effect_draws <- run$control$effect_draws + fit$run$control$effect_draws
  fit$run <- run
  fit
}
