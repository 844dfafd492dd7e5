# Rscript tools/dependencies.R ACTION PURPOSE
# Finds the R packages that "demo", "test", "current", "lint" or "ci" needs. The action "debian"
# prints the Debian names of those that are absent, and "install" takes them from CRAN into the
# first library. "conda" prints the conda-forge names of all.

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
  current = setdiff(declared("Suggests"), c("knitr", "rmarkdown")),
  lint = c("testthat", "lintr"),
  ci = c("testthat", "lintr", "roxygen2", "pkgload", "pkgdown", "remotes")
))
optional <- switch(purpose,
  test = used_in_tests(declared("Suggests")),
  ci = declared("Suggests")
)
# Debian's builds do not suit an R that was installed in another way.
is_debians <- R.home() == "/usr/lib/R"

print_debian_names <- function(wanted) {
  if ("reformulas" %in% wanted) wanted <- c(wanted, "rbibutils", "Rdpack") # slow to compile
  if (is_debians) cat(sprintf("r-cran-%s", tolower(wanted)))
}

part_of_r <- rownames(installed.packages(priority = "base"))

# conda-forge has no tidybayes for R 4.5, but has those of its imports that are slow to compile.
print_conda_names <- function(wanted) {
  wanted <- c(setdiff(wanted, c(part_of_r, "tidybayes")), "ggdist", "tidyr")
  cat(sprintf("r-%s", sort(tolower(wanted), method = "radix")))
}

install_from_cran <- function(wanted) {
  repositories <- getOption("repos")
  repositories[repositories == "@CRAN@"] <- "https://cloud.r-project.org"
  message("Installing from CRAN: ", toString(wanted))
  install.packages(wanted, lib = .libPaths()[1], repos = repositories, quiet = TRUE)
}

if (getRversion() < "4.2") {
  stop("clbayes needs R 4.2 or later: get it from https://www.r-project.org.", call. = FALSE)
}
if (action == "debian") {
  print_debian_names(absent(union(required, optional)))
} else if (action == "conda") {
  print_conda_names(required)
} else {
  # CRAN's newest suggested packages replace many of Debian's, which takes long and breaks others.
  takes_optional <- !is_debians || Sys.getenv("CLBAYES_ALL_SUGGESTS") == "true"
  wanted <- absent(union(required, if (takes_optional) optional))
  if (length(wanted) > 0) install_from_cran(wanted)
  if (length(absent(required)) > 0) {
    stop("These R packages could not be installed: ", toString(absent(required)), call. = FALSE)
  }
  if (length(absent(optional)) > 0) {
    message("Tests that need these packages will be skipped: ", toString(absent(optional)))
  }
}
