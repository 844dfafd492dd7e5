#' Point estimates of a regression
#'
#' Estimates are posterior medians, and their standard errors are MAD SDs. If the fit kept fewer
#' draws of the group effects than of the rest, the effects' are means and standard deviations over
#' all draws.
#'
#' @param object,x A fit of [fit_glm()] or [fit_glm_matrix()].
#' @param correlation A flag: give correlations instead of covariances?
#' @param sigma Not used.
#' @param ... Must be empty.
#' @returns
#' * `fixef()`: the intercept and slopes, as a named vector. `se()`: their standard errors.
#'   `vcov()`: the covariance of their draws.
#' * `ranef()`: for each grouping factor, a data frame of its effects with a row per level.
#'   `as.data.frame()` of it gives a row per effect, with its standard error.
#' * `coef()`: as `fixef()` without group terms. With them, for each grouping factor, a data frame
#'   of each level's coefficients: the sums of `fixef()` and `ranef()`.
#' * `VarCorr()`: for each group term, the covariance matrix made of the medians of its standard
#'   deviations and correlations, which are the attributes `stddev` and `correlation` as in lme4.
#' * `ngrps()`: the number of levels of each grouping factor.
#' * `sigma()`: the root of the dispersion, as for [stats::glm()]: the residual standard deviation,
#'   `1 / sqrt(shape)` in the Gamma family, and otherwise 1.
#'
#' `ngrps()` and `se()` hand other packages' models to those packages.
#' @examples
#' fit <- fit_glm(weight ~ Time + (Time | Chick), ChickWeight, device = cpu())
#' fixef(fit)
#' head(ranef(fit)$Chick)
#' VarCorr(fit)
#' ngrps(fit)
#' @export
coef.clbayes_glm <- function(object, ...) {
  fixed <- fixef(object, ...)
  if (is.null(object$effects)) {
    return(fixed)
  }
  tables <- lapply(ranef(object), function(effects) {
    names(effects) <- spelled_as(names(effects), names(fixed), object$model$predictors)
    names <- union(names(fixed), names(effects))
    table <- lapply(stats::setNames(nm = names), function(name) {
      shared <- if (name %in% names(fixed)) fixed[[name]] else 0
      shared + rowSums(effects[names(effects) == name])
    })
    data.frame(table, row.names = rownames(effects), check.names = FALSE)
  })
  structure(tables, class = "coef.mer")
}

#' Give an interaction's columns the names that they have among others, such as `a:b` for `b:a`
#'
#' @param names,others Character vectors.
#' @param prefixes A model's `predictors`.
#' @noRd
spelled_as <- function(names, others, prefixes) {
  key <- function(x) {
    prefix <- if (identical(prefixes, "")) "" else sub(":.*", "", x)
    paste(prefix, vapply(strsplit(x, ":", fixed = TRUE), function(parts) toString(sort(parts)), ""))
  }
  twins <- others[match(key(names), key(as.character(others)))]
  ifelse(names %in% others | is.na(twins), names, twins)
}

#' @rdname coef.clbayes_glm
#' @export
fixef.clbayes_glm <- function(object, ...) {
  check_dots_empty(...)
  statistic(object, object$sets$coefficients, "median")
}

#' One statistic of some parameters, as a named vector
#'
#' @param fit A `clbayes_fit`.
#' @param names A character vector.
#' @param column A string: a column of `draw_statistics()`.
#' @noRd
statistic <- function(fit, names, column) {
  stats::setNames(check_fit(fit)$statistics[names, column], names)
}

#' @rdname coef.clbayes_glm
#' @export
vcov.clbayes_glm <- function(object, correlation = FALSE, ...) {
  check_dots_empty(...)
  draws <- stack_chains(gather_draws(check_fit(object), object$sets$coefficients))
  if (check_flag(correlation)) stats::cor(draws) else stats::cov(draws)
}

#' @rdname coef.clbayes_glm
#' @export
sigma.clbayes_glm <- function(object, ...) {
  check_dots_empty(...)
  model <- check_fit(object)$model
  if (!has_continuous_response(model)) {
    return(1)
  }
  dispersion <- statistic(object, model$auxiliaries[1], "median")[[1]]
  if (dispersion_kind(model) == "scale") dispersion else 1 / sqrt(dispersion)
}

#' @rdname coef.clbayes_glm
#' @export
se <- function(object, ...) {
  if (!inherits(object, "clbayes_fit")) {
    return(owner_of("se", "rstanarm")(object, ...))
  }
  se.clbayes_fit(object, ...)
}

#' @exportS3Method rstanarm::se
se.clbayes_fit <- function(object, ...) {
  check_dots_empty(...)
  statistic(object, object$sets$coefficients %||% rownames(object$statistics), "mad")
}

#' @rdname coef.clbayes_glm
#' @export
ngrps <- function(object, ...) {
  if (!inherits(object, "clbayes_fit")) {
    return(owner_of("ngrps", if (inherits(object, "brmsfit")) "brms" else "lme4")(object, ...))
  }
  ngrps.clbayes_glm(object, ...)
}

