#' @seealso [fit_glm()] and `vignette("clbayes")` to start with; [devices]; [clbayes_options];
#'   [clbayes_conditions].
#' @keywords internal
#' @useDynLib clbayes, .registration = TRUE
"_PACKAGE"

# What the package remembers within one R process.
state <- new.env(parent = emptyenv())
