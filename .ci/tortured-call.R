# CI adds this file to a copy of the package. The collector then runs at every allocation inside
# the entry points, but not in the R code between them, which would take hours.
entry_calls <- new.env()

.Call <- function(entry, ...) {
  list(...)
  entry_calls[[entry$name]] <- TRUE
  before <- gctorture(TRUE)
  on.exit(gctorture(before))
  base::.Call(entry, ...)
}
