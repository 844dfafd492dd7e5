# R's and the kernels' indexes have 32 bits, and LAPACK's must reach every cell of a square matrix.
size_limits <- c(
  rows = 2^31 - 1, coefficients = 46340, term_columns = 1e7, entries = 2^31 - 1, effects = 2^29,
  draws = 2^31 - 1
)

#' Refuse a size past its limit
#'
#' @param size A number.
#' @param limit A name in `size_limits`.
#' @param what A string: what was counted.
#' @param remedy A string of cli markup.
#' @noRd
check_size <- function(size, limit, what, remedy) {
  if (size > size_limits[[limit]]) {
    abort(c(
      "There are {with_commas(size)} {what}; the limit is {with_commas(size_limits[[limit]])}.",
      remedy
    ), "too_large")
  }
}

with_commas <- function(count) formatC(count, format = "f", digits = 0, big.mark = ",")

check_row_count <- function(rows) {
  check_size(rows, "rows", "rows", "Merge equal rows, and give their counts as {.arg weights}.")
}

check_entry_count <- function(entries) {
  check_size(entries, "entries", "sparse entries", "Use fewer rows or terms.")
}

#' Refuse a dense curvature that is too large
#'
#' @param coefficients A number: the dense coefficients, or a bound below it.
#' @noRd
check_curvature_fits <- function(coefficients) {
  remedy <- "Use fewer columns or classes, a sparse matrix, or a group term for a large factor."
  check_size(coefficients, "coefficients", "dense coefficients", remedy)
  what <- sprintf("the curvature of %.0f dense coefficients", coefficients)
  check_working_memory(6 * coefficients^2, what, remedy)
}

#' As `check_matrix_fits()`, but a small limit that was meant for results stops no small fit
#'
#' @inheritParams check_matrix_fits
#' @noRd
check_working_memory <- function(cells, what, remedy) {
  if (cells > 1e7) check_matrix_fits(cells, what, remedy)
}

#' Refuse a term of a formula whose columns could not be held
#'
#' @param term An element of a block's `terms`.
#' @param codings A result of `variable_codings()`.
#' @param rows A count.
#' @param sparse A flag: may the term be sparse?
#' @noRd
check_term_size <- function(term, codings, rows, sparse) {
  shape <- function(coding, full) {
    if (is.null(coding$levels)) {
      rep(length(coding$suffixes), 2)
    } else if (full || is.null(coding$contrast)) {
      c(length(coding$levels) - !full, 1)
    } else {
      rep(ncol(coding$contrast), 2)
    }
  }
  shapes <- mapply(shape, codings[term$variables], term$full)
  width <- prod(shapes[1, ])
  entries <- prod(shapes[2, ])
  check_term_width(term, width)
  if (sparse && width > sparse_columns_above * entries) {
    check_entry_count(rows * entries)
  } else {
    check_working_memory(rows * width, sprintf("the %.0f %s", width, term_label(term)), term_remedy)
  }
}

check_term_width <- function(term, width) {
  check_size(width, "term_columns", term_label(term), term_remedy)
}

term_label <- function(term) paste("columns in the term", paste(term$variables, collapse = ":"))

term_remedy <- "Simplify the term, or make it a group term."

#' Refuse a group term with too many effects or entries
#'
#' @param term A group term with its `levels` and `coefficients`.
#' @param rows A count.
#' @noRd
check_group_size <- function(term, rows) {
  width <- as.double(length(term$coefficients))
  label <- paste("effects in the group term", term$label)
  check_size(width * length(term$levels), "effects", label, "Use fewer levels or slopes.")
  check_entry_count(width * rows)
}

#' Refuse a regression whose curvature could not be held
#'
#' @param model The model list.
#' @param design Its design.
#' @noRd
check_model_size <- function(model, design) {
  dense <- dense_count(design)
  check_curvature_fits((1 + dense) * length(model$predictors) + length(model$auxiliaries))
}

#' Refuse draws that could not be held
#'
#' @param control The sampler's control list.
#' @param parameters,effects Counts: the values of one draw.
#' @noRd
check_draws_fit <- function(control, parameters, effects = 0) {
  statistics <- 8
  per_chain <- control$draws * (parameters + statistics) + control$effect_draws * effects
  check_working_memory(
    control$chains * per_chain, sprintf("%.0f draws", control$chains * control$draws),
    "Ask for fewer {.arg draws}, {.arg chains} or {.arg effect_draws}."
  )
}
