#' @rawNamespace S3method(insight::get_data, clbayes_multi_normal, get_data.clbayes_glm)
#' @rawNamespace S3method(insight::get_data, clbayes_gp, get_data.clbayes_glm)
#' @exportS3Method insight::get_data
get_data.clbayes_glm <- function(x, ...) {
  recipe <- formula_model(x)$recipe
  data <- stored_data_frame(x)
  data[] <- Map(plain_column, data, names(data))
  data[] <- lapply(data, function(x) if (is.factor(x)) drop_unused_levels(x) else x)
  # ggeffects holds these numbers at a level, and the others at their means.
  makers <- c("factor", "as.factor", "ordered", "as.ordered")
  coerced <- input_names(Filter(function(x) is_call_to(x, makers), recipe$variables), recipe)
  coerced <- intersect(coerced, names(Filter(is.numeric, data)))
  data[coerced] <- lapply(data[coerced], structure, factor = TRUE)
  structure(data, factors = if (length(coerced) > 0) coerced)
}

# insight learns a model's kind from its family.
#' @export
family.clbayes_gp <- function(object, ...) stats::gaussian()

#' @exportS3Method insight::model_info
model_info.clbayes_fit <- function(x, ...) {
  info <- NextMethod()
  if (!is.null(info)) replace(info, "is_bayesian", TRUE)
}

#' @exportS3Method insight::model_info
model_info.clbayes_glm <- function(x, ...) {
  info <- NextMethod()
  own <- list(
    is_mixed = !is.null(x$effects), is_ordinal = is_ordinal(x$model),
    is_categorical = is_categorical(x$model), is_negbin = is_overdispersed(x$model)
  )
  if (has_classes(x$model) || own$is_negbin) own$is_linear <- FALSE
  if (has_real_response(x$model) && x$model$family$link == "identity") own$is_linear <- TRUE
  if (own$is_negbin) own$is_count <- TRUE
  # insight takes the name "neg_binomial" for that of a zero-inflated family.
  own[c("is_zeroinf", "is_zero_inflated")] <- FALSE
  utils::modifyList(info, own)
}

#' @exportS3Method insight::find_formula
find_formula.clbayes_glm <- function(x, ...) {
  fixed <- stats::formula(x, fixed.only = TRUE)
  random <- lapply(x$model$groups, function(term) {
    stats::as.formula(call("~", str2lang(term$label)[[2]]), environment(fixed))
  })
  parts <- list(conditional = fixed, random = if (length(random) == 1) random[[1]] else random)
  structure(parts[lengths(parts) > 0], class = c("insight_formula", "list"))
}

#' @exportS3Method insight::find_formula
find_formula.clbayes_gp <- function(x, ...) {
  formula <- stats::formula(x)
  mean <- x$model$mean[[2]]
  if (length(all.vars(mean)) > 0) formula[[3]] <- call("+", formula[[3]], mean)
  structure(list(conditional = formula), class = c("insight_formula", "list"))
}

# Without `assign`, performance guesses the columns' terms from their names.
#' @exportS3Method insight::get_modelmatrix
get_modelmatrix.clbayes_glm <- function(x, data = NULL, ...) {
  model <- formula_model(x)
  terms <- c(if (model$intercept) 0L, column_terms(model)[model$columns$kept])
  structure(stats::model.matrix(x, data), assign = terms)
}

#' @rawNamespace S3method(insight::find_parameters, clbayes_gp, find_parameters.clbayes_glm)
#' @rawNamespace S3method(insight::find_parameters,clbayes_multi_normal,find_parameters.clbayes_glm)
#' @exportS3Method insight::find_parameters
find_parameters.clbayes_glm <- function(x, effects = "all", flatten = FALSE, ...) {
  parts <- list(
    conditional = if (effects != "random") x$sets$coefficients,
    random = if (effects != "fixed") c(if (!effects_are_thinned(x)) x$effects$names, x$sets$Sigma)
  )
  if (flatten) unlist(parts, use.names = FALSE) else parts[lengths(parts) > 0]
}

#' @rawNamespace S3method(insight::get_parameters, clbayes_gp, get_parameters.clbayes_glm)
#' @rawNamespace S3method(insight::get_parameters, clbayes_multi_normal, get_parameters.clbayes_glm)
#' @exportS3Method insight::get_parameters
get_parameters.clbayes_glm <- function(x, effects = "fixed", ...) {
  # marginaleffects takes any result for a table of estimates, and would read draws as its rows.
  if (environmentName(topenv(parent.frame())) == "marginaleffects") {
    means <- get_coef.clbayes_glm(x)
    return(data.frame(Parameter = names(means), Estimate = unname(means)))
  }
  as.data.frame(stack_chains(gather_draws(x, find_parameters.clbayes_glm(x, effects, TRUE))))
}

