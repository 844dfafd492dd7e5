#' Read a model formula
#'
#' @param formula A two-sided formula.
#' @param data A list, a data frame or `NULL`; only its names are used.
#' @param force_intercept A flag: code factors as if there were an intercept?
#' @returns A list: `variables` (named expressions, the response first), `fixed` (a block, as from
#'   `term_block()`), `fixed_formula` (a call), `offsets` (variable names) and `groups`.
#' @noRd
read_formula <- function(formula, data, force_intercept = FALSE) {
  bars <- if (has_bars(formula[[3]])) reformulas::findbars(formula)
  fixed <- formula
  if (length(bars) > 0) fixed[[3]] <- reformulas::nobars(formula[[3]]) %||% 1
  terms <- formula_terms(fixed, data)
  if (force_intercept) attr(terms, "intercept") <- 1L
  variables <- term_variables(terms)
  block <- term_block(terms)
  offsets <- names(variables)[attr(terms, "offset")]
  used <- c(unlist(lapply(block$terms, `[[`, "variables")), offsets)
  groups <- lapply(bars, read_group_term)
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

#' Does a formula's right side hold a group term? Asking reformulas would load Matrix.
#'
#' @param side A language object.
#' @noRd
has_bars <- function(side) {
  if (!any(c("|", "||") %in% all.names(side))) {
    return(FALSE)
  }
  is_call_to(side, c("|", "||")) ||
    (is_call_to(side, c("+", "-", "(", "*", ":")) && any(vapply(as.list(side)[-1], has_bars, NA)))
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
#' @returns A list: `name`, `label`, `block`, `factors` (variable names) and `expressions`.
#' @noRd
read_group_term <- function(bar) {
  terms <- formula_terms(call("~", bar[[2]]))
  factors <- interaction_parts(bar[[3]])
  names(factors) <- vapply(factors, expression_label, "")
  label <- paste0("(", deparse1(bar), ")")
  block <- term_block(terms)
  if (!block$intercept && length(block$terms) == 0) {
    abort("The group term {.code {label}} has no coefficient. Remove it.")
  }
  if (any(vapply(factors, is_call_to, NA, c("+", "*", "|")))) {
    abort("The grouping in {.code {label}} cannot be read. Give each factor a term of its own.")
  }
  name <- paste(vapply(factors, deparse1, ""), collapse = ":")
  list(
    name = name, label = label, block = block, factors = names(factors),
    expressions = c(term_variables(terms), factors)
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
  if (is.character(formula) && length(formula) == 1) {
    formula <- tryCatch(str2lang(formula), error = function(error) formula)
  }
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
