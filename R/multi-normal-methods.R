#' Methods for a regression of several responses
#'
#' A fit of the [multi_normal()] family has the methods of any [fit][clbayes_fit]. These differ from
#' those of a single response, whose arguments they take.
#'
#' | method | result |
#' |---|---|
#' | `coef()`, `fixef()`, `vcov()`, `tidy()` | as usual, with the names `response:term` |
#' | `sigma()` | each response's median residual standard deviation |
#' | `VarCorr()` | the residual covariance at the medians, as the element `Residual` |
#' | `fitted()`, `residuals()` | rows x responses |
#' | `glance()`, `augment()` | a column of each kind for each response |
#' | `predict()`, `predictive_interval()` | as usual, with the responses as the last dimension |
#' | `posterior_linpred()`, `posterior_epred()` | draws x rows x responses |
#' | `posterior_predict()`, `predictive_error()` | the same, with correlated errors |
#' | `log_lik()` | draws x rows: the joint density of a row's responses |
#' | `loo()`, `waic()`, `kfold()` | as usual, leaving out whole rows |
#' | `bayes_R2()`, `loo_R2()` | draws x responses |
#' | `pp_check()` | a plot of the response that `resp` names |
#'
#' `log_lik()` and the criteria work on blocks of rows on the CPU, whatever the device.
#'
#' @param object,x A fit of the [multi_normal()] family.
#' @param resp A string: a response.
#' @param sigma Not used.
#' @param draws How many draws to use, or `NULL` for all; the same as `ndraws`.
#' @param prob A number between 0 and 1: the probability inside the interval.
#' @param ... The further arguments of the method for a single response.
#' @inheritParams posterior_predict.clbayes_glm
#' @returns See the table.
#' @examples
#' fit <- fit_glm(cbind(Sepal.Length, Sepal.Width) ~ Species, iris, multi_normal(), device = cpu())
#' sigma(fit)
#' predict(fit, data.frame(Species = "setosa"), interval = "prediction")
#' dim(posterior_predict(fit, ndraws = 10))
#' loo(fit)
#' @rawNamespace S3method(coef, clbayes_multi_normal, fixef.clbayes_glm)
#' S3method(fixef, clbayes_multi_normal, fixef.clbayes_glm)
#' S3method(vcov, clbayes_multi_normal, vcov.clbayes_glm)
#' S3method(tidy, clbayes_multi_normal, tidy.clbayes_glm)
#' S3method(glance, clbayes_multi_normal, glance.clbayes_glm)
#' S3method(augment, clbayes_multi_normal, augment.clbayes_glm)
#' S3method(loo, clbayes_multi_normal, loo.clbayes_glm)
#' S3method(waic, clbayes_multi_normal, waic.clbayes_glm)
#' S3method(kfold, clbayes_multi_normal, kfold.clbayes_glm)
#' S3method(nobs, clbayes_multi_normal, nobs.clbayes_glm)
#' S3method(family, clbayes_multi_normal, family.clbayes_glm)
#' S3method(formula, clbayes_multi_normal, formula.clbayes_glm)
#' S3method(terms, clbayes_multi_normal, terms.clbayes_glm)
#' S3method(model.frame, clbayes_multi_normal, model.frame.clbayes_glm)
#' S3method(model.matrix, clbayes_multi_normal, model.matrix.clbayes_glm)
#' S3method(weights, clbayes_multi_normal, weights.clbayes_glm)
#' S3method(na.action, clbayes_multi_normal, na.action.clbayes_glm)
#' @name multi_normal_methods
NULL

#' @export
print.clbayes_multi_normal <- function(x, digits = 1, ...) {
  print_description(check_fit(x)$description)
  if (length(x$sets$coefficients) > 0) print_estimates(x, x$sets$coefficients, digits)
  writeLines(c("", "Residual standard deviations and correlations:"))
  print_estimates(x, c(x$sets$sigma, x$sets$cor), digits)
  writeLines(c("", run_lines(x)))
  invisible(x)
}

#' @export
prior_summary.clbayes_multi_normal <- function(object, ...) {
  summary <- prior_summary.clbayes_glm(object, ...)
  summary$prior_covariance <- list(
    dist = "decov", regularization = object$model$priors$regularization
  )
  attr(summary, "titles")[c("prior_aux", "prior_covariance")] <- c(
    "Residual standard deviations", "Residual correlations (LKJ)"
  )
  summary
}

