# What follows a fit: cross-validation, predictions and saving. The large targets are for an H100,
# and the comparison with the loo package for 2 CPU cores.
#
#   Rscript workflow.R [--device=NAME] [--only=large,cpu] [--no-loo] [--rows=1e6]
#
# --rows shrinks the large workload.
library(clbayes)
for (file in c("helpers.R", "workloads.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

device <- if (bench_selected("large")) bench_device()
bench_header("After the fit", device)
size <- c(bench_option("rows", 1e6), 100)

logit_fit <- function(data, device, ...) {
  fit_glm(y ~ ., data, binomial(), seed = 1, refresh = 0, device = device, ...)
}

#' Reports the time and extra memory of a first call, which may build kernels, and times a second
#' @param label A string.
#' @param work A function of no arguments.
#' @param must,aim Numbers of seconds, or NA.
report_call <- function(label, work, must = NA, aim = NA) {
  bench_section(label, size)
  result <- bench_with_memory(work)
  bench_report("first call", result$seconds, "s", must, aim)
  bench_report("second call", bench_once(work)$seconds, "s", must, aim)
  bench_report("extra host memory", result$bytes / 1e9, "GB", must = if (is.na(must)) NA else 2)
}

if (bench_selected("large")) {
  large <- logit_workload(size[1], size[2])
  fit <- logit_fit(large, device)
  report_call("loo()", function() loo(fit, device = device), 10, 2)
  report_call("predict() with credible intervals", must = 5, aim = 1, function() {
    predict(fit, type = "response", interval = "credible", device = device)
  })
  report_call("predict() with prediction intervals", must = 5, aim = 1, function() {
    predict(fit, type = "response", interval = "prediction", device = device)
  })
  report_call("waic()", function() waic(fit, device = device))
  report_call("bayes_R2()", function() bayes_R2(fit, device = device))

  file <- tempfile(fileext = ".rds")
  saveRDS(logit_fit(large, device, keep_data = FALSE), file)
  bench_section("a saved fit with keep_data = FALSE", size)
  bench_report("size of the file", file.size(file) / 1e6, "MB", must = 10)
  new <- large[1:5, ]
  stopifnot(all.equal(predict(readRDS(file), new), predict(fit, new)))
  unlink(file)
}

if (bench_selected("cpu")) {
  bench_section("loo()", c(1e4, 20), cpu(2))
  fit <- logit_fit(logit_workload(1e4, 20), cpu(2))
  ours <- bench_seconds(function() loo(fit, device = cpu(2)), repeats = 3)
  bench_report("time", ours, "s")
  if (bench_peer("loo")) {
    theirs <- bench_once(function() {
      loo::loo(log_lik(fit, device = cpu(2)), r_eff = rep(1, 1e4), cores = 2)
    })
    bench_report("time", theirs$seconds, "s", device = "loo::loo(log_lik(fit))")
    bench_report("speed against the loo package", theirs$seconds / ours, "times", 10, 30, "higher")
    difference <- loo(fit, device = cpu(2))$pointwise - theirs$value$pointwise
    bench_report("largest difference in a row's elpd", max(abs(difference[, "elpd_loo"])), "")
  }
}
