# What the data cannot estimate: a row in an empty cell, one that moves a dropped column off its
# constant, or one that leaves the span of the fitted rows where nothing but the default prior
# speaks. A fit's gaps are a list:
# * `constants`: the value of each dropped column, or `NA` if it is not known;
# * `aliases`: a matrix whose columns span the null space of the intercept and the kept columns,
#   each of length 1 in units of the columns' spreads.
# They are found when a prediction needs them, so that the fit pays nothing.

# A column is aliased if the others leave less than this share of its sum of squares.
alias_tolerance <- 1e-11
# A row is estimable if it is within so many spreads of the fitted rows' span.
span_tolerance <- 1e-4
# Of more columns than this, those that the data say least about are searched.
most_searched_columns <- 2000

#' A basis of the combinations of coefficients that the data cannot estimate
#'
#' @param fit A `clbayes_glm` or a `clbayes_multi_normal`.
#' @returns `NULL` if there are none. Otherwise an orthonormal matrix, with a named row for each
#'   column of `full_model_matrix()`. It holds for each linear predictor.
#' @noRd
null_space <- function(fit) {
  gaps <- estimation_gaps(fit)
  if (is.null(gaps)) {
    return(NULL)
  }
  model <- fit$model
  kept <- c(TRUE, model$columns$kept)
  known <- !is.na(gaps$constants)
  basis <- matrix(0, length(kept), ncol(gaps$aliases) + sum(known))
  basis[kept, seq_len(ncol(gaps$aliases))] <- gaps$aliases
  own <- ncol(gaps$aliases) + seq_len(sum(known))
  basis[cbind(which(!kept)[known], own)] <- 1
  stand_in <- if (!has_intercepts(model)) utils::head(which(model$columns$sd == 0), 1)
  basis[which(kept)[1 + sum(stand_in)], own] <-
    -gaps$constants[known] / c(model$columns$mean[stand_in], 1)[1]
  if (!has_intercepts(model)) basis <- basis[-1, , drop = FALSE]
  names <- c(if (has_intercepts(model)) "(Intercept)", all_column_names(model))
  if (ncol(basis) > 0) `rownames<-`(qr.Q(qr(basis, tol = 0)), names)
}

#' The model matrix with its dropped columns, and a column of ones for an ordinal model's cutpoints
#'
#' @inheritParams null_space
#' @param data New rows.
#' @noRd
full_model_matrix <- function(fit, data) {
  fit <- with_all_columns(fit)
  fit$model$intercept <- has_intercepts(fit$model)
  fit$model$columns$names <- all_column_names(fit$model)
  stats::model.matrix(fit, data)
}

#' A fit for which `glm_rows()` drops no column
#'
#' @inheritParams null_space
#' @noRd
with_all_columns <- function(fit) {
  fit$model$columns$kept[] <- TRUE
  fit
}

all_column_names <- function(model) {
  if (!is.null(model$fixed)) {
    return(block_column_names(model$fixed, model$codings))
  }
  kept <- model$columns$kept
  replace(model$matrix_names %||% paste0("x", seq_along(kept)), kept, model$columns$names)
}

#' A fit's gaps, or `NULL` if it has none
#'
#' @inheritParams null_space
#' @noRd
estimation_gaps <- function(fit) {
  model <- check_fit(fit)$model
  if (!is.null(fit$facts)) {
    return(fit$facts$gaps)
  }
  shares <- prior_shares(fit)
  dropped <- !model$columns$kept
  if (is.null(shares) && !any(dropped)) {
    return(NULL)
  }
  rows <- tryCatch(glm_rows(with_all_columns(fit), re_form = NA, needs = "response"),
    clbayes_no_data = function(error) NULL
  )
  aliases <- no_aliases(sum(!dropped))
  if (is.null(rows)) {
    # An indicator is constant because its cell is empty. Of a number nothing is known.
    return(list(constants = ifelse(is_cell_column(model)[dropped], 0, NA), aliases = aliases))
  }
  counts <- rep_len(row_information(rows$response), rows$design$rows)
  constants <- design_row(keep_design_columns(rows$design, dropped), which.max(counts))
  if (!is.null(shares)) aliases <- fitted_aliases(rows, counts > 0, model, shares)
  if (length(constants) + ncol(aliases) > 0) list(constants = constants, aliases = aliases)
}

design_row <- function(design, row) {
  if (length(design$order) == 0) numeric() else as.vector(design_reader(design)(row))
}

no_aliases <- function(columns) matrix(0, 1 + columns, 0)

