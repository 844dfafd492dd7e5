# The rows on which a regression predicts are a list: `design`, `effects` (sparse columns), `terms`
# (for each group term in use, where its levels stand in the fit), `response`, `offset` and `frame`.

#' The rows on which to predict
#'
#' @param fit A `clbayes_glm`.
#' @param newdata,re_form,offset What the user gave.
#' @param needs "nothing", "trials" or "response": what is wanted beside the predictors.
#' @param subset `NULL`, or positions among the fitted rows.
#' @noRd
glm_rows <- function(fit, newdata = NULL, re_form = NULL, offset = NULL, needs = "nothing",
                     subset = NULL) {
  fit <- check_fit(fit)
  model <- fit$model
  groups <- chosen_groups(model, re_form)
  if (needs == "trials" && !model$has_trials) needs <- "nothing"
  if (!is.null(offset) && length(model$offsets) == 0) {
    abort("{.arg offset} was given, but the model has no offset.")
  }
  build <- if (is.null(model$recipe)) matrix_rows else formula_rows
  rows <- build(fit, newdata, groups, offset, needs, subset)
  frame <- rows$frame
  rows$design <- keep_design_columns(rows$design, model$columns$kept)
  rows$offset <- frame_offset(frame, if (is.null(offset)) model$offsets else "(offset)")
  if (needs != "nothing") {
    rows$response <- read_weights(frame_response(frame, model$family, model$levels), model)
  }
  if (model$weights_are_trials && !is.null(rows$response$weights)) {
    # Proportions that are all 0 or 1 were read as single trials with weights.
    trials <- rows$response$weights
    rows$response <- list(y = rows$response$y * trials, trials = trials)
  }
  built <- lapply(groups, function(index) {
    term <- model$groups[[index]]
    labels <- matched_group_labels(term, frame, fit)
    list(
      place = list(index = index, levels = labels$positions),
      sparse = group_columns(term, labels, model$codings, frame)
    )
  })
  rows$terms <- lapply(built, `[[`, "place")
  rows$effects <- bind_sparse(lapply(built, `[[`, "sparse"))
  rows
}

#' The positions of the group terms that `re.form` keeps
#'
#' @param model A model list.
#' @inheritParams glm_rows
#' @noRd
chosen_groups <- function(model, re_form) {
  if (is.null(re_form)) {
    return(seq_along(model$groups))
  }
  if (is.atomic(re_form) && length(re_form) == 1 && is.na(re_form)) {
    return(integer())
  }
  if (!inherits(re_form, "formula")) {
    abort("{.arg re.form} must be NULL, NA or a formula of group terms, not {describe(re_form)}.")
  }
  asked <- lapply(split_bars(re_form[[length(re_form)]])$bars, read_group_term)
  if (length(asked) == 0 && length(all.vars(re_form[[length(re_form)]])) > 0) {
    abort("{.arg re.form} has no group term. Write one as {.code ~ (1 | g)}, or use NA for none.")
  }
  signature <- function(term) {
    inner <- vapply(term$block$terms, function(x) paste(sort(x$variables), collapse = ":"), "")
    deparse1(list(sort(term$factors), term$block$intercept, sort(inner)))
  }
  fitted <- vapply(model$groups, signature, "")
  found <- match(vapply(asked, signature, ""), fitted)
  if (anyNA(found)) {
    abort(c(
      "The fit lacks {.code {asked[[which(is.na(found))[1]]]$label}}, a term of {.arg re.form}.",
      if (length(model$groups) > 0) "It has {.code {vapply(model$groups, `[[`, '', 'label')}}."
    ))
  }
  which(fitted %in% fitted[found])
}

#' The frame and design of a formula fit
#'
#' @inheritParams glm_rows
#' @param groups Positions of group terms.
#' @noRd
formula_rows <- function(fit, newdata, groups, offset, needs, subset) {
  model <- fit$model
  terms <- model$groups[groups]
  predictors <- block_variables(c(list(model$fixed), lapply(terms, `[[`, "block")))
  factors <- setdiff(unlist(lapply(terms, `[[`, "factors")), predictors)
  outcome <- if (needs != "nothing") {
    intersect(c("(response)", "(weights)"), names(model$recipe$variables))
  }
  wanted <- c(predictors, factors, if (is.null(offset)) model$offsets, outcome)
  if (is.null(newdata)) {
    frame <- fitted_frame(fit, wanted)
    frame$values[["(offset)"]] <- given_offset(offset, frame$size) %||% frame$values[["(offset)"]]
    frame <- keep_frame_rows(frame, subset)
  } else {
    newdata <- check_newdata(newdata)
    given <- list()
    given[["(offset)"]] <- given_offset(offset, nrow(newdata))
    if (length(outcome) > 0) {
      given <- c(given, outcome_stand_ins(model, newdata, needs))
      newdata <- with_no_successes(model, newdata, needs)
    }
    frame <- new_frame(model$recipe, newdata, wanted, c(factors, outcome), given, model$codings)
    check_new_widths(frame, model$codings[predictors])
  }
  list(frame = frame, design = block_design(model$fixed, model$codings, frame))
}

