#' Index, replace and bind device matrices
#'
#' `x[i, j]`, `x[i]`, their replacement forms, `cbind()` and `rbind()` work on a [device_matrix()]
#' as they do on an ordinary matrix, with positive, negative, logical, character and matrix
#' subscripts. So do `dim()`, `dimnames()`, their replacement forms, `length()`, `t()`,
#' `drop()` and `as.vector()`.
#'
#' Where base R drops a dimension, as in `x[, 1]`, the result is an ordinary vector. Give
#' `drop = FALSE` to keep it on the device.
#'
#' Replacement makes a new matrix, so other variables that hold the old one keep their values. Each
#' replacement copies the whole matrix on the device: fill many elements at once. `x[x < 0] <- 0`,
#' with one value and a logical device matrix, is lazy like the [device_elementwise] operations. A
#' subscript beyond the end is an error, where base R would lengthen the matrix into a vector.
#'
#' @param x A device matrix.
#' @returns A device matrix, or an ordinary vector.
#' @examples
#' x <- device_matrix(as.matrix(cars), device = cpu())
#' x[1:3, ]
#' y <- x
#' y[y > 10] <- 10
#' c(max(x), max(y))
#' cbind(one = 1, x)
#' @name device_indexing
NULL

#' The positions that a subscript picks along one dimension
#'
#' @param index A subscript.
#' @param extent A number: the dimension's size.
#' @param labels `NULL` or its names.
#' @param strict A flag: is a position beyond the end an error? If not, it is `NA`.
#' @returns A numeric vector of positions from 1, or `NA`.
#' @noRd
subscript_positions <- function(index, extent, labels = NULL, strict = TRUE) {
  index <- as.vector(if (is.factor(index)) as.integer(index) else index) %||% integer()
  if (is.character(index)) {
    positions <- match(index, labels, incomparables = c(NA, ""))
    if (strict && anyNA(positions)) {
      abort("A subscript is out of bounds: there is no {.val {index[is.na(positions)][1]}}.")
    }
    return(positions)
  }
  if (!is.numeric(index) && !is.logical(index)) {
    abort("A subscript must be numeric, logical or character, not {describe(index)}.")
  }
  reach <- if (is.logical(index)) length(index) else trunc(max(index, 0, na.rm = TRUE))
  if (strict && reach > extent) {
    abort("A subscript is out of bounds: it reaches {reach}, but the size is {extent}.")
  }
  if (is.numeric(index) && min(index, 0, na.rm = TRUE) <= -1 && (reach > 0 || anyNA(index))) {
    abort("Negative subscripts cannot be mixed with positive ones or with NA.")
  }
  seq_len(extent)[index]
}

#' The positions, counted down the columns, that the subscript in `x[index]` picks
#'
#' @inheritParams subscript_positions
#' @param x A device matrix.
#' @noRd
element_positions <- function(x, index, strict) {
  index <- host_value(index)
  if (!is.matrix(index) || ncol(index) != 2 || is.logical(index)) {
    return(subscript_positions(index, length(x), strict = strict))
  }
  if (is.numeric(index)) {
    if (any(index <= -1, na.rm = TRUE)) abort("A matrix subscript cannot have negative values.")
    index <- index[!(trunc(index[, 1]) * trunc(index[, 2])) %in% 0, , drop = FALSE]
  }
  rows <- subscript_positions(index[, 1], nrow(x), rownames(x))
  rows + (subscript_positions(index[, 2], ncol(x), colnames(x)) - 1) * nrow(x)
}

#' Positions as C's `clb_axis`; a run of neighbours needs no upload
#'
#' @param positions A numeric vector from `subscript_positions()`.
#' @returns A list.
#' @noRd
new_axis <- function(positions) {
  count <- length(positions)
  if (count == 0) {
    return(list(count = 0, first = 0))
  }
  rising <- !anyNA(positions) && !is.unsorted(positions, strictly = TRUE)
  if (rising && positions[count] - positions[1] == count - 1) {
    return(list(count = count, first = positions[1] - 1))
  }
  list(count = count, first = 0, listed = as.double(positions) - 1)
}

#' Read or replace rows and columns
#'
#' With `columns = 1`, `rows` may be the positions of any elements.
#'
#' @param x,values Device matrices; `values` is recycled.
#' @param rows,columns Positions from `subscript_positions()`.
#' @param labels `NULL` or the result's dimnames.
#' @returns A device matrix.
#' @noRd
gather <- function(x, rows, columns = 1, labels = NULL) {
  selection <- list(rows = new_axis(rows), columns = new_axis(columns))
  handle <- .Call(ffi_matrix_gather, matrix_handle(x), selection)
  new_device_matrix(handle, x@device, labels, type = x@type)
}

