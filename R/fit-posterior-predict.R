#' Draws of predictions and of the log likelihood
#'
#' Each gives a matrix with a row per draw and a column per row of data. At a million rows that is
#' 32 GB, so a matrix that would take more than half of the free memory is refused;
#' `options(clbayes.matrix_limit = )` sets another limit, in bytes. [predict()][predict.clbayes_fit]
#' and [loo()][loo.clbayes_fit] give summaries without forming it.
#'
#' @section New data:
#' * Terms such as `poly(x, 2)`, `scale(x)` and `I(x - mean(x))` keep the constants of the fitted
#'   data. A term whose value depends on the other rows, such as `rank(x)`, is refused.
#' * Factors are matched by label, whatever its padding or Unicode form, and times whatever their
#'   zone. An unseen level is an error in a population-level term. In a group term each distinct new
#'   level gets its own draw from the group distribution.
#' * Offsets and binomial trials are evaluated in `newdata`. So are weights, which are 1 if it lacks
#'   their columns.
#' * A row with a missing value gives `NA`. If every row has one, that is an error.
#' * So does a row that the data cannot estimate, with a warning: one in an empty cell, or one that
#'   moves a dropped constant column. Under the default `prior`, and with no more columns than rows,
#'   so is any other that leaves the span of the fitted rows.
#' * For a fit of [fit_glm_matrix()], `newdata` is a matrix, or `list(x, y, weights)` where the
#'   response or the trials are needed.
#'
#' @param object A fit of [fit_glm()] or [fit_glm_matrix()]. What differs for a
#'   [Gaussian process][predict.clbayes_gp] or [several responses][multi_normal_methods] is on their
#'   own pages.
#' @param newdata A data frame, or `NULL` for the rows that were fitted.
#' @param ndraws,draws How many draws to use, or `NULL` for all. They are evenly spaced, and so the
#'   same in every call. `draws` is rstanarm's name.
#' @param re.form,re_formula The group terms to include: `NULL` for all, `NA` or `~0` for none, or a
#'   formula such as `~ (1 | g)`. `re_formula` is brms's name.
#' @param offset Numbers that replace the model's whole offset.
#' @param transform A flag: apply the inverse link, as `posterior_epred()` does?
#' @param fun A function to apply to the result.
#' @param seed A whole number that fixes the random draws without changing R's generator.
#' @param device Where to compute. The default is the fit's device if it was chosen explicitly in
#'   this session, and otherwise that of [set_device()].
#' @param ... `allow_new_levels` or `allow.new.levels`, which if `FALSE` makes a new group level an
#'   error; and `weights`, one number or one for each row, which replace the rows' own. Any other
#'   argument is an error.
#' @returns A matrix of draws x rows.
#' * `posterior_linpred()`: the linear predictor. A categorical model gives an array, with a layer
#'   for each level but the first.
#' * `posterior_epred()`: the response's mean, or the probability in a binomial model. Ordinal and
#'   categorical models give an array, with a layer of probabilities for each level.
#' * `posterior_predict()`: new responses. An ordinal or categorical response of numbers gives
#'   those numbers, and so does a factor whose labels are distinct numbers, if ordinal in increasing
#'   order. Any other factor gives its codes, which the attribute `levels` names. Under
#'   `weights_are = "precisions"` a row's variance is divided by its weight; weight 0 gives `NA`.
#' * `predictive_error()`: the response minus `posterior_predict()`.
#' * `log_lik()`: each row's log likelihood with all constants, times its weight. A Gaussian or
#'   Gamma row's precision enters its density instead.
#' @examples
#' fit <- fit_glm(weight ~ Time + (1 | Chick), ChickWeight, device = cpu())
#' new <- data.frame(Time = 10, Chick = c("1", "a new chick"))
#' apply(posterior_epred(fit, new), 2, sd)
#' posterior_predict(fit, new, ndraws = 3)
#' dim(log_lik(fit))
#' @aliases posterior_predict.clbayes_glm posterior_epred.clbayes_glm posterior_linpred.clbayes_glm
#'   predictive_error.clbayes_glm log_lik.clbayes_glm
#' @export
posterior_predict.clbayes_fit <- function(object, newdata = NULL, draws = NULL, re.form = NULL,
                                          fun = NULL, seed = NULL, offset = NULL, ...,
                                          ndraws = NULL, re_formula = NULL, device = NULL) {
  if (!is.null(fun)) fun <- match.fun(fun)
  values <- draws_by_rows(object, "predict", newdata, prediction_request(...,
    draws = draws, ndraws = ndraws, re.form = re.form, re_formula = re_formula, offset = offset,
    seed = seed, device = device
  ))
  if (is.null(fun)) values else fun(values)
}

#' @rdname posterior_predict.clbayes_fit
#' @export
posterior_epred.clbayes_fit <- function(object, newdata = NULL, draws = NULL, re.form = NULL,
                                        offset = NULL, ..., ndraws = NULL, re_formula = NULL,
                                        seed = NULL, device = NULL) {
  draws_by_rows(object, "epred", newdata, prediction_request(...,
    draws = draws, ndraws = ndraws, re.form = re.form, re_formula = re_formula, offset = offset,
    seed = seed, device = device
  ))
}

#' @rdname posterior_predict.clbayes_fit
#' @export
posterior_linpred.clbayes_fit <- function(object, transform = FALSE, newdata = NULL, draws = NULL,
                                          re.form = NULL, offset = NULL, ..., ndraws = NULL,
                                          re_formula = NULL, seed = NULL, device = NULL) {
  if (is.list(transform)) abort("The second argument is {.arg transform}. Name {.arg newdata}.")
  what <- if (check_flag(transform)) "epred" else "linpred"
  draws_by_rows(object, what, newdata, prediction_request(...,
    draws = draws, ndraws = ndraws, re.form = re.form, re_formula = re_formula, offset = offset,
    seed = seed, device = device
  ))
}

