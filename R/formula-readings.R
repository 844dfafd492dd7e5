# A reading says how a column of the data reaches the formula's expressions. `as` is "numbers" or
# "labels" for text (then `spared` cells are left as they are), "labelled" for haven's columns whose
# labels an expression may want, and "time" for local times, with their `zone`.

label_functions <- c(
  "(", "I", "factor", "as.factor", "ordered", "as.ordered", "as.character", "relevel", "reorder",
  "droplevels", "addNA", "C", "interaction", "is.na", "trimws", "tolower", "toupper",
  "as.numeric", "as.double", "as.integer"
)
comparisons <- c("==", "!=", "%in%")
number_functions <- c(
  "+", "-", "*", "/", "^", "%%", "%/%", "<", ">", "<=", ">=", "abs", "sqrt", "exp", "log", "log2",
  "log10", "log1p", "sin", "cos", "round", "floor", "ceiling", "poly", "scale", "ns", "bs", "cut",
  "offset", "cbind", "pmin", "pmax", "mean", "median", "sd"
)

#' Every place at which expressions use a column
#'
#' @param expressions A list of language objects.
#' @param names A character vector: the columns.
#' @param within The call that the expressions are the arguments of, or `NULL`.
#' @returns A list of `list(name, within, by)`, where `by` names the function, or is `""`.
#' @noRd
column_uses <- function(expressions, names, within = NULL) {
  head <- within[[1]]
  if (is_call_to(head, "::")) head <- head[[3]]
  uses <- lapply(seq_along(expressions), function(i) {
    if (is.call(expressions[[i]])) {
      call <- expressions[[i]]
      column_uses(as.list(call)[if (is_call_to(call, c("$", "@"))) 2 else -1], names, call)
    } else if (is.name(expressions[[i]]) && as.character(expressions[[i]]) %in% names) {
      by <- if (is.null(within)) "" else deparse1(head, backtick = FALSE)
      list(list(name = as.character(expressions[[i]]), within = within, by = by))
    }
  })
  unlist(uses, recursive = FALSE)
}

#' Decide how to read the columns that expressions use, and clean the text among them
#'
#' @param columns A named list.
#' @param expressions A named list of language objects.
#' @param env The formula's environment.
#' @param row_names A vector, or `NULL`.
#' @param reported A character vector: columns whose faults have been reported already.
#' @returns `list(columns, readings)`.
#' @noRd
read_columns <- function(columns, expressions, env, row_names, reported = NULL) {
  special <- vapply(columns, function(x) {
    (is_labels(x) && is.null(dim(x))) || inherits(x, c("haven_labelled", "POSIXt"))
  }, NA)
  uses <- if (any(special)) column_uses(expressions, names(columns)[special])
  uses <- split(as.list(uses), vapply(uses, `[[`, "", "name"))
  counted <- as.character(Filter(is.name, expressions[c("(weights)", "(offset)")]))
  readings <- list()
  for (name in names(uses)) {
    by <- vapply(uses[[name]], `[[`, "", "by")
    known <- all(by %in% c("", label_functions, comparisons, number_functions))
    x <- columns[[name]]
    if (inherits(x, "POSIXt")) {
      readings[[name]] <- if (any(by != "")) time_reading(x)
    } else if (!known) {
      readings[[name]] <- if (inherits(x, "haven_labelled")) list(as = "labelled")
    } else {
      quoted <- quoted_cells(uses[[name]], names(columns), env)
      if (any(by %in% comparisons)) check_codes_compared(x, name, quoted)
      if (!is_labels(x)) next
      needed <- name %in% counted || (any(by %in% number_functions) && !is.ordered(x))
      cells <- distinct_cells(plain_column(x, name))
      read <- read_text(cells, name, by, quoted, needed, row_names, name %in% reported)
      columns[[name]] <- read$column
      readings[[name]] <- read$reading
    }
  }
  list(columns = columns, readings = readings)
}

#' The zone of times that have none, since another session may be in another
#'
#' @param x Times.
#' @noRd
time_reading <- function(x) {
  if (!nzchar(c(attr(x, "tzone"), "")[1])) {
    zone <- Sys.getenv("TZ")
    if (!nzchar(zone)) zone <- suppressWarnings(Sys.timezone())
    if (!is.na(zone)) list(as = "time", zone = zone)
  }
}

#' Refuse to compare the codes of one of haven's columns with their labels, which none would equal
#'
#' @inheritParams plain_column
#' @inheritParams read_text
#' @noRd
check_codes_compared <- function(x, name, quoted) {
  labels <- attr(x, "labels", exact = TRUE)
  named <- setdiff(intersect(quoted, names(labels)), labels)
  if (length(named) > 0) {
    abort(c(
      "{.var {name}} holds codes, and {quote_labels(named[1])} is the label of one.",
      "Compare {.code haven::as_factor({name})} with it."
    ))
  }
}

