# A frame is this package's model frame: `values` (a named list of variables that shares its
# vectors with the data), `size`, `rows` (the data's rows that it holds, or NULL for all),
# `row_names` (the data's, or NULL) and, for the frame of a fit, `scans`.

#' Evaluate a model's variables and choose its rows
#'
#' @param variables A named list of expressions, the response first.
#' @param data A data frame, a list or `NULL`.
#' @param env The formula's environment.
#' @param subset An expression or `NULL`.
#' @param na_action What the user gave as `na.action`.
#' @param threads A count.
#' @returns `list(frame, recipe, data)`: the last two go into the fit (docs/formats.md).
#' @noRd
training_frame <- function(variables, data, env, subset, na_action, threads) {
  check_columns_exist(variables, data, env)
  size <- response_size(variables, data, env)
  if (size == 0) abort("The data has no rows.")
  check_row_count(size)
  row_names <- if (is.data.frame(data) && nrow(data) == size && .row_names_info(data) > 0) {
    attr(data, "row.names")
  }
  read <- read_columns(gather_columns(variables, data, env, size), variables, env, row_names)
  columns <- read$columns
  source <- list2env(list(
    columns = plain_inputs(columns, read$readings), readings = read$readings, external = list(),
    env = env, size = size
  ))
  values <- evaluate_variables(variables, source$columns, env, size)
  values <- values[!vapply(values, is.null, NA)]
  recipe <- make_recipe(variables[names(values)], values, source)
  frame <- list(values = values, size = size, row_names = row_names, labels = recipe$labels)
  rows <- subset_rows(subset, data, env, frame, names(columns))
  frame <- scan_frame(keep_frame_rows(frame, rows), threads)
  hashes <- scanned_hashes(frame, columns)
  frame <- complete_rows(frame, na_action, threads)
  kept <- list(
    columns = c(columns, source$external), values = values[recipe$bound], size = size,
    rows = frame$rows, row_names = row_names, na_action = frame$na_action
  )
  list(frame = frame, recipe = recipe, data = watch_data(kept, hashes, threads))
}

#' Show the data's columns if one is not there, since they betray a title row or a wrong separator
#'
#' @inheritParams training_frame
#' @noRd
check_columns_exist <- function(variables, data, env) {
  for (name in setdiff(vapply(Filter(is.name, variables), as.character, ""), names(data))) {
    value <- get0(name, env)
    if (length(data) > 0 && (is.function(value) || !exists(name, env))) {
      abort(c(
        "{.var {name}} is not a column of the data, which has {quote_labels(names(data))}.",
        "Check its spelling, and the header and separator with which the file was read."
      ))
    }
  }
}

#' The number of rows, which is the response's
#'
#' @inheritParams training_frame
#' @noRd
response_size <- function(variables, data, env) {
  # The response may fail only because its columns are still text.
  response <- quiet_value(variables[[1]], list(columns = data, env = env))
  used <- intersect(free_names(variables[[1]]), names(data))
  if (is.null(response) && length(used) > 0) response <- data[[used[1]]]
  if (is.null(response) || is.function(response)) {
    response <- evaluate_variable(variables[[1]], variable_label(variables, 1), data, env)
  }
  NROW(response)
}

#' The hashes of those columns that a frame's scan has read as they are
#'
#' @param frame A scanned frame.
#' @param columns A named list.
#' @returns A named list.
#' @noRd
scanned_hashes <- function(frame, columns) {
  hashes <- split(unname(frame$scans[, "hash"]), frame$scanned)
  labels <- frame$labels[names(hashes)]
  same <- Map(identical, frame$values[names(hashes)], columns[labels], MoreArgs = list(
    num.eq = FALSE, single.NA = FALSE
  ))
  stats::setNames(hashes, labels)[unlist(same)]
}

#' How messages name a variable
#'
#' @inheritParams training_frame
#' @param i A position.
#' @noRd
variable_label <- function(variables, i) {
  name <- names(variables)[i]
  expression <- variables[[i]]
  if (is.name(expression)) {
    return(as.character(expression))
  }
  special <- name %in% c("(response)", "(weights)", "(offset)")
  if (!special) name else if (is.call(expression)) deparse1(expression) else gsub("[()]", "", name)
}

#' Evaluate one expression; a failure names it
#'
#' @param expression A language object or a constant.
#' @param label A string.
#' @param columns A list or `NULL`.
#' @inheritParams training_frame
#' @noRd
evaluate_variable <- function(expression, label, columns, env) {
  if (is.name(expression)) {
    value <- .subset2(columns, as.character(expression))
    if (!is.null(value)) {
      return(value)
    }
  }
  value <- tryCatch(eval(expression, columns, env), error = function(error) {
    used <- intersect(free_names(expression), names(columns))
    notes <- unlist(Map(non_number_note, .subset(columns, used), used))
    abort(c(
      "{.var {label}} cannot be evaluated in the data: {conditionMessage(error)}",
      if (length(notes) > 0) "{notes[[1]]}"
    ))
  })
  if (is.function(value)) abort("{.var {label}} is not a column of the data.")
  value
}

