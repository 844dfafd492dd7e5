#' Register a method for fits, now or when its package is loaded, if that has the generic
#'
#' With the method in `NAMESPACE`, loading would fail beside a version that lacks the generic.
#'
#' @param package,generic Strings.
#' @param method A function.
#' @noRd
register_recent_method <- function(package, generic, method) {
  register <- function(...) {
    home <- asNamespace(package)
    if (exists(generic, home, inherits = FALSE)) {
      registerS3method(generic, "clbayes_fit", method, home)
    }
  }
  if (isNamespaceLoaded(package)) register()
  setHook(packageEvent(package, "onLoad"), register)
}

#' The frame of the innermost running call of another package's function, or `NULL`
#'
#' @param package,name Strings.
#' @noRd
calling_frame <- function(package, name) {
  wanted <- if (isNamespaceLoaded(package)) get0(name, asNamespace(package), inherits = FALSE)
  for (frame in rev(seq_len(sys.nframe()))) {
    if (identical(sys.function(frame), wanted)) {
      return(sys.frame(frame))
    }
  }
}

#' Those of another package's arguments that are meant for a prediction
#'
#' @param ... Arguments, among them the other package's own.
#' @returns A list.
#' @noRd
prediction_arguments <- function(...) {
  asked <- list(...)
  asked[intersect(names(asked), setdiff(names(formals(prediction_request)), "..."))]
}

refuse_vcov <- function(vcov) {
  if (!is.null(vcov)) abort("{.arg vcov} does not apply: a fit's uncertainty is its posterior.")
}

#' The columns of the data that say which group of a term a row is in
#'
#' @param term A group term.
#' @param recipe The fit's recipe.
#' @noRd
group_inputs <- function(term, recipe) input_names(recipe$variables[term$factors], recipe)

#' What `predict()` gives, as a table with insight's names
#'
#' @param fit A fit.
#' @param data A data frame, or `NULL` for the fitted rows.
#' @param kind "link", "prediction", or any other string for the expected response.
#' @param level The probability inside the intervals, or `NULL` or `NA` for none.
#' @param asked A result of `prediction_arguments()`.
#' @returns A data frame of `Predicted`; with a level, also `SE`, `CI_low` and `CI_high`. If a row
#'   has several values, `Row` and `Response` come first.
#' @noRd
prediction_table <- function(fit, data, kind, level, asked) {
  arguments <- list(fit, data, type = if (kind == "link") "link" else "response")
  has_interval <- !is.null(level) && !anyNA(level)
  if (has_interval) {
    interval <- if (kind == "prediction") "prediction" else "credible"
    arguments <- c(arguments, se.fit = TRUE, interval = interval, list(level = level))
  }
  found <- do.call(function(...) stats::predict(...), c(arguments, asked))
  shape <- if (has_interval) found$se.fit else found
  table <- if (has_interval) {
    ends <- split(found$fit, slice.index(found$fit, 2))
    errors <- as.vector(shape)
    data.frame(Predicted = ends[[1]], SE = errors, CI_low = ends[[2]], CI_high = ends[[3]])
  } else {
    data.frame(Predicted = as.vector(found))
  }
  if (!is.matrix(shape)) {
    return(table)
  }
  data.frame(Row = c(row(shape)), Response = colnames(shape)[col(shape)], table)
}
