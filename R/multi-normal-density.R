#' Multivariate normal log density, with its gradient
#'
#' The sum of the log densities of many rows, with all constants, on a device or the CPU. The
#' gradient for a covariance is carried back through its Cholesky factorisation by
#' [cholesky_adjoint()].
#'
#' @param y A matrix with a row for each observation, or a vector for one.
#' @param mean A vector that all rows share, a single number, or a matrix like `y`. Here and
#'   in `y` a single column, such as `x %*% beta`, can stand for a vector.
#' @param covariance A positive definite matrix, of which the upper triangle is read.
#' @param cholesky Instead of `covariance`, its factor: upper triangular as from [chol()], or lower
#'   triangular as from [gp_exp_quad_cholesky()].
#' @param wrt Which gradients to give: any of `"y"`, `"mean"`, and `"covariance"` or `"cholesky"`.
#'   The default is those of the three arguments that were given.
#' @param device Where to compute. The default is the device of any argument that is a
#'   [device_matrix()], and otherwise that of [set_device()].
#' @returns `list(value, gradient)`, where `gradient` is a list named by `wrt`. Each element has the
#'   shape of its argument, and stays on the device if that is a device matrix. The gradient for
#'   `covariance` is symmetric: a small symmetric change `d` adds `sum(gradient * d)` to the value.
#'   That for `cholesky` is triangular. A diagonal factor could be upper or lower, so its gradient
#'   holds both triangles.
#' @examples
#' y <- matrix(rnorm(20), 10)
#' multi_normal_log_density(y, c(0, 1), diag(2) + 1, wrt = c("mean", "covariance"), device = cpu())
#' @export
multi_normal_log_density <- function(y, mean = 0, covariance = NULL, cholesky = NULL, wrt = NULL,
                                     device = NULL) {
  if (is.null(covariance) == is.null(cholesky)) {
    abort("Give either {.arg covariance} or {.arg cholesky}.")
  }
  wrt <- wrt %||% c("y", "mean", if (is.null(cholesky)) "covariance" else "cholesky")
  if (!is.character(wrt) || !all(wrt %in% c("y", "mean", "covariance", "cholesky"))) {
    abort("{.arg wrt} must hold some of {.val y}, {.val mean}, {.val covariance}, {.val cholesky}.")
  }
  if (is.null(y) || is.null(mean)) abort("{.arg y} and {.arg mean} must be numeric, not NULL.")
  given <- covariance %||% cholesky
  flops <- 5 * NROW(given)^2 * (NROW(given) + NROW(y))
  operands <- operands_on(device, flops, y, mean, given)
  square <- check_square(operands[[3]], if (is.null(cholesky)) "covariance" else "cholesky")
  triangle <- if (is.null(cholesky)) "upper" else triangle_of(square, "cholesky")
  upper <- triangle == "upper"
  lower <- if (is.null(cholesky)) t(chol(square)) else as_lower(if (upper) t(square) else square)
  check_diagonal(lower, nrow(lower), "cholesky")

  residuals <- normal_residuals(operands[[1]], operands[[2]], y, mean, nrow(lower))
  whitened <- substitute_triangle(lower, "lower", residuals)
  normaliser <- sum(log(abs(view_diagonal(lower)))) + nrow(lower) * log(2 * pi) / 2
  value <- -sum(whitened * whitened) / 2 - ncol(whitened) * normaliser
  gradient <- normal_gradients(lower, whitened, wrt, is_one_row(mean, nrow(lower)), length(mean))
  if ("cholesky" %in% wrt) gradient$cholesky <- lower_into(gradient$cholesky, triangle)
  like <- list(y = y, mean = mean, covariance = given, cholesky = given)
  list(value = value, gradient = Map(like_argument, gradient[wrt], like[wrt]))
}

#' `y` minus `mean`, with a column for each observation
#'
#' @param y,mean Device matrices.
#' @param given_y,given_mean What the user gave for them.
#' @param size A count: the covariance's rows.
#' @noRd
normal_residuals <- function(y, mean, given_y, given_mean, size) {
  columns <- if (is_one_row(given_y, size)) y else t(y)
  if (nrow(columns) != size) {
    abort("Each row of {.arg y} has {nrow(columns)} value{?s}, but the covariance is for {size}.")
  }
  shared <- is_one_row(given_mean, size)
  if (if (shared) !length(given_mean) %in% c(1, size) else !identical(dim(t(mean)), dim(columns))) {
    abort(c(
      "{.arg mean} must be one number, {size} of them, or a matrix of {format_shape(t(columns))}.",
      "It is {format_shape(mean)}."
    ))
  }
  columns - if (shared) as.double(as.matrix(given_mean)) else t(mean)
}

is_one_row <- function(x, size) is_plain_vector(x) || (size > 1 && all(dim(x) == c(size, 1)))

