#' The model and data of a regression
#'
#' These work as they do for [stats::glm()]. The frame and the matrix are rebuilt from the columns
#' that the fit kept.
#'
#' @param object,x,formula A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param fixed.only A flag: leave out the group terms?
#' @param data `NULL` for the rows that were fitted, or new data.
#' @param type `"prior"`, the only kind.
#' @param ... Not used.
#' @returns `terms()` and `model.matrix()` cover the population-level terms. `weights()` gives each
#'   row's weight as it was given, or 1, times its binomial trials. `nobs()` counts the rows where
#'   that is not 0.
#' @examples
#' fit <- fit_glm(Ozone ~ poly(Wind, 2), airquality, device = cpu())
#' nobs(fit)
#' formula(fit)
#' head(model.matrix(fit))
#' @name glm_accessors
NULL

#' @rdname glm_accessors
#' @export
nobs.clbayes_glm <- function(object, ...) {
  model <- check_fit(object)$model
  if (is.null(object$data) || !(has_weights(object) || model$has_trials)) {
    return(object$facts$observations %||% model$rows)
  }
  sum(prior_weights(object) != 0)
}

#' @rdname glm_accessors
#' @export
family.clbayes_glm <- function(object, ...) {
  family <- object$model$family
  maker <- family_maker(family$family) %||% function(link) new_family(family$family, link)
  do.call(maker, list(link = family$link))
}

#' @rdname glm_accessors
#' @export
formula.clbayes_glm <- function(x, fixed.only = FALSE, ...) {
  model <- formula_model(x)
  structure(if (check_flag(fixed.only)) model$fixed_formula else model$formula,
    class = "formula", .Environment = formula_environment(model$recipe)
  )
}

formula_environment <- function(recipe) {
  if (length(recipe$scope) > 0) restore_scope(recipe$scope) else globalenv()
}

#' A fit's model; an error if it has no formula
#'
#' @param fit A `clbayes_glm`.
#' @noRd
formula_model <- function(fit) {
  if (is.null(check_fit(fit)$model$recipe)) {
    abort("This call needs a formula, which a fit of {.fn fit_glm_matrix} does not have.")
  }
  fit$model
}

#' @rdname glm_accessors
#' @export
terms.clbayes_glm <- function(x, ...) {
  frozen_terms(stats::formula(x, fixed.only = TRUE), x$model$recipe)
}

#' A formula's terms, with `predvars` from a recipe
#'
#' @param formula A formula.
#' @param recipe A recipe (docs/formats.md).
#' @noRd
frozen_terms <- function(formula, recipe) {
  terms <- stats::terms(formula)
  variables <- term_variables(terms)
  known <- intersect(names(variables), names(recipe$variables))
  variables[known] <- recipe$variables[known]
  attr(terms, "predvars") <- as.call(c(quote(list), unname(variables)))
  terms
}

#' @rdname glm_accessors
#' @export
model.frame.clbayes_glm <- function(formula, fixed.only = FALSE, ...) {
  model <- formula_model(formula)
  recipe <- model$recipe
  terms <- stats::terms(formula)
  wanted <- union(c("(response)", names(term_variables(terms))[-1]), names(recipe$variables))
  wanted <- intersect(wanted, names(recipe$variables))
  if (check_flag(fixed.only)) {
    own <- c("(response)", block_variables(list(model$fixed)), model$offsets, "(weights)")
    wanted <- intersect(wanted, own)
  }
  frame <- fitted_frame(formula, wanted)
  special <- wanted %in% c("(weights)", "(offset)")
  values <- lapply(frame$values, function(x) if (is.factor(x)) drop_unused_levels(x) else x)
  structure(values,
    names = unname(ifelse(special, wanted, recipe$labels[wanted])), class = "data.frame",
    row.names = attr(stored_data_frame(formula, columns = NULL), "row.names"),
    terms = terms, na.action = formula$data$na_action
  )
}

drop_unused_levels <- function(x) if (all(tabulate(x, nlevels(x)) > 0)) x else droplevels(x)

#' @rdname glm_accessors
#' @export
model.matrix.clbayes_glm <- function(object, data = NULL, ...) {
  model <- object$model
  rows <- glm_rows(object, data, re_form = NA, offset = if (length(model$offsets) > 0) 0)
  check_matrix_fits(rows$design$rows * as.double(length(rows$design$order)), "the model matrix")
  x <- cbind(if (model$intercept) 1, design_matrix(rows$design), deparse.level = 0)
  names <- c(if (model$intercept) "(Intercept)", model$columns$names)
  dimnames(x) <- list(frame_row_names(rows$frame), names)
  x
}

#' @rdname glm_accessors
#' @export
weights.clbayes_glm <- function(object, type = "prior", ...) {
  check_choice(type, "prior")
  unname(stats::naresid(object$data$na_action, prior_weights(check_fit(object))))
}

prior_weights <- function(fit) {
  model <- fit$model
  weights <- as.double(fitted_weights(fit) %||% rep(1, model$rows))
  if (!model$has_trials || model$weights_are_trials) {
    return(weights)
  }
  weights * glm_rows(fit, re_form = NA, needs = "trials")$response$trials
}

#' @rdname glm_accessors
#' @export
na.action.clbayes_glm <- function(object, ...) object$data$na_action
