#' Predictions summarised for each row
#'
#' These work on blocks of rows, on the device or the CPU, and never form the matrix of draws by
#' rows.
#'
#' `fitted()` is the posterior mean of the expected response, as `predict(type = "response")` is,
#' and `residuals()` is the response minus that. For a binomial model both are proportions. Under
#' `na.exclude`, these and `predict()` have `NA` for the rows that were dropped. A fit with
#' `effect_draws = 0` gives the inverse link of the linear predictor's posterior mean.
#'
#' @inheritParams posterior_predict.clbayes_fit
#' @inheritSection posterior_predict.clbayes_fit New data
#' @param type For `predict()`, `"link"` or `"response"`: summarise the draws of
#'   `posterior_linpred()` or of `posterior_epred()`. For `residuals()`, `"response"`, or
#'   `"pearson"`, which as for [stats::glm()] is scaled by the weight and the variance function.
#' @param se.fit A flag: also give the posterior standard deviation?
#' @param interval `"none"`; `"confidence"` or its synonym `"credible"`, a central interval of the
#'   mean; or `"prediction"`, one of a new response, which is always on the response's scale (a
#'   count, if binomial).
#' @param level,prob A number between 0 and 1: the probability inside the interval.
#' @param ... `ndraws`, `re.form`, `offset`, `seed`, `device` and the other arguments that
#'   [posterior_epred()][posterior_predict.clbayes_fit] takes. `fitted()` and `residuals()` take
#'   only `ndraws`, `seed` and `device`.
#' @returns `predict()` gives the posterior means as a vector; with `interval`, a matrix of `fit`,
#'   `lwr` and `upr`, with the attribute `level`; with `se.fit`, `list(fit, se.fit)`. Where there is
#'   a value for each level of an ordinal or categorical response, the levels are a last dimension.
#'
#'   `predictive_interval()` gives a matrix with a row per row of data and a column for each end.
#'   If these are an ordinal factor's codes, the attribute `levels` names them.
#' @examples
#' fit <- fit_glm(dist ~ poly(speed, 2), cars, device = cpu())
#' new <- data.frame(speed = c(10, 20))
#' predict(fit, new, interval = "credible")
#' predictive_interval(fit, newdata = new)
#' head(residuals(fit))
#' @aliases predict.clbayes_glm predictive_interval.clbayes_glm fitted.clbayes_glm
#'   residuals.clbayes_glm
#' @export
predict.clbayes_fit <- function(object, newdata = NULL, type = "link", se.fit = FALSE,
                                interval = "none", level = 0.95, ...) {
  object <- check_fit(object)
  request <- prediction_request(...)
  if (identical(type, c("link", "response"))) type <- "link"
  what <- c(link = "linpred", response = "epred")[[check_choice(type, c("link", "response"))]]
  check_choice(interval, c("none", "confidence", "credible", "prediction"))
  probs <- if (interval != "none") interval_ends(level)
  if (interval == "prediction") {
    check_scored_response(object, "predict")
    what <- "predict"
  }
  rows <- prepare_rows(object, what, newdata, request)
  shape <- function(values, columns = NULL) {
    shape_rows(values, object, rows, is.null(newdata), layer_names(object$model, what), columns)
  }
  if (!check_flag(se.fit) && is.null(probs)) {
    return(shape(posterior_means(object, rows, what, request)))
  }
  summary <- summarise_rows(object, rows, what, probs, request)
  fit <- summary$mean
  if (what == "predict" && is_regression(object$model)) {
    fit <- mean_response(object, rows, request)
  } else if (is_linear(object$model, what)) {
    fit <- posterior_means(object, rows, what, request)
  }
  fit <- shape(c(fit, summary$quantiles), if (!is.null(probs)) c("fit", "lwr", "upr"))
  if (!is.null(probs)) attr(fit, "level") <- level
  if (se.fit) list(fit = fit, se.fit = shape(summary$sd)) else fit
}

#' Each row's mean, standard deviation and quantiles
#'
#' @inheritParams prepare_rows
#' @inheritParams requested_draws
#' @param probs Numbers or `NULL`.
#' @returns `list(mean, sd, quantiles)`: rows fastest, then layers, then probabilities.
#' @noRd
summarise_rows <- function(fit, rows, what, probs, request, most = NULL) {
  draws <- requested_draws(fit, rows, request, most)
  if (is.null(request$ndraws) && nrow(draws$main) < nsamples(fit) && what != "predict") {
    draws <- recentred_draws(fit, draws)
  }
  with_seed(request$seed, {
    source <- pointwise(fit, rows, draws, request)
    if (what == "predict" && has_classes(fit$model)) {
      score_summary(source, probs, response_scores(fit))
    } else {
      source_summary(source, what, probs)
    }
  })
}

source_summary <- function(source, what, probs = NULL) {
  table <- reduce_pointwise(source, what, "summary", probs = probs)
  list(mean = table[, 1], sd = table[, 2], quantiles = table[, -(1:2)])
}

#' As `source_summary()`, of new responses' scores; the spread follows from the probabilities
#'
#' @inheritParams reduce_pointwise
#' @inheritParams as_scores
#' @noRd
score_summary <- function(source, probs, scores) {
  shares <- matrix(source_summary(source, "epred")$mean, ncol = length(scores$values))
  mean <- as.vector(shares %*% scores$values)
  list(
    mean = mean, sd = sqrt(rowSums(shares * outer(mean, scores$values, `-`)^2)),
    quantiles = as_scores(source_summary(source, "predict", probs)$quantiles, scores)
  )
}

