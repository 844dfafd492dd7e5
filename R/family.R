#' Families beyond those of base R
#'
#' `fit_glm()` also takes [gaussian()], [binomial()], [poisson()] and [Gamma()].
#'
#' | family | links | further parameters |
#' |---|---|---|
#' | `gaussian()` | identity, log | `sigma` |
#' | `"student"` | identity | `sigma`, `nu` |
#' | `binomial()` | logit, probit, cloglog | |
#' | `poisson()` | log | |
#' | `neg_binomial_2()` | log | `reciprocal_dispersion` |
#' | `Gamma()` | log, inverse | `shape` |
#' | `ordered_logistic()` | | one cutpoint between each two levels |
#' | `categorical()` | | coefficients for each level but the first |
#' | [multi_normal()] | | each response's `sigma`, and their correlations |
#'
#' `family = "student"` is for a response with outliers: the errors are `sigma` times Student's t
#' with `nu` degrees of freedom, and `nu` is above 1, as in brms. `family = student()` works too,
#' with or without brms. The default [priors] are a Gaussian model's, and `gamma(2, 0.1)` for `nu`.
#' To fix it, give `list(nu = constant(4))` as `prior_aux`. Weights cannot be precisions. The errors
#' have an infinite variance where `nu` is 2 or less, so `bayes_R2()` is 0 in such draws.
#'
#' `neg_binomial_2()` is for counts with the variance `mean + mean^2 / reciprocal_dispersion`.
#'
#' `ordered_logistic()` is for a factor whose levels are in order. The probability of level `j` or a
#' lower one is `plogis(cutpoint[j] - eta)`, where `eta` has no intercept.
#'
#' `categorical()` is for a factor without an order. Each level has its own linear predictor, which
#' is its log odds against the first level.
#'
#' @param link A string or a bare name. Each of these families has only its default link.
#' @param ... Must be empty, but for the `refcat` of brms's `categorical()`. Where clbayes masks
#'   that function, such a call goes to brms.
#' @returns An object of class `family`.
#' @examples
#' neg_binomial_2()
#' ordered_logistic()$linkinv(0)
#' categorical()
#' @name families
NULL

#' @rdname families
#' @export
neg_binomial_2 <- function(link = "log") {
  link <- link_name(substitute(link), link)
  if (!identical(link, "log") && masks("neg_binomial_2", "rstanarm", sys.call())) {
    return(hand_on("neg_binomial_2", "rstanarm", sys.call(), parent.frame()))
  }
  new_family("neg_binomial_2", link)
}

#' @rdname families
#' @export
ordered_logistic <- function(link = "logit") {
  new_family("ordered_logistic", link_name(substitute(link), link))
}

#' @rdname families
#' @export
categorical <- function(link = "logit", ...) {
  if (...length() > 0 && masks("categorical", "brms", sys.call())) {
    return(hand_on("categorical", "brms", sys.call(), parent.frame()))
  }
  check_dots_empty(...)
  new_family("categorical", link_name(substitute(link), link))
}

#' The table of families in src/glm/family_table.h, and `multi_normal()`
#'
#' @returns A list named by key. A row has the strings `key`, `family`, `link` and `support`, a flag
#'   for each trait that src/r/families.c names, and `dpars`: a list of distributional parameters.
#' @noRd
family_table <- function() {
  if (is.null(state$families)) {
    rows <- .Call(ffi_families)
    names(rows) <- vapply(rows, `[[`, "", "key")
    normal <- rows$gaussian_identity
    several <- list(family = "multi_normal", support = "vectors", dpars = NULL)
    state$families <- c(rows, multi_normal = list(utils::modifyList(normal, several)))
  }
  state$families
}

#' A model's row of that table; for several normal responses, that of each one
#'
#' @param model A model list.
#' @noRd
family_row <- function(model) family_table()[[model$family$key]]

# The kind of the first distributional parameter: "scale", "precision", or "" if there is none.
dispersion_kind <- function(model) c(vapply(family_row(model)$dpars, `[[`, "", "kind"), "")[1]

