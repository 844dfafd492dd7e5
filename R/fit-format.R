# Raise this, and convert older fits in check_fit(), whenever a stored element changes its meaning.
fit_format <- 2L

#' A fit in the present format; an error if a later version of the package wrote it
#'
#' @param fit A `clbayes_fit`.
#' @noRd
check_fit <- function(fit) {
  if (!is_number(fit$format) || fit$format > fit_format) {
    abort(
      "This fit has format {describe(fit$format)}; this clbayes reads {fit_format}. Update it.",
      "fit_format"
    )
  }
  if (fit$format == 1) from_format_1(fit) else fit
}

from_format_1 <- function(fit) {
  fit$format <- 2L
  if (!is.null(fit$data$fingerprint)) fit$data <- without_fingerprint(fit$data)
  if (is.null(fit$data) && !is.null(fit$model) && is.null(fit$run$sketch$hash)) {
    fit$run$sketch <- list(matches = match_weighted_sums(fit$run$sketch, fit$model$columns))
  }
  # Groups of times had only their labels, by which a time in another zone cannot be found.
  has_rows <- !is.null(fit$data) && length(fit$data$signatures) == 0
  for (i in seq_along(fit$model$groups)[has_rows]) {
    factors <- fit$model$groups[[i]]$factors
    if (any(grepl("^(POSIXct|difftime)", fit$model$recipe$kinds[factors]))) {
      parts <- lapply(factors, grouping_factor, fitted_frame(fit, factors))
      fit$model$groups[[i]]$parts <- kept_parts(parts)
    }
  }
  fit
}

#' Data without its 64 sampled rows, in which a column that differs from them can match no signature
#'
#' The others need none: what was read from a file shares no memory with the user's objects.
#'
#' @param data The data of a fit of format 1.
#' @noRd
without_fingerprint <- function(data) {
  sampled <- unique(round(seq(1, data$size, length.out = 64)))
  now <- lapply(data$columns[names(data$fingerprint)], take_rows, sampled)
  data$signatures <- Filter(isFALSE, Map(identical, data$fingerprint, now))
  data[names(data) != "fingerprint"]
}

#' A function that holds inputs to weighted sums, over 1000 rows of a dense column, and to moments
#'
#' @param sums The sketch of a fit of format 1.
#' @param columns Its model's `columns`.
#' @noRd
match_weighted_sums <- function(sums, columns) {
  stored <- c(sums, columns[c("mean", "sd")])
  function(inputs) {
    weigh <- function(x) sum(as.double(x) * uneven_weights(length(x)))
    rows <- inputs$design$rows
    spaced <- unique(round(seq(1, rows, length.out = min(rows, 1000))))
    sampled <- function(x) weigh(if (is.matrix(x)) x[spaced, ] else .subset(x, spaced))
    sparse <- bind_sparse(list(inputs$design$sparse, inputs$effects))
    found <- list(
      y = weigh(inputs$response$y), trials = weigh(inputs$response$trials),
      weights = weigh(inputs$response$weights), offset = weigh(inputs$offset),
      dense = weigh(vapply(inputs$design$dense, sampled, 0)),
      sparse_rows = weigh(sparse$row), sparse_values = weigh(sparse$value),
      mean = unname(inputs$moments[columns$kept, "mean"]),
      sd = unname(inputs$moments[columns$kept, "sd"])
    )
    nearly_equal(stored, found)
  }
}
