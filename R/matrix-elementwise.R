#' Elementwise operations on device matrices
#'
#' These work on a [device_matrix()] as they do on an ordinary matrix, `NA` and `NaN` included:
#' * the operators `+`, `-`, `*`, `/`, `^`, `%%`, `%/%`, the comparisons, `&`, `|` and `!`;
#' * the functions of the [Math] group, such as `exp()`, `log()`, `round()` and `lgamma()`;
#' * `is.na()`, `is.nan()`, `is.finite()` and `is.infinite()`;
#' * `plogis()`, and `ifelse()` whose test is a device matrix.
#'
#' They are lazy. An expression is computed when its value is needed, by one generated kernel with
#' no temporary matrices; if it ends in one of the [device_reductions], no matrix is stored at all.
#' Building a kernel takes a fraction of a second. It is then cached, and serves all sizes and all
#' values of the scalars. A very long expression, or one that would keep many large matrices in
#' memory, is computed in parts.
#'
#' Scalars and vectors are recycled down the columns. Three things differ from base R:
#' * A device matrix with one column, or with one element, is recycled too, since a device has no
#'   vectors: `x * (x %*% b)` scales the rows of `x`.
#' * There is no "NaNs produced" warning, because nothing is computed at the time of the call.
#' * Arithmetic on integers gives doubles.
#'
#' `cumsum()` and its kin give ordinary vectors, and are computed on the host.
#'
#' @param test,q A device matrix.
#' @param yes,no,location,scale Device matrices, matrices, vectors or numbers.
#' @param lower.tail,log.p Flags, as in [stats::plogis()].
#' @returns A device matrix.
#' @examples
#' x <- device_matrix(matrix(c(-2, 0, 1, NA), 2), device = cpu())
#' as.matrix(ifelse(x > 0, log1p(x), 0))
#' as.matrix(plogis(x * c(1, 10)))
#' @name device_elementwise
#' @aliases Ops,device_matrix,ANY-method Ops,ANY,device_matrix-method
#'   Ops,device_matrix,device_matrix-method Ops,device_matrix,missing-method
#'   Math,device_matrix-method Math2,device_matrix-method log,device_matrix-method
NULL

#' A lazy elementwise operation
#'
#' @param operation A string from inst/kernels/graph/r_operations.h.
#' @param operands A list of device matrices (at least one), matrices, vectors and numbers.
#' @param type A string: the result's type.
#' @returns A device matrix; or an empty vector if an operand is one, as in base R.
#' @noRd
elementwise <- function(operation, operands, type = "double") {
  .Call(ffi_matrix_elementwise, operation, operands, type) %||%
    mixed_elementwise(operation, operands, type)
}

#' `elementwise()` for operands that need to be uploaded or recycled
#'
#' @inheritParams elementwise
#' @noRd
mixed_elementwise <- function(operation, operands, type) {
  device <- common_device(operands)
  operands <- lapply(operands, function(x) {
    if (is_device_matrix(x)) x else check_uploadable(x %||% logical())
  })
  matrices <- Filter(function(x) length(dim(x)) == 2, operands)
  shape <- common_shape(matrices)
  if (prod(shape) > 0 && any(vapply(operands, length, 0) == 0)) {
    return(vector(type))
  }
  labelled <- Find(function(x) all(dim(x) == shape) && !is.null(dimnames(x)), matrices)
  nodes <- lapply(operands, operand_node, shape, device)
  scalars <- as.double(unlist(Filter(is.double, nodes)))
  type <- check_precision(scalars, device, type)
  node <- .Call(ffi_matrix_lazy, operation, shape, nodes)
  wrap_node(node, shape, device, dimnames(labelled), "general", type)
}

#' @param matrices A list of matrices of any kind.
#' @returns Two integers: the shape that all have, but for device columns, which are recycled.
#' @noRd
common_shape <- function(matrices) {
  widest <- Find(function(x) ncol(x) != 1, matrices) %||%
    Find(function(x) nrow(x) != 1, matrices) %||% matrices[[1]]
  for (x in matrices) {
    recycled <- is_device_matrix(x) && ncol(x) == 1 && nrow(x) %in% c(1, nrow(widest))
    if (!recycled && any(dim(x) != dim(widest))) {
      abort("The operands are non-conformable arrays: {shape_text(widest)} and {shape_text(x)}.")
    }
  }
  as.integer(dim(widest))
}

