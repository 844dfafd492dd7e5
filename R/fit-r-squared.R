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
#' @param object A fit of [fit_glm()], [fit_glm_matrix()] or [fit_gp()].
#' @param ... For `bayes_R2()`, `newdata` and the other arguments that
#'   [posterior_epred()][posterior_predict.clbayes_fit] takes. For `loo_R2()`, only `ndraws`.
#' @inheritParams posterior_predict.clbayes_fit
#' @returns A vector with a value per draw; for several responses, a matrix of draws x responses.
#' @references Gelman, Goodrich, Gabry and Vehtari (2019). R-squared for Bayesian regression models.
#'   The American Statistician 73.
#' @examples
#' fit <- fit_glm(mpg ~ wt, mtcars, device = cpu())
#' median(bayes_R2(fit))
#' median(loo_R2(fit))
#' @aliases bayes_R2.clbayes_glm loo_R2.clbayes_glm
#' @export
bayes_R2.clbayes_fit <- function(object, ..., newdata = NULL) {
  variances <- r2_variances(object, prediction_request(...), newdata)
  by_response(variances[, "explained"] / rowSums(variances), object)
}

by_response <- function(values, fit) {
  layers <- layer_names(fit$model, "predict")
  if (is.null(layers)) {
    return(unname(values))
  }
  matrix(values, ncol = length(layers), dimnames = list(NULL, layers))
}

#' Each draw's variance of the expected responses, and mean variance about them
#'
#' @inheritParams prepare_rows
#' @returns The reduction "variances".
#' @noRd
r2_variances <- function(fit, request, newdata = NULL) {
  fit <- check_fit(fit)
  check_numeric_response(fit, "bayes_R2")
  rows <- prepare_rows(fit, "variances", newdata, request)
  shares <- replace(rep_len(row_information(rows$response), rows$frame$size), rows$lost, 0)
  # The shares' sum is the sample size, in which a row is at least one observation.
  weights <- rows$response$weights %||% 1
  average <- mean(weights[weights > 0])
  if (isTRUE(average < 1 || !weights_are_counts(fit$model))) shares <- shares / average
  rows$response <- list(weights = rows$response$weights)
  rows$shares <- shares
  draws <- requested_draws(fit, rows, request)
  with_seed(request$seed, {
    reduce_pointwise(pointwise(fit, rows, draws, request), "epred", "variances")
  })
}

#' @rdname bayes_R2.clbayes_fit
#' @export
loo_R2.clbayes_fit <- function(object, ..., seed = NULL, device = NULL) {
  request <- fitted_request(..., seed = seed, device = device)
  check_numeric_response(object, "loo_R2")
  job <- likelihood_job(object, request)
  y <- job$response$y
  trials <- job$response$trials
  # A row of trials is so many successes and so many failures, of which one is left out.
  outcomes <- if (is.null(trials)) list(y) else list(rep(1, length(y)), numeric(length(y)))
  counts <- if (is.null(trials)) list(1) else list(y, trials - y)
  table <- do.call(rbind, Map(function(y, count) {
    psis <- job$reduce("epred", "loo", changes = list(y = y, trials = NULL))
    weight <- count * (job$response$weights %||% 1)
    layer <- c(col(as.matrix(y)))
    cbind(psis, y = c(y), weight, times = count * job$times, layer)
  }, outcomes, counts))
  table <- table[table[, "times"] > 0, , drop = FALSE]
  layers <- unname(split.data.frame(table, as.integer(table[, "layer"])))
  k <- do.call(pmax, lapply(layers, function(own) own[, "pareto_k"]))
  warn_of_pareto_k(k, job$draws, object)
  by_response(unlist(lapply(layers, function(own) {
    y <- own[, "y"]
    with_seed(seed, bootstrap_r2(y - own[, "epred"], y, own[, "weight"], own[, "times"], job$draws))
  })), object)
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
