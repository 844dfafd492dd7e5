# How time and memory grow with each size of a logistic regression.
#
#   Rscript scaling.R [--device=NAME] [--only=rows,columns,levels,draws,chains,split,huge]
#                     [--rows=1e5] [--draws=1000] [--split-rows=2e6] [--huge-rows=3e7]
#
# The first five compare a usual fit with one of ten times that size. "split" shares the rows with
# the CPU, by speed and for want of memory. "huge" needs 24 GB on the device and 50 GB on the host.
library(clbayes)
source(system.file("bench", "helpers.R", package = "clbayes"))

device <- bench_device()
bench_header("Scaling", device)
options(matprod = "blas") # R's default first scans the matrix for NaN, on one core

#' Data with known coefficients, made on all cores
#' @param rows,columns,levels Whole numbers. With no levels there is no group term.
#' @returns A list: the matrix `x`, `y`, the factor `group` or NULL, and `truth`.
simulate <- function(rows, columns, levels = 0) {
  set.seed(1)
  x <- as.matrix(device_rnorm(rows, columns, device = cpu()))
  gc()
  truth <- c(-0.5, stats::rnorm(columns, sd = 1 / sqrt(columns)))
  eta <- truth[1] + drop(x %*% truth[-1])
  group <- if (levels > 0) sample(rep_len(seq_len(levels), rows))
  if (levels > 0) eta <- eta + stats::rnorm(levels, sd = 0.5)[group]
  y <- as.double(stats::runif(rows) < stats::plogis(eta))
  list(x = x, y = y, group = if (levels > 0) factor(group), truth = truth)
}

#' A function that fits the result of `simulate()`
#' @param data That result.
#' @param where A device, or a list of them.
#' @param ... Sampling options.
fitter <- function(data, where = device, ...) {
  if (is.null(data$group)) {
    return(function() {
      fit_glm_matrix(data$x, data$y, binomial(), seed = 1, refresh = 0, device = where, ...)
    })
  }
  frame <- data.frame(y = data$y, x = I(data$x), group = data$group)
  function() {
    fit_glm(y ~ x + (1 | group), frame, binomial(), seed = 1, refresh = 0, device = where, ...)
  }
}

#' Prints how far a fit's coefficients are from the true ones
#' @param fit A fit.
#' @param truth A double vector.
report_errors <- function(fit, truth) {
  draws <- as.matrix(fit)[, seq_along(truth)]
  errors <- (colMeans(draws) - truth) / apply(draws, 2, stats::sd)
  bench_report("largest error of a coefficient", max(abs(errors)), "sd", must = 4.5)
  bench_report("root mean square of the errors, ideally 1", sqrt(mean(errors^2)), "sd", must = 1.3)
}

#' Time and memory of one fit, beside what its sizes need
#' @param size A list: `rows`, `columns`, `levels`, `draws` and `chains`.
#' @returns A named double vector.
measure <- function(size) {
  data <- simulate(size$rows, size$columns, size$levels)
  # This builds the kernels for the shape, which a second call would find in the cache.
  suppressWarnings(fitter(data, chains = size$chains, draws = 4, warmup = 4)())
  .Call(clbayes:::ffi_trim_devices, FALSE) # drops the cached data, and keeps the kernels
  run <- bench_with_memory(fitter(data, chains = size$chains, draws = size$draws))
  values <- size$rows * (size$columns + 1 + (size$levels > 0))
  kept <- length(run$value$draws) + length(run$value$effects$draws)
  c(
    seconds = run$seconds, bytes = run$bytes, passes = sum(run$value$run$passes),
    work = values * size$chains * size$draws, needed = 8 * (values + kept)
  )
}

usual <- list(
  rows = bench_option("rows", 1e5), columns = 20, levels = 0, draws = bench_option("draws", 1000),
  chains = 4
)
for (name in Filter(bench_selected, names(usual))) {
  small <- usual
  if (name == "levels") small$levels <- max(2, small$rows %/% 100)
  large <- replace(small, name, 10 * small[[name]])
  cat(sprintf("## %s: %.0f and %.0f\n", name, small[[name]], large[[name]]))
  both <- cbind(usual = measure(small), `ten times` = measure(large))
  growth <- both[, 2] / both[, 1]
  for (size in colnames(both)) {
    own <- both[, size]
    bench_report(sprintf("%s: time for %.0f passes", size, own[["passes"]]), own[["seconds"]], "s")
    label <- sprintf("%s: peak host memory (data and draws: %.3g MB)", size, own[["needed"]] / 1e6)
    bench_report(label, own[["bytes"]] / 1e6, "MB")
  }
  label <- sprintf("growth of time (values x chains x draws: %.3g)", growth[["work"]])
  bench_report(label, growth[["seconds"]], "times", must = 10)
  label <- sprintf("growth of memory (data and draws: %.3g)", growth[["needed"]])
  bench_report(label, growth[["bytes"]], "times")
}

if (bench_selected("split") && device$kind != "cpu") {
  data <- simulate(bench_option("split-rows", 2e6), 100)
  cat("## Split:", nrow(data$x), "x 100\n")
  report_split <- function(label, where, budget = NULL) {
    before <- options(clbayes.memory_budget = budget)
    on.exit(options(before))
    clear_cache(disk = FALSE)
    fit <- suppressWarnings(suppressMessages(fitter(data, where, draws = 100)()))
    cat(fit$run$device_label, "\n")
    pass <- fit$run$seconds[["sampling"]] / fit$run$passes[["sampling"]]
    bench_report(paste0(label, ": one pass"), 1e3 * pass, "ms")
    report_errors(fit, data$truth)
  }
  report_split("the device alone", device)
  report_split("with the CPU, by speed", list(device, cpu()))
  report_split("with room for half", device, budget = 4 * length(data$x))
}

if (bench_selected("huge")) {
  made <- bench_once(function() simulate(bench_option("huge-rows", 3e7), 100))
  data <- made$value
  cat(sprintf("## Huge: %.0f x 100, %.3g times 2^31 values\n", nrow(data$x), length(data$x) / 2^31))
  bench_report("making the data", made$seconds, "s")
  clear_cache(disk = FALSE)
  run <- bench_with_memory(fitter(data, draws = usual$draws))
  cat(utils::tail(utils::capture.output(print(run$value)), 5), sep = "\n")
  bench_report("the whole fit", run$seconds, "s")
  bench_report("peak host memory beyond the data", run$bytes / 1e9, "GB")
  report_errors(run$value, data$truth)
}
