#' Fit a Bayesian generalised linear model to a design matrix
#'
#' [fit_glm()] without the formula. `x` is never copied: a sparse matrix stays sparse, and a device
#' matrix is fitted where it lies; one in [single precision][single_precision] is read back once.
#' Predictions take a matrix with the same columns as `newdata`.
#'
#' @param x A numeric matrix, a sparse matrix of the Matrix package or a [device_matrix()], without
#'   an intercept column and without missing values. Unnamed columns are called `x1`, `x2` and so
#'   on.
#' @param y The response, in any form that [fit_glm()] takes.
#' @param weights,offset `NULL`, or a number for each row.
#' @param intercept A flag: add an intercept?
#' @param prior,prior_intercept,prior_aux [Priors][priors], as in [fit_glm()].
#' @inheritParams fit_glm
#' @param ... The [sampling options][sampling_options], such as `chains`, `draws` and `device`.
#' @returns A [fit][clbayes_fit] of class `clbayes_glm`.
#' @examples
#' x <- as.matrix(mtcars[c("wt", "hp")])
#' fit_glm_matrix(x, mtcars$am, binomial(), device = cpu())
#' @export
fit_glm_matrix <- function(x, y, family = gaussian(), ..., weights = NULL, offset = NULL,
                           intercept = TRUE, prior = "default", prior_intercept = "default",
                           prior_aux = "default", prior_PD = FALSE, keep_data = TRUE,
                           weights_are = NULL) {
  started <- now()
  env <- parent.frame()
  call <- spelled_out_call(match.call(), environment())
  if (missing(x) || missing(y)) abort("Both {.arg x} and {.arg y} are needed.")
  family <- resolve_family(called_family(family, substitute(family), parent.frame()))
  options <- sampling_options(...)
  priors <- list(
    prior = unmasked_prior(prior, substitute(prior), env),
    prior_intercept = unmasked_prior(prior_intercept, substitute(prior_intercept), env),
    prior_aux = unmasked_prior(prior_aux, substitute(prior_aux), env), prior_covariance = "default"
  )
  options$device <- design_device(x, options$device)
  values <- list("(response)" = y, "(weights)" = weights, "(offset)" = offset)
  inputs <- matrix_inputs(x, values, family, check_flag(intercept), host_threads(options))
  inputs <- declare_weights(inputs, weights_are)
  kept <- inputs$data
  if (!check_flag(keep_data)) inputs$data <- NULL
  with_facts(fit_inputs(inputs, priors, check_flag(prior_PD), "auto", options, call, started), kept)
}

#' The device for work on a design matrix: its own, if it has one
#'
#' @param x What the user gave as a design matrix.
#' @param device What the user gave as the device.
#' @noRd
design_device <- function(x, device) {
  if (!isS4(x) || !is_device_matrix(x)) {
    return(device)
  }
  chosen <- !is.null(device) && !identical(device, "auto")
  if (chosen && !same_device(resolve_device(device, single = TRUE), x@device)) {
    abort(c(
      "The matrix is on {format(x@device)}, which is not {.arg device}.",
      "Leave out {.arg device}, or move the matrix with {.fn device_matrix}."
    ))
  }
  if (chosen) device else resolve_device(x@device, single = TRUE)
}

#' As `formula_inputs()`, for a design matrix
#'
#' @inheritParams fit_glm_matrix
#' @inheritParams formula_inputs
#' @param values A list of "(response)", "(weights)" and "(offset)".
#' @noRd
matrix_inputs <- function(x, values, family, intercept, threads) {
  design <- matrix_design(x, "x")
  if (is.null(design$sparse)) check_curvature_fits(1 + NCOL(x))
  frame <- matrix_frame(x, values, threads)
  names <- colnames(x) %||% character(length(design$order))
  unnamed <- which(is.na(names) | !nzchar(names))
  names[unnamed] <- paste0("x", unnamed, recycle0 = TRUE)
  model <- list(
    family = plain_family(family), intercept = intercept || family$support == "ordered",
    groups = list(), offsets = intersect("(offset)", names(frame$values)),
    columns = list(names = names), matrix_names = colnames(x)
  )
  moments <- matrix_moments(design, names, "x", threads)
  hashes <- if ("hash" %in% colnames(moments)) list(x = moments[, "hash"])
  data <- watch_data(list(x = x, values = frame$values, size = frame$size), hashes, threads)
  list(
    model = model, data = data, design = design, moments = moments,
    response = frame_response(frame, family), offset = frame_offset(frame, model$offsets)
  )
}

