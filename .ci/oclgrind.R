# Rscript .ci/oclgrind.R PATTERN: runs the tests' small jobs whose names match on Oclgrind, which
# logs races, stray accesses and uninitialised reads.
library(clbayes)
source("tests/testthat/helper-jobs.R")
device <- opencl("Oclgrind")
jobs <- c(small_jobs(), long_jobs())
jobs[["a process's fit"]] <- NULL # hundreds of factorisations, each of which takes seconds here
chosen <- grep(commandArgs(TRUE)[1], names(jobs), perl = TRUE, value = TRUE)
stopifnot(length(chosen) > 0)
for (name in chosen) {
  seconds <- system.time(result <- jobs[[name]](device))[["elapsed"]]
  # Rounding sends two chains apart, so draws are compared only in their shape.
  compared <- if (name %in% names(fit_jobs())) dim else identity
  agreement <- all.equal(compared(result), compared(jobs[[name]](cpu(1))), tolerance = 1e-9)
  if (!isTRUE(agreement)) stop(name, " differs from the CPU's: ", toString(agreement))
  cat(sprintf("%s: %.0f s\n", name, seconds))
}
