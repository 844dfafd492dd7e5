# Rscript .ci/document.R FOLDER: regenerates NAMESPACE and man in a copy of the package whose src
# holds the built library.
load_built <- function(path) {
  pkgload::load_all(path, compile = FALSE, helpers = FALSE, quiet = TRUE)$env
}
roxygen2::roxygenise(commandArgs(TRUE)[1], load_code = load_built)
