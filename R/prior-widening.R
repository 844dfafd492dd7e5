# A default prior is wide for most models. Nearly collinear columns, or a skewed one under a curved
# link, can need coefficients far beyond it. A rough maximum likelihood fit finds those.

# The data contradict a prior if so many standard errors still leave an estimate so many scales out.
contradiction <- 3
most_pilot_columns <- 60
most_pilot_rows <- 5000

#' Sample a regression, under default priors that are widened if the data contradict them
#'
#' Most posteriors show that the priors had no say, which spares the pilot fit.
#'
#' @param priors A list of the four prior arguments.
#' @inheritParams sample_regression
#' @returns A result of `sample_regression()`, with the `model` that was sampled.
#' @noRd
sample_yielding_priors <- function(model, inputs, priors, options) {
  sample <- function(model) c(sample_regression(model, inputs, options), list(model = model))
  defaults <- vapply(priors[c("prior_intercept", "prior")], is_default_prior, NA)
  if (!any(defaults)) {
    return(sample(model))
  }
  # A checkpoint belongs to one model, and draws from the prior show nothing of the data.
  first <- if (is.null(options$checkpoint) && !model$prior_only) sample(model)
  if (!is.null(first) && !priors_have_say(first$typical, model, defaults)) {
    return(first)
  }
  wider <- widen_priors(model, pilot_fit(model, inputs), defaults)
  if (is.null(first) || !identical(wider, model)) sample(wider) else first
}

#' Does a posterior lie well out in a default prior, or owe much of its width to it?
#'
#' @param typical A result of `typical_values()`.
#' @param defaults Flags named `prior_intercept` and `prior`.
#' @inheritParams sample_regression
#' @noRd
priors_have_say <- function(typical, model, defaults) {
  tails <- unlist(regression_tails(typical, model)[names(which(defaults))])
  shares <- if (defaults[["prior"]]) typical$variances / model$priors$slopes$scale^2
  any(tails < 0.05, shares > 0.05, na.rm = TRUE)
}

#' The model with scales that cover the pilot's estimates, if these contradict a default prior
#'
#' @param pilot A result of `pilot_fit()`.
#' @inheritParams priors_have_say
#' @noRd
widen_priors <- function(model, pilot, defaults) {
  name <- if (is_ordinal(model)) "aux" else "intercept"
  tables <- model$priors[c(name, "slopes")]
  own <- if (is_ordinal(model)) pilot$cutpoint else TRUE
  gaps <- list(
    abs(pilot$intercept - tables[[1]]$location[own]), abs(c(pilot$slopes) - tables[[2]]$location)
  )
  sure <- Map(`-`, gaps, list(pilot$intercept_margin, c(pilot$margins)))
  scales <- list(tables[[1]]$scale[own], tables[[2]]$scale)
  if (!any(unlist(Map(`/`, sure, scales)[defaults]) > contradiction, na.rm = TRUE)) {
    return(model)
  }
  needed <- list(pmax(gaps[[1]] * (sure[[1]] > 0), pilot$spread), gaps[[2]] * (sure[[2]] > 0))
  for (k in which(defaults)) {
    tables[[k]]$scale <- pmax(tables[[k]]$scale, default_width * needed[[k]], na.rm = TRUE)
  }
  model$priors[names(tables)] <- tables
  model
}