#' Evaluate all variables and check their lengths
#'
#' @inheritParams training_frame
#' @inheritParams evaluate_variable
#' @param size A count of rows.
#' @param labels A named character vector for messages, or `NULL`.
#' @returns A named list. Only weights and offsets may be `NULL`.
#' @noRd
evaluate_variables <- function(variables, columns, env, size, labels = NULL) {
  lapply(stats::setNames(seq_along(variables), names(variables)), function(i) {
    label <- labels[[names(variables)[i]]] %||% variable_label(variables, i)
    value <- plain_column(evaluate_variable(variables[[i]], label, columns, env), label)
    optional <- is.null(value) && names(variables)[i] %in% c("(weights)", "(offset)")
    if (!optional && NROW(value) != size) {
      abort("{.var {label}} has {NROW(value)} value{?s}, but the data has {size} row{?s}.")
    }
    value
  })
}

#' What a fit keeps in order to evaluate its variables on other rows
#'
#' @inheritParams training_frame
#' @param values The variables' values.
#' @param source The environment that `freeze_expression()` takes.
#' @returns A list, described in docs/formats.md.
#' @noRd
make_recipe <- function(variables, values, source) {
  labels <- vapply(seq_along(variables), variable_label, "", variables = variables)
  names(labels) <- names(variables)
  kinds <- unlist(Map(column_kind, values, labels))
  computed <- names(variables)[!vapply(variables, is.name, NA)]
  bound <- character()
  for (name in computed) {
    variables[[name]] <- freeze_expression(variables[[name]], source, values[[name]])
    if (!is_row_wise(variables[[name]], values[[name]], source)) bound <- c(bound, name)
  }
  columns <- c(source$columns, source$external)
  code <- as.call(c(quote(list), unname(variables[computed])))
  inner <- intersect(free_names(code), names(columns))
  list(
    variables = variables, labels = labels, kinds = kinds, bound = bound,
    inputs = names(columns), prototypes = lapply(columns[inner], take_rows, 0),
    scope = capture_scope(code, source$env, names(columns)), readings = source$readings,
    na_levels = names(Filter(has_na_level, values))
  )
}

has_na_level <- function(x) is.factor(x) && anyNA(levels(x)) && anyNA(as_labels(x)$levels)

#' The rows that `subset` picks, or `NULL` for all
#'
#' @inheritParams training_frame
#' @param frame A frame of all rows.
#' @inheritParams read_columns
#' @noRd
subset_rows <- function(subset, data, env, frame, reported) {
  chosen <- if (!is.null(subset)) {
    columns <- gather_columns(list(subset), data, env, frame$size)
    # A vector that is the subset itself may hold the names of rows.
    if (is.name(subset)) columns <- Filter(Negate(is_labels), columns)
    read <- read_columns(columns, list(subset), env, frame$row_names, reported)
    evaluate_variable(subset, "subset", c(plain_inputs(read$columns, read$readings), data), env)
  }
  if (is.null(chosen)) {
    return(NULL)
  }
  rows <- if (is.logical(chosen) && length(chosen) %in% c(1, frame$size)) {
    which(rep_len(chosen, frame$size))
  } else if (is.character(chosen)) {
    match(chosen, frame_row_names(frame))
  } else if (is.numeric(chosen)) {
    tryCatch(seq_len(frame$size)[chosen], error = function(error) NA)
  }
  if (is.null(rows) || anyNA(rows)) {
    abort("{.arg subset} must be a flag for each of the {frame$size} rows, or rows that exist.")
  }
  if (length(rows) == 0) abort("{.arg subset} leaves no rows.")
  rows
}

#' Cut a frame down to some of its rows
#'
#' @param frame A frame.
#' @param rows Positions in the frame, or `NULL` for all.
#' @noRd
keep_frame_rows <- function(frame, rows) {
  if (is.null(rows) || identical(rows, seq_len(frame$size))) {
    return(frame)
  }
  frame$values <- lapply(frame$values, take_variable_rows, rows)
  frame$rows <- if (is.null(frame$rows)) rows else frame$rows[rows]
  frame$size <- length(rows)
  frame
}

take_variable_rows <- function(x, rows) {
  part <- take_rows(x, rows)
  if (is.double(x)) attr(part, "digits") <- attr(x, "digits", exact = TRUE)[rows]
  part
}

