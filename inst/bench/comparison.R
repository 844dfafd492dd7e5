# A device against the CPU by size, through compare_devices(): whole fits of six GLMs and of a
# Gaussian process, and dense algebra from R's memory to R's memory.
#
#   Rscript comparison.R [--device=NAME] [--only=Poisson,multiply] [--rows=300,1e4] [--sizes=64,256]
#                        [--points=32,128] [--seconds=10] [--no-peers] [--build-kernels]
#
# The works are normal, Bernoulli, Poisson, negative, ordinal and categorical, which take --rows;
# multiply, Cholesky and triangular, which take --sizes; and GP, which takes --points.
# A work goes on to its next size until a call takes over --seconds. --build-kernels times nothing:
# it fills the kernel cache, which several processes can do at once, each with its own --only.
suppressPackageStartupMessages(library(clbayes))
for (file in c("helpers.R", "workloads.R", "peers.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

device <- bench_device()
devices <- if (device$kind == "cpu") list(device) else list(cpu(), device)
building <- "--build-kernels" %in% commandArgs(TRUE)
bench_header("GPU against CPU", device)
if (device$kind == "cpu") cat("There is no OpenCL device to compare with, so the CPU runs alone.\n")

rows <- bench_option("rows", c(300, 1e3, 3e3, 1e4, 3e4, 1e5, 1e6))
sizes <- bench_option("sizes", 2^(6:12))
points <- bench_option("points", 2^(5:9))
is_selected <- function(name) bench_selected(sub(" .*", "", name))
set.seed(1)
glms <- Filter(is_selected, classic_glms)
predictors <- if (length(glms) > 0) correlated_columns(max(rows), 20)
draws <- if (building) 4 else 1000
warmup <- if (building) 4 else "auto"

# A work has `sizes`, and `at()`, which makes the data of one size and gives the function to time.
glm_work <- function(name) {
  list(sizes = rows, columns = 20, at = function(size) {
    data <- classic_workload(name, lapply(predictors, utils::head, size))
    family <- classic_family(name)
    function() fit_glm(y ~ ., data, family, draws = draws, warmup = warmup, seed = 1, refresh = 0)
  })
}

algebra_work <- function(compute) {
  list(sizes = sizes, at = function(size) {
    set.seed(1)
    a <- matrix(runif(size^2, -1, 1), size)
    diag(a) <- size # either triangle then gives a well-conditioned, positive definite matrix
    b <- a[, rev(seq_len(size))]
    function() compute(a, b)
  })
}

gp_work <- list(sizes = points, at = function(size) {
  data <- surface_workload(size)
  function() fit_gp(y ~ a + b, data, draws = draws, warmup = warmup, seed = 1, refresh = 0)
})

works <- c(
  lapply(stats::setNames(nm = glms), glm_work),
  list(
    multiply = algebra_work(function(a, b) device_matrix(a) %*% device_matrix(b)),
    Cholesky = algebra_work(function(a, b) chol(device_matrix(a))),
    `triangular solve` = algebra_work(function(a, b) {
      forwardsolve(device_matrix(a), device_matrix(b))
    }),
    `GP fit` = gp_work
  )
)
works <- works[Filter(is_selected, names(works))]

#' Times a work at each size, and reports its figures
#' @param work One of `works`.
#' @param name A string.
compare_work <- function(work, name) {
  found <- NULL
  longest <- 0
  for (size in work$sizes) {
    bench_section(name, c(size, work$columns))
    run <- work$at(size)
    # Short calls are noisy, and long ones dear to repeat.
    result <- compare_devices(run(), devices, sizes = size, repeats = if (longest < 0.03) 5 else 1)
    for (i in which(!is.na(result$total))) {
      bench_report("compute", result$compute[i], "s", device = devices[[i]])
      if (i > 1) bench_report("transfer", result$transfer[i], "s")
    }
    if (nrow(result) > 1) bench_report("agrees with the CPU", as.numeric(result$agrees[2]), "")
    if (nrow(result) > 1 && !isTRUE(result$agrees[2])) cat(result$note[2], "\n")
    found <- rbind(found, result[-1, ])
    longest <- max(result$total)
    if (is.na(longest) || longest > bench_option("seconds", 10)) break
  }
  if (nrow(found) == 0) {
    return(invisible())
  }
  bench_section(name)
  bench_report("the device wins from", clbayes:::crossover_size(found), "rows")
}

if (building) {
  set_device(device)
  for (work in works) for (size in work$sizes) suppressWarnings(work$at(size)())
  device_wait()
} else {
  for (name in names(works)) compare_work(works[[name]], name)
  algebra <- intersect(names(works), c("multiply", "Cholesky", "triangular solve"))
  peers <- if (length(algebra) > 0) algebra_peer_times(sizes)
  for (row in which(peers$work %in% algebra)) {
    bench_report("compute", peers$milliseconds[row] / 1000, "s",
      work = peers$work[row], size = peers$size[row], device = peers$library[row]
    )
  }
}
