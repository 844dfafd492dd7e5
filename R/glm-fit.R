#' Fit a Bayesian generalised linear or multilevel model
#'
#' Draws from the exact posterior by Hamiltonian Monte Carlo, on an OpenCL device or the CPU. The
#' arguments and the parameters' names follow rstanarm, so most calls of `stan_glm()` or
#' `stan_glmer()` with named arguments work after changing the function's name. The default [priors]
#' are rstanarm's only for the coefficients and `sigma` of an ordinary linear or binomial model:
#' `vignette("from-rstanarm", package = "clbayes")` lists where the posterior differs.
#'
#' @section Families:
#' [families] lists each one's links and further parameters. Cutpoints are named by the levels on
#' each side. The coefficients of [categorical()] are `level:term`, with the first level as the
#' reference, and those of [multi_normal()] are `response:term`.
#'
#' A binomial response is 0 and 1, logical, a factor, `cbind(successes, failures)`, or a proportion
#' with its trials as `weights`.
#'
#' @section Group terms:
#' They are lme4's: `(1 | g)`, `(x | g)`, `(x || g)`, `(1 | a/b)`, `(1 | a:b)`, and any number of
#' crossed factors. A double bar removes all correlations, a factor's too. In a categorical model
#' each level has its own effects and covariance.
#'
#' @section Weights:
#' | `weights_are` | a row of weight `w` |
#' |---|---|
#' | `"counts"` | stands for `w` rows: its log likelihood is multiplied by `w` |
#' | `"precisions"` | is one observation with `1 / w` times the variance, as in [stats::lm()] |
#' | `"sampling"` | counts `w * sum(w) / sum(w^2)` times, so all sum to the effective sample size |
#'
#' Under precisions a row has the standard deviation `sigma / sqrt(w)`, or the Gamma shape
#' `shape * w`. The other families have no such parameter, so their posterior is that of counts, as
#' in [stats::glm()]. Likelihoods and predictions follow the same reading. A row of weight 0 has no
#' say in the likelihood or in a default prior.
#'
#' Without `weights_are`, weights are counts. If they are not whole numbers and another reading
#' would change the posterior, a warning of class `clbayes_ambiguous_weights` asks which is meant.
#' For a meta-analysis with known variances `v`, use
#' `weights = 1 / v, weights_are = "precisions", prior_aux = constant(1)`.
#'
#' @param formula A formula, as for [stats::glm()], with any group terms.
#' @param data A data frame or a list. Variables that it lacks are looked up where the formula was
#'   written.
#' @param family A family object, function or name.
#' @param weights Non-negative numbers; see the section on weights.
#' @param weights_are `"counts"`, `"precisions"`, `"sampling"`, or `NULL` for counts.
#' @param subset,offset,contrasts As for [stats::glm()]. `weights`, `subset` and `offset` are
#'   evaluated in `data`.
#' @param na.action `na.omit`, `na.exclude` or `na.fail`.
#' @param prior,prior_intercept,prior_aux,prior_covariance [Priors][priors] for the slopes; for the
#'   intercept or cutpoints at the predictors' means; for the family's first further parameter, or
#'   as a named list for each; and for the group terms. `NULL` is flat. A prior for which the
#'   model has no parameter is an error.
#' @param prior_PD A flag: ignore the response and draw from the prior?
#' @param keep_data A flag: keep the columns that were used? They are shared with `data`, so they
#'   take no memory until the fit is saved. Without them a fit still predicts on `newdata`.
#' @param effect_draws How many draws per chain to keep of the group effects, evenly spaced: a whole
#'   number, `"all"`, or `"auto"`, which keeps all that fit in about 200 MB. Their means and
#'   standard deviations always use every draw, so `0` keeps only those.
#' @inheritParams sampling_options
#' @returns A [fit][clbayes_fit] of class `clbayes_glm`.
#' @seealso [formula_data] for how data is read, and the departures from [stats::glm()];
#'   [sampling_options] for the warnings; [sampler_limits]; [fit_glm_matrix()] for a ready design.
#' @examples
#' fit_glm(mpg ~ wt + factor(cyl), mtcars, device = cpu())
#'
#' fit_glm(case ~ spontaneous + induced, infert, binomial(), prior = normal(0, 1), device = cpu())
#'
#' fit_glm(weight ~ Time + (1 | Chick), ChickWeight, device = cpu())
#' @export
fit_glm <- function(formula, data = NULL, family = gaussian(), weights = NULL, subset = NULL,
                    na.action = getOption("na.action", "na.omit"), offset = NULL, contrasts = NULL,
                    prior = "default", prior_intercept = "default", prior_aux = "default",
                    prior_covariance = "default", prior_PD = FALSE, chains = 4, draws = 1000,
                    warmup = "auto", seed = NULL, cores = NULL, adapt_delta = NULL, refresh = NULL,
                    algorithm = "auto", device = NULL, ..., keep_data = TRUE,
                    effect_draws = "auto", weights_are = NULL) {
  started <- now()
  env <- parent.frame()
  call <- spelled_out_call(match.call(), environment())
  if (missing(formula)) abort("{.arg formula} is missing. Give one such as {.code y ~ x}.")
  formula <- check_model_formula(formula, env)
  data <- check_model_data(data)
  family <- resolve_family(called_family(family, substitute(family), parent.frame()))
  options <- sampling_options(...,
    chains = chains, draws = draws, warmup = warmup, seed = seed, cores = cores,
    adapt_delta = adapt_delta, refresh = refresh, algorithm = algorithm, device = device
  )
  priors <- list(
    prior = unmasked_prior(prior, substitute(prior), env),
    prior_intercept = unmasked_prior(prior_intercept, substitute(prior_intercept), env),
    prior_aux = unmasked_prior(prior_aux, substitute(prior_aux), env),
    prior_covariance = unmasked_prior(prior_covariance, substitute(prior_covariance), env)
  )
  extras <- list(
    weights = substitute(weights), offset = substitute(offset), subset = substitute(subset),
    na_action = na.action, contrasts = contrasts
  )
  inputs <- formula_inputs(formula, data, family, extras, host_threads(options))
  inputs <- declare_weights(inputs, weights_are)
  kept <- inputs$data
  if (!check_flag(keep_data)) inputs$data <- NULL
  fit <- fit_inputs(inputs, priors, check_flag(prior_PD), effect_draws, options, call, started)
  with_facts(fit, kept)
}

