#' Predictions of a Gaussian process
#'
#' Given a draw of the parameters, the latent function is normal at any set of points.
#' `predict()` and `predictive_interval()` summarise the mixture of these normals exactly, without
#' simulating. `posterior_epred()` draws whole functions, jointly over the rows, and
#' `posterior_predict()` adds noise to them. `fitted()` is the function's posterior mean, as from
#' `predict()`, and `residuals()` is the response minus that.
#'
#' Each draw takes a factorisation, so a prediction costs about as much as the fit, or more with
#' many rows. `ndraws` cuts that down.
#'
#' The covariance of a smooth function at close points is singular, so joint draws add a jitter of
#' `1e-12 * magnitude^2` to its diagonal, and 100 times more each time that fails, up to `1e-4`.
#'
#' @param object A fit of [fit_gp()].
#' @param newdata A data frame, or `NULL` for the rows that were fitted. A row with a missing value
#'   gives `NA`, and so does one whose `mean` the data cannot estimate.
#' @param type `"response"`, or what is the same here: `"link"`, and for `residuals()` `"pearson"`.
#' @param ... `ndraws`, `seed` and `device`, as for [posterior_predict.clbayes_glm()].
#' @inheritParams predict.clbayes_glm
#' @returns `predict()` gives the posterior means as a vector; with `interval`, a matrix of `fit`,
#'   `lwr` and `upr`; with `se.fit`, `list(fit, se.fit)`. `predictive_interval()` gives a matrix
#'   with a column for each end. The `posterior_` functions and `predictive_error()` give a matrix
#'   of draws x rows.
#' @examples
#' fit <- fit_gp(dist ~ speed, cars, device = cpu())
#' new <- data.frame(speed = seq(0, 30, 2))
#' head(predict(fit, new, interval = "prediction"))
#' matplot(new$speed, t(posterior_epred(fit, new, ndraws = 20)), type = "l")
#' @export
predict.clbayes_gp <- function(object, newdata = NULL, type = "response", se.fit = FALSE,
                               interval = "none", level = 0.95, ...) {
  request <- gp_request(...)
  check_flag(se.fit)
  check_choice(type, c("response", "link"))
  check_choice(interval, c("none", "confidence", "credible", "prediction"))
  probs <- if (interval != "none") interval_ends(level)
  rows <- gp_new_rows(object, newdata)
  summary <- gp_summary(object, rows, request, probs, noisy = interval == "prediction")
  summary <- pad_gp_rows(summary, object, rows, fitted = is.null(newdata))
  column <- function(j) stats::setNames(summary[, j], rownames(summary))
  fit <- column(1)
  if (!is.null(probs)) {
    fit <- structure(cbind(fit = fit, lwr = summary[, 3], upr = summary[, 4]), level = level)
  }
  if (se.fit) list(fit = fit, se.fit = column(2)) else fit
}

#' @rdname predict.clbayes_gp
#' @export
predictive_interval.clbayes_gp <- function(object, prob = 0.9, newdata = NULL, ...) {
  if (is.list(prob)) abort("The second argument is {.arg prob}. Name {.arg newdata}.")
  probs <- interval_ends(prob)
  rows <- gp_new_rows(object, newdata)
  ends <- gp_summary(object, rows, gp_request(...), probs, noisy = TRUE)[, 3:4, drop = FALSE]
  colnames(ends) <- percent(probs)
  pad_gp_rows(ends, object, rows)
}

#' @rdname predict.clbayes_gp
#' @export
posterior_epred.clbayes_gp <- function(object, newdata = NULL, ...) {
  gp_joint_draws(object, gp_new_rows(object, newdata), gp_request(...), noisy = FALSE)
}

#' @rdname predict.clbayes_gp
#' @param transform A flag, which changes nothing: the link is the identity.
#' @export
posterior_linpred.clbayes_gp <- function(object, transform = FALSE, newdata = NULL, ...) {
  if (is.list(transform)) abort("The second argument is {.arg transform}. Name {.arg newdata}.")
  check_flag(transform)
  posterior_epred.clbayes_gp(object, newdata, ...)
}

