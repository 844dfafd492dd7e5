#' Make a fit from the sampler's result, and warn if it cannot be trusted
#'
#' @param result The list that the C code returned.
#' @param names A character vector: the parameters of `result$draws`.
#' @param options A result of `sampling_options()`.
#' @param device The concrete device that ran it.
#' @param call The user's call, from `match.call()`.
#' @param description A named character vector: the lines that head the printed fit.
#' @param started `now()` at the start of the call.
#' @param class A character vector of subclasses.
#' @param ... Further elements: plain data only.
#' @returns A `clbayes_fit`; see docs/formats.md.
#' @noRd
new_fit <- function(result, names, options, device, call, description, started, class = NULL, ...) {
  draws <- result$draws
  call$checkpoint <- NULL # a refit is another job
  dimnames(draws) <- draws_dimnames(dim(draws)[2], names)
  statistics <- draw_statistics(draws, threads = host_threads(options))
  run <- list(
    control = result$control %||% options$control, algorithm = result$algorithm,
    switch_reason = result$switch_reason, state = result$state, origin = state_origin(device),
    warmup = result$warmup, longest_stall = result$longest_stall, passes = result$passes,
    seconds = c(unlist(result$seconds), total = now() - started), device = device,
    device_label = format(device), session = session_id(), progress = options$progress,
    second_mode = isTRUE(result$second_mode), precision = sampler_precision(result)
  )
  run$rounding_error <- result$rounding_error
  run$sketch <- options$sketch
  run[names(result$mixed)] <- result$mixed
  fit <- list(
    format = fit_format, call = portable_call(call), description = description, draws = draws,
    statistics = statistics, sampler = result$sampler, run = run, ...
  )
  class(fit) <- c(class, "clbayes_fit")
  if (!is.null(result$lost)) abort_lost_chains(result$lost, fit)
  warn_of_sampling(fit)
  fit
}

now <- function() as.double(Sys.time())

#' A string that tells this R process from the one that loads a saved fit
#'
#' @noRd
session_id <- function() {
  state$session <- state$session %||% sprintf("%.6f", now())
  paste(Sys.getpid(), state$session)
}

draws_dimnames <- function(chains, names) {
  list(iterations = NULL, chains = paste0("chain:", seq_len(chains)), parameters = names)
}

#' Each parameter's summaries and diagnostics
#'
#' @param draws An array: iterations x chains x parameters.
#' @param probs Numbers: further quantiles.
#' @param threads A count.
#' @returns A matrix with a row per parameter.
#' @noRd
draw_statistics <- function(draws, probs = numeric(), threads = host_threads()) {
  statistics <- .Call(ffi_summarise_draws, draws, as.double(probs), threads)
  dimnames(statistics) <- list(dimnames(draws)[[3]], c(
    "mean", "sd", "median", "mad", "rhat", "ess_bulk", "ess_tail", "mcse_mean", percent(probs)
  ))
  statistics
}

percent <- function(probs) sprintf("%s%%", signif(100 * probs, 10))

#' The matched call, with the expressions for which a wrapper's `..1` and `..2` stand
#'
#' @param call A result of `match.call()`.
#' @param frame The environment of the function that was called.
#' @noRd
spelled_out_call <- function(call, frame) {
  dots <- as.list(eval(quote(substitute(list(...))), frame))
  for (name in setdiff(names(call), "")) {
    if (is.name(call[[name]]) && grepl("^\\.\\.[0-9]+$", as.character(call[[name]]))) {
      own <- !name %in% names(dots)
      call[name] <- if (own) list(eval(call("substitute", as.name(name)), frame)) else dots[name]
    }
  }
  call
}

#' A call without the data and environments that `do.call()` writes into it
#'
#' @param call A call.
#' @noRd
portable_call <- function(call) {
  if (is.function(call[[1]])) call[[1]] <- exported_name(call[[1]])
  for (i in seq_along(call)[-1]) {
    value <- call[[i]]
    if (inherits(value, "formula")) {
      call[[i]] <- bare_call(value)
    } else if (inherits(value, "family") && is.character(value$link)) {
      name <- value$family[1]
      call[[i]] <- if (is.null(family_maker(name))) name else call(name, link = value$link)
    } else if (is.function(value)) {
      call[[i]] <- exported_name(value)
    } else if (!is.language(value) && !is_small_data(value, names(call)[i])) {
      call[[i]] <- as.name(paste0("<", names(call)[i], ">"))
    }
  }
  call
}

is_small_data <- function(value, name) {
  if (isTRUE(name %in% c("data", "x", "y", "weights", "offset", "subset"))) {
    return(is.null(value))
  }
  is.null(value) || is.atomic(value) ||
    (is.list(value) && all(vapply(value, is_small_data, NA, "")))
}

exported_name <- function(fn) {
  home <- environment(fn)
  if (!is.null(home) && isNamespace(home)) {
    for (name in getNamespaceExports(home)) {
      if (identical(get0(name, home, inherits = FALSE), fn)) {
        return(call("::", as.name(getNamespaceName(home)), as.name(name)))
      }
    }
  }
  as.name("<function>")
}

#' Refuse parameter names that would be ambiguous
#'
#' @param names A character vector.
#' @noRd
check_parameter_names <- function(names) {
  if (anyDuplicated(names) > 0) {
    abort(c(
      "Two parameters would both be named {.var {names[anyDuplicated(names)]}}.",
      "Rename that column, or wrap it in {.fn I} in the formula."
    ))
  }
  names
}
