# Earlier draws of a user's density are of use only while `fn` is the same. Two things tell: its
# definition, which is its code and the values that the code names, and its values at points that
# the sampler visited, which also show what it reads from files, options and compiled code.

most_definition_parts <- 2000

# While the definition is the same, so many points of each kind are evaluated again.
spot_checks <- 100

#' Follow a user's density through a run
#'
#' @inheritParams fit_density
#' @param target A result of `unconstrained_density()`.
#' @param size A count of parameters.
#' @param record A flag: keep a sample of the points that are evaluated?
#' @returns A list of functions: `target`, for the sampler; `evidence()`, which gives the
#'   `definition` and the points `visited`, to be stored; and `change()`, which takes such evidence,
#'   the points drawn and a flag for a finished run, and says what has changed or gives `NULL`.
#' @noRd
watch_density <- function(fn, target, size, record) {
  parts <- definition_parts(fn)
  definition <- vapply(parts, function(part) or_null(fingerprint(part)) %||% "", "")
  capacity <- min(1000, max(8, 1e6 %/% size))
  visited <- matrix(0, 1 + size, if (record) 2 * capacity else 0)
  count <- 0
  recording_target <- function(u) {
    found <- target(u)
    if (count == 2 * capacity) {
      visited[, seq_len(capacity)] <<- telling_points(visited, capacity)
      count <<- capacity
    }
    visited[, count <<- count + 1] <<- c(found[1], u)
    found
  }
  watched <- if (record) recording_target else target
  list(
    target = watched,
    evidence = function() {
      # What the run itself has changed, such as a counter or a cache, does not define the density.
      steady <- as.logical(Map(identical, parts, definition_parts(fn)[names(parts)]))
      list(definition = definition[steady], visited = visited[, seq_len(count), drop = FALSE])
    },
    change = function(evidence, drawn, finished) {
      density_change(watched, definition, evidence, drawn, finished)
    }
  )
}

#' How a density differs from the one that an earlier run sampled
#'
#' An unfinished run may have been stopped by `fn` itself, at a deadline or by an error. So it goes
#' on under another definition, if that has the same value at every point on record.
#'
#' @inheritParams watch_density
#' @param definition A named character vector of hashes.
#' @param evidence What the earlier run stored; under release 0.1.0, nothing.
#' @param drawn A matrix with a column for each draw: its log density and then its coordinates.
#' @param finished A flag.
#' @returns A sentence, or `NULL`.
#' @noRd
density_change <- function(target, definition, evidence, drawn, finished) {
  shared <- intersect(names(evidence$definition), names(definition))
  changed <- shared[evidence$definition[shared] != definition[shared]]
  if (length(changed) > 0 && finished) {
    changed <- utils::head(unique(sub("^.*\n", "", changed)), 5)
    message <- "Its code or what it uses is not the same: {.var {changed}}."
    return(format_lines(message, environment()))
  }
  most <- if (length(shared) > 0 && length(changed) == 0) spot_checks else Inf
  points <- cbind(telling_points(drawn, most), telling_points(evidence$visited, most))
  for (k in seq_len(ncol(points))) {
    before <- points[1, k]
    value <- target(points[-1, k])[1]
    same <- if (is.finite(before)) abs(value - before) < 1e-6 + 1e-11 * abs(before)
    if (!isTRUE(same %||% !is.finite(value))) {
      return(sprintf("Where its log density was %.10g, it is %.10g.", before, value))
    }
  }
  NULL
}

#' Some of the points: half from the furthest tails and beyond any walls, and half evenly spaced
#'
#' @param points A matrix like `drawn` of `density_change()`, or `NULL`.
#' @param most A count.
#' @noRd
telling_points <- function(points, most) {
  if (is.null(points) || ncol(points) <= most) {
    return(points)
  }
  lowest <- order(points[1, ], na.last = FALSE)[seq_len(most %/% 2)]
  others <- seq_len(ncol(points))[-lowest]
  points[, c(lowest, others[seq(1, length(others), length.out = most - length(lowest))])]
}

