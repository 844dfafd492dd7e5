#' Compare models by cross-validation
#'
#' `loo()` estimates leave-one-out cross-validation by Pareto smoothed importance sampling, and
#' `waic()` gives the widely applicable information criterion. Both follow the loo package's steps,
#' but work on blocks of rows and never form the matrix of
#' [log_lik()][posterior_predict.clbayes_fit].
#' A row whose log likelihood is the same at all draws has a Pareto k of `Inf`, as in loo, and so
#' has every row with 20 draws or fewer. One whose log likelihood is not always finite gives `NaN`.
#'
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
#' @param x A fit of [fit_glm()] or [fit_glm_matrix()]; or, without refits, of
#'   [fit_gp()][loo.clbayes_gp].
#' @param ... For `loo()` and `waic()`, `ndraws`: how many draws to use. For `kfold()` it must be
#'   empty.
#' @param r_eff The relative efficiency of the draws: one number, or one per row.
#' @param save_psis A flag: keep the smoothed weights, a matrix of draws by rows?
#' @param k_threshold A number: refit without each row whose Pareto k is above it, such as 0.7, and
#'   use the exact result for that row.
#' @param cores A whole number of CPU threads.
#' @param K A whole number of folds.
#' @param folds Each fitted row's fold, as from [loo::kfold_split_grouped()]. The default deals the
#'   observations at random.
#' @param save_fits A flag: keep the refits, with the rows that each left out?
#' @inheritParams posterior_predict.clbayes_fit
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
#' @aliases loo.clbayes_glm waic.clbayes_glm kfold.clbayes_glm
#' @export
loo.clbayes_fit <- function(x, ..., r_eff = 1, save_psis = FALSE, k_threshold = NULL, cores = NULL,
                            device = NULL) {
  if ("newdata" %in% ...names()) abort("{.fn loo} takes no {.arg newdata}. Use {.fn log_lik}.")
  request <- c(fitted_request(..., device = device), list(cores = cores))
  if (!is.null(k_threshold)) check_number(k_threshold, 0)
  job <- likelihood_job(x, request, refits = !is.null(k_threshold))
  r_eff <- check_r_eff(r_eff, x$model$rows)
  kept <- job$observations$rows
  psis_object <- if (check_flag(save_psis)) smoothed_weights(x, r_eff, request, kept)
  psis <- job$reduce("log_lik", "loo", r_eff = r_eff)
  # A row without weight or trials has no tail to fit, and its estimate is exact.
  k <- replace(psis[, "pareto_k"], which(row_information(job$response) == 0), 0)
  for (row in which(k > (k_threshold %||% Inf))) {
    psis[row, ] <- exact_loo_row(psis[row, ], row, x, request)
    k[row] <- 0
  }
  warn_of_pareto_k(k, job$draws, x)
  pointwise <- cbind(psis[, c("elpd_loo", "mcse_elpd_loo", "p_loo"), drop = FALSE],
    looic = -2 * psis[, "elpd_loo"], influence_pareto_k = psis[, "pareto_k"]
  )
  diagnostics <- list(pareto_k = k, n_eff = psis[, "n_eff"], r_eff = rep_len(r_eff, length(k)))
  new_criterion(
    pointwise[kept, , drop = FALSE], c("psis_loo", "importance_sampling_loo"), job, substitute(x),
    diagnostics = lapply(diagnostics, function(x) unname(x[kept])), psis_object = psis_object
  )
}

