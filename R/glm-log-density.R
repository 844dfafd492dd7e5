#' The log likelihood of a regression, and its gradient
#'
#' One pass over `x` gives the log likelihood, with all its constants, and its derivatives. Use it
#' to build your own model for [fit_density()] or [optim()]. `x` and a continuous `y` can be
#' parameters too.
#'
#' The linear predictor is `offset + intercept + x %*% beta`. Where the likelihood is zero, such as
#' at `aux = 0` or at a predictor that is not positive under the inverse link, the value is `-Inf`
#' and the gradient is `NaN`. A negative `aux` and cutpoints that decrease are errors.
#'
#' @param x The predictors, without a column for the intercept: a numeric matrix, a sparse matrix of
#'   the Matrix package, or a [device_matrix()], which is used where it is.
#' @param y The response, in any form that [fit_glm()] takes. For [ordered_logistic()] and
#'   [categorical()] it is a factor, or class numbers from 1.
#' @param family A family: see [families].
#' @param intercept A number, or one for each row. For `categorical()`, a number for each level but
#'   the first.
#' @param beta A number for each column of `x`. For `categorical()`, a matrix with a row for each
#'   column of `x` and a column for each level but the first.
#' @param aux The family's further parameters, in the order of the table in [families], or the
#'   increasing cutpoints. Leave it out if there is none.
#' @param wrt The derivatives wanted: any of `"intercept"`, `"beta"`, `"aux"`, `"x"` and, for a
#'   continuous response, `"y"`.
#' @param device Where to compute: see [cpu()]. By default, where a device matrix `x` is, and
#'   otherwise the default device.
#' @param weights `NULL`, or a number for each row that multiplies its log likelihood.
#' @param offset `NULL`, or a number for each row.
#' @returns A list of `value`, a number, and `gradient`, a list named by `wrt`. Each derivative has
#'   the shape of its argument. That by a dense device matrix is a device matrix, and that by a
#'   sparse matrix is a `dgCMatrix` of the derivatives by its stored entries.
#' @examples
#' x <- as.matrix(mtcars[c("wt", "qsec")])
#' glm_log_density(x, mtcars$am, binomial(), intercept = 1, beta = c(-2, 0.3), device = cpu())
#'
#' found <- glm_log_density(x, mtcars$mpg, gaussian(), 20, c(-5, 1), 2.5, "y", cpu())
#' all.equal(found$value, sum(dnorm(mtcars$mpg, 20 + x %*% c(-5, 1), 2.5, log = TRUE)))
#' @export
glm_log_density <- function(x, y, family = gaussian(), intercept = 0, beta = double(), aux = NULL,
                            wrt = c("intercept", "beta", "aux"), device = NULL, weights = NULL,
                            offset = NULL) {
  family <- resolve_family(called_family(family, substitute(family), parent.frame()))
  if (family$support == "vectors") {
    abort("For several responses, use {.fn multi_normal_log_density}.")
  }
  check_wrt(wrt, family)
  design <- matrix_design(x, "x", single = TRUE)
  if (missing(intercept) && family$support == "classes") intercept <- NULL
  given <- density_parameters(intercept, beta, aux, family, design)
  data <- density_data(design, y, family, given, weights, offset)
  parameters <- c(rbind(if (given$by_row) 0 else given$intercept, given$beta), given$aux)
  with_rows <- any(c("x", "y") %in% wrt) || (given$by_row && "intercept" %in% wrt)
  cost <- job_cost(pass_flops(data), pass_bytes(data), data = data)
  found <- run_placed(design_device(x, device), cost, single = TRUE, function(device) {
    placement <- device_placement(device)
    c(.Call(ffi_pass_gradient, data, parameters, with_rows, placement), device["threads"])
  })
  # Scanning x costs as much as the pass, so it waits until there is a reason.
  can_hide_na <- !all(vapply(design$dense, is.double, NA))
  if (can_hide_na || !is.finite(found$value) || !all(is.finite(found$gradient))) {
    matrix_moments(design, colnames(x) %||% as.character(seq_len(NCOL(x))), "x", found$threads)
  }
  if (!is.finite(found$value)) found <- c(value = -Inf, lapply(found[-1], `*`, NaN))
  shapes <- list(intercept = intercept, beta = beta, aux = aux, x = x, y = y)
  gradient <- lapply(stats::setNames(nm = as.character(wrt)), function(name) {
    density_derivative(name, found, given, design, shapes[[name]])
  })
  list(value = found$value, gradient = gradient)
}

check_wrt <- function(wrt, family) {
  for (name in wrt) check_choice(name, c("intercept", "beta", "aux", "x", "y"), "wrt")
  if ("y" %in% wrt && !family$support %in% c("real", "positive")) {
    abort("A {family$family} response is discrete, so there is no derivative by {.arg y}.")
  }
}

on_host <- function(x) if (isS4(x)) as.matrix(x) else x

#' One parameter's numbers
#'
#' @param x What the user gave.
#' @param lengths The numbers of values allowed.
#' @param arg,meaning Strings for the message.
#' @returns Doubles.
#' @noRd
parameter_values <- function(x, lengths, arg, meaning) {
  x <- on_host(x) %||% double()
  if (!is.numeric(x) || !length(x) %in% lengths) {
    abort("{.arg {arg}} must be {meaning}, not {describe(x)}.")
  }
  if (anyNA(x)) abort("{.arg {arg}} is missing in place {which(is.na(x))[1]}.")
  as.double(x)
}

