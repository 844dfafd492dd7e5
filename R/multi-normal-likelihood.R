# A block of rows holds about this many log likelihoods.
likelihood_block_cells <- 5e5

#' @rdname multi_normal_methods
#' @export
log_lik.clbayes_multi_normal <- function(object, newdata = NULL, ...) {
  request <- prediction_request(...)
  rows <- requested_rows(object, "log_lik", newdata, request)
  check_response_draws_fit(object, request, rows$design$rows, 1)
  draws <- chosen_draws(object, request$ndraws, effects = FALSE)$main
  values <- joint_log_lik(object, rows, draws)
  padding <- new_row_padding(rows$frame, rows$lost)
  if (!is.null(padding$index)) values <- values[, padding$index, drop = FALSE]
  structure(values, dimnames = list(NULL, padding$names))
}

#' Reduce the rows' log likelihoods, a block at a time
#'
#' @param fit A `clbayes_multi_normal`.
#' @param rows A result of `glm_rows()`, with the response.
#' @param draws A matrix of draws x its parameters.
#' @param reduce A function of a block's draws x rows, and of those rows' positions.
#' @returns A list of its results.
#' @noRd
by_likelihood_block <- function(fit, rows, draws, reduce) {
  whitening <- residual_whitening(fit, draws)
  read <- design_reader(rows$design)
  all <- seq_len(rows$design$rows)
  size <- ceiling(likelihood_block_cells / max(nrow(draws), length(rows$design$order)))
  with_progress(fit$run$progress, lapply(seq(1, length(all), size), function(first) {
    report_progress("rows", first - 1, length(all))
    at <- first:min(first + size - 1, length(all))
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
  factors <- cholesky_by_row(covariance_draws(fit, draws), size)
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

#' Give the row-block engine log likelihoods that are already known
#'
#' It sees each as that of a standard normal whose mean is a parameter of the row's own.
#'
#' @param values A matrix of draws x rows.
#' @param engine `pointwise_loo()` or `pointwise_waic()`, whose first column is a log density.
#' @param device A concrete CPU device.
#' @param ... The engine's further arguments.
#' @noRd
reduce_log_lik <- function(values, engine, device, ...) {
  rows <- ncol(values)
  top <- max(values)
  data <- list(
    rows = rows, centre = numeric(), family = "gaussian_identity", y = numeric(rows),
    sparse = list(columns = rows, start = 0:rows, row = seq_len(rows) - 1L)
  )
  result <- with_progress(FALSE, engine(data, cbind(0, sqrt(2 * (top - values)), 1), device, ...))
  result[, 1] <- result[, 1] + top + log(2 * pi) / 2
  result
}

#' One of the engine's reductions for some of the fitted rows
#'
#' @inheritParams by_likelihood_block
#' @inheritParams reduce_log_lik
#' @inheritParams loo.clbayes_glm
#' @noRd
reduce_rows <- function(fit, rows, engine, cores, r_eff = NULL) {
  device <- resolve_device(cpu(), cores = cores)
  if (!is.null(r_eff)) r_eff <- rep_len(r_eff, rows$design$rows)
  do.call(rbind, by_likelihood_block(fit, rows, stack_chains(fit$draws), function(values, at) {
    if (is.null(r_eff)) {
      return(reduce_log_lik(values, engine, device))
    }
    reduce_log_lik(values, engine, device, r_eff = r_eff[at])
  }))
}

#' The part of `likelihood_job()` that differs for a fit of several responses
#'
#' @inheritParams reduce_rows
#' @noRd
joint_likelihood_job <- function(fit, rows, cores) {
  list(
    draws = nsamples(fit), values = function() joint_log_lik(fit, rows, stack_chains(fit$draws)),
    reduce = function(engine, ...) reduce_rows(fit, rows, engine, cores, ...)
  )
}

joint_log_lik <- function(fit, rows, draws) {
  do.call(cbind, by_likelihood_block(fit, rows, draws, function(values, at) values))
}
