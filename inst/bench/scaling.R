# How time and memory grow with each size of a logistic regression.
#
#   Rscript scaling.R [--device=NAME] [--only=rows,columns,levels,draws,chains,split,huge]
#                     [--rows=1e5] [--draws=1000] [--split-rows=2e6] [--huge-rows=3e7]
#
# The first five compare a usual fit with one of ten times that size. "split" shares the rows with
# the CPU, by speed and for want of memory. "huge" needs 24 GB on the device and 50 GB on the host.

# glibc learns to keep large freed blocks, whose reuse would hide a fit's memory. It reads this
# setting only at the start of a process.
if (Sys.info()[["sysname"]] == "Linux" && !nzchar(Sys.getenv("MALLOC_MMAP_THRESHOLD_"))) {
  Sys.setenv(MALLOC_MMAP_THRESHOLD_ = 131072)
  script <- system.file("bench", "scaling.R", package = "clbayes")
  quit(status = system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, commandArgs(TRUE)))))
}

library(clbayes)
source(system.file("bench", "helpers.R", package = "clbayes"))

device <- bench_device()
bench_header("Growth with size", device)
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

#' Reports how far a fit's coefficients are from the true ones
#' @param fit A fit.
#' @param truth A double vector.
report_errors <- function(fit, truth) {
  draws <- as.matrix(fit)[, seq_along(truth)]
  errors <- (colMeans(draws) - truth) / apply(draws, 2, stats::sd)
  bench_report("largest error of a coefficient", max(abs(errors)), "sd", must = 4.5)
  bench_report("root mean square of the errors, ideally 1", sqrt(mean(errors^2)), "sd", must = 1.3)
}

#' Reports the time and memory of one fit
#' @param size A list: `rows`, `columns`, `levels`, `draws` and `chains`.
#' @returns A named double vector: time, the memory that the job needs, and that which it took.
measure <- function(size) {
  data <- simulate(size$rows, size$columns, size$levels)
  # This builds the kernels for the shape, which a second call would find in the cache.
  suppressWarnings(fitter(data, chains = size$chains, draws = 4, warmup = 4)())
  .Call(clbayes:::ffi_trim_devices, FALSE) # drops the cached data, and keeps the kernels
  run <- bench_with_memory(fitter(data, chains = size$chains, draws = size$draws))
  kept <- length(data$x) + length(run$value$draws) + length(run$value$effects$draws)
  bench_report("passes", sum(run$value$run$passes), "")
  held <- sum(unlist(device_memory(device)[c("used", "cached", "pooled")]))
  c(
    time = bench_report("time", run$seconds, "s"),
    `the data and the draws` = bench_report("the data and the draws", 8 * kept / 1e6, "MB"),
    `extra host memory` = bench_report("extra host memory", run$bytes / 1e6, "MB"),
    `device memory` = if (held > 0) bench_report("device memory", held / 1e6, "MB")
  )
}

# R compiles a function at its second call, which the first figure should not include.
for (call in 1:2) suppressWarnings(fitter(simulate(100, 2, 5), cpu(1), draws = 20)())

usual <- list(
  rows = bench_option("rows", 1e5), columns = 20, levels = 0, draws = bench_option("draws", 1000),
  chains = 4
)
for (name in Filter(bench_selected, names(usual))) {
  small <- usual
  if (name == "levels") small$levels <- max(2, small$rows %/% 100)
  both <- lapply(c(1, 10) * small[[name]], function(value) {
    bench_section(name, value)
    measure(replace(small, name, value))
  })
  bench_section(name, "ten times")
  growth <- both[[2]] / both[[1]]
  for (what in names(growth)) {
    bench_report(paste("growth of", what), growth[[what]], "times", if (what == "time") 10 else NA)
  }
}

if (bench_selected("split") && device$kind != "cpu") {
  data <- simulate(bench_option("split-rows", 2e6), 100)
  report_split <- function(label, where, budget = NULL) {
    before <- options(clbayes.memory_budget = budget)
    on.exit(options(before))
    bench_section(label, dim(data$x))
    clear_cache(disk = FALSE)
    fit <- suppressWarnings(suppressMessages(fitter(data, where, draws = 100)()))
    cat(fit$run$device_label, "\n")
    pass <- fit$run$seconds[["sampling"]] / fit$run$passes[["sampling"]]
    bench_report("one pass", 1e3 * pass, "ms")
    report_errors(fit, data$truth)
  }
  report_split("rows on the device alone", device)
  report_split("rows shared with the CPU by speed", list(device, cpu()))
  report_split("rows on a device with room for half", device, budget = 4 * length(data$x))
}

if (bench_selected("huge")) {
  data <- simulate(bench_option("huge-rows", 3e7), 100)
  bench_section("the largest fit", dim(data$x))
  bench_report("values in X, as a multiple of 2^31", length(data$x) / 2^31, "times")
  clear_cache(disk = FALSE)
  run <- bench_with_memory(fitter(data, draws = usual$draws))
  cat(utils::tail(utils::capture.output(print(run$value)), 5), sep = "\n")
  bench_report("time", run$seconds, "s")
  bench_report("lowest ESS", min(run$value$statistics[, c("ess_bulk", "ess_tail")]), "")
  bench_report("extra host memory", run$bytes / 1e9, "GB")
  report_errors(run$value, data$truth)
}
