# Rscript .ci/judge-check.R FOLDER: fails unless the R CMD check that wrote FOLDER came to its end,
# with no error, no warning and no note but those that the package cannot avoid.
folder <- commandArgs(TRUE)[1]
log <- file.path(folder, "00check.log")
finished <- any(startsWith(readLines(log), "Status: "))

# By check: all that it may say.
unavoidable <- c(
  "CRAN incoming feasibility" = "^Maintainer: [^\n]*$",
  "package dependencies" = "^Packages? suggested but not available for checking:[^:]*$"
)
findings <- tools::check_packages_in_dir_details(logs = log)
findings <- findings[findings$Status != "OK", ]
is_excused <- function(check, status, output) {
  !status %in% c("ERROR", "WARNING") && check %in% names(unavoidable) &&
    grepl(unavoidable[[check]], output)
}
excused <- as.logical(Map(is_excused, findings$Check, findings$Status, findings$Output))
writeLines(sprintf("%s: %s\n%s", findings$Status, findings$Check, findings$Output))

# CPU time, because other steps share the machine.
tests <- readLines(Sys.glob(file.path(folder, "tests", "testthat.Rout*")))
examples <- read.delim(file.path(folder, "clbayes-Ex.timings"), row.names = NULL)
seconds <- c(
  tests = sum(scan(text = tail(tests, 1), quiet = TRUE)[1:2]),
  examples = sum(examples[2:3])
)
writeLines(tail(grep("^\\[ FAIL", tests, value = TRUE), 1))
writeLines(sprintf("The %s took %.0f s of CPU time.", names(seconds), seconds))
stopifnot(finished, all(excused), seconds < 90)
