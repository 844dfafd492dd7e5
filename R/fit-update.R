#' Refit with other arguments
#'
#' The call that made the fit is changed and evaluated again, as [stats::update()] does. If its
#' data can no longer be found, the columns that the fit kept are used. A prior of the first call
#' that no longer has anything to apply to is dropped.
#'
#' @param object A fit.
#' @param formula. A change to the formula, such as `. ~ . + x`.
#' @param ... Named arguments of the fitting function. `prior = NULL` gives a flat prior.
#' @param evaluate A flag: fit the model, rather than return the call?
#' @returns A fit, or a call.
#' @examples
#' fit <- fit_glm(mpg ~ wt, mtcars, device = cpu())
#' update(fit, . ~ . + hp, prior = normal(0, 5))
#' @export
update.clbayes_fit <- function(object, formula., ..., evaluate = TRUE) {
  call <- check_fit(object)$call
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (!all(nzchar(names(changes) %||% character(length(changes))))) {
    abort("Name each argument that {.fn update} is to change.")
  }
  if (!is.null(call[["formula"]]) && !is.null(object$model$formula)) {
    call$formula <- object$model$formula
  }
  if (!missing(formula.)) {
    # update.formula() would put it in parentheses.
    check_no_bare_bar(rev(as.list(stats::as.formula(formula.)))[[1]])
    call$formula <- bare_call(stats::update.formula(stats::formula(object), formula.))
  }
  for (pair in list(c("draws", "iter"), c("device", "opencl"))) {
    if (any(pair %in% names(changes))) call <- call[!names(call) %in% pair]
  }
  call[names(changes)] <- changes
  if (!check_flag(evaluate)) {
    return(call)
  }
  env <- refit_environment(object, call, parent.frame())
  refit <- function(call) {
    tryCatch(eval(call, env), clbayes_unused_argument = function(error) {
      inherited <- error$argument %in% setdiff(names(call), names(changes))
      if (inherited) refit(call[names(call) != error$argument]) else stop(error)
    })
  }
  refit(call)
}

#' Refuse an argument that the model has no use for, so that `update()` can drop it
#'
#' @param argument A string.
#' @inheritParams abort
#' @noRd
refuse_unused <- function(argument, message, env = parent.frame()) {
  classes <- paste0("clbayes_", c("bad_input", "unused_argument", "error"))
  stop(errorCondition(format_lines(message, env), argument = argument, class = classes))
}

#' The caller's environment, with what it no longer has supplied from the fit
#'
#' @inheritParams check_fit
#' @param call The new call.
#' @param env The caller's environment.
#' @noRd
refit_environment <- function(fit, call, env) {
  scope <- fit$model$recipe$scope
  supplied <- restore_scope(scope[!vapply(names(scope), exists, NA, envir = env)], env)
  data <- call[["data"]]
  lost <- is.name(data) && !is.list(get0(as.character(data), env))
  if (lost && identical(data, fit$call[["data"]]) && !is.null(fit$data$columns)) {
    supplied[[as.character(data)]] <- stored_data_frame(fit, all_rows = TRUE)
  }
  arguments <- as.character(Filter(is.name, as.list(call)[-1]))
  gone <- setdiff(grep("^<.*>$", arguments, value = TRUE), names(supplied))
  if (length(gone) > 0) {
    abort("The fit did not keep {.arg {gsub('[<>]', '', gone)}}. Pass it to {.fn update} again.")
  }
  supplied
}
