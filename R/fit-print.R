# print() and summary() show at most this many rows, so that huge models stay readable.
printed_rows <- 60

#' Print and summarise a fit
#'
#' `print()` gives each parameter's median and MAD SD (the median absolute deviation, scaled to
#' estimate a standard deviation), the device that ran the fit and where the time went.
#'
#' `summary()` gives the mean, its Monte Carlo error, the standard deviation, quantiles, the bulk
#' effective sample size (`n_eff`) and rank-normalised split R-hat. Without `pars`, it leaves out
#' the group effects if there are more than 1000 or if they were thinned. A long table is
#' printed in part, but always with the auxiliary parameters, such as `sigma`, and the group terms'
#' variances, standard deviations and correlations.
#'
#' @inheritParams as.array.clbayes_fit
#' @param digits A whole number of decimal places. Small values get more, so that the first two
#'   digits of a parameter's spread always show.
#' @param probs Numbers from 0 to 1: the quantiles.
#' @returns `print()` returns `x` invisibly. `summary()` returns a matrix with a row per parameter,
#'   of class `summary.clbayes_fit`.
#' @references Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, folding,
#'   and localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16.
#' @examples
#' fit <- fit_glm(mpg ~ wt + hp, mtcars, device = cpu())
#' fit
#' summary(fit, probs = c(0.025, 0.975))
#' @export
summary.clbayes_fit <- function(object, pars = NULL, regex_pars = NULL, probs = c(0.1, 0.5, 0.9),
                                ..., digits = 1) {
  check_dots_empty(...)
  if (!is.numeric(probs) || anyNA(probs) || any(probs < 0 | probs > 1)) {
    abort("{.arg probs} must hold numbers from 0 to 1.")
  }
  effects <- !effects_are_thinned(object) && length(object$effects$names) <= 1000
  names <- select_parameters(object, pars, regex_pars, effects)
  table <- summary_table(parameter_statistics(object, names, probs), probs)
  left_out <- !effects && length(c(pars, regex_pars)) == 0
  structure(table,
    description = object$description, digits = check_count(digits, 0, 15),
    groups = group_summary(object, names, probs), priority = print_priority(object, names),
    notes = c(
      if (left_out) "Group effects are left out: ask for them with pars = \"varying\".",
      run_lines(object)
    ),
    class = c("summary.clbayes_fit", "matrix", "array")
  )
}

summary_table <- function(statistics, probs) {
  shown <- c("mean", "mcse_mean", "sd", percent(probs), "ess_bulk", "rhat")
  table <- statistics[, shown, drop = FALSE]
  colnames(table) <- c("mean", "mcse", "sd", percent(probs), "n_eff", "Rhat")
  table[, "n_eff"] <- round(table[, "n_eff"])
  table
}

#' The summary of the standard deviations and correlations behind some parameters, or `NULL`
#'
#' @inheritParams print_estimates
#' @inheritParams summary.clbayes_fit
#' @noRd
group_summary <- function(fit, names, probs) {
  tables <- lapply(fit$model$groups, function(term) {
    lapply(fit$model$predictors, function(predictor) {
      if (any(covariance_names(term, predictor) %in% names)) {
        summary_table(draw_statistics(group_parameter_draws(fit, term, predictor), probs), probs)
      }
    })
  })
  do.call(rbind, unlist(tables, recursive = FALSE) %||% list())
}

#' For each parameter: 0 if it is always printed, 1 for a coefficient and 2 for a group effect
#'
#' @inheritParams print_estimates
#' @noRd
print_priority <- function(fit, names) {
  (!names %in% c(fit$sets$aux, fit$sets$Sigma)) + (names %in% fit$effects$names)
}

#' The positions of the rows to print
#'
#' @param priority A result of `print_priority()`.
#' @param rows A count: how many to print beside those that always are.
#' @noRd
printed_positions <- function(priority, rows) {
  which(rank(priority, ties.method = "first") <= rows + sum(priority == 0))
}

#' @export
print.summary.clbayes_fit <- function(x, digits = attr(x, "digits"), ..., rows = printed_rows) {
  print_description(attr(x, "description"))
  print_rows <- function(shown, total) {
    estimates <- shown[, !colnames(x) %in% c("n_eff", "Rhat"), drop = FALSE]
    table <- cbind(
      format_estimates(estimates, shown[, "sd"], digits),
      n_eff = sprintf("%.0f", shown[, "n_eff"]), Rhat = sprintf("%.3f", shown[, "Rhat"])
    )
    print_table(table, total, "print(x, rows = Inf) shows all")
  }
  priority <- attr(x, "priority") %||% rep(1, nrow(x))
  print_rows(x[printed_positions(priority, rows), , drop = FALSE], nrow(x))
  if (!is.null(attr(x, "groups"))) {
    writeLines(c("", "Group standard deviations and correlations:"))
    print_rows(attr(x, "groups"), 0)
  }
  writeLines(c("", attr(x, "notes")))
  invisible(x)
}

