# Single precision beside double: the speed of a fit's pass, and the posteriors of many rows.
#   Rscript precision.R [--device=NAME] [--only=large,shapes,posteriors] [--rows=1e7] [--scale=1]
#                       [--families=Bernoulli,Poisson] [--out=FILE.csv]
# `--rows` is for the posteriors, and `--scale` multiplies the rows of the passes.
library(clbayes)
for (file in c("helpers.R", "passes.R", "workloads.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

device <- bench_device()
if (device$kind != "opencl") stop("This benchmark needs an OpenCL device.")
in_double <- opencl(device$ids, precision = "double")
in_single <- opencl(device$ids, precision = "single")
bench_header("Single precision against double", device)

#' Columns of noise that all differ, since collinear ones would be replaced in single precision
#' @param rows,columns Whole numbers.
distinct_columns <- function(rows, columns) {
  noise <- stats::runif(rows + columns, -1, 1)
  lapply(seq_len(columns), function(j) noise[j:(j + rows - 1)])
}

#' Times 4 chains' gradient in both precisions, at points about a standard error from a reference
#' @param family One of `pass_families`.
#' @param rows,columns Whole numbers.
#' @param must A number or NA: the speed-up to reach.
compare_passes <- function(family, rows, columns, must = NA) {
  rows <- ceiling(rows * bench_option("scale", 1))
  problem <- pass_problem(family, distinct_columns(rows, columns), 4, classes = 3)
  reference <- problem$parameters[, 1]
  problem$parameters[] <- reference + stats::rnorm(4 * length(reference), sd = 2 / sqrt(rows))
  runs <- lapply(list(in_double, in_single), function(device) {
    placement <- c(clbayes:::device_placement(device), list(reference = reference))
    repeats <- list(batch = 4, gradients = 100, curvatures = 0)
    .Call(clbayes:::ffi_time_pass, problem$data, problem$parameters, repeats, placement)
  })
  seconds <- vapply(runs, function(run) stats::median(run$gradient_seconds), 0)
  bench_section(family, c(rows, columns))
  bench_report("time, 4 chains", 1e3 * seconds[1], "ms", device = in_double)
  bench_report("time, 4 chains", 1e3 * seconds[2], "ms", device = in_single)
  bench_report("speed-up of a pass", seconds[1] / seconds[2], "x", must, NA, "higher")
  error <- function(part) max(abs(runs[[1]][[part]] - runs[[2]][[part]]))
  bench_report("largest error of the log likelihood", error("value"), "", 0.02)
  gradient_error <- error("gradient") / sqrt(rows)
  bench_report("largest error of the gradient, by standard errors", gradient_error, "", 0.02)
}

#' The largest difference of two fits' means and 5% and 95% quantiles, in Monte Carlo errors
#' @param fits A list of two fits.
largest_difference <- function(fits) {
  tails <- c(0.05, 0.95)
  describe <- function(x) {
    errors <- c(posterior::mcse_mean(x), posterior::mcse_quantile(x, tails))
    c(mean(x), stats::quantile(x, tails), errors)
  }
  both <- lapply(fits, function(fit) apply(as.array(fit), 3, describe))
  max(abs(both[[1]][1:3, ] - both[[2]][1:3, ]) / sqrt(both[[1]][4:6, ]^2 + both[[2]][4:6, ]^2))
}

#' Fits one model in both precisions, with different seeds so that the draws are independent
#' @param name One of `classic_glms`.
#' @param x A result of `correlated_columns()`.
compare_posteriors <- function(name, x) {
  data <- classic_workload(name, x)
  family <- classic_family(name)
  fit <- function(device, seed) {
    fit_glm(y ~ ., data, family, device = device, seed = seed, refresh = 0)
  }
  fits <- list(fit(in_double, 1), fit(in_single, 2))
  bench_section(name, c(nrow(data), length(x)))
  bench_report("largest difference, in Monte Carlo errors", largest_difference(fits), "", 4)
  bench_report("rounding error of the log likelihood", fits[[2]]$run$rounding_error, "", 0.02)
  for (one in fits) {
    bench_report("whole fit", one$run$seconds[["total"]], "s", device = one$run$device)
  }
}

set.seed(1)
if (bench_selected("large")) compare_passes("binomial_logit", 1e6, 100, must = 1.6)
if (bench_selected("posteriors")) {
  x <- correlated_columns(bench_option("rows", 1e7), 5)
  # A linear model needs no pass, and so no device.
  families <- bench_option("families", paste(classic_glms[-1], collapse = ","))
  for (name in strsplit(families, ",", fixed = TRUE)[[1]]) compare_posteriors(name, x)
}
if (bench_selected("shapes")) {
  for (shape in list(c(1e7, 5), c(2e5, 500), c(2e4, 2000))) {
    compare_passes("binomial_logit", shape[1], shape[2])
  }
  others <- c("binomial_probit", "poisson_log", "neg_binomial_2_log", "ordered_logistic")
  for (family in c(others, "categorical")) compare_passes(family, 1e6, 100)
}
