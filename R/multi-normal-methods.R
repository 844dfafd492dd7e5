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
#' @param sigma Not used.
#' @param ... Must be empty.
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
#' S3method(nobs, clbayes_multi_normal, nobs.clbayes_glm)
#' S3method(family, clbayes_multi_normal, family.clbayes_glm)
#' S3method(formula, clbayes_multi_normal, formula.clbayes_glm)
#' S3method(terms, clbayes_multi_normal, terms.clbayes_glm)
#' S3method(model.frame, clbayes_multi_normal, model.frame.clbayes_glm)
#' S3method(model.matrix, clbayes_multi_normal, model.matrix.clbayes_glm)
#' S3method(weights, clbayes_multi_normal, weights.clbayes_glm)
#' S3method(na.action, clbayes_multi_normal, na.action.clbayes_glm)
#' @name multi_normal_methods
#' @aliases fitted.clbayes_multi_normal residuals.clbayes_multi_normal
#'   predict.clbayes_multi_normal predictive_interval.clbayes_multi_normal
#'   bayes_R2.clbayes_multi_normal loo_R2.clbayes_multi_normal
#'   pp_check.clbayes_multi_normal log_lik.clbayes_multi_normal
#'   posterior_linpred.clbayes_multi_normal posterior_epred.clbayes_multi_normal
#'   posterior_predict.clbayes_multi_normal predictive_error.clbayes_multi_normal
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
