#' Check the `checkpoint` argument
#'
#' @param checkpoint What the user gave.
#' @returns `NULL`, an absolute path, or the continuation that [add_draws()] passes.
#' @noRd
check_checkpoint <- function(checkpoint) {
  if (is.null(checkpoint) || is_continuation(checkpoint)) {
    return(checkpoint)
  }
  if (!is_string(checkpoint) || !nzchar(checkpoint) || dir.exists(checkpoint)) {
    abort("{.arg checkpoint} must be the path of a file, not {describe(checkpoint)}.")
  }
  # Renaming would replace a link, and not the file that it names.
  if (file.exists(checkpoint)) checkpoint <- normalizePath(checkpoint)
  folder <- dirname(checkpoint)
  if (!dir.exists(folder) || file.access(folder, 2) != 0) {
    abort("The checkpoint's folder {.val {folder}} must exist and be writable.")
  }
  file.path(normalizePath(folder), basename(checkpoint))
}

#' Run a sampling job that saves its progress in a file, or goes on from it
#'
#' @inheritParams run_job_here
#' @param path A string.
#' @param seed_given A flag. Without a seed of its own, the call takes the checkpoint's.
#' @inherit run_sampler return
#' @noRd
run_with_checkpoint <- function(job, path, seed_given) {
  description <- describe_job(job)
  fingerprint <- fingerprint(description)
  stored <- read_checkpoint(path)
  if (!is.null(stored)) {
    if (!seed_given) job$control$seed <- stored$control$seed
    check_same_model(stored, description, fingerprint, path)
    check_same_settings(stored, job$control, path)
    if (!is.null(job$watch)) check_same_density(stored, job$watch, path)
    if (job$progress) inform("Going on from the checkpoint {.val {path}}.", "resumed")
  }
  remove_partial_files(path)
  earlier <- stored$result
  job$split <- stored$split
  if (!is.null(earlier$device)) {
    return(earlier)
  }
  write <- function(result, device) {
    write_checkpoint(path, list(
      format = checkpoint_format, fingerprint = fingerprint, control = job$control,
      origin = state_origin(device), split = device$split, result = result,
      density = if (!is.null(job$watch)) job$watch$evidence()
    ))
  }
  result <- run_job_here(job, function(device) {
    list(
      save = function(result) {
        write(add_earlier_effort(with_rounding_error(result), earlier), device)
      },
      state = earlier$state, earlier = earlier,
      may_retune = as.double(!identical(stored$origin, state_origin(device)))
    )
  })
  result <- add_earlier_effort(result, earlier)
  write(result, result$device)
  result
}

#' Count the work of the run that a result went on from
#'
#' @param result,earlier Results of the C code; `earlier` may be `NULL`.
#' @noRd
add_earlier_effort <- function(result, earlier) {
  if (is.null(earlier)) {
    return(result)
  }
  for (name in c("warmup", "passes", "seconds")) result[[name]] <- result[[name]] + earlier[[name]]
  if (!nzchar(result$switch_reason)) result$switch_reason <- earlier$switch_reason
  result$rounding_error <- worst_rounding(list(result, earlier))
  result
}

#' Refuse a checkpoint of other data or another model
#'
#' @param stored The checkpoint's contents.
#' @param description A result of `describe_job()`.
#' @param fingerprint,path Strings.
#' @noRd
check_same_model <- function(stored, description, fingerprint, path) {
  first_format <- stored$format == 1
  if (first_format) fingerprint <- format_1_fingerprint(description)
  if (identical(stored$fingerprint, fingerprint)) {
    return(invisible())
  }
  priors <- if (first_format && attr(description, "kind") != "density") {
    c(
      "Release 0.1.0 wrote it, under other default priors. To go on from it, spell out the priors",
      "that the model has and the call left out. Here `y` is the response in the fitted rows:",
      paste0("  ", format_1_priors(description))
    )
  }
  problem <- "The checkpoint {.val {path}} is of other data or another model."
  abort(c(problem, priors, checkpoint_remedy), "checkpoint")
}

#' Refuse a checkpoint that was written under other settings
#'
#' @inheritParams check_same_model
#' @param control The control list of this call.
#' @noRd
check_same_settings <- function(stored, control, path) {
  differs <- function(name) !identical(stored$control[[name]], control[[name]])
  changed <- Filter(differs, names(stored$control))
  # By default `effect_draws` follows these two, so it differs although the user never set it.
  if (any(c("chains", "draws") %in% changed)) changed <- setdiff(changed, "effect_draws")
  if (length(changed) > 0) {
    abort(c(
      "The checkpoint {.val {path}} was written with other settings of {.arg {changed}}.",
      checkpoint_remedy,
      if ("draws" %in% changed) "To lengthen a finished fit, use {.fn add_draws}."
    ), "checkpoint")
  }
}

#' Refuse a checkpoint of another `fn`
#'
#' @inheritParams check_same_model
#' @param watch A result of `watch_density()`.
#' @noRd
check_same_density <- function(stored, watch, path) {
  result <- stored$result
  finished <- !is.null(result$device)
  done <- if (finished) nrow(result$draws) else result$state$records[2]
  drawn <- drawn_points(result$draws, result$sampler$log_density, done)
  change <- watch$change(stored$density, drawn, finished)
  if (!is.null(change)) {
    problem <- "The checkpoint {.val {path}} is of another {.arg fn}. {change}"
    abort(c(problem, checkpoint_remedy), "checkpoint")
  }
}
