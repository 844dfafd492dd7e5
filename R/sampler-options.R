#' Sampling options
#'
#' The arguments that every fitting function takes.
#'
#' @section Long fits:
#' With `checkpoint = "file"`, a fit that is stopped can go on: see [checkpoints]. [add_draws()]
#' lengthens a finished fit, and chains can run on other machines: see [workers].
#'
#' @section Arguments of rstanarm:
#' | argument | meaning here |
#' |---|---|
#' | `iter` | `draws` becomes `iter / 2`, or `iter - warmup` if `warmup` is a number |
#' | `control` | a list that may hold `adapt_delta` and `max_treedepth` |
#' | `algorithm = "sampling"` | the same as `"auto"` |
#' | `QR`, `sparse`, `mean_PPD`, `open_progress`, `show_messages`, `verbose` | not needed |
#' | `thin`, `init`, `init_r` | not used; a message says so |
#'
#' @section Warnings:
#' Each has the class `clbayes_warning` and one of its own.
#'
#' | class | given when |
#' |---|---|
#' | `clbayes_divergences` | a transition diverged |
#' | `clbayes_high_rhat` | a rank-normalised R-hat is above 1.01 |
#' | `clbayes_low_ess` | a bulk or tail effective sample size is below 100 per chain |
#' | `clbayes_tree_depth` | NUTS reached `max_treedepth` |
#' | `clbayes_second_mode` | the chains cannot move between all the modes that have mass |
#' | `clbayes_stalled_chain` | a chain rejected more than 50 proposals in a row |
#'
#' Group effects are left out of these checks. `summary(fit, pars = "varying")` diagnoses them.
#'
#' @param chains A whole number of Markov chains. All run in one pass over the data.
#' @param draws A whole number: the draws kept per chain.
#' @param warmup A whole number of warm-up iterations, or `"auto"` to stop when tuning has settled.
#' @param seed A whole number, or `NULL` to take one from R's generator, so that [set.seed()] works.
#'   On a given device a seed fixes the draws, whatever the number of threads. Where there is a
#'   GPU, `"auto"` may not take the same device each time.
#' @param cores A whole number of CPU threads, or `NULL` for the default of [cpu()].
#' @param adapt_delta A number between 0 and 1: the acceptance rate to tune for. `NULL` lets the
#'   sampler choose.
#' @param refresh `0` for silence. Otherwise long work shows a progress bar.
#' @param algorithm `"split_hmc"`, `"nuts"`, or `"auto"`, which starts with the first and changes to
#'   the second if the posterior is far from Gaussian. All are exact.
#' @param device Where to run: [cpu()], [opencl()], a [list of them][several_devices], `"auto"`, or
#'   `NULL` for the default of [set_device()]. `opencl` is another name for this argument.
#' @param ... `checkpoint`, `max_treedepth` (a whole number, for NUTS) and the arguments of
#'   rstanarm, as listed in [sampling_options]. Any other is an error.
#' @examples
#' fit_glm(dist ~ speed, cars, chains = 2, draws = 500, seed = 1, device = cpu())
#' @name sampling_options
NULL

#' Check the sampling options
#'
#' @inheritParams sampling_options
#' @returns A list: `chains`, `draws`, `device` (unresolved), `cores`, `progress` (a flag) and
#'   `control`, which the C code reads.
#' @noRd
sampling_options <- function(..., chains = 4, draws = 1000, warmup = "auto", seed = NULL,
                             cores = NULL, adapt_delta = NULL, refresh = NULL, algorithm = "auto",
                             device = NULL, checkpoint = NULL) {
  if (is.logical(refresh)) refresh <- as.double(refresh)
  progress <- is.null(refresh) || check_number(refresh) > 0
  extra <- stan_arguments(..., progress = progress)
  if (!is.null(device) && !is.null(extra$opencl)) {
    abort("Give {.arg device} or {.arg opencl}, not both: they are the same argument.")
  }
  automatic <- identical(warmup, "auto")
  if (!automatic) check_count(warmup)
  if (!is.null(extra$iter)) draws <- draws_from_iter(extra$iter, draws, if (!automatic) warmup)
  if (!is.null(cores)) check_count(cores)
  control <- list(
    chains = check_count(chains, max = 4096), draws = check_count(draws, max = 1e8),
    warmup = if (automatic) 0 else warmup,
    adapt_delta = check_adapt_delta(adapt_delta %||% extra$adapt_delta),
    max_treedepth = check_count(extra$max_treedepth %||% 10, max = 20, arg = "max_treedepth"),
    effect_draws = draws, seed = check_seed(seed) %||% sample.int(.Machine$integer.max, 1)
  )
  check_size(as.double(chains) * draws, "draws", "draws over all chains", "Ask for fewer.")
  list(
    chains = chains, draws = draws, device = device %||% extra$opencl, cores = cores,
    progress = progress, checkpoint = check_checkpoint(checkpoint), seed_given = !is.null(seed),
    control = c(lapply(control, as.double), algorithm = check_algorithm(algorithm))
  )
}

