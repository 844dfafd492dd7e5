# This file's name sorts first, so that the classes exist before their methods.

# A device matrix is a value: nothing changes what it means. Its `node` (matrix-node.R) holds the
# elements, or says how to compute them. `type` is what as.matrix() gives: the elements are stored
# as doubles. `structure` is a hint that saves work: both triangles are always stored.
#' @import methods
#' @rdname device_matrix
#' @exportClass device_matrix
setClass("device_matrix", representation(
  node = "environment", shape = "integer", labels = "list", type = "character",
  structure = "character", device = "ANY"
))

#' @rdname device_matrix
#' @exportClass device_sparse_matrix
setClass("device_sparse_matrix", contains = "device_matrix")
