# A change of origin in `x` mixes the coefficients of `x * z`, `x + I(x^2)` or `(x | g)`, so default
# priors are put on the coefficients that the terms would have with `x` centred. This file finds
# the variables whose centring leaves a block of terms the same model, and turns coefficients back.
#
# A monomial is `list(multiple, powers)`: a number times named powers of bases. A base is a numeric
# column of one of the block's variables. A product is a monomial times the columns of some factors.

#' The means at which a block's bases can be centred
#'
#' @param block A result of `term_block()`. Its `intercept` says whether the model spans a constant.
#' @param model A model list.
#' @param frame A frame.
#' @param counts A result of `row_counts()`.
#' @param alone A flag: include bases that stand only in a term of their own?
#' @returns A named numeric vector, or `NULL`.
#' @noRd
centring_points <- function(block, model, frame, counts, alone) {
  if (!may_need_centring(block, model, alone)) {
    return(NULL)
  }
  monomials <- block_monomials(block, model)
  products <- block_products(block, model$codings, monomials)
  mixed <- Filter(function(x) alone || sum(x$powers) + length(x$full) > 1, products)
  bases <- unique(unlist(lapply(mixed, function(x) names(x$powers))))
  probe <- matrix(0, 1, product_width(products))
  is_closed <- function(base) !is.null(shift_origin(probe, products, model$codings, base, 1))
  moments <- lapply(stats::setNames(nm = Filter(is_closed, bases)), function(base) {
    counted_moments(base_values(base, monomials, frame), counts)
  })
  unlist(lapply(moments, function(x) if (isTRUE(x$sd > 0)) x$mean))
}

may_need_centring <- function(block, model, alone) {
  terms <- lapply(block$terms, `[[`, "variables")
  names <- unlist(terms)
  numbers <- lengths(lapply(model$codings[names], `[[`, "levels")) == 0
  powers <- vapply(model$recipe$variables[names], is_call_to, NA, c("I", "poly"))
  any(numbers & (alone | powers | rep(lengths(terms) > 1, lengths(terms))))
}

#' A frame in which a block's variables are made from centred bases
#'
#' @param at A result of `centring_points()`.
#' @inheritParams centring_points
#' @noRd
centre_frame <- function(frame, block, model, at) {
  monomials <- block_monomials(block, model)
  centred <- function(base) base_values(base, monomials, frame) - sum(at[names(at) == base])
  column <- function(monomial) {
    factors <- Map(function(base, power) {
      if (power == 1) centred(base) else centred(base)^power
    }, names(monomial$powers), monomial$powers)
    Reduce(`*`, factors, monomial$multiple)
  }
  uses <- function(monomial) any(names(monomial$powers) %in% names(at))
  changed <- Filter(function(columns) any(vapply(columns, uses, NA)), monomials)
  frame$values[names(changed)] <- lapply(changed, function(columns) {
    if (length(columns) == 1) column(columns[[1]]) else do.call(cbind, lapply(columns, column))
  })
  frame
}

#' From coefficients of centred terms to those of the terms as written
#'
#' @param values A matrix with a row per draw, and a column for the block's intercept, if it has
#'   one, and for each of its columns.
#' @inheritParams centre_frame
#' @returns A matrix of the same shape.
#' @noRd
uncentre_block <- function(values, block, model, at) {
  products <- block_products(block, model$codings, block_monomials(block, model))
  for (base in names(at)) values <- shift_origin(values, products, model$codings, base, -at[[base]])
  values
}

#' Each numeric variable's columns as monomials
#'
#' @inheritParams centring_points
#' @returns A named list with a list of monomials for each variable.
#' @noRd
block_monomials <- function(block, model) {
  codings <- Filter(function(x) is.null(x$levels), model$codings[block_variables(list(block))])
  own <- function(name, j) base_monomial(paste0(name, "[", j, "]"))
  monomials <- Map(function(name, coding) {
    expression <- model$recipe$variables[[name]]
    width <- length(coding$suffixes)
    if (is_raw_polynomial(expression, coding$suffixes)) {
      return(lapply(seq_len(width), raise_monomial, x = read_monomial(expression[[2]])))
    }
    if (width == 1) list(read_monomial(expression)) else lapply(seq_len(width), own, name = name)
  }, names(codings), codings)
  bases <- names(unlist(lapply(unname(unlist(monomials, recursive = FALSE)), function(x) {
    if (sum(x$powers) == 1) x$powers
  })))
  Map(function(name, columns) {
    lapply(seq_along(columns), function(j) {
      x <- columns[[j]]
      is_known <- length(x$powers) > 0 && all(names(x$powers) %in% bases)
      if (is_known && is.finite(x$multiple) && x$multiple != 0) x else own(name, j)
    })
  }, names(monomials), monomials)
}

