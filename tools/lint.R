# Rscript tools/lint.R FILE...: lintr's part of tools/lint.
files <- commandArgs(TRUE)

top_level_names <- function(path) {
  is_assignment <- function(code) is.call(code) && identical(code[[1]], as.name("<-"))
  vapply(Filter(is_assignment, as.list(parse(path))), function(code) deparse(code[[2]])[1], "")
}

# Tests and benchmarks see their helpers' names, and tests see testthat's, without importing them.
visible_names <- function(file) {
  if (startsWith(file, "tests/")) {
    helpers <- list.files("tests/testthat", "^(helper|setup).*\\.R$", full.names = TRUE)
    c(getNamespaceExports("testthat"), unlist(lapply(helpers, top_level_names)))
  } else if (startsWith(file, "inst/bench/")) {
    unlist(lapply(list.files("inst/bench", "\\.R$", full.names = TRUE), top_level_names))
  }
}

# Measuring complexity takes most of lintr's time, and five branches cannot reach the limit.
only_with_branches <- function(linter) {
  force(linter)
  branches <- c("IF", "FOR", "WHILE", "REPEAT", "AND2", "OR2", "BREAK", "NEXT")
  lintr::Linter(name = "cyclocomp_linter", function(code) {
    if (sum(code$parsed_content$token %in% branches) > 5) linter(code) else list()
  })
}

linters <- eval(str2lang(read.dcf(".lintr", "linters")), asNamespace("lintr"))
linters$cyclocomp_linter <- only_with_branches(linters$cyclocomp_linter)

lint_file <- function(file) {
  visible <- attach(NULL, name = "visible")
  on.exit(detach("visible"))
  for (name in visible_names(file)) assign(name, function(...) NULL, visible)
  vapply(lintr::lint(file, linters), function(lint) {
    place <- paste(file, lint$line_number, lint$column_number, sep = ":")
    sprintf("%s: [%s] %s", place, lint$linter, lint$message)
  }, "")
}

invisible(loadNamespace("clbayes"))
cores <- if (.Platform$OS.type == "unix" && length(files) > 8) 2 else 1
lints <- as.character(unlist(parallel::mclapply(files, lint_file, mc.cores = cores)))

# R lets a later file's definition replace an earlier one's without a word.
defined <- unlist(lapply(list.files("R", full.names = TRUE), top_level_names))
lints <- c(lints, sprintf("R: %s is defined twice.", defined[duplicated(defined)]))
writeLines(lints)
quit(status = as.integer(length(lints) > 0))