#' The gradients of a multivariate normal log density
#'
#' @param lower,whitened Device matrices: the factor, and its inverse times the residuals.
#' @param wrt A character vector.
#' @param shared A flag: do all rows share the mean?
#' @param means A count: the length of a shared mean.
#' @returns A list of device matrices and numeric vectors; `cholesky` is for the lower factor.
#' @noRd
normal_gradients <- function(lower, whitened, wrt, shared, means) {
  gradient <- stats::setNames(list(), character())
  if (length(wrt) == 0) {
    return(gradient)
  }
  pulls <- substitute_triangle(t(lower), "upper", whitened)
  if ("y" %in% wrt) gradient$y <- -t(pulls)
  if ("mean" %in% wrt) {
    gradient$mean <- if (!shared) t(pulls) else if (means == 1) sum(pulls) else rowSums(pulls)
  }
  if (any(c("covariance", "cholesky") %in% wrt)) {
    adjoint <- tcrossprod(pulls, whitened)
    diag(adjoint) <- view_diagonal(adjoint) - ncol(whitened) / view_diagonal(lower)
    gradient$cholesky <- as_lower(adjoint)
  }
  if ("covariance" %in% wrt) gradient$covariance <- lower_adjoint(lower, gradient$cholesky)
  gradient
}

#' A gradient in the form and with the names of its argument
#'
#' @param gradient A device matrix or a numeric vector.
#' @param argument What the user gave.
#' @noRd
like_argument <- function(gradient, argument) {
  if (is_plain_vector(argument)) {
    return(stats::setNames(c(as.matrix(gradient)), names(argument)))
  }
  if (!is_device_matrix(gradient)) {
    gradient <- upload_matrix(gradient, if (is_device_matrix(argument)) argument@device else cpu(1))
  }
  if (nrow(gradient) != nrow(argument)) gradient <- t(gradient)
  gradient <- with_names(gradient, rownames(argument), colnames(argument))
  if (is_device_matrix(argument)) gradient else as.matrix(gradient)
}

#' The lower triangle of a device matrix, with zeros above it
#'
#' @param x A device matrix.
#' @noRd
as_lower <- function(x) {
  if (x@structure == "lower") {
    return(x)
  }
  new_device_matrix(.Call(ffi_copy_view, matrix_view(x, "lower")), x@device, structure = "lower")
}

#' Which triangle a factor is
#'
#' @param x A square device matrix.
#' @param arg A string: the argument's name.
#' @returns `"upper"`, `"lower"`, or `"both"` for a diagonal matrix that is not marked as either.
#' @noRd
triangle_of <- function(x, arg) {
  if (is_triangular(x)) {
    return(x@structure)
  }
  fits <- c(upper = is_lower(t(x)), lower = is_lower(x))
  if (!any(fits)) abort("{.arg {arg}} must be a triangular matrix, with zeros on one side.")
  if (all(fits)) "both" else names(which(fits))
}

is_lower <- function(x) !any(x != as_lower(x), na.rm = TRUE)

#' Put a lower triangle's values in another triangle
#'
#' @param lower A lower triangular device matrix.
#' @param triangle A result of `triangle_of()`.
#' @noRd
lower_into <- function(lower, triangle) {
  switch(triangle,
    lower = lower,
    upper = t(lower),
    both = `diag<-`(lower + t(lower), view_diagonal(lower))
  )
}

#' Carry a gradient back through a Cholesky factorisation
#'
#' The reverse-mode derivative of [chol()]: from a function's gradient for the factor, its gradient
#' for the matrix that was factored. It takes a triangular product and two triangular solves, all on
#' the device.
#'
#' @param factor A Cholesky factor: upper triangular as from [chol()], or lower triangular as from
#'   [gp_exp_quad_cholesky()]. A diagonal matrix counts as upper, unless `adjoint` is lower
#'   triangular.
#' @param adjoint The gradient for `factor`, of which the same triangle is read.
#' @inheritParams multi_normal_log_density
#' @returns The symmetric gradient `g`: a small symmetric change `d` to the matrix adds `sum(g * d)`
#'   to the function. It is a device matrix if `factor` is one.
#' @examples
#' a <- diag(2) + 1
#' r <- chol(a)
#' # The log determinant is 2 * sum(log(diag(r))), and its gradient is the inverse.
#' cholesky_adjoint(r, diag(2 / diag(r)), device = cpu())
#' solve(a)
#' @export
cholesky_adjoint <- function(factor, adjoint, device = NULL) {
  if (is.null(factor) || is.null(adjoint)) abort("Give two matrices, not NULL.")
  operands <- operands_on(device, 5 * NROW(factor)^3, factor, adjoint)
  square <- check_square(operands[[1]], "factor")
  if (!identical(dim(operands[[2]]), dim(square))) {
    abort("{.arg adjoint} must be {format_shape(square)}, not {format_shape(operands[[2]])}.")
  }
  check_diagonal(square, nrow(square), "factor")
  triangle <- triangle_of(square, "factor")
  if (triangle == "upper" || (triangle == "both" && !is_lower(operands[[2]]))) {
    operands <- lapply(operands, t)
  }
  like_argument(lower_adjoint(as_lower(operands[[1]]), as_lower(operands[[2]])), factor)
}

#' The reverse-mode derivative for a lower factor L
#'
#' It is L'^-1 S L^-1 / 2, where S is the symmetric matrix whose lower triangle is that of L' times
#' the adjoint.
#'
#' @param lower,adjoint Lower triangular device matrices.
#' @noRd
lower_adjoint <- function(lower, adjoint) {
  product <- .Call(ffi_multiply, matrix_view(t(lower)), matrix_view(adjoint), "symmetric")
  half <- substitute_triangle(t(lower), "upper", new_device_matrix(product, lower@device))
  whole <- substitute_triangle(t(lower), "upper", t(half))
  (whole + t(whole)) / 4
}
