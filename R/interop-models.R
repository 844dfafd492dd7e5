#' Fits in emmeans, marginaleffects, tidybayes and insight
#'
#' A fit of [fit_glm()] works in these packages with no further set-up.
#'
#' | package | calls | notes |
#' |---|---|---|
#' | emmeans | `emmeans()`, `pairs()`, `emtrends()` | group terms are left out |
#' | marginaleffects | `predictions()`, `comparisons()`, `slopes()` | take `ndraws`, `re.form` |
#' | tidybayes | `spread_draws()`, `add_epred_draws()` and their kin | |
#' | insight | `get_data()`, `model_info()`, `get_parameters()` | |
#'
#' In emmeans an ordinal model is summarised on its latent scale, centred on the mean cutpoint.
#' `mode = "prob"` gives each level's probability instead, as a categorical model always does. The
#' levels are then a factor named like the response, and emmeans's `offset` argument does not apply:
#' set the columns of an `offset()` term with `at`.
#'
#' marginaleffects takes the types `"response"`, `"link"` and `"prediction"`.
#'
#' @examplesIf requireNamespace("emmeans")
#' fit <- fit_glm(breaks ~ wool + tension, warpbreaks, poisson(), device = cpu())
#' emmeans::emmeans(fit, ~tension, type = "response")
#' @name other_packages
NULL

#' @exportS3Method emmeans::recover_data
recover_data.clbayes_glm <- function(object, data = NULL, params = NULL, ...) {
  model <- formula_model(object)
  terms <- stats::delete.response(stats::terms(object))
  constants <- setdiff(all.vars(terms), model$recipe$inputs)
  call <- call("fit_glm", formula = model$fixed_formula)
  arguments <- list(call, terms, NULL, params = c("pi", constants, params), ...)
  if (length(model$offsets) > 0) arguments$frame <- stats::model.frame(object, fixed.only = TRUE)
  recover <- function(data) do.call(emmeans::recover_data, c(arguments, list(data = data)), TRUE)
  if (!is.null(data)) {
    return(recover(data))
  }
  data <- get_data.clbayes_glm(object)
  data[] <- lapply(data, function(x) if (is.character(x)) factor(x) else x)
  table <- recover(data)
  # Means that are weighted by frequency count a row as often as the likelihood does.
  response <- glm_rows(object, re_form = NA, needs = "response")$response
  counts <- (response$weights %||% 1) * (response$trials %||% 1)
  if (identical(nrow(table), length(counts))) table[["(weights)"]] <- counts
  table
}

#' Give back their class to the dates, times and durations that emmeans made numbers
#'
#' @param grid A data frame.
#' @param recipe The fit's recipe.
#' @noRd
with_time_classes <- function(grid, recipe) {
  kinds <- stats::setNames(recipe$kinds, recipe$labels[names(recipe$kinds)])
  for (name in names(Filter(is.numeric, grid))) {
    prototype <- recipe$prototypes[[name]]
    kind <- if (is.null(prototype)) as.list(kinds)[[name]] %||% "" else column_kind(prototype, name)
    x <- grid[[name]]
    if (startsWith(kind, "difftime")) x <- .difftime(x, sub("difftime in ", "", kind, fixed = TRUE))
    grid[[name]] <- switch(kind, Date = .Date(x), POSIXct = .POSIXct(x), x)
  }
  grid
}

#' @exportS3Method emmeans::emm_basis
emm_basis.clbayes_glm <- function(object, trms, xlev, grid, mode = "latent", ...) {
  model <- object$model
  grid <- with_time_classes(grid, model$recipe)
  misc <- emmeans::.std.link.labels(stats::family(object), list())
  # emmeans takes any family with "binomial" in its name for a probability.
  if (model$family$family == "neg_binomial_2") misc$inv.lbl <- "response"
  by_level <- is_categorical(model) ||
    (is_ordinal(model) && check_choice(mode, c("latent", "prob")) == "prob")
  if (by_level) {
    # The grid has the columns of an offset() term, but only the values of an offset argument.
    offset <- if ("(offset)" %in% model$offsets) grid[[".offset."]] %||% 0
    draws <- matrix(posterior_epred(object, grid, re.form = NA, offset = offset), nsamples(object))
    x <- diag(ncol(draws))
    levels <- stats::setNames(list(model$levels), model$recipe$labels[["(response)"]])
    misc <- list(ylevs = levels, offset.mult = 0)
  } else {
    cutpoints <- if (is_ordinal(model)) object$sets$aux
    draws <- stack_chains(gather_draws(object, c(object$sets$coefficients, cutpoints)))
    x <- stats::model.matrix(object, grid)
    x <- cbind(x, matrix(-1 / length(cutpoints), nrow(x), length(cutpoints)))
    if (is_ordinal(model)) misc <- list()
  }
  attr(draws, "n.chains") <- ncol(object$draws)
  list(
    X = x, bhat = colMeans(draws), nbasis = matrix(NA), V = stats::cov(draws),
    dffun = infinite_degrees, dfargs = list(), misc = misc, post.beta = draws
  )
}