#' @rdname posterior_predict.clbayes_fit
#' @export
predictive_error.clbayes_fit <- function(object, newdata = NULL, draws = NULL, re.form = NULL,
                                         seed = NULL, offset = NULL, ..., ndraws = NULL,
                                         re_formula = NULL, device = NULL) {
  check_scored_response(object, "predictive_error")
  draws_by_rows(object, "error", newdata, prediction_request(...,
    draws = draws, ndraws = ndraws, re.form = re.form, re_formula = re_formula, offset = offset,
    seed = seed, device = device
  ))
}

#' @rdname posterior_predict.clbayes_fit
#' @export
log_lik.clbayes_fit <- function(object, newdata = NULL, offset = NULL, ..., draws = NULL,
                                ndraws = NULL, re.form = NULL, re_formula = NULL, seed = NULL,
                                device = NULL) {
  draws_by_rows(object, "log_lik", newdata, prediction_request(...,
    draws = draws, ndraws = ndraws, re.form = re.form, re_formula = re_formula, offset = offset,
    seed = seed, device = device
  ))
}

#' Does a linear predictor give the mean? Only a Gaussian process and a density have none.
#'
#' @param model A model list, or `NULL`.
#' @noRd
is_regression <- function(model) !is.null(model[["family"]])

has_classes <- function(model) is_ordinal(model) || is_categorical(model)

is_binary <- function(model) identical(model$family$support, "trials") && !model$has_trials

has_labels <- function(model) has_classes(model) || is_binary(model)

check_numeric_response <- function(fit, name) {
  if (has_classes(check_fit(fit)$model)) {
    abort(c(
      "{.fn {name}} needs a numeric response, which the {fit$model$family$family} family lacks.",
      "{.fn posterior_epred} and {.fn predict} give each level's probability."
    ))
  }
}

#' Refuse a response whose values cannot be subtracted: any classes but an ordinal one's own scores
#'
#' @inheritParams prepare_rows
#' @param name A string: the function that was called.
#' @noRd
check_scored_response <- function(fit, name) {
  is_scored <- is_ordinal(check_fit(fit)$model) && response_scores(fit)$own
  if (!is_scored) check_numeric_response(fit, name)
}

#' The names of the layers of a result with several values per row, or `NULL`
#'
#' @param model A model list.
#' @inheritParams prepare_rows
#' @noRd
layer_names <- function(model, what) {
  if (what == "epred" && has_classes(model)) {
    return(model$levels)
  }
  if (what != "log_lik" && is_multi_normal(model)) {
    return(model$levels)
  }
  if (what == "linpred" && is_categorical(model)) model$levels[-1]
}

#' A matrix or array of draws x rows
#'
#' @inheritParams prepare_rows
#' @noRd
draws_by_rows <- function(fit, what, newdata, request, subset = NULL) {
  fit <- check_fit(fit)
  rows <- prepare_rows(fit, what, newdata, request, subset)
  draws <- requested_draws(fit, rows, request)
  layers <- if (is.null(request$layer)) layer_names(fit$model, what)
  count <- nrow(draws$main)
  check_draws_by_rows(fit, count, rows$frame$size, layers)
  quantity <- if (what == "error") "predict" else what
  values <- with_seed(request$seed, {
    reduce_pointwise(pointwise(fit, rows, draws, request), quantity, "none")
  })
  y <- rows$response$y
  scores <- if (quantity == "predict" && has_classes(fit$model)) response_scores(fit)
  if (!is.null(scores)) {
    values <- as_scores(values, scores)
    y <- scores$values[y + 1]
  }
  if (what == "error") values <- rep(y, each = count) - values
  padding <- new_row_padding(rows$frame, rows$lost)
  if (!is.null(padding$index)) {
    dim(values) <- c(count, rows$frame$size, max(1, length(layers)))
    values <- values[, padding$index, , drop = FALSE]
  }
  dim(values) <- c(count, length(padding$names), if (!is.null(layers)) length(layers))
  dimnames(values) <- c(list(NULL, padding$names), if (!is.null(layers)) list(layers))
  if (what == "predict") attr(values, "levels") <- scores$levels
  values
}

check_draws_by_rows <- function(fit, draws, rows, layers = NULL) {
  remedy <- if (is_regression(fit$model)) {
    c(
      "Ask for fewer draws with {.arg ndraws}, or for a summary, which needs no such matrix:",
      "{.fn predict}, {.fn predictive_interval}, {.fn loo}, {.fn waic} or {.fn bayes_R2}."
    )
  }
  check_matrix_fits(
    as.double(draws) * rows * max(1, length(layers)),
    sprintf("a matrix of %d draws by %d rows", draws, rows),
    remedy %||% "Ask for fewer draws with {.arg ndraws}."
  )
}

#' Where a frame's rows stand among all the rows of the new data
#'
#' @param frame A frame.
#' @param lost Positions in the frame of rows that are to be missing too.
#' @returns `list(names, index)`: all rows' names, and each one's position in the frame or `NA`.
#'   `index` is `NULL` if no row is missing.
#' @noRd
new_row_padding <- function(frame, lost = NULL) {
  if (is.null(frame$total) || frame$total == frame$size) {
    index <- if (length(lost) > 0) replace(seq_len(frame$size), lost, NA)
    return(list(names = frame_row_names(frame), index = index))
  }
  all <- seq_len(frame$total)
  index <- match(all, replace(frame$rows, lost, NA))
  list(names = as.character(frame$row_names %||% all), index = index)
}
