# brms and rstanarm export some of this package's names with other meanings or further arguments.
# When clbayes is attached after them, a call that only they can answer is handed on.

#' The attached packages that export a name, first the one that a user's call finds
#'
#' @param name A string.
#' @returns A character vector.
#' @noRd
attached_owners <- function(name) {
  places <- utils::find(name)
  packages <- sub("^package:", "", places[startsWith(places, "package:")])
  Filter(function(package) package != "base" && name %in% getNamespaceExports(package), packages)
}

#' Would a user's call of `name` reach `package`, were it not for clbayes?
#'
#' @param name,package Strings.
#' @param call The call of this package's function.
#' @returns A flag, which is `FALSE` for a call written with `clbayes::`.
#' @noRd
masks <- function(name, package, call) {
  !is_call_to(call[[1]], "::") && identical(attached_owners(name)[1:2], c("clbayes", package))
}

#' Make a call again, with another package's function of the same name
#'
#' @inheritParams masks
#' @param env The caller's environment.
#' @noRd
hand_on <- function(name, package, call, env) {
  call[[1]] <- call("::", as.name(package), as.name(name))
  eval(call, env)
}

#' Does a call of `exponential()` look like one of brms's family, with a link or no argument?
#'
#' @param call A call.
#' @noRd
is_family_call <- function(call) {
  length(call) == 1 || "link" %in% names(call) || is.character(link_name(call[[2]], call[[2]]))
}
