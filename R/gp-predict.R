# The rows are a result of `gp_rows()`. Those of the fit itself have their positions as `fitted`.
#' @export
prepare_rows.clbayes_gp <- function(fit, what, newdata, request, subset = NULL) {
  if (what != "observed") do.call(check_dots_empty, request$for_regression)
  model <- fit$model
  if (is.null(newdata)) {
    fitted <- subset %||% seq_len(model$rows)
    rows <- c(lapply(model[c("points", "x", "offset")], take_rows, subset), list(fitted = fitted))
    frame <- list(size = length(fitted), row_names = model$row_names[fitted])
    frame$values <- list("(response)" = model$y[fitted])
  } else {
    wanted <- c(block_variables(list(model$process, model$fixed)), model$offsets)
    if (what %in% c("error", "log_lik")) wanted <- c(wanted, "(response)")
    frame <- new_frame(model$recipe, newdata, wanted)
    rows <- gp_rows(model, frame)
    rows$lost <- gp_unestimable_rows(fit, rows$x)
  }
  c(rows, list(frame = frame, response = list(y = frame_numbers(frame, "(response)"))))
}

#' @export
pointwise.clbayes_gp <- function(fit, rows, draws, request) {
  source <- list(fit = fit, rows = rows, draws = draws$main, request = request)
  structure(source, class = "clbayes_gp_source")
}

#' @export
reduce_pointwise.clbayes_gp_source <- function(source, what, how, probs = NULL, ...) {
  if (how == "summary") {
    return(gp_summary(source, probs, noisy = what == "predict"))
  }
  check_draws_by_rows(source$fit, nrow(source$draws), source$rows$frame$size)
  if (what == "log_lik" || how == "loo") {
    host <- resolve_device(cpu(), cores = source$request$cores)
    result <- reduce_array(gp_log_lik(source, with_means = what == "epred"), how, host, ...)
    if (how != "none") rownames(result) <- frame_row_names(source$rows$frame)
    # With constant parameters the closed form is exact, and there is no tail to fit.
    if (how == "loo" && all(source$fit$statistics[, "sd"] == 0)) result[, "pareto_k"] <- 0
    return(result)
  }
  values <- gp_joint_draws(source, noisy = what == "predict")
  if (how == "none") {
    return(values)
  }
  explained <- apply(values[, source$rows$shares > 0, drop = FALSE], 1, stats::var)
  cbind(explained, residual = gp_sigma(source$draws)^2)
}

#' The positions of the rows whose mean the data cannot estimate, of which it warns
#'
#' @param fit A `clbayes_gp`.
#' @param x The new rows' columns of the mean.
#' @noRd
gp_unestimable_rows <- function(fit, x) {
  model <- fit$model
  model$intercept <- model$fixed$intercept
  model$family <- plain_family(resolve_family(gaussian))
  slopes <- seq_len(ncol(x)) > model$intercept
  if (!any(slopes)) {
    return(NULL)
  }
  basis <- gp_prior_basis(model)[, slopes, drop = FALSE]
  design <- function(x) matrix_design(x %*% basis, "x")
  model$columns <- list(mean = c(colMeans(model$x) %*% basis), kept = slopes[slopes])
  aliases <- find_aliases(design(model$x), rep(TRUE, model$rows), model, numeric(sum(slopes)))
  gaps <- list(constants = numeric(), aliases = aliases)
  lost <- unestimable_rows(gaps, design(x), model$columns)
  if (any(lost)) warn_of_unestimable(lost, gaps, design(x), slopes[slopes], colnames(x)[slopes])
  which(lost)
}

gp_sigma <- function(draws) draws[, ncol(draws)]

gp_coefficients <- function(model, draws) t(draws[, seq_len(ncol(model$x)), drop = FALSE])

#' Run one of C's tasks
#'
#' @inheritParams reduce_pointwise
#' @param task `"marginal"`, `"joint"` or `"leave_one_out"`.
#' @param points A matrix of new points.
#' @param noise For `"joint"`, standard normals: points x draws.
#' @returns A list of two matrices, points x draws.
#' @noRd
gp_task <- function(source, task, points, noise = NULL) {
  fit <- source$fit
  draws <- source$draws
  model <- fit$model
  # Sums about the first draw do not cancel when the response is far from zero.
  coefficients <- gp_coefficients(model, draws)
  data <- gp_data(model, cbind(model$x, model$y - model$offset - model$x %*% coefficients[, 1]))
  asked <- list(
    task = task, points = points, noise = noise,
    weights = rbind(coefficients[, 1] - coefficients, 1),
    hyperparameters = t(draws[, seq_len(ncol(draws)) > ncol(model$x), drop = FALSE])
  )
  ratio <- nrow(points) / model$rows
  work <- switch(task, marginal = 1 + 3 * ratio, joint = (1 + ratio)^3, 2)
  squares <- switch(task, marginal = 1 + ratio, joint = 1 + ratio + ratio^2, 2)
  device <- later_device(fit, NULL, source$request$device)
  run_gp(model, device, source$request$cores, work * nrow(draws), squares, function(device) {
    with_progress(fit$run$progress, .Call(ffi_gp_predict, data, asked, device_placement(device)))
  })
}

