# Scores of whole fits, for clbayes and its peers. Each draws 4 chains of 1000 after its warm-up,
# and gives a list with `seconds` and `ess`: the lowest effective sample size, bulk or tail, of the
# population-level parameters and the groups' variances.

#' Fits with clbayes, with the driver started and no data on the device
#' @param fit A function of no arguments that returns the fit.
#' @returns A score, with `rhat`, the memory's peak `bytes` and the fit as `value`.
score_clbayes <- function(fit) {
  clbayes::clear_cache(disk = FALSE)
  run <- bench_with_memory(fit)
  statistics <- run$value$statistics
  statistics <- statistics[!startsWith(rownames(statistics), "b["), , drop = FALSE]
  c(run, ess = min(statistics[, c("ess_bulk", "ess_tail")]), rhat = max(statistics[, "rhat"]))
}

#' @param fit A function of no arguments that returns a fit of rstanarm's.
score_rstanarm <- function(fit) {
  run <- bench_once(fit)
  draws <- as.array(run$value)
  draws <- draws[, , !startsWith(dimnames(draws)[[3]], "b["), drop = FALSE]
  ess <- c(apply(draws, 3, rstan::ess_bulk), apply(draws, 3, rstan::ess_tail))
  c(run, ess = min(ess))
}

python <- function() Sys.getenv("PYTHON", "python3")

#' Whether Python has these modules. They are only looked for, as an import can take seconds.
#' @param ... Strings.
has_modules <- function(...) {
  code <- "import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, sys.argv[1:])))"
  nzchar(Sys.which(python())) &&
    system2(python(), c("-c", shQuote(c(code, ...))), stdout = FALSE, stderr = FALSE) == 0
}

has_numpyro <- function() has_modules("numpyro")

#' The times of cuBLAS, cuSOLVER and OpenBLAS, through PyTorch and SciPy
#' @param sizes Whole numbers.
#' @returns A data frame of `library`, `work`, `size` and `milliseconds`, or NULL.
algebra_peer_times <- function(sizes) {
  if (!bench_peer("torch", has_modules("scipy", "torch"))) {
    return(NULL)
  }
  script <- system.file("bench", "algebra_peer.py", package = "clbayes")
  utils::read.csv(text = system2(python(), c(shQuote(script), sizes), stdout = TRUE))
}

#' Runs NumPyro's NUTS on a logistic regression
#' @param data A data frame: `y`, numeric predictors, and a factor for each varying intercept.
#' @param dense A flag: whether to adapt a dense metric.
#' @param limit A number of seconds.
#' @returns A score, or NULL if it failed or did not finish in time.
score_numpyro <- function(data, dense, limit = 480) {
  path <- tempfile("columns")
  on.exit(unlink(path))
  groups <- vapply(data, is.factor, NA)
  connection <- file(path, "wb")
  for (column in c(data["y"], data[!groups & names(data) != "y"], data[groups])) {
    writeBin(as.double(column), connection)
  }
  close(connection)
  script <- system.file("bench", "numpyro_peer.py", package = "clbayes")
  arguments <- c(shQuote(c(script, path)), nrow(data), sum(groups), if (dense) "--dense")
  output <- suppressWarnings(system2(python(), arguments, stdout = TRUE, timeout = limit))
  status <- attr(output, "status")
  if (!is.null(status)) {
    cat("NumPyro", if (status == 124) paste("did not finish in", limit, "s.\n") else "failed.\n")
    return(NULL)
  }
  fields <- strsplit(output[[length(output)]], " ", fixed = TRUE)[[1]]
  cat("NumPyro ran on its", fields[[3]], "back end.\n")
  list(seconds = as.numeric(fields[[1]]), ess = as.numeric(fields[[2]]))
}

#' Reports a score, and prints where clbayes's time went
#' @param name A string: who or what made the fit. It starts each figure's name.
#' @param score A score.
print_score <- function(name, score) {
  bench_report(paste0(name, ": time"), score$seconds, "s")
  bench_report(paste0(name, ": lowest ESS"), score$ess, "")
  run <- if (inherits(score$value, "clbayes_fit")) score$value$run
  if (!is.null(run)) {
    stages <- run$seconds[names(run$seconds) != "total"]
    stages <- c(stages, R = score$seconds - sum(stages))
    cat("  seconds:", paste(names(stages), signif(stages, 3), collapse = ", "), "\n")
    cat("  passes: ", paste(names(run$passes), run$passes, collapse = ", "), "\n")
  }
}

#' Reports a peer's score, and clbayes's effective draws per second as a multiple of it
#' @param ours,theirs Scores; `theirs` may be NULL.
#' @param peer A string.
#' @param must,aim Numbers.
report_ratio <- function(ours, theirs, peer, must, aim) {
  if (is.null(theirs)) {
    return(invisible())
  }
  print_score(peer, theirs)
  ratio <- score_ratio(ours, theirs)
  label <- paste("ESS/s against", peer)
  bench_report(label, ratio, "times", must, aim, "higher")
}

score_ratio <- function(ours, theirs) (ours$ess / ours$seconds) / (theirs$ess / theirs$seconds)