#' The name of a link that may have been typed bare, as in `poisson(log)`
#'
#' @param typed The unevaluated argument.
#' @param value The argument.
#' @returns A string if the link is valid.
#' @noRd
link_name <- function(typed, value) {
  bare <- c("identity", "log", "logit", "probit", "cloglog", "cauchit", "inverse", "sqrt")
  if (is.name(typed) && as.character(typed) %in% bare) as.character(typed) else value
}

#' Make a family object
#'
#' @param name,link Strings.
#' @noRd
new_family <- function(name, link) {
  find_family(name, link)
  functions <- stats::make.link(link)[c("linkfun", "linkinv", "mu.eta", "valideta")]
  structure(c(list(family = name, link = link), functions), class = "family")
}

#' The row of a family and link, or of its first link
#'
#' @inheritParams new_family
#' @noRd
find_family <- function(name, link) {
  rows <- Filter(function(row) row$family == name, family_table())
  links <- unname(vapply(rows, `[[`, "", "link"))
  if (missing(link)) link <- links[1]
  if (!is.character(link) || length(link) != 1 || !link %in% links) {
    abort("The {name} family has no link {describe(link)}. It has {.val {links}}.")
  }
  rows[[match(link, links)]]
}

#' The function of base R or of this package that makes a family, or `NULL` if it goes by name only
#'
#' @inheritParams new_family
#' @noRd
family_maker <- function(name) {
  get0(name, asNamespace("stats"), inherits = FALSE) %||% get0(name, topenv(), inherits = FALSE)
}

#' The value of a `family` argument, even if it calls a family that no attached package makes
#'
#' @inheritParams unmasked_prior
#' @noRd
called_family <- function(value, expression, env) {
  name <- if (is.call(expression)) expression[[1]] else expression
  name <- if (is.name(name)) as.character(name)
  is_family <- isTRUE(name %in% family_names())
  if (!is_family || exists(name, env, mode = if (is.call(expression)) "function" else "any")) {
    return(value)
  }
  make <- function(link = find_family(name)$link) {
    new_family(name, link_name(substitute(link), link))
  }
  eval(expression, stats::setNames(list(make), name), env)
}

#' Check a family as a user gave it
#'
#' @param family A family object, a function that makes one, or its name.
#' @returns The family with `key` and `support` (strings) and `aux_name` (the names of its
#'   distributional parameters, or NULL). It keeps none of the caller's environments.
#' @noRd
resolve_family <- function(family) {
  if (is.character(family) && length(family) == 1) {
    check_family_name(family)
    family <- family_maker(family) %||% new_family(family, find_family(family)$link)
  }
  if (is.function(family)) family <- tryCatch(family(), error = function(error) family)
  if (!inherits(family, "family") || !is.character(family$family)) {
    if (is.list(family) && is_string(family[["dist"]])) {
      abort("{.arg family} holds a prior. The families are {.val {family_names()}}.")
    }
    abort("{.arg family} must be a family such as {.code binomial()}, not {describe(family)}.")
  }
  name <- family$family[1]
  check_family_name(name)
  if (!is.null(family[["refcat"]])) {
    abort("{.arg refcat} is brms's. Make that level the response's first, with {.fn relevel}.")
  }
  resolved <- new_family(name, family$link)
  row <- find_family(name, family$link)
  resolved[c("key", "support")] <- row[c("key", "support")]
  resolved$aux_name <- unlist(lapply(row$dpars, `[[`, "name"))
  resolved
}

family_names <- function() unique(vapply(family_table(), `[[`, "", "family"))

check_family_name <- function(name) {
  if (name %in% family_names()) {
    return(invisible())
  }
  counts <- grepl("quasipoisson|neg.*binom", name, ignore.case = TRUE)
  abort(c(
    "There is no family {.val {name}}. The families are {.val {family_names()}}.",
    if (counts) "For overdispersed counts, use {.code neg_binomial_2()}.",
    if (name %in% c("bernoulli", "quasibinomial")) "For a binary response, use {.code binomial()}.",
    if (name %in% "cumulative") "For an ordinal response, use {.code ordered_logistic()}."
  ))
}