#' @rdname multi_normal_methods
#' @export
sigma.clbayes_multi_normal <- function(object, ...) {
  check_dots_empty(...)
  stats::setNames(statistic(object, object$sets$sigma, "median"), object$model$levels)
}

#' @rdname multi_normal_methods
#' @export
VarCorr.clbayes_multi_normal <- function(x, sigma = 1, ...) {
  check_dots_empty(...)
  names <- check_fit(x)$model$levels
  residual <- reported_covariance(
    stats::setNames(stats::sigma(x), names), statistic(x, x$sets$cor, "median")
  )
  structure(list(Residual = residual),
    sc = 1, useSc = FALSE, class = c("clbayes_varcorr", "VarCorr.merMod")
  )
}

#' Each draw's residual covariance, as its lower triangle by column
#'
#' @param fit A `clbayes_multi_normal`.
#' @param draws A matrix of draws x its parameters.
#' @noRd
covariance_draws <- function(fit, draws) {
  sd <- draws[, fit$sets$sigma, drop = FALSE]
  pairs <- which(lower.tri(diag(ncol(sd)), diag = TRUE), arr.ind = TRUE)
  covariances <- sd[, pairs[, 1], drop = FALSE] * sd[, pairs[, 2], drop = FALSE]
  below <- pairs[, 1] > pairs[, 2]
  covariances[, below] <- covariances[, below] * draws[, fit$sets$cor]
  unname(covariances)
}

#' One response's part of a fit, which is a Gaussian regression
#'
#' @inheritParams covariance_draws
#' @param k The response's position.
#' @returns A `clbayes_glm` that can predict.
#' @noRd
response_fit <- function(fit, k) {
  model <- check_fit(fit)$model
  own <- c(matrix(fit$sets$coefficients, ncol = length(model$levels))[, k], fit$sets$sigma[k])
  model$family <- plain_family(resolve_family(stats::gaussian()))
  model[c("levels", "predictors", "auxiliaries")] <- list(NULL, "", "sigma")
  if (!is.null(model$recipe)) {
    all <- model$recipe$variables[["(response)"]]
    model$recipe$variables[["(response)"]] <- bquote(.(all)[, .(k)])
  }
  stored <- fit$data$values[["(response)"]]
  if (!is.null(stored)) fit$data <- with_stored_response(fit, stored[, k])
  slopes <- (k - 1) * length(model$columns$names) + seq_along(model$columns$names)
  model$priors$slopes <- lapply(model$priors$slopes, `[`, slopes)
  fit$model <- model
  fit$sets <- glm_parameter_sets(model)
  fit$draws <- fit$draws[, , own, drop = FALSE]
  fit$statistics <- fit$statistics[own, , drop = FALSE]
  rownames(fit$statistics) <- dimnames(fit$draws)[[3]] <- c(fit$sets$coefficients, "sigma")
  structure(fit, class = c("clbayes_glm", "clbayes_fit"))
}

#' Call a method for each response, and stack the results along a last dimension
#'
#' @param object A `clbayes_multi_normal`.
#' @param method A function of a `clbayes_glm` that gives an array, or a list of them.
#' @param ... Its further arguments.
#' @noRd
by_response <- function(object, method, ...) {
  names <- check_fit(object)$model$levels
  stack <- function(parts) {
    first <- parts[[1]]
    if (is.list(first)) {
      return(lapply(stats::setNames(nm = names(first)), function(x) stack(lapply(parts, `[[`, x))))
    }
    labels <- c(dimnames(first) %||% list(names(first)), list(names))
    shape <- c(dim(first) %||% length(first), length(names))
    structure(array(unlist(parts, use.names = FALSE), shape, labels), level = attr(first, "level"))
  }
  stack(telling_once(lapply(seq_along(names), function(k) method(response_fit(object, k), ...))))
}

#' Run code, and muffle any of this package's warnings and messages that it has given already
#'
#' @param code An expression.
#' @noRd
telling_once <- function(code) {
  told <- character()
  muffle_repeat <- function(condition) {
    restart <- if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage"
    if (conditionMessage(condition) %in% told) invokeRestart(restart)
    told <<- c(told, conditionMessage(condition))
  }
  withCallingHandlers(code, clbayes_warning = muffle_repeat, clbayes_message = muffle_repeat)
}

#' @rdname multi_normal_methods
#' @export
fitted.clbayes_multi_normal <- function(object, ...) by_response(object, stats::fitted, ...)