#' @exportS3Method insight::get_intercept
get_intercept.clbayes_glm <- function(x, ...) unname(fixef(x)["(Intercept)"])

# The default method would sum the squares of the response's residuals in any family.
#' @exportS3Method insight::get_deviance
get_deviance.clbayes_fit <- function(x, ...) {
  deviances <- if (inherits(x, "clbayes_glm")) stats::family(x)$dev.resids
  if (is.null(deviances)) abort("Only the families of {.fn glm} have a deviance.")
  response <- glm_rows(x, re_form = NA, needs = "response")$response
  means <- stats::fitted(x)
  if (inherits(stats::na.action(x), "exclude")) means <- means[-stats::na.action(x)]
  weights <- rep_len(row_information(response), length(means))
  sum(deviances(response$y / (response$trials %||% 1), means, weights)[weights > 0])
}

# The default method gives every family Poisson's Pearson residuals. For a type that it cannot get,
# it takes the predictions from the untransformed response.
#' @exportS3Method insight::get_residuals
get_residuals.clbayes_fit <- function(x, weighted = FALSE, verbose = TRUE, type = "response", ...) {
  if (weighted) type <- if (has_real_response(x$model)) "pearson" else "deviance"
  if (type == "response") stats::residuals(x) else stats::residuals(x, type = type)
}

#' The method of `insight::find_transformation()`, by which ggeffects undoes a `log()` response
#'
#' The default method serves only the classes on insight's list.
#'
#' @param x A fit.
#' @param include_all,... What insight gives.
#' @noRd
find_response_transformation <- function(x, include_all = FALSE, ...) {
  if (include_all) abort("{.arg include_all} must be FALSE for this fit.")
  response <- formula_model(x)$formula[[2]]
  if (!has_continuous_response(x$model)) {
    return("identity")
  }
  insight::find_transformation(deparse1(response))
}

# The default method ignores the draws: it gives Wald intervals from the coefficients alone.
#' @exportS3Method insight::get_predicted
get_predicted.clbayes_fit <- function(x, data = NULL, predict = "expectation", ci = NULL,
                                      include_random = "default", iterations = NULL, ...,
                                      newdata = NULL, type = NULL, ci_method = NULL, vcov = NULL,
                                      verbose = TRUE) {
  data <- data %||% newdata
  ggeffects <- calling_frame("ggeffects", "select_prediction_method")
  if (!is.null(ggeffects)) {
    return(predict_for_early_ggeffects(x, data, ggeffects, ...))
  }
  refuse_vcov(vcov)
  check_choice(ci_method %||% "quantile", c("quantile", "eti"), "ci_method")
  kinds <- c("expectation", "response", "link", "prediction")
  kind <- check_choice(type %||% predict, kinds, "predict")
  asked <- prediction_arguments(...)
  asked$ndraws <- iterations %||% asked$ndraws
  if (length(x$model$groups) > 0 && is.null(asked$re_formula)) {
    asked$re.form <- asked$re.form %||% included_groups(x$model, data, include_random)
  }
  table <- prediction_table(x, data, kind, ci, asked)
  keys <- intersect(c("Row", "Response"), names(table))
  values <- if (is.null(table$Response)) table$Predicted else table[c(keys, "Predicted")]
  structure(values,
    ci_data = if (!is.null(table$SE)) table[setdiff(names(table), "Predicted")], data = data,
    ci = ci, predict = kind, class = c("get_predicted", class(values))
  )
}

#' insight's `include_random` as `re.form`
#'
#' By default, data without the groups' columns get the population's prediction.
#'
#' @param model A model list.
#' @param data,include_random What the user gave.
#' @noRd
included_groups <- function(model, data, include_random) {
  if (inherits(include_random, "formula") || is.null(include_random)) {
    return(include_random)
  }
  if (identical(include_random, "default")) {
    inputs <- unlist(lapply(model$groups, group_inputs, recipe = model$recipe))
    include_random <- is.null(data) || !any(vapply(inputs, function(x) all(is.na(data[[x]])), NA))
  }
  if (!isTRUE(include_random)) NA
}
