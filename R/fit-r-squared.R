#' Variance explained
#'
#' `bayes_R2()` gives, for each draw, the variance of the expected responses over that plus the mean
#' variance that the model expects around them. `loo_R2()` compares the errors of leave-one-out
#' predictions with the response's variance, and draws its uncertainty by the Bayesian bootstrap.
#' Neither forms the matrix of draws by rows. Ordinal and categorical models have no such measure.
#'
#' Counts and binomial trials give the result of the rows repeated, with one trial in each.
#' Precisions and sampling weights weight the means and variances, as in [stats::summary.lm()].
#'
#' @param object A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param ... For `bayes_R2()`, `newdata` and the other arguments that
#'   [posterior_epred()][posterior_predict.clbayes_glm] takes. For `loo_R2()` it must be empty.
#' @inheritParams posterior_predict.clbayes_glm
#' @returns A vector with a value per draw.
#' @references Gelman, Goodrich, Gabry and Vehtari (2019). R-squared for Bayesian regression models.
#'   The American Statistician 73.
#' @examples
#' fit <- fit_glm(mpg ~ wt, mtcars, device = cpu())
#' median(bayes_R2(fit))
#' median(loo_R2(fit))
#' @export
bayes_R2.clbayes_glm <- function(object, ..., newdata = NULL) {
  variances <- r2_variances(object, prediction_request(...), newdata)
  unname(variances[, "explained"] / rowSums(variances))
}

#' Each draw's variance of the expected responses, and mean variance about them
#'
#' @inheritParams requested_rows
#' @returns A matrix with a row per draw, and the columns `explained` and `residual`.
#' @noRd
r2_variances <- function(fit, request, newdata = NULL) {
  check_numeric_response(fit, "bayes_R2")
  rows <- requested_rows(fit, "predict", newdata, request)
  if (!has_precision_weights(fit$model)) rows <- with_row_weights(rows, fit, newdata, request)
  shares <- replace(rep_len(row_information(rows$response), rows$design$rows), rows$lost, 0)
  # The shares' sum is the sample size, in which a row is at least one observation.
  weights <- rows$response$weights %||% 1
  average <- mean(weights[weights > 0])
  if (isTRUE(average < 1 || !weights_are_counts(fit$model))) shares <- shares / average
  rows$response <- list(weights = rows$response$weights)
  draws <- chosen_draws(fit, request$ndraws, effects = length(rows$terms) > 0)
  job <- with_seed(request$seed, glm_job(fit, rows, draws, request$device))
  job$data$row_shares <- shares
  run_job(job, pointwise_variances)
}

#' @rdname bayes_R2.clbayes_glm
#' @export
loo_R2.clbayes_glm <- function(object, ..., seed = NULL, device = NULL) {
  check_dots_empty(...)
  check_numeric_response(object, "loo_R2")
  job <- likelihood_job(object, device)
  y <- job$response$y
  trials <- job$response$trials
  # A row of trials is so many successes and so many failures, of which one is left out.
  outcomes <- if (is.null(trials)) list(y) else list(rep(1, length(y)), numeric(length(y)))
  counts <- if (is.null(trials)) list(1) else list(y, trials - y)
  table <- do.call(rbind, Map(function(y, count) {
    psis <- job$reduce(pointwise_loo, expected = TRUE, changes = list(y = y, trials = NULL))
    weight <- count * (job$response$weights %||% 1)
    cbind(error = y - psis[, "epred"], y, weight, times = count * job$times, k = psis[, "pareto_k"])
  }, outcomes, counts))
  table <- table[table[, "times"] > 0, , drop = FALSE]
  warn_of_pareto_k(table[, "k"], job$draws)
  with_seed(seed, {
    bootstrap_r2(table[, "error"], table[, "y"], table[, "weight"], table[, "times"], job$draws)
  })
}

#' Bayesian bootstrap draws of one minus the errors' weighted variance over the response's
#'
#' Rows are dealt at random into at most 1000 bins that share a random factor, which keeps the
#' spread of the draws and makes their cost independent of the number of rows.
#'
#' @param error,y A number for each row.
#' @param weights,times For each row, its weight, and how many observations share that.
#' @param draws A count.
#' @returns Numbers from -1 to 1.
#' @noRd
bootstrap_r2 <- function(error, y, weights, times, draws) {
  x <- scale(cbind(error, y), scale = FALSE)
  weights <- weights / max(weights)
  bins <- sample(rep_len(seq_len(min(nrow(x), 1000)), nrow(x)))
  sums <- rowsum(weights * cbind(1, x, x^2), bins)
  shapes <- rep(rowsum(weights^2, bins) / rowsum(weights^2 / times, bins), each = draws)
  totals <- matrix(stats::rgamma(length(shapes), shapes, shapes), draws) %*% unname(sums)
  variances <- totals[, 4:5, drop = FALSE] / totals[, 1] - (totals[, 2:3] / totals[, 1])^2
  pmax(1 - variances[, 1] / variances[, 2], -1)
}
