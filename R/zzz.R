.onLoad <- function(libname, pkgname) {
  state$process <- Sys.getpid()
  register_model_class()
  .Call(ffi_start_runtime, system.file("kernels", package = pkgname))
}

# The compiled code stays loaded: device matrices that outlive the namespace need their finalizers.
.onUnload <- function(libpath) {
  .Call(ffi_stop_threads)
  .Call(ffi_close_devices)
}
