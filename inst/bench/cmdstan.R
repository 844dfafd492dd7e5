# The six classic regressions at 2e4 x 20 on 2 CPU cores, beside CmdStan's *_glm forms with the same
# priors (glm.stan). CmdStan has its default settings. It is charged its chains' CPU time over two,
# as if they shared the cores perfectly, without compiling, writing its data or reading its draws.
# clbayes is charged the whole call by the clock, the median of three. The posteriors are compared
# as compare_devices() does.
#
#   CMDSTAN=FOLDER Rscript cmdstan.R [--only=normal,Bernoulli,Poisson,negative-binomial,ordinal,
#                                    categorical] [--stan-chains=4] [--rows=2e4] [--keep=FOLDER]
#
# CMDSTAN is a built CmdStan, such as conda-forge's in its activated environment. --keep keeps the
# compiled program and its chains, so that the next run times only clbayes. With --stan-chains=2
# CmdStan takes half the time for half the draws, which leaves its ESS/s as it is.
library(clbayes)
for (file in c("helpers.R", "workloads.R", "peers.R")) {
  source(system.file("bench", file, package = "clbayes"))
}

cores <- 2
chains <- bench_option("stan-chains", 4)
folder <- bench_option("keep", tempdir())

#' @returns The path of the compiled glm.stan.
build_stan <- function() {
  cmdstan <- Sys.getenv("CMDSTAN")
  if (!file.exists(file.path(cmdstan, "makefile"))) stop("Set CMDSTAN to CmdStan's folder.")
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

#' Runs one chain, unless this program has already run it on this data
#' @param program,input Strings: paths.
#' @param chain A whole number.
#' @returns A list: the path of the `output`, and the CPU `seconds`.
run_stan_chain <- function(chain, program, input) {
  stem <- file.path(folder, paste(c(tools::md5sum(c(program, input)), chain), collapse = "-"))
  output <- paste0(stem, ".csv")
  record <- paste0(stem, ".seconds")
  if (!file.exists(record)) {
    files <- paste0("file=", shQuote(c(input, output)))
    settings <- c("sample", paste0("id=", chain), "random", "seed=1", "data", files[[1]], "output")
    times <- system.time(status <- system2(program, c(settings, files[[2]]), FALSE, FALSE))
    if (status != 0) stop("CmdStan failed.")
    # Windows does not tell a child's CPU time.
    seconds <- times[["user.child"]] + times[["sys.child"]]
    writeLines(format(if (is.na(seconds)) times[["elapsed"]] else seconds), record)
  }
  list(output = output, seconds = as.numeric(readLines(record)))
}

#' @param program A string.
#' @inheritParams write_stan_data
#' @param names The parameters' names in clbayes.
#' @returns A score, with the `draws` as an array of iterations by chains by parameters.
score_cmdstan <- function(program, data, family, names) {
  runs <- lapply(seq_len(chains), run_stan_chain, program, write_stan_data(data, family))
  by_chain <- lapply(runs, function(run) read_stan_draws(run$output, colMeans(data[-1])))
  draws <- aperm(simplify2array(by_chain), c(1, 3, 2))
  seconds <- sum(vapply(runs, function(run) run$seconds, 0)) / cores
  dimnames(draws) <- list(NULL, NULL, names)
  statistics <- clbayes:::draw_statistics(draws)
  list(seconds = seconds, ess = min(statistics[, c("ess_bulk", "ess_tail")]), draws = draws)
}

program <- build_stan()
version <- system2(file.path(Sys.getenv("CMDSTAN"), "bin", "stanc"), "--version", stdout = TRUE)
bench_header("The classic regressions beside CmdStan", cpu(cores),
  CmdStan = paste0(version[[1]], "; ", chains, " chains, charged their CPU time over ", cores)
)

set.seed(1)
x <- correlated_columns(bench_option("rows", 2e4), 20)

for (name in classic_glms[vapply(sub(" ", "-", classic_glms), bench_selected, NA)]) {
  data <- classic_workload(name, x)
  fit <- function() {
    fit_glm(y ~ ., data, classic_family(name), seed = 1, refresh = 0, device = cpu(cores))
  }
  bench_section(name, c(nrow(data), length(x)))
  fit() # loads the package's functions, which compiling does for Stan
  scores <- replicate(3, score_clbayes(fit), simplify = FALSE)
  ours <- scores[[order(vapply(scores, function(score) score$seconds, 0))[[2]]]]
  print_score("clbayes", ours)
  draws <- as.array(ours$value)
  theirs <- score_cmdstan(program, data, match(name, classic_glms), dimnames(draws)[[3]])
  report_ratio(ours, theirs, "CmdStan", 20, 100)
  difference <- clbayes:::draw_differences(theirs$draws, draws)[[1]]
  cat(difference$note, "\n")
  bench_report("largest difference of the posteriors, over its limit", difference$excess, "", 1)
}