scatter <- function(x, values, rows, columns = 1) {
  # Of repeated positions the last wins, as in R. The device would keep any one.
  last_only <- function(positions) {
    if (!isFALSE(is.unsorted(positions, strictly = TRUE))) {
      positions[duplicated(positions, fromLast = TRUE)] <- NA
    }
    new_axis(positions)
  }
  piece <- list(rows = last_only(rows), columns = last_only(columns))
  piece$values <- matrix_handle(values)
  handle <- .Call(ffi_matrix_assemble, matrix_handle(x), NULL, list(piece))
  new_device_matrix(handle, x@device, x@labels, type = common_type(list(x, values)))
}

#' @export
`[.device_matrix` <- function(x, i, j, ..., drop = TRUE) {
  subscripts <- nargs() - 1 - !missing(drop)
  if (subscripts > 2) abort("A matrix takes one or two subscripts, not {subscripts}.")
  if (subscripts < 2) {
    return(if (missing(i)) x else as.vector(gather(x, element_positions(x, i, strict = FALSE))))
  }
  rows <- if (missing(i)) seq_len(nrow(x)) else subscript_positions(i, nrow(x), rownames(x))
  columns <- if (missing(j)) seq_len(ncol(x)) else subscript_positions(j, ncol(x), colnames(x))
  part <- gather(x, rows, columns)
  if (length(x@labels) > 0) dimnames(part) <- Map(`[`, x@labels, list(rows, columns))
  if (check_flag(drop)) drop(part) else part
}

#' @export
`[[.device_matrix` <- function(x, i, j) {
  if (missing(j)) i <- subscript_positions(i, length(x))
  value <- if (missing(j)) x[i] else x[i, j]
  if (length(value) != 1) abort("{.code [[} takes exactly one element.")
  unname(value)
}

#' @export
`[[<-.device_matrix` <- function(x, i, j, value) {
  if (length(i) != 1 || length(value) != 1 || (!missing(j) && length(j) != 1)) {
    abort("{.code [[} takes exactly one element.")
  }
  if (missing(j)) x[i] <- value else x[i, j] <- value
  x
}

#' @rdname device_indexing
#' @exportMethod drop
setMethod("drop", "device_matrix", function(x) {
  if (any(x@shape == 1)) base::drop(as.matrix(x)) else x
})

#' @importFrom stats na.omit
#' @method na.omit device_matrix
#' @export
na.omit.device_matrix <- function(object, ...) object[rowSums(is.na(object)) == 0, , drop = FALSE]

#' @export
`[<-.device_matrix` <- function(x, i, j, ..., value) {
  subscripts <- nargs() - 2
  if (subscripts > 2) abort("A matrix takes one or two subscripts, not {subscripts}.")
  if (subscripts < 2) {
    return(replace_elements(x, if (missing(i)) seq_along(x) else i, value))
  }
  rows <- if (missing(i)) seq_len(nrow(x)) else subscript_positions(i, nrow(x), rownames(x))
  columns <- if (missing(j)) seq_len(ncol(x)) else subscript_positions(j, ncol(x), colnames(x))
  count <- as.double(length(rows)) * length(columns)
  check_replacement(count, length(value), anyNA(rows) || anyNA(columns), abort)
  scatter(x, on_one_device(x, value)[[2]], rows, columns)
}

#' `x[index] <- value`
#'
#' @param x A device matrix.
#' @param index A subscript.
#' @param value A device matrix, or a numeric or logical vector.
#' @noRd
replace_elements <- function(x, index, value) {
  is_mask <- is_device_matrix(index) && index@type == "logical" && all(index@shape == x@shape)
  if (is_mask && is.atomic(value) && length(value) == 1 && is.null(dim(value))) {
    replaced <- elementwise("replace", list(index, value, x), common_type(list(x, value)))
    attr(replaced, "labels") <- x@labels
    return(replaced)
  }
  positions <- element_positions(x, index, strict = TRUE)
  check_replacement(length(positions), length(value), anyNA(positions), function(message) {
    warn(message, "recycling")
  })
  scatter(x, on_one_device(x, value)[[2]], positions)
}

#' @param count,size Numbers: of the elements to replace, and of the values.
#' @param has_na A flag: is a subscript missing?
#' @param complain A function that signals a message about uneven recycling.
#' @noRd
check_replacement <- function(count, size, has_na, complain) {
  if (has_na && size > 1) abort("NAs are not allowed in subscripted assignments of several values.")
  if (count > 0 && size == 0) abort("The replacement has length zero.")
  if (count > 0 && count %% size != 0) {
    complain("The number of items to replace is not a multiple of replacement length.")
  }
}