is_linear <- function(model, what) {
  is_regression(model) && (what == "linpred" || model$family$link == "identity")
}

#' Each row's posterior mean of "linpred" or "epred"
#'
#' @inheritParams summarise_rows
#' @returns Numbers: rows fastest, then layers.
#' @noRd
posterior_means <- function(fit, rows, what, request) {
  has_effects <- length(rows$terms) > 0
  needs_draws <- !is_linear(fit$model, what) && !(has_effects && lacks_effect_draws(fit))
  if (!needs_draws && is.null(request$ndraws)) {
    source <- pointwise(fit, rows, mean_estimates(fit), request)
    return(as.vector(reduce_pointwise(source, what, "none")))
  }
  # Many rows leave a row's linear predictor so little spread that a few draws measure it.
  is_large <- is_regression(fit$model) && !has_effects &&
    fit$model$rows >= 1000 * nrow(fit$statistics)
  most <- if (is_large) min(nsamples(fit), max(64, 1e8 %/% rows$frame$size))
  summarise_rows(fit, rows, what, NULL, request, most)$mean
}

lacks_effect_draws <- function(fit) !is.null(fit$effects) && length(fit$effects$iterations) == 0

#' The mean of new responses, without the noise of simulating them
#'
#' @inheritParams summarise_rows
#' @noRd
mean_response <- function(fit, rows, request) {
  means <- posterior_means(fit, rows, "epred", request)
  if (has_classes(fit$model)) {
    return(as.vector(matrix(means, rows$frame$size) %*% response_scores(fit)$values))
  }
  means * (rows$response$trials %||% 1)
}

#' Name the values of each row, and pad them for rows that were dropped
#'
#' @param values Numbers: rows fastest, then layers, then columns.
#' @inheritParams summarise_rows
#' @param fitted A flag: are these the rows that were fitted?
#' @param layers,columns Character vectors or `NULL`.
#' @returns A vector, a matrix, or an array of rows x columns x layers.
#' @noRd
shape_rows <- function(values, fit, rows, fitted, layers = NULL, columns = NULL) {
  padding <- new_row_padding(rows$frame, rows$lost)
  omitted <- fit$data$na_action
  if (fitted && inherits(omitted, "exclude")) {
    index <- stats::setNames(padding$index %||% seq_along(padding$names), padding$names)
    index <- stats::napredict(omitted, index)
    padding <- list(names = names(index), index = unname(index))
  }
  dim(values) <- c(rows$frame$size, max(1, length(layers)), max(1, length(columns)))
  if (!is.null(padding$index)) values <- values[padding$index, , , drop = FALSE]
  if (!is.null(layers) && !is.null(columns)) values <- aperm(values, c(1, 3, 2))
  names <- Filter(Negate(is.null), list(padding$names, columns, layers))
  if (length(names) == 1) {
    return(stats::setNames(as.vector(values), padding$names))
  }
  array(values, lengths(names), names)
}

#' @rdname predict.clbayes_fit
#' @export
predictive_interval.clbayes_fit <- function(object, prob = 0.9, newdata = NULL, ...) {
  if (is.list(prob)) abort("The second argument is {.arg prob}. Name {.arg newdata}.")
  object <- check_fit(object)
  if (is_categorical(object$model)) check_numeric_response(object, "predictive_interval")
  request <- prediction_request(...)
  probs <- interval_ends(prob)
  rows <- prepare_rows(object, "predict", newdata, request)
  ends <- summarise_rows(object, rows, "predict", probs, request)$quantiles
  layers <- layer_names(object$model, "predict")
  ends <- shape_rows(ends, object, rows, fitted = FALSE, layers, percent(probs))
  scores <- if (has_classes(object$model)) response_scores(object)
  structure(ends, levels = if (isFALSE(scores$own)) scores$levels)
}

#' @rdname predict.clbayes_fit
#' @export
fitted.clbayes_fit <- function(object, ...) {
  object <- check_fit(object)
  request <- fitted_request(...)
  rows <- prepare_rows(object, "epred", NULL, request)
  means <- posterior_means(object, rows, "epred", request)
  shape_rows(means, object, rows, TRUE, layer_names(object$model, "epred"))
}

#' @rdname predict.clbayes_fit
#' @export
residuals.clbayes_fit <- function(object, type = "response", ...) {
  object <- check_fit(object)
  request <- fitted_request(...)
  check_choice(type, c("response", "pearson"))
  rows <- prepare_rows(object, "residual", NULL, request)
  layers <- layer_names(object$model, "epred")
  y <- rows$response$y
  trials <- rows$response$trials
  if (has_classes(object$model)) y <- outer(y, seq_along(layers) - 1, `==`)
  means <- posterior_means(object, rows, "epred", request)
  values <- as.vector(y / (trials %||% 1) - means)
  values[which(trials == 0)] <- 0
  if (type == "pearson") {
    values <- values * sqrt(row_information(rows$response) / variance_function(object, means))
  }
  shape_rows(values, object, rows, TRUE, layers)
}

#' The variance of one observation about some means, at a dispersion of 1
#'
#' @inheritParams summarise_rows
#' @param means Numbers.
#' @noRd
variance_function <- function(fit, means) {
  phi <- if (is_overdispersed(fit$model)) statistic(fit, fit$sets$aux, "median")[[1]] else Inf
  switch(fit$model$family$support %||% "real",
    real = ,
    vectors = 1,
    count = means + means^2 / phi,
    positive = means^2,
    means * (1 - means)
  )
}
