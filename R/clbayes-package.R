#' @keywords internal
#' @useDynLib clbayes, .registration = TRUE
"_PACKAGE"

# What the package remembers within one R process.
state <- new.env(parent = emptyenv())
