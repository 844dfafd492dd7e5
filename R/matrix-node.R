#' The elements of a device matrix, or how to compute them
#'
#' A node is an environment, so that all copies of a matrix share the result once it is computed.
#'
#' @param handle The external pointer of a computed matrix, or `NULL`.
#' @param operation A string: `"t"`, or the name of an elementwise operation.
#' @param operands A list of nodes.
#' @returns An environment.
#' @noRd
new_node <- function(handle = NULL, operation = NULL, operands = NULL) {
  node <- new.env(hash = FALSE, parent = emptyenv())
  node$handle <- handle
  node$operation <- operation
  node$operands <- operands
  node
}

#' Compute a node if that is still to do
#'
#' @param node An environment from `new_node()`.
#' @returns Its handle.
#' @noRd
node_handle <- function(node) {
  if (is.null(node$handle)) {
    node$handle <- .Call(ffi_matrix_transpose, node_handle(node$operands[[1]]))
    node$operation <- node$operands <- NULL
  }
  node$handle
}

#' The handle of a device matrix, which is computed first if it is lazy
#'
#' @param x A device matrix.
#' @returns An external pointer for C's `matrix_from_handle()`.
#' @noRd
matrix_handle <- function(x) node_handle(x@node)

#' A device matrix as an operand that may stay transposed
#'
#' @param x A device matrix.
#' @returns A list: `x` is the matrix in `handle`, or its transpose if the flag `transposed` is set.
#'   The string `structure` describes the stored matrix.
#' @noRd
matrix_operand <- function(x) {
  if (identical(x@node$operation, "t")) {
    handle <- node_handle(x@node$operands[[1]])
    return(list(handle = handle, transposed = TRUE, structure = flip_structure(x@structure)))
  }
  list(handle = matrix_handle(x), transposed = FALSE, structure = x@structure)
}

flip_structure <- function(structure) {
  switch(structure, upper = "lower", lower = "upper", structure)
}

#' Wrap a handle that C has filled
#'
#' @param handle An external pointer from C's `new_matrix_handle()`.
#' @param device The `clbayes_device` that holds it.
#' @param dimnames `NULL` or a list of two.
#' @param structure `"general"`, `"upper"`, `"lower"` or `"symmetric"`.
#' @param type `"double"`, `"integer"` or `"logical"`.
#' @returns A device matrix.
#' @noRd
new_device_matrix <- function(handle, device, dimnames = NULL, structure = "general",
                              type = "double") {
  wrap_node(new_node(handle), .Call(ffi_matrix_dim, handle), device, dimnames, structure, type)
}

#' Wrap a node, without the cost of `new()`
#'
#' @inheritParams new_device_matrix
#' @param node An environment from `new_node()`.
#' @param shape Two integers.
#' @param class A string.
#' @noRd
wrap_node <- function(node, shape, device, dimnames = NULL, structure = "general",
                      type = "double", class = "device_matrix") {
  x <- state[[class]] %||% (state[[class]] <- new(class))
  if (is.null(dimnames[[1]]) && is.null(dimnames[[2]]) && is.null(names(dimnames))) {
    dimnames <- list()
  }
  attr(x, "node") <- node
  attr(x, "shape") <- shape
  attr(x, "labels") <- dimnames
  attr(x, "type") <- type
  attr(x, "structure") <- structure
  attr(x, "device") <- device
  x
}

is_device_matrix <- function(x) isS4(x) && inherits(x, "device_matrix")

is_device_sparse <- function(x) isS4(x) && inherits(x, "device_sparse_matrix")

#' The one device that holds the device matrices among some operands
#'
#' @param operands A list with at least one device matrix.
#' @returns A `clbayes_device`.
#' @noRd
common_device <- function(operands) {
  device <- NULL
  for (x in operands) {
    if (!is_device_matrix(x)) next
    device <- device %||% x@device
    if (!same_device(device, x@device)) {
      abort(c(
        "The operands are on different devices: {format(device)} and {format(x@device)}.",
        "Move one with {.code device_matrix(x, device)}."
      ))
    }
  }
  device
}

same_device <- function(a, b) {
  identical(a, b) || (a$kind == b$kind && (a$kind == "cpu" || all(a$ids == b$ids)))
}

#' Bring operands to one device
#'
#' @param ... Device matrices (at least one), matrices and vectors. A vector becomes a column.
#' @returns A list of device matrices.
#' @noRd
on_one_device <- function(...) {
  operands <- list(...)
  device <- common_device(operands)
  lapply(operands, function(x) if (is_device_matrix(x)) x else upload_matrix(x, device))
}
