#' Matrices that stay on a device
#'
#' `device_matrix()` copies a matrix to a device, and `as.matrix()` brings it back.
#'
#' @param x A numeric or logical matrix, or a vector, which becomes one column.
#' @param device Where the matrix lives.
#' @returns A `device_matrix`.
#' @examples
#' as.matrix(t(device_matrix(diag(2), cpu())))
#' @export
device_matrix <- function(x, device = NULL) {
  if (is_device_matrix(x) && is.null(device)) {
    return(x)
  }
  upload_matrix(if (is_device_matrix(x)) as.matrix(x) else x, resolve_device(device, Inf))
}

#' Copy an ordinary matrix or vector to a device
#'
#' @param x A numeric or logical matrix or vector.
#' @param device A concrete `clbayes_device`.
#' @returns A device matrix.
#' @noRd
upload_matrix <- function(x, device) {
  if (!(is.numeric(x) || is.logical(x)) || length(dim(x)) > 2) {
    abort("A numeric or logical matrix or vector is needed, not {describe(x)}.")
  }
  if (!is.matrix(x)) x <- as.matrix(x)
  values <- if (is.double(x)) x else as.double(x)
  handle <- .Call(ffi_matrix_upload, values, dim(x), device_placement(device))
  new_device_matrix(handle, device, dimnames(x), type = typeof(x))
}

#' @export
as.matrix.device_matrix <- function(x, ...) {
  values <- .Call(ffi_matrix_download, matrix_handle(x))
  storage.mode(values) <- x@type
  dim(values) <- x@shape
  dimnames(values) <- dimnames(x)
  values
}

#' @export
dim.device_matrix <- function(x) x@shape

#' @export
dimnames.device_matrix <- function(x) if (length(x@labels) > 0) x@labels

#' @export
t.device_matrix <- function(x) {
  node <- if (x@structure == "symmetric") {
    x@node
  } else if (identical(x@node$operation, "t")) {
    x@node$operands[[1]]
  } else {
    new_node(operation = "t", operands = list(x@node))
  }
  wrap_node(node, x@shape[2:1], x@device, rev(dimnames(x)), flip_structure(x@structure), x@type)
}
