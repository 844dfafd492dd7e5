#' The levels and contrasts of a factor, text or logical variable
#'
#' @param x The variable.
#' @param label A string: its name.
#' @param contrast A matrix, a function, its name, or `NULL`.
#' @noRd
factor_coding <- function(x, label, contrast) {
  levels <- if (is.logical(x)) c("FALSE", "TRUE") else as_labels(x)$levels
  if (length(levels) < 2) {
    abort("{.var {label}} has only the level {quote_labels(levels)}. Take it out of the model.")
  }
  contrast <- contrast %||% attr(x, "contrasts") %||% getOption("contrasts")[[1 + is.ordered(x)]]
  if (identical(contrast, "contr.treatment") || identical(contrast, stats::contr.treatment)) {
    return(list(levels = levels))
  }
  if (isS4(contrast) && !is.function(contrast)) contrast <- as.matrix(contrast)
  if (is.matrix(contrast) && nrow(contrast) > length(levels)) {
    contrast <- remaining_contrasts(contrast, levels, base::levels(x), label)
  }
  list(levels = levels, contrast = contrast_matrix(levels, contrast, label))
}

#' Contrasts of the same kind, for the levels that remain of those they were made for
#'
#' @param contrast A matrix.
#' @param levels,all_levels Character vectors: the levels in use, and the factor's or `NULL`.
#' @inheritParams factor_coding
#' @returns A matrix with a row per level in use.
#' @noRd
remaining_contrasts <- function(contrast, levels, all_levels, label) {
  size <- nrow(contrast)
  if (length(all_levels) != size) all_levels <- as.character(rownames(contrast))
  rows <- match_labels(levels, all_levels)
  makers <- list(stats::contr.sum, stats::contr.helmert, if (size < 96) stats::contr.poly)
  for (maker in if (ncol(contrast) == size - 1) Filter(is.function, makers)) {
    factor <- sum(contrast * maker(size)) / sum(maker(size)^2)
    if (isTRUE(all.equal(factor * c(maker(size)), c(contrast)))) {
      return(factor * maker(length(levels)))
    }
  }
  if (!anyNA(rows)) {
    kept <- contrast[rows, , drop = FALSE]
    kept <- kept[, colSums(kept != 0) > 0, drop = FALSE]
    # Treatment contrasts that have lost their reference take the first level for it.
    if (ncol(kept) == length(rows) && all(kept == diag(length(rows)))) {
      kept <- kept[, -1, drop = FALSE]
    }
    if (ncol(kept) > 0 && qr(cbind(1, kept))$rank == 1 + ncol(kept)) {
      return(kept)
    }
  }
  abort(c(
    "The contrasts of {.var {label}} are for {size} levels, but {length(levels)} are in use.",
    "Give {.arg contrasts} for {quote_labels(levels)}."
  ))
}

contrast_matrix <- function(levels, contrast, label) {
  if (!is.matrix(contrast)) {
    what <- sprintf("the contrasts of the %d levels of `%s`", length(levels), label)
    check_working_memory(length(levels)^2, what, "Use {.fn contr.treatment}, or a group term.")
  }
  prototype <- factor(levels, levels, exclude = NULL)
  tryCatch(
    {
      stats::contrasts(prototype, if (is.matrix(contrast)) ncol(contrast)) <- contrast
      as.matrix(stats::contrasts(prototype))
    },
    error = function(error) {
      abort("The contrasts of {.var {label}} cannot be formed: {conditionMessage(error)}")
    }
  )
}
