# A regression is sampled in the coefficients on which its priors are independent. `model$centring`
# (docs/formats.md) says how they differ from those that the fit reports.

#' Choose the columns, their moments and the centring that a regression's priors refer to
#'
#' Spelt-out priors refer to the columns as they stand, in all rows.
#'
#' @param inputs A result of `formula_inputs()` or `matrix_inputs()`.
#' @param model A result of `complete_model()`.
#' @param priors A list of the four prior arguments.
#' @param counts A result of `row_counts()`.
#' @param threads A count.
#' @returns `list(model, inputs, constant)`. The inputs are centred, and have only the kept columns.
#' @noRd
choose_prior_basis <- function(model, inputs, priors, counts, threads) {
  scaled <- follows_data(priors)
  centred <- has_intercepts(model)
  counted <- c(mean = scaled[[if (centred) "prior_intercept" else "prior"]], sd = scaled[["prior"]])
  counted <- names(which(counted & !is.null(counts)))
  recount <- function(moments, design) {
    if (length(counted) == 0 || nrow(moments) == 0) {
      return(moments)
    }
    moments[, counted] <- counted_column_moments(design, counts, threads)[, counted]
    moments
  }
  moments <- recount(inputs$moments, inputs$design)
  model$columns <- usable_columns(model$columns$names, moments, centred)
  inputs$design <- keep_design_columns(inputs$design, model$columns$kept)
  check_model_size(model, inputs$design)
  constant <- if (!centred) constant_combination(inputs$design, model$columns, counts)
  centring <- list()
  if (is_default_prior(priors$prior)) centring$constant <- constant
  if (scaled[["prior"]] && !is.null(model$fixed)) {
    block <- constant_block(model, centring)
    centring$at <- centring_points(block, model, inputs$frame, counts, alone = FALSE)
  }
  if (scaled[["prior_covariance"]]) {
    points <- function(term) centring_points(term$block, model, inputs$frame, counts, alone = TRUE)
    groups <- lapply(model$groups, points)
    if (any(lengths(groups) > 0)) centring$groups <- groups
  }
  model$centring <- if (length(centring) > 0) centring
  inputs <- centre_inputs(model, inputs)
  if (!is.null(centring$at)) {
    moments <- recount(design_moments(inputs$design, threads), inputs$design)
    model$centring[c("mean", "sd")] <- list(unname(moments[, "mean"]), unname(moments[, "sd"]))
  }
  list(model = model, inputs = inputs, constant = constant)
}

has_intercepts <- function(model) model$intercept || is_ordinal(model)

#' The population-level terms, with an intercept if anything in the model acts as one
#'
#' @param centring The model's `centring`.
#' @inheritParams choose_prior_basis
#' @noRd
constant_block <- function(model, centring) {
  replace(model$fixed, "intercept", has_intercepts(model) || !is.null(centring$constant))
}

#' The coefficients with which a design's columns add up to 1, if it is plain that some do
#'
#' That is a constant column, or adjacent ones such as a factor's indicators.
#'
#' @param design A design.
#' @param columns A list with the columns' `mean` and `sd`.
#' @inheritParams choose_prior_basis
#' @returns A number for each column, or `NULL`.
#' @noRd
constant_combination <- function(design, columns, counts) {
  positions <- seq_along(columns$mean)
  constant <- which(columns$sd == 0 & columns$mean != 0)[1]
  if (!is.na(constant)) {
    return((positions == constant) / columns$mean[constant])
  }
  totals <- cumsum(c(0, ifelse(columns$mean > 0 & columns$mean < 1, columns$mean, 2)))
  ends <- findInterval(totals + 1 + 1e-7, totals)
  for (first in utils::head(which(totals[ends] > totals + 1 - 1e-7), 10)) {
    run <- positions >= first & positions < ends[first]
    sums <- design_row_sums(keep_design_columns(design, run))
    if (all(abs(sums - 1) < 1e-12 | (counts %||% 1) == 0)) {
      return(as.double(run))
    }
  }
}

