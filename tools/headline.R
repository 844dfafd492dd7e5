# Rscript tools/headline.R [--check]: writes the README's table of speeds from inst/bench/results.
# With --check it only fails if the table is out of date.
bench <- new.env()
for (file in c("helpers.R", "tables.R")) source(file.path("inst", "bench", file), bench)
runs <- bench$read_runs(file.path("inst", "bench", "results"))

#' @param run,measure Strings.
#' @param ... Values that other columns must have.
#' @returns A double vector, not empty.
figure <- function(run, measure, ...) {
  rows <- merge(runs[[run]], data.frame(measure = measure, ...))
  if (nrow(rows) == 0) stop("The run ", run, " has no such figure: ", toString(c(measure, ...)))
  rows$value
}

span <- function(values) paste(unique(bench$readable(range(values))), collapse = " to ")
seconds <- function(...) paste(span(signif(figure(...), 2)), "s")
times <- function(...) paste0(span(figure(...)), "×")

beside_rstanarm <- function(size) {
  c(
    paste("logistic,", bench$readable_size(size)), "2 CPU cores",
    seconds("fits-cpu", "clbayes: time", size = size),
    paste(times("fits-cpu", "ESS/s against rstanarm", size = size), "rstanarm")
  )
}

gpu <- attr(runs$fits, "facts")[["device"]]
ratios <- bench$figures_like(runs["fits"], "^ESS/s against NumPyro", gpu)
peers <- sub("^ESS/s against ", "", ratios$measure)
rows <- list(
  c("model", "hardware", "clbayes", "against"),
  c(
    "logistic, 1,000,000 × 100", "H100", seconds("fits", "clbayes: time", device = gpu),
    paste0(bench$readable(signif(ratios$value, 3)), "× ", peers, collapse = "; ")
  ),
  c(
    "logistic, 1,000,000 rows, 60,000 crossed effects", "H100",
    seconds("multilevel", "whole call", work = "crossed"), ""
  ),
  c(
    "six classic GLMs, 20,000 × 20", "2 CPU cores", seconds("cmdstan", "clbayes: time"),
    paste(times("cmdstan", "ESS/s against CmdStan"), "CmdStan")
  ),
  beside_rstanarm("20000 x 50"),
  beside_rstanarm("1000 x 10")
)
table <- vapply(rows, function(row) paste0("| ", paste(row, collapse = " | "), " |"), "")
table <- append(table, "|---|---|---|---|", 1)

readme <- readLines("README.md", encoding = "UTF-8")
first <- match(table[1], readme)
after <- which(!nzchar(readme) & seq_along(readme) > first)[1]
updated <- c(readme[seq_len(first - 1)], table, readme[after:length(readme)])
if (!"--check" %in% commandArgs(TRUE)) {
  writeLines(updated, "README.md", useBytes = TRUE)
} else if (!identical(lapply(updated, charToRaw), lapply(readme, charToRaw))) {
  stop("The README's speeds differ from the data. Run `Rscript tools/headline.R`.", call. = FALSE)
}
