# Rscript .ci/gctorture.R FOLDER: runs the tests' small jobs in a built copy of the package that
# holds tortured-call.R. An object that C left unprotected changes a result, or crashes R.
expected <- callr::r(function() {
  library(clbayes)
  source("tests/testthat/helper-jobs.R")
  jobs <- tortured_jobs()
  lapply(list(cpu(1), opencl()), function(device) lapply(jobs, function(job) job(device)))
})

invisible(compiler::enableJIT(0)) # compiling under torture takes minutes
pkgload::load_all(commandArgs(TRUE)[1], compile = FALSE, helpers = FALSE, quiet = TRUE)
source("tests/testthat/helper-jobs.R")
jobs <- tortured_jobs()
calls <- asNamespace("clbayes")$entry_calls
run <- function(device, job) {
  for (entry in ls(calls)) calls[[entry]] <- 0
  job(device)
}
for (name in names(jobs)) {
  seconds <- system.time(results <- lapply(list(cpu(1), opencl()), run, jobs[[name]]))[["elapsed"]]
  if (!identical(results, lapply(expected, `[[`, name))) stop("The results of ", name, " changed.")
  cat(sprintf("%s: %.0f s\n", name, seconds))
}
stopifnot(check_setup(opencl())$ok, nrow(device_memory()) > 0, is.null(device_wait()))
stopifnot(is.null(clear_cache(disk = FALSE)))

entries <- grep("^ffi_", ls(asNamespace("clbayes")), value = TRUE)
cat("Entry points that were not reached:", toString(setdiff(entries, ls(calls))), "\n")