#' @rdname predict.clbayes_gp
#' @export
posterior_predict.clbayes_gp <- function(object, newdata = NULL, ...) {
  gp_joint_draws(object, gp_new_rows(object, newdata), gp_request(...), noisy = TRUE)
}

#' @rdname predict.clbayes_gp
#' @export
predictive_error.clbayes_gp <- function(object, newdata = NULL, ...) {
  rows <- gp_new_rows(object, newdata, response = TRUE)
  y <- pad_gp_rows(cbind(rows$y), object, rows)
  -sweep(gp_joint_draws(object, rows, gp_request(...), noisy = TRUE), 2, y)
}

#' @rdname predict.clbayes_gp
#' @export
fitted.clbayes_gp <- function(object, ...) {
  rows <- gp_new_rows(object, NULL)
  gp_row_vector(gp_summary(object, rows, gp_request(...), NULL, noisy = FALSE)[, 1], object)
}

#' @rdname predict.clbayes_gp
#' @export
residuals.clbayes_gp <- function(object, type = "response", ...) {
  check_choice(type, c("response", "pearson"))
  gp_row_vector(object$model$y, object) - fitted.clbayes_gp(object, ...)
}

gp_row_vector <- function(values, fit) {
  stats::napredict(fit$model$na_action, stats::setNames(c(values), fit$model$row_names))
}

#' Check the arguments that all predictions of a Gaussian process share
#'
#' @param ... What the user gave.
#' @returns A result of `prediction_request()`.
#' @noRd
gp_request <- function(..., draws = NULL, ndraws = NULL, seed = NULL, device = NULL) {
  check_dots_empty(...)
  prediction_request(draws = draws, ndraws = ndraws, seed = seed, device = device)
}

#' The rows to predict
#'
#' @param fit A `clbayes_gp`.
#' @param newdata What the user gave.
#' @param response A flag: is the response needed?
#' @returns A result of `gp_rows()`, with `y`, and `padding` from `new_row_padding()`.
#' @noRd
gp_new_rows <- function(fit, newdata, response = FALSE) {
  model <- check_fit(fit)$model
  if (is.null(newdata)) {
    return(c(model[c("points", "x", "offset", "y")], list(padding = list(names = model$row_names))))
  }
  wanted <- c(block_variables(list(model$process, model$fixed)), model$offsets)
  frame <- new_frame(model$recipe, newdata, c(wanted, if (response) "(response)"))
  y <- frame_numbers(frame, "(response)")
  rows <- gp_rows(model, frame)
  c(rows, list(y = y, padding = new_row_padding(frame, gp_unestimable_rows(fit, rows$x))))
}

#' The positions of the rows whose mean the data cannot estimate, of which it warns
#'
#' @inheritParams gp_new_rows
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

#' Name a matrix's rows, and pad it for rows that were dropped
#'
#' @param values A matrix with a row for each of `rows`.
#' @inheritParams gp_new_rows
#' @param rows A result of `gp_new_rows()`.
#' @param fitted A flag: pad as the fit's `na.action` asks?
#' @noRd
pad_gp_rows <- function(values, fit, rows, fitted = FALSE) {
  if (!is.null(rows$padding$index)) values <- values[rows$padding$index, , drop = FALSE]
  rownames(values) <- rows$padding$names
  if (fitted) stats::napredict(fit$model$na_action, values) else values
}

#' The draws that a request asks for, if a matrix of them by some rows fits in memory
#'
#' @inheritParams gp_new_rows
#' @param request A result of `gp_request()`.
#' @param rows A count.
#' @returns A matrix of draws x parameters.
#' @noRd
gp_draws <- function(fit, request, rows = 0) {
  draws <- chosen_draws(fit, request$ndraws, effects = FALSE)$main
  check_matrix_fits(
    as.double(nrow(draws)) * rows, sprintf("a matrix of %d draws by %d rows", nrow(draws), rows),
    "Ask for fewer draws with {.arg ndraws}."
  )
  draws
}

