# Rscript tools/docs.R: fails on a link, path, help topic or name in the contributors' pages that
# does not exist, on an installed page that sends users to docs/, and on a condition class, option
# or variable that the manual lacks.
files <- system2("git", c("ls-files", "--cached", "--others", "--exclude-standard"), stdout = TRUE)
files <- files[file.exists(files)]
files_like <- function(pattern) grep(pattern, files, value = TRUE)
read_text <- function(paths) as.character(unlist(lapply(paths, readLines, encoding = "UTF-8")))
matches <- function(pattern, text) {
  unique(as.character(unlist(regmatches(text, gregexpr(pattern, text, perl = TRUE)))))
}

pages <- files_like("\\.md$")
pages <- pages[!startsWith(pages, "tests/")]
sources <- files_like("\\.(R|c|h|cl|def|sh)$|^(tools|\\.ci)/|^configure")
manual <- read_text(files_like("^man/.*\\.Rd$"))
topics <- matches("(?<=^\\\\alias\\{)[^}]+", manual)
words <- matches("\\w+", c(read_text(sources), manual))

without_code_blocks <- function(lines) lines[cumsum(startsWith(lines, "```")) %% 2 == 0]

anchors <- function(page) {
  titles <- matches("(?<=# ).*", grep("^#+ ", without_code_blocks(read_text(page)), value = TRUE))
  gsub(" ", "-", gsub("[^[:alnum:]_ -]", "", tolower(titles)))
}

link_is_alive <- function(link, page) {
  parts <- strsplit(link, "#", fixed = TRUE)[[1]]
  path <- if (nzchar(parts[1])) file.path(dirname(page), parts[1]) else page
  file.exists(path) && (length(parts) == 1 || parts[2] %in% anchors(path))
}

# "a.{c,h}" gives "a.c" and "a.h".
expand_braces <- function(path) {
  parts <- regmatches(path, regexec("^(.*?)\\{([^}]*)\\}(.*)$", path))[[1]]
  if (length(parts) == 0) {
    return(path)
  }
  unlist(lapply(paste0(parts[2], strsplit(parts[3], ",")[[1]], parts[4]), expand_braces))
}

# A path may hold "*", and may leave out the folders above it.
path_is_alive <- function(path) {
  pattern <- gsub("*", "[^/]*", gsub(".", "\\.", sub("/$", "", path), fixed = TRUE), fixed = TRUE)
  any(grepl(sprintf("(^|/)%s(/|$)", pattern), files))
}

# Capitals mark a part for the reader to fill in, as in "NAME.h" and "KEY_lpdf()".
is_pattern <- function(text) grepl("[A-Z]{3}", text) & !grepl("^(CLB|CLBAYES)_[A-Z0-9_]+$", text)

dead_references <- function(page) {
  text <- without_code_blocks(read_text(page))
  links <- matches("(?<=\\]\\()(?!https?:)[^)]+", text)
  code <- gsub("`", "", matches("`[^`]+`", text))
  code <- code[!is_pattern(code)]
  folders <- "^(src|inst|R|tests|tools|docs|man|vignettes|\\.ci)/\\S*$"
  paths <- grep(paste0(folders, "|^[\\w/{},*-]+\\.([ch]|cl|def|R|Rmd|md|\\{.*\\})$"), code,
    value = TRUE, perl = TRUE
  )
  paths <- as.character(unlist(lapply(paths, expand_braces)))
  names <- matches("^((clb|ffi|CLB|CLBAYES)_\\w+$|[a-z0-9]+_\\w+(?=\\(\\)$))", code)
  dead <- c(
    links[!vapply(links, link_is_alive, NA, page)], paths[!vapply(paths, path_is_alive, NA)],
    setdiff(matches("(?<=^\\?)\\S+$", code), topics), if (page != "NEWS.md") setdiff(names, words)
  )
  sprintf("%s: there is no %s.", page, dead)
}

dead_citations <- function(file) {
  text <- read_text(file)
  vignettes <- sprintf("vignettes/%s.Rmd", matches("(?<=vignette\\(\")[a-z-]+", text))
  cited <- c(matches("\\bdocs/[\\w/-]+\\.md", text), vignettes)
  sprintf("%s: there is no %s.", file, setdiff(cited, files))
}

# Of code, users see only the strings.
cites_docs <- function(file) {
  text <- read_text(file)
  if (file %in% sources) text <- matches("\"[^\"]*\"", text[!grepl("^ *(#|/?\\*)", text)])
  any(grepl("\\bdocs/|`docs`", text))
}

# The classes that calls of abort(), warn() and inform() spell out.
condition_kinds <- function(code) {
  if (!is.call(code) && !is.expression(code)) {
    return(NULL)
  }
  signals <- is.call(code) && deparse(code[[1]])[1] %in% c("abort", "abort_plain", "warn", "inform")
  own <- if (signals && length(code) > 2 && is.character(code[[3]])) code[[3]]
  c(own, unlist(lapply(as.list(code), condition_kinds)))
}

r_files <- files_like("^R/")
promised <- c(
  paste0("clbayes_", unique(unlist(lapply(lapply(r_files, parse), condition_kinds)))),
  matches("(?<=getOption\\(\")clbayes\\.\\w+|(?<=getenv\\(\")CLBAYES_\\w+", read_text(r_files))
)
installed <- files_like("^(man|vignettes|R|src|inst)/.*\\.(Rd|Rmd|R|c|h)$|^NEWS\\.md$")

lints <- c(
  unlist(lapply(pages, dead_references)),
  unlist(lapply(c(pages, sources, files_like("\\.(Rd|Rmd)$")), dead_citations)),
  sprintf("%s cites docs/, which is not installed.", Filter(cites_docs, installed)),
  sprintf("No help page has %s.", setdiff(promised, matches("clbayes\\.\\w+|\\w+", manual)))
)
writeLines(unique(lints))
quit(status = as.integer(length(lints) > 0))