design_row_sums <- function(design) {
  dense <- c(design$dense, design$device_matrix)
  sums <- Reduce(`+`, lapply(dense, function(x) as.double(if (NCOL(x) > 1) rowSums(x) else x)), 0)
  sparse <- design$sparse
  if (length(sparse$row) == 0) {
    return(sums)
  }
  if (is.null(sparse$value)) {
    return(sums + tabulate(sparse$row + 1L, design$rows))
  }
  sums + c(rowsum(c(sparse$value, numeric(design$rows)), c(sparse$row + 1L, seq_len(design$rows))))
}

#' Make the design and the group terms' columns from centred variables
#'
#' @param model A model list.
#' @param inputs A list with a `frame`, a `design` of the kept columns and `effects`.
#' @noRd
centre_inputs <- function(model, inputs) {
  centring <- model$centring
  if (!is.null(centring$at)) {
    frame <- centre_frame(inputs$frame, model$fixed, model, centring$at)
    design <- block_design(model$fixed, model$codings, frame)
    inputs$design <- keep_design_columns(design, model$columns$kept)
  }
  if (!is.null(centring$groups)) {
    inputs$effects <- bind_sparse(Map(function(term, at) {
      frame <- centre_frame(inputs$frame, term$block, model, at)
      group_columns(term, grouping_labels(term, inputs$frame), model$codings, frame)
    }, model$groups, centring$groups))
  }
  inputs
}

#' The names and moments of the columns that are sampled
#'
#' @inheritParams centre_inputs
#' @noRd
centred_columns <- function(model) {
  own <- intersect(c("mean", "sd"), names(model$centring))
  replace(model$columns, own, model$centring[own])
}

#' What the passes subtract from each column
#'
#' Where some columns stand in for the intercept, the other dense ones are centred as beside one.
#'
#' @inheritParams centre_inputs
#' @inheritParams constant_combination
#' @noRd
pass_centres <- function(model, design) {
  means <- centred_columns(model)$mean
  if (has_intercepts(model)) {
    return(means)
  }
  dense <- order(design$order) <= length(means) - (design$sparse$columns %||% 0)
  means * (dense & (model$centring$constant %||% 1) == 0)
}

#' Sample a regression
#'
#' @inheritParams centre_inputs
#' @param inputs A result of `centre_inputs()`, with the `response` and `offset`.
#' @param options A result of `sampling_options()`.
#' @returns The C code's result, with the draws as the fit reports them, `device`, and `typical`:
#'   each parameter's median on the scale of its prior.
#' @noRd
sample_regression <- function(model, inputs, options) {
  sampled <- precisions_as_counts(model, inputs)
  sampled$model$columns <- centred_columns(model)
  sampled$model$columns$centre <- pass_centres(model, inputs$design)
  sampler <- if (is_multi_normal(model)) sample_multi_normal else sample_glm
  result <- sampler(sampled$model, sampled$inputs, options)
  shape <- dim(result$draws)
  draws <- matrix(result$draws, prod(shape[1:2]))
  places <- parameter_places(model)
  if (sampled$aux_unit != 1) {
    fixed <- model$priors$aux$kind[1] == "constant"
    draws[, places$aux] <- if (fixed) {
      rep(model$priors$aux$location, each = nrow(draws))
    } else {
      draws[, places$aux] * sampled$aux_unit
    }
  }
  result$typical <- typical_values(draws, places, model)
  if (!is.null(model$centring)) {
    draws <- uncentre_coefficients(draws, places, model, sampled$model$columns$centre)
    draws <- uncentre_covariances(draws, places, model)
  }
  if (sampled$aux_unit != 1 || !is.null(model$centring)) result$draws[] <- draws
  result
}

