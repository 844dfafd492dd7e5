#' Variance explained
#'
#' `bayes_R2()` gives, for each draw, the variance of the expected responses over that plus the mean
#' variance that the model expects around them. `loo_R2()` compares the errors of leave-one-out
#' predictions with the response's variance, and draws its uncertainty by the Bayesian bootstrap.
#' Neither uses the weights or forms the matrix of draws by rows. Ordinal and categorical models
#' have no such measure.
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
  check_numeric_response(object, "bayes_R2")
  request <- prediction_request(...)
  rows <- requested_rows(object, "predict", newdata, request)
  draws <- chosen_draws(object, request$ndraws, effects = length(rows$terms) > 0)
  job <- with_seed(request$seed, glm_job(object, rows, draws, request$device))
  variances <- run_job(job, pointwise_variances)
  unname(variances[, "explained"] / rowSums(variances))
}

#' @rdname bayes_R2.clbayes_glm
#' @export
loo_R2.clbayes_glm <- function(object, ..., seed = NULL, device = NULL) {
  check_dots_empty(...)
  check_numeric_response(object, "loo_R2")
  job <- likelihood_job(object, device)
  psis <- job$reduce(pointwise_loo, expected = TRUE)
  warn_of_pareto_k(informative_k(psis, job), job$draws)
  y <- job$data$y
  errors <- y - psis[, "epred"] * (job$data$trials %||% 1)
  variances <- with_seed(seed, bootstrap_variances(cbind(errors, y), job$draws))
  pmax(1 - variances[, 1] / variances[, 2], -1)
}

#' Bayesian bootstrap draws of some columns' variances
#'
#' Rows are dealt at random into at most 1000 bins that share a weight, which keeps the spread of
#' the draws and makes their cost independent of the number of rows.
#'
#' @param x A matrix.
#' @param draws A count.
#' @returns A matrix of draws x columns.
#' @noRd
bootstrap_variances <- function(x, draws) {
  x <- scale(x, scale = FALSE)
  sums <- rowsum(cbind(1, x, x^2), sample(rep_len(seq_len(min(nrow(x), 1000)), nrow(x))))
  totals <- matrix(stats::rexp(draws * nrow(sums)), draws) %*% unname(sums)
  first <- 1 + seq_len(ncol(x))
  totals[, first + ncol(x), drop = FALSE] / totals[, 1] - (totals[, first] / totals[, 1])^2
}