#' @rawNamespace S3method(lme4::ngrps, clbayes_glm)
#' @rawNamespace S3method(brms::ngrps, clbayes_glm)
#' @noRd
ngrps.clbayes_glm <- function(object, ...) {
  check_dots_empty(...)
  terms <- group_terms(object)
  counts <- vapply(terms, function(term) length(term$levels), 0)
  counts[!duplicated(names(terms))]
}

#' A function of a suggested package
#'
#' @param name,package Strings.
#' @noRd
owner_of <- function(name, package) {
  if (!requireNamespace(package, quietly = TRUE)) {
    abort("This call of {.fn {name}} needs the package {.pkg {package}}. Install it.", "no_package")
  }
  getExportedValue(package, name)
}

#' A fit's group terms, named by their factors; an error if it has none
#'
#' @inheritParams statistic
#' @noRd
group_terms <- function(fit) {
  terms <- check_fit(fit)$model$groups
  if (length(terms) == 0) abort("This model has no group terms such as {.code (1 | g)}.")
  stats::setNames(terms, vapply(terms, `[[`, "", "name"))
}

#' The estimate and standard error of every group effect
#'
#' @inheritParams statistic
#' @returns `list(estimate, error)`.
#' @noRd
effect_estimates <- function(fit) {
  if (effects_are_thinned(fit)) {
    return(list(estimate = fit$effects$mean, error = fit$effects$sd))
  }
  statistics <- .Call(ffi_median_and_mad, fit$effects$draws, host_threads())
  list(estimate = statistics[, 1], error = statistics[, 2])
}

#' A row per group effect, in the order of their draws
#'
#' @inheritParams statistic
#' @returns A data frame of `group`, `level` and `term`.
#' @noRd
effect_layout <- function(fit) {
  parts <- lapply(fit$model$predictors, function(predictor) {
    lapply(unname(group_terms(fit)), function(term) {
      data.frame(
        group = term$name, level = rep(term$levels, each = length(term$coefficients)),
        term = paste0(predictor, term$coefficients)
      )
    })
  })
  do.call(rbind, unlist(parts, recursive = FALSE))
}

#' @rdname coef.clbayes_glm
#' @export
ranef.clbayes_glm <- function(object, ...) {
  check_dots_empty(...)
  layout <- effect_layout(object)
  estimates <- effect_estimates(object)
  owners <- factor(layout$group, unique(layout$group))
  tables <- lapply(split(seq_len(nrow(layout)), owners), function(rows) {
    by_term <- split(rows, factor(layout$term[rows], unique(layout$term[rows])))
    levels <- layout$level[by_term[[1]]]
    if (anyNA(levels)) levels <- make.unique(replace(levels, is.na(levels), "<NA>"))
    as_table <- function(values) {
      columns <- lapply(by_term, function(inside) values[inside])
      data.frame(columns, row.names = levels, check.names = FALSE)
    }
    structure(as_table(estimates$estimate), std.error = as_table(estimates$error))
  })
  structure(tables, class = c("clbayes_ranef", "ranef.mer"))
}

#' @export
print.clbayes_ranef <- function(x, ...) {
  for (name in names(x)) {
    writeLines(paste0("$", name))
    print(utils::head(x[[name]], printed_rows), ...)
    hidden <- nrow(x[[name]]) - printed_rows
    writeLines(c(if (hidden > 0) sprintf("... and %d more levels", hidden), ""))
  }
  invisible(x)
}

#' @export
as.data.frame.clbayes_ranef <- function(x, ...) {
  parts <- lapply(names(x), function(name) {
    table <- x[[name]]
    data.frame(
      grpvar = name, term = rep(names(table), each = nrow(table)), grp = rownames(table),
      condval = unlist(table, use.names = FALSE),
      condsd = unlist(attr(table, "std.error"), use.names = FALSE)
    )
  })
  do.call(rbind, parts)
}

#' A symmetric matrix from its lower triangle by column
#'
#' @param lower Numbers.
#' @param size A count.
#' @noRd
from_lower_triangle <- function(lower, size) {
  x <- matrix(0, size, size)
  x[lower.tri(x, diag = TRUE)] <- lower
  x[upper.tri(x)] <- t(x)[upper.tri(x)]
  x
}

#' @rdname coef.clbayes_glm
#' @export
VarCorr.clbayes_glm <- function(x, sigma = 1, ...) {
  check_dots_empty(...)
  terms <- rep(group_terms(x), each = length(x$model$predictors))
  matrices <- Map(function(term, predictor) {
    names <- paste0(predictor, term$coefficients)
    medians <- draw_statistics(group_parameter_draws(x, term, predictor))[, "median"]
    own <- seq_along(names)
    reported_covariance(stats::setNames(medians[own], names), medians[-own])
  }, terms, x$model$predictors)
  structure(stats::setNames(matrices, make.unique(names(terms))),
    sc = stats::sigma(x), useSc = "sigma" %in% x$sets$aux,
    class = c("clbayes_varcorr", "VarCorr.merMod")
  )
}

