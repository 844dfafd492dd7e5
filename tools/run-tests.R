# Rscript tools/run-tests.R [FILTER]
# Runs the test files whose names match FILTER against the installed package. With the variable
# CLBAYES_REQUIRE_OPENCL=true, it is a failure that tests had no OpenCL device to run on.
# CLBAYES_OTHER_PACKAGES=true runs only the tests that name another package, and none may lack one.
Sys.setenv(NOT_CRAN = "true")
filter <- commandArgs(TRUE)[1]
only_others <- Sys.getenv("CLBAYES_OTHER_PACKAGES") == "true"
env <- NULL
if (only_others) {
  declared <- read.dcf("DESCRIPTION", c("Imports", "Suggests"))
  declared <- sub(" .*", "", trimws(unlist(strsplit(declared, ",", fixed = TRUE))))
  base <- rownames(installed.packages(priority = "base"))
  others <- paste(setdiff(declared, c(base, "callr", "cli", "testthat", "withr")), collapse = "|")
  names_other <- function(code) any(grepl(sprintf("\\b(%1$s)::|\"(%1$s)\"", others), code))
  if (is.na(filter)) {
    files <- list.files("tests/testthat", "^test-", full.names = TRUE)
    has_test <- function(code) "test_that" %in% all.names(code) && names_other(deparse(code))
    files <- basename(Filter(function(file) any(vapply(parse(file), has_test, NA)), files))
    filter <- sprintf("^(%s)$", paste(gsub("^test-|\\.R$", "", files), collapse = "|"))
  }
  env <- testthat::test_env("clbayes")
  env$test_that <- function(desc, code) {
    code <- substitute(code)
    if (names_other(deparse(code))) eval.parent(as.call(list(testthat::test_that, desc, code)))
  }
}
results <- testthat::test_dir(
  "tests/testthat",
  env = env,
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

reasons <- unlist(lapply(results[skipped], function(test) lapply(test$results, conditionMessage)))
lacks_package <- any(grepl("Reason: .*([Ii]nstalled|cannot be loaded)", reasons))
if (only_others && lacks_package) {
  cat("Tests were skipped for want of a package, which counts as a failure here.\n")
  failures <- failures + 1
}
if (Sys.getenv("CLBAYES_REQUIRE_OPENCL") == "true") {
  helpers <- new.env(parent = asNamespace("clbayes"))
  sys.source("tests/testthat/helper-devices.R", helpers)
  if (is.null(helpers$find_test_opencl()) || any(grepl("no OpenCL", reasons, fixed = TRUE))) {
    cat("OpenCL tests were skipped, which counts as a failure here.\n")
    failures <- failures + 1
  }
}
if (any(skipped)) cat("Skipped:", sum(skipped), "\n")
cat(sprintf("%d passed, %d failed\n", passed, failures))
quit(status = as.integer(failures > 0 || passed == 0))