#' @param x An operand that `common_shape()` has passed.
#' @param shape Two integers.
#' @param device A `clbayes_device`.
#' @returns A number, or a node of that shape.
#' @noRd
operand_node <- function(x, shape, device) {
  if (!is_device_matrix(x)) {
    if (length(x) == 1 && length(dim(x)) < 2) {
      return(as.double(x))
    }
    check_recycling(length(x), prod(shape))
    x <- upload_matrix(x, device)
  }
  if (all(x@shape == shape)) x@node else .Call(ffi_matrix_lazy, "recycle", shape, list(x@node))
}

check_recycling <- function(size, total) {
  if (total > 0 && size > total) {
    abort("A vector of length {size} is non-conformable with a matrix of {total} element{?s}.")
  }
  if (total > 0 && total %% size != 0) {
    warn("longer object length is not a multiple of shorter object length", "recycling")
  }
}

#' A vector as a lazy matrix that repeats it in every row
#'
#' @param values A device matrix with an element for each column of `x`.
#' @param x A device matrix.
#' @returns A device matrix of the shape of `x`.
#' @noRd
across_columns <- function(values, x) {
  wrap_node(.Call(ffi_matrix_lazy, "across", x@shape, list(values@node)), x@shape, x@device)
}

utils::globalVariables(".Generic")

operator_method <- function(e1, e2) {
  type <- switch(.Generic,
    "+" = , "-" = , "*" = , "/" = , "^" = , "%%" = , "%/%" = "double",
    "logical"
  )
  elementwise(.Generic, list(e1, e2), type)
}

#' @exportMethod Ops
setMethod("Ops", c("device_matrix", "device_matrix"), operator_method)
setMethod("Ops", c("device_matrix", "ANY"), operator_method)
setMethod("Ops", c("ANY", "device_matrix"), operator_method)

setMethod("Ops", c("device_matrix", "missing"), function(e1, e2) {
  switch(.Generic,
    "-" = elementwise("negate", list(e1)),
    "+" = elementwise("*", list(e1, 1)),
    abort("{.code {(.Generic)}} needs two operands.")
  )
})

#' @exportMethod Math
setMethod("Math", "device_matrix", function(x) {
  if (startsWith(.Generic, "cum")) callGeneric(as.vector(x)) else elementwise(.Generic, list(x))
})

#' @exportMethod Math2
setMethod("Math2", "device_matrix", function(x, digits) {
  if (missing(digits)) digits <- if (.Generic == "round") 0 else 6
  elementwise(.Generic, list(x, digits))
})

#' @exportMethod log
setMethod("log", "device_matrix", function(x, ...) logarithm(x, ...))

logarithm <- function(x, base) {
  if (missing(base)) {
    return(elementwise("log", list(x)))
  }
  if (is_number(base) && base %in% c(2, 10)) {
    return(elementwise(paste0("log", base), list(x)))
  }
  elementwise("log", list(x)) / log(base)
}

#' @export
`!.device_matrix` <- function(x) elementwise("!", list(x), "logical")

#' @export
is.na.device_matrix <- function(x) elementwise("is.na", list(x), "logical")

#' @export
is.nan.device_matrix <- function(x) elementwise("is.nan", list(x), "logical")

#' @export
is.finite.device_matrix <- function(x) elementwise("is.finite", list(x), "logical")

#' @export
is.infinite.device_matrix <- function(x) elementwise("is.infinite", list(x), "logical")

#' @rdname device_elementwise
#' @exportMethod ifelse
setMethod("ifelse", "device_matrix", function(test, yes, no) {
  if (is.character(yes) || is.character(no)) {
    return(base::ifelse(as.matrix(test), host_value(yes), host_value(no)))
  }
  chosen <- elementwise("ifelse", list(test, yes, no), common_type(list(yes, no)))
  if (!identical(dim(chosen), test@shape)) {
    abort("{.arg yes} and {.arg no} must fit {.arg test}, which is {shape_text(test)}.")
  }
  attr(chosen, "labels") <- test@labels
  chosen
})

#' @rdname device_elementwise
#' @importFrom stats plogis
#' @exportMethod plogis
setMethod("plogis", "device_matrix", function(q, location = 0, scale = 1, lower.tail = TRUE,
                                              log.p = FALSE) {
  if (!missing(location)) q <- q - location
  if (!missing(scale)) q <- q / ifelse(scale <= 0, NaN, scale)
  if (!check_flag(lower.tail)) q <- -q
  elementwise(if (check_flag(log.p)) "log_logistic" else "logistic", list(q))
})