#' The job of computing the log likelihood of one observation of each fitted row
#'
#' @inheritParams prepare_rows
#' @param refits A flag: is the caller going to refit the model?
#' @returns A list: `draws` (a count), `response` (encoded), `times` (each row's observations),
#'   `observations` (from `repeat_rows()`), `hash()` (see `data_hash()`), and `reduce()`, which is
#'   `reduce_pointwise()` of these rows, after any `changes` to their response.
#' @noRd
likelihood_job <- function(fit, request, subset = NULL, refits = FALSE) {
  fit <- check_fit(fit)
  if (isTRUE(fit$model$prior_only)) {
    abort("The fit has {.code prior_PD = TRUE}, so it has no posterior to validate.")
  }
  if (nsamples(fit) < 2) abort("The fit has one draw, which is too few to validate. Refit.")
  if (!is.null(request$ndraws)) check_count(request$ndraws, 2, arg = "ndraws")
  rows <- prepare_rows(fit, "observed", NULL, request, subset)
  if (refits && !is_regression(fit$model)) {
    abort("Only a regression is refitted without rows. Use {.code loo(fit)}, which needs no refit.")
  }
  if (is.null(subset)) warn_of_unread_weights(fit)
  draws <- requested_draws(fit, rows, request)
  parts <- split_weights(rows$response$weights, fit$model, rows$frame$size)
  observations <- repeat_rows(parts$times)
  list(
    draws = nrow(draws$main), response = rows$response, times = parts$times,
    observations = observations,
    hash = function() {
      factors <- if (!has_precision_weights(fit$model)) parts$unit[observations$rows]
      forms <- lapply(response_forms(fit, rows), take_rows, observations$rows)
      data_hash(forms, (factors %||% 1) * (observations$scale %||% 1), fit$data, parts$times > 0)
    },
    reduce = function(..., changes = list()) {
      rows$response[c("weights", names(changes))] <- c(list(parts$unit), changes)
      reduce_pointwise(pointwise(fit, rows, draws, request), ...)
    }
  )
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
smoothed_weights <- function(fit, r_eff, request, subset) {
  job <- likelihood_job(fit, request, subset)
  check_matrix_fits(as.double(job$draws) * length(job$times), "the matrix of smoothed weights")
  r_eff <- take_rows(rep_len(r_eff, fit$model$rows), subset)
  # The caller gives the one warning about large k.
  suppressWarnings(loo::psis(-job$reduce("log_lik", "none"), r_eff = r_eff, cores = 1))
}

warn_of_pareto_k <- function(k, draws, fit) {
  limit <- min(1 - 1 / log10(draws), 0.7)
  high <- which(k > limit)
  if (length(high) > 0) {
    limit <- round(limit, 2)
    warn(c(
      "Pareto k is above {limit} for {length(high)} row{?s}, whose estimates are unreliable.",
      if (!is_regression(fit$model)) {
        "Use more draws, or refit without the row and give it to {.fn log_lik} as {.arg newdata}."
      } else if (length(high) > 10) {
        "Use {.fn kfold} instead."
      } else {
        "{.code loo(fit, k_threshold = {limit})} refits the model without each of them."
      }
    ), "pareto_k")
  }
}

#' One row's estimates, from a refit without one of its observations
#'
#' @param estimates That row's reduction "loo".
#' @param row A position among the fitted rows.
#' @inheritParams likelihood_job
#' @noRd
exact_loo_row <- function(estimates, row, fit, request) {
  job <- likelihood_job(refit_without(fit, row, 1, request), request, row)
  values <- as.vector(job$reduce("log_lik", "none"))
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
refit_without <- function(fit, rows, times, request) {
  fit <- check_fit(fit)
  inputs <- glm_rows(fit, needs = "response")
  weights <- inputs$response$weights %||% rep(1, fit$model$rows)
  unit <- split_weights(weights[rows], fit$model)$unit
  inputs$response$weights <- replace(weights, rows, pmax(weights[rows] - times * unit, 0))
  control <- fit$run$control
  control$seed <- (control$seed + rows[1]) %% .Machine$integer.max
  refit_rows(fit, inputs, list(
    chains = control$chains, draws = control$draws, cores = request$cores,
    progress = fit$run$progress, device = request$device, control = control
  ))
}

#' @rdname loo.clbayes_fit
#' @export
waic.clbayes_fit <- function(x, ..., cores = NULL, device = NULL) {
  job <- likelihood_job(x, c(fitted_request(..., device = device), list(cores = cores)))
  moments <- as.data.frame(job$reduce("log_lik", "waic"))
  high <- sum(moments$variance > 0.4)
  if (high > 0) warn("p_waic is above 0.4 for {high} row{?s}. Use {.fn loo} instead.", "p_waic")
  elpd <- moments$lpd - moments$variance
  pointwise <- cbind(elpd_waic = elpd, p_waic = moments$variance, waic = -2 * elpd)
  new_criterion(pointwise[job$observations$rows, , drop = FALSE], "waic", job, substitute(x))
}
