#' The parameters with which to predict, laid out as the C code reads them
#'
#' For each linear predictor: the intercept, the design's columns and the effects of the levels that
#' the rows have. Then the auxiliary parameters.
#'
#' @param fit A `clbayes_glm`.
#' @param rows A result of `glm_rows()`.
#' @param draws A result of `chosen_draws()` or `mean_estimates()`.
#' @param centre Numbers: what is taken from each dense column, and so goes into the intercept.
#' @returns A matrix with a row per draw.
#' @noRd
glm_parameters <- function(fit, rows, draws, centre) {
  model <- fit$model
  width <- model$intercept + length(model$columns$names)
  blocks <- lapply(seq_along(model$predictors), function(a) {
    first <- (a - 1) * width
    effects <- lapply(rows$terms, term_effects, model = model, predictor = a, draws = draws)
    slopes <- draws$main[, first + model$intercept + rows$design$order, drop = FALSE]
    intercept <- if (model$intercept) draws$main[, first + 1] else 0
    c(list(intercept + slopes[, seq_along(centre), drop = FALSE] %*% centre, slopes), effects)
  })
  aux <- draws$main[, width * length(model$predictors) + seq_along(model$auxiliaries), drop = FALSE]
  parameters <- do.call(cbind, c(unlist(blocks, recursive = FALSE), list(aux)))
  dimnames(parameters) <- NULL
  parameters
}

#' Evenly spaced draws, so that a subset is the same in every call
#'
#' @inheritParams glm_parameters
#' @param ndraws What the user gave: a count, or `NULL` for all.
#' @param effects A flag: are group effects needed?
#' @returns A list: `main` (a matrix with a row per draw) and `effects` (a function that gives such
#'   a matrix for positions among the effects).
#' @noRd
chosen_draws <- function(fit, ndraws, effects) {
  iterations <- if (effects) effect_iterations(fit) else seq_len(nrow(fit$draws))
  total <- length(iterations) * ncol(fit$draws)
  if (!is.null(ndraws) && check_count(ndraws) > total) {
    abort(c(
      "{.arg ndraws} is {ndraws}, but the fit has only {total} draws.",
      if (length(iterations) < nrow(fit$draws)) "For more, refit with a larger {.arg effect_draws}."
    ))
  }
  picked <- evenly_spaced(total, ndraws %||% total)
  take <- function(draws) {
    draws <- stack_chains(draws)
    if (length(picked) == total) draws else draws[picked, , drop = FALSE]
  }
  list(
    main = take(fit$draws[iterations, , , drop = FALSE]),
    effects = function(positions) take(fit$effects$draws[, , positions, drop = FALSE])
  )
}

#' The posterior means, as a single draw in which new levels have no effect
#'
#' @inheritParams glm_parameters
#' @noRd
mean_estimates <- function(fit) {
  list(
    main = t(fit$statistics[, "mean", drop = FALSE]), point = TRUE,
    effects = function(positions) t(fit$effects$mean[positions])
  )
}

#' Shift some of the draws so that the coefficients and effects have the means of all
#'
#' A summary of the linear predictor then loses nothing to thinning in its mean, and a summary of a
#' curved function of it little.
#'
#' @inheritParams glm_parameters
#' @noRd
recentred_draws <- function(fit, draws) {
  recentre <- function(x, means) x + rep(means - colMeans(x), each = nrow(x))
  names <- c(fit$sets$coefficients, if (is_ordinal(fit$model)) fit$sets$aux)
  main <- draws$main
  main[, names] <- recentre(main[, names, drop = FALSE], fit$statistics[names, "mean"])
  list(main = main, effects = function(positions) {
    recentre(draws$effects(positions), fit$effects$mean[positions])
  })
}

#' The effects of one term's levels in the rows
#'
#' @param place `list(index, levels)`: the term, and each level's position in the fit or `NA`.
#' @param model A model list.
#' @param predictor The position of a linear predictor.
#' @inheritParams glm_parameters
#' @returns A matrix with a row per draw; level by level, coefficient fastest.
#' @noRd
term_effects <- function(place, model, predictor, draws) {
  term <- model$groups[[place$index]]
  width <- length(term$coefficients)
  sizes <- group_sizes(model)
  before <- (predictor - 1) * sum(sizes) + sum(sizes[seq_len(place$index - 1)])
  positions <- before + rep((place$levels - 1) * width, each = width) + seq_len(width)
  unseen <- is.na(positions)
  effects <- draws$effects(replace(positions, unseen, 1))
  if (isTRUE(draws$point)) {
    effects[, unseen] <- 0
  } else if (any(unseen)) {
    covariances <- draws$main[, covariance_names(term, model$predictors[predictor]), drop = FALSE]
    effects[, unseen] <- new_level_effects(covariances, width, sum(is.na(place$levels)))
  }
  effects
}

#' Draw the effects of new levels: independent between levels, from each draw's covariance
#'
#' @param covariances A matrix with a row per draw: a lower triangle by column.
#' @param width,count The numbers of coefficients and of levels.
#' @inherit term_effects return
#' @noRd
new_level_effects <- function(covariances, width, count) {
  draws <- nrow(covariances)
  factors <- cholesky_by_row(covariances, width)
  effects <- array(0, c(draws, width, count))
  for (j in seq_len(width)) {
    noise <- stats::rnorm(draws * count)
    for (i in j:width) effects[, i, ] <- effects[, i, ] + factors[, i, j] * noise
  }
  matrix(effects, draws)
}

#' The lower Cholesky factor of every draw at once
#'
#' @inheritParams new_level_effects
#' @returns An array: draws x width x width.
#' @noRd
cholesky_by_row <- function(covariances, width) {
  place <- from_lower_triangle(seq_len(ncol(covariances)), width)
  factors <- array(0, c(nrow(covariances), width, width))
  for (j in seq_len(width)) {
    for (i in j:width) {
      rest <- covariances[, place[i, j]]
      for (k in seq_len(j - 1)) rest <- rest - factors[, i, k] * factors[, j, k]
      pivot <- factors[, j, j]
      factors[, i, j] <- if (i == j) sqrt(pmax(rest, 0)) else ifelse(pivot > 0, rest / pivot, 0)
    }
  }
  factors
}

#' Run code under a seed, and leave R's generator as it was
#'
#' @param seed What the user gave: a whole number, or `NULL` to use the generator as it is.
#' @param code An expression.
#' @noRd
with_seed <- function(seed, code) {
  if (is.null(check_seed(seed))) {
    return(code)
  }
  home <- globalenv()
  before <- home$.Random.seed
  on.exit(if (is.null(before)) rm(".Random.seed", envir = home) else home$.Random.seed <- before)
  set.seed(seed)
  code
}
