#' Turn OpenCL C into an R function
#'
#' `cl_kernel()` compiles a kernel for an OpenCL device, and returns a function that checks its
#' arguments against the kernel's parameters and queues it. If the source does not compile, the
#' error holds the compiler's log.
#'
#' @section Calling the kernel:
#' Give one argument for each parameter, by position or by name.
#'
#' | parameter | argument |
#' |---|---|
#' | `global double *`, `constant double *` | a [device_matrix()], or an ordinary matrix or vector |
#' | a pointer to `float` or to an integer type | an ordinary matrix or vector |
#' | `double`, `float`, an integer type | one number, which must fit the type |
#' | `local double *` and the like | the number of elements |
#' | `clb_seed` | a whole number; or leave it out to draw one from R's generator |
#'
#' Matrices are in column-major order. The types are OpenCL's scalar types, or a `typedef` of one.
#'
#' A `global` pointer that is not `const` is an output. The kernel writes to a copy of the argument,
#' so no R object changes. The function returns the output, or a named list if there are several:
#' a device matrix for doubles, and an ordinary vector or matrix for other types.
#'
#' Two more arguments set the launch:
#' * `.size`: the number of work-items, along one axis or two. The default is the length of the
#'   first output.
#' * `.group`: the size of a work-group. By default one that divides `.size` is chosen, so the
#'   kernel needs no test of bounds; that is slow if `.size` is a large prime. If you give `.group`,
#'   `.size` is rounded up to a multiple of it, and the kernel must test its index.
#'
#' @section Single precision:
#' The type `clb_real` is that of a device matrix's elements, so a kernel that uses it serves both
#' precisions; so are the vectors `clb_real2` to `clb_real16`. On `opencl(precision = "single")` it
#' is `float`, which then takes the place of `double` in the table above. There a constant such as
#' `0.5` is a float, and `double` does not compile, as on a card that lacks it.
#'
#' @section Random numbers:
#' A kernel can call `clb_uniform(seed, stream, index)` and `clb_normal(seed, stream, index)`. They
#' return element `index`, from 0, of what [device_runif()] and [device_rnorm()] give for that seed
#' and stream. `clb_na()` returns R's `NA`. Other names that begin with `clb_` are reserved.
#'
#' @section A faulty kernel:
#' Nothing checks the memory that a kernel touches. One that goes out of bounds can silently change
#' other device matrices, or leave the device unusable until R restarts. On a CPU driver it runs
#' inside the R process, so it can corrupt R's memory or crash R; so can an integer division by
#' zero. A kernel that never ends cannot be stopped, and may freeze the display. Save your work
#' first, and run only source that you trust.
#'
#' @param source A character vector: the lines of OpenCL C 1.2.
#' @param name A string: the kernel to call, if the source has several.
#' @param device An OpenCL device; or `NULL` for the default of [set_device()], where `"auto"` takes
#'   the best one.
#' @returns A function of class `cl_kernel`.
#' @examplesIf interactive() && any(opencl_devices()$double_precision)
#' softplus <- cl_kernel("
#'   kernel void softplus(global const double *x, global double *out) {
#'     const size_t i = get_global_id(0);
#'     out[i] = fmax(x[i], 0.0) + log1p(exp(-fabs(x[i])));
#'   }", device = opencl())
#' x <- device_rnorm(4, 3, device = opencl())
#' softplus(x, out = x)
#' @export
cl_kernel <- function(source, name = NULL, device = NULL) {
  if (!is.character(source) || length(source) == 0 || anyNA(source)) {
    abort("{.arg source} must be the text of a kernel, not {describe(source)}.")
  }
  device <- as_device(device %||% default_device())
  device <- resolve_device(if (identical(device, "auto")) opencl() else device, single = TRUE)
  if (device$kind == "cpu") {
    abort(c(
      "{.fn cl_kernel} needs an OpenCL device, and {.code cpu()} is not one.",
      "Give {.code device = opencl()}. A driver such as PoCL runs kernels on the processor."
    ), "no_device")
  }
  kernel <- list(source = paste(source, collapse = "\n"), name = "", device = device)
  kernel$name <- choose_kernel(kernel, name)
  kernel$parameters <- kernel_parameters(kernel)
  kernel_function(kernel)
}

kernel_function <- function(kernel) {
  call <- function(..., .size = NULL, .group = NULL) run_kernel(kernel, list(...), .size, .group)
  structure(call, class = c("cl_kernel", "function"))
}

#' @export
print.cl_kernel <- function(x, ...) {
  kernel <- environment(x)$kernel
  cat("<cl_kernel> on ", format(kernel$device), "\n", kernel_declaration(kernel), "\n", sep = "")
  invisible(x)
}

kernel_declaration <- function(kernel) {
  declarations <- vapply(kernel$parameters, function(parameter) parameter$declaration, "")
  paste0(kernel$name, "(", paste(declarations, collapse = ", "), ")")
}

#' @param kernel A list: `source`, `name` and `device`.
#' @param name `NULL` or what the user gave.
#' @returns A string: the name of a kernel in the source.
#' @noRd
choose_kernel <- function(kernel, name) {
  found <- tryCatch(kernel_names(kernel), clbayes_build_failed = function(error) {
    log <- renumber_log(conditionMessage(error), kernel)
    if (grepl("no_double_in_single_precision", log, fixed = TRUE)) {
      log <- paste0(log, "\nThis device is in single precision: write `clb_real` for `double`.")
    }
    abort_plain(log, "build_failed")
  })
  if (length(found) == 0) abort("{.arg source} has no function that starts with {.code kernel}.")
  if (is.null(name) && length(found) == 1) found else check_choice(name, found)
}

