# A block of rows holds about this many log likelihoods.
likelihood_block_cells <- 5e5

#' @export
pointwise.clbayes_multi_normal <- function(fit, rows, draws, request) {
  source <- list(fit = fit, rows = rows, draws = draws, request = request)
  if (!is.null(request$layer)) {
    return(marginal_sources(source)[[request$layer]])
  }
  structure(source, class = "clbayes_multi_normal_source")
}

# Only the likelihood and the errors are joint. All else is each response's own.
#' @export
reduce_pointwise.clbayes_multi_normal_source <- function(source, what, how, r_eff = 1, ...) {
  bind <- function(parts) do.call(if (how == "none") cbind else rbind, parts)
  if (what == "log_lik") {
    host <- resolve_device(cpu(), cores = source$request$cores)
    reduce <- function(block, at) {
      reduce_array(block, how, host, if (length(r_eff) > 1) r_eff[at] else r_eff)
    }
    return(bind(by_likelihood_block(source$fit, source$rows, source$draws$main, reduce)))
  }
  if (what == "predict" && how == "none") {
    return(add_joint_errors(reduce_pointwise(source, "linpred", "none"), source))
  }
  bind(lapply(marginal_sources(source), function(own) {
    with_seed(source$request$seed, reduce_pointwise(own, what, how, r_eff = r_eff, ...))
  }))
}

#' Each response's source, which is that of a Gaussian regression
#'
#' @inheritParams reduce_pointwise
#' @noRd
marginal_sources <- function(source) {
  joint <- do.call(pointwise.clbayes_glm, unclass(source))
  count <- length(source$fit$model$levels)
  # The parameters are each response's coefficients, and then each one's sigma.
  columns <- seq_len(ncol(joint$parameters) - count)
  columns <- rbind(matrix(columns, ncol = count), length(columns) + seq_len(count))
  lapply(seq_len(count), function(k) {
    joint$data[c("family", "y")] <- list(resolve_family(gaussian)$key, joint$data[["y"]][, k])
    replace(joint, "parameters", list(joint$parameters[, columns[, k], drop = FALSE]))
  })
}

#' From means to new responses
#'
#' @param values A matrix of draws x (rows x responses).
#' @inheritParams reduce_pointwise
#' @noRd
add_joint_errors <- function(values, source) {
  model <- source$fit$model
  frame <- source$rows$frame
  count <- length(model$levels)
  factors <- residual_factors(source$fit, source$draws$main)
  precisions <- if (has_precision_weights(model)) source$rows$response$weights
  spread <- rep(1 / sqrt(precisions %||% 1), each = nrow(values))
  columns <- matrix(seq_len(ncol(values)), ncol = count)
  # A new row's errors do not depend on which of the others are incomplete.
  cells <- as.double(nrow(values)) * (frame$total %||% frame$size)
  for (j in seq_len(count)) {
    noise <- matrix(stats::rnorm(cells), nrow(values))
    noise <- spread * if (ncol(noise) > frame$size) noise[, frame$rows] else noise
    for (i in j:count) values[, columns[, i]] <- values[, columns[, i]] + factors[, i, j] * noise
  }
  values
}

#' The Cholesky factor of each draw's residual covariance
#'
#' @param fit A `clbayes_multi_normal`.
#' @param draws A matrix of draws x its parameters.
#' @noRd
residual_factors <- function(fit, draws) {
  sd <- draws[, fit$sets$sigma, drop = FALSE]
  pairs <- which(lower.tri(diag(ncol(sd)), diag = TRUE), arr.ind = TRUE)
  covariances <- sd[, pairs[, 1], drop = FALSE] * sd[, pairs[, 2], drop = FALSE]
  below <- pairs[, 1] > pairs[, 2]
  covariances[, below] <- covariances[, below] * draws[, fit$sets$cor]
  cholesky_by_row(unname(covariances), ncol(sd))
}

#' Reduce the rows' log likelihoods, a block at a time
#'
#' @inheritParams residual_factors
#' @param rows A result of `glm_rows()`, with the response.
#' @param reduce A function of a block's draws x rows, and of those rows' positions.
#' @returns A list of its results.
#' @noRd
by_likelihood_block <- function(fit, rows, draws, reduce) {
  whitening <- residual_whitening(fit, draws)
  read <- design_reader(rows$design)
  size <- ceiling(likelihood_block_cells / max(nrow(draws), length(rows$design$order)))
  with_progress(fit$run$progress, lapply(index_blocks(rows$design$rows, size), function(at) {
    report_progress("rows", at[1] - 1, rows$design$rows)
    y <- rows$response$y[at, , drop = FALSE] - (rows$offset[at] %||% 0)
    block <- t(cbind(if (fit$model$intercept) 1, read(at), y))
    squares <- 0
    for (map in whitening$maps) squares <- squares + (map %*% block)^2
    weights <- rows$response$weights[at]
    if (is.null(weights)) {
      return(reduce(whitening$constant - squares / 2, at))
    }
    weights <- rep(weights, each = nrow(draws))
    constant <- if (has_precision_weights(fit$model)) {
      ifelse(weights > 0, whitening$constant + ncol(y) / 2 * log(weights), 0)
    } else {
      whitening$constant * weights
    }
    reduce(constant - weights * squares / 2, at)
  }))
}

#' The linear maps from a row's columns and responses to its independent standard residuals
#'
#' @inheritParams by_likelihood_block
#' @returns A list: `maps` (for each response, draws x those values) and `constant` (the part of
#'   each draw's log likelihood that does not depend on the row).
#' @noRd
residual_whitening <- function(fit, draws) {
  size <- length(fit$model$levels)
  factors <- residual_factors(fit, draws)
  coefficients <- matrix(fit$sets$coefficients, ncol = size)
  maps <- list()
  constant <- -size / 2 * log(2 * pi)
  for (k in seq_len(size)) {
    own <- matrix(seq_len(size) == k, nrow(draws), size, byrow = TRUE)
    map <- cbind(-unname(draws[, coefficients[, k], drop = FALSE]), own)
    for (j in seq_len(k - 1)) map <- map - factors[, k, j] * maps[[j]]
    maps[[k]] <- map / factors[, k, k]
    constant <- constant - log(factors[, k, k])
  }
  list(maps = maps, constant = constant)
}

#' A function that gives some rows of a design as an ordinary matrix
#'
#' @param design A design.
#' @noRd
design_reader <- function(design) {
  by_row <- if (!is.null(design$sparse)) Matrix::t(sparse_as_matrix(design$sparse, design$rows))
  function(at) {
    blocks <- lapply(c(design$dense, design$device_matrix), function(x) on_host(take_rows(x, at)))
    if (!is.null(by_row)) blocks <- c(blocks, list(t(as.matrix(by_row[, at, drop = FALSE]))))
    design_matrix(list(rows = length(at), dense = blocks, order = design$order))
  }
}
