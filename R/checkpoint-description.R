# The names, in order, under which checkpoints hash the lists that go to C. They never change. If a
# field of those lists is renamed, write it here as `stored = "new"`.
stored_layouts <- list(
  glm = c("data", "model"),
  glm_data = c(
    "rows", "dense", "device_dense", "centre", "sparse", "family", "classes", "y", "trials",
    "weights", "offset"
  ),
  sparse = c("columns", "start", "row", "value"),
  glm_model = c(
    "intercept", "sparse_fixed", "column_mean", "column_sd", "column_names", "prior_slopes",
    "prior_intercept", "prior_aux", "horseshoe", "groups", "prior_only"
  ),
  group = c("name", "levels", "coefficients", "decov", "prior_sd"),
  gp = c("data", "priors", "mean_prior", "starts", "constant"),
  gp_data = c("kernel", "ard", "points", "sides"),
  multi_normal = c(
    "columns", "responses", "total_weight", "coefficients", "basis", "residuals", "factor",
    "freedom", "follow", "separate", "search", "prior_coefficients", "prior_sd", "regularization"
  ),
  density = c("target", "start", "bounds", "probe")
)

#' What a checkpoint's fingerprint is the hash of
#'
#' @inheritParams run_job_here
#' @returns A list, with the attribute `kind`.
#' @noRd
describe_job <- function(job) {
  entries <- list(
    glm = call_fit_glm, gp = call_fit_gp, multi_normal = call_fit_multi_normal,
    density = call_fit_density
  )
  kind <- names(Filter(function(entry) identical(entry, job$entry), entries))
  stored <- lay_out(job$inputs, kind)
  if (kind == "glm") {
    stored$data <- lay_out(stored$data, "glm_data")
    stored$data["sparse"] <- list(lay_out(stored$data$sparse, "sparse"))
    stored$model <- lay_out(stored$model, "glm_model")
    stored$model$groups <- lapply(stored$model$groups, lay_out, "group")
    if (!is.null(stored$data$device_dense)) {
      device <- resolve_device(job$device, single = TRUE)
      stored$data$device_dense <- new_device_matrix(stored$data$device_dense, device)
    }
  }
  if (kind == "gp") stored$data <- lay_out(stored$data, "gp_data")
  if (kind == "density") stored$bounds <- stored_bounds(stored$bounds$lower, stored$bounds$upper)
  structure(stored, kind = kind)
}

stored_bounds <- function(lower, upper) {
  one <- which(xor(is.finite(lower), is.finite(upper)))
  two <- which(is.finite(lower) & is.finite(upper))
  above <- is.finite(lower[one])
  list(
    lower = lower, upper = upper, one = one, edge = ifelse(above, lower[one], upper[one]),
    side = ifelse(above, 1, -1), two = two, width = upper[two] - lower[two], bounded = c(one, two)
  )
}

#' A list in its stored layout
#'
#' Further fields follow if they are in use, so that none can change the model unnoticed. Only
#' `search` is left out, which says where to look for the mode.
#'
#' @param x A list or `NULL`.
#' @param name A string: an element of `stored_layouts`.
#' @noRd
lay_out <- function(x, name) {
  if (is.null(x)) {
    return(NULL)
  }
  fields <- stored_layouts[[name]]
  stored <- names(fields) %||% character(length(fields))
  further <- sort(setdiff(names(x), c(fields, "search")), method = "radix")
  c(
    stats::setNames(x[fields], ifelse(nzchar(stored), stored, fields)),
    Filter(Negate(is.null), x[further])
  )
}

#' A hash of plain data and device matrices, which is the same in every process
#'
#' It covers every value, the columns of matrices and the names of lists. Numbers count alike
#' whatever their type and class.
#'
#' @param x Anything. Functions, environments and pointers add only their type.
#' @returns A string.
#' @noRd
fingerprint <- function(x) {
  parts <- if (is_device_sparse(x)) {
    c("sparse", fingerprint(attributes(as_host_sparse(x))[c("Dim", "p", "i", "x")]))
  } else if (is_device_matrix(x)) {
    c("numbers", sprintf("%.0f", hash_device_columns(x)))
  } else if (is.list(x)) {
    c("list", fingerprint(names(x)), vapply(x, fingerprint, ""))
  } else if (typeof(x) %in% c("double", "integer", "logical")) {
    c("numbers", sprintf("%.0f", hash_numbers(if (length(dim(x)) > 2) as.double(x) else x)))
  } else if (is.null(x) || is.atomic(x)) {
    text <- enc2utf8(as.character(x))
    c(typeof(x), paste(is.na(text), nchar(text, "bytes"), text, recycle0 = TRUE))
  } else {
    typeof(x)
  }
  cli::hash_md5(paste(parts, collapse = " "))
}

#' `hash_numbers()` of a device matrix, which comes to the host a few columns at a time
#'
#' @param x A dense device matrix.
#' @noRd
hash_device_columns <- function(x) {
  blocks <- index_blocks(ncol(x), ceiling(2^23 / max(1, nrow(x))))
  unlist(lapply(blocks, function(block) hash_numbers(as.matrix(x[, block, drop = FALSE]))))
}

#' The hash that a checkpoint of format 1 holds
#'
#' It is blind to dates, to device matrices and to where one string ends and the next begins.
#'
#' @inheritParams fingerprint
#' @noRd
format_1_fingerprint <- function(x) {
  if (is.list(x)) {
    return(cli::hash_md5(paste(names(x), vapply(x, format_1_fingerprint, ""), collapse = " ")))
  }
  if (!is.numeric(x) && !is.logical(x)) {
    return(if (is.character(x)) cli::hash_md5(paste(enc2utf8(x), collapse = " ")) else "")
  }
  piece <- function(at) {
    cli::hash_raw_md5(writeBin(as.double(.subset(x, at)), raw(), endian = "little"))
  }
  cli::hash_md5(paste(vapply(index_blocks(length(x), 1e6), piece, ""), collapse = " "))
}

#' The arguments that spell out the default priors of release 0.1.0, of those that a model takes
#'
#' @param description A result of `describe_job()`.
#' @returns A character vector of R code.
#' @noRd
format_1_priors <- function(description) {
  model <- description$model
  kind <- attr(description, "kind")
  family <- if (kind == "glm") family_table()[[description$data$family]]
  centre <- switch(kind,
    glm = if (family$quadratic) "mean(y)" else "0",
    gp = "mean(y - offset)",
    multi_normal = "colMeans(y)"
  )
  arguments <- c(
    prior = if (is.null(model$horseshoe)) {
      "normal(0, 2.5, autoscale = TRUE)"
    } else {
      "hs(global_scale = 0.01, slab_scale = 2.5)"
    },
    prior_intercept = sprintf("normal(%s, 2.5, autoscale = TRUE)", centre),
    prior_aux = "exponential(1, autoscale = TRUE)", prior_covariance = "decov()"
  )
  cutpoints <- kind == "glm" && family$support == "ordered"
  taken <- switch(kind,
    glm = c(
      length(model$column_names) > 0, model$intercept || cutpoints,
      length(model$prior_aux$kind) > 0 && !cutpoints, length(model$groups) > 0
    ),
    gp = c(TRUE, TRUE, TRUE, FALSE),
    multi_normal = TRUE
  )
  paste(names(arguments), "=", arguments)[taken]
}
