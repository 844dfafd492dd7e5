# A gradient call on an OpenCL device for every family, shape and number of chains, beside its
# limit: the larger of the time to read X once and the time for the arithmetic. The arithmetic is
# the two products at the device's best rate, with tensor cores if it has them, plus the family's
# formulas. `plain` is the share of the limit if the products are counted at the rate of ordinary
# multiply-adds instead. A call includes its transfers. The target is 50% on an H100, the aim 80%.
#
#   Rscript shapes.R [--device=NAME] [--only=binomial_logit,categorical_3,categorical_20,factors]
#                    [--chains=1,4,16] [--columns=5,100,500,2000] [--scale=1]
#
# --scale multiplies the rows.
library(clbayes)
for (file in c("helpers.R", "passes.R", "ceilings.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

device <- bench_device()
if (device$kind != "opencl") stop("This benchmark needs an OpenCL device.")
bench_header("Gradient calls by shape", device)
bytes_per_second <- read_rate(device)
rates <- product_rates(device)
bench_report("reading memory", bytes_per_second / 1e9, "GB/s")
bench_report("ordinary multiply-adds", rates[["plain"]] / 1e12, "TFLOP/s")
bench_report("the fastest products", rates[["best"]] / 1e12, "TFLOP/s")

shapes <- data.frame(rows = c(1e7, 1e6, 2e5, 2e4), columns = c(5, 100, 500, 2000))
shapes <- shapes[shapes$columns %in% bench_option("columns", shapes$columns), ]
models <- data.frame(
  name = c(setdiff(pass_families, "categorical"), "categorical_3", "categorical_20"),
  classes = c(rep(5, length(pass_families) - 1), 3, 20)
)
models$family <- sub("^categorical.*", "categorical", models$name)
cells <- merge(shapes, models[vapply(models$name, bench_selected, NA), ], by = NULL)
cells$factors <- rep(0, nrow(cells))
if (bench_selected("factors")) {
  cells <- rbind(cells, data.frame(
    rows = 1e6, columns = 5, name = c("3 factors", "10 factors"), classes = 5,
    family = "binomial_logit", factors = c(3, 10)
  ))
}
cells$rows <- ceiling(cells$rows * bench_option("scale", 1))

cat(sprintf(
  "\n%-20s %9s %7s %6s %9s %9s %-10s %6s %6s\n", "model", "rows", "columns", "chains", "ms",
  "limit", "set by", "share", "plain"
))
noise <- lapply(stats::setNames(nm = unique(cells$rows)), noise_columns, 3)
terms <- list()
shares <- numeric()
for (cell in split(cells, seq_len(nrow(cells)))) {
  if (is.null(terms[[cell$name]])) {
    terms[[cell$name]] <- term_seconds(cell$family, cell$classes, device)
  }
  levels <- pmin(rep_len(c(1000, 30, 200), cell$factors), cell$rows)
  codes <- lapply(levels, function(count) sample(rep_len(seq_len(count), cell$rows)))
  sparse <- if (cell$factors > 0) factor_columns(codes)
  dense <- rep_len(noise[[as.character(cell$rows)]], cell$columns)
  for (chains in bench_option("chains", c(1, 4, 16))) {
    problem <- pass_problem(cell$family, dense, chains, cell$classes, sparse)
    seconds <- median(time_pass(problem, device, gradients = 21)$gradient_seconds)
    predictors <- if (cell$family == "categorical") cell$classes - 1 else 1
    operations <- cell$rows * chains * predictors * (4 * cell$columns + 2 * cell$factors)
    arithmetic <- operations / rates + cell$rows * chains * terms[[cell$name]]
    reading <- cell$rows * (8 * cell$columns + 4 * cell$factors) / bytes_per_second
    limit <- pmax(arithmetic, reading)
    shares <- c(shares, 100 * limit[["best"]] / seconds)
    cat(sprintf(
      "%-20s %9.0f %7d %6d %9.3f %9.3f %-10s %5.0f%% %5.0f%%\n", cell$name, cell$rows, cell$columns,
      chains, 1e3 * seconds, 1e3 * limit[["best"]],
      if (reading > arithmetic[["best"]]) "memory" else "arithmetic", shares[[length(shares)]],
      100 * limit[["plain"]] / seconds
    ))
  }
}

cat("\n")
bench_report("the worst cell's share of its limit", min(shares), "%", 50, 80, "higher")
bench_report("the median cell's", median(shares), "%")
bench_report(paste("cells below 50%, of", length(shares)), sum(shares < 50), "")