#' Each slope's posterior variance over its prior one, or `NULL` if no alias can matter
#'
#' Along an alias the posterior is the prior, so the shares sum to 1 or more. Far less spares a
#' reading of the data, but only where each slope's prior is on that slope and has a fixed scale.
#'
#' @inheritParams null_space
#' @noRd
prior_shares <- function(fit) {
  model <- fit$model
  slopes <- seq_along(model$columns$names)
  if (model$prior_only || length(slopes) == 0 || length(searched_sets(model)) == 0) {
    return(NULL)
  }
  spreads <- fit$statistics[model$intercept + slopes, "sd"]
  shares <- unname(spreads / model$priors$slopes$scale[slopes])^2
  is_plain <- is.null(c(model$centring$at, model$centring$constant, model$priors$horseshoe))
  if (!is_plain || !isTRUE(sum(shares) < 0.2)) shares
}

#' Flags for each set of kept columns among which aliases count
#'
#' A prior that the user chose is meant to speak where the data do not. So is any prior in a model
#' with more columns than rows, where nearly every new row leaves the span. Only empty cells count
#' then.
#'
#' @inheritParams find_aliases
#' @param rows A count of informative rows.
#' @noRd
searched_sets <- function(model, rows = Inf) {
  given <- model$priors$given$prior
  columns <- sum(model$columns$kept)
  if (!is_default_prior(given) && !identical(given, normal(0, default_width, autoscale = TRUE))) {
    return(cell_column_sets(model, 2))
  }
  if (has_intercepts(model) + columns > rows) cell_column_sets(model) else list(rep(TRUE, columns))
}

#' The `aliases` of a regression's fitted rows
#'
#' @param rows A result of `glm_rows()` with all columns.
#' @inheritParams find_aliases
#' @noRd
fitted_aliases <- function(rows, informative, model, shares) {
  # Far from its origin, a variable's powers and products can be told apart only once it is centred.
  if (!is.null(model$centring$at)) {
    model$centring$groups <- NULL
    centred <- replace(model, "columns", list(centred_columns(model)))
    aliases <- find_aliases(centre_inputs(model, rows)$design, informative, centred, shares)
    if (ncol(aliases) == 0) {
      return(aliases)
    }
  }
  find_aliases(keep_design_columns(rows$design, model$columns$kept), informative, model, shares)
}

#' The `aliases` of a design
#'
#' @param design The design of the kept columns.
#' @param informative A flag per row.
#' @param model A model list.
#' @param shares A result of `prior_shares()`.
#' @noRd
find_aliases <- function(design, informative, model, shares) {
  sets <- searched_sets(model, sum(informative))
  bases <- lapply(sets, function(set) {
    set[set] <- rank(-shares[set], ties.method = "first") <= most_searched_columns
    centre <- model$columns$mean[set] * has_intercepts(model)
    own <- design_null_space(keep_design_columns(design, set), informative, centre, model)
    basis <- matrix(0, 1 + length(set), ncol(own))
    basis[c(TRUE, set), ] <- own
    basis
  })
  basis <- do.call(cbind, c(list(no_aliases(length(shares))), bases))
  if (length(sets) < 2 || ncol(basis) == 0) {
    return(basis)
  }
  factors <- qr(basis)
  basis[, factors$pivot[seq_len(factors$rank)], drop = FALSE]
}

#' For each term of factors alone, flags for its kept columns and those of its margins
#'
#' @inheritParams find_aliases
#' @param fewest A count: terms of fewer factors are left out.
#' @noRd
cell_column_sets <- function(model, fewest = 1) {
  terms <- model$fixed$terms
  crossed <- Filter(function(x) length(x$variables) >= fewest && is_cell_term(x, model), terms)
  owner <- if (length(crossed) > 0) column_terms(model)[model$columns$kept]
  sets <- lapply(crossed, function(term) {
    owner %in% which(vapply(terms, function(other) all(other$variables %in% term$variables), NA))
  })
  Filter(any, sets)
}

is_cell_term <- function(term, model) {
  all(lengths(lapply(model$codings[term$variables], `[[`, "levels")) > 0)
}

is_cell_column <- function(model) {
  vapply(model$fixed$terms, is_cell_term, NA, model)[column_terms(model)] %in% TRUE
}

column_terms <- function(model) {
  widths <- lengths(lapply(model$fixed$terms, term_column_names, model$codings))
  if (is.null(model$fixed)) NA[seq_along(model$columns$kept)] else rep(seq_along(widths), widths)
}

