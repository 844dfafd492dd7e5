# Unless asked otherwise, a fit keeps about this many numbers (200 MB) of the group effects' draws.
effect_budget <- 2.5e7

#' The levels of a term's grouping factor, and each row's level
#'
#' @param term A group term.
#' @param frame A frame.
#' @returns `list(levels, codes)`. In `a:b`, `a` varies slowest.
#' @noRd
grouping_labels <- function(term, frame) {
  parts <- lapply(term$factors, function(name) {
    x <- frame$values[[name]]
    if (NCOL(x) != 1) abort("The grouping of {.code {term$label}} must be one column.")
    as_labels(x)
  })
  Reduce(function(slow, fast) {
    width <- length(fast$levels)
    pair <- (slow$codes - 1) * width + (fast$codes - 1)
    seen <- sort(unique(pair), method = "radix")
    levels <- paste(slow$levels[seen %/% width + 1], fast$levels[seen %% width + 1], sep = ":")
    list(levels = levels, codes = match(pair, seen))
  }, parts)
}

#' Complete the group terms from the data, and put them in lme4's order
#'
#' @param terms A list of results of `read_group_term()`.
#' @param codings A result of `variable_codings()`.
#' @inheritParams grouping_labels
#' @returns `list(terms, sparse)`: the terms with `levels` and `coefficients`, and their columns.
#' @noRd
training_groups <- function(terms, codings, frame) {
  built <- lapply(terms, function(term) {
    labels <- grouping_labels(term, frame)
    check_grouping(term, labels$levels)
    term$block <- span_intercept(term$block, codings)
    term$levels <- labels$levels
    term$coefficients <- c(
      if (term$block$intercept) "(Intercept)", block_column_names(term$block, codings)
    )
    check_group_size(term, frame$size)
    list(term = term, sparse = group_columns(term, labels, codings, frame))
  })
  check_terms_distinct(lapply(built, `[[`, "term"))
  counts <- vapply(built, function(x) length(x$term$levels), 0L)
  if (any(diff(counts) > 0)) built <- built[rev(order(counts))]
  list(terms = lapply(built, `[[`, "term"), sparse = bind_sparse(lapply(built, `[[`, "sparse")))
}

check_terms_distinct <- function(terms) {
  names <- unlist(lapply(terms, function(term) paste(term$coefficients, "|", term$name)))
  if (anyDuplicated(names) > 0) {
    abort(c(
      "Two group terms both hold {.code {names[anyDuplicated(names)]}}.",
      "Keep it in one: {.code (0 + x | g)} is a slope without an intercept."
    ))
  }
}

check_grouping <- function(term, levels) {
  if (length(levels) < 2) {
    abort(c(
      "The group term {.code {term$label}} has only the level {quote_labels(levels)}.",
      "A variance needs two or more. Take the term out of the model."
    ))
  }
  if (length(term$factors) == 1) {
    warn_similar_levels(levels, term$name)
  } else if (anyDuplicated(levels) > 0) {
    abort(c(
      "Two levels of {.code {term$label}} are both {quote_labels(levels[anyDuplicated(levels)])}.",
      "Take the colons out of the labels."
    ))
  }
}

#' A term's sparse columns: level by level, coefficient fastest
#'
#' @inheritParams training_groups
#' @inheritParams grouping_labels
#' @param labels A result of `grouping_labels()`.
#' @noRd
group_columns <- function(term, labels, codings, frame) {
  values <- if (term$block$intercept) list(NULL)
  for (inner in term$block$terms) {
    columns <- dense_columns(term_entries(inner, codings, frame), frame$size)
    values <- c(values, lapply(columns, as.double))
  }
  width <- length(values)
  entries <- lapply(seq_len(width), function(k) {
    list(column = (labels$codes - 1L) * width + k, value = values[[k]])
  })
  sparse_columns(list(width = width * length(labels$levels), entries = entries), frame$size)
}

#' Refuse a Gaussian term whose variance cannot be told from the residual one
#'
#' @param model The model list, with its priors.
#' @param rows A count.
#' @noRd
check_groups_identified <- function(model, rows) {
  if (model$family$family != "gaussian" || model$priors$aux$kind == "constant") {
    return(invisible())
  }
  for (term in model$groups) {
    if (length(term$levels) == rows && term$block$intercept) {
      abort(c(
        "The group term {.code {term$label}} has one row per level, so it mimics {.var sigma}.",
        "Drop it, or if the errors' size is known, fix it with {.code prior_aux = constant(1)}."
      ))
    }
  }
}

#' The number of effects of each group term, for one linear predictor
#'
#' @inheritParams check_groups_identified
#' @noRd
group_sizes <- function(model) {
  vapply(model$groups, function(term) length(term$levels) * length(term$coefficients), 0L)
}

#' The names of the group effects, in the order of their draws
#'
#' @inheritParams check_groups_identified
#' @noRd
effect_names <- function(model) {
  unlist(lapply(model$predictors, function(predictor) {
    lapply(model$groups, function(term) {
      levels <- rep(spaceless(term$levels), each = length(term$coefficients))
      paste0("b[", predictor, term$coefficients, " ", term$name, ":", levels, "]")
    })
  }))
}

#' Levels with `_` for spaces, unless two would then be the same
#'
#' @param levels A character vector.
#' @noRd
spaceless <- function(levels) {
  joined <- gsub(" ", "_", levels, fixed = TRUE, useBytes = !all(validEnc(levels)))
  if (anyDuplicated(joined) > 0) levels else joined
}

#' The names of one term's variances and covariances: the lower triangle by column
#'
#' @inheritParams grouping_labels
#' @param predictor A string: the prefix of the linear predictor.
#' @noRd
covariance_names <- function(term, predictor) {
  coefficients <- paste0(predictor, term$coefficients)
  pairs <- outer(coefficients, coefficients, paste, sep = ",")
  paste0("Sigma[", term$name, ":", pairs[lower.tri(pairs, diag = TRUE)], "]")
}

#' How many draws per chain to keep of the group effects
#'
#' @param effect_draws What the user gave.
#' @param effects A count of effects.
#' @param options A result of `sampling_options()`.
#' @returns A count.
#' @noRd
choose_effect_draws <- function(effect_draws, effects, options) {
  if (identical(effect_draws, "all")) {
    return(options$draws)
  }
  if (!identical(effect_draws, "auto")) {
    return(check_count(effect_draws, 0, options$draws))
  }
  affordable <- effect_budget / effects / options$chains
  if (affordable >= options$draws) {
    return(options$draws)
  }
  kept <- min(options$draws, max(25, affordable %/% 25 * 25))
  if (options$progress && kept < options$draws) {
    inform(c(
      "Keeping {kept} of {options$draws} draws per chain of the {effects} group effects.",
      "Their means and standard deviations use every draw. Set {.arg effect_draws} to change this."
    ), "effects_thinned")
  }
  kept
}
