# The OpenCL device under test: the one that CLBAYES_TEST_DEVICE names, else the best that has
# double precision, if `double` asks for that. NULL if there is none, or if the variable is "none".
# A name that matches nothing is an error, not a skip.
find_test_opencl <- function(double = TRUE) {
  name <- Sys.getenv("CLBAYES_TEST_DEVICE")
  if (name == "none") {
    return(NULL)
  }
  if (nzchar(name)) {
    return(opencl(name))
  }
  if (any(opencl_devices()$double_precision)) {
    return(new_opencl_device(find_device(NULL, "double")))
  }
  if (!double && nrow(opencl_devices()) > 0) opencl()
}

# A named list: the CPU back end, then the OpenCL device if there is one.
test_devices <- function() {
  Filter(Negate(is.null), list(cpu = cpu(), opencl = find_test_opencl()))
}

# tools/test looks for this reason among the skips.
test_opencl <- function(double = TRUE) {
  find_test_opencl(double) %||% testthat::skip("no OpenCL device")
}