#' A frame of the vectors that go with a design matrix
#'
#' @inheritParams matrix_inputs
#' @noRd
matrix_frame <- function(x, values, threads = 1) {
  labels <- c("(response)" = "y", "(weights)" = "weights", "(offset)" = "offset")
  values <- Filter(Negate(is.null), values)
  for (name in names(values)) {
    values[[name]] <- plain_column(values[[name]], labels[[name]])
    column_kind(values[[name]], labels[[name]])
    if (NROW(values[[name]]) != NROW(x)) {
      abort("{.arg {labels[[name]]}} has {NROW(values[[name]])} values for {NROW(x)} rows.")
    }
  }
  frame <- scan_frame(
    list(values = values, size = NROW(x), labels = labels, row_names = rownames(x)), threads
  )
  for (name in frame$incomplete) {
    abort(c(
      "{.arg {labels[[name]]}} is missing in row {which(missing_rows(values[name]))[1]}.",
      "Drop such rows first."
    ))
  }
  check_frame_finite(frame)
}

#' The design of a ready matrix
#'
#' @param x What the user gave.
#' @param arg A string: the argument's name.
#' @param single A flag: whether the work can use a device matrix in single precision where it is.
#' @returns A design that shares its values with `x`.
#' @noRd
matrix_design <- function(x, arg, single = FALSE) {
  if (!single && isS4(x) && is_device_matrix(x) && is_single(x@device)) x <- as.matrix(x)
  if (isS4(x)) x <- plain_design(x)
  check_row_count(NROW(x))
  design <- list(rows = NROW(x), dense = list(), order = seq_len(NCOL(x)))
  if (inherits(x, "dgCMatrix")) {
    design$sparse <- sparse_design_part(x)
  } else if (isS4(x) && is_device_matrix(x)) {
    design$device_matrix <- x
  } else if ((is.numeric(x) || is.logical(x)) && length(dim(x)) <= 2) {
    if (NCOL(x) > 0) design$dense <- list(plain_column(x, arg))
  } else {
    abort(c(
      "{.arg {arg}} must be a numeric, sparse or device matrix, not {describe(x)}.",
      if (is.data.frame(x)) "Data frames go with {.fn fit_glm}; or convert it with {.fn as.matrix}."
    ))
  }
  if (design$rows == 0) abort("{.arg {arg}} has no rows.")
  design
}

#' @param x A dgCMatrix.
#' @returns A design's element `sparse`, which has no values if all are 1.
#' @noRd
sparse_design_part <- function(x) {
  ones <- length(x@x) == 0 || (min(x@x) %in% 1 && max(x@x) %in% 1)
  list(columns = ncol(x), start = x@p, row = x@i, value = if (!ones) x@x)
}

#' Bring the classes of the Matrix package to a base matrix or a dgCMatrix
#'
#' @param x An S4 object.
#' @noRd
plain_design <- function(x) {
  if (is_device_sparse(x)) {
    return(as_host_sparse(x))
  }
  if (methods::is(x, "sparseMatrix")) {
    return(methods::as(methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix"), "dMatrix"))
  }
  if (methods::is(x, "Matrix")) as.matrix(x) else x
}

#' Scan a ready matrix, and refuse missing and infinite values
#'
#' @param design A result of `matrix_design()`.
#' @param names A character vector: its columns.
#' @inheritParams matrix_design
#' @param threads A count.
#' @returns A matrix with the columns `mean` and `sd`.
#' @noRd
matrix_moments <- function(design, names, arg, threads) {
  if (!is.null(design$device_matrix)) {
    moments <- do.call(cbind, column_moments(design$device_matrix))
    if (all(is.finite(moments[, "mean"]))) {
      return(replace(moments, is.na(moments) & design$rows == 1, 0))
    }
    design$dense <- list(as.matrix(design$device_matrix))
  }
  scans <- scan_columns(design$dense, design$rows, threads, design$sparse)
  for (fault in c("missing", "infinite")) {
    j <- which(scans[, fault] > 0)[1]
    if (!is.na(j)) {
      abort(paste(
        "Column {.var {names[j]}} of {.arg {arg}} is {fault} in row {as.integer(scans[j, fault])}.",
        "Drop such rows first."
      ))
    }
  }
  scans
}
