# The data enter the likelihood of several responses only through the sum of the weights and a
# root: an upper triangular R with R'R = [1 X Y]' W [1 X Y], where Y is net of the offset.

# Below this reciprocal condition number, a Cholesky factor has lost half its digits.
least_gram_conditioning <- 1e-4

#' Read the data once
#'
#' @inheritParams sample_glm
#' @returns `list(root, total_weight, device, upload)`. X and Y are centred at their means.
#' @noRd
summarise_responses <- function(model, inputs, options) {
  design <- inputs$design
  width <- 1 + length(design$order) + length(model$levels)
  if (model$prior_only) {
    device <- resolve_device(options$device, cores = options$cores)
    return(list(root = matrix(0, width, width), total_weight = 0, device = device, upload = 0))
  }
  data <- joined_data(model, inputs)
  dense_only <- replace(data, "sparse", list(NULL))
  cost <- job_cost(4 * model$rows * width^2, pass_bytes(dense_only), data = dense_only)
  found <- run_placed(options$device, cost, cores = options$cores, function(device) {
    c(.Call(ffi_dense_gram, dense_only, device_placement(device)), list(device = device))
  })
  root <- gram_root(border_gram(found$gram, data)) %||% .Call(ffi_design_qr, data)
  if (!all(is.finite(root))) abort("The weighted data is too large to square. Rescale it.")
  if (!is.null(design$sparse)) {
    dense <- dense_count(design)
    sparse <- length(data$centre) + 1 + seq_len(design$sparse$columns)
    means <- model$columns$mean[design$order[seq_along(design$order) > dense]]
    root[1, sparse] <- root[1, sparse] - root[1, 1] * means
    responses <- 1 + dense + seq_along(model$levels)
    columns <- c(1 + seq_len(dense), sparse)[order(design$order)]
    root <- triangularise(root[, c(1, columns, responses)])
  }
  list(root = root, total_weight = found$gram[1, 1], device = found$device, upload = found$upload)
}

#' A data list whose dense columns are the design's and then the responses
#'
#' @inheritParams sample_glm
#' @noRd
joined_data <- function(model, inputs) {
  y <- inputs$response$y
  if (!is.null(inputs$offset)) y <- y - inputs$offset
  design <- inputs$design
  dense <- seq_len(dense_count(design))
  # Kept in the list, so that the joined matrix outlives its handle.
  joined <- if (!is.null(design$device_matrix)) cbind(design$device_matrix, y)
  list(
    rows = design$rows, dense = if (is.null(joined)) c(design$dense, list(y)), joined = joined,
    device_dense = if (!is.null(joined)) matrix_handle(joined), sparse = design$sparse,
    centre = c(model$columns$mean[design$order[dense]], model$response_mean),
    family = "gaussian_identity", y = numeric(design$rows), weights = inputs$response$weights
  )
}

sparse_as_matrix <- function(sparse, rows) {
  Matrix::sparseMatrix(
    i = sparse$row, p = sparse$start, x = sparse$value %||% rep(1, length(sparse$row)),
    dims = c(rows, sparse$columns), index1 = FALSE
  )
}

#' Add the sparse columns to the cross product of the intercept and the dense ones
#'
#' @param gram A matrix.
#' @param data A result of `joined_data()`.
#' @noRd
border_gram <- function(gram, data) {
  if (is.null(data$sparse)) {
    return(gram)
  }
  sparse <- sparse_as_matrix(data$sparse, data$rows)
  weighted <- sparse * (data$weights %||% 1)
  owner <- rep(seq_along(data$dense), vapply(data$dense, NCOL, 0L))
  products <- Map(function(block, centre) {
    centred <- matrix(as.double(block) - rep(centre, each = data$rows), data$rows)
    as.matrix(Matrix::crossprod(weighted, centred))
  }, data$dense, split(data$centre, owner))
  border <- do.call(cbind, c(list(Matrix::colSums(weighted)), products))
  rbind(cbind(gram, t(border)), cbind(border, as.matrix(Matrix::crossprod(weighted, sparse))))
}

#' The Cholesky factor of a cross product, or `NULL` if it would not be accurate
#'
#' @param gram A matrix.
#' @noRd
gram_root <- function(gram) {
  root <- or_null(chol(gram))
  if (is.null(root) || !all(is.finite(root))) {
    return(NULL)
  }
  scaled <- root / rep(sqrt(diag(gram)), each = nrow(root))
  if (rcond(scaled, triangular = TRUE) >= least_gram_conditioning) unname(root)
}

