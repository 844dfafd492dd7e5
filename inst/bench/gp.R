# Gaussian processes.
#   Rscript gp.R [--device=H100] [--only=gradient,fit,cpu,largest] [--no-peers]
#                [--sizes=1024,4096,8192] [--fit=4096] [--cpu=512] [--largest=30000]
# The peer is JAX, timed by gp_peer.py. The targets are for an H100, and for two CPU cores.
suppressPackageStartupMessages(library(clbayes))
for (file in c("helpers.R", "workloads.R", "peers.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

device <- bench_device()
bench_header("Gaussian processes", device)

#' The log likelihood and its gradient, from the upload of the data to the reading of the result
#' @param data A result of `surface_workload()`.
#' @param logs The logs of the magnitude, the length scale and sigma.
value_and_gradient <- function(data, logs = c(0, -1, -1)) {
  .Call(
    clbayes:::ffi_gp_density,
    list(kernel = "exp_quad", ard = FALSE, points = cbind(data$a, data$b), sides = cbind(data$y)),
    list(mean_prior = matrix(0), hyperparameters = exp(logs)), clbayes:::device_placement(device)
  )
}

#' The seconds of one evaluation, once its gradient agrees with a difference of values
#' @param size A count of points.
#' @param repeats A count.
gradient_seconds <- function(size, repeats = 5) {
  data <- surface_workload(size)
  step <- 1e-4 * c(1, -2, 3)
  ends <- lapply(c(-1, 1), function(side) value_and_gradient(data, c(0, -1, -1) + side * step))
  expected <- sum(step * (ends[[1]][-1] + ends[[2]][-1]))
  stopifnot(isTRUE(all.equal(ends[[2]][1] - ends[[1]][1], expected, tolerance = 1e-4)))
  stats::median(replicate(repeats, bench_once(function() value_and_gradient(data))$seconds))
}

bench_gradient <- function(sizes) {
  script <- system.file("bench", "gp_peer.py", package = "clbayes")
  peer <- if (bench_peer("jax", has_modules("jax"))) {
    as.numeric(system2(python(), c(shQuote(script), sizes), stdout = TRUE))
  }
  for (i in seq_along(sizes)) {
    bench_section("value and gradient", sizes[i])
    time <- bench_report("time", 1000 * gradient_seconds(sizes[i]), "ms")
    if (length(peer) == 0) next
    due <- if (sizes[i] == 8192) 1:2 else c(NA, NA)
    bench_report("time", peer[i], "ms", device = "JAX")
    bench_report("speed against JAX", peer[i] / time, "times", due[1], due[2], "higher")
  }
}

bench_fit <- function(size, device, must, aim) {
  bench_section("fit_gp()", size, device)
  data <- surface_workload(size)
  run <- bench_once(function() fit_gp(y ~ a + b, data, refresh = 0, device = device))
  bench_report("time", run$seconds, "s", must, aim)
  ess <- min(run$value$statistics[, c("ess_bulk", "ess_tail")])
  bench_report("lowest ESS", ess, "", must = 1000, better = "higher")
}

bench_largest <- function(size) {
  bench_section("value and gradient", size)
  bench_report("time", 1000 * gradient_seconds(size, 1), "ms")
  # The budget of three matrices makes the fit fail if it takes more.
  old <- options(clbayes.memory_budget = 3 * 8 * size^2)
  on.exit(options(old))
  data <- surface_workload(size)
  run <- bench_once(function() {
    fit <- fit_gp(y ~ a + b, data,
      prior_magnitude = constant(1), prior_lengthscale = constant(0.3), prior_aux = constant(0.3),
      refresh = 0, device = device
    )
    predict(fit, data.frame(a = 0.25, b = 0), ndraws = 100)
  })
  stopifnot(abs(run$value - sin(1.5)) < 0.3)
  bench_report("time", run$seconds, "s", work = "a fit with fixed hyperparameters, and predict()")
}

if (bench_selected("gradient")) bench_gradient(bench_option("sizes", c(1024, 4096, 8192)))
if (bench_selected("fit")) bench_fit(bench_option("fit", 4096), device, 40, 10)
if (bench_selected("cpu")) bench_fit(bench_option("cpu", 512), cpu(2), 20, 5)
if (bench_selected("largest")) bench_largest(bench_option("largest", 30000))
