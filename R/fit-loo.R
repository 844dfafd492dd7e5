#' Compare models by cross-validation
#'
#' `loo()` estimates leave-one-out cross-validation by Pareto smoothed importance sampling, and
#' `waic()` gives the widely applicable information criterion. Both follow the loo package's steps,
#' but work on blocks of rows and never form the matrix of
#' [log_lik()][posterior_predict.clbayes_glm].
#' `kfold()` refits the model with each fold's weight taken away, so the priors and the columns stay
#' those of the full fit. The folds can run on other machines: see [workers].
#'
#' Under counts, a row of weight 20 is 20 observations, of which one is left out, and the result is
#' that of the rows repeated: `pointwise` has 20 rows for it, and none for a row of weight 0. Beyond
#' two million observations, or if the counts are not whole, it has each row's total instead. Under
#' precisions and sampling weights, a row is one observation. So is a row of binomial trials.
#'
#' `loo_compare()` refuses results for different rows of the data, even if their responses agree.
#'
#' @param x A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param ... Must be empty.
#' @param r_eff The relative efficiency of the draws: one number, or one per row.
#' @param save_psis A flag: keep the smoothed weights, a matrix of draws by rows?
#' @param k_threshold A number: refit without each row whose Pareto k is above it, such as 0.7, and
#'   use the exact result for that row.
#' @param cores A whole number of CPU threads.
#' @param K A whole number of folds.
#' @param folds Each fitted row's fold, as from [loo::kfold_split_grouped()]. The default deals the
#'   observations at random.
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
  kept <- job$observations$rows
  psis_object <- if (check_flag(save_psis)) smoothed_weights(x, r_eff, device, kept)
  psis <- job$reduce(pointwise_loo, r_eff = r_eff)
  # A row without weight or trials has no tail to fit, and its estimate is exact.
  k <- replace(psis[, "pareto_k"], which(row_information(job$response) == 0), 0)
  for (row in which(k > (k_threshold %||% Inf))) {
    psis[row, ] <- exact_loo_row(psis[row, ], row, x, device, cores)
    k[row] <- 0
  }
  warn_of_pareto_k(k, job$draws)
  pointwise <- cbind(psis[, c("elpd_loo", "mcse_elpd_loo", "p_loo"), drop = FALSE],
    looic = -2 * psis[, "elpd_loo"], influence_pareto_k = psis[, "pareto_k"]
  )
  diagnostics <- list(pareto_k = k, n_eff = psis[, "n_eff"], r_eff = rep_len(r_eff, length(k)))
  new_criterion(
    pointwise[kept, , drop = FALSE], c("psis_loo", "importance_sampling_loo"), job, substitute(x),
    diagnostics = lapply(diagnostics, `[`, kept), psis_object = psis_object
  )
}

#' The job of computing the log likelihood of one observation of each fitted row
#'
#' @param fit A `clbayes_glm` or a `clbayes_multi_normal`.
#' @inheritParams loo.clbayes_glm
#' @param subset `NULL`, or positions among the fitted rows.
#' @returns A list: `draws` (a count), `response` (encoded), `times` (each row's observations),
#'   `observations` (from `repeat_rows()`), `hash()` (see `data_hash()`), `values()` (the matrix of
#'   draws x rows) and `reduce(engine, ...)`, which runs `pointwise_loo()` or `pointwise_waic()`.
#'   For one response, the latter takes `changes` to the data list.
#' @noRd
likelihood_job <- function(fit, device, cores = NULL, subset = NULL) {
  if (check_fit(fit)$model$prior_only) {
    abort("The fit has {.code prior_PD = TRUE}, so it has no posterior to validate.")
  }
  if (nsamples(fit) < 2) abort("The fit has one draw, which is too few to validate. Refit.")
  rows <- glm_rows(fit, needs = "response", subset = subset)
  if (is.null(subset)) warn_of_unread_weights(fit)
  parts <- split_weights(rows$response$weights, fit$model, rows$design$rows)
  observations <- repeat_rows(parts$times)
  shared <- list(
    response = rows$response, times = parts$times, observations = observations,
    hash = function() {
      factors <- if (!has_precision_weights(fit$model)) parts$unit[observations$rows]
      y <- take_rows(rows$frame$values[["(response)"]], observations$rows)
      data_hash(y, (factors %||% 1) * (observations$scale %||% 1), fit$data, parts$times > 0)
    }
  )
  rows$response$weights <- parts$unit
  if (is_multi_normal(fit$model)) {
    return(c(shared, joint_likelihood_job(fit, rows, cores)))
  }
  draws <- chosen_draws(fit, NULL, effects = length(rows$terms) > 0)
  job <- glm_job(fit, rows, draws, device, cores)
  c(shared, list(
    draws = job$draws, values = function() job_matrix(job, "log_lik"),
    reduce = function(..., changes = list()) {
      job$data[names(changes)] <- changes
      run_job(job, ...)
    }
  ))
}

