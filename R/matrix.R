#' Matrices that stay on a device
#'
#' `device_matrix()` copies a matrix to a device, and `as.matrix()` brings it back. In between, base
#' R's verbs work on it and give base R's results, so a whole computation can stay on the device.
#' Ordinary matrices and vectors may be mixed in; they are uploaded each time that they are used.
#'
#' A result that base R gives as a matrix is a device matrix. One that base R gives as a vector,
#' such as `sum(x)`, `colSums(x)`, `diag(x)` or `x[, 1]`, is an ordinary vector. Work is queued, and
#' R waits only when it reads a value; see [device_wait()] and [device_counters()].
#'
#' The verbs are described under [device_elementwise], [device_reductions], [device_indexing],
#' [device_diagonals] and [device_sparse_matrix], and all together in
#' `vignette("device-matrices", package = "clbayes")`.
#'
#' Other functions need `as.matrix(x)`. A few, such as `c(1, x)`, give a wrong kind of result
#' without it: see [device_host_verbs].
#'
#' Elements are stored as doubles, or as floats in [single precision][device_single_precision].
#' Integer and logical matrices come back with their type, but arithmetic on them gives doubles.
#'
#' The memory is freed once the object is no longer used, with no need to call [gc()]. It belongs to
#' one R process: a device matrix that went through [saveRDS()] or to another process gives an error
#' when it is used. Save or send `as.matrix(x)`.
#'
#' @param x A numeric or logical matrix; a vector, which becomes one column; a data frame of such
#'   columns; a matrix of the Matrix package, which stays sparse if it is; or a device matrix, which
#'   is moved if `device` names another place or precision.
#' @param device A device, as in [opencl()]; or `NULL` for the default of [set_device()]. `"auto"`
#'   takes the best GPU if there is one, and otherwise the CPU. If that GPU cannot take the matrix,
#'   the CPU does, with a warning.
#' @returns An S4 object of class `device_matrix`. Its slots are not part of the interface.
#' @seealso [device_rnorm()] makes a matrix on the device, and [cl_kernel()] runs your own code.
#' @examples
#' x <- device_matrix(matrix(1:6, 2), device = cpu())
#' x
#' sum(exp(-x^2 / 2) * c(0.5, 2))
#' as.matrix(t(x) + 1)
#' @aliases show,device_matrix-method
#' @export
device_matrix <- function(x, device = NULL) {
  if (!is_device_matrix(x)) {
    x <- check_uploadable(x)
    return(with_matrix_device(device, function(device) upload_matrix(x, device)))
  }
  device <- if (is.null(device)) x@device else resolve_device(device, job_cost(Inf), single = TRUE)
  if (same_device(device, x@device) && device$threads == x@device$threads) {
    return(x)
  }
  moved <- upload_matrix(if (is_device_sparse(x)) as_host_sparse(x) else as.matrix(x), device)
  attr(moved, "structure") <- x@structure
  moved
}

#' Make new matrices, on the CPU if the GPU that `"auto"` takes for them fails
#'
#' @inheritParams resolve_device
#' @inheritParams job_cost
#' @param make A function of a concrete device.
#' @returns The value of `make`.
#' @noRd
with_matrix_device <- function(device, make, flops = Inf) {
  found <- resolve_device(device, job_cost(flops), single = TRUE)
  # A device that "auto" took earlier holds the other operands, so it stands.
  if (is.list(device)) make(found) else with_device_fallback(found, make)
}

#' @param x Any object.
#' @returns A numeric or logical matrix or vector, or a sparse matrix of the Matrix package.
#' @noRd
check_uploadable <- function(x) {
  if (isS4(x) && inherits(x, "Matrix")) {
    return(if (inherits(x, "sparseMatrix")) x else as.matrix(x))
  }
  if (is.data.frame(x)) {
    usable <- vapply(x, function(column) is.numeric(column) || is.logical(column), NA)
    if (!all(usable)) {
      abort("A device matrix holds numbers, but {.val {names(x)[!usable]}} {?is/are} not numeric.")
    }
    x[] <- lapply(x, plain_numbers)
    return(as.matrix(x))
  }
  if (!(is.numeric(x) || is.logical(x)) || length(dim(x)) > 2) {
    abort("Device matrices work with numeric or logical matrices and vectors, not {describe(x)}.")
  }
  plain_numbers(x)
}

# The bits of a classed number, such as bit64's, need not be its value.
plain_numbers <- function(x) {
  if (!is.object(x) || !is.double(x)) {
    return(x)
  }
  kept <- intersect(c("dim", "dimnames", "names"), names(attributes(x)))
  `attributes<-`(as.double(x), attributes(x)[kept])
}