#' Apply a function to each row's normal distribution at each draw, a block of rows at a time
#'
#' @inheritParams reduce_pointwise
#' @param noisy A flag: that of a new response, rather than of the latent function?
#' @param use A function of `mean` and `variance`, matrices of rows x draws, and of those rows'
#'   positions. It gives a matrix with a row for each.
#' @noRd
by_gp_blocks <- function(source, noisy, use) {
  rows <- source$rows
  draws <- source$draws
  model <- source$fit$model
  block <- max(min(2 * model$rows, 2e7 %/% nrow(draws)), min(4e6 %/% nrow(draws), 4096), 1)
  do.call(rbind, lapply(index_blocks(rows$frame$size, block), function(at) {
    found <- gp_task(source, "marginal", rows$points[at, , drop = FALSE])
    linear <- rows$x[at, , drop = FALSE] %*% gp_coefficients(model, draws)
    noise <- noisy * rep(gp_sigma(draws)^2, each = length(at))
    use(found[[1]] + linear + rows$offset[at], found[[2]] + noise, at)
  }))
}

gp_summary <- function(source, probs, noisy) {
  by_gp_blocks(source, noisy, function(mean, variance, at) {
    centre <- rowMeans(mean)
    shifts <- mean - centre
    spread <- sqrt(rowMeans(variance + shifts^2))
    ends <- lapply(lapply(probs, mixture_quantile, shifts, sqrt(variance), spread), `+`, centre)
    unname(do.call(cbind, c(list(centre, spread), ends)))
  })
}

#' A quantile of each row's equal mixture of normals, by Newton's method within a shrinking bracket
#'
#' @param prob A number between 0 and 1.
#' @param means,sds Matrices with a row for each mixture. Each row of `means` averages 0.
#' @param spread Each mixture's standard deviation.
#' @returns A numeric vector.
#' @noRd
mixture_quantile <- function(prob, means, sds, spread) {
  # Cantelli's inequality bounds the quantile.
  lower <- -spread * sqrt((1 - prob) / prob)
  upper <- spread * sqrt(prob / (1 - prob))
  x <- spread * stats::qnorm(prob)
  open <- which(spread > 0)
  for (round in seq_len(60)) {
    if (length(open) == 0) break
    own <- pmax(sds[open, , drop = FALSE], 1e-12 * spread[open])
    z <- (x[open] - means[open, , drop = FALSE]) / own
    excess <- rowMeans(stats::pnorm(z)) - prob
    lower[open] <- ifelse(excess < 0, x[open], lower[open])
    upper[open] <- ifelse(excess > 0, x[open], upper[open])
    step <- excess / rowMeans(exp(-z * z / 2) / own) * sqrt(2 * pi)
    inside <- is.finite(step) & x[open] - step >= lower[open] & x[open] - step <= upper[open]
    x[open] <- ifelse(inside, x[open] - step, (lower[open] + upper[open]) / 2)
    open <- open[!inside | abs(step) > 1e-5 * spread[open]]
  }
  x
}

#' Draws of the latent function or of new responses, jointly over the rows
#'
#' @inheritParams by_gp_blocks
#' @returns A matrix of draws x rows.
#' @noRd
gp_joint_draws <- function(source, noisy) {
  rows <- source$rows
  draws <- source$draws
  size <- rows$frame$size
  normals <- function() matrix(stats::rnorm(as.double(size) * nrow(draws)), size)
  values <- gp_task(source, "joint", rows$points, normals())[[1]]
  if (noisy) values <- values + normals() * rep(gp_sigma(draws), each = size)
  t(values + rows$x %*% gp_coefficients(source$fit$model, draws) + rows$offset)
}

#' Each response's log density given the fitted ones, but for itself
#'
#' @inheritParams reduce_pointwise
#' @param with_means A flag, for fitted rows: add a layer of their means given the others?
#' @returns Draws x rows, or draws x rows x 2.
#' @noRd
gp_log_lik <- function(source, with_means) {
  rows <- source$rows
  y <- rows$response$y
  if (is.null(rows$fitted)) {
    return(t(by_gp_blocks(source, noisy = TRUE, function(mean, variance, at) {
      -(log(2 * pi * variance) + (y[at] - mean)^2 / variance) / 2
    })))
  }
  found <- gp_task(source, "leave_one_out", rows$points[0, , drop = FALSE])
  solved <- found[[1]][rows$fitted, , drop = FALSE]
  precision <- found[[2]][rows$fitted, , drop = FALSE]
  values <- t((log(precision / (2 * pi)) - solved^2 / precision) / 2)
  if (with_means) array(c(values, t(y - solved / precision)), c(dim(values), 2)) else values
}