infinite_degrees <- function(k, dfargs) Inf

#' Tell marginaleffects about the class; `.onLoad()` calls this
#'
#' @noRd
register_model_class <- function() {
  known <- getOption("marginaleffects_model_classes")
  options(marginaleffects_model_classes = union(known, "clbayes_glm"))
}

#' @exportS3Method marginaleffects::get_coef
get_coef.clbayes_glm <- function(model, ...) fixef(model)

# Uncertainty comes from the draws, so marginaleffects never needs to move a coefficient.
#' @exportS3Method marginaleffects::set_coef
set_coef.clbayes_glm <- function(model, coefs, ...) model

#' @exportS3Method marginaleffects::get_vcov
get_vcov.clbayes_glm <- function(model, ...) NULL

#' @exportS3Method marginaleffects::get_predict
get_predict.clbayes_glm <- function(model, newdata = NULL, type = "response", ...) {
  kinds <- c(response = "epred", link = "linpred", prediction = "predict")
  what <- kinds[[check_choice(type %||% "response", names(kinds))]]
  # The dots also hold marginaleffects' own arguments.
  asked <- list(...)
  asked <- asked[intersect(names(asked), setdiff(names(formals(prediction_request)), "..."))]
  # A contrast is the difference of two calls, so a new level must get the same draws in both.
  if (what != "predict") asked$seed <- asked$seed %||% model$run$control$seed
  draws <- draws_by_rows(model, what, newdata, do.call(prediction_request, asked))
  rows <- newdata[["rowid"]] %||% seq_len(ncol(draws))
  layers <- layer_names(model$model, what)
  draws <- t(matrix(draws, nrow(draws)))
  result <- data.frame(rowid = rows, estimate = apply(draws, 1, stats::median))
  if (!is.null(layers)) result$group <- factor(rep(layers, each = length(rows)), layers)
  structure(result, posterior_draws = draws)
}

#' @exportS3Method insight::get_data
get_data.clbayes_glm <- function(x, ...) {
  formula_model(x)
  data <- stored_data_frame(x)
  data[] <- Map(plain_column, data, names(data))
  data[] <- lapply(data, function(x) if (is.factor(x)) drop_unused_levels(x) else x)
  data
}

#' @exportS3Method insight::model_info
model_info.clbayes_glm <- function(x, ...) {
  info <- NextMethod()
  own <- list(
    is_bayesian = TRUE, is_mixed = !is.null(x$effects), is_ordinal = is_ordinal(x$model),
    is_categorical = is_categorical(x$model), is_negbin = x$model$family$family == "neg_binomial_2"
  )
  if (has_classes(x$model) || own$is_negbin) own$is_linear <- FALSE
  if (own$is_negbin) own$is_count <- TRUE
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

#' @exportS3Method insight::find_parameters
find_parameters.clbayes_glm <- function(x, effects = "all", flatten = FALSE, ...) {
  parts <- list(
    conditional = if (effects != "random") x$sets$coefficients,
    random = if (effects != "fixed") c(if (!effects_are_thinned(x)) x$effects$names, x$sets$Sigma)
  )
  if (flatten) unlist(parts, use.names = FALSE) else parts[lengths(parts) > 0]
}

#' @exportS3Method insight::get_parameters
get_parameters.clbayes_glm <- function(x, effects = "fixed", ...) {
  as.data.frame(stack_chains(gather_draws(x, find_parameters.clbayes_glm(x, effects, TRUE))))
}