#' @export
as.data.frame.summary.clbayes_fit <- function(x, ...) as.data.frame(x[, , drop = FALSE], ...)

#' @rdname summary.clbayes_fit
#' @export
print.clbayes_fit <- function(x, digits = 1, ...) {
  print_description(check_fit(x)$description)
  print_estimates(x, rownames(x$statistics), digits)
  writeLines(c("", run_lines(x)))
  invisible(x)
}

#' Print the lines that head a fit
#'
#' @param description A named character vector.
#' @noRd
print_description <- function(description) {
  long <- nchar(description) > 200
  description[long] <- paste(substr(description[long], 1, 196), "...")
  writeLines(c(paste(format(paste0(names(description), ":")), description), ""))
}

#' Print the medians and MAD SDs of some parameters
#'
#' @param fit A `clbayes_fit`.
#' @param names A character vector.
#' @param digits A count.
#' @noRd
print_estimates <- function(fit, names, digits) {
  shown <- names[printed_positions(print_priority(fit, names), printed_rows)]
  table <- fit$statistics[shown, c("median", "mad"), drop = FALSE]
  colnames(table) <- c("Median", "MAD_SD")
  print_table(format_estimates(table, table[, 2], digits), length(names), "summary() has all")
}

print_table <- function(table, rows, hint) {
  print(table, quote = FALSE, right = TRUE)
  if (rows > nrow(table)) writeLines(sprintf("... and %d more; %s", rows - nrow(table), hint))
}

#' Format each row to the precision that its spread supports
#'
#' @param table A numeric matrix.
#' @param spread A number per row.
#' @param digits A count: the fewest decimal places.
#' @returns A character matrix.
#' @noRd
format_estimates <- function(table, spread, digits) {
  check_count(digits, 0, 15)
  size <- ifelse(is.finite(spread) & spread > 0, spread, abs(table[, 1]))
  places <- pmax(digits, ifelse(is.finite(size) & size > 0, 1 - floor(log10(size)), 0))
  formats <- ifelse(places > max(digits, 7) | abs(table[, 1]) > 1e12, "%.3e", "%.")
  formats <- paste0(formats, ifelse(formats == "%.", paste0(places, "f"), ""))
  array(sprintf(formats, table), dim(table), dimnames(table))
}

#' Lines that say how a fit was sampled, where, and where the time went
#'
#' @inheritParams print_estimates
#' @noRd
run_lines <- function(fit) {
  run <- fit$run
  methods <- c(split_hmc = "split HMC", nuts = "NUTS", independence = "independence Metropolis")
  method <- methods[[run$algorithm]]
  if (nzchar(run$switch_reason)) method <- paste0(method, " (", run$switch_reason, ")")
  reason <- if (run$device$automatic) paste(", because", run$device$reason)
  stages <- c(upload = "upload", setup = "set-up", warmup = "warm-up", sampling = "sampling")
  seconds <- run$seconds[intersect(names(stages), names(run$seconds))]
  rest <- max(0, run$seconds[["total"]] - sum(seconds))
  times <- sprintf("%s %.2f", c(stages[names(seconds)], "R"), c(seconds, rest))
  c(
    sprintf(
      "Draws:  %d x %d chains after %.0f warm-up iterations, by %s",
      nrow(fit$draws), ncol(fit$draws), run$warmup, method
    ),
    checks_line(fit),
    paste0("Device: ", run$device_label, reason),
    precision_line(fit),
    sprintf("Time:   %.2f s (%s)", run$seconds[["total"]], paste(times, collapse = ", "))
  )
}

checks_line <- function(fit) {
  rhat <- stats::na.omit(fit$statistics[, "rhat"])
  ess <- stats::na.omit(c(fit$statistics[, c("ess_bulk", "ess_tail")]))
  if (length(rhat) > 0 && length(ess) > 0) {
    sprintf(
      "Checks: largest R-hat %.3f, smallest ESS %.0f, %.0f divergent",
      max(rhat), min(ess), sum(fit$sampler$divergent)
    )
  }
}
