# A regression of several normal responses, by the default call. The target is for an H100.
#
#   Rscript multivariate.R [--device=NAME] [--rows=1e6] [--columns=50] [--responses=10] [--cold]
#
# --cold first deletes the built kernels.
library(clbayes)
source(system.file("bench", "helpers.R", package = "clbayes"))

rows <- bench_option("rows", 1e6)
columns <- bench_option("columns", 50)
responses <- bench_option("responses", 10)

device <- bench_device()
bench_header("Several normal responses", device)
if ("--cold" %in% commandArgs(TRUE)) clear_cache()

set.seed(1)
x <- matrix(rnorm(rows * columns), rows) + rnorm(rows)
slopes <- matrix(rnorm(columns * responses), columns) / sqrt(columns)
correlation <- 0.6^abs(outer(seq_len(responses), seq_len(responses), "-"))
y <- x %*% slopes + matrix(rnorm(rows * responses), rows) %*% chol(correlation)
data <- data.frame(x = x, y = y)
formula <- as.formula(sprintf("cbind(%s) ~ .", toString(tail(names(data), responses))))
rm(x, y)
invisible(gc())

bench_section(paste("fit of", responses, "responses"), c(rows, columns))
work <- function() fit_glm(formula, data, multi_normal(), seed = 1, refresh = 0, device = device)
first <- bench_once(work)
fit <- first$value
bench_report("the whole call", first$seconds, "s", must = 5, aim = 1)
for (phase in c("upload", "setup", "warmup", "sampling")) {
  bench_report(paste(" ", phase), fit$run$seconds[[phase]], "s")
}
bench_report("a second fit, with the data and the kernels cached", bench_once(work)$seconds, "s")

table <- summary(fit)
errors <- (table[fit$sets$beta, "mean"] - c(slopes)) / table[fit$sets$beta, "sd"]
bench_report("smallest bulk effective sample size", min(table[, "n_eff"]), "")
bench_report("largest R-hat", max(table[, "Rhat"]), "")
bench_report("spread of the slopes' errors, in posterior sds (about 1)", sd(errors), "")
