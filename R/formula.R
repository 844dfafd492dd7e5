#' Read a model formula
#'
#' @param formula A two-sided formula.
#' @param data A list, a data frame or `NULL`; only its names are used.
#' @param force_intercept A flag: code factors as if there were an intercept?
#' @returns A list: `variables` (named expressions, the response first), `fixed` (a block, as from
#'   `term_block()`), `fixed_formula` (a call), `offsets` (variable names) and `groups`.
#' @noRd
read_formula <- function(formula, data, force_intercept = FALSE) {
  check_no_bare_bar(formula[[3]])
  sides <- split_bars(formula[[3]])
  fixed <- formula
  fixed[[3]] <- sides$fixed %||% 1
  terms <- formula_terms(fixed, data)
  if (force_intercept) attr(terms, "intercept") <- 1L
  variables <- term_variables(terms)
  block <- term_block(terms)
  offsets <- names(variables)[attr(terms, "offset")]
  used <- c(unlist(lapply(block$terms, `[[`, "variables")), offsets)
  if (!all(names(variables)[-1] %in% used)) {
    terms <- stats::terms(stats::as.formula(bare_call(terms)), simplify = TRUE)
  }
  groups <- lapply(sides$bars, read_group_term)
  variables <- c(
    list("(response)" = variables[[1]]), variables[names(variables) %in% used],
    unlist(lapply(groups, `[[`, "expressions"), recursive = FALSE)
  )
  list(
    variables = variables[!duplicated(names(variables))], fixed = block,
    fixed_formula = bare_call(terms), offsets = offsets,
    groups = lapply(groups, function(term) term[names(term) != "expressions"])
  )
}

#' Refuse a bar outside parentheses, to which packages give many meanings
#'
#' @inheritParams split_bars
#' @noRd
check_no_bare_bar <- function(side) {
  if (is_call_to(side, c("|", "||"))) {
    abort(c(
      "The formula has a bar outside parentheses: {.code {deparse1(side)}}.",
      "Write a group term as {.code x + (1 | g)}, and a logical or as {.code I(a | b)}.",
      "Zero parts, instruments and absorbed effects after a bar are not supported."
    ))
  }
}

#' Separate a formula's group terms from the rest
#'
#' reformulas expands the terms with nesting or a double bar. It gets no others, since it takes a
#' second to load, reads `I(a | b)` as a group term and loses the `- 1` of `(1 | g) - 1`.
#'
#' @param side A language object: a formula's right side.
#' @returns `list(fixed, bars)`: a language object or `NULL`, and a list of calls to `|`. Those
#'   from a double bar have its `whole` left side as an attribute.
#' @noRd
split_bars <- function(side) {
  if (!any(c("|", "||") %in% all.names(side))) {
    return(list(fixed = side))
  }
  if (is_call_to(side, c("|", "||"))) {
    simple <- is_call_to(side, "|") && !"/" %in% all.names(side[[3]])
    if (length(split_bars(side[[2]])$bars) > 0) {
      abort("Group terms cannot hold one another, as they do in {.code {deparse1(side)}}.")
    }
    bars <- if (simple) list(side) else reformulas::findbars(call("(", side))
    if (is_call_to(side, "||")) bars <- lapply(bars, `attr<-`, "whole", side[[2]])
    return(list(bars = bars))
  }
  if (!is_call_to(side, c("+", "-", "(", "*", ":", "/", "^"))) {
    return(list(fixed = side))
  }
  parts <- lapply(as.list(side)[-1], split_bars)
  bars <- unlist(lapply(parts, `[[`, "bars"), recursive = FALSE)
  subtracted <- is_call_to(side, "-") && length(parts[[length(parts)]]$bars) > 0
  if (subtracted || (length(bars) > 0 && !is_call_to(side, c("+", "-", "(")))) {
    abort("Group terms can only be added, as in {.code x + (x | g)}: not {.code {deparse1(side)}}.")
  }
  rest <- Filter(Negate(is.null), lapply(parts, `[[`, "fixed"))
  alone <- length(rest) == 1 && is_call_to(side, "+")
  fixed <- if (alone) rest[[1]] else as.call(c(side[[1]], rest))
  list(fixed = if (length(rest) > 0) fixed, bars = bars)
}

#' Is this a call to a function with one of these names?
#'
#' @param x Any object.
#' @param names A character vector.
#' @noRd
is_call_to <- function(x, names) is.call(x) && is.name(x[[1]]) && as.character(x[[1]]) %in% names

