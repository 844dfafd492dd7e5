.onLoad <- function(libname, pkgname) {
  state$process <- Sys.getpid()
  known <- getOption("marginaleffects_model_classes")
  options(marginaleffects_model_classes = union(known, "clbayes_glm"))
  register_recent_method("ggeffects", "get_predictions", predict_for_ggeffects)
  register_recent_method("insight", "find_transformation", find_response_transformation)
  .Call(ffi_start_runtime, system.file("kernels", package = pkgname))
}

# The compiled code stays loaded: device matrices that outlive the namespace need their finalizers.
.onUnload <- function(libpath) .Call(ffi_close_devices)
