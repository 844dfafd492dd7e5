# Unless asked otherwise, a fit keeps about this many numbers (200 MB) of the group effects' draws.
effect_budget <- 2.5e7

#' The levels of a term's grouping factor, and each row's level
#'
#' @param term A group term.
#' @param frame A frame.
#' @returns `list(levels, codes)`. In `a:b`, `a` varies slowest.
#' @noRd
grouping_labels <- function(term, frame) cross_labels(lapply(term$factors, grouping_factor, frame))

grouping_factor <- function(name, frame) {
  x <- frame$values[[name]]
  if (NCOL(x) != 1) abort("The grouping factor {.var {frame$labels[[name]]}} must be one column.")
  as_labels(x)
}

cross_labels <- function(parts) {
  parts <- lapply(parts, `[`, c("levels", "codes"))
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
  factors <- unique(unlist(lapply(terms, `[[`, "factors")))
  terms <- unlist(lapply(terms, coded_terms, codings), recursive = FALSE)
  parts <- lapply(stats::setNames(nm = factors), grouping_factor, frame)
  for (name in setdiff(factors, names(codings))) {
    warn_of_doubtful_labels(frame$values[[name]], frame$labels[[name]], frame_row_names(frame),
      numbers = FALSE, levels = parts[[name]]$levels
    )
  }
  built <- lapply(terms, function(term) {
    labels <- cross_labels(parts[term$factors])
    check_grouping(term, labels$levels)
    term$levels <- labels$levels
    term$parts <- kept_parts(parts[term$factors])
    check_group_size(term, frame$size)
    list(term = term, sparse = group_columns(term, labels, codings, frame))
  })
  check_terms_distinct(lapply(built, `[[`, "term"))
  counts <- vapply(built, function(x) length(x$term$levels), 0L)
  if (any(diff(counts) > 0)) built <- built[rev(order(counts))]
  list(terms = lapply(built, `[[`, "term"), sparse = bind_sparse(lapply(built, `[[`, "sparse")))
}

#' A term with its coefficients; or if it came from a double bar, a term for each of them
#'
#' @inheritParams grouping_labels
#' @inheritParams training_groups
#' @returns A list of terms. One that takes a single column of its block has its position `column`.
#' @noRd
coded_terms <- function(term, codings) {
  whole <- term$whole
  term$whole <- NULL
  if (is.null(whole)) {
    term$block <- span_intercept(term$block, codings)
  } else {
    # A factor has the columns that it would have before a single bar.
    own <- unlist(lapply(term$block$terms, `[[`, "variables"))
    for (inner in span_intercept(whole, codings)$terms) {
      if (!setequal(inner$variables, own)) next
      term$block$terms[[1]]$full <- inner$full[match(own, inner$variables)]
    }
  }
  names <- c(if (term$block$intercept) "(Intercept)", block_column_names(term$block, codings))
  if (is.null(whole) || length(names) == 1) {
    return(list(c(term, list(coefficients = names))))
  }
  lapply(seq_along(names), function(j) c(term, list(coefficients = names[j], column = j)))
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
  if (anyDuplicated(levels) > 0) {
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
    values <- c(values, lapply(columns[term[["column"]] %||% TRUE], as.double))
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
  if (!family_row(model)$normal_noise || model$priors$aux$kind[1] == "constant") {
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
