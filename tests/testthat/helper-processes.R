# Runs a function in a new R process, inside the package's namespace. A hang is an error.
in_new_process <- function(job, ..., env = character()) {
  skip_if_not_installed("callr")
  callr::r(in_namespace, list(detached(job), list(...)), env = process_env(env), timeout = 240)
}

detached <- function(job) {
  environment(job) <- globalenv()
  job
}

in_namespace <- detached(function(job, arguments) {
  library(clbayes)
  environment(job) <- asNamespace("clbayes")
  do.call(job, arguments)
})

process_env <- function(env) {
  env <- c(env, CLBAYES_DEVICE = "", callr::rcmd_safe_env())
  env[!duplicated(names(env))]
}

# Runs R's C compiler. Returns what it printed, with the attribute "status" if it failed.
run_compiler <- function(...) {
  skip_on_cran()
  compiler <- system2(file.path(R.home("bin"), "R"), c("CMD", "config", "CC"), stdout = TRUE)
  command <- paste(compiler, paste(shQuote(c(...)), collapse = " "), "2>&1")
  suppressWarnings(system(command, intern = TRUE))
}

skip_without_khronos_headers <- function() {
  skip_on_os(c("windows", "mac"))
  skip_if_not(file.exists("/usr/include/CL/cl_icd.h"), "no OpenCL headers")
}

# The path of opencl/mock-driver.c, built under the name of NVIDIA's driver.
mock_driver <- function() {
  skip_without_khronos_headers()
  test_opencl() # shows that there is a loader
  path <- file.path(tempdir(), "mock-driver", "libnvidia-opencl.so.1")
  if (!file.exists(path)) {
    dir.create(dirname(path), showWarnings = FALSE)
    output <- run_compiler("-shared", "-fPIC", test_path("opencl", "mock-driver.c"), "-o", path)
    if (!file.exists(path)) stop(paste(output, collapse = "\n"))
  }
  path
}

# A vendors folder with an .icd file for each library.
vendors_folder <- function(libraries = character()) {
  folder <- tempfile("vendors")
  dir.create(folder)
  for (i in seq_along(libraries)) writeLines(libraries[i], file.path(folder, paste0(i, ".icd")))
  paste0(folder, "/")
}