#' Copy an ordinary matrix or vector to a device
#'
#' @param x Anything that `check_uploadable()` accepts.
#' @param device A concrete `clbayes_device`.
#' @returns A device matrix.
#' @noRd
upload_matrix <- function(x, device) {
  x <- check_uploadable(x)
  if (isS4(x) && inherits(x, "sparseMatrix")) {
    return(upload_sparse(x, device))
  }
  if (!is.matrix(x) && length(x) > .Machine$integer.max) {
    abort("A column has at most {(.Machine$integer.max)} rows. Give the vector a {.fn dim}.")
  }
  shape <- if (is.matrix(x)) unname(dim(x)) else c(length(x), 1L)
  values <- if (is.double(x)) x else as.double(x)
  type <- check_precision(values, device, typeof(x))
  handle <- .Call(ffi_matrix_upload, values, shape, device_placement(device))
  labels <- if (is.matrix(x)) dimnames(x) else list(names(x), NULL)
  wrap_node(handle, shape, device, labels, type = type)
}

#' @export
as.matrix.device_matrix <- function(x, ...) {
  values <- as.vector.device_matrix(x)
  dim(values) <- x@shape
  dimnames(values) <- dimnames(x)
  values
}

#' @export
as.vector.device_matrix <- function(x, mode = "any") {
  as.vector(.Call(ffi_matrix_download, matrix_handle(x)), x@type) |> as.vector(mode)
}

#' @export
as.double.device_matrix <- function(x, ...) .Call(ffi_matrix_download, matrix_handle(x))

#' @export
as.integer.device_matrix <- function(x, ...) as.vector.device_matrix(x, "integer")

#' @export
as.logical.device_matrix <- function(x, ...) as.vector.device_matrix(x, "logical")

#' @export
as.array.device_matrix <- function(x, ...) as.matrix(x)

#' @export
as.data.frame.device_matrix <- function(x, row.names = NULL, optional = FALSE, ...) {
  as.data.frame(as.matrix(x), row.names = row.names, optional = optional, ...)
}

host_value <- function(x) if (is_device_matrix(x)) as.matrix(x) else x

#' @export
dim.device_matrix <- function(x) x@shape

#' @export
length.device_matrix <- function(x) prod(x@shape)

#' @export
dimnames.device_matrix <- function(x) if (length(x@labels) > 0) x@labels

#' @export
`dimnames<-.device_matrix` <- function(x, value) {
  if (!is.null(value) && (!is.list(value) || length(value) > 2)) {
    abort("The dimnames must be NULL or a list of two, not {describe(value)}.")
  }
  labels <- lapply(c(value, list(NULL, NULL))[1:2], function(names) {
    if (length(names) > 0) as.character(names)
  })
  wrong <- which(lengths(labels) > 0 & lengths(labels) != x@shape)[1]
  if (!is.na(wrong)) {
    abort("There are {length(labels[[wrong]])} names for dimension {wrong} of {shape_text(x)}.")
  }
  attr(x, "labels") <- if (identical(labels, list(NULL, NULL))) list() else labels
  x
}

#' @export
`dim<-.device_matrix` <- function(x, value) {
  if (is.null(value)) {
    return(as.vector(x))
  }
  if (!is_index_pair(value) || prod(value) != length(x)) {
    abort("The new dimensions of {shape_text(x)} must be two counts with the same product.")
  }
  shape <- as.integer(value)
  wrap_node(.Call(ffi_matrix_lazy, "recycle", shape, list(x@node)), shape, x@device, type = x@type)
}

#' @export
t.device_matrix <- function(x) {
  shape <- x@shape[2:1]
  if (is_device_sparse(x)) {
    return(new_device_sparse(rev(x@compressed), shape, x@device, rev(x@labels), x@type))
  }
  node <- if (x@structure == "symmetric") x@node else .Call(ffi_matrix_untransposed, x@node)
  node <- node %||% .Call(ffi_matrix_lazy, "t", shape, list(x@node))
  wrap_node(node, shape, x@device, rev(x@labels), flip_structure(x@structure), x@type)
}

format_shape <- function(x) paste(dim(x), collapse = " x ")

shape_text <- function(x) paste("a", format_shape(x), "matrix")

#' @export
print.device_matrix <- function(x, ...) {
  kind <- if (is_device_sparse(x)) "device_sparse_matrix" else "device_matrix"
  cat(sprintf("<%s> %d x %d %s on %s\n", kind, nrow(x), ncol(x), x@type, format(x@device)))
  tryCatch(
    if (is_device_sparse(x)) {
      cat(sprintf("Stored entries: %.0f\n", .Call(ffi_sparse_entries, x@compressed[[1]])))
    } else {
      print_corner(x, ...)
    },
    clbayes_bad_input = function(error) cat(conditionMessage(error), "\n", sep = "")
  )
  invisible(x)
}

print_corner <- function(x, ...) {
  shown <- pmin(x@shape, c(10L, 6L))
  print(as.matrix(x[seq_len(shown[1]), seq_len(shown[2]), drop = FALSE]), ...)
  hidden <- x@shape - shown
  more <- sprintf("%d more %s%s", hidden, c("row", "column"), ifelse(hidden == 1, "", "s"))
  if (any(hidden > 0)) cat("... with ", paste(more[hidden > 0], collapse = " and "), "\n", sep = "")
}

#' @exportMethod show
setMethod("show", "device_matrix", function(object) print.device_matrix(object))
