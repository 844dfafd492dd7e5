#' Compare models by cross-validation
#'
#' `loo()` estimates leave-one-out cross-validation by Pareto smoothed importance sampling, and
#' `waic()` gives the widely applicable information criterion. Both match the loo package's results
#' on [log_lik()][posterior_predict.clbayes_glm], but work on blocks of rows and never form that
#' matrix. `kfold()` refits the model with each fold's weights set to zero, so the priors and the
#' columns stay those of the full fit. The folds can run on other machines: see [workers].
#'
#' A row of weight `w` counts as `w` observations that are left out together.
#'
#' @param x A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param ... Must be empty.
#' @param r_eff The relative efficiency of the draws: one number, or one per row.
#' @param save_psis A flag: keep the smoothed weights, a matrix of draws by rows?
#' @param k_threshold A number: refit without each row whose Pareto k is above it, such as 0.7, and
#'   use the exact result for that row.
#' @param cores A whole number of CPU threads.
#' @param K A whole number of folds.
#' @param folds Each fitted row's fold, as from [loo::kfold_split_grouped()]. The default is random.
#' @param save_fits A flag: keep the refits, with the rows that each left out?
#' @inheritParams posterior_predict.clbayes_glm
#' @returns Objects of the loo package's classes `psis_loo`, `waic` and `kfold`, which
#'   [loo::loo_compare()], [loo::loo_model_weights()] and `print()` accept. `plot()` of a `psis_loo`
#'   shows its Pareto k values.
#' @references Vehtari, Gelman and Gabry (2017). Practical Bayesian model evaluation using
#'   leave-one-out cross-validation and WAIC. Statistics and Computing 27.
#' @examples
#' line <- fit_glm(dist ~ speed, cars, device = cpu())
#' curve <- update(line, . ~ poly(speed, 2))
#' loo_compare(loo(line), loo(curve))
#' kfold(line, K = 5)
#' @export
loo.clbayes_glm <- function(x, ..., r_eff = 1, save_psis = FALSE, k_threshold = NULL, cores = NULL,
                            device = NULL) {
  check_dots_empty(...)
  if (!is.null(k_threshold)) check_number(k_threshold, 0)
  job <- likelihood_job(x, device, cores)
  r_eff <- check_r_eff(r_eff, x$model$rows)
  psis_object <- if (check_flag(save_psis)) smoothed_weights(x, r_eff, device)
  psis <- job$reduce(pointwise_loo, r_eff = r_eff)
  k <- informative_k(psis, job)
  for (row in which(k > (k_threshold %||% Inf))) {
    psis[row, ] <- exact_loo_row(psis[row, ], row, x, device, cores)
    k[row] <- 0
  }
  warn_of_pareto_k(k, job$draws)
  pointwise <- cbind(psis[, c("elpd_loo", "mcse_elpd_loo", "p_loo"), drop = FALSE],
    looic = -2 * psis[, "elpd_loo"], influence_pareto_k = psis[, "pareto_k"]
  )
  diagnostics <- list(pareto_k = k, n_eff = psis[, "n_eff"], r_eff = rep_len(r_eff, length(k)))
  new_criterion(pointwise, c("psis_loo", "importance_sampling_loo"), job, substitute(x),
    diagnostics = diagnostics, psis_object = psis_object
  )
}

#' The job of computing the fitted rows' log likelihoods
#'
#' @param fit A `clbayes_glm` or a `clbayes_multi_normal`.
#' @inheritParams loo.clbayes_glm
#' @param subset `NULL`, or positions among the fitted rows.
#' @returns A list: `draws` (a count), `observed` (the response as given), `data` (with `y`,
#'   `trials` and `weights`), `values()` (the matrix of draws x rows) and `reduce(engine, ...)`,
#'   which runs `pointwise_loo()` or `pointwise_waic()`.
#' @noRd
likelihood_job <- function(fit, device, cores = NULL, subset = NULL) {
  if (check_fit(fit)$model$prior_only) {
    abort("The fit has {.code prior_PD = TRUE}, so it has no posterior to validate.")
  }
  if (nsamples(fit) < 2) abort("The fit has one draw, which is too few to validate. Refit.")
  rows <- glm_rows(fit, needs = "response", subset = subset)
  if (is_multi_normal(fit$model)) {
    return(joint_likelihood_job(fit, rows, cores))
  }
  draws <- chosen_draws(fit, NULL, effects = length(rows$terms) > 0)
  job <- glm_job(fit, rows, draws, device, cores)
  list(
    draws = job$draws, observed = rows$frame$values[["(response)"]], data = job$data,
    values = function() job_matrix(job, "log_lik"), reduce = function(...) run_job(job, ...)
  )
}

