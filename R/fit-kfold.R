#' @rdname loo.clbayes_fit
#' @export
kfold.clbayes_fit <- function(x, K = 10, ..., folds = NULL, save_fits = FALSE, cores = NULL,
                              device = NULL) {
  check_dots_empty(...)
  check_flag(save_fits)
  request <- c(prediction_request(device = device), list(cores = cores))
  job <- likelihood_job(x, request, refits = TRUE)
  parts <- if (is.null(folds)) deal_folds(job$times, K) else given_folds(job$times, folds)
  omitted <- unname(split(parts[c("row", "times")], parts$fold, drop = TRUE))
  results <- run_folds(omitted, list(fit = x, request = request, save = save_fits))
  parts <- cbind(do.call(rbind, omitted), elpd = unlist(lapply(results, `[[`, "elpd")))
  parts <- parts[order(parts$row), ]
  elpd <- if (is.null(job$observations$scale)) {
    rep(parts$elpd, parts$times)
  } else {
    as.vector(rowsum(parts$elpd * parts$times, parts$row)) / job$observations$scale
  }
  lpd <- job$reduce("log_lik", "waic")[job$observations$rows, "lpd"]
  pointwise <- cbind(elpd_kfold = elpd, p_kfold = lpd - elpd, kfoldic = -2 * elpd)
  result <- new_criterion(pointwise, "kfold", job, substitute(x))
  if (save_fits) {
    result$fits <- cbind(fit = lapply(results, `[[`, "fit"), omitted = lapply(omitted, `[[`, "row"))
  }
  structure(result, K = length(omitted))
}

#' Deal the observations into folds at random
#'
#' @param times Each row's number of observations.
#' @param K What the user gave.
#' @returns A data frame: each `row` has so many `times` in a `fold`.
#' @noRd
deal_folds <- function(times, K) {
  rows <- which(times > 0)
  check_count(K, 2, min(sum(floor(times)), .Machine$integer.max))
  fold <- sample(rep_len(seq_len(K), length(rows)))
  parts <- data.frame(row = rows, fold, times = times[rows])
  several <- parts[parts$times >= 2, ]
  if (nrow(several) == 0) {
    return(parts)
  }
  # A row's first observation, with any fraction, has its fold. The rest are a multinomial draw.
  rest <- floor(several$times) - 1
  first <- several$times - rest
  dealt <- list(parts[parts$times < 2, ])
  for (k in seq_len(K)) {
    taken <- as.double(stats::rbinom(length(rest), rest, 1 / (K - k + 1)))
    rest <- rest - taken
    own <- data.frame(row = several$row, fold = k, times = taken + first * (several$fold == k))
    dealt[[k + 1]] <- own[own$times > 0, ]
  }
  do.call(rbind, dealt)
}

#' As `deal_folds()`, with all of a row's observations in the fold that the user gave it
#'
#' @inheritParams deal_folds
#' @param folds What the user gave.
#' @noRd
given_folds <- function(times, folds) {
  size <- length(times)
  rows <- which(times > 0)
  if (!is.atomic(folds) || length(folds) != size || anyNA(folds) ||
    all(folds[rows] == folds[rows[1]])) {
    abort("{.arg folds} must put each of the {size} fitted rows in one of two or more folds.")
  }
  data.frame(row = rows, fold = unname(folds[rows]), times = times[rows])
}

#' Run the folds, as futures if there is a plan for that
#'
#' @param omitted A list with each fold's data frame of `row` and `times`.
#' @param shared A list: `fit`, `request` and the flag `save`.
#' @returns A list of results of `run_fold()`.
#' @noRd
run_folds <- function(omitted, shared) {
  if (!has_workers() || isS4(shared$fit$data$x) && is_device_matrix(shared$fit$data$x)) {
    return(lapply(omitted, run_fold, shared))
  }
  # A worker is another process, where the fit's own device would no longer be the default.
  shared$request$device <- later_device(shared$fit, NULL, shared$request$device)
  shared$fit$run$progress <- FALSE
  results <- map_on_workers(omitted, run_fold, shared)
  lost <- which(vapply(results, inherits, NA, "condition"))
  if (length(lost) > 0) {
    abort(c(
      "A worker died or could not be reached, and these folds are lost: {lost}.",
      "Set {.fn future::plan} again, and rerun. The cause: {conditionMessage(results[[lost[1]]])}"
    ), "worker_failed")
  }
  results
}

#' Refit without a fold, and give the log predictive density of one observation of each of its rows
#'
#' @param fold An element of `omitted`. Its first row also fixes the refit's seed.
#' @inheritParams run_folds
#' @returns `list(elpd, fit)`.
#' @noRd
run_fold <- function(fold, shared) {
  refit <- refit_without(shared$fit, fold$row, fold$times, shared$request)
  held_out <- likelihood_job(refit, shared$request, subset = fold$row)
  list(elpd = held_out$reduce("log_lik", "waic")[, "lpd"], fit = if (shared$save) refit)
}
