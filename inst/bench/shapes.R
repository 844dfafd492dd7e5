# A gradient call on an OpenCL device for every family, shape and number of chains, beside its
# limit: the larger of the time to read X once and the time for the arithmetic. The arithmetic is
# the two products at the device's best rate, with tensor cores if it has them, plus the family's
# formulas. A factor counts as 4 bytes and 2 operations a row. A call includes its transfers, and
# the limit does not. The target is 50% on an H100, the aim 80%.
#
#   Rscript shapes.R [--device=NAME] [--only=binomial_logit,categorical_3,categorical_20,factors]
#                    [--chains=1,4,16] [--columns=5,100,500,2000] [--scale=1] [--cores=ALL]
#                    [--out=FILE.csv]
#
# --scale multiplies the rows. Each cell has a program of its own, so --cores processes first build
# them all into the cache, and check each against the CPU on a few rows.
library(clbayes)
for (file in c("helpers.R", "passes.R", "roofline.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

cells <- pass_grid()
cells <- merge(data.frame(chains = bench_option("chains", c(1, 4, 16))), cells, by = NULL)
cells <- split(cells, seq_len(nrow(cells)))

build_cell <- function(cell) {
  device <- bench_device()
  if (device$kind != "opencl") stop("This benchmark needs an OpenCL device.")
  lapply(term_sources(cell$family, cell$classes), cl_kernel, device = device)
  check_cell(cell, device)
}
# The processes are forked, so this one must not have started the driver yet.
cores <- if (.Platform$OS.type == "unix") bench_option("cores", parallel::detectCores()) else 1
built <- bench_once(function() parallel::mclapply(cells, build_cell, mc.cores = cores))
for (outcome in built$value) if (!isTRUE(outcome)) stop(outcome)

device <- bench_device()
bench_header("Gradient calls by shape", device)
bytes_per_second <- read_rate(device)
rates <- product_rates(device)
bench_report("building and checking the programs", built$seconds, "s")
bench_report("reading memory", bytes_per_second / 1e9, "GB/s")
bench_report("ordinary multiply-adds", rates[["plain"]] / 1e12, "TFLOP/s")
bench_report("the fastest products", rates[["best"]] / 1e12, "TFLOP/s")

cat(sprintf(
  "\n%-20s %9s %7s %6s %9s %9s %-10s %6s\n", "model", "rows", "columns", "chains", "ms", "limit",
  "set by", "share"
))
terms <- list()
shares <- numeric()
for (cell in cells) {
  if (is.null(terms[[cell$name]])) {
    terms[[cell$name]] <- term_seconds(cell$family, cell$classes, device)
  }
  seconds <- median(time_pass(cell_problem(cell), device, gradients = 21)$gradient_seconds)
  predictors <- if (cell$family == "categorical") cell$classes - 1 else 1
  products <- predictors * (4 * cell$columns + 2 * cell$factors) / rates[["best"]]
  limits <- cell$rows * c(
    memory = (8 * cell$columns + 4 * cell$factors) / bytes_per_second,
    arithmetic = cell$chains * (products + terms[[cell$name]])
  )
  share <- 100 * max(limits) / seconds
  shares <- c(shares, share)
  cat(sprintf(
    "%-20s %9.0f %7d %6d %9.3f %9.3f %-10s %5.0f%%\n", cell$name, cell$rows, cell$columns,
    cell$chains, 1e3 * seconds, 1e3 * max(limits), names(which.max(limits)), share
  ))
  label <- paste(cell$chains, if (cell$chains == 1) "chain" else "chains")
  size <- c(cell$rows, cell$columns)
  bench_record(paste("time,", label), 1e3 * seconds, "ms", work = cell$name, size = size)
  bench_record(
    paste("share of the limit,", label), share, "%", 50, 80, "higher",
    work = cell$name, size = size
  )
}

cat("\n")
bench_report("the worst cell's share of its limit", min(shares), "%", 50, 80, "higher")
bench_report("the median cell's", median(shares), "%")
bench_report("cells", length(shares), "")
bench_report("cells below 50%", sum(shares < 50), "")
bench_report("cells at 80% or more", sum(shares >= 80), "")
