#' Evaluate a fit's variables on new rows
#'
#' @param recipe The fit's recipe (docs/formats.md).
#' @param newdata What the user gave.
#' @param wanted A character vector: the variables to evaluate.
#' @param by_label A character vector: variables that only label groups, and may be of any type.
#' @param given A named list of values that stand in for variables.
#' @param codings The fit's codings, by which numbers or dates may stand for a factor's labels.
#' @returns A frame of the complete rows, with `total`, the number of all rows.
#' @noRd
new_frame <- function(recipe, newdata, wanted, by_label = NULL, given = list(), codings = NULL) {
  newdata <- check_newdata(newdata)
  variables <- recipe$variables[setdiff(wanted, names(given))]
  bound <- intersect(names(variables), recipe$bound)
  if (length(bound) > 0) {
    abort(c(
      "{.var {recipe$labels[bound]}} cannot be computed for new rows: it depends on other rows.",
      "Make it a column of the data, and refit."
    ))
  }
  row_names <- if (.row_names_info(newdata) > 0) attr(newdata, "row.names")
  columns <- new_columns(recipe, newdata, variables, row_names)
  size <- nrow(newdata)
  values <- evaluate_new_variables(variables, columns, recipe, size)
  for (name in setdiff(names(values), by_label)) {
    values[[name]] <- as_fitted_kind(
      values[[name]], recipe$kinds[[name]], recipe$labels[[name]], row_names, codings[[name]]$levels
    )
  }
  for (name in intersect(names(values), recipe$na_levels)) {
    values[[name]] <- with_na_level(values[[name]])
  }
  warn_of_lost_values(variables, values, columns, recipe)
  frame <- list(
    values = c(values, given), size = size, total = size,
    labels = c(recipe$labels, "(offset)" = "offset"), row_names = row_names
  )
  if (length(frame$values) == 0) {
    return(frame)
  }
  complete_rows(scan_frame(frame, host_threads()), "na.omit", host_threads())
}

with_na_level <- function(x) {
  labels <- as_labels(x)
  factor(labels$levels[labels$codes], union(labels$levels, NA), exclude = NULL)
}

check_newdata <- function(newdata) {
  if (is.list(newdata) && !is.data.frame(newdata) && !is.null(names(newdata))) {
    size <- max(0L, vapply(newdata, NROW, 0L))
    newdata <- lapply(newdata, function(x) if (NROW(x) == 1) take_rows(x, rep(1, size)) else x)
    newdata <- structure(newdata, row.names = .set_row_names(size), class = "data.frame")
  }
  if (!is.data.frame(newdata)) {
    abort("{.arg newdata} must be a data frame, not {describe(newdata)}.")
  }
  if (nrow(newdata) == 0) abort("{.arg newdata} has no rows.")
  newdata
}

#' The columns of the data that some variables use
#'
#' @param variables A list of expressions.
#' @inheritParams new_frame
#' @returns A character vector.
#' @noRd
input_names <- function(variables, recipe) {
  intersect(unlist(lapply(variables, free_names)), recipe$inputs)
}

#' The columns of new data that some variables use, made to look like the fitted ones
#'
#' @inheritParams input_names
#' @inheritParams new_frame
#' @inheritParams read_columns
#' @noRd
new_columns <- function(recipe, newdata, variables, row_names) {
  needed <- input_names(variables, recipe)
  absent <- setdiff(needed, names(newdata))
  for_offset <- setdiff(absent, input_names(variables[names(variables) != "(offset)"], recipe))
  if (length(absent) > 0 && identical(absent, for_offset)) {
    abort(c(
      "The fit's offset cannot be found for the new rows: {.arg newdata} lacks {.var {absent}}.",
      "Add it, or give the offset's values as {.arg offset}."
    ))
  }
  if (length(absent) > 0) abort("{.arg newdata} lacks the column{?s} {.var {absent}}.")
  columns <- read_new_columns(.subset(newdata, needed), recipe, row_names)
  columns <- plain_inputs(columns, recipe$readings)
  as_label <- function(x) is.name(x) || (is_call_to(x, factor_makers) && is.name(x[[2]]))
  computed <- input_names(Filter(Negate(as_label), variables), recipe)
  for (name in intersect(needed, names(recipe$prototypes))) {
    prototype <- recipe$prototypes[[name]]
    x <- in_fitted_units(columns[[name]], prototype)
    columns[[name]] <- if (name %in% computed) like_prototype(x, prototype, name, row_names) else x
  }
  columns
}

factor_makers <- c("factor", "as.factor", "ordered", "as.ordered", "as.character")

#' Give times and durations the zone and the unit that they had in the fit
#'
#' @param x The new column.
#' @param prototype The fitted column, with no rows.
#' @noRd
in_fitted_units <- function(x, prototype) {
  if (inherits(x, "POSIXct") && inherits(prototype, "POSIXct")) {
    attr(x, "tzone") <- attr(prototype, "tzone")
  }
  if (inherits(x, "difftime") && inherits(prototype, "difftime")) {
    x <- structure(as.double(x, units = units(prototype)), units = units(prototype))
    oldClass(x) <- oldClass(prototype)
  }
  x
}

