# How emmeans gets from the linear predictor back to the response, as in `log(y + 1) ~ x`.

# Each function's inverse, in terms of its `value`.
inverse_functions <- alist(
  log = exp(value), log2 = 2^value, log10 = 10^value, log1p = expm1(value), sqrt = value^2,
  exp = log(value), asin = sin(value), asinh = sinh(value), atanh = tanh(value),
  qlogis = 1 / (1 + exp(-value)), qnorm = pnorm(value)
)

# The expression of a count or of a class defines the outcome, and is never undone.
has_continuous_response <- function(model) {
  (model$family$support %||% "real") %in% c("real", "positive")
}

has_real_response <- function(model) (model$family$support %||% "real") == "real"

#' The `misc` of emmeans's basis: the link, and any transformation of the response
#'
#' @param fit A `clbayes_glm`.
#' @noRd
back_transformation <- function(fit) {
  family <- stats::family(fit)
  misc <- emmeans::.std.link.labels(family, list())
  # emmeans takes any family with "binomial" in its name for a probability.
  if (fit$model$family$support == "count" && misc$inv.lbl == "prob") misc$inv.lbl <- "response"
  if (!has_continuous_response(fit$model)) {
    return(misc)
  }
  recipe <- fit$model$recipe
  steps <- transformation_steps(recipe$variables[["(response)"]], recipe)
  if (length(steps) == 0) {
    return(misc)
  }
  misc$inv.lbl <- "response"
  names <- vapply(steps, `[[`, "", "name")
  # Under these names emmeans turns contrasts into ratios.
  if (family$link == "identity" && names[1] %in% c("log", "log2", "log10") &&
        all(names[-1] == "shift")) {
    shift <- if (length(steps) > 1) -eval(steps[[2]]$inverse, list(value = 0))
    return(c(misc, tran = names[1], tran.offset = shift))
  }
  # emmeans's own `tran2` would undo the link of draws twice.
  mean <- switch(family$link,
    identity = quote(eta), log = quote(exp(eta)), inverse = quote(1 / eta), sqrt = quote(eta^2)
  )
  undo <- function(value, step) do.call(substitute, list(step$inverse, list(value = value)))
  inverse <- Reduce(undo, steps, mean)
  as_function <- function(body) {
    eval(bquote(function(eta) .(body) + 0 * eta), asNamespace("stats"))
  }
  label <- recipe$labels[["(response)"]]
  misc$tran <- list(
    linkinv = as_function(inverse), mu.eta = as_function(stats::D(inverse, "eta")),
    name = if (family$link == "identity") label else sprintf("%s(%s)", family$link, label)
  )
  misc
}

#' The steps that undo a response's transformation, the outermost first
#'
#' Arithmetic inside the innermost function only sets the response's unit, as in `log(y / 1000)`,
#' and is kept, except for a shift.
#'
#' @param response An expression.
#' @param recipe The fit's recipe.
#' @returns A list of results of `outermost_step()`.
#' @noRd
transformation_steps <- function(response, recipe) {
  steps <- list()
  while (!is.null(step <- outermost_step(response, recipe))) {
    steps <- c(steps, list(step))
    response <- step$inner
  }
  names <- vapply(steps, `[[`, "", "name")
  last <- max(0, which(!names %in% c("shift", "arithmetic")))
  steps[seq_len(last + (last > 0 && identical(names[last + 1], "shift")))]
}

#' The last operation that an expression applies to the data
#'
#' @inheritParams transformation_steps
#' @returns `list(name, inner, inverse)`, or `NULL` if it cannot be undone.
#' @noRd
outermost_step <- function(response, recipe) {
  while (is_call_to(response, c("(", "I"))) response <- response[[2]]
  if (!is.call(response)) {
    return(NULL)
  }
  name <- sub("^(base|stats)::", "", deparse1(response[[1]]))
  arguments <- as.list(response)[-1]
  varies <- vapply(arguments, function(x) length(input_names(list(x), recipe)) > 0, NA)
  if (sum(varies) != 1) {
    return(NULL)
  }
  step <- function(name, inverse) {
    if (!is.null(inverse)) list(name = name, inner = arguments[[which(varies)]], inverse = inverse)
  }
  constants <- function() lapply(arguments[!varies], eval, formula_environment(recipe))
  if (name == "scale") {
    step(name, inverse_scale(response, recipe))
  } else if (name %in% c("+", "-", "*", "/", "^") || (name == "log" && length(arguments) == 2)) {
    inverse <- inverse_arithmetic(name, unlist(constants(), use.names = FALSE), varies[[1]])
    is_shift <- name == "+" || (name == "-" && varies[[1]] && length(arguments) == 2)
    step(if (is_shift) "shift" else if (name == "log") "logarithm" else "arithmetic", inverse)
  } else if (length(arguments) == 1) {
    step(name, inverse_functions[[name]])
  }
}

#' The inverse of an operation between the data and a constant, or `NULL`
#'
#' @param name The operator, or "log".
#' @param constant The other operand, or `NULL` if there is none.
#' @param first A flag: are the data the first operand?
#' @noRd
inverse_arithmetic <- function(name, constant, first) {
  k <- constant %||% 0
  if (!is_number(k)) {
    return(NULL)
  }
  switch(name,
    "+" = bquote(value - .(k)),
    "-" = if (first && !is.null(constant)) bquote(value + .(k)) else bquote(.(k) - value),
    "*" = bquote(value / .(k)),
    "/" = if (first) bquote(value * .(k)) else bquote(.(k) / value),
    "^" = if (first) bquote(value^.(1 / k)) else bquote(log(value) / .(log(k))),
    log = if (first) bquote(.(k)^value)
  )
}

#' The inverse of a call of `scale()`, into which the fit wrote the data's centre and scale
#'
#' @inheritParams transformation_steps
#' @noRd
inverse_scale <- function(response, recipe) {
  call <- match.call(base::scale, response)
  constant <- function(x, none) {
    x <- eval(x, formula_environment(recipe))
    if (isFALSE(x)) none else unname(x)
  }
  centre <- constant(call$center, 0)
  scale <- constant(call$scale, 1)
  if (is_number(centre) && is_number(scale)) bquote(value * .(scale) + .(centre))
}