check_seed <- function(seed) {
  if (!is.null(seed)) check_count(seed, -.Machine$integer.max)
}

check_adapt_delta <- function(adapt_delta) {
  if (!is.null(adapt_delta) && (!is_number(adapt_delta) || adapt_delta <= 0 || adapt_delta >= 1)) {
    abort("{.arg adapt_delta} must be above 0 and below 1, not {describe(adapt_delta)}.")
  }
  adapt_delta %||% 0
}

check_algorithm <- function(algorithm) {
  is_one_of <- function(names) is.character(algorithm) && isTRUE(algorithm %in% names)
  if (is_one_of(c("optimizing", "meanfield", "fullrank"))) {
    abort("There is no approximate algorithm such as {.val {algorithm}}. Leave it out, to sample.")
  }
  if (is_one_of("sampling")) "auto" else check_choice(algorithm, c("auto", "split_hmc", "nuts"))
}

#' The draws that Stan's `iter` stands for
#'
#' @param iter,draws What the user gave.
#' @param warmup A count or `NULL`.
#' @noRd
draws_from_iter <- function(iter, draws, warmup) {
  if (!isTRUE(draws == 1000)) abort("Give {.arg draws} or {.arg iter}, not both.")
  kept <- check_count(iter, 2) - (warmup %||% (iter %/% 2))
  if (kept < 1) abort("{.arg iter} counts the warm-up too, so it must be above {warmup}.")
  kept
}

#' Read the arguments that scripts for rstanarm and brms pass
#'
#' @param ... What the fitting function did not take itself.
#' @param progress A flag: may messages be given?
#' @returns A list of `iter`, `opencl`, `adapt_delta` and `max_treedepth`, each possibly `NULL`.
#' @noRd
stan_arguments <- function(..., iter = NULL, opencl = NULL, control = NULL, max_treedepth = NULL,
                           thin = 1, init = NULL, init_r = NULL, QR = NULL, sparse = NULL,
                           mean_PPD = NULL, open_progress = NULL, show_messages = NULL,
                           verbose = NULL, progress) {
  check_dots_empty(...)
  settings <- c("adapt_delta", "max_treedepth")
  if (length(control) > 0 && (!is.list(control) || !all((names(control) %||% "") %in% settings))) {
    abort("{.arg control} must be a list of {.field {settings}}; the sampler tunes the rest.")
  }
  if (check_count(thin) > 1 && progress) {
    inform("{.arg thin} is not used: every draw is kept. Set {.arg draws} for fewer.", "unused")
  }
  if (!(is.null(init) && is.null(init_r)) && progress) {
    inform("{.arg init} and {.arg init_r} are not used: the sampler finds its own start.", "unused")
  }
  list(
    iter = iter, opencl = opencl, adapt_delta = control[["adapt_delta"]],
    max_treedepth = max_treedepth %||% control[["max_treedepth"]]
  )
}

#' The number of threads for work on the host
#'
#' @param options A result of `sampling_options()`, or `NULL`.
#' @noRd
host_threads <- function(options = NULL) {
  on_cpu <- inherits(options$device, "clbayes_device") && identical(options$device$kind, "cpu")
  resolve_device(if (on_cpu) options$device else cpu(), cores = options$cores)$threads
}
