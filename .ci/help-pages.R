# Checks that pkgdown's index lists every help topic, and that every export has an example. Then
# runs the examples that start a driver, which R CMD check leaves out.
pkgdown::check_pkgdown()

pages <- tools::Rd_db("clbayes")
section <- function(page, tag) page[vapply(page, attr, "", "Rd_tag") == tag]
with_examples <- Filter(function(page) length(section(page, "\\examples")) > 0, pages)
covered <- unlist(lapply(with_examples, section, "\\alias"))
# Other packages' generics have their own pages. An S4 method's alias reads "chol,x-method".
covered <- c(sub(",.*", "", covered), unlist(section(pages$reexports.Rd, "\\alias")))
exports <- grep("^\\.__", getNamespaceExports("clbayes"), value = TRUE, invert = TRUE)
lacking <- setdiff(exports, covered)
if (length(lacking) > 0) stop("These exports have no example: ", toString(lacking))

library(clbayes)
for (name in names(with_examples)) {
  script <- tempfile()
  tools::Rd2ex(with_examples[[name]], script)
  if (!any(grepl("interactive()", readLines(script), fixed = TRUE))) next
  as_if_interactive <- list2env(list(interactive = function() TRUE))
  printed <- capture.output(source(script, local = as_if_interactive))
  if (length(printed) == 0) stop("The example of ", name, " did not run.")
  cat("Ran the example of", name, "\n")
}
