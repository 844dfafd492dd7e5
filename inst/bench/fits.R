# Logistic regressions of three sizes, beside NumPyro and rstanarm. The targets are for an H100,
# and for 2 CPU cores.
#
#   Rscript fits.R [--device=NAME] [--only=gradient,large,large-cpu,medium,small]
#                  [--no-numpyro] [--no-rstanarm] [--no-peers] [--rows=1e6]
#
# --rows shrinks the large workload. NumPyro adapts a dense metric, and rstanarm has `QR = TRUE` for
# the medium one.
Sys.setenv(CLBAYES_CACHE_DIR = tempfile("kernels"), CUDA_CACHE_PATH = tempfile("cuda"))
library(clbayes)
for (file in c("helpers.R", "workloads.R", "passes.R", "peers.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

on_device <- any(vapply(c("gradient", "large"), bench_selected, NA))
device <- if (on_device) bench_device()
bench_header("Logistic regression", device)

logit_fit <- function(data, device) {
  function() fit_glm(y ~ ., data, binomial(), seed = 1, refresh = 0, device = device)
}

# Loads the package's functions, as a peer's import does.
invisible(logit_fit(logit_workload(200, 2), cpu(1))())

if (on_device || bench_selected("large-cpu")) {
  large <- logit_workload(bench_option("rows", 1e6), 100)
  large_bytes <- as.numeric(object.size(large))
}

if (bench_selected("large")) {
  bench_section("whole fit", c(nrow(large), 100))
  first <- score_clbayes(logit_fit(large, device))
  print_score("clbayes, building its kernel", first)
  ours <- score_clbayes(logit_fit(large, device))
  print_score("clbayes", ours)
  bench_report(
    "extra host memory, as a share of the data",
    max(first$bytes, ours$bytes) / large_bytes, "",
    must = if (device$kind == "cpu") 1.25 else 0.25
  )
  again <- bench_once(logit_fit(large, device))
  bench_report("a second fit, with the data and the kernels cached", again$seconds, "s")
}

if (bench_selected("gradient")) {
  bench_section("one pass", c(nrow(large), 100))
  problem <- pass_problem("binomial_logit", unname(as.list(large[-1])), chains = 4)
  problem$data$y <- as.double(large$y)
  clear_cache(disk = FALSE)
  times <- time_pass(problem, device, gradients = 200, curvatures = 4)
  bench_report(
    "value and gradient of 4 chains, with transfers", 1e3 * median(times$gradient_seconds), "ms",
    must = 0.33, aim = 0.285
  )
  bench_report("curvature", 1e3 * median(times$curvature_seconds), "ms")
  bench_report("opening the pass: kernels, hash and upload", 1e3 * times$open_seconds, "ms")
  bench_report("opening it again", 1e3 * time_pass(problem, device, 0)$open_seconds, "ms")
}

if (bench_selected("large-cpu") && !(bench_selected("large") && device$kind == "cpu")) {
  bench_section("whole fit", c(nrow(large), 100), cpu())
  on_cpu <- score_clbayes(logit_fit(large, cpu()))
  print_score("clbayes", on_cpu)
  bench_report("extra host memory, as a share of the data", on_cpu$bytes / large_bytes, "", 1.25)
  if (bench_selected("large")) {
    ratio <- score_ratio(ours, on_cpu)
    bench_report("ESS/s against the CPU", ratio, "times", 10, 25, "higher", device = device)
  }
}

small_cases <- list(
  medium = list(rows = 2e4, columns = 50, qr = TRUE, aim = 50),
  small = list(rows = 1000, columns = 10, qr = FALSE, aim = 100)
)
for (name in Filter(bench_selected, names(small_cases))) {
  case <- small_cases[[name]]
  bench_section("whole fit", c(case$rows, case$columns), cpu(2))
  data <- logit_workload(case$rows, case$columns)
  score <- score_clbayes(logit_fit(data, cpu(2)))
  print_score("clbayes", score)
  if (bench_peer("rstanarm")) {
    theirs <- score_rstanarm(function() {
      rstanarm::stan_glm(y ~ ., binomial(), data, seed = 1, refresh = 0, cores = 2, QR = case$qr)
    })
    report_ratio(score, theirs, "rstanarm", 25, case$aim)
  }
}

if (bench_selected("large") && bench_peer("numpyro", has_numpyro())) {
  bench_section("whole fit", c(nrow(large), 100))
  theirs <- score_numpyro(large, dense = TRUE)
  report_ratio(ours, theirs, "NumPyro", 40, 100)
  if (!is.null(theirs)) {
    label <- "ESS/s against NumPyro, building the kernel"
    bench_report(label, score_ratio(first, theirs), "times", 40, 100, "higher")
  }
}