#' The names of a frame's rows
#'
#' @inheritParams keep_frame_rows
#' @returns A character vector.
#' @noRd
frame_row_names <- function(frame, rows = seq_len(frame$size)) {
  if (!is.null(frame$rows)) rows <- frame$rows[rows]
  as.character(if (is.null(frame$row_names)) rows else frame$row_names[rows])
}

#' Scan a frame's numeric variables, and say which variables have missing values
#'
#' @inheritParams keep_frame_rows
#' @inheritParams training_frame
#' @returns The frame with `scans` (a matrix with a row per numeric column), `scanned` (the
#'   variable of each of those rows) and `incomplete` (variable names).
#' @noRd
scan_frame <- function(frame, threads) {
  labelled <- vapply(frame$values, is_labels, NA)
  numbers <- frame$values[!labelled]
  frame$scans <- scan_columns(numbers, frame$size, threads)
  frame$scanned <- rep(names(numbers), vapply(numbers, NCOL, 0L))
  frame$incomplete <- unique(c(
    frame$scanned[frame$scans[, "missing"] > 0],
    names(which(vapply(frame$values[labelled], anyNA, NA)))
  ))
  frame
}

#' A flag per row: is any of these variables missing?
#'
#' @param values A list of variables.
#' @noRd
missing_rows <- function(values) {
  Reduce(`|`, lapply(values, function(x) {
    as.vector(if (length(dim(x)) == 2) rowSums(is.na(x)) > 0 else is.na(x))
  }))
}

#' Apply `na.action`, and refuse infinite values
#'
#' @inheritParams scanned_hashes
#' @inheritParams training_frame
#' @returns The scanned frame, with `na_action` as `lm()` records it.
#' @noRd
complete_rows <- function(frame, na_action, threads) {
  policy <- missing_policy(na_action)
  if (length(frame$incomplete) > 0) {
    dropped <- missing_rows(frame$values[frame$incomplete])
    check_missing_allowed(frame, dropped, policy)
    omitted <- structure(which(dropped), class = policy)
    names(omitted) <- frame_row_names(frame, which(dropped))
    frame <- scan_frame(keep_frame_rows(frame, which(!dropped)), threads)
    frame$na_action <- omitted
  }
  check_frame_finite(frame)
}

missing_policy <- function(na_action) {
  known <- list(
    na.omit = stats::na.omit, na.exclude = stats::na.exclude, na.fail = stats::na.fail,
    na.pass = stats::na.pass
  )
  same <- vapply(known, identical, NA, na_action) | vapply(names(known), identical, NA, na_action)
  if (!any(same) && !is.null(na_action)) {
    abort("{.arg na.action} must be one of {.code {names(known)}}, not {describe(na_action)}.")
  }
  c(sub("na.", "", names(known)[same], fixed = TRUE), "pass")[1]
}

check_missing_allowed <- function(frame, dropped, policy) {
  values <- frame$values[frame$incomplete]
  if (!policy %in% c("omit", "exclude")) {
    abort(c(
      paste(
        "{.var {frame$labels[[names(values)[1]]]}} is missing in row",
        "{frame_row_names(frame, which(missing_rows(values[1]))[1])}."
      ),
      "Fill it in, or drop such rows with {.code na.action = na.omit}."
    ))
  }
  if (all(dropped)) {
    empty <- vapply(values, function(x) all(missing_rows(list(x))), NA)
    if (any(empty)) values <- values[empty]
    abort(c(
      "No complete rows remain, because of missing values in {.var {frame$labels[names(values)]}}.",
      "Fill them in, or take them out of the model."
    ))
  }
}

check_frame_finite <- function(frame) {
  first <- which(frame$scans[, "infinite"] > 0)[1]
  if (!is.na(first)) {
    abort(c(
      paste(
        "{.var {frame$labels[[frame$scanned[first]]]}} is infinite in row",
        "{frame_row_names(frame, frame$scans[first, 'infinite'])}."
      ),
      "Drop such rows, or use a transformation that stays finite."
    ))
  }
  frame
}

#' The sum of a frame's offsets, or `NULL`
#'
#' @inheritParams keep_frame_rows
#' @param names A character vector of variables.
#' @noRd
frame_offset <- function(frame, names) {
  Reduce(`+`, lapply(intersect(names, names(frame$values)), frame_numbers, frame = frame))
}

#' A variable that must be one number per row, as doubles; `NULL` if the frame lacks it
#'
#' @inheritParams keep_frame_rows
#' @param name A string.
#' @noRd
frame_numbers <- function(frame, name) {
  x <- frame$values[[name]]
  if (!is.null(x) && (is_labels(x) || NCOL(x) != 1)) {
    note <- non_number_note(x, frame$labels[[name]], frame_row_names(frame))
    abort(c(
      "{.var {frame$labels[[name]]}} must hold one number per row, not {describe(x)}.",
      if (!is.null(note)) "{note}"
    ))
  }
  if (!is.null(x)) as.double(x)
}
