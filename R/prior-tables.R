#' Turn a prior into the table that the C code reads
#'
#' @param prior A prior list, or `NULL` for a flat prior.
#' @param labels A result of `prior_labels()`.
#' @param arg A string: the argument that held the prior.
#' @param factor Numbers that multiply the scale of an autoscaled prior.
#' @param positive A flag: are the parameters positive?
#' @param allowed A character vector: the values of `dist` allowed beyond the usual ones.
#' @returns `list(kind, location, scale, df)`, each with a value for each parameter.
#' @noRd
prior_table <- function(prior, labels, arg, factor = 1, positive = FALSE, allowed = NULL) {
  check_prior(prior, arg, allowed)
  dist <- prior[["dist"]] %||% "flat"
  size <- sum(labels$kept)
  field <- function(name, check, default = NULL) {
    spread_prior(check(prior[[name]] %||% default, name), labels, name, arg)
  }
  table <- list(
    kind = rep(dist, size), location = numeric(size), scale = rep(1, size), df = numeric(size)
  )
  if (dist %in% c("normal", "t", "laplace", "constant")) {
    table$location <- field("location", check_finite_numbers, 0)
  }
  if (!dist %in% c("flat", "constant", "hs")) {
    table$scale <- field("scale", check_positive_numbers, if (positive) 1 else 2.5)
    if (isTRUE(prior[["autoscale"]])) table$scale <- table$scale * rep_len(unname(factor), size)
  }
  if (dist == "t") table$df <- field("df", check_positive_numbers)
  if (dist %in% c("gamma", "inv_gamma")) table$df <- field("shape", check_positive_numbers)
  if (!is.null(prior[["taper"]])) table$location <- field("taper", check_positive_numbers)
  if (dist == "constant" && positive && any(table$location <= 0)) {
    abort("{.arg {arg}} fixes a positive parameter at {min(table$location)}. Use a value above 0.")
  }
  table
}

#' Refuse what is not a prior that this argument takes
#'
#' @inheritParams prior_table
#' @noRd
check_prior <- function(prior, arg, allowed = NULL) {
  if (is.null(prior)) {
    return(invisible())
  }
  if (inherits(prior, "brmsprior")) {
    abort(c(
      "{.arg {arg}} holds a prior of brms.",
      "Write it as {.code prior = normal(0, 1)} or {.code prior_aux = exponential(1)}."
    ))
  }
  dist <- if (is.list(prior)) prior[["dist"]]
  if (sum(names(prior) == "dist") > 1) {
    abort(c(
      "{.arg {arg}} holds several priors joined together, but takes one.",
      "Give it a value for each parameter, as in {.code normal(c(0, 1), c(5, 2))}."
    ))
  }
  if (!is.character(dist) || length(dist) != 1) {
    abort("{.arg {arg}} must be a prior such as {.code normal()}, or NULL, not {describe(prior)}.")
  }
  known <- c("normal", "t", "laplace", "exponential", "inv_gamma", "constant", allowed)
  if (!dist %in% known) {
    known <- c("cauchy", sub("^t$", "student_t", known))
    abort("{.arg {arg}} cannot be a {.val {dist}} prior. It takes {.fn {known}}.")
  }
}

#' Refuse a prior for which the model has no parameter
#'
#' @param priors A named list of prior arguments.
#' @param present A named logical vector: has the model parameters for that argument?
#' @noRd
check_priors_apply <- function(priors, present) {
  lacking <- c(
    prior = "no slopes", prior_intercept = "no intercept", prior_covariance = "no group term",
    prior_aux = "no sigma, shape or dispersion"
  )
  for (arg in names(which(!present))) {
    if (is.null(priors[[arg]]) || is_default_prior(priors[[arg]])) next
    refuse_unused(arg, c(
      sprintf("{.arg {arg}} has nothing to apply to: the model has %s.", lacking[[arg]]),
      if (arg == "prior_intercept") "Use {.arg prior} for the coefficients." else "Leave it out."
    ))
  }
}

#' The names by which a prior's values can be matched to its parameters
#'
#' @param ... Character vectors with a name for each parameter: the full names, and then any that
#'   several parameters share.
#' @param kept A flag for each: is it in the model, or was its column dropped?
#' @param period A count: the parameters of each linear predictor, which may share their values.
#' @noRd
prior_labels <- function(..., kept = rep(TRUE, length(..1)), period = length(..1)) {
  list(names = list(...), kept = kept, period = period)
}

