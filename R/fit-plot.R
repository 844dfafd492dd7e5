#' Plot a fit
#'
#' `plot()` draws the parameters with one of bayesplot's `mcmc_*()` functions, or a predictor's
#' effect on the response with its band. `pairs()` draws a scatterplot matrix that marks any
#' divergent transitions.
#'
#' The effect is the posterior mean of the expected response across the predictor's range. Other
#' numeric predictors are held at their medians and factors at their commonest level, and group
#' terms are left out. Up to 2000 observations of a numeric response are drawn behind it.
#'
#' @param x A fit.
#' @param plotfun A string: the name of an `mcmc_*()` function with or without that prefix, such as
#'   `"intervals"`, `"areas"`, `"trace"`, `"dens"`, `"dens_overlay"`, `"hist"`, `"acf"`, `"rhat"` or
#'   `"neff"`; or, for a fit of [fit_glm()], `"effect"`.
#' @param pars,regex_pars The parameters, as in [as.array.clbayes_fit()]. The default leaves out the
#'   group effects, and shows the first 30 of the rest. For `"effect"`, `pars` names the predictor,
#'   and optionally a second one to draw separate curves for.
#' @param ... Passed to the bayesplot function. `"effect"` takes `prob` (0.9), the probability
#'   inside the band, and `points` (`TRUE`), whether to draw the observations.
#' @returns A ggplot object, or a grid of them.
#' @examplesIf requireNamespace("bayesplot")
#' fit <- fit_glm(mpg ~ wt + factor(am), mtcars, device = cpu())
#' plot(fit)
#' plot(fit, "trace", pars = "wt")
#' plot(fit, "effect", c("wt", "am"))
#' @export
plot.clbayes_fit <- function(x, plotfun = "intervals", pars = NULL, regex_pars = NULL, ...) {
  if (identical(plotfun, "effect")) {
    return(effect_plot(x, pars, ...))
  }
  aliases <- c(
    density = "dens", histogram = "hist", ess = "neff", ac = "acf", scat = "scatter",
    plot = "intervals"
  )
  name <- bayesplot_name(plotfun, "mcmc_", aliases, "plotfun")
  draw <- owner_of(name, "bayesplot")
  if (startsWith(name, "mcmc_nuts_")) {
    records <- nuts_params.clbayes_fit(x)
    if (name == "mcmc_nuts_energy") {
      return(draw(records, ...))
    }
    return(draw(records, log_posterior.clbayes_fit(x), ...))
  }
  if (startsWith(name, "mcmc_rhat")) {
    return(draw(stats::na.omit(rhat.clbayes_fit(x, pars, regex_pars)), ...))
  }
  if (startsWith(name, "mcmc_neff")) {
    return(draw(stats::na.omit(neff_ratio.clbayes_fit(x, pars, regex_pars)), ...))
  }
  draw_bayesplot(name, list(plotted_draws(x, pars, regex_pars, 30), ...))
}

#' Call one of bayesplot's plots, and caption it with the levels of its intervals
#'
#' @param name A string.
#' @param arguments A list.
#' @noRd
draw_bayesplot <- function(name, arguments) {
  plot <- do.call(name, arguments, envir = asNamespace("bayesplot"))
  settings <- c(arguments, formals(owner_of(name, "bayesplot")))
  levels <- unlist(Filter(is_number, settings[c("prob", "prob_outer")]))
  levels <- unique(levels[levels > 0 & levels < 1])
  if (length(levels) == 0 || !inherits(plot, "ggplot")) {
    return(plot)
  }
  plot + ggplot2::labs(caption = interval_caption(levels))
}

interval_caption <- function(levels) paste(paste(percent(levels), collapse = " and "), "intervals")

#' @rdname plot.clbayes_fit
#' @export
pairs.clbayes_fit <- function(x, pars = NULL, regex_pars = NULL, ...) {
  draws <- plotted_draws(x, pars, regex_pars, 6)
  if (dim(draws)[3] < 2) abort("{.fn pairs} needs at least two parameters.")
  records <- if (nrow(draws) == nrow(x$draws)) nuts_params.clbayes_fit(x)
  owner_of("mcmc_pairs", "bayesplot")(draws, np = records, ...)
}

#' The draws to plot
#'
#' @param fit A `clbayes_fit`.
#' @inheritParams plot.clbayes_fit
#' @param most A count: how many parameters to show by default.
#' @noRd
plotted_draws <- function(fit, pars, regex_pars, most) {
  names <- select_parameters(fit, pars, regex_pars, effects = FALSE)
  if (length(c(pars, regex_pars)) == 0) {
    varying <- names[fit$statistics[, "sd"] > 0 & !is.na(fit$statistics[, "sd"])]
    if (length(varying) > 0) names <- varying
    if (length(names) > most) {
      inform("Showing {most} of {length(names)} parameters. Choose with {.arg pars}.", "subset")
    }
    names <- utils::head(names, most)
  }
  gather_draws(fit, names)
}

#' The full name of one of bayesplot's plots
#'
#' @param name What the user gave.
#' @param prefix "mcmc_" or "ppc_".
#' @param aliases A named character vector of other names.
#' @param arg A string: the argument's name.
#' @noRd
bayesplot_name <- function(name, prefix, aliases, arg) {
  owner_of("available_mcmc", "bayesplot")
  known <- grep(paste0("^", prefix), getNamespaceExports("bayesplot"), value = TRUE)
  known <- sort(substring(known[!endsWith(known, "_data")], nchar(prefix) + 1))
  short <- if (is_string(name)) sub(paste0("^(stan_|", prefix, ")"), "", name)
  if (isTRUE(short %in% names(aliases))) short <- aliases[[short]]
  if (!isTRUE(short %in% known)) {
    abort("{.arg {arg}} cannot be {describe(name)}. The plots are: {toString(known)}.")
  }
  paste0(prefix, short)
}