#' The R of a QR factorisation without pivoting, with a diagonal that is not negative
#'
#' @param x A matrix with no more columns than rows.
#' @noRd
triangularise <- function(x) {
  root <- qr.R(qr(x, tol = 0))
  unname(root * ifelse(diag(root) < 0, -1, 1))
}

#' The regression on the columns whose coefficients are not constant
#'
#' @param model The model list, with its priors.
#' @param root,total_weight As `summarise_responses()` gives them.
#' @returns A list: `root` (of those columns and what is left of the responses), `total_weight`,
#'   `free` (a flag per column, the intercept first), `names` (of the free ones), `fixed` (columns x
#'   responses: the constants), `shift` (what centring took from each response) and `priors` (a
#'   table of such matrices for the free columns).
#' @noRd
free_problem <- function(model, root, total_weight) {
  size <- length(model$levels)
  responses <- ncol(root) - size + seq_len(size)
  priors <- Map(function(intercept, slopes) {
    rbind(matrix(intercept, ncol = size), matrix(slopes, ncol = size))
  }, model$priors$intercept, model$priors$slopes)
  free <- priors$kind[, 1] != "constant"
  fixed <- priors$location * !free
  shift <- model$response_mean
  if (!model$intercept) {
    root[1, -1] <- root[1, -1] + root[1, 1] * c(model$columns$mean - model$columns$centre, shift)
  }
  if (model$intercept && !free[1]) root[1, responses] <- root[1, responses] + root[1, 1] * shift
  x <- root[, (!model$intercept) + seq_along(free), drop = FALSE]
  if (!model$intercept || !all(free)) {
    root <- triangularise(cbind(x[, free, drop = FALSE], root[, responses] - x %*% fixed))
  }
  list(
    root = root, total_weight = total_weight, free = free, fixed = fixed,
    names = c(if (model$intercept) "(Intercept)", model$columns$names)[free],
    shift = shift * (model$intercept && free[1]),
    priors = lapply(priors, function(field) field[free, , drop = FALSE])
  )
}

#' The positions of the columns that depend on earlier ones
#'
#' @param x A matrix.
#' @param tolerance A number: the share of its length that such a column has left.
#' @noRd
dependent_columns <- function(x, tolerance) {
  found <- qr(x, tol = tolerance)
  found$pivot[seq_along(found$pivot) > found$rank]
}

#' Refuse a posterior that does not exist
#'
#' @param problem A result of `free_problem()`.
#' @inheritParams free_problem
#' @noRd
check_multi_normal_exists <- function(problem, model) {
  flat <- which(problem$priors$kind[, 1] == "flat")
  flat_sd <- model$priors$aux$kind[1] == "flat"
  if (model$prior_only && (length(flat) > 0 || flat_sd)) {
    abort("{.code prior_PD = TRUE} cannot sample a flat prior. Use a proper one.", "improper")
  }
  collinear <- problem$names[flat][dependent_columns(problem$root[, flat, drop = FALSE], 1e-10)]
  if (length(collinear) > 0) {
    abort(c(
      "The posterior does not exist: other columns determine {quote_labels(collinear)}.",
      "Drop such columns, or replace the flat prior by a proper one."
    ), "improper")
  }
  if (flat_sd && problem$total_weight <= length(flat) + 1) {
    abort(c(
      "The posterior does not exist: there is too little data for a flat {.arg prior_aux}.",
      "Use a proper one."
    ), "improper")
  }
  if (!model$prior_only) check_residuals_vary(problem, model$levels)
}

#' Refuse residuals of lower rank than the number of rows explains
#'
#' @inheritParams check_multi_normal_exists
#' @param names A character vector: the responses.
#' @noRd
check_residuals_vary <- function(problem, names) {
  free <- seq_along(problem$names)
  y <- problem$root[, length(free) + seq_along(names)]
  design <- qr(problem$root[, free, drop = FALSE], tol = 1e-10)
  residuals <- if (design$rank > 0) qr.resid(design, y) else y
  exact <- colSums(residuals^2) <= 1e-24 * colSums(y^2)
  residuals[, exact] <- 0
  # The draws' correlations could not be told from 1 beyond this.
  dependent <- dependent_columns(residuals, 1e-7)
  spare <- problem$total_weight - design$rank - (length(names) - length(dependent))
  if (length(dependent) == 0 || spare < 1e-6) {
    return(invisible())
  }
  cause <- if (any(exact)) "the predictors fit" else "the predictors and other responses determine"
  if (any(exact)) dependent <- which(exact)
  abort(c(
    paste("The posterior does not exist:", cause, "{quote_labels(names[dependent])} exactly."),
    "The residual covariance would be singular. Drop such responses."
  ), "improper")
}

