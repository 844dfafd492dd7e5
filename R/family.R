#' Families beyond those of base R
#'
#' `fit_glm()` also takes [gaussian()], [binomial()], [poisson()] and [Gamma()].
#'
#' | family | links | further parameters |
#' |---|---|---|
#' | `gaussian()` | identity, log | `sigma` |
#' | `binomial()` | logit, probit, cloglog | |
#' | `poisson()` | log | |
#' | `neg_binomial_2()` | log | `reciprocal_dispersion` |
#' | `Gamma()` | log, inverse | `shape` |
#' | `ordered_logistic()` | | one cutpoint between each two levels |
#' | `categorical()` | | coefficients for each level but the first |
#' | [multi_normal()] | | each response's `sigma`, and their correlations |
#'
#' `neg_binomial_2()` is for counts with the variance `mean + mean^2 / reciprocal_dispersion`.
#'
#' `ordered_logistic()` is for a factor whose levels are in order. The chance of level `j` or a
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

# For each family: its links with their keys in the C table, its support and its auxiliary's name.
family_table <- list(
  gaussian = list(
    keys = c(identity = "gaussian_identity", log = "gaussian_log"), support = "real", aux = "sigma"
  ),
  binomial = list(
    keys = c(logit = "binomial_logit", probit = "binomial_probit", cloglog = "binomial_cloglog"),
    support = "trials"
  ),
  poisson = list(keys = c(log = "poisson_log"), support = "count"),
  neg_binomial_2 = list(
    keys = c(log = "neg_binomial_2_log"), support = "count", aux = "reciprocal_dispersion"
  ),
  Gamma = list(
    keys = c(log = "gamma_log", inverse = "gamma_inverse"), support = "positive", aux = "shape"
  ),
  ordered_logistic = list(keys = c(logit = "ordered_logistic"), support = "ordered"),
  categorical = list(keys = c(logit = "categorical"), support = "classes"),
  multi_normal = list(keys = c(identity = "gaussian_identity"), support = "vectors")
)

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
  family_key(name, link)
  functions <- stats::make.link(link)[c("linkfun", "linkinv", "mu.eta", "valideta")]
  structure(c(list(family = name, link = link), functions), class = "family")
}

#' The key of a family and link in the C table
#'
#' @inheritParams new_family
#' @returns A string.
#' @noRd
family_key <- function(name, link) {
  keys <- family_table[[name]]$keys
  if (!is.character(link) || length(link) != 1 || !link %in% names(keys)) {
    abort("The {name} family has no link {describe(link)}. It has {.val {names(keys)}}.")
  }
  keys[[link]]
}

#' Check a family as a user gave it
#'
#' @param family A family object, a function that makes one, or its name.
#' @returns The family with `key` and `support` (strings) and `aux_name` (a string, or NULL if it
#'   has no positive auxiliary). It keeps none of the caller's environments.
#' @noRd
resolve_family <- function(family) {
  if (is.character(family) && length(family) == 1) {
    check_family_name(family)
    base <- exists(family, asNamespace("stats"), inherits = FALSE)
    family <- get(family, if (base) asNamespace("stats") else topenv())
  }
  if (is.function(family)) family <- tryCatch(family(), error = function(error) family)
  if (!inherits(family, "family") || !is.character(family$family)) {
    abort("{.arg family} must be a family such as {.code binomial()}, not {describe(family)}.")
  }
  name <- family$family[1]
  check_family_name(name)
  if (!is.null(family[["refcat"]])) {
    abort("{.arg refcat} is brms's. Make that level the response's first, with {.fn relevel}.")
  }
  resolved <- new_family(name, family$link)
  resolved$key <- family_key(name, family$link)
  resolved$support <- family_table[[name]]$support
  resolved$aux_name <- family_table[[name]]$aux
  resolved
}

check_family_name <- function(name) {
  if (name %in% names(family_table)) {
    return(invisible())
  }
  counts <- grepl("quasipoisson|neg.*binom", name, ignore.case = TRUE)
  abort(c(
    "There is no family {.val {name}}. The families are {.val {names(family_table)}}.",
    if (counts) "For overdispersed counts, use {.code neg_binomial_2()}.",
    if (name %in% c("bernoulli", "quasibinomial")) "For a binary response, use {.code binomial()}.",
    if (name %in% "cumulative") "For an ordinal response, use {.code ordered_logistic()}."
  ))
}