is_raw_polynomial <- function(expression, suffixes) {
  is_call_to(expression, "poly") && deparse1(expression[["raw"]]) %in% c("TRUE", "T") &&
    identical(suffixes, as.character(seq_along(suffixes)))
}

#' Read products, whole powers and constant multiples; anything else is a base
#'
#' @param expression A language object or a constant.
#' @returns A monomial.
#' @noRd
read_monomial <- function(expression) {
  if (is_number(expression)) {
    return(list(multiple = expression, powers = numeric()))
  }
  base <- base_monomial(expression_label(expression))
  if (!is_call_to(expression, c("I", "(", "*", "/", "^"))) {
    return(base)
  }
  left <- read_monomial(expression[[2]])
  if (length(expression) == 2) {
    return(left)
  }
  right <- read_monomial(expression[[3]])
  number <- if (length(right$powers) == 0) right$multiple
  switch(as.character(expression[[1]]),
    "*" = multiply_monomials(left, right),
    "/" = if (!is.null(number)) multiply_monomials(left, raise_monomial(right, -1)),
    "^" = if (isTRUE(number %in% 1:20)) raise_monomial(left, number)
  ) %||% base
}

base_monomial <- function(name) list(multiple = 1, powers = stats::setNames(1, name))

raise_monomial <- function(x, power) list(multiple = x$multiple^power, powers = x$powers * power)

multiply_monomials <- function(a, b) {
  powers <- c(a$powers, b$powers)
  bases <- sort(unique(as.character(names(powers))), method = "radix")
  total <- function(base) sum(powers[names(powers) == base])
  list(multiple = a$multiple * b$multiple, powers = vapply(bases, total, 0))
}

#' A base's value in each row
#'
#' @param base A string.
#' @param monomials A result of `block_monomials()`.
#' @inheritParams centring_points
#' @noRd
base_values <- function(base, monomials, frame) {
  is_base <- function(x) identical(names(x$powers), base) && x$powers == 1
  for (name in names(monomials)) {
    j <- Position(is_base, monomials[[name]])
    if (is.na(j)) next
    x <- frame$values[[name]]
    return(as.double(if (is.matrix(x)) x[, j] else x) / monomials[[name]][[j]]$multiple)
  }
}

#' A block's columns as products
#'
#' @inheritParams centring_points
#' @inheritParams base_values
#' @param codings A result of `variable_codings()`.
#' @returns A list of monomials, each named by its powers, with `full` (a named flag for each of its
#'   factors) and `columns` (their positions, the first factor fastest).
#' @noRd
block_products <- function(block, codings, monomials) {
  one <- read_monomial(1)
  products <- if (block$intercept) list(c(one, list(full = logical(), columns = 1)))
  for (term in block$terms) {
    full <- stats::setNames(term$full, term$variables)
    widths <- coding_widths(full, codings)
    numeric <- term$variables %in% names(monomials)
    cells <- arrayInd(seq_len(prod(widths)), widths)[, numeric, drop = FALSE]
    strides <- cumprod(c(1, widths[numeric]))[seq_len(sum(numeric))]
    first <- product_width(utils::tail(products, 1))
    for (own in split(seq_len(nrow(cells)), (cells - 1) %*% strides)) {
      parts <- Map(`[[`, monomials[term$variables[numeric]], cells[own[1], ])
      product <- list(full = full[!numeric], columns = first + own)
      products[[length(products) + 1]] <- c(Reduce(multiply_monomials, parts, one), product)
    }
  }
  stats::setNames(products, vapply(products, function(x) powers_key(x$powers), ""))
}

product_width <- function(products) max(0, unlist(lapply(products, `[[`, "columns")))

powers_key <- function(powers) toString(c("1", paste(names(powers), powers)[powers > 0]))

coding_widths <- function(full, codings) {
  vapply(names(full), function(name) {
    length(term_column_names(list(variables = name, full = full[[name]]), codings))
  }, 0L)
}

