# A fit must evaluate its formula on new rows, in another session, without the environment in which
# the formula was written. These functions find what an expression needs and keep only that.

#' The names that an expression looks up
#'
#' @param expression A language object or a constant.
#' @param functions A flag: give the names that are called, instead of the values?
#' @returns A character vector.
#' @noRd
free_names <- function(expression, functions = FALSE) {
  if (is.name(expression)) {
    return(if (!functions) setdiff(as.character(expression), ""))
  }
  if (!is.call(expression) || is_call_to(expression, c("::", ":::"))) {
    return(NULL)
  }
  parts <- as.list(expression)
  if (is_call_to(expression, "function")) {
    inner <- lapply(c(as.list(parts[[2]]), parts[3]), free_names, functions)
    return(setdiff(unlist(inner), names(parts[[2]])))
  }
  if (is_call_to(expression, c("$", "@"))) parts <- parts[1:2]
  head <- if (is.name(parts[[1]])) {
    if (functions) as.character(parts[[1]])
  } else {
    free_names(parts[[1]], functions)
  }
  unique(c(head, unlist(lapply(parts[-1], free_names, functions))))
}

#' The columns that expressions use, from the data or else from the environment
#'
#' @param expressions A list of language objects.
#' @param data A list, a data frame or `NULL`.
#' @param env The formula's environment.
#' @param size A count of rows.
#' @returns A named list that shares its vectors with `data`.
#' @noRd
gather_columns <- function(expressions, data, env, size) {
  wanted <- unique(unlist(lapply(expressions, free_names)))
  columns <- .subset(data, intersect(wanted, names(data))) %||% list()
  for (name in setdiff(wanted, names(data))) {
    value <- get0(name, env)
    if (is.atomic(value) && !is.null(value) && NROW(value) == size) columns[[name]] <- value
  }
  columns
}

#' Fix what an expression learns from the data, so that it means the same on new rows
#'
#' Summaries such as `mean(x)` become their values, and `poly()`, `scale()` and splines get their
#' coefficients at any depth. A part that has a value per row but uses no column, such as `d$x`,
#' becomes a column in `source$external`.
#'
#' @param expression A language object or a constant.
#' @param source An environment with `columns` (a list), `external` (a list), `env` and `size`.
#' @param value The expression's value, if it is known.
#' @returns A language object or a constant.
#' @noRd
freeze_expression <- function(expression, source, value = quiet_value(expression, source)) {
  if (is.name(expression) || is_call_to(expression, c("function", "~", "::", ":::", "quote"))) {
    return(expression)
  }
  if (!is.atomic(value) || is.null(value)) {
    return(if (is.call(expression)) freeze_arguments(expression, source) else expression)
  }
  uses_columns <- any(free_names(expression) %in% names(source$columns))
  per_row <- NROW(value) == source$size && (uses_columns || source$size > 1)
  if (!per_row) {
    return(own_copy(value))
  }
  if (uses_columns) {
    return(with_learned_arguments(freeze_arguments(expression, source), value, source))
  }
  name <- if (is.call(expression)) deparse1(expression)
  name <- name %||% sprintf("(vector %d)", length(source$external) + 1)
  source$external[[name]] <- value
  as.name(name)
}

with_learned_arguments <- function(call, value, source) {
  if (is_call_to(call, c("relevel", "C")) && is_call_to(call[[2]], c("factor", "as.factor"))) {
    call[[2]] <- with_fixed_levels(call[[2]], source)
  }
  if (is_call_to(call, "factor") && "labels" %in% names(call)) {
    call <- with_fixed_levels(call, source)
  }
  if (!deparse1(call[[1]]) %in% c("scale", "base::scale")) {
    return(stats::makepredictcall(value, call))
  }
  # makepredictcall() misses these when the value still has the class of an inner poly().
  call <- match.call(scale, call)
  call$center <- attr(value, "scaled:center") %||% FALSE
  call$scale <- attr(value, "scaled:scale") %||% FALSE
  call
}

with_fixed_levels <- function(call, source) {
  call[[1]] <- quote(factor)
  call <- match.call(factor, call)
  if (is.null(call[["levels"]])) call$levels <- sort(unique(quiet_value(call[["x"]], source)))
  call
}

freeze_arguments <- function(expression, source) {
  for (i in seq_along(expression)[-1]) {
    if (is.call(expression[[i]])) expression[[i]] <- freeze_expression(expression[[i]], source)
  }
  expression
}

#' An expression's value, or `NULL` if it has none on its own
#'
#' @inheritParams freeze_expression
#' @noRd
quiet_value <- function(expression, source) {
  or_null(suppressWarnings(eval(expression, source$columns, source$env)))
}

#' The functions and constants that code needs beyond base R
#'
#' @param code A language object.
#' @param env The environment in which it was written.
#' @param skip A character vector of names that are columns or local variables.
#' @param within A character vector: the user's functions that are being captured already.
#' @returns A named list. An element is `list(value)`, `list(package)` for a package's export, or
#'   `list(definition, scope)` for a user's function.
#' @noRd
capture_scope <- function(code, env, skip = NULL, within = NULL) {
  called <- setdiff(free_names(code, functions = TRUE), within)
  values <- setdiff(free_names(code), c(skip, called, within, "..."))
  found <- c(
    lapply(stats::setNames(nm = called), get0, envir = env, mode = "function"),
    lapply(stats::setNames(nm = values), get0, envir = env)
  )
  scope <- Map(capture_object, found, names(found), MoreArgs = list(within = within))
  scope[lengths(scope) > 0]
}

capture_object <- function(object, name, within) {
  if (is.null(object) || identical(object, get0(name, baseenv(), inherits = FALSE))) {
    return(NULL)
  }
  home <- if (is.function(object)) environment(object)
  if (is.null(home)) {
    return(list(value = own_copy(object)))
  }
  if (isNamespace(home)) {
    exported <- name %in% getNamespaceExports(home) && identical(object, get0(name, home))
    return(if (exported) list(package = getNamespaceName(home)) else list(value = object))
  }
  # An S4 generic, or a closure that a package made, has an environment of its own.
  package <- attached_owners(name)[1]
  if (!is.na(package) && identical(object, getExportedValue(package, name))) {
    return(list(package = package))
  }
  if (isS4(object)) {
    return(list(value = object))
  }
  object <- utils::removeSource(object)
  definition <- call("function", formals(object), body(object))
  locals <- assigned_names(body(object))
  list(definition = definition, scope = capture_scope(definition, home, locals, c(within, name)))
}

assigned_names <- function(code) {
  if (!is.call(code)) {
    return(NULL)
  }
  assigns <- is_call_to(code, c("<-", "=", "for")) && is.name(code[[2]])
  c(if (assigns) as.character(code[[2]]), unlist(lapply(as.list(code), assigned_names)))
}

#' An environment that holds a captured scope
#'
#' @param scope A result of `capture_scope()`.
#' @param parent An environment.
#' @noRd
restore_scope <- function(scope, parent = globalenv()) {
  env <- new.env(parent = parent)
  for (name in names(scope)) {
    entry <- scope[[name]]
    if (!is.null(entry$package) && !requireNamespace(entry$package, quietly = TRUE)) {
      abort("The formula uses {.fn {name}}. Install the package {.pkg {entry$package}}.")
    }
    env[[name]] <- switch(names(entry)[1],
      value = entry$value,
      package = getExportedValue(entry$package, name),
      definition = eval(entry$definition, restore_scope(entry$scope, env))
    )
  }
  env
}