#' Give a column that enters a computation the type and levels that it had in the fit
#'
#' @inheritParams in_fitted_units
#' @param name A string.
#' @inheritParams read_columns
#' @noRd
like_prototype <- function(x, prototype, name, row_names) {
  if (!is.atomic(prototype) || is_censored(prototype)) {
    return(x)
  }
  x <- as_fitted_kind(x, column_kind(prototype, name), name, row_names, levels(prototype))
  if (inherits(prototype, "haven_labelled")) {
    return(if (inherits(x, "haven_labelled")) x else with_value_labels(as.vector(x), prototype))
  }
  if (is.factor(prototype)) {
    found <- as_labels(x)
    positions <- match_levels(found, list(levels = levels(prototype)))
    labels <- ifelse(is.na(positions), found$levels, levels(prototype)[positions])
    levels <- union(levels(prototype), labels)
    return(factor(labels[found$codes], levels, exclude = NULL, ordered = is.ordered(prototype)))
  }
  if (is.character(prototype)) as.character(x) else x
}

#' Check that a new variable has the kind that it had in the fit
#'
#' @param x The variable, which is returned in the fit's units.
#' @param kind A string from `column_kind()`.
#' @param label A string: its name.
#' @inheritParams read_columns
#' @param levels A factor's fitted levels, or `NULL`.
#' @noRd
as_fitted_kind <- function(x, kind, label, row_names = NULL, levels = NULL) {
  if (inherits(x, "difftime") && startsWith(kind, "difftime")) {
    unit <- sub("difftime in ", "", kind, fixed = TRUE)
    x <- as.difftime(as.double(x, units = unit), units = unit)
  }
  found <- column_kind(x, label)
  if (found == kind || (is.logical(x) && all(is.na(x)))) {
    return(x)
  }
  # A reader makes numbers of "001" and "002", and dates of "2020-01-31".
  if (kind == "factor" && !is.null(levels) && NCOL(x) == 1) {
    labels <- as_labels(x)
    positions <- match_levels(labels, list(levels = levels))
    if (!anyNA(positions)) {
      return(levels[positions][labels$codes])
    }
  }
  words <- sub("^factor$", "a factor or text", c(found, kind))
  note <- if (kind == "numeric") non_number_note(x, label, row_names)
  abort(c(
    paste("{.var {label}} is", words[1], "in {.arg newdata}, but", words[2], "in the fit."),
    if (!is.null(note)) "{note}"
  ))
}

#' Evaluate variables on new columns
#'
#' @inheritParams input_names
#' @param columns A list.
#' @param size A count of rows.
#' @noRd
evaluate_new_variables <- function(variables, columns, recipe, size) {
  env <- restore_scope(recipe$scope)
  if (size > 1) {
    return(evaluate_variables(variables, columns, env, size, recipe$labels))
  }
  # poly(a, b) takes a lone b for its degree, so one row is evaluated as two.
  twice <- lapply(columns, take_rows, c(1, 1))
  lapply(evaluate_variables(variables, twice, env, 2, recipe$labels), take_variable_rows, 1)
}

#' Warn where a term has no value although its columns do, as for an unknown level in `factor()`
#'
#' @inheritParams evaluate_new_variables
#' @param values The variables' values.
#' @noRd
warn_of_lost_values <- function(variables, values, columns, recipe) {
  for (name in names(Filter(is.call, variables))) {
    if (!anyNA(values[[name]])) next
    inputs <- columns[input_names(variables[name], recipe)]
    lost <- which(missing_rows(values[name]) & !(missing_rows(inputs) %||% FALSE))
    if (length(lost) > 0) {
      warn(c(
        "{.var {recipe$labels[[name]]}} has no value for row {lost[1]} of {.arg newdata}.",
        "Such rows give NA. Look for a level or a range that the term does not cover."
      ), "lost_values")
    }
  }
}

#' The frame of the rows that a fit used, from the columns that it kept
#'
#' @param fit A fit with `model$recipe` and `data`.
#' @inheritParams new_frame
#' @noRd
fitted_frame <- function(fit, wanted) {
  data <- stored_data(fit)
  recipe <- fit$model$recipe
  variables <- recipe$variables[setdiff(wanted, recipe$bound)]
  needed <- input_names(variables, recipe)
  columns <- plain_inputs(data$columns[needed], recipe$readings)
  values <- suppressWarnings(
    evaluate_variables(variables, columns, restore_scope(recipe$scope), data$size, recipe$labels)
  )
  frame <- list(
    values = c(values, data$values)[wanted], size = data$size, labels = recipe$labels,
    row_names = data$row_names
  )
  keep_frame_rows(frame, data$rows)
}
