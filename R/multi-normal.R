#' Regression of several normal responses
#'
#' The family for [fit_glm()] and [fit_glm_matrix()] when each row has several continuous responses
#' with correlated errors. Give them as `cbind(y1, y2)` or as a matrix. All share the predictors.
#' The data is read once, so the time that sampling takes does not depend on the number of rows.
#'
#' @section Parameters and priors:
#' | parameter | argument | default |
#' |---|---|---|
#' | `response:(Intercept)` | `prior_intercept` | that of [gaussian()], for that response |
#' | `response:term` | `prior` | the same |
#' | `sigma[response]`, a residual standard deviation | `prior_aux` | the same |
#' | `cor[response,response]`, a residual correlation | `prior_covariance` | LKJ(1): uniform |
#'
#' A vector in `prior_intercept` or `prior_aux` runs over the responses. One in `prior` runs over
#' the columns, or over the columns of each response in turn. `decov(regularization)` sets the LKJ
#' prior, and so does rstanarm's `lkj(regularization)`. `pars = "sigma"` and `pars = "cor"` select
#' those parameters.
#'
#' @section Limits:
#' * Group terms, `hs()`, and priors that make a coefficient positive are not supported.
#' * An offset is added to every response, and a row with any response missing is incomplete.
#' * Responses that are collinear, or that the predictors fit exactly, are refused.
#'
#' @param link The string `"identity"`.
#' @returns An object of class `family`. The fit has the class `clbayes_multi_normal`; see
#'   [its methods][multi_normal_methods].
#' @examples
#' fit <- fit_glm(cbind(mpg, qsec) ~ wt + hp, mtcars, multi_normal(), device = cpu())
#' fit
#' VarCorr(fit)
#' @export
multi_normal <- function(link = "identity") {
  new_family("multi_normal", link_name(substitute(link), link))
}

is_multi_normal <- function(model) identical(model$family$support, "vectors")

#' Encode several responses
#'
#' @inheritParams encode_response
#' @returns `list(y, levels)`: a double matrix, and its columns' names, some of which may be empty.
#' @noRd
encode_vectors <- function(y, levels, label) {
  if (!is.matrix(y) || !(is.numeric(y) || is.logical(y)) || ncol(y) < 2) {
    abort(c(
      "{.fn multi_normal} needs two or more columns of numbers, which {.var {label}} is not.",
      "Write the responses as {.code cbind(y1, y2)}, or use {.fn gaussian} for a single one."
    ))
  }
  if (!is.null(levels) && ncol(y) != length(levels)) {
    abort("{.var {label}} has {ncol(y)} columns, but the fit has {length(levels)} responses.")
  }
  if (setequal(colnames(y), levels) && is.unsorted(match(levels, colnames(y)))) {
    y <- y[, levels, drop = FALSE]
  }
  if (!is.double(y)) storage.mode(y) <- "double"
  list(y = y, levels = levels %||% colnames(y) %||% character(ncol(y)))
}

#' The responses' names: their columns', else their expressions in `cbind()`, else `y1` and so on
#'
#' @param model The model list, whose `levels` are those of `encode_vectors()`.
#' @noRd
response_names <- function(model) {
  names <- model$levels
  response <- if (!is.null(model$formula)) model$formula[[2]]
  parts <- if (is_call_to(response, "cbind")) vapply(as.list(response)[-1], deparse1, "")
  factors <- intersect(parts, names(Filter(is.factor, model$recipe$prototypes)))
  if (length(factors) > 0) {
    abort("{.var {factors[1]}} is a factor, but {.fn multi_normal} needs numbers. Convert it.")
  }
  if (length(parts) != length(names)) parts <- paste0("y", seq_along(names))
  names <- unname(ifelse(is.na(names) | !nzchar(names), parts, names))
  if (anyDuplicated(names) > 0) {
    abort("Two responses are named {.var {names[anyDuplicated(names)]}}. Drop or rename one.")
  }
  names
}

#' Add to the model of several responses their names and means
#'
#' @param model A result of `complete_model()`.
#' @param response A result of `encode_vectors()`, with any `weights`.
#' @noRd
complete_multi_normal <- function(model, response) {
  if (length(model$groups) > 0) {
    abort(c(
      "{.fn multi_normal} takes no group terms such as {.code {model$groups[[1]]$label}}.",
      "Use the factor as a predictor, or fit each response with {.fn gaussian}."
    ))
  }
  model$levels <- response_names(model)
  model$predictors <- paste0(model$levels, ":")
  model$auxiliaries <- paste0("sigma[", model$levels, "]")
  moments <- scan_columns(list(response$y), model$rows, host_threads())
  model$response_mean <- unname(moments[, "mean"])
  huge <- model$levels[!is.finite(moments[, "mean"] + moments[, "sd"])]
  if (length(huge) > 0) abort("{.var {huge[1]}} has values too large to square. Rescale it.")
  model
}

