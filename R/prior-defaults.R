# Default priors follow the data's units and origins. `?priors` has the table.

# The default scale, in units of the linear predictor's spread.
default_width <- 2.5

#' Is this the marker for a default prior, ours or rstanarm's?
#'
#' @param prior Anything.
#' @noRd
is_default_prior <- function(prior) {
  identical(prior, "default") || (is.list(prior) && isTRUE(prior[["default"]]))
}

#' Is this `hs()` with no scales given?
#'
#' @inheritParams is_default_prior
#' @noRd
is_default_horseshoe <- function(prior) {
  is.list(prior) && identical(prior[["dist"]], "hs") && is.null(prior[["autoscale"]]) &&
    identical(c(prior[["global_scale"]], prior[["slab_scale"]]), c(0.01, 2.5))
}

#' Which of a model's priors take their scales from the data
#'
#' @param priors A named list of prior arguments.
#' @returns A named logical vector.
#' @noRd
follows_data <- function(priors) {
  scaled <- vapply(priors, is_default_prior, NA)
  replace(scaled, "prior", scaled[["prior"]] || is_default_horseshoe(priors[["prior"]]))
}

#' Where a response puts the linear predictor, and how far it lets it vary
#'
#' @param model A model list.
#' @param response A result of `encode_response()`.
#' @param offset Doubles or `NULL`.
#' @param counts A result of `row_counts()`.
#' @param has_constant A flag: can the model's coefficients add a constant to the linear predictor?
#' @param error A result of `known_error()`.
#' @returns A list of numbers: `location` (of each intercept or cutpoint), `spread` (of each linear
#'   predictor, or of all) and `noise` (the most that a normal family's `sigma` is likely to be).
#' @noRd
response_scales <- function(model, response, offset, counts, has_constant, error) {
  offset <- offset %||% 0
  scales <- if (model$family$link == "identity") {
    identity_scales(response$y, offset, counts, error)
  } else if (model$family$link == "log") {
    log_scales(response$y, offset, counts, model$family$support == "count")
  } else if (model$family$link == "inverse") {
    inverse_scales(response$y, offset, counts)
  } else {
    probability_scales(model, response, offset, counts)
  }
  if (!has_constant) {
    scales$spread <- sqrt(scales$spread^2 + scales$location^2)
    scales$noise <- sqrt(scales$noise^2 + scales$response_mean^2)
  }
  scales
}

#' The moments of numbers that may be one for all rows
#'
#' @inheritParams counted_moments
#' @noRd
offset_moments <- function(x, counts) counted_moments(x, if (length(x) > 1) counts)

#' A standard deviation, or the size of numbers that do not vary
#'
#' @param moments A result of `counted_moments()`.
#' @noRd
spread_or_size <- function(moments) {
  sizes <- c(moments$sd, abs(moments$mean), 1)
  sizes[is.finite(sizes) & sizes > 0][1]
}

#' The typical standard error of a row, if `sigma` is fixed as in a meta-analysis, and otherwise 0
#'
#' Rows can agree by chance far better than that, and then show nothing of the response's scale.
#'
#' @param prior What the user gave as `prior_aux`.
#' @inheritParams response_scales
#' @noRd
known_error <- function(prior, model, response) {
  if (!is.list(prior) || !identical(prior[["dist"]], "constant")) {
    return(0)
  }
  weights <- response$weights[response$weights > 0]
  repeats <- length(weights) == 0 || weights_repeat_rows(model, weights)
  max(check_finite_numbers(prior[["location"]])) * if (repeats) 1 else sqrt(mean(1 / weights))
}

identity_scales <- function(y, offset, counts, error) {
  moments <- lapply(seq_len(NCOL(y)), function(k) {
    counted_moments((if (is.matrix(y)) y[, k] else y) - offset, counts)
  })
  location <- vapply(moments, `[[`, 0, "mean")
  spread <- vapply(moments, function(x) if (error > 0) max(x$sd, error) else spread_or_size(x), 0)
  list(location = location, spread = spread, noise = spread, response_mean = location)
}

log_scales <- function(y, offset, counts, is_count) {
  own <- counted_moments(y, counts)
  size <- if (is_count) own$mean + 0.5 / sum(counts %||% length(y)) else abs(y)
  size <- offset_moments(size, counts)$mean
  largest <- max(if (length(offset) > 1 && !is.null(counts)) offset[counts > 0] else offset)
  exposure <- largest + log(offset_moments(exp(offset - largest), counts)$mean)
  logs <- log(if (is_count) y + 0.5 else pmax(y, 0)) - offset
  if (!all(is.finite(logs))) counts <- (counts %||% 1) * is.finite(logs)
  spread <- if (is.null(counts) || any(counts > 0)) counted_moments(logs, counts)$sd else 0
  list(
    location = log(if (size > 0) size else 1) - exposure, spread = max(1, spread / default_width),
    noise = spread_or_size(own), response_mean = own$mean
  )
}

inverse_scales <- function(y, offset, counts) {
  level <- 1 / counted_moments(y, counts)$mean
  shift <- offset_moments(offset, counts)
  # The reciprocals of a very skewed response can overflow.
  size <- counted_moments(pmin(1 / y, 1e8 * level), counts)$mean
  list(location = level - shift$mean, spread = sqrt(size^2 + shift$sd^2))
}

