# This file's name sorts first, so that the classes exist before their methods.

# A device matrix is a value: nothing changes what it means. Its `node` holds the elements, or says
# how to compute them (src/r/matrix_lazy.c). `type` is what as.matrix() gives: the elements are
# stored as doubles or floats. `structure` is a hint that saves work: both triangles are always
# stored.
#' @import methods
#' @rdname device_matrix
#' @exportClass device_matrix
setClass("device_matrix", representation(
  node = "externalptr", shape = "integer", labels = "list", type = "character",
  structure = "character", device = "ANY"
))

# `compressed` has two handles: the matrix in compressed rows, and its transpose likewise. The
# inherited node is the lazy dense form, which serves the verbs that have no sparse one.
#' @rdname device_sparse_matrix
#' @exportClass device_sparse_matrix
setClass("device_sparse_matrix", representation(compressed = "list"), contains = "device_matrix")