check_r_eff <- function(r_eff, rows) {
  r_eff <- r_eff %||% 1
  if (!is.numeric(r_eff) || !length(r_eff) %in% c(1, rows) || !all(is.finite(r_eff) & r_eff > 0)) {
    abort("{.arg r_eff} must be one positive number, or {rows}: one for each row.")
  }
  as.double(r_eff)
}

smoothed_weights <- function(fit, r_eff, device) {
  ratios <- -log_lik(fit, device = device)
  # The caller gives the one warning about large k.
  suppressWarnings(loo::psis(ratios, r_eff = rep_len(r_eff, ncol(ratios)), cores = 1))
}

warn_of_pareto_k <- function(k, draws) {
  limit <- min(1 - 1 / log10(draws), 0.7)
  high <- which(k > limit)
  if (length(high) > 0) {
    limit <- round(limit, 2)
    warn(c(
      "Pareto k is above {limit} for {length(high)} row{?s}, whose estimates are unreliable.",
      if (length(high) > 10) {
        "Use {.fn kfold} instead."
      } else {
        "{.code loo(fit, k_threshold = {limit})} refits the model without each of them."
      }
    ), "pareto_k")
  }
}

#' Each row's Pareto k, but 0 for a row that has no weight or no trials, whose estimate is exact
#'
#' @param psis A result of `pointwise_loo()`.
#' @param job A result of `likelihood_job()`.
#' @noRd
informative_k <- function(psis, job) {
  empty <- (job$data$weights %||% 1) * (job$data$trials %||% 1) == 0
  replace(psis[, "pareto_k"], which(empty), 0)
}

#' One row's estimates, from a refit without it
#'
#' @param estimates That row of `pointwise_loo()`'s result.
#' @param row A position among the fitted rows.
#' @inheritParams likelihood_job
#' @noRd
exact_loo_row <- function(estimates, row, fit, device, cores) {
  job <- likelihood_job(refit_without(fit, row, device, cores), device, cores, subset = row)
  values <- as.vector(job$values())
  likelihoods <- exp(values - max(values))
  exact <- max(values) + log(mean(likelihoods))
  replace(estimates, c("elpd_loo", "p_loo", "mcse_elpd_loo", "n_eff"), c(
    exact, estimates[["p_loo"]] + estimates[["elpd_loo"]] - exact,
    stats::sd(likelihoods) / mean(likelihoods) / sqrt(length(values)), length(values)
  ))
}

#' The fit again, with some rows' weights set to zero
#'
#' @inheritParams likelihood_job
#' @param rows Positions among the fitted rows.
#' @returns A fit whose data still has the original weights.
#' @noRd
refit_without <- function(fit, rows, device, cores) {
  inputs <- glm_rows(fit, needs = "response")
  inputs$response$weights <- replace(inputs$response$weights %||% rep(1, fit$model$rows), rows, 0)
  control <- fit$run$control
  control$seed <- (control$seed + rows[1]) %% .Machine$integer.max
  refit_rows(fit, inputs, list(
    chains = control$chains, draws = control$draws, cores = cores, progress = fit$run$progress,
    device = device, control = control
  ))
}

#' An object of one of the loo package's classes
#'
#' @param pointwise A matrix with a row per row of data.
#' @param class A character vector.
#' @param job A result of `likelihood_job()`.
#' @param name The expression that the user gave for the fit.
#' @param ... Further elements.
#' @noRd
new_criterion <- function(pointwise, class, job, name, ...) {
  summed <- setdiff(colnames(pointwise), c("mcse_elpd_loo", "influence_pareto_k"))
  estimates <- t(vapply(summed, function(column) {
    values <- pointwise[, column]
    c(Estimate = sum(values), SE = sqrt(length(values) * stats::var(values)))
  }, numeric(2)))
  # Many scripts still read `$looic` and its kin, which the loo package's own results have.
  totals <- stats::setNames(as.list(estimates), c(summed, paste0("se_", summed)))
  structure(c(list(estimates = estimates, pointwise = pointwise, ...), totals),
    dims = c(job$draws, nrow(pointwise)), class = c(class, "loo"),
    model_name = if (is.language(name)) deparse(name, nlines = 1),
    yhash = response_hash(job$observed)
  )
}

