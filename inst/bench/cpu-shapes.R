# A gradient call on the CPU back end for every family, shape and number of chains, beside its
# limit: the larger of the time to read X once and the time for the arithmetic. The arithmetic is
# the two products at the processor's peak rate of multiply-adds, plus the family's formula on
# values that never leave the registers. All three are measured here, on the same threads, and like
# the call they are the best of several tries. The target is 50% on 2 and on 16 cores, the aim 80%.
#
#   Rscript cpu-shapes.R [--threads=N] [--only=binomial_logit,categorical_3,categorical_20,factors]
#                        [--chains=1,4,16] [--columns=5,100,500,2000] [--scale=1] [--repeats=3]
#
# --scale multiplies the rows.
library(clbayes)
for (file in c("helpers.R", "passes.R")) source(system.file("bench", file, package = "clbayes"))

device <- clbayes:::resolve_device(cpu(), cores = bench_option("threads", clbayes:::thread_count()))
bench_header("Gradient calls on the CPU by shape", device)

cells <- pass_grid()
cells$predictors <- ifelse(cells$family == "categorical", cells$classes - 1, 1)
cells$bytes <- cells$rows * (8 * cells$columns + 4 * cells$factors)

#' The processor's best seconds for the parts of each cell's limit
#' @returns A matrix with a row for each cell: `reading` X, one `product`, and one row's `formula`.
measure_limits <- function() {
  best <- function(entry, seconds, ...) {
    .Call(entry, list(threads = device$threads, seconds = seconds, ...))
  }
  product <- best(clbayes:::ffi_cpu_multiply_add_seconds, 0.2)
  # A block of X's own size, since a small one may stay in a cache.
  sizes <- unique(cells$bytes)
  read <- function(bytes) best(clbayes:::ffi_cpu_read_seconds, 0.1, bytes = bytes)
  reading <- vapply(sizes, read, 0)
  first <- cells[!duplicated(cells$name), ]
  formula <- mapply(function(family, predictors) {
    best(clbayes:::ffi_cpu_formula_seconds, 0.02, family = family, predictors = predictors)
  }, first$family, first$predictors)
  cbind(
    reading = cells$bytes * reading[match(cells$bytes, sizes)], product = product,
    formula = formula[match(cells$name, first$name)]
  )
}

chains <- bench_option("chains", c(1, 4, 16))
noise <- lapply(stats::setNames(nm = unique(cells$rows)), noise_columns, 3)

#' The fastest call with each number of chains, on one open pass
#' @param cell A row of `cells`.
call_seconds <- function(cell) {
  levels <- pmin(rep_len(c(1000, 30, 200), cell$factors), cell$rows)
  codes <- lapply(levels, function(count) sample(rep_len(seq_len(count), cell$rows)))
  sparse <- if (cell$factors > 0) factor_columns(codes)
  dense <- rep_len(noise[[as.character(cell$rows)]], cell$columns)
  problem <- pass_problem(cell$family, dense, max(chains), cell$classes, sparse)
  # The first two calls lay the data out.
  counts <- as.integer(c(1, 1, rep(chains, bench_option("repeats", 3))))
  repeats <- list(batch = max(chains), gradients = length(counts), curvatures = 0, counts = counts)
  placement <- clbayes:::device_placement(device)
  run <- .Call(clbayes:::ffi_time_pass, problem$data, problem$parameters, repeats, placement)
  apply(matrix(run$gradient_seconds[-(1:2)], length(chains)), 1, min)
}

# The limits are measured before and after, so that a disturbance does not loosen them.
limits <- measure_limits()
times <- lapply(split(cells, seq_len(nrow(cells))), call_seconds)
cells <- cbind(cells, pmin(limits, measure_limits()))
# A call that beats the plain reading of as many bytes shows that reading can be faster.
cells$reading <- pmin(cells$reading, stats::ave(vapply(times, min, 0), cells$bytes, FUN = min))

bench_report("multiply-adds", 2e-9 / cells$product[[1]], "GFLOP/s")
for (k in which(!duplicated(cells$bytes))) {
  size <- paste(cells$bytes[[k]] / 1e6, "MB")
  bench_report("reading", 1e-9 * cells$bytes[[k]] / cells$reading[[k]], "GB/s", size = size)
}

cat(sprintf(
  "\n%-20s %9s %7s %6s %9s %9s %9s %9s %6s\n", "model", "rows", "columns", "chains", "ms",
  "reading", "products", "formula", "share"
))
shares <- unlist(Map(function(cell, seconds) {
  # A factor takes one addition each way, which is half of a multiply-add.
  products <- cell$rows * chains * cell$predictors * (2 * cell$columns + cell$factors) *
    cell$product
  formula <- cell$rows * chains * cell$formula
  share <- 100 * pmax(cell$reading, products + formula) / seconds
  cat(sprintf(
    "%-20s %9.0f %7d %6d %9.2f %9.2f %9.2f %9.2f %5.0f%%\n", cell$name, cell$rows, cell$columns,
    chains, 1e3 * seconds, 1e3 * cell$reading, 1e3 * products, 1e3 * formula, share
  ), sep = "")
  label <- paste(chains, ifelse(chains == 1, "chain", "chains"))
  record <- function(...) bench_record(..., work = cell$name, size = c(cell$rows, cell$columns))
  record(paste("time,", label), 1e3 * seconds, "ms")
  record(paste("share of the limit,", label), share, "%", 50, 80, "higher")
  share
}, split(cells, seq_len(nrow(cells))), times))

cat("\n")
bench_report("the worst cell's share of its limit", min(shares), "%", 50, 80, "higher")
bench_report("the median cell's", median(shares), "%")
bench_report("cells", length(shares), "")
bench_report("cells below 50%", sum(shares < 50), "")