given_offset <- function(offset, size) {
  if (!is.null(offset) && (!is.numeric(offset) || !length(offset) %in% c(1, size))) {
    abort("{.arg offset} must be one number or {size}, one for each row, not {describe(offset)}.")
  }
  if (any(is.infinite(offset))) abort("{.arg offset} is infinite in row {which.max(abs(offset))}.")
  if (!is.null(offset)) rep_len(as.double(offset), size)
}

check_new_widths <- function(frame, codings) {
  for (name in names(codings)) {
    width <- max(1, length(codings[[name]]$suffixes))
    if (NCOL(frame$values[[name]]) != width) {
      abort("{.var {frame$labels[[name]]}} must have {width} column{?s} in {.arg newdata}.")
    }
  }
}

#' Values for the parts of the outcome that new rows need not have
#'
#' Weights are 1 unless the new rows have them or they are a proportion's trials, and a proportion
#' itself does not matter to a prediction.
#'
#' @inheritParams chosen_groups
#' @inheritParams glm_rows
#' @noRd
outcome_stand_ins <- function(model, newdata, needs) {
  weights <- model$recipe$variables["(weights)"]
  if (model$weights_are_trials) {
    return(if (needs == "trials") list("(response)" = numeric(nrow(newdata))))
  }
  if (needs == "trials" || !all(input_names(weights, model$recipe) %in% names(newdata))) {
    list("(weights)" = rep(1, nrow(newdata)))
  }
}

#' Let `cbind(y, n - y)` give its trials for rows that have `n` but no `y`
#'
#' @inheritParams outcome_stand_ins
#' @noRd
with_no_successes <- function(model, newdata, needs) {
  response <- model$recipe$variables[["(response)"]]
  if (needs != "trials" || !is_call_to(response, "cbind") || length(response) != 3) {
    return(newdata)
  }
  failures <- response[[3]]
  subtracts <- is_call_to(failures, "-") && identical(failures[[length(failures)]], response[[2]])
  if (subtracts && is.name(response[[2]])) {
    newdata <- as.data.frame(newdata)
    newdata[[as.character(response[[2]])]] <- 0
  }
  newdata
}

#' The frame and design of a fit to a design matrix
#'
#' @inheritParams formula_rows
#' @noRd
matrix_rows <- function(fit, newdata, groups, offset, needs, subset) {
  model <- fit$model
  if (is.null(newdata)) {
    data <- stored_data(fit)
    x <- data$x
    values <- data$values
    values[["(offset)"]] <- given_offset(offset, data$size) %||% values[["(offset)"]]
    if (!is.null(subset)) {
      x <- take_rows(x, subset)
      values <- lapply(values, take_rows, subset)
    }
    return(list(frame = matrix_frame(x, values), design = matrix_design(x, "x")))
  }
  parts <- if (is.list(newdata) && !is.data.frame(newdata)) newdata else list(x = newdata)
  x <- new_matrix(parts[["x"]], model)
  design <- matrix_design(x, "newdata")
  matrix_moments(design, colnames(x) %||% seq_len(ncol(x)), "newdata", host_threads())
  if (length(model$offsets) > 0 && is.null(offset)) {
    abort("The fit has an offset. Give the new rows' values as {.arg offset}.")
  }
  if (needs != "nothing" && is.null(parts[["y"]])) {
    abort("This call needs the new rows' response: use {.code newdata = list(x = , y = )}.")
  }
  values <- list(
    "(response)" = parts[["y"]], "(weights)" = parts[["weights"]],
    "(offset)" = given_offset(offset, design$rows)
  )
  list(frame = matrix_frame(x, values), design = design)
}

#' A new design matrix, with its columns in the fit's order
#'
#' @param x What the user gave.
#' @inheritParams chosen_groups
#' @noRd
new_matrix <- function(x, model) {
  width <- length(model$columns$kept)
  if (is.data.frame(x)) {
    x <- as.data.frame(x)[intersect(model$matrix_names %||% names(x), names(x))]
    note <- unlist(Map(non_number_note, x, names(x)))
    if (length(note) > 0) abort(c("{.arg newdata} must hold numbers.", "{note[[1]]}"))
    x[] <- Map(plain_column, x, names(x))
    x <- as.matrix(x)
  }
  if (is.numeric(x) && is.null(dim(x))) x <- if (width == 1) matrix(x) else t(x)
  names <- model$matrix_names
  if (!is.null(names) && !is.null(colnames(x)) && !identical(names, colnames(x))) {
    absent <- setdiff(names, colnames(x))
    if (length(absent) > 0) abort("{.arg newdata} lacks the columns {quote_labels(absent)}.")
    x <- x[, match(names, colnames(x)), drop = FALSE]
  }
  if (length(dim(x)) != 2 || ncol(x) != width) {
    abort("{.arg newdata} must be a matrix with {width} column{?s}, like the fit's {.arg x}.")
  }
  x
}
