#' Add draws to a finished fit
#'
#' The chains go on from where they stopped, with no new warm-up. On another kind of device, or
#' under another version of the package, they may have to warm up again first.
#'
#' The fit's call is run again. A fit of [fit_glm()] uses the data that it kept. Other fits, and
#' those made with `keep_data = FALSE`, need their inputs under the same names as before; if these
#' have changed, that is an error.
#'
#' @param fit A [clbayes_fit].
#' @param draws A whole number: the draws to add to each chain.
#' @param device,cores,refresh As in [sampling_options]. By default, as in the fit's call.
#' @returns The fit, with the earlier draws followed by the new ones.
#' @examples
#' fit <- fit_glm(dist ~ speed, cars, draws = 500, device = cpu())
#' dim(as.array(add_draws(fit, 1500)))
#' @export
add_draws <- function(fit, draws = 1000, device = NULL, cores = NULL, refresh = NULL) {
  run <- check_fit(fit)$run
  if (is.null(run$state)) abort("This fit has no free parameter, or lost chains. Fit it again.")
  changes <- list(
    draws = check_count(draws), device = device, cores = cores, refresh = refresh,
    chains = run$control$chains, seed = run$control$seed,
    checkpoint = structure(run[c("state", "origin")], class = "clbayes_continuation")
  )
  if (!is.null(fit$effects)) {
    changes$effect_draws <- ceiling(run$control$effect_draws * draws / run$control$draws)
  }
  call <- do.call(stats::update, c(list(fit), Filter(Negate(is.null), changes), evaluate = FALSE))
  if (!is.null(call$formula) && !is.null(fit$data$columns)) {
    call$data <- stored_data_frame(fit, all_rows = TRUE)
  }
  more <- suppressWarnings(
    eval(call, refit_environment(fit, call, parent.frame())),
    classes = "clbayes_warning"
  )
  if (!identical(dimnames(more$draws), dimnames(fit$draws)) ||
    !isTRUE(all.equal(more$model[c("columns", "priors")], fit$model[c("columns", "priors")]))) {
    abort("The data or the model have changed since the fit. Restore them, or fit afresh.")
  }
  fit <- append_fit(fit, more)
  warn_of_sampling(fit)
  fit
}

#' The elements of the control list that make a run go on from a finished one
#'
#' @param continuation A list of the earlier `state` and its `origin`.
#' @param device The concrete device of the new run.
#' @noRd
continuation_control <- function(continuation, device) {
  list(
    state = continuation$state, attempts = 1,
    may_retune = as.double(!identical(continuation$origin, state_origin(device)))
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
