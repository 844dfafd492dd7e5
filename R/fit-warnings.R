#' Give the warnings that `?sampling_options` lists
#'
#' @inheritParams check_fit
#' @noRd
warn_of_sampling <- function(fit) {
  control <- fit$run$control
  divergent <- sum(fit$sampler$divergent)
  if (divergent > 0) {
    warn(c(
      "{divergent} of {length(fit$sampler$divergent)} transitions diverged, which can bias draws.",
      "Refit with {.code adapt_delta = 0.99}. If they remain, use more informative priors."
    ), "divergences")
  }
  saturated <- sum(fit$sampler$depth >= control$max_treedepth)
  if (saturated > 0 && fit$run$algorithm == "nuts") {
    warn(c(
      "{saturated} transition{?s} reached the greatest tree depth, which slows mixing.",
      "Refit with {.code max_treedepth = {control$max_treedepth + 2}}, or with tighter priors."
    ), "tree_depth")
  }
  if (fit$run$longest_stall > 50) {
    warn(c(
      "A chain stood still for {fit$run$longest_stall} iterations, so part of the posterior may",
      "be missed. Refit with {.code algorithm = \"nuts\"} and {.code adapt_delta = 0.99}."
    ), "stalled_chain")
  }
  if (isTRUE(fit$run$second_mode)) {
    warn(c(
      "The posterior has several distant modes, and the chains cannot move between all of them, so",
      "the draws may miss one or give it the wrong share. Check the priors against the data."
    ), "second_mode")
  }
  if (rounds_too_much(fit$run)) warn(rounding_lines(fit$run), "rounding")
  warn_of_mixing(fit$statistics, control)
}

worst_of <- function(statistics, rows, score) {
  rownames(statistics)[utils::head(rows[order(score[rows])], 5)]
}

warn_of_mixing <- function(statistics, control) {
  rhat <- statistics[, "rhat"]
  high <- which(rhat > 1.01)
  if (length(high) > 0) {
    warn(c(
      paste(
        "The chains disagree: R-hat is above 1.01 for {length(high)} parameter{?s},",
        "up to {round(max(rhat[high]), 3)} ({.var {worst_of(statistics, high, -rhat)}})."
      ),
      "Refit with more {.arg draws}. If it stays high, look at {.code plot(fit, \"trace\")}."
    ), "high_rhat")
  }
  ess <- pmin(statistics[, "ess_bulk"], statistics[, "ess_tail"], na.rm = TRUE)
  low <- which(ess < 100 * control$chains)
  if (length(low) > 0) {
    warn(c(
      paste(
        "The effective sample size is below 100 per chain for {length(low)} parameter{?s},",
        "down to {round(min(ess[low]))} ({.var {worst_of(statistics, low, ess)}})."
      ),
      "Means and intervals are imprecise. Refit with more {.arg draws}."
    ), "low_ess")
  }
}
