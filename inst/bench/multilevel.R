# Multilevel and sparse models, beside NumPyro, lme4 and rstanarm. The targets are for an H100, and
# for 2 CPU cores.
#
#   Rscript multilevel.R [--device=NAME] [--only=passes,crossed,slopes,sparse,InstEval,VerbAgg,...]
#                        [--no-numpyro] [--no-lme4] [--no-rstanarm] [--no-peers] [--rows=1e6]
#
# --rows shrinks the large workloads, with their levels, columns and entries in proportion. rstanarm
# runs its --chains one after another, and is charged half of the processor's time, as if it kept
# both cores busy.
library(clbayes)
for (file in c("helpers.R", "workloads.R", "passes.R", "peers.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

large_parts <- c("passes", "crossed", "slopes", "sparse")
device <- if (any(vapply(large_parts, bench_selected, NA))) bench_device()
bench_header("Multilevel and sparse models", device)
rows <- bench_option("rows", 1e6)
crossed_data <- function(rows) crossed_workload(rows, 20, rows / c(20, 100))
sparse_data <- function(rows) sparse_workload(rows, rows / 50, 10 * rows)

# Loads the package's functions, as a peer's import does.
invisible(fit_glm(weight ~ Time + (1 | Chick), ChickWeight, seed = 1, refresh = 0, device = cpu(1)))

if (bench_selected("passes")) {
  bench_section("value and gradient of 4 chains, with transfers", rows)
  data <- crossed_data(rows)
  x <- sparse_data(rows)$x
  problems <- list(
    `20 dense columns and 2 crossed factors` = pass_problem(
      "binomial_logit", unname(as.list(data[paste0("x", 1:20)])), 4,
      sparse = factor_columns(lapply(data[c("a", "b")], as.integer))
    ),
    `10 sparse entries in a row` = pass_problem(
      "binomial_logit", list(), 4,
      sparse = list(columns = ncol(x), start = x@p, row = x@i, value = x@x), rows = rows
    )
  )
  for (name in names(problems)) {
    seconds <- time_pass(problems[[name]], device, 100)$gradient_seconds
    bench_report(name, 1e3 * median(seconds), "ms", aim = 0.3)
  }
}

# Each gives a function that fits the data of so many rows.
large_cases <- list(
  crossed = function(rows) {
    data <- crossed_data(rows)
    formula <- reformulate(c(paste0("x", 1:20), "(1 | a)", "(1 | b)"), "y")
    function() fit_glm(formula, data, binomial(), seed = 1, refresh = 0, device = device)
  },
  `slopes in a nest` = function(rows) {
    data <- crossed_workload(rows, 20, c(rows / 40, 1))
    data$b <- factor(as.integer(data$a) %/% 25)
    formula <- reformulate(c(paste0("x", 1:20), "(x1 | a)", "(1 | b)"), "y")
    function() fit_glm(formula, data, binomial(), seed = 1, refresh = 0, device = device)
  },
  `sparse logistic` = function(rows) {
    data <- sparse_data(rows)
    function() {
      fit_glm_matrix(data$x, data$binomial, binomial(), seed = 1, refresh = 0, device = device)
    }
  },
  `sparse Gaussian` = function(rows) {
    data <- sparse_data(rows)
    function() {
      fit_glm_matrix(data$x, data$gaussian, gaussian(), seed = 1, refresh = 0, device = device)
    }
  }
)

for (name in names(large_cases)) {
  if (!bench_selected(sub(" .*", "", name))) next
  bench_section(name, rows)
  seconds <- switch(sub(" .*", "", name),
    crossed = c(30, 5),
    sparse = c(60, 10),
    c(NA, NA)
  )
  tenth <- score_clbayes(large_cases[[name]](rows / 10))
  print_score("at a tenth of the size", tenth)
  tenth$value <- NULL
  ours <- score_clbayes(large_cases[[name]](rows))
  print_score("clbayes", ours)
  ours$value <- NULL
  bench_report("whole call", ours$seconds, "s", seconds[1], seconds[2])
  bench_report("lowest ESS", ours$ess, "", must = 400, better = "higher")
  bench_report("largest R-hat", ours$rhat, "", must = if (name == "crossed") 1.01 else NA)
  bench_report("peak host memory beyond the data", ours$bytes / 1e6, "MB")
  bench_report("the same at a tenth of the size", tenth$bytes / 1e6, "MB")
  if (name == "crossed" && bench_peer("numpyro", has_numpyro())) {
    report_ratio(ours, score_numpyro(crossed_data(rows), dense = FALSE), "NumPyro", NA, NA)
  }
}

cpu_cases <- list(
  InstEval = list(formula = y ~ service + (1 | s) + (1 | d) + (1 | dept), family = gaussian()),
  VerbAgg = list(
    formula = r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item), family = binomial()
  ),
  sleepstudy = list(formula = Reaction ~ Days + (Days | Subject), family = gaussian()),
  grouseticks = list(
    formula = TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION),
    family = poisson()
  )
)

# The largest gap between two fits' means or standard deviations, in Monte Carlo errors.
largest_gap <- function(ours, theirs) {
  measure <- function(draws) {
    statistics <- list(mean, posterior::mcse_mean, sd, posterior::mcse_sd)
    vapply(statistics, function(statistic) apply(draws, 3, statistic), numeric(dim(draws)[3]))
  }
  theirs <- as.array(theirs)
  a <- measure(as.array(ours)[, , dimnames(theirs)[[3]]])
  b <- measure(theirs)
  max(abs(a - b)[, c(1, 3)] / sqrt(a^2 + b^2)[, c(2, 4)])
}

for (name in Filter(bench_selected, names(cpu_cases))) {
  bench_section(name, device = cpu(2))
  if (!requireNamespace("lme4", quietly = TRUE)) {
    cat("lme4, which holds the data, is not installed here, so this is skipped.\n")
    next
  }
  case <- cpu_cases[[name]]
  data <- getExportedValue("lme4", name)
  ours <- score_clbayes(function() {
    fit_glm(case$formula, data, case$family, seed = 1, refresh = 0, device = cpu(2))
  })
  print_score("clbayes", ours)
  bench_report("lowest ESS", ours$ess, "", must = 400, better = "higher")
  if (name == "InstEval" && bench_peer("lme4")) {
    seconds <- bench_once(function() lme4::lmer(case$formula, data))$seconds
    bench_report("lmer()'s point estimate", seconds, "s")
    bench_report("speed against lmer()", seconds / ours$seconds, "times", 1, 5, "higher")
  } else if (name != "InstEval" && bench_peer("rstanarm")) {
    spent <- NULL
    theirs <- score_rstanarm(function() {
      spent <<- system.time(fit <- rstanarm::stan_glmer(case$formula, data, case$family,
        seed = 1, refresh = 0, cores = 1, chains = bench_option("chains", 4)
      ))
      fit
    })
    theirs$seconds <- spent[["user.self"]] / 2
    targets <- if (name == "grouseticks") c(NA, NA) else c(20, 100)
    report_ratio(ours, theirs, "rstanarm", targets[1], targets[2])
    gap <- largest_gap(ours$value, theirs$value)
    bench_report("largest gap from rstanarm, effects included", gap, "errors", must = 5)
  }
}