check_r_eff <- function(r_eff, rows) {
  r_eff <- r_eff %||% 1
  if (!is.numeric(r_eff) || !length(r_eff) %in% c(1, rows) || !all(is.finite(r_eff) & r_eff > 0)) {
    abort("{.arg r_eff} must be one positive number, or {rows}: one for each row.")
  }
  as.double(r_eff)
}

#' The loo package's smoothed weights, for some of the fitted rows
#'
#' @inheritParams likelihood_job
#' @param r_eff One number, or one for each fitted row.
#' @noRd
smoothed_weights <- function(fit, r_eff, device, subset) {
  job <- likelihood_job(fit, device, subset = subset)
  check_matrix_fits(as.double(job$draws) * length(job$times), "the matrix of smoothed weights")
  r_eff <- take_rows(rep_len(r_eff, fit$model$rows), subset)
  # The caller gives the one warning about large k.
  suppressWarnings(loo::psis(-job$values(), r_eff = r_eff, cores = 1))
}

pareto_k_limit <- function(draws) min(1 - 1 / log10(draws), 0.7)

warn_of_pareto_k <- function(k, draws) {
  limit <- pareto_k_limit(draws)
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

#' One row's estimates, from a refit without one of its observations
#'
#' @param estimates That row of `pointwise_loo()`'s result.
#' @param row A position among the fitted rows.
#' @inheritParams likelihood_job
#' @noRd
exact_loo_row <- function(estimates, row, fit, device, cores) {
  job <- likelihood_job(refit_without(fit, row, 1, device, cores), device, cores, subset = row)
  values <- as.vector(job$values())
  likelihoods <- exp(values - max(values))
  exact <- max(values) + log(mean(likelihoods))
  replace(estimates, c("elpd_loo", "p_loo", "mcse_elpd_loo", "n_eff"), c(
    exact, estimates[["p_loo"]] + estimates[["elpd_loo"]] - exact,
    stats::sd(likelihoods) / mean(likelihoods) / sqrt(length(values)), length(values)
  ))
}

#' The fit again, without some observations
#'
#' @inheritParams likelihood_job
#' @param rows Positions among the fitted rows.
#' @param times How many observations each of them loses.
#' @returns A fit whose data still has the original weights.
#' @noRd
refit_without <- function(fit, rows, times, device, cores) {
  inputs <- glm_rows(fit, needs = "response")
  weights <- inputs$response$weights %||% rep(1, fit$model$rows)
  unit <- split_weights(weights[rows], fit$model)$unit
  inputs$response$weights <- replace(weights, rows, pmax(weights[rows] - times * unit, 0))
  control <- fit$run$control
  control$seed <- (control$seed + rows[1]) %% .Machine$integer.max
  refit_rows(fit, inputs, list(
    chains = control$chains, draws = control$draws, cores = cores, progress = fit$run$progress,
    device = device, control = control
  ))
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
  new_criterion(pointwise[job$observations$rows, , drop = FALSE], "waic", job, substitute(x))
}
