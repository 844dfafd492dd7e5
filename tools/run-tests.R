# Rscript tools/run-tests.R [FILTER]
# Runs the test files whose names match FILTER against the installed package. docs/testing.md lists
# the variables that steer it.
Sys.setenv(NOT_CRAN = "true")
is_set <- function(variable) Sys.getenv(variable) == "true"
only_others <- is_set("CLBAYES_OTHER_PACKAGES")

# The imported and suggested packages on which the tests do not themselves rest.
declared <- read.dcf("DESCRIPTION", c("Imports", "Suggests"))
declared <- sub(" .*", "", trimws(unlist(strsplit(declared, ",", fixed = TRUE))))
base <- rownames(installed.packages(.Library, priority = "base"))
others <- paste(setdiff(declared, c(base, "callr", "cli", "testthat", "withr")), collapse = "|")
names_other <- function(code) any(grepl(sprintf("\\b(%1$s)::|\"(%1$s)\"", others), deparse(code)))

matching <- function(files) sprintf("^(%s)$", paste(files, collapse = "|"))

#' The names of the files to run, in alphabetical order and without "test-" and ".R"
#' @param filter A regular expression, or `NA`.
choose_files <- function(filter) {
  paths <- list.files("tests/testthat", "^test-.*\\.R$", full.names = TRUE)
  if (only_others && is.na(filter)) {
    has_test <- function(code) "test_that" %in% all.names(code) && names_other(code)
    paths <- Filter(function(path) any(vapply(parse(path), has_test, NA)), paths)
  }
  names <- gsub("^test-|\\.R$", "", basename(paths))
  if (is.na(filter)) names else grep(filter, names, perl = TRUE, value = TRUE)
}

#' Run some files in this process
#' @param files A result of `choose_files()`.
#' @param report Where the reporter writes: a path or a connection.
#' @returns A data frame with a row for each test.
run_files <- function(files, report = stdout()) {
  env <- testthat::test_env("clbayes")
  if (only_others) {
    env$test_that <- function(desc, code) {
      code <- substitute(code)
      if (names_other(code)) eval.parent(as.call(list(testthat::test_that, desc, code)))
    }
  }
  results <- testthat::test_dir(
    "tests/testthat",
    env = env, filter = matching(files), package = "clbayes", load_package = "installed",
    stop_on_failure = FALSE,
    reporter = testthat::SummaryReporter$new(show_praise = FALSE, omit_dots = TRUE, file = report)
  )
  do.call(rbind, lapply(results, function(test) {
    of_kind <- function(kinds) Filter(function(x) inherits(x, kinds), test$results)
    data.frame(
      file = test$file, seconds = sum(test$real, na.rm = TRUE),
      failed = length(of_kind(c("expectation_failure", "expectation_error"))) > 0,
      skip = toString(lapply(of_kind("expectation_skip"), conditionMessage))
    )
  }))
}

failure_row <- function(file, reason) {
  cat(reason, "\n", sep = "")
  data.frame(file, seconds = 0, failed = TRUE, skip = "")
}

#' Run each file that no other process has taken, and save its rows
#' @inheritParams run_files
#' @param folder A path that the processes share.
work <- function(files, folder) {
  rejected <- function() clbayes::device_counters()[["programs_rejected"]]
  for (file in files) {
    own <- file.path(folder, file)
    if (!dir.create(own, showWarnings = FALSE)) next
    before <- rejected()
    rows <- run_files(file, file.path(own, "report"))
    # test-trials.R asserts this only for the files that ran before it in its own process.
    if (rejected() > before) {
      rows <- rbind(rows, failure_row(file, paste("A program needed a safer build in", file)))
    }
    lines <- readLines(file.path(own, "report"))
    cat(paste0(lines[nzchar(lines) & !grepl("^\\S+ DONE ", lines)], "\n", collapse = ""))
    saveRDS(rows, file.path(own, "rows"))
  }
}

#' As `run_files()`, but each of several new processes takes the next file that is left
#' @inheritParams run_files
#' @param processes A whole number.
share_files <- function(files, processes) {
  folder <- tempfile()
  dir.create(folder)
  # Each core has a process, from which OpenBLAS's spinning threads would take time.
  Sys.setenv(OPENBLAS_NUM_THREADS = 1)
  words <- c(file.path(R.home("bin"), "Rscript"), "tools/run-tests.R", matching(files), folder)
  workers <- lapply(rep(paste(shQuote(words), collapse = " "), processes), pipe, "w")
  for (worker in workers) close(worker)
  do.call(rbind, lapply(files, function(file) {
    path <- file.path(folder, file, "rows")
    if (file.exists(path)) readRDS(path) else failure_row(file, paste("R did not finish", file))
  }))
}

#' The number of rules on skipped tests that a run broke
#' @param reasons A character vector.
count_forbidden_skips <- function(reasons) {
  lacks_package <- only_others && any(grepl("Reason: .*([Ii]nstalled|cannot be loaded)", reasons))
  if (lacks_package) cat("Tests were skipped for want of a package, which is a failure here.\n")
  helpers <- new.env(parent = asNamespace("clbayes"))
  sys.source("tests/testthat/helper-devices.R", helpers)
  lacks_opencl <- is_set("CLBAYES_REQUIRE_OPENCL") &&
    (is.null(helpers$find_test_opencl()) || any(grepl("no OpenCL", reasons, fixed = TRUE)))
  if (lacks_opencl) cat("OpenCL tests were skipped, which is a failure here.\n")
  lacks_package + lacks_opencl
}

arguments <- commandArgs(TRUE)
files <- choose_files(arguments[1])
if (length(files) == 0) stop("No test file's name matches ", arguments[1], call. = FALSE)
if (length(arguments) == 2) {
  work(files, arguments[2])
  quit()
}

processes <- min(as.integer(Sys.getenv("CLBAYES_TEST_PROCESSES", "1")), length(files))
tests <- if (processes > 1) share_files(files, processes) else run_files(files)
slowest <- utils::head(sort(tapply(tests$seconds, tests$file, sum), decreasing = TRUE), 8)
cat("Slowest files:", toString(sprintf("%s %.0f s", names(slowest), slowest)), "\n")
skipped <- nzchar(tests$skip) & !tests$failed
passed <- sum(!tests$failed & !skipped)
failures <- sum(tests$failed) + count_forbidden_skips(tests$skip[skipped])
if (any(skipped)) cat("Skipped:", sum(skipped), "\n")
cat(sprintf("%d passed, %d failed\n", passed, failures))
quit(status = as.integer(failures > 0 || passed == 0))