kernel_names <- function(kernel) {
  strsplit(.Call(ffi_kernel_names, kernel, device_placement(kernel$device)), ";")[[1]]
}

#' Make a compiler's log count lines from the start of the user's source
#'
#' NVIDIA's ignores `#line`, and counts the package's own lines too. A planted error shows how many.
#'
#' @param log A string.
#' @inheritParams choose_kernel
#' @returns A string.
#' @noRd
renumber_log <- function(log, kernel) {
  pattern <- "(?<=<kernel>:)[0-9]+"
  places <- gregexpr(pattern, log, perl = TRUE)
  if (places[[1]][1] < 0) {
    return(log)
  }
  kernel$source <- "#error"
  planted <- tryCatch(kernel_names(kernel), clbayes_build_failed = conditionMessage)
  before <- as.integer(regmatches(planted, regexpr(pattern, planted, perl = TRUE)))[1] - 1L
  lines <- as.integer(regmatches(log, places)[[1]])
  if (!is.na(before)) regmatches(log, places) <- list(ifelse(lines > before, lines - before, lines))
  log
}

#' @inheritParams choose_kernel
#' @returns A named list with, for each parameter: `name`, `type` (a name in `kernel_type_bytes`),
#'   `space`, the flags `is_output` and `is_element` (it has the type of a device matrix's
#'   elements), and `declaration`.
#' @noRd
kernel_parameters <- function(kernel) {
  table <- .Call(ffi_kernel_parameters, kernel, device_placement(kernel$device))
  parameters <- lapply(seq_len(ncol(table)), function(k) {
    space <- table[3, k]
    words <- c(if (space != "private") space, if (space == "global") table[4, k], table[2:1, k])
    declaration <- paste(words[nzchar(words)], collapse = " ")
    type <- scalar_type(sub(" *\\*$", "", table[2, k]), kernel)
    if (is.na(type)) {
      abort("R cannot pass {.code {declaration}}. Use scalar types, and pointers to them.")
    }
    list(
      name = table[1, k], type = type, space = space, declaration = declaration,
      is_output = space == "global" && table[4, k] != "const",
      is_element = type == element_type(kernel$device)
    )
  })
  stats::setNames(parameters, table[1, ])
}

#' @param kernel A list as in `choose_kernel()`, with `parameters`.
#' @param arguments A list, in part named.
#' @returns The arguments in the parameters' order.
#' @noRd
match_kernel_arguments <- function(kernel, arguments) {
  wanted <- names(kernel$parameters)
  given <- names(arguments) %||% character(length(arguments))
  usage <- "The kernel is {.code {kernel_declaration(kernel)}}."
  unknown <- given[nzchar(given) & (!given %in% wanted | duplicated(given))]
  if (length(unknown) > 0) abort(c("Unknown or repeated argument{?s} {.arg {unknown}}.", usage))
  open <- setdiff(wanted, given)
  if (length(arguments) < length(wanted)) {
    seeds <- Filter(function(name) kernel$parameters[[name]]$type == "clb_seed", open)
    arguments[seeds] <- replicate(length(seeds), new_stream_seed(), simplify = FALSE)
    given <- c(given, seeds)
    open <- setdiff(open, seeds)
  }
  if (length(arguments) != length(wanted)) {
    abort(c("The kernel takes {length(wanted)} argument{?s}, not {length(arguments)}.", usage))
  }
  given[!nzchar(given)] <- open
  stats::setNames(arguments, given)[wanted]
}

#' @param size,group What the user gave as `.size` and `.group`; `group` may be `NULL`.
#' @returns A list of both, each as two doubles; a group of zeros is for C to choose.
#' @noRd
kernel_launch <- function(size, group) {
  if (!is.numeric(size) || !length(size) %in% 1:2) {
    abort("{.arg .size} must be one or two counts of work-items, not {describe(size)}.")
  }
  if (!is.null(group) && (!is.numeric(group) || length(group) != length(size))) {
    abort("{.arg .group} must have a number for each one in {.arg .size}, not {describe(group)}.")
  }
  for (count in c(size, prod(size))) check_count(count, 0, 2^40, ".size")
  for (count in group) check_count(count, 1, 2^20, ".group")
  list(size = c(size, 1)[1:2], group = if (is.null(group)) c(0, 0) else c(group, 1)[1:2])
}

#' @inheritParams match_kernel_arguments
#' @inheritParams kernel_launch
#' @returns The outputs.
#' @noRd
run_kernel <- function(kernel, arguments, size, group) {
  arguments <- match_kernel_arguments(kernel, arguments)
  is_output <- vapply(kernel$parameters, function(parameter) parameter$is_output, NA)
  packed <- Map(pack_kernel_argument, arguments, kernel$parameters, list(kernel$device))
  if (is.null(size) && any(is_output)) size <- length(arguments[[which(is_output)[1]]])
  values <- lapply(packed, function(x) if (is_device_matrix(x)) matrix_handle(x) else x)
  .Call(ffi_kernel_run, kernel, device_placement(kernel$device), values, kernel_launch(size, group))
  outputs <- Map(
    unpack_kernel_output, packed[is_output], arguments[is_output], kernel$parameters[is_output]
  )
  if (length(outputs) == 0) invisible() else if (length(outputs) == 1) outputs[[1]] else outputs
}
