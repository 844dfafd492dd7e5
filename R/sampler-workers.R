#' Chains and folds on other processes and machines
#'
#' If the future package has a plan other than `sequential`, each chain of a fit, and each fold of
#' [kfold()][kfold.clbayes_fit], runs as a future. The workers need this package installed.
#'
#' Each worker picks its own device, by its own default, unless the call names one. On the same
#' device a seed gives the same draws as a local run. For that, every worker repeats the warm-up of
#' all chains, which is short, and then draws its own. On one machine the plan seldom helps: a local
#' run already serves all chains with one pass over the data.
#'
#' A fit stays in this process if `options(clbayes.future = FALSE)` is set, if it has a
#' `checkpoint`, or if its data is a [device_matrix()].
#'
#' When a worker dies, the fit ends with an error of class `clbayes_worker_failed`. The chains that
#' did finish are in that condition's `fit`, and `finished_chains()` returns them too.
#'
#' @returns `finished_chains()` gives the fit of the chains that finished in the last call that lost
#'   a worker, or `NULL`.
#' @examples
#' finished_chains()
#' @aliases workers
#' @export
finished_chains <- function() state$finished_chains

has_workers <- function() {
  isNamespaceLoaded("future") && !isFALSE(getOption("clbayes.future")) &&
    !inherits(future::plan(), "sequential")
}

holds_device_memory <- function(x) {
  if (is.list(x)) any(vapply(x, holds_device_memory, NA)) else typeof(x) == "externalptr"
}

#' Call a function of the package on each item, as futures
#'
#' @param items A list or vector.
#' @param work A function of an item and `shared`.
#' @param shared Plain data.
#' @returns A list with, for each item, the result, or the condition if its worker was lost. An
#'   error of `work` itself is raised.
#' @noRd
map_on_workers <- function(items, work, shared) {
  before <- options(future.globals.maxSize = Inf)
  on.exit(options(before))
  start <- function(item) {
    future::future(quote(work(item, shared)),
      substitute = FALSE, globals = list(work = work, item = item, shared = shared), seed = NULL
    )
  }
  started <- lapply(items, function(item) tryCatch(start(item), FutureError = identity))
  lapply(started, function(one) {
    if (inherits(one, "condition")) one else tryCatch(future::value(one), FutureError = identity)
  })
}

#' Draw one chain; a worker calls this
#'
#' @param chain A number.
#' @param job The list that `run_sampler()` makes, with `attempts`.
#' @noRd
run_one_chain <- function(chain, job) {
  run_job_here(job, function(device) list(only_chain = chain, attempts = job$attempts))
}

#' Run a sampling job with a future for each chain
#'
#' @inheritParams run_job_here
#' @returns As `run_sampler()`. If workers were lost, `lost` says how.
#' @noRd
run_on_workers <- function(job) {
  job$progress <- FALSE
  job$attempts <- 0
  repeat {
    # A local run takes the draws of all chains again if any one was rough.
    job$attempts <- job$attempts + 1
    results <- map_on_workers(seq_len(job$control$chains), run_one_chain, job)
    lost <- vapply(results, inherits, NA, "condition")
    if (any(lost) || !any(vapply(results, `[[`, NA, "rough"))) break
  }
  loss <- if (any(lost)) list(chains = which(lost), cause = conditionMessage(results[lost][[1]]))
  if (all(lost)) abort_lost_chains(loss, NULL)
  result <- join_chains(results[!lost])
  if (any(lost)) result$state <- NULL
  c(result, list(lost = loss))
}

#' One result from those of single chains
#'
#' @param results A list of results of `run_one_chain()`.
#' @noRd
join_chains <- function(results) {
  each <- function(...) lapply(results, function(result) result[[c(...)]])
  joined <- results[[1]]
  joined$control$chains <- as.double(length(results))
  for (name in c("draws", "effects")) joined[[name]] <- bind_draws(each(name), 2)
  for (name in names(joined$sampler)) joined$sampler[[name]] <- bind_draws(each("sampler", name), 2)
  joined[c("effect_mean", "effect_sd")] <- pool_moments(
    each("effect_mean"), each("effect_sd"), rep(joined$control$draws, length(results))
  )
  for (name in c("longest_stall", "passes", "seconds")) joined[[name]] <- Reduce(pmax, each(name))
  for (name in c("streams", "positions")) joined$state[[name]] <- unlist(each("state", name))
  joined$rounding_error <- worst_rounding(results)
  # No one device's tuning suits all these positions.
  if (length(unique(lapply(each("device"), state_origin))) > 1) {
    labels <- unique(vapply(each("device"), format, ""))
    joined$mixed <- list(origin = "several workers", device_label = paste(labels, collapse = "; "))
  }
  joined
}

#' Raise the error for lost workers
#'
#' @param loss A list of the lost `chains` and the first `cause`.
#' @param fit The fit of the other chains, or `NULL`.
#' @noRd
abort_lost_chains <- function(loss, fit) {
  state$finished_chains <- fit
  message <- format_lines(c(
    "A worker died or could not be reached, and these chains are lost: {loss$chains}.",
    if (!is.null(fit)) "{.fn finished_chains} returns the fit of the others.",
    "Set {.fn future::plan} again before the next fit. The cause: {loss$cause}"
  ), environment())
  stop(errorCondition(message, fit = fit, class = c("clbayes_worker_failed", "clbayes_error")))
}