probability_scales <- function(model, response, offset, counts) {
  unit <- link_unit(model$family)
  shift <- offset_moments(offset, counts)
  level <- if (has_classes(model)) {
    class_log_odds(model, response$y, counts)
  } else {
    total <- function(x) sum(if (is.null(counts)) x else counts * x)
    trials <- if (is.null(response$trials)) sum(counts %||% model$rows) else total(response$trials)
    stats::make.link(model$family$link)$linkfun((total(response$y) + 0.5) / (trials + 1))
  }
  # Zero serves unless the outcome is so rare that it would lie beyond two of the prior's scales.
  reach <- 2 * default_width * unit
  beyond <- level - pmax(-reach, pmin(reach, level))
  list(
    location = if (is_ordinal(model)) beyond + shift$mean else beyond - shift$mean,
    spread = max(unit, shift$sd / default_width)
  )
}

#' The log odds of each cutpoint or class, with half a row added to each class
#'
#' @param y Doubles: classes numbered from 0.
#' @inheritParams response_scales
#' @noRd
class_log_odds <- function(model, y, counts) {
  classes <- length(model$levels)
  totals <- 0.5 + if (is.null(counts)) {
    tabulate(y + 1, classes)
  } else {
    c(rowsum(c(counts, numeric(classes)), c(y + 1, seq_len(classes))))
  }
  if (!is_ordinal(model)) {
    return(log(totals[-1] / totals[1]))
  }
  stats::qlogis(cumsum(totals)[-classes] / sum(totals))
}

link_unit <- function(family) if (family$link == "probit") stats::dnorm(0) / stats::dlogis(0) else 1

#' What `autoscale = TRUE` multiplies a scale by: rstanarm's number, from all rows as they stand
#'
#' @inheritParams response_scales
#' @param y Doubles.
#' @returns A list like that of `response_scales()`, without a location.
#' @noRd
autoscale_units <- function(model, y) {
  spread <- if (is_multi_normal(model)) {
    unname(scan_columns(list(y), model$rows)[, "sd"])
  } else if (dispersion_kind(model) == "scale" && length(y) > 1) {
    stats::sd(y)
  } else {
    1
  }
  spread[!is.finite(spread) | spread == 0] <- 1
  list(spread = spread * link_unit(model$family), noise = spread)
}

#' The default prior of a family's first distributional parameter
#'
#' The inverse gamma makes the coefficient of variation that a shape or a reciprocal dispersion
#' stands for half-normal. It is flat near zero, as `sigma`'s prior is.
#'
#' @inheritParams response_scales
#' @noRd
default_aux_prior <- function(model, response, offset, counts, has_constant) {
  precision <- mean_precision(response, model)
  if (dispersion_kind(model) != "precision") {
    return(exponential(1 / sqrt(precision), autoscale = TRUE))
  }
  variation <- if (has_constant) marginal_variation(model, response$y, offset, counts)
  scale <- default_width * min(2, variation)
  taper <- dispersion_taper(model, response$y, counts)
  inv_gamma(0.5, 0.5 / scale^2 / precision, taper / precision)
}

#' The coefficient of variation that an intercept alone would leave, or `NULL` if none is known
#'
#' @inheritParams dispersion_taper
#' @inheritParams response_scales
#' @noRd
marginal_variation <- function(model, y, offset, counts) {
  noise <- if (model$family$support == "count") 1 / counted_moments(y, counts)$mean else 0
  if (!is.null(offset) && model$family$link == "log") {
    shifts <- offset - counted_moments(offset, counts)$mean
    y <- y * exp(-pmax(-300, pmin(300, shifts)))
  } else if (!is.null(offset) && counted_moments(offset, counts)$sd > 0) {
    return(NULL)
  }
  moments <- counted_moments(y, counts)
  variation <- sqrt((moments$sd / moments$mean)^2 + noise)
  if (isTRUE(variation > 1e-6)) variation
}

#' A shape or reciprocal dispersion beyond any that the data could tell from a larger one
#'
#' Without it the posterior would have a long tail there, which is slow to sample.
#'
#' @param y Doubles.
#' @inheritParams response_scales
#' @returns A number.
#' @noRd
dispersion_taper <- function(model, y, counts) {
  moments <- counted_moments(y, counts)
  rows <- sum(counts %||% model$rows)
  marginal <- if (moments$sd > 0) max(1, (moments$mean / moments$sd)^2) else 1
  spare <- rows - model$intercept - length(model$columns$names) - max(0, group_sizes(model))
  taper <- min(1e12, marginal * 10^(1 + max(spare, 0)))
  if (model$family$support != "count") {
    return(taper)
  }
  min(taper, 3 * sqrt(rows * (1 + moments$mean^2 + moments$sd^2)))
}

#' The size of each column, by which a slope's scale is divided
#'
#' @param columns A list with the numbers `mean` and `sd`.
#' @param constant A result of `constant_combination()`. Its columns are measured from zero.
#' @noRd
column_spread <- function(columns, constant = NULL) {
  spread <- ifelse(columns$sd > 1e-13 * abs(columns$mean), columns$sd, abs(columns$mean))
  spread[constant != 0] <- sqrt(columns$mean^2 + columns$sd^2)[constant != 0]
  replace(spread, spread == 0, 1)
}