gp_sigma <- function(draws) draws[, ncol(draws)]

gp_coefficients <- function(model, draws) t(draws[, seq_len(ncol(model$x)), drop = FALSE])

#' Run one of C's tasks
#'
#' @inheritParams gp_new_rows
#' @param task `"marginal"`, `"joint"` or `"leave_one_out"`.
#' @param points A matrix of new points.
#' @param draws A matrix of draws x parameters.
#' @param device What the user gave.
#' @param noise For `"joint"`, standard normals: points x draws.
#' @returns A list of two matrices, points x draws.
#' @noRd
gp_task <- function(fit, task, points, draws, device, noise = NULL) {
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
  device <- later_device(fit, NULL, device)
  run_gp(model, device, NULL, work * nrow(draws), squares, function(device) {
    with_progress(fit$run$progress, .Call(ffi_gp_predict, data, asked, device_placement(device)))
  })
}

#' The latent function's normal distribution at each row, for each draw
#'
#' @inheritParams gp_task
#' @inheritParams pad_gp_rows
#' @param chosen Positions among `rows`.
#' @returns `list(mean, variance)`: matrices of rows x draws.
#' @noRd
gp_marginals <- function(fit, rows, draws, device, chosen = seq_along(rows$offset)) {
  found <- gp_task(fit, "marginal", rows$points[chosen, , drop = FALSE], draws, device)
  linear <- rows$x[chosen, , drop = FALSE] %*% gp_coefficients(fit$model, draws)
  list(mean = found[[1]] + linear + rows$offset[chosen], variance = found[[2]])
}

#' Apply a function to the marginals, a block of rows at a time
#'
#' @inheritParams gp_marginals
#' @param use A function of a result of `gp_marginals()` and the rows' positions, which gives a
#'   matrix with a row for each.
#' @noRd
by_gp_blocks <- function(fit, rows, draws, device, use) {
  size <- length(rows$offset)
  block <- max(min(2 * fit$model$rows, 2e7 %/% nrow(draws)), min(4e6 %/% nrow(draws), 4096), 1)
  do.call(rbind, lapply(split(seq_len(size), (seq_len(size) - 1) %/% block), function(chosen) {
    use(gp_marginals(fit, rows, draws, device, chosen), chosen)
  }))
}

#' Each row's mean, standard deviation and quantiles
#'
#' @inheritParams gp_marginals
#' @inheritParams gp_draws
#' @param probs Numbers or `NULL`.
#' @param noisy A flag: of a new response, rather than of the latent function?
#' @returns A matrix with a row for each of `rows`.
#' @noRd
gp_summary <- function(fit, rows, request, probs, noisy) {
  draws <- gp_draws(fit, request)
  by_gp_blocks(fit, rows, draws, request$device, function(normals, chosen) {
    variance <- normals$variance + noisy * rep(gp_sigma(draws)^2, each = length(chosen))
    centre <- rowMeans(normals$mean)
    shifts <- normals$mean - centre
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
#' @inheritParams gp_summary
#' @returns A matrix of draws x rows.
#' @noRd
gp_joint_draws <- function(fit, rows, request, noisy) {
  size <- length(rows$offset)
  draws <- gp_draws(fit, request, size)
  normals <- function() matrix(stats::rnorm(as.double(size) * nrow(draws)), size)
  values <- with_seed(request$seed, {
    latent <- gp_task(fit, "joint", rows$points, draws, request$device, normals())[[1]]
    if (noisy) latent + normals() * rep(gp_sigma(draws), each = size) else latent
  })
  t(pad_gp_rows(values + rows$x %*% gp_coefficients(fit$model, draws) + rows$offset, fit, rows))
}
