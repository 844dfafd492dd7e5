# Logistic regressions of three sizes, beside NumPyro and rstanarm. The targets are for an H100,
# and for 2 CPU cores.
#
#   Rscript fits.R [--device=NAME] [--only=gradient,large,large-cpu,medium,small]
#                  [--no-numpyro] [--no-rstanarm] [--no-peers] [--rows=1e6]
#
# --rows shrinks the large workload.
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
  cat("## Large:", nrow(large), "x 100\n")
  first <- score_clbayes(logit_fit(large, device))
  print_score("clbayes, building its kernel", first)
  ours <- score_clbayes(logit_fit(large, device))
  print_score("clbayes, the kernel on disk", ours)
  bench_report(
    "peak host memory beyond the data, as a share of it",
    max(first$bytes, ours$bytes) / large_bytes, "",
    must = if (device$kind == "cpu") 1.25 else 0.25
  )
  again <- bench_once(logit_fit(large, device))
  bench_report("a second fit, with the data and the kernels cached", again$seconds, "s")
  if (bench_peer("numpyro", has_numpyro())) {
    theirs <- score_numpyro(large, dense = TRUE)
    report_ratio(ours, theirs, "NumPyro, dense metric", 40, 100)
    report_ratio(first, theirs, "NumPyro, on the first call", 40, 100)
  }
}

if (bench_selected("gradient")) {
  cat("\n## One pass over", nrow(large), "x 100\n")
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

if (bench_selected("large-cpu")) {
  cat("\n## Large, on all CPU cores\n")
  on_cpu <- score_clbayes(logit_fit(large, cpu()))
  if (bench_selected("large") && device$kind != "cpu") {
    report_ratio(ours, on_cpu, "clbayes on the CPU", 10, 25)
  } else {
    print_score("clbayes on the CPU", on_cpu)
  }
  bench_report(
    "peak host memory beyond the data, as a share of it", on_cpu$bytes / large_bytes, "",
    must = 1.25
  )
}

small_cases <- list(
  medium = list(rows = 2e4, columns = 50, qr = TRUE, aim = 50),
  small = list(rows = 1000, columns = 10, qr = FALSE, aim = 100)
)
for (name in Filter(bench_selected, names(small_cases))) {
  case <- small_cases[[name]]
  cat("\n##", case$rows, "x", case$columns, "on 2 CPU cores\n")
  data <- logit_workload(case$rows, case$columns)
  ours <- score_clbayes(logit_fit(data, cpu(2)))
  print_score("clbayes", ours)
  if (bench_peer("rstanarm")) {
    theirs <- score_rstanarm(function() {
      rstanarm::stan_glm(y ~ ., binomial(), data, seed = 1, refresh = 0, cores = 2, QR = case$qr)
    })
    report_ratio(ours, theirs, paste("rstanarm, QR =", case$qr), 25, case$aim)
  }
}
