# The default method gives a classical R2, and compares predictions with the untransformed response.
#' @exportS3Method performance::r2
r2.clbayes_fit <- function(model, ...) performance::r2_bayes(model, ...)

#' @exportS3Method performance::r2_posterior
r2_posterior.clbayes_fit <- function(model, ...) {
  if (!inherits(model, "clbayes_glm")) {
    abort(c(
      "This call needs a fit of {.fn fit_glm} with one response.",
      if (inherits(model, "clbayes_multi_normal")) "{.fn bayes_R2} gives each response's R2."
    ))
  }
  check_numeric_response(model, "r2")
  variances <- function(...) r2_variances(model, prediction_request(...))
  all <- variances()
  share <- function(part, name) {
    stats::setNames(part[, "explained"] / rowSums(all), rep(name, nrow(all)))
  }
  if (is.null(model$effects)) {
    return(list(R2_Bayes = share(all, "R2")))
  }
  model$draws <- model$draws[effect_iterations(model), , , drop = FALSE]
  # The marginal share is of the same total, in which the groups' variance stays.
  list(
    R2_Bayes = share(all, "Conditional R2"),
    R2_Bayes_marginal = share(variances(re.form = NA), "Marginal R2")
  )
}

# The default method takes the first coefficient for the only intercept.
#' @exportS3Method performance::check_collinearity
check_collinearity.clbayes_fit <- function(x, ...) {
  if (!inherits(x, "clbayes_glm") || has_classes(x$model)) {
    abort(c(
      "Variance inflation needs a fit of {.fn fit_glm} with one intercept.",
      "Use a Gaussian model of the same predictors."
    ))
  }
  NextMethod()
}
