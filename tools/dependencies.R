# Rscript tools/dependencies.R ACTION PURPOSE
# Finds the R packages that "demo", "test" or "lint" lacks. The action "debian" prints their Debian
# names, and "install" takes them from CRAN into the first library.

declared <- function(field) {
  entries <- strsplit(read.dcf("DESCRIPTION", field), ",", fixed = TRUE)[[1]]
  trimws(sub("\\(.*", "", entries))
}

used_in_tests <- function(packages) {
  files <- list.files("tests", "\\.R$", recursive = TRUE, full.names = TRUE)
  code <- unlist(lapply(files, readLines))
  is_used <- function(package) {
    forms <- sprintf(c("%s::", "installed(\"%s\"", "library(%s"), package)
    any(vapply(forms, function(form) any(grepl(form, code, fixed = TRUE)), NA))
  }
  Filter(is_used, packages)
}

absent <- function(packages) Filter(function(name) !nzchar(system.file(package = name)), packages)

action <- commandArgs(TRUE)[1]
purpose <- commandArgs(TRUE)[2]
required <- c(declared("Imports"), switch(purpose,
  demo = NULL,
  test = c("testthat", "callr", "withr"),
  lint = c("testthat", "lintr", "roxygen2", "pkgload")
))
optional <- if (purpose == "test") used_in_tests(declared("Suggests"))
wanted <- absent(union(required, optional))

if (action == "debian") {
  # Debian's builds do not suit an R that was installed in another way.
  if (length(wanted) > 0 && R.home() == "/usr/lib/R") {
    if ("reformulas" %in% wanted) wanted <- c(wanted, "rbibutils", "Rdpack") # slow to compile
    cat(paste0("r-cran-", tolower(wanted)))
  }
} else if (length(wanted) > 0) {
  repositories <- getOption("repos")
  repositories[repositories == "@CRAN@"] <- "https://cloud.r-project.org"
  message("Installing from CRAN: ", toString(wanted))
  install.packages(wanted, lib = .libPaths()[1], repos = repositories, quiet = TRUE)
  if (length(absent(required)) > 0) {
    stop("These R packages could not be installed: ", toString(absent(required)), call. = FALSE)
  }
  if (length(absent(optional)) > 0) {
    message("Tests that need these packages will be skipped: ", toString(absent(optional)))
  }
}