#' A formula as a call, without its class and environment
#'
#' @param formula A formula or terms object.
#' @noRd
bare_call <- function(formula) {
  attributes(formula) <- NULL
  formula
}

#' A formula's terms, with any dot expanded
#'
#' @inheritParams read_formula
#' @noRd
formula_terms <- function(formula, data = NULL) {
  header <- if (!is.null(data)) {
    structure(rep(list(NA), length(data)), names = names(data), class = "data.frame")
  }
  tryCatch(stats::terms(stats::as.formula(formula), data = header), error = function(error) {
    abort("The formula cannot be read: {conditionMessage(error)}")
  })
}

#' The expressions of a terms object, named as in model matrices
#'
#' @param terms A terms object.
#' @noRd
term_variables <- function(terms) {
  variables <- as.list(attr(terms, "variables"))[-1]
  names(variables) <- rownames(attr(terms, "factors")) %||% vapply(variables, expression_label, "")
  variables
}

expression_label <- function(expression) deparse1(expression, backtick = TRUE)

#' What is needed to build the columns of a set of terms
#'
#' @inheritParams term_variables
#' @returns `list(intercept, terms)`. A term has the names of its `variables`, and for each a flag
#'   `full`: does a factor get a column for every level, rather than contrasts?
#' @noRd
term_block <- function(terms) {
  codes <- attr(terms, "factors")
  variables <- rownames(codes)
  block <- lapply(seq_along(attr(terms, "term.labels")), function(j) {
    inside <- which(codes[, j] > 0)
    list(variables = variables[inside], full = unname(codes[inside, j] == 2))
  })
  if (attr(terms, "response") == 1) {
    block <- Filter(function(term) !identical(term$variables, variables[1]), block)
  }
  list(intercept = attr(terms, "intercept") == 1, terms = block)
}

#' Read one of lme4's terms, after nesting and double bars are expanded
#'
#' @param bar A call such as `x | a:b`.
#' @returns A list: `name`, `label`, `block`, `factors` (variable names), `expressions`, and
#'   for a part of a double bar the block of the `whole`.
#' @noRd
read_group_term <- function(bar) {
  whole <- attr(bar, "whole")
  bar <- bare_call(bar)
  terms <- formula_terms(call("~", bar[[2]]))
  factors <- interaction_parts(bar[[3]])
  names(factors) <- vapply(factors, expression_label, "")
  label <- paste0("(", deparse1(bar), ")")
  block <- term_block(terms)
  if (!block$intercept && length(block$terms) == 0) {
    abort("The group term {.code {label}} has no coefficient. Remove it.")
  }
  if (!is.null(attr(terms, "offset"))) abort("Move the offset out of {.code {label}}.")
  if (any(vapply(factors, is_call_to, NA, c("+", "*", "|")))) {
    abort("The grouping in {.code {label}} cannot be read. Give each factor a term of its own.")
  }
  name <- paste(vapply(factors, deparse1, ""), collapse = ":")
  list(
    name = name, label = label, block = block, factors = names(factors),
    expressions = c(term_variables(terms), factors),
    whole = if (!is.null(whole)) term_block(formula_terms(call("~", whole)))
  )
}

#' The operands of `a:b:c`, as a list
#'
#' @param expression A language object.
#' @noRd
interaction_parts <- function(expression) {
  if (!is_call_to(expression, c(":", "("))) {
    return(list(expression))
  }
  unlist(lapply(as.list(expression)[-1], interaction_parts), recursive = FALSE)
}

#' Check the `formula` argument
#'
#' @param formula What the user gave.
#' @param env The environment for a formula given as text.
#' @returns A two-sided formula with an environment.
#' @noRd
check_model_formula <- function(formula, env) {
  if (inherits(formula, "brmsformula")) {
    abort("{.arg formula} must be a plain formula, not one made by {.fn brms::bf}.")
  }
  if (is_string(formula)) formula <- or_null(str2lang(formula)) %||% formula
  if (!is_call_to(formula, "~") || length(formula) != 3) {
    abort("{.arg formula} must be a two-sided formula like {.code y ~ x}, not {describe(formula)}.")
  }
  if (is_call_to(formula[[2]], "|")) {
    abort(c(
      "The response cannot carry additions after {.code |}.",
      "Use {.code cbind(successes, failures)} for trials, and the {.arg weights} argument."
    ))
  }
  structure(bare_call(formula), class = "formula", .Environment = environment(formula) %||% env)
}
