# Rscript tools/run-tests.R [FILTER]
# Runs the test files whose names match FILTER against the installed package. With the variable
# CLBAYES_REQUIRE_OPENCL=true, it is a failure that tests had no OpenCL device to run on.
Sys.setenv(NOT_CRAN = "true")
filter <- commandArgs(TRUE)[1]
results <- testthat::test_dir(
  "tests/testthat",
  filter = if (!is.na(filter)) filter, perl = TRUE,
  package = "clbayes", load_package = "installed",
  reporter = testthat::SummaryReporter$new(show_praise = FALSE, omit_dots = TRUE),
  stop_on_failure = FALSE
)

has_outcome <- function(test, outcomes) {
  any(vapply(test$results, inherits, NA, paste0("expectation_", outcomes)))
}
failed <- vapply(results, has_outcome, NA, c("failure", "error"))
skipped <- vapply(results, has_outcome, NA, "skip") & !failed
passed <- sum(!failed & !skipped)
failures <- sum(failed)

seconds <- tapply(
  vapply(results, function(test) sum(test$real, na.rm = TRUE), 0),
  vapply(results, function(test) test$file, ""), sum
)
slowest <- utils::head(sort(seconds, decreasing = TRUE), 5)
cat("Slowest files:", toString(sprintf("%s %.0f s", names(slowest), slowest)), "\n")

if (Sys.getenv("CLBAYES_REQUIRE_OPENCL") == "true") {
  helpers <- new.env(parent = asNamespace("clbayes"))
  sys.source("tests/testthat/helper-devices.R", helpers)
  reasons <- unlist(lapply(results[skipped], function(test) lapply(test$results, conditionMessage)))
  if (is.null(helpers$find_test_opencl()) || any(grepl("no OpenCL", reasons, fixed = TRUE))) {
    cat("OpenCL tests were skipped, which counts as a failure here.\n")
    failures <- failures + 1
  }
}
if (any(skipped)) cat("Skipped:", sum(skipped), "\n")
cat(sprintf("%d passed, %d failed\n", passed, failures))
quit(status = as.integer(failures > 0 || passed == 0))
