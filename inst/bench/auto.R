# Whole fits with `device = "auto"` beside the better of the CPU and the GPU, from 100 rows to 1e7.
# "auto" must be within 1.1 times or 50 ms. There are three situations:
#
#   session   the driver is running and has built the kernels
#   process   a new process, which must start the driver; the kernels are on disk
#   first     a new process on a machine that has never built a kernel
#
#   Rscript auto.R [--device=NAME] [--only=session,process,first] [--most=1e7] [--repeats=3]
#                  [--models=logistic,wide,linear,categorical,groups] [--rows=N,N]
#
# The CPU is left out once it has taken over a second and twice as long as the GPU on fewer rows. In
# a new process the GPU is left out while the CPU takes less than starting the driver did.
Sys.setenv(CLBAYES_CACHE_DIR = Sys.getenv("CLBAYES_CACHE_DIR", tempfile("kernels")))
library(clbayes)
source(system.file("bench", "helpers.R", package = "clbayes"))

models <- list(
  logistic = list(family = binomial(), columns = 10, rows = 10^(2:7)),
  wide = list(family = poisson(), columns = 100, rows = 10^(3:5)),
  linear = list(family = gaussian(), columns = 10, rows = 10^c(3, 5, 7)),
  categorical = list(family = categorical(), columns = 5, rows = 10^(3:6)),
  groups = list(family = binomial(), columns = 5, rows = 10^(3:5), levels = 100)
)

#' A fit of made-up data
#' @param model An element of `models`.
#' @param rows A whole number.
#' @returns A function of a device, which gives the seconds and whether the CPU ran.
prepare_fit <- function(model, rows) {
  set.seed(1)
  # Normal numbers are slow to make, so the columns repeat with periods that differ.
  noise <- stats::rnorm(min(rows, 1e5) + 2 * model$columns)
  column <- function(j) rep_len(noise[-seq_len(2 * j - 1)], rows)
  data <- list2DF(lapply(stats::setNames(1:model$columns, paste0("x", 1:model$columns)), column))
  eta <- 0.5 * data$x1 - 0.3 * data$x2 + rep_len(stats::rlogis(min(rows, 99991)), rows)
  formula <- stats::reformulate(c(names(data), if (!is.null(model$levels)) "(1 | g)"), "y")
  if (!is.null(model$levels)) {
    data$g <- factor(rep_len(sample(model$levels), rows))
    eta <- eta + stats::rnorm(model$levels)[data$g]
  }
  data$y <- switch(model$family$family,
    gaussian = eta,
    binomial = as.double(eta > 0),
    poisson = stats::rpois(rows, exp(0.5 * data$x1)),
    categorical = cut(eta, c(-Inf, -1, 1, Inf))
  )
  function(device) {
    run <- bench_once(function() {
      suppressWarnings(fit_glm(formula, data, model$family, seed = 1, refresh = 0, device = device))
    })
    c(seconds = run$seconds, on_cpu = run$value$run$device$kind == "cpu")
  }
}

# A new process is this script again, told to time one fit.
if (!is.null(bench_option("fit"))) {
  model <- models[[bench_option("fit")]]
  prepare_fit(model, 300)(cpu()) # loads the package's functions
  cat(prepare_fit(model, bench_option("rows", 0))(bench_option("device")), "\n")
  quit()
}

#' @param name A name in `models`.
#' @param device A string.
#' @param is_first A flag: whether the caches of kernels are to be empty.
#' @inheritParams prepare_fit
fit_in_new_process <- function(name, rows, device, is_first) {
  script <- system.file("bench", "auto.R", package = "clbayes")
  options <- paste0(c("--fit=", "--rows=", "--device="), c(name, rows, device))
  caches <- paste0(c("CLBAYES_CACHE_DIR=", "CUDA_CACHE_PATH="), shQuote(tempfile(c("own", "cuda"))))
  output <- system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, options)),
    stdout = TRUE, env = if (is_first) caches else character()
  )
  stats::setNames(scan(text = output, quiet = TRUE), c("seconds", "on_cpu"))
}

gpu <- bench_device()
if (gpu$kind != "opencl") stop("This benchmark needs an OpenCL device.")
bench_header("The automatic choice of device", gpu)
starting <- device_counters(gpu)[["setup_seconds"]]
gpu_text <- paste(gpu$ids, collapse = ",")

#' Times one size in one situation, and reports it
#' @param situation A string.
#' @param cpu_is_lost A flag.
#' @inheritParams fit_in_new_process
#' @returns Seconds, named `cpu`, `gpu` and `auto`, with `used`: the share of the allowance.
compare_choices <- function(situation, name, rows, cpu_is_lost) {
  fit <- if (situation == "session") {
    here <- prepare_fit(models[[name]], rows)
    here(gpu)
    function(device) {
      runs <- replicate(bench_option("repeats", 3), here(device))
      runs[, which.min(runs["seconds", ])]
    }
  } else {
    function(device) fit_in_new_process(name, rows, device, situation == "first")
  }
  cpu <- if (cpu_is_lost) Inf else fit("cpu")[["seconds"]]
  on_gpu <- if (situation != "session" && cpu < starting) Inf else fit(gpu_text)[["seconds"]]
  auto <- fit("auto")
  seconds <- c(cpu = cpu, gpu = on_gpu, auto = auto[["seconds"]])
  best <- min(cpu, on_gpu)
  used <- max(auto[["seconds"]] - best, 0) / max(0.1 * best, 0.05)
  cat(sprintf(
    "%-8s %-12s %9.0f %8.3f %8.3f %8.3f  %-6s %5.2f\n", situation, name, rows, cpu, on_gpu,
    auto[["seconds"]], if (auto[["on_cpu"]]) "CPU" else "GPU", used
  ))
  work <- paste0(name, ", ", situation)
  for (k in which(is.finite(seconds))) {
    device <- list(cpu(), gpu, "auto")[[k]]
    bench_record("time", seconds[[k]], "s", work = work, size = rows, device = device)
  }
  bench_record("loss over the allowance", used, "", 1, work = work, size = rows, device = "auto")
  c(seconds, used = used, slower = seconds[[2 - auto[["on_cpu"]]]] > max(1.1 * best, best + 0.05))
}

cat(sprintf(
  "%-8s %-12s %9s %8s %8s %8s  %-6s %5s\n",
  "", "model", "rows", "CPU", "GPU", "auto", "chose", "loss"
))
results <- NULL
wanted <- strsplit(bench_option("models", toString(names(models))), ", ?")[[1]]
situations <- Filter(bench_selected, c("session", "process", "first"))
for (situation in situations) {
  for (name in wanted) {
    cpu_is_lost <- FALSE
    sizes <- bench_option("rows", models[[name]]$rows)
    for (rows in sizes[sizes <= bench_option("most", 1e7)]) {
      if (situation == "process") prepare_fit(models[[name]], rows)(gpu) # builds the kernels
      result <- compare_choices(situation, name, rows, cpu_is_lost)
      cpu_is_lost <- result[["cpu"]] > 2 * result[["gpu"]] && result[["cpu"]] > 1
      results <- rbind(results, result)
    }
  }
}

bench_section(paste0("all fits, ", toString(situations)))
bench_report("the largest loss, over 10% or 50 ms", max(results[, "used"]), "", must = 1)
bench_report("cases", nrow(results), "")
bench_report("cases in which the slower device was chosen", sum(results[, "slower"]), "", must = 0)
