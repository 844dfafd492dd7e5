#' Add draws to a finished fit
#'
#' The chains go on from where they stopped, with no new warm-up. On another kind of device, or
#' under another version of the package, they may have to warm up again first.
#'
#' A regression or a Gaussian process uses the model and the data that it kept. For a fit of
#' [fit_density()], or one made with `keep_data = FALSE`, the call is run again. It then needs its
#' inputs under the same names as before; if these have changed, that is an error.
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
  run <- check_fit(fit)$run
  if (is.null(run$state)) abort("This fit has no free parameter, or lost chains. Fit it again.")
  same_session <- identical(run$session, session_id())
  changes <- list(
    draws = check_count(draws), device = device, chains = run$control$chains,
    cores = cores %||% if (same_session) run$device$threads, seed = run$control$seed,
    refresh = refresh %||% if (!run$progress) 0,
    checkpoint = structure(run[c("state", "origin")], class = "clbayes_continuation")
  )
  effect_draws <- ceiling(run$control$effect_draws * draws / run$control$draws)
  caller <- parent.frame()
  more <- suppressWarnings(classes = "clbayes_warning", {
    if (is.null(fit$data)) {
      if (!is.null(fit$effects)) changes$effect_draws <- effect_draws
      call_again(fit, changes, caller)
    } else {
      sample_again(fit, do.call(sampling_options, changes), effect_draws)
    }
  })
  fit <- append_fit(fit, more)
  warn_of_sampling(fit)
  fit
}

#' More draws from the model and the data that a fit kept
#'
#' @inheritParams add_draws
#' @param options A result of `sampling_options()`.
#' @param effect_draws A count.
#' @returns A fit of the new draws.
#' @noRd
sample_again <- function(fit, options, effect_draws) {
  changed <- list(draws = options$control$draws, effect_draws = as.double(effect_draws))
  options$control <- utils::modifyList(fit$run$control, changed)
  check_draws_fit(options$control, nrow(fit$statistics), length(fit$effects$mean))
  if (!inherits(fit, "clbayes_gp")) {
    return(refit_rows(fit, glm_rows(fit, needs = "response"), options))
  }
  started <- now()
  options$device <- later_device(fit, NULL, options$device)
  result <- sample_gp(fit$model, options)
  new_fit(result, rownames(fit$statistics), options, result$device, fit$call, NULL, started)
}

#' More draws from a fit's call, if its inputs are as they were
#'
#' @inheritParams add_draws
#' @param changes A list of arguments, in which `NULL` leaves the call's own.
#' @param caller An environment.
#' @returns A fit of the new draws.
#' @noRd
call_again <- function(fit, changes, caller) {
  call <- do.call(stats::update, c(list(fit), Filter(Negate(is.null), changes), evaluate = FALSE))
  more <- eval(call, refit_environment(fit, call, caller))
  same <- function(old, new) isTRUE(all.equal(old, new, tolerance = 1e-10))
  parts <- c("family", "columns", "priors", "prior_only")
  if (!identical(dimnames(more$draws), dimnames(fit$draws)) ||
    !same(fit$model[parts], more$model[parts]) ||
    !all(unlist(Map(same, fit$run$sketch, more$run$sketch[names(fit$run$sketch)])))) {
    abort("The data or the model have changed since the fit. Restore them, or fit afresh.")
  }
  more
}

#' A few numbers by which to notice other data, for a fit that does not keep its own
#'
#' Unlike a hash, they can be compared in spite of rounding. A dense column is only sampled, because
#' the model holds its mean and spread.
#'
#' @param inputs A result of `formula_inputs()`, or its like.
#' @returns A named list of numbers.
#' @noRd
sketch_inputs <- function(inputs) {
  weigh <- function(x) sum(as.double(x) * (2 + sin(seq_along(x))))
  rows <- inputs$design$rows
  spaced <- unique(round(seq(1, rows, length.out = min(rows, 1000))))
  sampled <- function(x) weigh(if (is.matrix(x)) x[spaced, ] else .subset(x, spaced))
  dense <- inputs$design$dense
  sparse <- bind_sparse(list(inputs$design$sparse, inputs$effects))
  vectors <- c(inputs$response[c("y", "trials", "weights")], list(offset = inputs$offset))
  names(vectors) <- c("y", "trials", "weights", "offset")
  c(lapply(vectors, function(x) weigh(unlist(x))), list(
    dense = weigh(vapply(if (is.list(dense)) dense else list(dense), sampled, 0)),
    sparse_rows = weigh(sparse$row), sparse_values = weigh(sparse$value)
  ))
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
