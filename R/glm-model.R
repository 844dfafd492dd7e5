#' Finish a regression's model, sample it and make the fit
#'
#' @param inputs A result of `formula_inputs()` or `matrix_inputs()`.
#' @param priors A list of the four prior arguments.
#' @param prior_only A flag.
#' @param effect_draws What the user gave.
#' @inheritParams new_fit
#' @returns A `clbayes_glm`.
#' @noRd
fit_inputs <- function(inputs, priors, prior_only, effect_draws, options, call, started) {
  if (is_continuation(options$checkpoint)) {
    return(continue_on_inputs(inputs, prior_only, options))
  }
  if (is.null(inputs$data)) options$sketch <- sketch_inputs(inputs)
  inputs$response <- read_weights(inputs$response, inputs$model)
  model <- complete_model(inputs)
  model$prior_only <- prior_only
  columns <- model$columns$names
  counts <- row_counts(inputs$response, model)
  basis <- choose_prior_basis(model, inputs, priors, counts, host_threads(options))
  model <- basis$model
  model$priors <- regression_priors(priors, basis, columns, counts)
  if (is_multi_normal(model)) model$priors <- multi_normal_priors(model$priors)
  if (!prior_only) check_informative(model, inputs$response)
  sets <- glm_parameter_sets(model)
  names <- check_parameter_names(c(sets$coefficients, sets$aux, sets$Sigma, sets[["cor"]]))
  if (length(names) == 0) abort("The model has no parameters. Add an intercept or a predictor.")
  effects <- sum(group_sizes(model)) * length(model$predictors)
  options$control$effect_draws <- as.double(choose_effect_draws(effect_draws, effects, options))
  check_draws_fit(options$control, length(names), effects)
  result <- sample_yielding_priors(model, basis$inputs, priors, options)
  model <- result$model
  if (!prior_only) {
    far <- warn_of_prior_tails(regression_tails(result$typical, model))
    if (!far) warn_of_narrow_slab(model, basis$inputs)
  }
  description <- glm_description(model, inputs$response)
  new_fit(result, names, options, result$device, call, description, started,
    class = if (is_multi_normal(model)) "clbayes_multi_normal" else "clbayes_glm", sets = sets,
    effects = glm_effects(result, model, options$control), model = model, data = inputs$data
  )
}

#' A regression's model, sampled again on rows made from the data that it kept
#'
#' @inheritParams check_fit
#' @param inputs A result of `glm_rows()`, with the response.
#' @param options A result of `sampling_options()`.
#' @returns A fit.
#' @noRd
refit_rows <- function(fit, inputs, options) {
  started <- now()
  model <- fit$model
  options$device <- later_device(fit, inputs$design, options$device)
  result <- sample_regression(model, centre_inputs(model, inputs), options)
  new_fit(result, rownames(fit$statistics), options, result$device, fit$call, fit$description,
    started,
    class = class(fit)[1], sets = fit$sets, effects = glm_effects(result, model, options$control),
    model = model, data = fit$data
  )
}

#' Add to a model what its response says
#'
#' @inheritParams fit_inputs
#' @returns The model list, without its columns' moments and its priors.
#' @noRd
complete_model <- function(inputs) {
  model <- inputs$model
  levels <- inputs$response$levels
  model$rows <- inputs$design$rows
  model$levels <- levels
  model$predictors <- if (is_categorical(model)) paste0(levels[-1], ":") else ""
  model$auxiliaries <- as.character(model$family$aux_name)
  model$has_trials <- !is.null(inputs$response$trials)
  model$weights_are_trials <- isTRUE(inputs$response$from_weights)
  if (is_ordinal(model)) {
    model$intercept <- FALSE
    model$auxiliaries <- paste(levels[-length(levels)], levels[-1], sep = "|")
  }
  if (is_multi_normal(model)) complete_multi_normal(model, inputs$response) else model
}

is_ordinal <- function(model) identical(model$family$support, "ordered")

is_categorical <- function(model) identical(model$family$support, "classes")

is_overdispersed <- function(model) {
  identical(model$family$support, "count") && length(model$auxiliaries) > 0
}

#' Drop constant columns, with a warning
#'
#' @param names A character vector: the model matrix's columns, without the intercept.
#' @param moments A matrix as from `scan_columns()`.
#' @param intercept A flag. Without an intercept, one constant column may stand in for it.
#' @returns `list(names, mean, sd)` of the columns that stay, and `kept`, a flag for each column.
#' @noRd
usable_columns <- function(names, moments, intercept) {
  mean <- unname(moments[, "mean"])
  sd <- unname(moments[, "sd"])
  huge <- which(!is.finite(mean) | !is.finite(sd))
  if (length(huge) > 0) {
    abort("{.var {names[huge[1]]}} has values too large to square. Rescale it.")
  }
  kept <- sd > 0
  if (!intercept) kept[utils::head(which(!kept & mean != 0), 1)] <- TRUE
  if (!all(kept)) {
    warn(
      "Dropped {sum(!kept)} column{?s} with no variation: {quote_labels(names[!kept])}.",
      "constant_columns"
    )
  }
  list(names = names[kept], mean = mean[kept], sd = sd[kept], kept = kept)
}

#' Refuse data that cannot inform the model
#'
#' @param model The model list, with its priors.
#' @param response A result of `encode_response()`.
#' @noRd
check_informative <- function(model, response) {
  if (!is.null(response$weights) && max(response$weights) == 0) {
    abort("All weights are 0. To draw from the prior, use {.code prior_PD = TRUE}.")
  }
  check_groups_identified(model, model$rows)
  warn_of_ambiguous_weights(response, model)
}

