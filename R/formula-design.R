# The columns of a model, with the names, order and values of model.matrix(). That function would
# copy every numeric column and make factors dense, so the terms are expanded here. A design is
# `list(rows, dense, device_dense, sparse, order)`: the first four as the C code reads them, and
# `order`, the model matrix's position of each dense and then each sparse column.

# A term of indicators is sparse when it has more columns and more cells than these.
sparse_columns_above <- 16
sparse_cells_above <- 1e6

dense_count <- function(design) length(design$order) - (design$sparse$columns %||% 0)

#' How each variable of some blocks becomes columns
#'
#' @param blocks A list of results of `term_block()`.
#' @param frame A frame.
#' @param kinds A named character vector from `column_kind()`.
#' @param contrasts What the user gave as `contrasts`.
#' @returns A named list. A factor has `levels` and `contrast` (a matrix, or `NULL` for treatment
#'   contrasts); a number has the `suffixes` of its columns.
#' @noRd
variable_codings <- function(blocks, frame, kinds, contrasts = NULL) {
  variables <- block_variables(blocks)
  labelled <- variables[kinds[variables] %in% c("factor", "logical")]
  unknown <- setdiff(names(contrasts), frame$labels[labelled])
  if (length(contrasts) > 0 && (!is.list(contrasts) || is.null(names(contrasts)))) {
    abort("{.arg contrasts} must be a named list, such as {.code list(f = \"contr.sum\")}.")
  }
  if (length(unknown) > 0) abort("{.arg contrasts} names {.var {unknown}}: no factor of the model.")
  lapply(stats::setNames(nm = variables), function(name) {
    x <- frame$values[[name]]
    label <- frame$labels[[name]]
    if (name %in% labelled) {
      declared <- grepl("^(as\\.)?(factor|ordered|character)\\(", label)
      coding <- factor_coding(x, label, contrasts[[label]])
      warn_of_doubtful_labels(x, label, frame_row_names(frame), !declared, coding$levels)
      return(coding)
    }
    list(suffixes = if (NCOL(x) == 1) "" else colnames(x) %||% as.character(seq_len(ncol(x))))
  })
}

block_variables <- function(blocks) {
  terms <- unlist(lapply(blocks, `[[`, "terms"), recursive = FALSE)
  as.character(unique(unlist(lapply(terms, `[[`, "variables"))))
}

#' Without an intercept, the first factor gets a column for every level
#'
#' @param block A result of `term_block()`.
#' @param codings A result of `variable_codings()`.
#' @returns The block.
#' @noRd
span_intercept <- function(block, codings) {
  for (j in if (!block$intercept) seq_along(block$terms)) {
    term <- block$terms[[j]]
    is_factor <- vapply(codings[term$variables], function(coding) !is.null(coding$levels), NA)
    first <- which(is_factor & !term$full)[1]
    if (!is.na(first)) {
      block$terms[[j]]$full[first] <- TRUE
      break
    }
  }
  block
}

#' The names of a term's columns
#'
#' @param term An element of a block's `terms`.
#' @inheritParams span_intercept
#' @noRd
term_column_names <- function(term, codings) {
  parts <- lapply(seq_along(term$variables), function(i) {
    coding <- codings[[term$variables[i]]]
    suffixes <- coding$suffixes %||% if (term$full[i]) {
      coding$levels
    } else if (is.null(coding$contrast)) {
      coding$levels[-1]
    } else {
      colnames(coding$contrast) %||% seq_len(ncol(coding$contrast))
    }
    paste0(term$variables[i], suffixes)
  })
  check_term_width(term, prod(lengths(parts)))
  Reduce(function(a, b) paste(a, rep(b, each = length(a)), sep = ":"), parts)
}

block_column_names <- function(block, codings) {
  as.character(unlist(lapply(block$terms, term_column_names, codings)))
}

#' A variable's columns as entries
#'
#' An entry puts `value` (`NULL` for 1) into `column`, which is one number, or one per row with `NA`
#' for none. So a factor of any number of indicators is a single entry.
#'
#' @param x The variable.
#' @param coding Its element of `variable_codings()`.
#' @param full A flag: one column per level?
#' @param label A string: its name.
#' @returns `list(width, entries)`.
#' @noRd
variable_entries <- function(x, coding, full, label) {
  if (is.null(coding$levels)) {
    values <- lapply(seq_len(NCOL(x)), function(j) as.double(if (is.matrix(x)) x[, j] else x))
  } else {
    codes <- fitted_level_codes(x, coding$levels, label)
    if (full || is.null(coding$contrast)) {
      columns <- if (full) seq_along(coding$levels) else c(NA, seq_along(coding$levels[-1]))
      return(list(width = max(columns[-1]), entries = list(list(column = columns[codes]))))
    }
    contrast <- unname(coding$contrast)
    values <- lapply(seq_len(ncol(contrast)), function(j) as.double(contrast[, j])[codes])
  }
  entries <- lapply(seq_along(values), function(j) list(column = j, value = values[[j]]))
  list(width = length(values), entries = entries)
}