#' The positions of a regression's parameters among its draws
#'
#' @inheritParams centre_inputs
#' @returns A list: `intercepts`, `slopes` (columns x linear predictors), `aux`, and `covariances`
#'   (for each group term, its lower triangle x linear predictors).
#' @noRd
parameter_places <- function(model) {
  predictors <- length(model$predictors)
  width <- model$intercept + length(model$columns$names)
  coefficients <- matrix(seq_len(width * predictors), width, predictors)
  aux <- width * predictors + seq_along(model$auxiliaries)
  sizes <- vapply(model$groups, function(term) choose(length(term$coefficients) + 1, 2), 0)
  firsts <- width * predictors + length(aux) + cumsum(c(0, sizes * predictors))
  list(
    intercepts = coefficients[seq_len(model$intercept), ],
    slopes = coefficients[seq_len(width) > model$intercept, , drop = FALSE], aux = aux,
    covariances = lapply(seq_along(sizes), function(i) {
      matrix(firsts[i] + seq_len(sizes[i] * predictors), sizes[i])
    })
  )
}

#' From the sampled coefficients to those of the model matrix
#'
#' The mean of the linear predictor is the same in both, which gives the intercept.
#'
#' @param draws A matrix with a row per draw.
#' @param places A result of `parameter_places()`.
#' @param centres A result of `pass_centres()`.
#' @inheritParams centre_inputs
#' @noRd
uncentre_coefficients <- function(draws, places, model, centres) {
  centring <- model$centring
  means <- centred_columns(model)$mean - if (has_intercepts(model)) 0 else centres
  for (a in if (!is.null(c(centring$at, centring$constant))) seq_along(model$predictors)) {
    sampled <- draws[, places$slopes[, a], drop = FALSE]
    slopes <- uncentre_slopes(sampled, model)
    rest <- c(sampled %*% (means - model$columns$mean) + (sampled - slopes) %*% model$columns$mean)
    if (model$intercept) draws[, places$intercepts[a]] <- draws[, places$intercepts[a]] + rest
    if (is_ordinal(model)) draws[, places$aux] <- draws[, places$aux] - rest
    if (!is.null(centring$constant)) slopes <- slopes + outer(rest, centring$constant)
    draws[, places$slopes[, a]] <- slopes
  }
  draws
}

#' The same, but for the constant that goes to the intercept
#'
#' @param slopes A matrix with a column for each of the model's kept columns.
#' @inheritParams centre_inputs
#' @noRd
uncentre_slopes <- function(slopes, model) {
  if (is.null(model$centring$at)) {
    return(slopes)
  }
  block <- constant_block(model, model$centring)
  kept <- c(if (block$intercept) FALSE, model$columns$kept)
  values <- matrix(0, nrow(slopes), length(kept))
  values[, kept] <- slopes
  uncentre_block(values, block, model, model$centring$at)[, kept, drop = FALSE]
}

#' The matrix that turns a level's sampled effects into those of the term as written, or `NULL`
#'
#' @param index The position of a group term.
#' @inheritParams centre_inputs
#' @noRd
group_uncentring <- function(model, index) {
  at <- model$centring$groups[[index]]
  term <- model$groups[[index]]
  if (!is.null(at)) t(uncentre_block(diag(length(term$coefficients)), term$block, model, at))
}

uncentre_covariances <- function(draws, places, model) {
  for (i in seq_along(model$groups)) {
    basis <- group_uncentring(model, i)
    lower <- if (!is.null(basis)) lower.tri(basis, diag = TRUE)
    for (own in if (!is.null(basis)) asplit(places$covariances[[i]], 2)) {
      values <- draws[, from_lower_triangle(own, nrow(basis)), drop = FALSE]
      for (side in 1:2) {
        values <- tcrossprod(matrix(values, ncol = nrow(basis)), basis)
        values <- aperm(array(values, c(nrow(draws), dim(basis))), c(1, 3, 2))
      }
      draws[, own] <- matrix(values, nrow(draws))[, lower]
    }
  }
  draws
}