#' A value by which `loo_compare()` tells whether two models have the same response
#'
#' It is rstanarm's hash where that is quick, so that the two packages' results compare quietly.
#'
#' @param y The response as it was given.
#' @noRd
response_hash <- function(y) {
  if (is.character(y)) y <- factor(y)
  attributes(y) <- NULL
  if (length(y) <= 5000 && requireNamespace("digest", quietly = TRUE)) {
    return(digest::sha1(y))
  }
  sprintf("%.12g %.12g", sum(as.double(y)), sum(y * sqrt(seq_along(y))))
}

#' @export
loo_compare.clbayes_fit <- function(x, ...) {
  abort("{.fn loo_compare} takes results, not fits: {.code loo_compare(loo(fit1), loo(fit2))}.")
}

#' @rdname loo.clbayes_glm
#' @export
waic.clbayes_glm <- function(x, ..., cores = NULL, device = NULL) {
  check_dots_empty(...)
  job <- likelihood_job(x, device, cores)
  moments <- as.data.frame(job$reduce(pointwise_waic))
  high <- sum(moments$variance > 0.4)
  if (high > 0) warn("p_waic is above 0.4 for {high} row{?s}. Use {.fn loo} instead.", "p_waic")
  elpd <- moments$lpd - moments$variance
  pointwise <- cbind(elpd_waic = elpd, p_waic = moments$variance, waic = -2 * elpd)
  new_criterion(pointwise, "waic", job, substitute(x))
}

#' @rdname loo.clbayes_glm
#' @export
kfold.clbayes_glm <- function(x, K = 10, ..., folds = NULL, save_fits = FALSE, cores = NULL,
                              device = NULL) {
  check_dots_empty(...)
  check_flag(save_fits)
  job <- likelihood_job(x, device, cores)
  size <- x$model$rows
  folds <- folds %||% sample(rep_len(seq_len(check_count(K, 2, size)), size))
  if (!is.atomic(folds) || length(folds) != size || anyNA(folds) || all(folds == folds[1])) {
    abort("{.arg folds} must put each of the {size} fitted rows in one of two or more folds.")
  }
  omitted <- unname(split(seq_len(size), folds, drop = TRUE))
  results <- run_folds(omitted, list(fit = x, device = device, cores = cores, save = save_fits))
  elpd <- unlist(lapply(results, `[[`, "elpd"))[order(unlist(omitted))]
  pointwise <- cbind(
    elpd_kfold = elpd, p_kfold = job$reduce(pointwise_waic)[, "lpd"] - elpd, kfoldic = -2 * elpd
  )
  result <- new_criterion(pointwise, "kfold", job, substitute(x))
  if (save_fits) result$fits <- cbind(fit = lapply(results, `[[`, "fit"), omitted = omitted)
  structure(result, K = length(omitted))
}

#' Run the folds, as futures if there is a plan for that
#'
#' @param omitted A list with each fold's rows.
#' @param shared A list: `fit`, `device`, `cores` and the flag `save`.
#' @returns A list of results of `run_fold()`.
#' @noRd
run_folds <- function(omitted, shared) {
  if (!has_workers() || isS4(shared$fit$data$x) && is_device_matrix(shared$fit$data$x)) {
    return(lapply(omitted, run_fold, shared))
  }
  # A worker is another process, where the fit's own device would no longer be the default.
  shared$device <- later_device(shared$fit, NULL, shared$device)
  shared$fit$run$progress <- FALSE
  results <- map_on_workers(omitted, run_fold, shared)
  lost <- which(vapply(results, inherits, NA, "condition"))
  if (length(lost) > 0) {
    abort(c(
      "A worker died or could not be reached, and these folds are lost: {lost}.",
      "Set {.fn future::plan} again, and rerun. The cause: {conditionMessage(results[[lost[1]]])}"
    ), "worker_failed")
  }
  results
}

#' Refit without some rows, and give their log predictive densities
#'
#' @param rows Positions among the fitted rows. They also fix the refit's seed.
#' @inheritParams run_folds
#' @returns `list(elpd, fit)`.
#' @noRd
run_fold <- function(rows, shared) {
  refit <- refit_without(shared$fit, rows, shared$device, shared$cores)
  held_out <- likelihood_job(refit, shared$device, shared$cores, subset = rows)
  list(elpd = held_out$reduce(pointwise_waic)[, "lpd"], fit = if (shared$save) refit)
}
