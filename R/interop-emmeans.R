#' @exportS3Method emmeans::recover_data
recover_data.clbayes_glm <- function(object, data = NULL, params = NULL, ...) {
  model <- formula_model(object)
  terms <- stats::delete.response(stats::terms(object))
  constants <- setdiff(all.vars(terms), model$recipe$inputs)
  # emmeans would guess a transformation from the response's text; `emm_basis()` gives the true one.
  call <- call("fit_glm", formula = call("~", quote(response), model$fixed_formula[[3]]))
  rows <- if (is.null(data)) counted_rows(object) else list(data = data)
  arguments <- list(terms, NULL, params = c("pi", constants, params), ...)
  if (length(model$offsets) > 0) {
    # Like glm()'s, offsets are read from the frame by emmeans 1.8, and from the call by later ones.
    arguments$frame <- offset_frame(object, rows)
    if ("(offset)" %in% model$offsets) {
      call$offset <- model$recipe$variables[["(offset)"]]
      rows$data[["(offset)"]] <- rows$data[["(offset)"]] %||% arguments$frame[["(offset)"]]
    }
  }
  table <- do.call(emmeans::recover_data, c(call, arguments, list(data = rows$data)), TRUE)
  if (identical(nrow(table), length(rows$counts))) table[["(weights)"]] <- rows$counts
  table
}

#' The fitted rows that have a say
#'
#' @param fit A `clbayes_glm`.
#' @returns `list(data, counts, kept)`: their columns, how often each counts in a mean that is
#'   weighted by frequency, and their positions among the fitted rows.
#' @noRd
counted_rows <- function(fit) {
  data <- get_data.clbayes_glm(fit)
  data[] <- lapply(data, function(x) if (is.character(x)) factor(x) else x)
  response <- glm_rows(fit, re_form = NA, needs = "response")$response
  counts <- rep_len(row_information(response), nrow(data))
  kept <- which(counts > 0)
  list(data = droplevels(data[kept, , drop = FALSE]), counts = counts[kept], kept = kept)
}

