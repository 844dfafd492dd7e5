# The steps of .ci/run that take the kernels through a second compiler.

# Intel's runtime for CPUs, as the only driver.
step_intel() {
  local prefix usual
  prefix=$(conda_environment intel-opencl intel-opencl-rt)
  usual=$(Rscript -e 'cat(Sys.getenv("LD_LIBRARY_PATH"))')
  # The runtime needs a newer libstdc++ than the system's, which R would load first.
  export R_LD_LIBRARY_PATH=$prefix/lib:$usual OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors/
  export CLBAYES_TEST_DEVICE="Intel(R) OpenCL" CLBAYES_CACHE_DIR=$scratch/intel-kernels
  mkdir "$CLBAYES_CACHE_DIR"
  Rscript -e '
    devices <- clbayes::opencl_devices()
    stopifnot(nrow(devices) > 0, startsWith(devices$platform_name, "Intel"))
    cat("Driver:", devices$platform_name[1], devices$version[1], "\n")'
  # The last of these files fails if any program before it needed a safer build.
  local files='algebra-(factor|product)|gp-(blocks|fit)|kernels(-chains)?|pointwise'
  files+='|matrix-(elementwise|reduce|shape|sparse)|resident-effects|single-pass|trials'
  Rscript tools/run-tests.R "^($files)\$"
}
