# The Matrix package has methods for ("ANY", "Matrix"), which would tie with those for
# ("device_matrix", "ANY") and may win. These settle it. The class is only named, because importing
# it would load Matrix, which takes a second, in every session.

#' @name device_sparse_matrix
#' @aliases Ops,device_matrix,Matrix-method Ops,Matrix,device_matrix-method
#'   %*%,device_matrix,Matrix-method %*%,Matrix,device_matrix-method
#'   crossprod,device_matrix,Matrix-method crossprod,Matrix,device_matrix-method
#'   tcrossprod,device_matrix,Matrix-method tcrossprod,Matrix,device_matrix-method
#'   solve,Matrix,device_matrix-method
NULL

invisible(lapply(c("Ops", "%*%", "crossprod", "tcrossprod"), function(generic, where) {
  method <- getMethod(generic, c("device_matrix", "ANY"), where)@.Data
  for (classes in list(c("device_matrix", "Matrix"), c("Matrix", "device_matrix"))) {
    attr(classes, "package") <- c(device_matrix = "clbayes", Matrix = "Matrix")[classes]
    suppressMessages(setMethod(generic, classes, method, where = where))
  }
}, topenv()))

# Matrix's own method would factor `a`, and hand on a factorisation that no device matrix can use.
suppressMessages(setMethod(
  "solve", structure(c("Matrix", "device_matrix"), package = c("Matrix", "clbayes")),
  function(a, b, ...) solve.device_matrix(a, b, ...)
))
