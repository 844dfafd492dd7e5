weight_readings <- c("counts", "precisions", "sampling")

#' Note in a model how it reads its weights
#'
#' @param inputs A result of `formula_inputs()` or `matrix_inputs()`.
#' @param weights_are What the user gave.
#' @returns The inputs, whose model has `weights_are` and, for sampling weights, `weight_scale`.
#' @noRd
declare_weights <- function(inputs, weights_are) {
  if (is.null(weights_are)) {
    return(inputs)
  }
  inputs$model$weights_are <- check_choice(weights_are, weight_readings)
  model <- inputs$model
  if (weights_are == "precisions" && has_continuous_response(model) && !takes_precisions(model)) {
    abort("The {model$family$family} family takes weights as counts or sampling weights only.")
  }
  weights <- inputs$response$weights
  if (isTRUE(inputs$response$from_weights) && weights_are == "sampling") {
    abort(c(
      "The weights of a proportion are its trials, so they cannot be sampling weights.",
      "Write the response as {.code cbind(successes, failures)}."
    ))
  }
  if (is.null(weights) && !isTRUE(inputs$response$from_weights)) {
    refuse_unused(
      "weights_are", "{.arg weights_are} was given without {.arg weights}. Give both or neither."
    )
  }
  if (weights_are == "sampling" && max(weights) > 0) {
    inputs$model$weight_scale <- effective_size(weights) / sum(weights)
  }
  inputs
}

#' Kish's effective sample size
#'
#' @param weights Numbers, of which some are positive.
#' @noRd
effective_size <- function(weights) {
  weights <- weights / max(weights)
  sum(weights)^2 / sum(weights^2)
}

#' Bring a response's weights to the scale on which the model reads them
#'
#' @param response A result of `encode_response()`.
#' @param model A model list.
#' @returns The response.
#' @noRd
read_weights <- function(response, model) {
  if (!is.null(model$weight_scale) && !is.null(response$weights)) {
    response$weights <- response$weights * model$weight_scale
  }
  response
}

#' Does a row's weight divide its variance, rather than repeat the row?
#'
#' @inheritParams read_weights
#' @noRd
has_precision_weights <- function(model) {
  identical(model[["weights_are"]], "precisions") && takes_precisions(model)
}

takes_precisions <- function(model) family_row(model)$precision_weights

has_known_errors <- function(model) {
  takes_precisions(model) && all(model$priors$aux$kind == "constant")
}

are_whole <- function(weights) all(abs(weights - round(weights)) <= 1e-9 * weights)

weights_repeat_rows <- function(model, weights) weights_are_counts(model) && are_whole(weights)

#' Warn of weights that are not whole numbers, if another reading would give another posterior
#'
#' @inheritParams read_weights
#' @noRd
warn_of_ambiguous_weights <- function(response, model) {
  weights <- response$weights
  declared <- !is.null(model[["weights_are"]])
  if (is.null(weights) || declared || has_known_errors(model) || are_whole(weights)) {
    return(invisible())
  }
  rows <- sum(weights > 0)
  sizes <- c(sum(weights), effective_size(weights), if (takes_precisions(model)) rows)
  if (max(sizes) > 1.02 * min(sizes)) {
    warn(c(
      paste(
        "The weights are not whole numbers, but are read as counts:",
        "the {rows} row{?s} stand for {signif(sum(weights), 4)} observations."
      ),
      paste(
        "Set {.arg weights_are} to {.val precisions} for inverse variances, as in {.fn lm},",
        "to {.val sampling} for survey weights, or to {.val counts} to keep this reading."
      )
    ), "ambiguous_weights")
  }
}

#' How often each row counts in the summaries to which default priors are scaled
#'
#' A whole number of counts repeats its row. Under any other positive weight a row counts once.
#'
#' @inheritParams read_weights
#' @returns Doubles, or `NULL` if all rows count once.
#' @noRd
row_counts <- function(response, model) {
  counts <- response$weights
  if (!is.null(counts)) {
    counts <- if (weights_repeat_rows(model, counts)) round(counts) else as.double(counts > 0)
  }
  if (!is.null(response$trials)) counts <- (counts %||% 1) * (response$trials > 0)
  if (any(counts != 1) && any(counts > 0)) counts
}

