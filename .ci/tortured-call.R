# CI adds this file to a copy of the package. The collector then runs at every allocation inside
# the first calls of each entry point, but not in the R code between them, which would take hours.
entry_calls <- new.env()

.Call <- function(entry, ...) {
  list(...)
  call_entry <- base::.Call
  entry_calls[[entry$name]] <- (entry_calls[[entry$name]] %||% 0) + 1
  on.exit(gctorture(FALSE))
  gctorture(entry_calls[[entry$name]] <= 3)
  call_entry(entry, ...)
}
