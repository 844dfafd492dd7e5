# The six classic regressions at 2e4 x 20 on 2 CPU cores, beside CmdStan's *_glm forms with the same
# priors (glm.stan). CmdStan has its default settings and runs two chains at a time. Its time leaves
# out compiling, writing its data and reading its draws; ours is the whole call. The two posteriors
# are compared as compare_devices() does.
#
#   CMDSTAN=FOLDER Rscript cmdstan.R [--only=normal,Bernoulli,Poisson,negative-binomial,ordinal,
#                                    categorical] [--stan-chains=4] [--rows=2e4] [--build=FOLDER]
#
# CMDSTAN is a built CmdStan, such as conda-forge's in its activated environment. --build keeps the
# compiled program for the next run. With --stan-chains=2 it takes half the time for half the draws,
# which leaves its ESS/s as it is.
library(clbayes)
for (file in c("helpers.R", "workloads.R", "peers.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

cores <- 2
chains <- bench_option("stan-chains", 4)

#' @returns The path of the compiled glm.stan.
build_stan <- function() {
  cmdstan <- Sys.getenv("CMDSTAN")
  if (!file.exists(file.path(cmdstan, "makefile"))) stop("Set CMDSTAN to CmdStan's folder.")
  folder <- bench_option("build", tempdir())
  dir.create(folder, showWarnings = FALSE)
  text <- readLines(system.file("bench", "glm.stan", package = "clbayes"))
  copy <- file.path(normalizePath(folder, "/"), "glm.stan")
  if (!file.exists(copy) || !identical(readLines(copy), text)) writeLines(text, copy)
  program <- sub("\\.stan$", if (.Platform$OS.type == "windows") ".exe" else "", copy)
  if (system2("make", c("-s", "-C", shQuote(c(cmdstan, program)))) != 0) stop("make failed.")
  program
}

#' @param data A data frame: `y` and the predictors.
#' @param family A whole number, as glm.stan counts.
#' @returns The path of a file with glm.stan's data.
write_stan_data <- function(data, family) {
  x <- scale(as.matrix(data[-1]), scale = FALSE)
  is_normal <- family == 1
  spread <- if (is_normal) sd(data$y) else 1
  listed <- function(values) paste0("[", toString(values), "]")
  fields <- c(
    family = family, rows = sprintf("%d", nrow(x)), columns = ncol(x),
    classes = max(nlevels(data$y), 2), x = listed(apply(x, 1, listed)),
    y = listed(if (is_normal) data$y), k = listed(if (!is_normal) as.integer(data$y)),
    slope_scale = listed(2.5 * spread / apply(x, 2, sd)),
    response_mean = if (is_normal) mean(data$y) else 0, response_scale = spread
  )
  path <- tempfile(fileext = ".json")
  writeLines(c("{", paste0('"', names(fields), '": ', fields, collapse = ",\n"), "}"), path)
  path
}

#' One chain's draws, in clbayes's order and for predictors that are not centred
#' @param path A string: CmdStan's output.
#' @param means The predictors' means.
read_stan_draws <- function(path, means) {
  table <- as.matrix(utils::read.csv(path, comment.char = "#"))
  part <- function(name) table[, startsWith(paste0(colnames(table), "."), name), drop = FALSE]
  by_predictor <- lapply(seq_len(max(ncol(part("intercept.")), 1)), function(a) {
    slopes <- part(paste0("slopes.", a, "."))
    shift <- drop(slopes %*% means)
    cbind(part(paste0("intercept.", a, ".")) - shift, slopes, part("cutpoints.") + shift)
  })
  cbind(do.call(cbind, by_predictor), part("auxiliary."))
}

#' @param program A string.
#' @inheritParams write_stan_data
#' @param names The parameters' names in clbayes.
#' @returns A score, with the `draws` as an array of iterations by chains by parameters.
score_cmdstan <- function(program, data, family, names) {
  force(program)
  input <- write_stan_data(data, family)
  outputs <- tempfile(rep("draws", chains), fileext = ".csv")
  sample_chain <- function(chain) {
    files <- paste0("file=", shQuote(c(input, outputs[[chain]])))
    settings <- c("sample", paste0("id=", chain), "random", "seed=1", "data", files[[1]], "output")
    system2(program, c(settings, files[[2]]), stdout = FALSE, stderr = FALSE)
  }
  cluster <- parallel::makeCluster(cores)
  on.exit(parallel::stopCluster(cluster))
  run <- bench_once(function() parallel::clusterApplyLB(cluster, seq_len(chains), sample_chain))
  if (any(unlist(run$value) != 0)) stop("CmdStan failed.")
  draws <- aperm(simplify2array(lapply(outputs, read_stan_draws, colMeans(data[-1]))), c(1, 3, 2))
  dimnames(draws) <- list(NULL, NULL, names)
  statistics <- clbayes:::draw_statistics(draws)
  list(seconds = run$seconds, ess = min(statistics[, c("ess_bulk", "ess_tail")]), draws = draws)
}

program <- build_stan()
version <- system2(file.path(Sys.getenv("CMDSTAN"), "bin", "stanc"), "--version", stdout = TRUE)
bench_header("The classic regressions beside CmdStan", cpu(cores), CmdStan = version[[1]])

set.seed(1)
x <- correlated_columns(bench_option("rows", 2e4), 20)

for (name in classic_glms[vapply(sub(" ", "-", classic_glms), bench_selected, NA)]) {
  data <- classic_workload(name, x)
  fit <- function() {
    fit_glm(y ~ ., data, classic_family(name), seed = 1, refresh = 0, device = cpu(cores))
  }
  bench_section(name, c(nrow(data), length(x)))
  fit() # loads the package's functions, which compiling does for Stan
  ours <- score_clbayes(fit)
  print_score("clbayes", ours)
  draws <- as.array(ours$value)
  theirs <- score_cmdstan(program, data, match(name, classic_glms), dimnames(draws)[[3]])
  report_ratio(ours, theirs, "CmdStan", 20, 100)
  difference <- clbayes:::draw_differences(theirs$draws, draws)[[1]]
  cat(difference$note, "\n")
  bench_report("largest difference of the posteriors, over its limit", difference$excess, "", 1)
}
