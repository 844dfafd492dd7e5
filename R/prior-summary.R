#' The priors that a fit used
#'
#' @param object A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param ... Must be empty.
#' @returns A list of those of `prior_intercept`, `prior`, `prior_aux` and `prior_covariance` that
#'   the model has, with a `print()` method. Each is the [prior][priors] as given or defaulted, with
#'   the names of its `parameters`, and `adjusted_scale` if it was scaled to the data. A flat prior
#'   has `dist = NA`. A family's second further parameter has an element `prior_` and its name.
#' @examples
#' prior_summary(fit_glm(mpg ~ wt + hp, mtcars, device = cpu()))
#' @export
prior_summary.clbayes_glm <- function(object, ...) {
  check_dots_empty(...)
  model <- check_fit(object)$model
  priors <- model$priors
  ordinal <- is_ordinal(model)
  sets <- object$sets
  further <- model$family$aux_name[-1]
  aux <- function(prior, names = sets$aux) {
    prior_as_used(prior, lapply(priors$aux, `[`, sets$aux %in% names), names)
  }
  summary <- list(
    prior_intercept = if (ordinal) {
      aux(priors$given$prior_intercept)
    } else {
      prior_as_used(priors$given$prior_intercept, priors$intercept, sets$alpha)
    },
    prior = prior_as_used(priors$given$prior, priors$slopes, sets$beta),
    prior_aux = if (!ordinal) aux(priors$given$prior_aux, setdiff(sets$aux, further))
  )
  for (name in further) summary[[paste0("prior_", name)]] <- aux(priors$given[[name]], name)
  if (length(model$groups) > 0) summary$prior_covariance <- covariance_prior_as_used(model)
  note <- function(centring) if (length(centring) > 0) " (with the predictors centred)"
  titles <- c(
    prior_intercept = paste(if (ordinal) "Cutpoints" else "Intercept", "(at predictors' means)"),
    prior = paste0("Slopes", note(model$centring[names(model$centring) != "groups"])),
    prior_aux = sprintf("Auxiliary (%s)", model$auxiliaries[1]),
    stats::setNames(sprintf("Auxiliary (%s)", further), sprintf("prior_%s", further)),
    prior_covariance = paste0("Group terms", note(model$centring$groups))
  )
  structure(summary[lengths(summary) > 0], titles = titles, class = "clbayes_prior_summary")
}

#' A prior with its defaults and adjusted scale filled in; `NULL` if it has no parameters
#'
#' @param prior A prior list or `NULL`.
#' @param table Its result of `prior_table()`.
#' @param parameters A character vector.
#' @noRd
prior_as_used <- function(prior, table, parameters) {
  if (length(table$kind) == 0) {
    return(NULL)
  }
  if (is.null(prior)) {
    return(list(dist = NA, parameters = parameters))
  }
  if (prior$dist %in% c("normal", "t", "laplace", "constant")) prior$location <- table$location
  if (prior$dist == "t") prior$df <- table$df
  if (prior$dist == "inv_gamma" && length(prior$shape) > 1) prior$shape <- table$df
  if (isTRUE(prior$autoscale) || (prior$dist == "hs" && any(table$scale != 1))) {
    prior$adjusted_scale <- table$scale
  } else if (!prior$dist %in% c("hs", "constant")) {
    prior$scale <- table$scale
  }
  if (prior$dist == "exponential") prior$rate <- 1 / prior$scale
  c(prior, list(parameters = parameters))
}

covariance_prior_as_used <- function(model) {
  prior <- model$priors$given$prior_covariance
  parts <- model$priors$groups
  if (!identical(prior$dist, "decov")) {
    table <- do.call(Map, c(list(c), lapply(parts, `[[`, "prior_sd")))
    return(prior_as_used(prior, table, group_sd_labels(model$groups)$names[[1]]))
  }
  values <- vapply(parts, `[[`, numeric(4), "decov")
  prior[rownames(values)] <- lapply(rownames(values), function(field) values[field, ])
  c(prior, list(parameters = vapply(model$groups, `[[`, "", "name")))
}

# A printed prior lists at most so many parameters.
most_listed_priors <- 20

#' @export
print.clbayes_prior_summary <- function(x, digits = 3, ...) {
  for (name in names(x)) {
    writeLines(c(attr(x, "titles")[[name]], paste0("  ", prior_lines(x[[name]], digits))))
  }
  invisible(x)
}

#' A prior as given, and what it comes to for each parameter
#'
#' @param prior A result of `prior_as_used()`.
#' @inheritParams format_prior
#' @returns A character vector.
#' @noRd
prior_lines <- function(prior, digits) {
  names <- prior$parameters
  given <- paste("~", format_prior(prior, digits))
  shown <- utils::head(seq_along(names), most_listed_priors)
  own <- vapply(shown, function(k) format_prior(parameter_prior(prior, k), digits), "")
  more <- if (length(names) > length(shown)) paste("and", length(names) - length(shown), "more")
  if (length(names) == 0) {
    return(given)
  }
  if (all(paste("~", own) == given)) {
    listed <- paste(c("for", toString(names[shown]), more), collapse = " ")
    return(c(given, strwrap(listed, 78, 0, 4)))
  }
  adjusted <- !is.null(prior$adjusted_scale)
  verb <- if (adjusted) "adjusted to" else "~"
  c(if (adjusted) given, paste(format(names[shown]), verb, own), more)
}

#' One parameter's part of a prior, on its own scale
#'
#' @param k A position.
#' @inheritParams prior_lines
#' @noRd
parameter_prior <- function(prior, k) {
  prior <- lapply(prior, function(field) field[min(k, length(field))])
  if (is.null(prior$adjusted_scale)) {
    return(prior)
  }
  scales <- if (prior$dist == "hs") c("global_scale", "slab_scale") else "scale"
  unit <- if (prior$dist == "hs") unlist(prior[scales]) else 1
  replace(prior, scales, as.list(unit * prior$adjusted_scale))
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
  maker <- if (name == "gamma") gamma_prior else get(name, topenv())
  fields <- setdiff(names(formals(maker)), "autoscale")
  fields <- fields[lengths(prior[fields]) > 0]
  values <- vapply(prior[fields], function(value) {
    if (all(value == value[1])) value <- value[1]
    shown <- paste(c(signif(utils::head(value, 6), digits), if (length(value) > 6) "..."))
    if (length(value) == 1) shown else paste0("[", paste(shown, collapse = ", "), "]")
  }, "")
  paste0(name, "(", paste(fields, "=", values, collapse = ", "), ")")
}