#' One of a prior's fields, with a value for each parameter
#'
#' @param x Numbers.
#' @param name A string: the field.
#' @inheritParams prior_table
#' @returns A double vector.
#' @noRd
spread_prior <- function(x, labels, name, arg) {
  kept <- labels$kept
  size <- sum(kept)
  if (size > 0 && has_parameter_names(x, labels)) {
    return(as.double(x[match_prior_names(names(x), labels, name, arg)]))
  }
  each <- kept[seq_len(labels$period)]
  if (length(x) > 1 && length(x) %in% c(length(each), length(kept))) {
    x <- rep_len(x, length(kept))[kept]
  }
  if (!length(x) %in% c(1, sum(each), size) && size > 0) {
    abort("The {name} of {.arg {arg}} has {length(x)} values. It needs 1 or {size}.")
  }
  rep_len(as.double(x), size)
}

bare_names <- function(names) gsub("`", "", names, fixed = TRUE, useBytes = TRUE)

# A single number often carries a name by accident, such as "50%".
has_parameter_names <- function(x, labels) {
  any(nzchar(names(x))) &&
    (length(x) > 1 || bare_names(names(x)) %in% bare_names(unlist(labels$names)))
}

#' The position of each parameter among the names of a prior's values
#'
#' @param given A character vector.
#' @inheritParams spread_prior
#' @noRd
match_prior_names <- function(given, labels, name, arg) {
  known <- vapply(labels$names, function(names) sum(bare_names(given) %in% bare_names(names)), 0L)
  names <- labels$names[[which.max(known)]]
  unknown <- given[!bare_names(given) %in% bare_names(names) | duplicated(given)]
  positions <- match(bare_names(names), bare_names(given))[labels$kept]
  if (length(unknown) > 0 || anyNA(positions)) {
    absent <- unique(names[labels$kept][is.na(positions)])
    abort(c(
      "The names of the {name} of {.arg {arg}} are not those of its parameters.",
      if (length(unknown) > 0) "Unknown or repeated: {quote_labels(unknown)}.",
      if (length(absent) > 0) "Without a value: {quote_labels(absent)}.",
      "Name each parameter once, or give the values in the model's order, without names."
    ))
  }
  positions
}

#' All of a regression's prior tables, with slopes in the model matrix's order
#'
#' @param priors A list of `prior`, `prior_intercept`, `prior_aux` and `prior_covariance`.
#' @param basis A result of `choose_prior_basis()`.
#' @param names A character vector: the model matrix's columns, dropped ones too.
#' @param counts A result of `row_counts()`.
#' @returns `list(given, slopes, intercept, aux, horseshoe, groups)`. `given` has the four
#'   arguments' priors, and then by name those of distributional parameters after the first.
#' @noRd
regression_priors <- function(priors, basis, names, counts) {
  model <- basis$model
  inputs <- basis$inputs
  if (!is_default_prior(priors$prior)) check_prior(priors$prior, "prior", "hs")
  check_priors_apply(priors, c(
    prior = length(names) > 0, prior_intercept = has_intercepts(model),
    prior_aux = !is.null(model$family$aux_name) || is_multi_normal(model),
    prior_covariance = length(model$groups) > 0 || is_multi_normal(model)
  ))
  further <- priors_by_dpar(priors$prior_aux, model)
  priors["prior_aux"] <- further[1]
  further <- further[-1]
  scaled <- follows_data(priors)
  # The horseshoe shrinks every slope towards zero, so none can stand in for the intercept.
  has_constant <- has_intercepts(model) ||
    (!is.null(basis$constant) && !is_default_horseshoe(priors$prior))
  error <- if (is_multi_normal(model)) 0 else known_error(priors$prior_aux, model, inputs$response)
  own <- response_scales(model, inputs$response, inputs$offset, counts, has_constant, error)
  units <- if (!all(scaled)) autoscale_units(model, inputs$response$y)
  unit <- function(arg) if (scaled[[arg]]) own else units
  defaults <- list(
    prior_intercept = normal(own$location, default_width, autoscale = TRUE),
    prior_aux = default_aux_prior(model, inputs$response, inputs$offset, counts, has_constant),
    prior_covariance = if (is_multi_normal(model)) decov() else normal(0, default_width, TRUE)
  )
  given <- replace(priors, names(which(scaled[names(defaults)])), defaults[scaled[names(defaults)]])
  slopes <- slope_priors(priors$prior, model, names, unit("prior"))
  given["prior"] <- list(slopes$prior)
  table <- function(arg, labels, ...) prior_table(given[[arg]], labels, arg, ...)
  labels <- parameter_labels(model)
  list(
    given = c(given, further), slopes = slopes$table,
    intercept = table("prior_intercept", labels$intercept, unit("prior_intercept")$spread),
    aux = if (is_ordinal(model)) {
      table("prior_intercept", labels$aux, unit("prior_intercept")$spread)
    } else {
      allowed <- if (!is_multi_normal(model)) "gamma"
      if (length(further) > 0) labels$aux <- prior_labels(model$auxiliaries[1])
      first <- table("prior_aux", labels$aux, unit("prior_aux")$noise %||% 1, TRUE, allowed)
      others <- Map(function(prior, name) {
        prior_table(prior, prior_labels(name), "prior_aux", 1, TRUE, allowed)
      }, further, names(further))
      do.call(Map, c(list(c, first), unname(others)))
    },
    horseshoe = horseshoe_settings(priors$prior),
    groups = if (length(model$groups) > 0) {
      factor <- if (scaled[["prior_covariance"]]) {
        max(own$spread) / group_column_sizes(model, inputs$effects, counts)
      }
      group_priors(given$prior_covariance, model$groups, factor %||% units$noise)
    }
  )
}