#' The names of a regression's parameters but its group effects, by role
#'
#' @inheritParams check_informative
#' @noRd
glm_parameter_sets <- function(model) {
  named <- function(terms) {
    paste0(rep(model$predictors, each = length(terms)), terms, recycle0 = TRUE)
  }
  intercept <- if (model$intercept) "(Intercept)"
  covariances <- lapply(model$groups, function(term) {
    lapply(model$predictors, covariance_names, term = term)
  })
  sets <- list(
    coefficients = named(c(intercept, model$columns$names)), alpha = named(intercept),
    beta = named(model$columns$names), aux = model$auxiliaries, Sigma = unlist(covariances)
  )
  c(sets, if (is_multi_normal(model)) multi_normal_sets(model))
}

#' The data list that the C code reads
#'
#' @inheritParams check_informative
#' @param inputs A list of `design`, `effects`, `response` and `offset`.
#' @noRd
glm_data_list <- function(model, inputs) {
  centre <- model$columns$centre %||% (model$columns$mean * has_intercepts(model))
  design <- inputs$design
  dense <- seq_len(dense_count(design))
  list(
    rows = design$rows, dense = design$dense,
    device_dense = if (!is.null(design$device_matrix)) matrix_handle(design$device_matrix),
    centre = centre[design$order[dense]], sparse = bind_sparse(list(design$sparse, inputs$effects)),
    family = model$family$key,
    classes = if (has_classes(model)) length(model$levels) else 0,
    y = inputs$response$y, trials = inputs$response$trials, weights = inputs$response$weights,
    offset = inputs$offset
  )
}

#' The model list that the C code reads, whose columns are in the design's order
#'
#' @inheritParams check_informative
#' @param design A design.
#' @noRd
sampler_model <- function(model, design) {
  order <- design$order
  priors <- model$priors
  slopes <- order + rep((seq_along(model$predictors) - 1) * length(order), each = length(order))
  groups <- lapply(seq_along(model$groups), function(i) {
    term <- model$groups[[i]]
    own <- list(
      name = term$name, levels = length(term$levels), coefficients = length(term$coefficients),
      decov = priors$groups[[i]]$decov, prior_sd = priors$groups[[i]]$prior_sd
    )
    own$uncentring <- group_uncentring(model, i)
    own
  })
  means <- model$columns$mean - if (has_intercepts(model)) 0 else model$columns$centre
  sampled <- list(
    intercept = model$intercept, sparse_fixed = design$sparse$columns %||% 0,
    column_mean = means[order], column_sd = model$columns$sd[order],
    column_names = model$columns$names[order], prior_slopes = lapply(priors$slopes, `[`, slopes),
    prior_intercept = priors$intercept, prior_aux = priors$aux, horseshoe = priors$horseshoe,
    groups = groups, prior_only = model$prior_only
  )
  sampled$precisions <- model$precisions
  sampled
}

#' Run the sampler
#'
#' @inheritParams glm_data_list
#' @inheritParams new_fit
#' @returns The C code's result, with coefficients in the model matrix's order, and `device`.
#' @noRd
sample_glm <- function(model, inputs, options) {
  data <- glm_data_list(model, inputs)
  job <- list(data = data, model = sampler_model(model, inputs$design))
  cost <- sampling_cost(data, model, options)
  result <- run_sampler(call_fit_glm, job, options, cost, !model$prior_only, single = TRUE)
  if (is.unsorted(inputs$design$order)) {
    own <- c(if (model$intercept) 1, model$intercept + order(inputs$design$order))
    starts <- rep((seq_along(model$predictors) - 1) * length(own), each = length(own))
    result$draws[, , seq_along(starts)] <- result$draws[, , starts + own]
  }
  result
}

call_fit_glm <- function(inputs, control, placement) {
  with_rounding_error(.Call(ffi_fit_glm, inputs$data, inputs$model, control, placement))
}

#' What a fit keeps of its group effects, or `NULL`
#'
#' @inheritParams new_fit
#' @inheritParams check_informative
#' @param control The control list of the run.
#' @noRd
glm_effects <- function(result, model, control) {
  if (length(model$groups) == 0) {
    return(NULL)
  }
  list(
    draws = result$effects, mean = result$effect_mean, sd = result$effect_sd,
    names = check_parameter_names(effect_names(model)),
    after = (model$intercept + length(model$columns$names)) * length(model$predictors),
    iterations = (seq_len(control$effect_draws) * control$draws) %/% control$effect_draws
  )
}

#' The lines that head a printed regression
#'
#' @inheritParams check_informative
#' @noRd
glm_description <- function(model, response) {
  dropped <- model$dropped %||% 0
  empty <- sum(row_information(response) == 0)
  c(
    Family = sprintf("%s [%s]", model$family$family, model$family$link),
    Formula = if (!is.null(model$formula)) gsub(" +", " ", deparse1(model$formula)),
    Observations = paste0(
      format(model$rows - empty, scientific = FALSE),
      if (empty > 0) sprintf(" (and %d of weight 0)", empty),
      if (dropped > 0) sprintf(" (%d dropped for missing values)", dropped)
    ),
    Weights = switch(model[["weights_are"]] %||% "counts",
      precisions = "precisions",
      sampling = "sampling weights, rescaled to the effective sample size"
    ),
    Predictors = as.character(model$intercept + length(model$columns$names)),
    Note = if (model$prior_only) "these draws are from the prior (prior_PD = TRUE)"
  )
}