#' The first draws of each chain as points
#'
#' @param draws An array: iterations x chains x coordinates.
#' @param log_density A matrix: iterations x chains.
#' @param done A count of iterations.
#' @returns A matrix like `drawn` of `density_change()`.
#' @noRd
drawn_points <- function(draws, log_density, done = nrow(draws)) {
  points <- t(matrix(c(log_density, draws), length(log_density)))
  points[, row(log_density) <= done, drop = FALSE]
}

#' The draws of a fit as points, but for those that rounding has moved because they are near a bound
#'
#' @param fit A `clbayes_density`.
#' @param bounds A result of `parameter_bounds()`, which holds all the draws.
#' @inherit drawn_points return
#' @noRd
fitted_points <- function(fit, bounds) {
  points <- drawn_points(fit$draws, fit$sampler$log_density)
  x <- points[-1, , drop = FALSE]
  near <- pmin(x - bounds$lower, bounds$upper - x) <= 1e-6 * abs(x) + 1e-300
  points <- points[, colSums(near) == 0, drop = FALSE]
  points[-1, ] <- apply(points[-1, , drop = FALSE], 2, unconstrain, bounds)
  points
}

#' A function's code, and the values and the users' functions that it reaches by name
#'
#' @inheritParams fit_density
#' @returns A list of vectors and device matrices. A name is the way there, one step on each line.
#' @noRd
definition_parts <- function(fn) {
  queue <- list(fn = fn)
  parts <- seen <- list()
  i <- 0
  while ((i <- i + 1) <= length(queue)) {
    x <- if (!identical(queue[[i]], substitute())) queue[[i]]
    if (is.function(x) || is.environment(x)) {
      if (belongs_to_package(x) || any(vapply(seen, identical, NA, x))) next
      seen <- c(seen, list(x))
    }
    if (is.function(x) || is.language(x)) {
      parts[[names(queue)[i]]] <- deparse(x, control = c("keepInteger", "keepNA", "hexNumeric"))
    } else if (is.null(x) || is.atomic(x) || is_device_matrix(x)) {
      parts[names(queue)[i]] <- list(x)
    }
    inner <- utils::head(inner_objects(x), most_definition_parts - length(queue))
    step <- if (is.function(x)) "\n" else "$"
    queue[paste0(names(queue)[i], step, names(inner), recycle0 = TRUE)] <- inner
  }
  parts
}

belongs_to_package <- function(x) {
  if (is.function(x)) {
    return(isS4(x) || is.primitive(x) || isNamespace(environment(x)))
  }
  nzchar(environmentName(x))
}

#' The objects that a function names, or that another object holds
#'
#' @param x Anything.
#' @returns A named list.
#' @noRd
inner_objects <- function(x) {
  if (is.function(x)) {
    return(or_null(named_objects(x)))
  }
  inner <- if (is.environment(x)) {
    x <- as.environment(x)
    names <- sort(names(x), method = "radix")
    look_up(names[!vapply(names, bindingIsActive, NA, x)], x)
  } else if (is.list(x)) {
    c(unclass(x))
  } else if (!isS4(x)) {
    attributes(x)[intersect(c("names", "levels"), names(attributes(x)))]
  } else if (!is_device_matrix(x)) {
    attributes(x)
  }
  labels <- names(inner) %||% character(length(inner))
  labels[!nzchar(labels)] <- which(!nzchar(labels))
  stats::setNames(as.list(inner), make.unique(labels))
}

named_objects <- function(fn) {
  code <- call("function", formals(fn), body(fn))
  home <- environment(fn)
  values <- setdiff(free_names(code), assigned_names(body(fn)))
  called <- setdiff(free_names(code, functions = TRUE), c(values, assigned_names(body(fn))))
  c(
    look_up(setdiff(values, "..."), home), look_up(called, home, "function"),
    if ("..." %in% values) list("..." = or_null(eval(quote(list(...)), home)))
  )
}

# A name may be a column in with(), or an argument that was left out.
look_up <- function(names, env, mode = "any") {
  names <- Filter(function(name) exists(name, env), names)
  lapply(stats::setNames(nm = names), function(name) or_null(get0(name, env, mode)))
}