#' A prior for each of the family's distributional parameters
#'
#' @param prior What the user gave as `prior_aux`: the first one's prior, or a list by name.
#' @inheritParams parameter_labels
#' @returns A named list of at least one prior. Only the first may be the marker for a default.
#' @noRd
priors_by_dpar <- function(prior, model) {
  names <- model$family$aux_name %||% "prior_aux"
  by_name <- is.list(prior) && !any(names(prior) %in% c("dist", "default")) &&
    any(names(prior) %in% names, nzchar(names(prior)) & vapply(prior, is.list, NA))
  if (!by_name || is.null(model$family$aux_name)) prior <- stats::setNames(list(prior), names[1])
  if (!all(names(prior) %in% names) || anyDuplicated(names(prior))) {
    abort("{.arg prior_aux} may name {.var {names}} once, but its names are {.val {names(prior)}}.")
  }
  priors <- stats::setNames(as.list(rep("default", length(names))), names)
  priors[names(prior)] <- prior
  for (dpar in family_row(model)$dpars[-1]) {
    own <- priors[[dpar$name]]
    if (is.list(own) && identical(own[["dist"]], "constant") && any(own$location < dpar$lower)) {
      abort("{.arg prior_aux} fixes {.var {dpar$name}} below {dpar$lower}, which is its least.")
    }
    if (!is_default_prior(own)) next
    priors[[dpar$name]] <- gamma_prior(dpar$prior_shape, dpar$prior_rate)
  }
  priors
}

#' The labels of a regression's intercepts and auxiliary parameters
#'
#' @param model A model list.
#' @noRd
parameter_labels <- function(model) {
  intercepts <- if (model$intercept) model$predictors else character()
  list(
    intercept = prior_labels(
      paste0(intercepts, "(Intercept)", recycle0 = TRUE), sub(":$", "", intercepts)
    ),
    aux = prior_labels(model$auxiliaries, if (is_multi_normal(model)) model$levels)
  )
}