#' Each row's position among the fitted levels; an unseen level is an error
#'
#' @param levels A character vector.
#' @inheritParams variable_entries
#' @noRd
fitted_level_codes <- function(x, levels, label) {
  found <- as_labels(x)
  positions <- match_levels(found, list(levels = levels))
  if (anyNA(positions)) {
    abort(c(
      paste(
        "{.var {label}} has a level that the fit has not seen:",
        "{quote_labels(found$levels[is.na(positions)])}."
      ),
      "The fit knows {quote_labels(levels)}."
    ))
  }
  positions[found$codes]
}

#' A term's entries: the row-wise product of its variables', the first varying fastest
#'
#' @inheritParams term_column_names
#' @inheritParams variable_codings
#' @noRd
term_entries <- function(term, codings, frame) {
  parts <- lapply(seq_along(term$variables), function(i) {
    name <- term$variables[i]
    variable_entries(frame$values[[name]], codings[[name]], term$full[i], frame$labels[[name]])
  })
  Reduce(multiply_entries, parts)
}

multiply_entries <- function(a, b) {
  entries <- lapply(b$entries, function(slow) {
    lapply(a$entries, function(fast) {
      both <- !is.null(fast$value) && !is.null(slow$value)
      value <- if (both) fast$value * slow$value else fast$value %||% slow$value
      list(column = fast$column + (slow$column - 1L) * a$width, value = value)
    })
  })
  list(width = a$width * b$width, entries = unlist(entries, recursive = FALSE))
}

#' Entries as a list of columns; indicators are integers, which take half the memory
#'
#' @param part `list(width, entries)`.
#' @param rows A count.
#' @noRd
dense_columns <- function(part, rows) {
  columns <- vector("list", part$width)
  for (entry in part$entries) {
    if (length(entry$column) < rows) {
      columns[[entry$column]] <- entry$value
      next
    }
    for (j in which(tabulate(entry$column, part$width) > 0)) {
      inside <- which(entry$column == j)
      columns[[j]] <- if (is.null(entry$value)) {
        replace(integer(rows), inside, 1L)
      } else {
        replace(numeric(rows), inside, entry$value[inside])
      }
    }
  }
  columns[lengths(columns) == 0] <- list(integer(rows))
  columns
}

#' Entries as compressed sparse columns
#'
#' @inheritParams dense_columns
#' @returns `list(columns, start, row, value)`, where `value` is `NULL` if all are 1.
#' @noRd
sparse_columns <- function(part, rows) {
  gather <- function(field) {
    unlist(lapply(part$entries, function(entry) rep_len(entry[[field]] %||% 1, rows)))
  }
  column <- gather("column")
  ones <- all(vapply(part$entries, function(entry) is.null(entry$value), NA))
  value <- if (!ones) gather("value")
  if (!ones) column[which(value == 0)] <- NA
  sorted <- order(column, method = "radix", na.last = NA)
  list(
    columns = part$width, start = c(0L, cumsum(tabulate(column, part$width))),
    row = if (length(part$entries) == 1) sorted - 1L else (sorted - 1L) %% as.integer(rows),
    value = value[sorted]
  )
}

#' Put sparse columns side by side
#'
#' @param parts A list of results of `sparse_columns()` and `NULL`s.
#' @returns One such result, or `NULL`.
#' @noRd
bind_sparse <- function(parts) {
  parts <- parts[lengths(parts) > 0]
  if (length(parts) < 2) {
    return(unlist(parts, recursive = FALSE))
  }
  counts <- unlist(lapply(parts, function(part) diff(part$start)))
  check_entry_count(sum(as.double(counts)))
  ones <- all(vapply(parts, function(part) is.null(part$value), NA))
  list(
    columns = length(counts), start = c(0L, cumsum(counts)),
    row = unlist(lapply(parts, `[[`, "row")),
    value = if (!ones) unlist(lapply(parts, function(x) x$value %||% rep(1, length(x$row))))
  )
}

