#' @export
cbind.device_matrix <- function(..., deparse.level = 1) {
  if (missing(deparse.level)) deparse.level <- callers_deparse_level(parent.frame())
  bind_matrices(name_parts(list(...), substitute(list(...)), deparse.level), 2L)
}

#' @export
rbind.device_matrix <- function(..., deparse.level = 1) {
  if (missing(deparse.level)) deparse.level <- callers_deparse_level(parent.frame())
  bind_matrices(name_parts(list(...), substitute(list(...)), deparse.level), 1L)
}

# R 4.2 does not pass `deparse.level` on, but calls the method from the frame of cbind() itself.
callers_deparse_level <- function(frame) get0("deparse.level", frame, inherits = FALSE) %||% 1

#' Name the arguments of `cbind()` as base R does
#'
#' @param parts A list of the arguments.
#' @param call The call `list(...)` that gave them.
#' @param level 0, 1 or 2: `deparse.level`.
#' @returns `parts`, with a name or `""` for each.
#' @noRd
name_parts <- function(parts, call, level) {
  check_count(level, 0, 2, arg = "deparse.level")
  written <- vapply(as.list(call)[-1], function(code) {
    if (level == 2 || (level == 1 && is.symbol(code))) deparse(code, nlines = 1) else ""
  }, "")
  given <- names(parts) %||% character(length(parts))
  stats::setNames(parts, ifelse(nzchar(given), given, written))
}

#' Bind matrices and vectors
#'
#' @param parts A named list with at least one device matrix.
#' @param along 1 to stack rows, 2 for columns.
#' @returns A device matrix.
#' @noRd
bind_matrices <- function(parts, along) {
  device <- common_device(parts)
  across <- 3L - along
  parts <- lapply(parts, function(x) {
    if (is_device_matrix(x)) x else check_uploadable(x %||% logical())
  })
  extents <- unique(unlist(lapply(parts, function(x) if (length(dim(x)) == 2) dim(x)[across])))
  if (length(extents) > 1) {
    abort("The number of {c('rows', 'columns')[across]} of the matrices must match: {extents}.")
  }
  parts <- Filter(function(x) length(dim(x)) == 2 || length(x) > 0 || extents == 0, parts)
  labels <- bound_dimnames(parts, along, extents)
  parts <- lapply(parts, function(x) {
    if (length(dim(x)) != 2) x <- vector_as_slice(x, along, extents)
    if (is_device_matrix(x)) x else upload_matrix(x, device)
  })
  sizes <- vapply(parts, function(x) dim(x)[along], 0, USE.NAMES = FALSE)
  if (sum(sizes) > .Machine$integer.max) abort("The result would have too many rows or columns.")
  pieces <- Map(function(x, size, first) {
    axes <- list(list(count = size, first = first), list(count = extents, first = 0))
    list(rows = axes[[along]], columns = axes[[across]], values = matrix_handle(x))
  }, parts, sizes, cumsum(sizes) - sizes)
  shape <- as.integer(c(sum(sizes), extents)[c(along, across)])
  handle <- .Call(ffi_matrix_assemble, pieces[[1]]$values, shape, pieces)
  new_device_matrix(handle, device, labels, type = common_type(parts))
}

#' @param x A vector.
#' @param along,extent The direction of binding, and the size of the other dimension.
#' @returns An ordinary matrix of one row or column.
#' @noRd
vector_as_slice <- function(x, along, extent) {
  if (extent > 0 && extent %% length(x) != 0) {
    warn("The size {extent} is not a multiple of vector length {length(x)}.", "recycling")
  }
  array(rep_len(x, extent), c(1L, extent)[c(along, 3L - along)])
}

bound_dimnames <- function(parts, along, extent) {
  is_vector <- vapply(parts, function(x) length(dim(x)) != 2, NA)
  joined <- unlist(Map(function(x, name, alone) {
    if (alone) name else dimnames(x)[[along]] %||% character(dim(x)[along])
  }, parts, names(parts), is_vector), use.names = FALSE)
  shared <- c(
    lapply(parts[!is_vector], function(x) dimnames(x)[[3L - along]]),
    lapply(parts[is_vector], function(x) if (length(x) == extent) names(x))
  )
  list(if (any(nzchar(joined))) joined, Find(Negate(is.null), shared))[c(along, 3L - along)]
}