#' Check the parameters against the design and each other
#'
#' @inheritParams glm_log_density
#' @param design A result of `matrix_design()`.
#' @returns A list: the doubles `intercept` and `aux`, the matrix `beta` with a column for each
#'   predictor, the number `classes`, and the flag `by_row` if there is an intercept for each row.
#' @noRd
density_parameters <- function(intercept, beta, aux, family, design) {
  columns <- length(design$order)
  beta <- on_host(beta)
  predictors <- 1
  meaning <- sprintf("%.0f number(s), one for each column of `x`", columns)
  if (family$support == "classes") {
    predictors <- max(1, if (is.matrix(beta)) ncol(beta) else length(intercept))
    meaning <- sprintf("a matrix of %.0f row(s) and a column for each level but the first", columns)
    intercept <- parameter_values(
      intercept %||% double(predictors), predictors, "intercept", "one number a column of `beta`"
    )
  } else {
    intercept <- parameter_values(
      intercept %||% 0, c(1, design$rows), "intercept", "one number, or one for each row"
    )
  }
  beta <- matrix(parameter_values(beta, columns * predictors, "beta", meaning), columns, predictors)
  aux <- density_auxiliaries(aux, family)
  list(
    intercept = intercept, beta = beta, aux = aux, by_row = length(intercept) > predictors,
    classes = switch(family$support, classes = predictors + 1, ordered = length(aux) + 1, 0)
  )
}

density_auxiliaries <- function(aux, family) {
  if (family$support == "ordered") {
    aux <- parameter_values(aux, max(1, length(on_host(aux))), "aux", "the cutpoints")
    if (is.unsorted(aux)) abort("The cutpoints in {.arg aux} must increase.")
    return(aux)
  }
  names <- family$aux_name
  meaning <- switch(min(length(names), 2) + 1,
    paste("left out in the", family$family, "family"),
    paste0("one number, `", names, "`"),
    paste0("a number for each of ", toString(paste0("`", names, "`")))
  )
  if (length(names) > 1 && !is.null(names(aux)) && !identical(names(aux), names)) {
    abort("{.arg aux} must hold {.var {names}} in that order, not {.var {names(aux)}}.")
  }
  aux <- parameter_values(aux, length(names), "aux", meaning)
  for (k in which(aux < 0)) {
    abort("{.arg aux} is {.var {names[k]}}, which must be positive, not {aux[k]}.")
  }
  aux
}

#' The data list of one evaluation
#'
#' @inheritParams density_parameters
#' @param given A result of `density_parameters()`.
#' @noRd
density_data <- function(design, y, family, given, weights, offset) {
  y <- on_host(y)
  if (NROW(y) != design$rows) {
    abort("{.arg y} has {NROW(y)} value{?s}, but {.arg x} has {design$rows} row{?s}.")
  }
  numbered <- given$classes > 0 && is.numeric(y) && isTRUE(min(y) >= 1)
  levels <- if (numbered) as.character(seq_len(given$classes))
  response <- encode_response(y, family, on_host(weights), levels = levels)
  if (response$classes != given$classes) {
    abort("{.arg y} has {response$classes} levels, but the parameters are for {given$classes}.")
  }
  if (!is.null(offset)) {
    offset <- parameter_values(offset, design$rows, "offset", "one number for each row")
    row_refuser("offset", NULL)(is.infinite(offset), offset, "must be finite")
  }
  list(
    rows = design$rows, dense = design$dense, sparse = design$sparse,
    device_dense = if (!is.null(design$device_matrix)) matrix_handle(design$device_matrix),
    centre = double(if (is.null(design$sparse)) length(design$order) else 0),
    family = family$key, classes = given$classes, y = response$y, trials = response$trials,
    weights = response$weights,
    offset = if (given$by_row) given$intercept + (offset %||% 0) else offset
  )
}

#' One element of the gradient
#'
#' @inheritParams density_data
#' @param name A string from `wrt`.
#' @param found The result of the pass.
#' @param like The argument as the user gave it.
#' @noRd
density_derivative <- function(name, found, given, design, like) {
  if (name == "x") {
    return(derivative_by_x(found$d_eta, given$beta, design, like))
  }
  used <- seq_len(length(given$beta) + ncol(given$beta))
  by_coefficient <- matrix(found$gradient[used], ncol = ncol(given$beta))
  values <- c(switch(name,
    intercept = if (given$by_row) found$d_eta else by_coefficient[1, ],
    beta = by_coefficient[-1, ],
    aux = found$gradient[-used],
    y = found$d_y
  ))
  if (is.null(dim(like))) {
    return(stats::setNames(values, names(like)))
  }
  array(values, dim(like), dimnames(like))
}

derivative_by_x <- function(d_eta, beta, design, x) {
  if (!is.null(design$device_matrix)) {
    return(device_matrix(d_eta, x@device) %*% t(beta))
  }
  if (!is.null(design$sparse)) {
    x <- plain_design(x)
    column <- rep.int(seq_len(ncol(x)), diff(x@p))
    x@x <- rowSums(d_eta[x@i + 1, , drop = FALSE] * beta[column, , drop = FALSE])
    x@factors <- list()
    return(x)
  }
  derivative <- tcrossprod(d_eta, beta)
  dim(derivative) <- dim(x)
  dimnames(derivative) <- dimnames(x)
  derivative
}