#' The text that expressions hold a column against, as in `x != ""` or `factor(x, levels)`
#'
#' @param uses Elements of a result of `column_uses()`.
#' @inheritParams column_uses
#' @inheritParams read_columns
#' @returns A character vector.
#' @noRd
quoted_cells <- function(uses, names, env) {
  others <- unlist(lapply(uses, function(use) as.list(use$within)[-1]), recursive = FALSE)
  as.character(unlist(lapply(others, function(other) {
    value <- if (!any(free_names(other) %in% names)) quiet_value(other, list(env = env))
    if (is_labels(value)) unique(as.character(value[!is.na(value)]))
  })))
}

#' Read a text column
#'
#' @inheritParams text_as_numbers
#' @param by A character vector: the functions that take it.
#' @param quoted A result of `quoted_cells()`.
#' @returns `list(column, reading)`.
#' @noRd
read_text <- function(cells, name, by, quoted, needed, row_names, quiet) {
  if (length(quoted) == 0) {
    numbers <- text_as_numbers(cells, needed, name, row_names, quiet)
    if (!is.null(numbers)) {
      return(list(column = numbers, reading = list(as = "numbers")))
    }
    note <- if (needed) non_number_note(cells$column, name, row_names)
    if (!is.null(note)) abort(c("{note}", "Numbers are needed here. Correct it, or make it NA."))
    if ("cbind" %in% by) {
      kind <- if (is.factor(cells$column)) "a factor" else "text"
      abort(paste0("{.var {name}} is ", kind, ", but {.fn cbind} needs numbers. Convert it."))
    }
  }
  untidy <- quoted[!nzchar(quoted) | as_text(quoted) != spacing_key(quoted)]
  spared <- c(untidy, ambiguous_spellings(cells))
  column <- clean_labels(cells, spared)
  if (!quiet && all(nzchar(trim_text(spared)))) {
    warn_of_many_blanks(cells, !nzchar(cells$trimmed), name, row_names)
  }
  # No variable shows these labels, so nothing else would report them.
  if (!quiet && all(by %in% comparisons)) {
    meant <- c(untidy, quoted[is_missing_marker(trim_text(quoted))])
    levels <- setdiff(distinct_cells(column)$text, meant)
    warn_of_doubtful_labels(column, name, row_names, length(quoted) == 0, levels)
  }
  list(column = column, reading = list(as = "labels", spared = spared))
}

#' Read the text in new data as the fit read its own
#'
#' @inheritParams read_columns
#' @param recipe The fit's recipe.
#' @returns The columns.
#' @noRd
read_new_columns <- function(columns, recipe, row_names) {
  bare <- vapply(recipe$variables, is.name, NA)
  numeric <- c(
    recipe$labels[bare & recipe$kinds[names(bare)] == "numeric"],
    names(Filter(is.numeric, recipe$prototypes))
  )
  for (name in names(Filter(function(x) is_labels(x) && is.null(dim(x)), columns))) {
    reading <- recipe$readings[[name]]
    if (!name %in% numeric && !identical(reading$as, "labels")) next
    cells <- distinct_cells(plain_column(columns[[name]], name))
    numbers <- if (name %in% numeric) {
      gaps <- is_missing_marker(cells$trimmed) | !nzchar(cells$trimmed)
      text_as_numbers(cells, identical(reading$as, "numbers") || any(gaps), name, row_names)
    }
    # Labels that enter no call are matched in any spelling, and messages show them as typed.
    as_typed <- if (!name %in% names(recipe$prototypes)) cells$text[nzchar(cells$trimmed)]
    columns[[name]] <- numbers %||% clean_labels(cells, c(reading$spared, as_typed))
  }
  columns
}

#' Columns as a formula's expressions see them
#'
#' They are plain, but for integers that doubles would merge, and labels that may be wanted.
#'
#' @inheritParams read_columns
#' @param readings A named list.
#' @noRd
plain_inputs <- function(columns, readings = NULL) {
  Map(function(x, name) {
    plain <- plain_column(x, name)
    reading <- readings[[name]]
    if (identical(reading$as, "time") && inherits(plain, "POSIXct")) {
      attr(plain, "tzone") <- reading$zone
    }
    if (identical(reading$as, "labelled") && inherits(x, "haven_labelled")) {
      return(with_value_labels(plain, x))
    }
    if (is.null(attr(plain, "digits", exact = TRUE))) plain else x
  }, columns, names(columns))
}

#' Give values the labels of one of haven's columns, if haven is there to read them
#'
#' @param values A plain vector.
#' @param like A `haven_labelled` vector.
#' @noRd
with_value_labels <- function(values, like) {
  if (!requireNamespace("haven", quietly = TRUE)) {
    return(values)
  }
  if (is.numeric(values) && is.double(like)) values <- as.double(values)
  labels <- attr(like, "labels", exact = TRUE)
  if (!is.null(labels)) storage.mode(labels) <- typeof(values)
  haven::labelled(values, labels)
}