#' The mean and standard deviation of some numbers, each repeated by its count
#'
#' @param x Doubles.
#' @param counts A result of `row_counts()`.
#' @returns `list(mean, sd)`.
#' @noRd
counted_moments <- function(x, counts) {
  if (is.null(counts)) {
    return(list(mean = mean(x), sd = if (length(x) > 1) stats::sd(x) else 0))
  }
  as.list(scan_columns(list(x), length(x), counts = counts)[1, c("mean", "sd")])
}

#' The same for a design's columns, in the model matrix's order
#'
#' @param design A design.
#' @param threads A count.
#' @inheritParams counted_moments
#' @returns A matrix with the columns `mean` and `sd`.
#' @noRd
counted_column_moments <- function(design, counts, threads = 1) {
  dense <- design$dense
  if (!is.null(design$device_matrix)) dense <- list(as.matrix(design$device_matrix))
  scans <- scan_columns(dense, design$rows, threads, design$sparse, counts)
  scans[order(design$order), c("mean", "sd"), drop = FALSE]
}

#' The mean weight of the rows that have one, if weights are precisions, and otherwise 1
#'
#' @inheritParams read_weights
#' @noRd
mean_precision <- function(response, model) {
  weights <- response$weights
  if (has_precision_weights(model) && any(weights > 0)) mean(weights[weights > 0]) else 1
}

#' Restate precision weights as counts, which are what the C code reads
#'
#' With a mean of 1 they give the normal likelihood of counts, but the auxiliary parameter is then
#' that of a row of average weight. A Gamma likelihood also needs `gamma_precisions()`.
#'
#' @param inputs A list with a `response`.
#' @inheritParams read_weights
#' @returns A list: the `model` and `inputs` to sample, and `aux_unit`, which multiplies the sampled
#'   auxiliary parameter to give that of a row of weight 1.
#' @noRd
precisions_as_counts <- function(model, inputs) {
  if (!has_precision_weights(model) || model$prior_only) {
    return(list(model = model, inputs = inputs, aux_unit = 1))
  }
  average <- mean_precision(inputs$response, model)
  inputs$response$weights <- inputs$response$weights / average
  is_shape <- dispersion_kind(model) == "precision"
  unit <- if (is_shape) 1 / average else sqrt(average)
  priors <- model$priors
  priors$aux[c("location", "scale")] <- lapply(priors$aux[c("location", "scale")], `/`, unit)
  if (is_shape) {
    model$precisions <- gamma_precisions(inputs$response$weights)
  } else {
    # These scales are in units of sigma.
    if (!is.null(priors$horseshoe) && is.null(priors$horseshoe$absolute)) {
      priors$horseshoe$global_scale <- priors$horseshoe$global_scale * unit
    }
    for (i in seq_along(priors$groups)) {
      decov <- priors$groups[[i]]$decov
      if (!is.null(decov)) priors$groups[[i]]$decov[["scale"]] <- decov[["scale"]] * unit
    }
  }
  model$priors <- priors
  list(model = model, inputs = inputs, aux_unit = unit)
}

#' A short sum that stands for one over all rows; see src/glm/gamma_precisions.h
#'
#' The summand is analytic within pi of the real log weights, so Chebyshev interpolation with ten
#' nodes for each unit of their half range is exact to rounding.
#'
#' @param weights Doubles with a mean of 1 where they are positive.
#' @returns `list(nodes, coefficients)`.
#' @noRd
gamma_precisions <- function(weights) {
  logs <- log(weights[weights > 0])
  middle <- mean(range(logs))
  half <- max(diff(range(logs)) / 2, 1e-3)
  size <- 16 + ceiling(10 * half)
  angles <- acos(pmax(-1, pmin(1, (logs - middle) / half)))
  degrees <- seq_len(size) - 1
  sums <- vapply(degrees, function(degree) sum(cos(degree * angles)), 0)
  nodes <- pi * (degrees + 0.5) / size
  coefficients <- cos(outer(nodes, degrees)) %*% (sums * ifelse(degrees == 0, 1, 2)) / size
  list(nodes = c(exp(middle + half * cos(nodes)), 1), coefficients = c(coefficients, -length(logs)))
}