#' A covariance matrix as lme4 reports one
#'
#' @param deviations Named numbers.
#' @param correlations Numbers: below the diagonal, by column.
#' @noRd
reported_covariance <- function(deviations, correlations) {
  correlation <- diag(length(deviations))
  correlation[lower.tri(correlation)] <- correlations
  correlation[upper.tri(correlation)] <- t(correlation)[upper.tri(correlation)]
  dimnames(correlation) <- list(names(deviations), names(deviations))
  structure(correlation * tcrossprod(deviations), stddev = deviations, correlation = correlation)
}

#' The draws of a group term's standard deviations and then correlations, with broom.mixed's names
#'
#' @inheritParams statistic
#' @inheritParams covariance_names
#' @returns An array: iterations x chains x parameters.
#' @noRd
group_parameter_draws <- function(fit, term, predictor) {
  draws <- gather_draws(fit, covariance_names(term, predictor))
  names <- paste0(predictor, term$coefficients)
  pairs <- which(lower.tri(diag(length(names)), diag = TRUE), arr.ind = TRUE)
  own <- pairs[, 1] == pairs[, 2]
  deviations <- sqrt(draws[, , own, drop = FALSE])
  draws[, , !own] <- draws[, , !own, drop = FALSE] /
    (deviations[, , pairs[!own, 1], drop = FALSE] * deviations[, , pairs[!own, 2], drop = FALSE])
  draws[, , own] <- deviations
  labels <- paste0("cor_", names[pairs[, 2]], ".", names[pairs[, 1]])
  dimnames(draws)[[3]] <- paste0(replace(labels, own, paste0("sd_", names)), ".", term$name)
  draws[, , order(!own), drop = FALSE]
}

#' @export
print.clbayes_varcorr <- function(x, digits = 3, ...) {
  width <- max(vapply(x, nrow, 0L)) - 1
  rows <- Map(function(covariance, group) {
    size <- nrow(covariance)
    correlations <- matrix("", size, max(width, size))
    below <- which(lower.tri(covariance), arr.ind = TRUE)
    correlations[below] <- sprintf("%.2f", attr(covariance, "correlation")[below])
    cbind(
      c(group, character(size - 1)), rownames(covariance), "",
      correlations[, seq_len(width), drop = FALSE]
    )
  }, x, names(x))
  residual <- if (attr(x, "useSc")) list(c("Residual", character(2 + width)))
  table <- do.call(rbind, c(unname(rows), residual))
  deviations <- c(unlist(lapply(x, attr, "stddev")), if (attr(x, "useSc")) attr(x, "sc"))
  table[, 3] <- format(deviations, digits = digits)
  header <- c("Groups", "Name", "Std.Dev.", "Corr", character(width))
  dimnames(table) <- list(character(nrow(table)), header[seq_len(ncol(table))])
  print(table, quote = FALSE)
  invisible(x)
}

#' @export
as.data.frame.clbayes_varcorr <- function(x, ...) {
  parts <- Map(function(covariance, group) {
    below <- which(lower.tri(covariance), arr.ind = TRUE)
    names <- rownames(covariance)
    data.frame(
      grp = group, var1 = c(names, names[below[, 2]]),
      var2 = c(rep(NA_character_, length(names)), names[below[, 1]]),
      vcov = unname(c(diag(covariance), covariance[below])),
      sdcor = unname(c(attr(covariance, "stddev"), attr(covariance, "correlation")[below]))
    )
  }, x, names(x))
  residual <- data.frame(
    grp = "Residual", var1 = NA, var2 = NA, vcov = attr(x, "sc")^2, sdcor = attr(x, "sc")
  )
  do.call(rbind, c(unname(parts), if (attr(x, "useSc")) list(residual)))
}

#' @export
print.clbayes_glm <- function(x, digits = 1, ...) {
  print_description(check_fit(x)$description)
  if (length(x$sets$coefficients) > 0) print_estimates(x, x$sets$coefficients, digits)
  if (length(x$sets$aux) > 0) {
    title <- ngettext(length(x$sets$aux), "Auxiliary parameter:", "Auxiliary parameters:")
    writeLines(c("", if (is_ordinal(x$model)) "Cutpoints:" else title))
    print_estimates(x, x$sets$aux, digits)
  }
  if (!is.null(x$effects)) {
    writeLines(c("", "Group terms:"))
    print(VarCorr(x), digits = digits + 2)
    writeLines(paste("Levels:", paste(names(ngrps(x)), as.integer(ngrps(x)), collapse = ", ")))
  }
  if (effects_are_thinned(x)) {
    writeLines(sprintf(
      "Kept of the %d effects: means, standard deviations and %d draws per chain",
      length(x$effects$names), length(x$effects$iterations)
    ))
  }
  writeLines(c("", run_lines(x)))
  invisible(x)
}