#' The names of the residual standard deviations and correlations
#'
#' @inheritParams response_names
#' @noRd
multi_normal_sets <- function(model) {
  pairs <- outer(model$levels, model$levels, paste, sep = ",")
  list(sigma = model$auxiliaries, cor = paste0("cor[", pairs[lower.tri(pairs)], "]"))
}

#' The prior tables of several responses
#'
#' @param priors A result of `regression_priors()`.
#' @returns `list(given, slopes, intercept, aux, regularization)`.
#' @noRd
multi_normal_priors <- function(priors) {
  kinds <- c(priors$slopes$kind, priors$intercept$kind)
  unsupported <- intersect(kinds, c("hs", "exponential", "inv_gamma"))
  if (length(unsupported) > 0) {
    abort(c(
      "{.fn multi_normal} does not take {.fn {unsupported[1]}} as a prior on coefficients.",
      "Use {.fn normal}, {.fn student_t}, {.fn laplace}, {.fn constant} or NULL."
    ))
  }
  regularization <- lkj_regularization(priors$given$prior_covariance)
  c(priors[c("given", "slopes", "intercept", "aux")], list(regularization = regularization))
}

#' The parameter of the correlations' LKJ prior
#'
#' @param prior What the user gave as `prior_covariance`.
#' @noRd
lkj_regularization <- function(prior) {
  if (is.null(prior)) {
    return(1)
  }
  unused <- list(decov = c(concentration = 1, shape = 1, scale = 1), lkj = c(scale = 10, df = 1))
  defaults <- if (is.list(prior) && is_string(prior[["dist"]])) unused[[prior[["dist"]]]]
  if (is.null(defaults) || !isTRUE(all(unlist(prior[names(defaults)]) == defaults))) {
    abort(c(
      "In {.fn multi_normal}, {.arg prior_covariance} must be {.code decov(regularization = )}.",
      "It sets the correlations' LKJ prior. For the standard deviations, use {.arg prior_aux}."
    ))
  }
  regularization <- check_positive_numbers(prior[["regularization"]], "regularization")
  as.double(check_number(regularization))
}

#' Read the data and run the sampler
#'
#' @inheritParams sample_glm
#' @returns The C code's result, with the coefficients in the data's own units, and `device`.
#' @noRd
sample_multi_normal <- function(model, inputs, options) {
  started <- now()
  summary <- summarise_responses(model, inputs, options)
  problem <- free_problem(model, summary$root, summary$total_weight)
  check_multi_normal_exists(problem, model)
  target <- multi_normal_target(problem, model$priors)
  setup <- now() - started - summary$upload
  result <- run_sampler(call_fit_multi_normal, target, host_options(options))
  result$draws <- multi_normal_draws(result$draws, target, problem, model)
  result$seconds[c("upload", "setup")] <- c(summary$upload, result$seconds[["setup"]] + setup)
  # The sampler's own evaluations read no data.
  result$passes[] <- c(!model$prior_only, 0, 0)
  result$device <- summary$device
  result
}

call_fit_multi_normal <- function(inputs, control, placement) {
  .Call(ffi_fit_multi_normal, inputs, control, placement)
}

#' The options for a target that runs on the CPU, whatever the fit's device
#'
#' @inheritParams new_fit
#' @noRd
host_options <- function(options) replace(options, "device", list(cpu(host_threads(options))))

#' From the sampler's draws to those of the fit
#'
#' @param draws An array: iterations x chains x the target's outputs.
#' @param target A result of `multi_normal_target()`.
#' @param problem A result of `free_problem()`.
#' @param model The model list.
#' @noRd
multi_normal_draws <- function(draws, target, problem, model) {
  shape <- dim(draws)[1:2]
  dim(draws) <- c(prod(shape), dim(draws)[3])
  free <- seq_len(target$columns)
  coefficients <- lapply(seq_len(target$responses), function(k) {
    z <- draws[, (k - 1) * length(free) + free, drop = FALSE]
    own <- matrix(problem$fixed[, k], nrow(draws), nrow(problem$fixed), byrow = TRUE)
    own[, problem$free] <- tcrossprod(z, target$basis[free, , drop = FALSE]) +
      rep(target$coefficients[, k], each = nrow(draws))
    if (model$intercept) own[, 1] <- own %*% c(1, -model$columns$mean)
    own
  })
  rest <- draws[, seq_len(ncol(draws)) > length(free) * target$responses]
  values <- c(unlist(coefficients), rest)
  array(values, c(shape, length(values) / prod(shape)))
}
