# Raise this, and convert older files in read_checkpoint(), whenever an element changes its meaning.
checkpoint_format <- 1L

#' Check the `checkpoint` argument
#'
#' @param checkpoint What the user gave.
#' @returns `NULL`, an absolute path, or the continuation that [add_draws()] passes.
#' @noRd
check_checkpoint <- function(checkpoint) {
  if (is.null(checkpoint) || inherits(checkpoint, "clbayes_continuation")) {
    return(checkpoint)
  }
  if (!is_string(checkpoint) || !nzchar(checkpoint) || dir.exists(checkpoint)) {
    abort("{.arg checkpoint} must be the path of a file, not {describe(checkpoint)}.")
  }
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
  fingerprint <- fingerprint(job$inputs)
  stored <- read_checkpoint(path)
  if (!is.null(stored)) {
    if (!seed_given) job$control$seed <- stored$control$seed
    check_same_job(stored, fingerprint, job$control, path)
    if (job$progress) inform("Going on from the checkpoint {.val {path}}.", "resumed")
  }
  earlier <- stored$result
  job$split <- stored$split
  if (!is.null(earlier$device)) {
    return(earlier)
  }
  write <- function(result, device) {
    write_checkpoint(path, list(
      format = checkpoint_format, fingerprint = fingerprint, control = job$control,
      origin = state_origin(device), split = device$split, result = result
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

#' A hash of a list's contents, taken in pieces so that large data is never copied whole
#'
#' @param x Plain data. Device memory and functions add nothing: the sampler notices a change in
#'   them from the log density at its stored positions.
#' @returns A string.
#' @noRd
fingerprint <- function(x) {
  if (is.list(x)) {
    return(cli::hash_md5(paste(names(x), vapply(x, fingerprint, ""), collapse = " ")))
  }
  if (!is.numeric(x) && !is.logical(x)) {
    return(if (is.character(x)) cli::hash_md5(paste(enc2utf8(x), collapse = " ")) else "")
  }
  piece <- function(first) {
    values <- as.double(.subset(x, first:min(first + 1e6 - 1, length(x))))
    cli::hash_raw_md5(writeBin(values, raw(), endian = "little"))
  }
  firsts <- seq(1, by = 1e6, length.out = ceiling(length(x) / 1e6))
  cli::hash_md5(paste(vapply(firsts, piece, ""), collapse = " "))
}

#' Refuse a checkpoint that another job wrote
#'
#' @param stored The checkpoint's contents.
#' @param fingerprint,path Strings.
#' @param control The control list of this call.
#' @noRd
check_same_job <- function(stored, fingerprint, control, path) {
  remedy <- "It is left as it is. Name another file, or delete this one to start afresh."
  if (!identical(stored$fingerprint, fingerprint)) {
    problem <- "The checkpoint {.val {path}} is of other data or another model."
    abort(c(problem, remedy), "checkpoint")
  }
  differs <- function(name) !identical(stored$control[[name]], control[[name]])
  changed <- Filter(differs, names(stored$control))
  if (length(changed) > 0) {
    abort(c(
      "The checkpoint {.val {path}} was written with other settings of {.arg {changed}}.", remedy,
      if ("draws" %in% changed) "To lengthen a finished fit, use {.fn add_draws}."
    ), "checkpoint")
  }
}

#' A checkpoint's contents, or `NULL` if there is no such file
#'
#' @param path A string.
#' @noRd
read_checkpoint <- function(path) {
  if (!file.exists(path) || file.size(path) == 0) {
    return(NULL)
  }
  stored <- tryCatch(readRDS(path), error = function(e) NULL, warning = function(w) NULL)
  if (!inherits(stored, "clbayes_checkpoint")) {
    abort(c(
      "{.val {path}} is not a checkpoint, or is damaged.",
      "It is left as it is. Name another file, or delete this one to start afresh."
    ), "checkpoint")
  }
  if (!isTRUE(stored$format <= checkpoint_format)) {
    abort("The checkpoint {.val {path}} needs a later version of clbayes. Update it.", "checkpoint")
  }
  stored
}

#' Replace a checkpoint in one step, so that a kill leaves the old one or the new one
#'
#' A failure only warns, because the draws in memory are worth more than their copy.
#'
#' @param path A string.
#' @param contents A list.
#' @noRd
write_checkpoint <- function(path, contents) {
  partial <- paste0(path, ".partial")
  on.exit(unlink(partial), add = TRUE)
  problem <- tryCatch(
    {
      saveRDS(structure(contents, class = "clbayes_checkpoint"), partial, compress = FALSE)
      file.rename(partial, path)
    },
    error = identity,
    warning = identity
  )
  if (inherits(problem, "condition")) {
    warn("The checkpoint {.val {path}} was not written: {conditionMessage(problem)}", "checkpoint")
  }
}