#' @rdname multi_normal_methods
#' @export
residuals.clbayes_multi_normal <- function(object, ...) by_response(object, stats::residuals, ...)

#' @rdname multi_normal_methods
#' @export
predict.clbayes_multi_normal <- function(object, newdata = NULL, ...) {
  by_response(object, stats::predict, newdata, ...)
}

#' @rdname multi_normal_methods
#' @export
predictive_interval.clbayes_multi_normal <- function(object, prob = 0.9, newdata = NULL, ...) {
  by_response(object, predictive_interval, prob, newdata, ...)
}

#' @rdname multi_normal_methods
#' @export
bayes_R2.clbayes_multi_normal <- function(object, ...) by_response(object, bayes_R2, ...)

#' @rdname multi_normal_methods
#' @export
loo_R2.clbayes_multi_normal <- function(object, ...) by_response(object, loo_R2, ...)

#' @rdname multi_normal_methods
#' @exportS3Method bayesplot::pp_check
pp_check.clbayes_multi_normal <- function(object, ..., resp = NULL) {
  names <- check_fit(object)$model$levels
  pp_check.clbayes_glm(response_fit(object, match(check_choice(resp, names), names)), ...)
}

#' @rdname multi_normal_methods
#' @export
posterior_linpred.clbayes_multi_normal <- function(object, transform = FALSE, newdata = NULL, ...) {
  if (is.list(transform)) abort("The second argument is {.arg transform}. Name {.arg newdata}.")
  check_flag(transform)
  posterior_epred(object, newdata, ...)
}

#' @rdname multi_normal_methods
#' @export
posterior_epred.clbayes_multi_normal <- function(object, newdata = NULL, draws = NULL, ...) {
  request <- prediction_request(..., draws = draws)
  telling_once({
    mean_draws(object, requested_rows(object, "linpred", newdata, request), newdata, request)
  })
}

#' @rdname multi_normal_methods
#' @export
posterior_predict.clbayes_multi_normal <- function(object, newdata = NULL, draws = NULL, ...,
                                                   fun = NULL) {
  if (!is.null(fun)) fun <- match.fun(fun)
  values <- response_draws(object, "predict", newdata, prediction_request(..., draws = draws))
  if (is.null(fun)) values else fun(values)
}

#' @rdname multi_normal_methods
#' @export
predictive_error.clbayes_multi_normal <- function(object, newdata = NULL, draws = NULL, ...) {
  response_draws(object, "error", newdata, prediction_request(..., draws = draws))
}

#' Draws x rows x responses of the means
#'
#' @inheritParams covariance_draws
#' @inheritParams requested_rows
#' @param rows A result of `requested_rows()`.
#' @noRd
mean_draws <- function(fit, rows, newdata, request) {
  check_response_draws_fit(fit, request, rows$design$rows, length(fit$model$levels))
  by_response(fit, draws_by_rows, "linpred", newdata, request)
}

check_response_draws_fit <- function(fit, request, rows, layers) {
  ndraws <- request$ndraws
  count <- if (is.null(ndraws)) nsamples(fit) else check_count(ndraws, max = nsamples(fit))
  check_matrix_fits(
    as.double(count) * rows * layers, sprintf("%d draws of %d rows", count, rows),
    "Ask for fewer draws with {.arg ndraws}, or use {.fn predict} or {.fn loo}."
  )
}

#' Draws x rows x responses of new responses, or of their errors
#'
#' @inheritParams mean_draws
#' @noRd
response_draws <- function(fit, what, newdata, request) {
  telling_once({
    rows <- requested_rows(fit, what, newdata, request)
    values <- mean_draws(fit, rows, newdata, request)
  })
  size <- dim(values)[3]
  draws <- chosen_draws(fit, request$ndraws, effects = FALSE)$main
  factors <- cholesky_by_row(covariance_draws(fit, draws), size)
  index <- new_row_padding(rows$frame, rows$lost)$index
  precisions <- if (has_precision_weights(fit$model)) take_rows(rows$response$weights, index)
  spread <- if (is.null(precisions)) 1 else rep(1 / sqrt(precisions), each = nrow(draws))
  with_seed(request$seed, for (j in seq_len(size)) {
    noise <- spread * stats::rnorm(length(values) / size)
    for (i in j:size) values[, , i] <- values[, , i] + factors[, i, j] * noise
  })
  if (what != "error") {
    return(values)
  }
  rep(as.vector(take_rows(rows$response$y, index)), each = nrow(values)) - values
}