#' The coefficients of a base, from those of that base plus a number
#'
#' @param products A result of `block_products()`.
#' @param by A number.
#' @inheritParams uncentre_block
#' @inheritParams block_products
#' @returns A matrix, or `NULL` if the block lacks a term that this needs.
#' @noRd
shift_origin <- function(values, products, codings, base, by) {
  shifted <- values
  for (product in products) {
    power <- sum(product$powers[names(product$powers) == base])
    for (lost in seq_len(power)) {
      key <- powers_key(replace(product$powers, base, power - lost))
      own <- values[, product$columns, drop = FALSE] * product$multiple
      parts <- absorb_effect(own, product$full, products[names(products) == key], codings)
      if (is.null(parts)) {
        return(NULL)
      }
      for (part in parts) {
        added <- choose(power, lost) * by^lost * part$values
        shifted[, part$columns] <- shifted[, part$columns] + added
      }
    }
  }
  shifted
}

#' Write an effect of some factors in terms of other products' columns
#'
#' @param values A matrix with a row per draw and a column for each of the factors' columns.
#' @param full A named flag for each factor: has it a column for every level?
#' @inheritParams shift_origin
#' @returns A list of `list(columns, values)`, or `NULL` if the products do not span the effect.
#' @noRd
absorb_effect <- function(values, full, products, codings) {
  for (product in products) {
    wider <- setdiff(names(product$full), names(full))
    spans <- all(names(full) %in% names(product$full)) && all(product$full[wider]) &&
      all(product$full[names(full)] >= full)
    if (!spans) next
    widths <- replace(product$full * 0 + 1, names(full), coding_widths(full, codings))
    for (name in c(wider, names(which(product$full[names(full)] > full)))) {
      coding <- codings[[name]]
      by_level <- function(x) level_effects(x, coding, name %in% wider)
      values <- along_factor(values, widths, name, by_level)
      widths[[name]] <- length(coding$levels)
    }
    return(list(list(columns = product$columns, values = values / product$multiple)))
  }
  name <- names(which(full))[1]
  contrast <- codings[[name]]$contrast
  if (is.na(name) || (!is.null(contrast) && qr(cbind(1, contrast))$rank < nrow(contrast))) {
    return(NULL)
  }
  part <- function(columns, rest) {
    take <- function(x) contrast_effects(x, contrast)[, columns, drop = FALSE]
    own <- along_factor(values, coding_widths(full, codings), name, take)
    absorb_effect(own, rest, products, codings)
  }
  parts <- list(part(1, full[names(full) != name]), part(-1, replace(full, name, FALSE)))
  if (all(lengths(parts) > 0)) unlist(parts, recursive = FALSE)
}

#' Each level's effect, from a factor's coefficients or from one value for all levels
#'
#' @param x A matrix with a column for each coefficient.
#' @param coding An element of `variable_codings()`.
#' @param shared A flag: is there one value for all?
#' @noRd
level_effects <- function(x, coding, shared) {
  if (shared) {
    return(x[, rep(1, length(coding$levels)), drop = FALSE])
  }
  if (is.null(coding$contrast)) cbind(0, x) else tcrossprod(x, coding$contrast)
}

#' The constant and the coefficients that give each level's effect
#'
#' @param x A matrix with a column for each level.
#' @param contrast A matrix, or `NULL` for treatment contrasts.
#' @noRd
contrast_effects <- function(x, contrast) {
  if (is.null(contrast)) {
    return(cbind(x[, 1], x[, -1, drop = FALSE] - x[, 1]))
  }
  t(solve(cbind(1, contrast), t(x)))
}

#' Apply a linear map along one factor of a product
#'
#' @inheritParams absorb_effect
#' @param widths Named counts: each factor's columns.
#' @param name A string: the factor.
#' @param map A function from a matrix with a column for each of its columns to another matrix.
#' @noRd
along_factor <- function(values, widths, name, map) {
  shape <- c(nrow(values), unname(widths))
  axis <- 1 + match(name, names(widths))
  order <- c(seq_along(shape)[-axis], axis)
  mapped <- map(matrix(aperm(array(values, shape), order), ncol = shape[axis]))
  matrix(aperm(array(mapped, c(shape[-axis], ncol(mapped))), order(order)), nrow(values))
}
