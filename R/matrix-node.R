#' The handle of a device matrix, which is computed first if it is lazy
#'
#' @param x A device matrix.
#' @returns An external pointer for C's `matrix_from_handle()`.
#' @noRd
matrix_handle <- function(x) .Call(ffi_matrix_force, x@node)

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
  wrap_node(handle, .Call(ffi_matrix_dim, handle), device, dimnames, structure, type)
}

#' Wrap a node, without the cost of `new()`
#'
#' @inheritParams new_device_matrix
#' @param node A handle, which may be lazy.
#' @param shape Two integers.
#' @param class A string.
#' @noRd
wrap_node <- function(node, shape, device, dimnames = NULL, structure = "general",
                      type = "double", class = "device_matrix") {
  x <- state[[class]] %||% (state[[class]] <- new(class))
  if (length(dimnames) == 0 || identical(dimnames, list(NULL, NULL))) dimnames <- list()
  attr(x, "node") <- node
  attr(x, "shape") <- shape
  attr(x, "labels") <- dimnames
  attr(x, "type") <- type
  attr(x, "structure") <- structure
  attr(x, "device") <- device
  x
}

# inherits() takes microseconds on an S4 object, which an elementwise operation cannot spare.
is_device_matrix <- function(x) {
  isS4(x) && (class(x)[[1]] == "device_matrix" || inherits(x, "device_matrix"))
}

is_device_sparse <- function(x) isS4(x) && !is.null(attr(x, "compressed", exact = TRUE))

#' The type that holds the values of all the operands
#'
#' @param operands A list of device matrices and ordinary values.
#' @returns `"logical"`, `"integer"` or `"double"`.
#' @noRd
common_type <- function(operands) {
  types <- vapply(operands, function(x) if (is_device_matrix(x)) x@type else typeof(x), "")
  if (all(types == "logical")) {
    return("logical")
  }
  if (all(types %in% c("logical", "integer"))) "integer" else "double"
}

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
    if (!same_device(device, x@device)) abort_mixed_devices(device, x@device)
  }
  device
}

abort_mixed_devices <- function(a, b) {
  difference <- if (same_hardware(a, b)) "in different precisions" else "on different devices"
  abort(c(
    paste0("The operands are ", difference, ": {format(a)} and {format(b)}."),
    "Move one with {.code device_matrix(x, device)}."
  ))
}

same_hardware <- function(a, b) a$kind == b$kind && (a$kind == "cpu" || all(a$ids == b$ids))

same_device <- function(a, b) {
  identical(a, b) || (same_hardware(a, b) && is_single(a) == is_single(b))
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
