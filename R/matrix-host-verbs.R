#' Other base functions on device matrices
#'
#' A function that has no method for a [device_matrix()] needs `as.matrix(x)`. Many download the
#' matrix by themselves and give base R's result, among them `c()`, `rep()`, `sort()`, `order()`,
#' `apply()`, `outer()`, `kronecker()`, `subset()`, `summary()`, `quantile()`, `diff()`, `unique()`,
#' `isSymmetric()` and `all.equal()`.
#' Most others, such as `which()` and `if`, give an error. `isTRUE()` and `isFALSE()` read a matrix
#' of one element.
#'
#' @section What R does not let a package change:
#' These give another result than for an ordinary matrix, with no message:
#'
#' | call | gives | write |
#' |---|---|---|
#' | `c(1, x)`, `append(1, x)` | a list: R looks only at the first argument | `as.vector(x)` |
#' | `unlist()`, `sapply()` | a list of device matrices | `as.matrix()` on each |
#' | `sprintf("%g", x)` | the first element alone | `as.vector(x)` |
#' | `mode(x) <- "integer"` | a vector with stray attributes | `as.matrix(x)` |
#' | `marginSums(x, 1)` | an array with the wrong class | `rowSums(x)` |
#' | `identical(x, y)` | whether they share their memory | `all(x == y)` |
#' | `all.equal(m, x)` | a difference of classes | `all.equal(x, m)` |
#' | `is.matrix()`, `is.numeric()`, `is.logical()` | `FALSE` | `inherits(x, "device_matrix")` |
#' | `isTRUE()` inside another package | `FALSE` | `as.matrix(x)` |
#' | `ifelse()` inside another package | a vector without dimensions | `as.matrix(x)` |
#'
#' @param x A device matrix.
#' @returns Ordinary R values.
#' @examples
#' x <- device_matrix(matrix(1:4, 2), device = cpu())
#' dim(outer(x, 1:3))
#' isTRUE(crossprod(x[, 1, drop = FALSE]) == 5)
#' c(0, as.vector(x))
#' @name device_host_verbs
NULL

#' @export
c.device_matrix <- function(...) do.call(c, lapply(list(...), host_value))

#' @export
rep.device_matrix <- function(x, ...) rep(as.vector(x), ...)

#' @export
summary.device_matrix <- function(object, ...) summary(as.matrix(object), ...)

#' @export
format.device_matrix <- function(x, ...) format(as.matrix(x), ...)

#' @export
sort.device_matrix <- function(x, decreasing = FALSE, ...) sort(as.vector(x), decreasing, ...)

#' @export
diff.device_matrix <- function(x, ...) diff(as.matrix(x), ...)

#' @export
unique.device_matrix <- function(x, incomparables = FALSE, ...) {
  unique(as.matrix(x), incomparables, ...)
}

#' @export
isSymmetric.device_matrix <- function(object, ...) isSymmetric(as.matrix(object), ...)

#' @export
all.equal.device_matrix <- function(target, current, ...) {
  all.equal(as.matrix(target), host_value(current), ...)
}

#' @export
subset.device_matrix <- function(x, ...) {
  call <- match.call()
  call[[1]] <- quote(base::subset)
  call$x <- as.matrix(x)
  eval(call, parent.frame())
}

#' @export
xtfrm.device_matrix <- function(x) xtfrm(as.matrix(x))

#' @method lengths device_matrix
#' @export
lengths.device_matrix <- function(x, use.names = TRUE) {
  array(1L, x@shape, if (use.names) dimnames(x))
}

# outer() asks this before it looks at the dimensions.
#' @export
is.array.device_matrix <- function(x) TRUE

#' @rdname device_host_verbs
#' @exportMethod isTRUE
setMethod("isTRUE", "device_matrix", function(x) length(x) == 1 && isTRUE(as.vector(x)))

#' @rdname device_host_verbs
#' @exportMethod isFALSE
setMethod("isFALSE", "device_matrix", function(x) length(x) == 1 && isFALSE(as.vector(x)))
