# Runs comparison.R, and builds the vignette "GPU against CPU" on the figures in a folder.
#
#   Rscript report.R [--folder=clbayes-figures] [--no-run] [options of comparison.R]
#
# It can also be sourced from R. --no-run only builds the page.
local({
  source(system.file("bench", "helpers.R", package = "clbayes"), local = TRUE)
  folder <- bench_option("folder", "clbayes-figures")
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  folder <- normalizePath(folder, mustWork = TRUE)
  figures <- file.path(folder, "comparison.csv")

  if (!"--no-run" %in% commandArgs(TRUE)) {
    script <- system.file("bench", "comparison.R", package = "clbayes")
    options <- grep("^--folder=", commandArgs(TRUE), value = TRUE, invert = TRUE)
    arguments <- shQuote(c(script, options, paste0("--out=", figures)))
    if (system2(file.path(R.home("bin"), "Rscript"), arguments) != 0) {
      stop("The comparison failed. Its message is above.", call. = FALSE)
    }
  }
  if (!file.exists(figures)) stop(figures, " is missing. Leave out --no-run.", call. = FALSE)

  places <- c(system.file("doc", package = "clbayes"), "vignettes")
  page <- Find(file.exists, file.path(Filter(nzchar, places), "gpu-against-cpu.Rmd"))
  if (is.null(page) || !requireNamespace("rmarkdown", quietly = TRUE)) {
    stop(
      "The figures are in ", folder, ", but the page needs rmarkdown, and clbayes installed with ",
      "its vignettes, or its source as the working folder. Then run this again with --no-run.",
      call. = FALSE
    )
  }
  # The page is built beside its source, and the library may be read-only.
  file.copy(page, folder, overwrite = TRUE, copy.mode = FALSE)
  page <- file.path(folder, basename(page))
  message("Wrote ", rmarkdown::render(page, params = list(results = folder), quiet = TRUE))
})
