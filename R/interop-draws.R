#' Fits in the posterior and bayesplot packages
#'
#' posterior's `as_draws_*()` and `summarise_draws()`, bayesplot's `mcmc_*()`, and tidybayes's
#' `spread_draws()` and `tidy_draws()` all take a fit as it is. So do the generics below.
#'
#' @inheritParams as.array.clbayes_fit
#' @param inc_warmup Must be `FALSE`: warm-up draws are not kept.
#' @returns
#' * `as_draws()`: a `draws_array` of what [as.array.clbayes_fit()] gives. The other
#'   `as_draws_*()` take the same arguments.
#' * `rhat()`, `neff_ratio()`: named vectors of rank-normalised R-hat, and of the bulk effective
#'   sample size over the number of draws. The default parameters are those of `summary()`.
#' * `nuts_params()`: a data frame of `Chain`, `Iteration`, `Parameter` and `Value`, where `pars`
#'   selects among Stan's six names. Split HMC builds no tree, so its `treedepth__` is 0.
#' * `log_posterior()`: a data frame of `Chain`, `Iteration` and `Value`, the log density that was
#'   sampled, up to a constant.
#' @examplesIf requireNamespace("posterior") && requireNamespace("bayesplot")
#' fit <- fit_glm(mpg ~ wt, mtcars, device = cpu())
#' posterior::summarise_draws(fit)
#' bayesplot::rhat(fit)
#' head(bayesplot::nuts_params(fit))
#' @name draws_methods
NULL

#' @rdname draws_methods
#' @exportS3Method posterior::as_draws
as_draws.clbayes_fit <- function(x, ..., pars = NULL, regex_pars = NULL) {
  posterior::as_draws_array(as.array(x, ..., pars = pars, regex_pars = regex_pars))
}

# posterior's default methods would drop `pars` and any misspelt argument without a word.
#' @rawNamespace S3method(posterior::as_draws_array, clbayes_fit, as_draws_format)
#' @rawNamespace S3method(posterior::as_draws_df, clbayes_fit, as_draws_format)
#' @rawNamespace S3method(posterior::as_draws_list, clbayes_fit, as_draws_format)
#' @rawNamespace S3method(posterior::as_draws_matrix, clbayes_fit, as_draws_format)
#' @rawNamespace S3method(posterior::as_draws_rvars, clbayes_fit, as_draws_format)
as_draws_format <- function(x, ...) {
  getExportedValue("posterior", .Generic)(as_draws.clbayes_fit(x, ...))
}

#' @exportS3Method posterior::variables
variables.clbayes_fit <- function(x, ...) select_parameters(x, NULL, NULL)

#' @exportS3Method posterior::nvariables
nvariables.clbayes_fit <- function(x, ...) length(select_parameters(x, NULL, NULL))

#' @exportS3Method posterior::ndraws
ndraws.clbayes_fit <- function(x) nsamples(x)

#' @exportS3Method posterior::nchains
nchains.clbayes_fit <- function(x) ncol(x$draws)

#' @exportS3Method posterior::niterations
niterations.clbayes_fit <- function(x) nrow(x$draws)

#' @rdname draws_methods
#' @rawNamespace S3method(posterior::rhat, clbayes_fit)
#' @exportS3Method bayesplot::rhat
rhat.clbayes_fit <- function(object, pars = NULL, regex_pars = NULL, ..., x) {
  # posterior's generic calls its first argument x.
  table <- summary(if (missing(object)) x else object, pars, regex_pars, probs = numeric(), ...)
  stats::setNames(table[, "Rhat"], rownames(table))
}

#' @rdname draws_methods
#' @exportS3Method bayesplot::neff_ratio
neff_ratio.clbayes_fit <- function(object, pars = NULL, regex_pars = NULL, ...) {
  table <- summary(object, pars, regex_pars, probs = numeric(), ...)
  kept <- ifelse(
    rownames(table) %in% object$effects$names, length(object$effects$iterations), nrow(object$draws)
  )
  stats::setNames(table[, "n_eff"] / (kept * ncol(object$draws)), rownames(table))
}

#' @rdname draws_methods
#' @exportS3Method bayesplot::nuts_params
nuts_params.clbayes_fit <- function(object, pars = NULL, inc_warmup = FALSE, ...) {
  check_dots_empty(...)
  fields <- c(
    accept_stat__ = "accept", stepsize__ = "step_size", treedepth__ = "depth",
    n_leapfrog__ = "steps", divergent__ = "divergent", energy__ = "energy"
  )
  for (name in pars) check_choice(name, names(fields), arg = "pars")
  pars <- unique(pars %||% names(fields))
  values <- do.call(rbind, lapply(fields[pars], sampler_values, fit = object, warmup = inc_warmup))
  data.frame(
    Chain = values$Chain, Iteration = values$Iteration,
    Parameter = factor(rep(pars, each = nrow(values) / length(pars)), pars), Value = values$Value
  )
}

#' @rdname draws_methods
#' @exportS3Method bayesplot::log_posterior
log_posterior.clbayes_fit <- function(object, inc_warmup = FALSE, ...) {
  check_dots_empty(...)
  sampler_values("log_density", object, inc_warmup)
}

#' One of the sampler's records as a data frame
#'
#' @param field A string.
#' @param fit A `clbayes_fit`.
#' @param warmup What the user gave as `inc_warmup`.
#' @noRd
sampler_values <- function(field, fit, warmup) {
  if (check_flag(warmup, "inc_warmup")) abort("{.arg inc_warmup} must be FALSE: none is kept.")
  values <- check_fit(fit)$sampler[[field]]
  data.frame(Chain = c(col(values)), Iteration = c(row(values)), Value = as.double(values))
}
