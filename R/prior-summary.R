#' The priors that a fit used
#'
#' @param object A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param ... Must be empty.
#' @returns A list of those of `prior_intercept`, `prior`, `prior_aux` and `prior_covariance` that
#'   the model has, with a `print()` method. Each is the [prior][priors] as given or defaulted, with
#'   `adjusted_scale` if it was autoscaled. A flat prior has `dist = NA`.
#' @examples
#' prior_summary(fit_glm(mpg ~ wt + hp, mtcars, device = cpu()))
#' @export
prior_summary.clbayes_glm <- function(object, ...) {
  check_dots_empty(...)
  model <- check_fit(object)$model
  priors <- model$priors
  ordinal <- is_ordinal(model)
  summary <- list(
    prior_intercept = prior_as_used(
      priors$given$prior_intercept, if (ordinal) priors$aux else priors$intercept
    ),
    prior = prior_as_used(priors$given$prior, priors$slopes),
    prior_aux = if (!ordinal) prior_as_used(priors$given$prior_aux, priors$aux),
    prior_covariance = covariance_prior_as_used(priors)
  )
  titles <- c(
    prior_intercept = paste(if (ordinal) "Cutpoints" else "Intercept", "(at predictors' means)"),
    prior = "Slopes", prior_aux = sprintf("Auxiliary (%s)", model$auxiliaries[1]),
    prior_covariance = "Group terms"
  )
  structure(summary[lengths(summary) > 0], titles = titles, class = "clbayes_prior_summary")
}

#' A prior with its defaults and adjusted scale filled in; `NULL` if it has no parameters
#'
#' @param prior A prior list or `NULL`.
#' @param table Its result of `prior_table()`.
#' @noRd
prior_as_used <- function(prior, table) {
  if (length(table$kind) == 0) {
    return(NULL)
  }
  if (is.null(prior)) {
    return(list(dist = NA))
  }
  if (prior$dist %in% c("normal", "t", "laplace")) prior$location <- table$location
  if (isTRUE(prior$autoscale)) {
    prior$adjusted_scale <- table$scale
  } else if (!prior$dist %in% c("hs", "constant")) {
    prior$scale <- table$scale
  }
  if (prior$dist == "exponential") prior$rate <- 1 / prior$scale
  prior
}

covariance_prior_as_used <- function(priors) {
  prior <- priors$given$prior_covariance
  if (length(priors$groups) == 0 || identical(prior$dist, "decov")) {
    return(if (length(priors$groups) > 0) prior)
  }
  prior_as_used(prior, do.call(Map, c(list(c), lapply(priors$groups, `[[`, "prior_sd"))))
}

#' @export
print.clbayes_prior_summary <- function(x, digits = 3, ...) {
  for (name in names(x)) {
    prior <- x[[name]]
    writeLines(c(attr(x, "titles")[[name]], paste("  ~", format_prior(prior, digits))))
    if (any(prior$adjusted_scale != (prior$scale %||% 0))) {
      prior$scale <- prior$adjusted_scale
      writeLines(paste("  adjusted to", format_prior(prior, digits)))
    }
  }
  invisible(x)
}

#' A prior as the call that would make it
#'
#' @inheritParams prior_as_used
#' @param digits A count of significant digits.
#' @returns A string.
#' @noRd
format_prior <- function(prior, digits = 3) {
  if (is.null(prior) || is.na(prior$dist)) {
    return("flat")
  }
  prior$rate <- 1 / prior[["scale"]]
  prior$value <- prior[["location"]]
  name <- if (prior$dist != "t") prior$dist else if (all(prior$df == 1)) "cauchy" else "student_t"
  fields <- setdiff(names(formals(get(name, topenv()))), "autoscale")
  fields <- fields[lengths(prior[fields]) > 0]
  values <- vapply(prior[fields], function(value) {
    if (all(value == value[1])) value <- value[1]
    shown <- paste(c(signif(utils::head(value, 6), digits), if (length(value) > 6) "..."))
    if (length(value) == 1) shown else paste0("[", paste(shown, collapse = ", "), "]")
  }, "")
  paste0(name, "(", paste(fields, "=", values, collapse = ", "), ")")
}