#' Check the `data` argument
#'
#' @param data What the user gave.
#' @returns A list, a data frame or `NULL`.
#' @noRd
check_model_data <- function(data) {
  if (inherits(data, "family") || is.character(data) && length(data) == 1 || is.function(data)) {
    abort(c(
      "{.arg data} must be a data frame, not {describe(data)}.",
      "{.arg data} comes second and {.arg family} third, the reverse of {.fn stan_glm}. Name them."
    ))
  }
  if (is.environment(data)) data <- as.list(data)
  if (is.table(data) || stats::is.ts(data)) data <- as.data.frame(data)
  if (!is.null(data) && (!is.list(data) || is.null(names(data)))) {
    abort(c(
      "{.arg data} must be a data frame, not {describe(data)}.",
      if (length(dim(data)) == 2) "For a matrix, use {.fn as.data.frame} or {.fn fit_glm_matrix}."
    ))
  }
  data
}

#' From a formula and data to everything that a regression needs but its priors
#'
#' @inheritParams fit_glm
#' @param family A resolved family.
#' @param extras A list: the expressions `weights`, `offset` and `subset`, and the values
#'   `na_action` and `contrasts`.
#' @param threads A count.
#' @returns A list: `model` and `data` (docs/formats.md), `design`, `moments` (of its columns),
#'   `effects` (sparse columns or `NULL`), `response`, `offset` and `frame`.
#' @noRd
formula_inputs <- function(formula, data, family, extras, threads) {
  parsed <- read_formula(formula, data, force_intercept = family$support == "ordered")
  variables <- parsed$variables
  variables[["(weights)"]] <- extras$weights
  variables[["(offset)"]] <- extras$offset
  training <- training_frame(
    variables, data, environment(formula), extras$subset, extras$na_action, threads
  )
  frame <- training$frame
  response <- frame_response(frame, family)
  blocks <- c(list(parsed$fixed), lapply(parsed$groups, `[[`, "block"))
  codings <- variable_codings(blocks, frame, training$recipe$kinds, extras$contrasts)
  fixed <- span_intercept(parsed$fixed, codings)
  design <- block_design(fixed, codings, frame)
  groups <- training_groups(parsed$groups, codings, frame)
  model <- list(
    family = plain_family(family), intercept = fixed$intercept,
    formula = full_formula(formula, parsed), fixed_formula = parsed$fixed_formula,
    recipe = training$recipe, fixed = fixed, codings = codings, groups = groups$terms,
    offsets = c(parsed$offsets, intersect("(offset)", names(frame$values))),
    columns = list(names = block_column_names(fixed, codings)), dropped = length(frame$na_action)
  )
  list(
    model = model, data = training$data, design = design, effects = groups$sparse,
    moments = design_moments(design, threads, frame), response = response,
    offset = frame_offset(frame, model$offsets), frame = frame
  )
}

#' The formula as a call, with any dot expanded
#'
#' @inheritParams fit_glm
#' @param parsed A result of `read_formula()`.
#' @noRd
full_formula <- function(formula, parsed) {
  if (!"." %in% all.names(formula)) {
    return(bare_call(formula))
  }
  bars <- lapply(parsed$groups, function(term) str2lang(term$label))
  call("~", formula[[2]], Reduce(function(a, b) call("+", a, b), bars, parsed$fixed_formula[[3]]))
}

#' A family without its functions, whose environments a saved fit must not carry
#'
#' @param family A resolved family.
#' @noRd
plain_family <- function(family) Filter(is.character, unclass(family))

#' Encode a frame's response and weights
#'
#' @param frame A frame.
#' @param family A resolved or plain family.
#' @param levels The fit's response levels, or `NULL` when it is being made.
#' @returns A result of `encode_response()`, with the flag `from_weights`: were the weights trials?
#' @noRd
frame_response <- function(frame, family, levels = NULL) {
  y <- frame$values[["(response)"]]
  # With one level left, dropping the others would turn all successes into failures.
  if (is.factor(y) && is.null(levels) && sum(tabulate(y) > 0) > 1) y <- drop_unused_levels(y)
  weights <- frame_numbers(frame, "(weights)")
  if (!is.null(weights) && min(weights) < 0) {
    refuse <- row_refuser(frame$labels[["(weights)"]], frame_row_names(frame))
    refuse(weights < 0, weights, "holds the weights, which must not be negative")
  }
  label <- frame$labels[["(response)"]]
  if (family$support == "vectors") {
    return(c(encode_vectors(y, levels, label), list(weights = weights)))
  }
  response <- encode_response(y, family, weights, label, frame_row_names(frame), levels)
  response$from_weights <- !is.null(weights) && is.null(response$weights)
  response
}