#' The null space of some rows of a design, by a pivoted Cholesky factor of their cross product
#'
#' @inheritParams find_aliases
#' @param centre Numbers to take from the columns, for accuracy.
#' @returns A matrix with a row for the intercept, which is 0 if there is none, and for each column.
#' @noRd
design_null_space <- function(design, informative, centre, model) {
  data <- linear_data(design, centre)
  data[c("y", "weights")] <- list(numeric(design$rows), as.double(informative))
  dense_only <- replace(data, "sparse", list(NULL))
  gram <- .Call(ffi_dense_gram, dense_only, device_placement(linear_device(design)))$gram
  gram <- border_gram(gram, data)
  used <- c(has_intercepts(model), rep(TRUE, length(centre)))
  spread <- sqrt(diag(gram)[used] / gram[1, 1])
  spread[spread == 0] <- 1
  scaled <- gram[used, used, drop = FALSE] / gram[1, 1] / tcrossprod(spread)
  # chol() warns of the very deficiency that is sought.
  root <- suppressWarnings(chol(scaled, pivot = TRUE, tol = alias_tolerance))
  free <- seq_len(attr(root, "rank"))
  count <- nrow(root) - length(free)
  basis <- matrix(0, length(used), count)
  if (count == 0) {
    return(basis)
  }
  solved <- if (length(free) > 0) backsolve(root, root[free, -free, drop = FALSE], length(free))
  own <- rbind(solved, -diag(count))[order(attr(root, "pivot")), , drop = FALSE]
  own[abs(own) < 1e-9] <- 0
  basis[used, ] <- own / rep(sqrt(colSums(own^2)), each = nrow(own)) / spread
  basis[1, ] <- basis[1, ] - data$centre %*% basis[1 + seq_along(data$centre), , drop = FALSE]
  basis[c(1, 1 + order(design$order)), , drop = FALSE]
}

#' The data list of a design alone
#'
#' @inheritParams design_null_space
#' @noRd
linear_data <- function(design, centre) {
  model <- list(
    intercept = TRUE, columns = list(mean = centre), family = plain_family(resolve_family(gaussian))
  )
  glm_data_list(model, list(design = design))
}

linear_device <- function(design) {
  resolve_device(if (is.null(design$device_matrix)) cpu() else design$device_matrix@device)
}

#' Which rows need what the data cannot estimate
#'
#' @param gaps A fit's gaps.
#' @param design A design with all columns, also the dropped ones.
#' @param columns A model's `columns`.
#' @returns A flag per row.
#' @noRd
unestimable_rows <- function(gaps, design, columns) {
  lost <- logical(design$rows)
  known <- !is.na(gaps$constants)
  if (any(known)) {
    values <- gaps$constants[known]
    own <- keep_design_columns(design, replace(!columns$kept, !columns$kept, known))
    probes <- probe_weights(length(values)) / ifelse(values == 0, 1, abs(values))
    lost <- exceeds(own, values, rbind(-values %*% probes, probes), 1e-9 * sum(values != 0))
  }
  if (ncol(gaps$aliases) > 0) {
    probes <- gaps$aliases %*% probe_weights(ncol(gaps$aliases))
    own <- keep_design_columns(design, columns$kept)
    lost <- lost | exceeds(own, columns$mean, probes, span_tolerance)
  }
  lost
}

#' Weights for two combinations of many conditions, which only a freak row would make both cancel
#'
#' @param count A count.
#' @noRd
probe_weights <- function(count) cbind(2 + sin(seq_len(count)), 2 + cos(sqrt(2) * seq_len(count)))

#' Is any of some linear functions of a row beyond a bound?
#'
#' @inheritParams design_null_space
#' @param probes A matrix: each column has an intercept, and then a slope for each column.
#' @param bound A number.
#' @returns A flag per row.
#' @noRd
exceeds <- function(design, centre, probes, bound) {
  data <- linear_data(design, centre)
  slopes <- t(probes[1 + design$order, , drop = FALSE])
  intercepts <- probes[1, ] + slopes[, seq_along(data$centre), drop = FALSE] %*% data$centre
  parameters <- unname(cbind(intercepts, slopes, 1))
  values <- with_progress(FALSE, {
    run_pointwise(data, parameters, "linpred", "none", linear_device(design))
  })
  colSums(abs(values) > bound) > 0
}

#' Warn that some new rows give `NA`, and name the columns at fault
#'
#' @param lost A result of `unestimable_rows()`.
#' @inheritParams unestimable_rows
#' @param kept,names A flag and a name for each of the design's columns.
#' @noRd
warn_of_unestimable <- function(lost, gaps, design, kept, names) {
  row <- design_row(design, which.max(lost))
  moved <- names[!kept][which(abs(row[!kept] - gaps$constants) > 1e-9 * abs(gaps$constants))]
  broken <- abs(c(1, row[kept]) %*% gaps$aliases) > span_tolerance / 10
  tied <- names[kept][rowSums(gaps$aliases[-1, broken, drop = FALSE] != 0) > 0]
  warn(c(
    "The prediction is NA for {sum(lost)} new row{?s} that the data cannot estimate.",
    if (length(moved) > 0) {
      "The fit dropped {quote_labels(moved)}: a constant column, as that of an empty cell is."
    } else if (length(tied) > 0) {
      "In the fitted rows {quote_labels(tied)} cannot be told apart, as when a cell is empty."
    },
    "To predict there, leave out the term at fault or make it a group term."
  ), "unestimable")
}