#' The model list that the C code reads; see src/model/multi_normal/multi_normal.h
#'
#' Its reference point only sets the sampler's coordinates, so any error in it costs time and never
#' changes the posterior.
#'
#' @inheritParams check_multi_normal_exists
#' @param priors A result of `multi_normal_priors()`.
#' @noRd
multi_normal_target <- function(problem, priors) {
  size <- length(problem$shift)
  free <- seq_along(problem$names)
  x <- problem$root[, free, drop = FALSE]
  y <- problem$root[, length(free) + seq_len(size)]
  table <- problem$priors
  shift <- outer(free == 1, problem$shift)
  location <- table$location - shift
  precision <- (table$kind != "flat") / table$scale^2
  constant_sd <- priors$aux$kind[1] == "constant"
  guess <- guess_sd(y, problem$total_weight, priors$aux)
  sd <- guess
  for (round in 1:3) {
    ridge <- shared_ridge(x, y, location, precision * rep(sd^2, each = length(free)))
    left <- max(problem$total_weight - length(free) + ridge$prior_share, 0)
    factor <- reference_factor(ridge$residuals, left, guess)
    if (constant_sd) factor <- factor * rep(guess / sqrt(colSums(factor^2)), each = size)
    sd <- sqrt(colSums(factor^2))
  }
  follow <- ridge$prior_share < 0.1 * length(free) && left > 0
  list(
    columns = length(free), responses = size, total_weight = problem$total_weight,
    coefficients = ridge$coefficients + shift, basis = ridge$basis, residuals = ridge$residuals,
    factor = factor, freedom = left + size + 1, follow = follow,
    separate = constant_sd || left < size + 3, search = constant_sd || ridge$prior_share > 1,
    prior_coefficients = table, prior_sd = priors$aux, regularization = priors$regularization
  )
}

#' Rough standard deviations, from the data if there is enough of it and otherwise from their prior
#'
#' @param y The responses' columns of a root.
#' @param total_weight A number.
#' @param prior A prior table.
#' @noRd
guess_sd <- function(y, total_weight, prior) {
  if (prior$kind[1] == "constant") {
    return(prior$location)
  }
  squares <- colSums(y^2)
  typical <- pmax(prior$location, prior$scale / pmax(1, prior$df * (prior$kind == "inv_gamma")))
  ifelse(total_weight > 1 & squares > 0, sqrt(squares / total_weight), typical)
}

#' Ridge regression with one penalty for all responses
#'
#' @param x,y The columns' and the responses' parts of a root.
#' @param location,penalty Matrices of columns x responses. The penalties' geometric mean is used.
#' @returns `list(coefficients, residuals, basis, prior_share)`, where the last is how many of the
#'   coefficients of a response the penalty determines.
#' @noRd
shared_ridge <- function(x, y, location, penalty) {
  size <- ncol(x)
  if (size == 0) {
    return(list(coefficients = location, residuals = y, basis = x[0, ], prior_share = 0))
  }
  free <- seq_len(size)
  weight <- exp(rowMeans(log(penalty)) / 2)
  root <- triangularise(rbind(cbind(x, y), cbind(diag(weight, size), weight * location)))
  inverse <- backsolve(root, diag(size), size)
  coefficients <- backsolve(root, root[free, -free, drop = FALSE], size)
  list(
    coefficients = coefficients, residuals = y - x %*% coefficients,
    basis = rbind(inverse, x[free, , drop = FALSE] %*% inverse),
    prior_share = sum((weight * inverse)^2)
  )
}

#' The factor of a covariance estimate, with uncorrelated rows added where the data has too few
#'
#' @param residuals A matrix whose cross product is the residuals'.
#' @param left A number: their degrees of freedom.
#' @param guess Numbers: standard deviations.
#' @noRd
reference_factor <- function(residuals, left, guess) {
  added <- max(ncol(residuals) + 1 - left, 0)
  if (added == 0 && length(dependent_columns(residuals, 1e-7)) > 0) added <- 1
  triangularise(rbind(residuals, diag(sqrt(added) * guess))) / sqrt(left + added)
}