#' The slopes' prior, and its table: column fastest and then linear predictor
#'
#' @param scales A result of `response_scales()` or `autoscale_units()`.
#' @inheritParams regression_priors
#' @inheritParams parameter_labels
#' @inheritParams prior_table
#' @returns `list(prior, table)`.
#' @noRd
slope_priors <- function(prior, model, names, scales) {
  predictors <- length(model$predictors)
  labels <- prior_labels(
    paste0(rep(model$predictors, each = length(names)), names, recycle0 = TRUE),
    rep(names, predictors),
    kept = rep(model$columns$kept, predictors), period = length(names)
  )
  if (is_default_prior(prior)) prior <- normal(0, default_width, autoscale = TRUE)
  constant <- model$centring$constant
  sizes <- column_spread(centred_columns(model), constant)
  spread <- rep(rep_len(scales$spread, predictors), each = length(sizes))
  # Checkpoints hash these numbers, so the order of the products is fixed.
  last <- if (is_multi_normal(model) && isTRUE(prior[["autoscale"]])) spread else 1
  table <- prior_table(prior, labels, "prior", spread / last / sizes, allowed = "hs")
  table$scale <- if (is_default_horseshoe(prior)) spread / sizes else table$scale * last
  # Columns that add up to a constant stand in for the intercept, and so have its location.
  if (!is.null(constant)) table$location <- c(outer(constant, scales$location))
  list(prior = prior, table = table)
}

#' The horseshoe's five numbers, or `NULL` for another prior
#'
#' @inheritParams prior_table
#' @returns A list. It has the flag `absolute` if the global scale is not in units of `sigma`.
#' @noRd
horseshoe_settings <- function(prior) {
  if (!is.list(prior) || !identical(prior[["dist"]], "hs")) {
    return(NULL)
  }
  fields <- c("df", "global_df", "global_scale", "slab_df", "slab_scale")
  settings <- lapply(stats::setNames(nm = fields), function(name) {
    value <- check_positive_numbers(prior[[name]], name)
    if (length(value) != 1) abort("The {.arg {name}} of {.fn hs} must be a single number.")
    as.double(value)
  })
  c(settings, if (is_default_horseshoe(prior)) list(absolute = TRUE))
}

#' The root mean square of each group term's columns, with its levels taken together
#'
#' @param effects The terms' sparse columns.
#' @inheritParams regression_priors
#' @inheritParams parameter_labels
#' @returns A number for each coefficient of each term.
#' @noRd
group_column_sizes <- function(model, effects, counts) {
  widths <- vapply(model$groups, function(term) length(term$coefficients), 0L)
  in_every_row <- length(effects$row) == model$rows * length(widths)
  if (is.null(effects$value) && all(widths == 1) && in_every_row) {
    return(rep(1, length(widths)))
  }
  design <- list(rows = model$rows, sparse = effects, order = seq_len(effects$columns))
  counts <- counts %||% rep(1, model$rows)
  moments <- counted_column_moments(design, counts)
  squares <- moments[, "mean"]^2 + moments[, "sd"]^2 * (1 - 1 / sum(counts))
  firsts <- rep(cumsum(widths) - widths, group_sizes(model))
  coefficient <- firsts + (sequence(group_sizes(model)) - 1) %% rep(widths, group_sizes(model))
  sizes <- sqrt(c(rowsum(squares, coefficient)))
  replace(sizes, sizes == 0, 1)
}

#' The labels of the group terms' standard deviations
#'
#' @param groups A list of group terms.
#' @noRd
group_sd_labels <- function(groups) {
  coefficients <- lapply(groups, `[[`, "coefficients")
  terms <- rep(vapply(groups, `[[`, "", "name"), lengths(coefficients))
  prior_labels(paste0(terms, ":", unlist(coefficients)), unlist(coefficients), terms)
}

#' Each group term's `list(decov, prior_sd)`, of which one is `NULL`
#'
#' @inheritParams group_sd_labels
#' @inheritParams prior_table
#' @noRd
group_priors <- function(prior, groups, factor) {
  arg <- "prior_covariance"
  check_prior(prior, arg, "decov")
  if (identical(prior[["dist"]], "decov")) {
    labels <- prior_labels(vapply(groups, `[[`, "", "name"))
    fields <- c("regularization", "concentration", "shape", "scale")
    values <- lapply(stats::setNames(nm = fields), function(name) {
      spread_prior(check_positive_numbers(prior[[name]], name), labels, name, arg)
    })
    return(lapply(seq_along(groups), function(i) list(decov = vapply(values, `[`, 0, i))))
  }
  table <- prior_table(prior, group_sd_labels(groups), arg, factor, positive = TRUE)
  owner <- rep(seq_along(groups), vapply(groups, function(term) length(term$coefficients), 0L))
  lapply(seq_along(groups), function(i) list(prior_sd = lapply(table, `[`, owner == i)))
}