#' Maximum likelihood without group terms, on a limited number of rows and columns
#'
#' Classes are taken two at a time. Under separation the margins are huge.
#'
#' @inheritParams sample_regression
#' @returns A list, with `NA` for what is unknown: `intercept`, `intercept_margin` and the `spread`
#'   of each linear predictor; `slopes` and `margins`, columns x linear predictors; and the position
#'   of the `cutpoint` that stands for an ordinal model's intercept.
#' @noRd
pilot_fit <- function(model, inputs) {
  design <- inputs$design
  response <- inputs$response
  weights <- rep_len(row_information(response), design$rows)
  rows <- which(weights > 0)
  if (length(rows) > most_pilot_rows) {
    rows <- rows[unique(ceiling(length(rows) * (seq_len(most_pilot_rows) * sqrt(0.5)) %% 1))]
  }
  used <- seq_along(design$order) %in% utils::head(design$order, most_pilot_columns)
  x <- matrix(0, length(rows), 0)
  if (any(used)) x <- design_reader(keep_design_columns(design, used))(rows)
  x <- cbind(has_intercepts(model) || !all(used), sweep(x, 2, pass_centres(model, design)[used]))
  y <- take_rows(response$y, rows) / (response$trials[rows] %||% 1)
  counts <- row_counts(response, model)[rows] %||% 1
  cutpoint <- if (is_ordinal(model)) max(1, min(round(stats::median(y)), max(y)))
  fits <- lapply(seq_along(model$predictors), function(a) {
    own <- if (is.matrix(y)) y[, a] else if (has_classes(model)) y >= (cutpoint %||% a) else y
    kept <- if (is_categorical(model)) y %in% c(0, a) else 1
    pilot_glm(x, own, weights[rows] * kept, inputs$offset[rows], counts * kept, model$family)
  })
  field <- function(name) {
    values <- matrix(NA_real_, 1 + length(used), length(fits))
    replace(values, c(TRUE, used), vapply(fits, `[[`, numeric(ncol(x)), name))
  }
  estimates <- field("estimates")
  margins <- field("margins")
  list(
    intercept = estimates[1, ] * if (is_ordinal(model)) -1 else 1, intercept_margin = margins[1, ],
    spread = vapply(fits, `[[`, 0, "spread"), slopes = estimates[-1, ], margins = margins[-1, ],
    cutpoint = cutpoint
  )
}

#' One pilot regression
#'
#' @param x A matrix.
#' @param y,weights,offset,counts Numbers; `counts` as from `row_counts()`.
#' @param family A plain family.
#' @returns `list(estimates, margins, spread)`.
#' @noRd
pilot_glm <- function(x, y, weights, offset, counts, family) {
  found <- list(estimates = rep(NA_real_, ncol(x)), margins = rep(NA_real_, ncol(x)), spread = 0)
  columns <- qr(x * (weights > 0))
  free <- sort(columns$pivot[seq_len(columns$rank)])
  is_continuous <- family$support %in% c("real", "positive", "vectors")
  variance <- switch(family$support,
    real = ,
    vectors = "constant",
    positive = "mu^2",
    count = "mu",
    "mu(1-mu)"
  )
  link <- if (family$support %in% c("ordered", "classes")) "logit" else family$link
  start <- if (variance == "mu(1-mu)") (y + 0.5) / 2 else (abs(y) + mean(abs(y))) / 2
  # A fit that fails or wanders contradicts nothing.
  fit <- tryCatch(error = function(error) NULL, suppressWarnings(stats::glm.fit(
    x[, free, drop = FALSE], y, weights,
    mustart = start, offset = offset, family = do.call(stats::quasi, list(link, variance)),
    control = list(epsilon = 1e-11, maxit = 40), intercept = FALSE
  )))
  spare <- sum(rep_len(counts, nrow(x))) - length(free)
  if (!isTRUE(fit$converged) || fit$rank < max(1, length(free)) || spare < is_continuous) {
    return(found)
  }
  dispersion <- max(fit$deviance / max(spare, 1), !is_continuous)
  errors <- stats::qt(stats::pnorm(contradiction), if (is_continuous) spare else Inf)
  found$estimates[free] <- fit$coefficients
  found$margins[free] <- errors * sqrt(dispersion * diag(chol2inv(qr.R(fit$qr))))
  sure <- which(abs(found$estimates) > found$margins)
  # Columns that are separated, or that cancel each other, spread the predictor only on paper.
  spread <- function(own) stats::sd(x[, own, drop = FALSE] %*% found$estimates[own])
  found$spread <- min(spread(sure), spread(free))
  found
}

#' Warn where the data alone put a slope far beyond a slab that the user set or left
#'
#' The horseshoe then calls the signal noise, and the posterior lies in no tail.
#'
#' @inheritParams sample_regression
#' @noRd
warn_of_narrow_slab <- function(model, inputs) {
  slab <- model$priors$horseshoe
  if (is.null(slab) || isTRUE(slab$absolute)) {
    return(invisible())
  }
  pilot <- pilot_fit(model, inputs)
  sure <- c(abs(pilot$slopes) - pilot$margins)
  far <- which(2 * stats::pt(-sure / slab$slab_scale, slab$slab_df) < far_tail)
  if (length(far) > 0) {
    warn(c(
      "The data put {quote_labels(glm_parameter_sets(model)$beta[far])} far beyond the slab.",
      "Raise {.arg slab_scale}, or give {.fn hs} no scales, so that it follows the data's units."
    ), "prior_tail")
  }
}
