# How rows stand for observations. Under counts a row of weight 20 is 20 observations; under
# precisions and sampling weights it is one. A row of weight 0 is none.

# Results with a value for each observation are laid out in full up to this many.
most_repeated_rows <- 2e6

has_weights <- function(fit) {
  "(weights)" %in% names(fit$model$recipe$variables %||% fit$data$values)
}

weights_are_counts <- function(model) (model[["weights_are"]] %||% "counts") == "counts"

#' Each row's weight times its trials, or 1 for all
#'
#' @param response A result of `encode_response()`.
#' @noRd
row_information <- function(response) (response$weights %||% 1) * (response$trials %||% 1)

#' The weights of some rows, on the scale on which the model reads them
#'
#' @inheritParams prepare_rows
#' @param frame The rows' frame.
#' @returns Numbers, with `NA` where a new row lacks its own; or `NULL` if all are 1.
#' @noRd
row_weights <- function(fit, newdata, frame, subset = NULL) {
  model <- fit$model
  recipe <- model$recipe
  weights <- if (model$weights_are_trials) {
    NULL
  } else if (is.null(newdata)) {
    take_rows(fitted_weights(fit), subset)
  } else if (is.null(recipe)) {
    frame_numbers(frame, "(weights)")
  } else if (has_weights(fit) && finds_weights(recipe, newdata)) {
    own <- new_frame(recipe, newdata, "(weights)")
    take_rows(take_rows(frame_numbers(own, "(weights)"), new_row_padding(own)$index), frame$rows)
  }
  if (any(weights < 0, na.rm = TRUE)) abort("The weights in {.arg newdata} must not be negative.")
  read_weights(list(weights = if (!is.null(weights)) as.double(weights)), model)$weights
}

fitted_weights <- function(fit) {
  if (is.null(fit$model$recipe)) {
    return(stored_data(fit)$values[["(weights)"]])
  }
  if (has_weights(fit)) frame_numbers(fitted_frame(fit, "(weights)"), "(weights)")
}

finds_weights <- function(recipe, newdata) {
  inputs <- input_names(recipe$variables["(weights)"], recipe)
  !"(weights)" %in% recipe$bound && all(inputs %in% names(newdata))
}

#' Rows with the weights that the user gave for them, or else their own
#'
#' @param rows A result of `estimable_rows()`. Those without a usable weight join its `lost`.
#' @inheritParams prepare_rows
#' @noRd
with_row_weights <- function(rows, fit, newdata, request, subset = NULL) {
  weights <- if (is.null(request$weights)) {
    if (!is.null(newdata)) tell_of_absent_weights(fit, newdata)
    row_weights(fit, newdata, rows$frame, subset)
  } else {
    given_weights(request$weights, rows$frame, fit$model)
  }
  rows$lost <- union(rows$lost, which(is.na(weights)))
  rows$response$weights <- if (!is.null(weights)) replace(weights, is.na(weights), 0)
  rows
}

given_weights <- function(weights, frame, model) {
  if (model$weights_are_trials) {
    abort("This model's weights are trials. Put them in {.arg newdata}.")
  }
  size <- frame$total %||% frame$size
  weights <- check_weights(if (length(weights) == 1) rep(weights, size) else weights, size)
  if (!is.null(frame$total)) weights <- take_rows(weights, frame$rows)
  read_weights(list(weights = weights), model)$weights
}

tell_of_absent_weights <- function(fit, newdata) {
  recipe <- fit$model$recipe
  absent <- if (is.null(recipe)) {
    !is.list(newdata) || is.null(newdata[["weights"]])
  } else {
    !finds_weights(recipe, newdata)
  }
  if (!absent || !has_weights(fit) || fit$model$weights_are_trials) {
    return(invisible())
  }
  names <- setdiff(input_names(recipe$variables["(weights)"], recipe), names(newdata))
  message <- c(
    paste0(
      "The new rows get the weight 1, since {.arg newdata} lacks ",
      if (length(names) > 0) "{.var {names}}." else "the weights."
    ),
    "Add them, or give {.arg weights}."
  )
  # A precision of 1 means nothing in itself, whereas a count of 1 is the natural one.
  if (has_precision_weights(fit$model)) warn(message, "weights") else inform(message, "weights")
}

#' Warn of ambiguous weights that left the posterior alone, as a constant `sigma` lets them
#'
#' @inheritParams prepare_rows
#' @noRd
warn_of_unread_weights <- function(fit) {
  model <- fit$model
  is_unread <- has_weights(fit) && is.null(model[["weights_are"]]) && has_known_errors(model)
  if (is_unread && !are_whole(fitted_weights(fit))) {
    warn(c(
      "The weights are not whole numbers, but are read as counts, on which this result depends.",
      "If they are inverse variances, fit with {.code weights_are = \"precisions\"}."
    ), "ambiguous_weights")
  }
}

#' Split each row's weight into so many observations of one weight
#'
#' @param weights Numbers or `NULL`.
#' @param model A model list.
#' @param rows A count.
#' @returns `list(unit, times)`: the weight of one observation (or `NULL`), and how many there are.
#' @noRd
split_weights <- function(weights, model, rows) {
  if (is.null(weights)) {
    return(list(times = rep(1, rows)))
  }
  unit <- if (weights_are_counts(model)) pmin(weights, 1) else weights
  times <- ifelse(weights > 0, weights / unit, 0)
  list(unit = unit, times = if (are_whole(times)) round(times) else times)
}

#' The rows of a table of observations
#'
#' @param times From `split_weights()`.
#' @returns `list(rows, scale)`: each row as often as it was observed; or, if that is too often or
#'   not a whole number, each once, and how often as `scale`.
#' @noRd
repeat_rows <- function(times) {
  if (are_whole(times) && sum(times) <= max(length(times), most_repeated_rows)) {
    return(list(rows = rep(seq_along(times), times)))
  }
  list(rows = which(times > 0), scale = times[times > 0])
}

#' Rows in proportion to their weights, which under whole counts are the rows repeated
#'
#' @inheritParams split_weights
#' @returns Positions, or `NULL` for all rows.
#' @noRd
representative_rows <- function(weights, model) {
  if (is.null(weights) || all(weights == 0)) {
    return(NULL)
  }
  if (identical(model[["weights_are"]], "precisions")) {
    return(which(weights > 0))
  }
  total <- sum(weights)
  size <- min(round(max(total, total^2 / sum(weights^2))), max(length(weights), most_repeated_rows))
  findInterval((seq_len(size) - 0.5) * total / size, c(0, cumsum(weights)))
}