#' The design of a block's terms, without the intercept
#'
#' @inheritParams span_intercept
#' @inheritParams variable_codings
#' @param sparse A flag: may wide terms be sparse?
#' @returns A design, with `shared`: for each element of `dense`, the variable that it is, or `NA`.
#' @noRd
block_design <- function(block, codings, frame, sparse = TRUE) {
  rows <- frame$size
  parts <- lapply(block$terms, function(term) {
    name <- term$variables
    if (length(name) == 1 && is.null(codings[[name]]$levels)) {
      x <- frame$values[[name]]
      return(list(width = NCOL(x), dense = list(x), shared = name))
    }
    check_term_size(term, codings, rows, sparse)
    part <- term_entries(term, codings, frame)
    wide <- part$width > sparse_columns_above * length(part$entries)
    if (sparse && wide && as.double(rows) * part$width > sparse_cells_above) {
      return(list(width = part$width, sparse = sparse_columns(part, rows)))
    }
    list(width = part$width, dense = dense_columns(part, rows), shared = rep(NA, part$width))
  })
  is_sparse <- vapply(parts, function(part) !is.null(part$sparse), NA)
  list(
    rows = rows, dense = as.list(unlist(lapply(parts, `[[`, "dense"), recursive = FALSE)),
    sparse = bind_sparse(lapply(parts, `[[`, "sparse")),
    order = order(rep(is_sparse, vapply(parts, `[[`, 0L, "width"))),
    shared = unlist(lapply(parts, `[[`, "shared"))
  )
}

#' The moments of a design's columns, in the model matrix's order
#'
#' @param design A design.
#' @param threads A count.
#' @param frame `NULL`, or the scanned frame that it came from, which knows the shared columns.
#' @returns A matrix as from `scan_columns()`.
#' @noRd
design_moments <- function(design, threads, frame = NULL) {
  fresh <- if (is.null(frame)) rep(TRUE, length(design$dense)) else is.na(design$shared)
  is_fresh <- rep(fresh, vapply(design$dense, NCOL, 0L))
  known <- unlist(split(seq_along(frame$scanned), frame$scanned)[design$shared[!fresh]])
  found <- scan_columns(design$dense[fresh], design$rows, threads, design$sparse)
  is_fresh <- c(is_fresh, rep(TRUE, design$sparse$columns %||% 0))
  scans <- rbind(frame$scans[known, , drop = FALSE], found)[order(order(is_fresh)), , drop = FALSE]
  scans[order(design$order), , drop = FALSE]
}

#' Keep some of a design's columns
#'
#' @inheritParams design_moments
#' @param kept A flag per column, in the model matrix's order.
#' @noRd
keep_design_columns <- function(design, kept) {
  if (all(kept)) {
    return(design)
  }
  own <- kept[design$order]
  if (!is.null(design$device_matrix)) {
    design$device_matrix <- design$device_matrix[, which(own), drop = FALSE]
  }
  owner <- rep(seq_along(design$dense), vapply(design$dense, NCOL, 0L))
  dense <- Map(
    function(x, keep) if (all(keep)) x else if (any(keep)) x[, keep, drop = FALSE],
    design$dense, split(own[seq_along(owner)], owner)
  )
  design$dense <- dense[lengths(dense) > 0]
  if (!is.null(design$sparse)) {
    keep <- own[seq_along(own) > dense_count(design)]
    counts <- diff(design$sparse$start)
    entries <- rep(keep, counts)
    design$sparse <- list(
      columns = sum(keep), start = c(0L, cumsum(counts[keep])),
      row = design$sparse$row[entries], value = design$sparse$value[entries]
    )
  }
  design$order <- cumsum(kept)[design$order[own]]
  design
}

#' A design as an ordinary matrix, in the model matrix's order
#'
#' @inheritParams design_moments
#' @noRd
design_matrix <- function(design) {
  dense <- if (is.null(design$device_matrix)) {
    as.double(unlist(lapply(design$dense, unclass), use.names = FALSE))
  } else {
    as.matrix(design$device_matrix)
  }
  x <- matrix(0, design$rows, length(design$order))
  x[seq_along(dense)] <- dense
  sparse <- design$sparse
  if (!is.null(sparse)) {
    column <- dense_count(design) + rep(seq_len(sparse$columns), diff(sparse$start))
    x[cbind(sparse$row + 1L, column)] <- sparse$value %||% 1
  }
  x[, order(design$order), drop = FALSE]
}
