#' An object of one of the loo package's classes
#'
#' @param pointwise A matrix with a row for each of the job's `observations`, for one observation.
#' @param class A character vector.
#' @param job A result of `likelihood_job()`.
#' @param name The expression that the user gave for the fit.
#' @param ... Further elements.
#' @noRd
new_criterion <- function(pointwise, class, job, name, ...) {
  scale <- job$observations$scale
  totalled <- colnames(pointwise) != "influence_pareto_k"
  if (!is.null(scale)) pointwise[, totalled] <- pointwise[, totalled] * scale
  summed <- setdiff(colnames(pointwise)[totalled], "mcse_elpd_loo")
  estimates <- t(vapply(summed, function(column) {
    c(Estimate = sum(pointwise[, column]), SE = total_error(pointwise[, column], scale))
  }, numeric(2)))
  # Many scripts still read `$looic` and its kin, which the loo package's own results have.
  totals <- stats::setNames(as.list(estimates), c(summed, paste0("se_", summed)))
  result <- structure(c(list(estimates = estimates, pointwise = pointwise, ...), totals),
    dims = c(job$draws, nrow(pointwise)), class = c(class, "loo"), counts = scale
  )
  hash <- job$hash()
  # The loo package alone would misread these.
  if (is.object(hash) || !is.null(scale)) class(result) <- c("clbayes_criterion", class(result))
  structure(result, model_name = if (is.language(name)) deparse(name, nlines = 1), yhash = hash)
}

#' The standard error of a sum over observations
#'
#' @param totals Each row's total over its observations.
#' @param counts How many each has, or `NULL` for one.
#' @noRd
total_error <- function(totals, counts = NULL) {
  counts <- counts %||% rep(1, length(totals))
  size <- sum(counts)
  sqrt(size / (size - 1) * sum(counts * (totals / counts - sum(totals) / size)^2))
}

#' The response as it was given; if labels stand for numbers, also those in both of R's types
#'
#' @inheritParams pointwise
#' @returns A list.
#' @noRd
response_forms <- function(fit, rows) {
  given <- rows$frame$values[["(response)"]]
  scores <- if (!is.numeric(given) && has_classes(fit$model)) response_scores(fit)
  if (!isTRUE(scores$own) && (is.numeric(given) || !is_binary(fit$model))) {
    return(list(given))
  }
  numbers <- (scores$values %||% c(0, 1))[rows$response$y + 1]
  is_whole <- all(numbers %% 1 == 0 & abs(numbers) <= .Machine$integer.max)
  c(list(given, numbers), if (is_whole) list(as.integer(numbers)))
}

#' A value by which `loo_compare()` tells whether two models have the same observations
#'
#' Responses that repeat can agree although they are of different rows. So if the rows are a
#' selection, the hash has the class `clbayes_hash` and names them. So has one of several forms.
#'
#' @param forms The observations' `response_forms()`.
#' @param factors What multiplies their log likelihoods.
#' @param data What the fit kept.
#' @param used A flag for each fitted row.
#' @returns A string for each form.
#' @noRd
data_hash <- function(forms, factors, data, used) {
  hash <- unique(vapply(forms, response_hash, ""))
  if (any(factors != 1)) hash <- paste(hash, signif(sum(factors * sqrt(seq_along(factors))), 10))
  rows <- (data$rows %||% seq_len(data$size))[used]
  is_selection <- length(rows) < data$size || is.numeric(data$row_names)
  if (is_selection && anyDuplicated(forms[[1]]) > 0) {
    return(structure(hash, rows = data$row_names[rows] %||% rows, class = "clbayes_hash"))
  }
  if (length(hash) > 1) structure(hash, class = "clbayes_hash") else hash
}

#' rstanarm's hash of a response where that is quick, so that the two packages' results compare
#'
#' @param y A vector or a matrix.
#' @noRd
response_hash <- function(y) {
  if (is.character(y)) y <- factor(y)
  attributes(y) <- NULL
  if (length(y) <= 5000 && requireNamespace("digest", quietly = TRUE)) {
    return(digest::sha1(y))
  }
  sprintf("%.12g %.12g", sum(as.double(y)), sum(y * sqrt(seq_along(y))))
}

have_same_rows <- function(a, b) {
  rows <- list(attr(a, "rows"), attr(b, "rows"))
  any(lengths(rows) == 0) || (length(rows[[1]]) == length(rows[[2]]) && all(rows[[1]] == rows[[2]]))
}

# The loo package compares hashes with all.equal(), also for a list of results.
#' @export
all.equal.clbayes_hash <- function(target, current, ...) {
  if (!have_same_rows(target, current)) {
    return("The rows differ.")
  }
  if (any(target %in% current)) TRUE else "The responses differ."
}

#' @export
loo_compare.clbayes_criterion <- function(x, ...) {
  results <- list(x, ...)
  hashes <- lapply(results, attr, "yhash")
  for (hash in hashes) {
    if (!all(vapply(hashes, have_same_rows, NA, hash))) {
      abort(c(
        "These models were fitted to different rows, so they cannot be compared.",
        "Missing values, {.arg subset} or weights of 0 may be why. Fit all to the same rows."
      ), "different_rows")
    }
  }
  plain <- lapply(hashes, function(hash) if (any(hash %in% hashes[[1]])) "same" else c(hash))
  table <- loo_compare(Map(`attr<-`, results, "yhash", plain))
  counts <- attr(x, "counts")
  if (!is.null(counts)) {
    elpd <- vapply(results, function(result) result$pointwise[, 1], counts)
    elpd <- elpd[, order(colSums(elpd), decreasing = TRUE), drop = FALSE]
    table[, "se_diff"] <- apply(elpd - elpd[, 1], 2, total_error, counts)
  }
  table
}

#' @export
loo_compare.clbayes_fit <- function(x, ...) {
  abort("{.fn loo_compare} takes results, not fits: {.code loo_compare(loo(fit1), loo(fit2))}.")
}
