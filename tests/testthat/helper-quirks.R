# The path of a library in opencl/ that stands before the real loader, built.
built_loader <- function(name) {
  skip_without_khronos_headers()
  test_opencl()
  path <- file.path(tempdir(), paste0(name, ".so"))
  if (!file.exists(path)) {
    file <- test_path("opencl", paste0(name, ".c"))
    output <- run_compiler("-shared", "-fPIC", file, "-o", path, "-l:libOpenCL.so.1", "-ldl")
    if (!file.exists(path)) stop(paste(output, collapse = "\n"))
  }
  path
}

# Runs `job(device)` in a new process, once under each set of the variables of quirks-loader.c and
# with its programs loaded anew. Each run gives its `value` or error, the number of programs `built`
# and `rejected`, and the options with which QUIRK_KERNEL was `launched`.
under_quirks <- function(job, ..., env = character()) {
  loader <- c(CLBAYES_OPENCL_LIBRARY = built_loader("quirks-loader"), CLBAYES_CACHE_DIR = "none")
  in_new_process(function(job, ids, runs) {
    lapply(runs, function(quirks) {
      log <- tempfile()
      withr::local_envvar(c(quirks, QUIRK_LOG = log))
      clear_cache(disk = FALSE)
      before <- device_counters()
      value <- tryCatch(job(opencl(ids)), clbayes_error = identity)
      counts <- device_counters() - before
      list(
        value = value, built = counts[["programs_built"]], rejected = counts[["programs_rejected"]],
        launched = read_lines_or_none(log)
      )
    })
  }, job, test_opencl()$ids, list(...), env = c(env, loader))
}

# A function of a device that can go to another process with `values`, and sees the namespace.
portable_job <- function(code, ...) {
  values <- list2env(list(...), parent = asNamespace("clbayes"))
  as.function(list(device = NULL, substitute(code)), values)
}

gradient_job <- function(problem, precision = NULL, reference = NULL) {
  portable_job(problem = problem, precision = precision, reference = reference, {
    if (device$kind == "opencl") device$precision <- precision
    placement <- device_placement(resolve_device(device, single = TRUE))
    if (device$kind == "opencl") placement$reference <- reference
    .Call(ffi_pass_gradient, problem$data, problem$parameters, is.null(reference), placement)
  })
}
