# Rscript tools/layers.R: holds the includes of the C code to the table in docs/architecture.md.

# Includes that break the table's rule. Mend one and delete its line; add none.
exceptions <- c(
  "src/model/effects_resident.c includes opencl/glm_resident.h",
  "src/model/effects_resident.h includes opencl/effect_factor.h",
  "src/model/effects_resident_plan.c includes opencl/effect_chains.h",
  "src/model/effects_resident_plan.c includes opencl/glm_resident.h",
  "src/model/glm_design_root.c includes opencl/runtime.h",
  "src/model/gp_fit.h includes sampler/sampler.h"
)

# For each folder of C, the names of those that it may include.
read_layers <- function(path) {
  rows <- strsplit(grep("^\\| `(src|inst/kernels)/", readLines(path), value = TRUE), " *\\| *")
  quoted <- function(cell) gsub("`", "", regmatches(cell, gregexpr("`[^`]+`", cell))[[1]])
  layers <- lapply(rows, function(cells) c(basename(quoted(cells[2])), quoted(cells[4])))
  stats::setNames(layers, vapply(layers, `[`, "", 1))
}

# A header is looked for as the compiler does: beside the file, in src, and then among the kernels.
folder_of <- function(header, file) {
  places <- file.path(c(dirname(file), "src", "inst/kernels"), header)
  layer_of(normalizePath(places[file.exists(places)][1], "/", mustWork = FALSE))
}

layer_of <- function(path) sub("^.*(src|inst)/([^/]+)/.*$", "\\2", path)

forbidden_includes <- function(file, layers) {
  lines <- grep("^ *# *include \"", readLines(file), value = TRUE)
  headers <- sub("^[^\"]*\"([^\"]*)\".*$", "\\1", lines)
  allowed <- vapply(headers, folder_of, "", file) %in% layers[[layer_of(file)]]
  sprintf("%s includes %s", file, headers[!allowed])
}

folders <- c(list.dirs("src", recursive = FALSE), "inst/kernels")
files <- list.files(folders, "\\.(c|h|cl|def)$", recursive = TRUE, full.names = TRUE)
found <- unlist(lapply(files, forbidden_includes, read_layers("docs/architecture.md")))
lints <- c(
  sprintf("%s, which docs/architecture.md does not allow.", setdiff(found, exceptions)),
  sprintf("tools/layers.R: delete the exception \"%s\".", setdiff(exceptions, found))
)
writeLines(lints)
quit(status = as.integer(length(lints) > 0))