#' A model frame of the offsets alone
#'
#' @inheritParams counted_rows
#' @param rows A result of `counted_rows()`, or `list(data)` with the user's data. If that lacks an
#'   offset's columns, the offset is its fitted mean.
#' @noRd
offset_frame <- function(fit, rows) {
  recipe <- fit$model$recipe
  names <- fit$model$offsets
  values <- lapply(stats::setNames(nm = names), function(name) {
    inputs <- input_names(recipe$variables[name], recipe)
    if (is.null(rows$kept) && all(inputs %in% names(rows$data))) {
      frame <- new_frame(recipe, rows$data, name)
      return(take_rows(frame_numbers(frame, name), new_row_padding(frame)$index))
    }
    fitted <- frame_numbers(fitted_frame(fit, name), name)
    if (is.null(rows$kept)) rep(mean(fitted), nrow(rows$data)) else fitted[rows$kept]
  })
  terms <- structure(list(), offset = which(names != "(offset)"))
  structure(list2DF(values), terms = terms)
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
emm_basis.clbayes_glm <- function(object, trms, xlev, grid, mode = NULL, ...) {
  model <- object$model
  grid <- with_time_classes(grid, model$recipe)
  modes <- c(if (is_ordinal(model)) "latent", "prob")
  by_level <- has_classes(model) && check_choice(mode %||% modes[1], modes, "mode") == "prob"
  basis <- if (by_level) level_basis(object, grid) else linear_basis(object, grid)
  c(basis, list(dffun = infinite_degrees, dfargs = list()))
}

infinite_degrees <- function(k, dfargs) Inf

#' The parts of a basis that describe some draws
#'
#' @param draws A matrix of draws x parameters.
#' @inheritParams counted_rows
#' @noRd
basis_moments <- function(draws, fit) {
  attr(draws, "n.chains") <- ncol(fit$draws)
  list(bhat = colMeans(draws), V = stats::cov(draws), post.beta = draws)
}

#' emmeans's basis for the linear predictor
#'
#' @inheritParams counted_rows
#' @inheritParams with_time_classes
#' @noRd
linear_basis <- function(fit, grid) {
  model <- fit$model
  x <- full_model_matrix(fit, grid)
  draws <- stack_chains(gather_draws(fit, fit$sets$coefficients))
  if (is_ordinal(model)) {
    centre <- rowMeans(stack_chains(gather_draws(fit, fit$sets$aux)))
    draws <- cbind("(Intercept)" = -centre, draws)
  }
  # A dropped column's coefficient is 0 wherever the null space allows an estimate.
  kept <- c(if (has_intercepts(model)) TRUE, model$columns$kept)
  beta <- matrix(0, nrow(draws), ncol(x), dimnames = list(NULL, colnames(x)))
  beta[, kept] <- draws
  gaps <- null_space(fit)
  if (!is.null(gaps)) {
    # emmeans's tolerance is relative to a row's length, so a large column would hide a gap.
    sizes <- pmax(apply(abs(x), 2, max), 1)
    x <- sweep(x, 2, sizes, `/`)
    beta <- sweep(beta, 2, sizes, `*`)
    gaps <- qr.Q(qr(gaps * sizes, tol = 0))
  }
  misc <- if (!is_ordinal(model)) back_transformation(fit)
  # emmeans 2.0 loses the draws' meaning in `counterfactuals`, which it refuses if there is a hook.
  misc$postGridHook <- keep_grid
  c(list(X = x, nbasis = gaps %||% matrix(NA), misc = misc), basis_moments(beta, fit))
}

keep_grid <- function(object, ...) object

#' emmeans's basis for each level's probability
#'
#' The offsets are known only when the grid is complete, so a hook computes the draws. Until then
#' the basis just tells which row and level each point of the grid is.
#'
#' @inheritParams linear_basis
#' @noRd
level_basis <- function(fit, grid) {
  refuse_late_offset()
  model <- fit$model
  cells <- nrow(grid) * length(model$levels)
  fill <- function(object, ...) {
    if (!is.null(object@misc$nuis)) abort("{.arg nuisance} does not apply to probabilities.")
    cell <- max.col(object@linfct, "first")
    offset <- numeric(nrow(grid))
    offset[(cell - 1) %% nrow(grid) + 1] <- object@grid[[".offset."]] %||% 0
    if (length(model$offsets) == 0 && all(offset == 0)) offset <- NULL
    draws <- suppressWarnings(classes = "clbayes_unestimable", {
      matrix(posterior_epred(fit, grid, re.form = NA, offset = offset), ncol = cells)
    })
    unknown <- is.na(draws[1, ])
    draws[, unknown] <- 0
    if (any(unknown)) object@nbasis <- diag(cells)[, unknown, drop = FALSE]
    moments <- basis_moments(draws, fit)
    for (name in names(moments)) methods::slot(object, name) <- moments[[name]]
    object@grid[[".offset."]] <- object@levels[[".offset."]] <- NULL
    object@roles$predictors <- setdiff(object@roles$predictors, ".offset.")
    object
  }
  levels <- stats::setNames(list(model$levels), model$recipe$labels[["(response)"]])
  list(
    X = diag(cells), bhat = numeric(cells), V = diag(cells), nbasis = matrix(NA),
    misc = list(ylevs = levels, postGridHook = fill)
  )
}

#' An error if `emmeans()` is about to add its `offset` to probabilities
#'
#' It does so after averaging, and tells no method of the argument.
#'
#' @noRd
refuse_late_offset <- function() {
  frame <- calling_frame("emmeans", "emmeans")
  if (!is.null(frame) && !eval(quote(missing(offset)), frame)) {
    abort(c(
      "{.fn emmeans} would add {.arg offset} to the probabilities.",
      "Give it to the grid: {.code emmeans(ref_grid(fit, mode = \"prob\", offset = 0), ...)}."
    ))
  }
}
