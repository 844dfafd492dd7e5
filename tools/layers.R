# Rscript tools/layers.R: holds the includes of the C code to the table in docs/architecture.md, and
# checks that no two types share a name.

# For each folder, those that it may include. A folder of kernels counts as its namesake in src.
read_layers <- function(path) {
  rows <- strsplit(grep("^\\| `(src|inst/kernels)/", readLines(path), value = TRUE), " *\\| *")
  quoted <- function(cell) gsub("`", "", regmatches(cell, gregexpr("`[^`]+`", cell))[[1]])
  names <- vapply(rows, function(cells) sub("/$", "", short_path(quoted(cells[2]))), "")
  allowed <- Map(function(name, cells) {
    if (cells[4] == "all") names else c(name, quoted(cells[4]), if (name != "math") "base", "math")
  }, names, rows)
  stats::setNames(allowed, names)
}

short_path <- function(path) sub("^(src|(inst/)?kernels)/", "", path)

# The deepest folder of the table that holds a path.
layer_of <- function(path, layers) {
  holders <- names(layers)[startsWith(short_path(path), paste0(names(layers), "/"))]
  holders[which.max(nchar(holders))][1]
}

forbidden_includes <- function(file, layers) {
  own <- layer_of(file, layers)
  if (is.na(own)) {
    return(paste(file, "is in a folder"))
  }
  lines <- grep("^ *# *include \"", readLines(file), value = TRUE)
  headers <- sub("^[^\"]*\"([^\"]*)\".*$", "\\1", lines)
  allowed <- vapply(headers, layer_of, "", layers) %in% layers[[own]]
  sprintf("%s includes %s", file, headers[!allowed])
}

defined_types <- function(file) {
  lines <- sub(" */\\*.*", "", readLines(file))
  lines <- lines[!grepl("^typedef struct (\\w+) \\1;", lines)]
  forms <- c(
    "^\\} (\\w+);$", "^struct (\\w+) \\{", "^typedef .*[ *](\\w+);$",
    "^typedef [^(]*\\(\\*(\\w+)\\).*"
  )
  unique(unlist(lapply(forms, function(form) sub(form, "\\1", grep(form, lines, value = TRUE)))))
}

folders <- c(list.dirs("src", recursive = FALSE), "inst/kernels")
files <- list.files(folders, "\\.(c|h|cl|def)$", recursive = TRUE, full.names = TRUE)
found <- unlist(lapply(files, forbidden_includes, read_layers("docs/architecture.md")))

# Each build takes one of several definitions of these: by its numbers, or by its form of kernel.
variants <- c("real", "clb_mask", "chain_inputs", "product_state")
types <- lapply(files, defined_types)
owners <- split(rep(files, lengths(types)), unlist(types))
shared <- owners[lengths(owners) > 1 & !names(owners) %in% variants]

lints <- c(
  sprintf("%s, which docs/architecture.md does not allow.", found),
  sprintf("Several types are named %s: in %s.", names(shared), vapply(shared, toString, ""))
)
writeLines(lints)
quit(status = as.integer(length(lints) > 0))
