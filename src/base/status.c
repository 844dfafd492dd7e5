#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>

void clb_describe(clb_error *err, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(err->message, sizeof err->message, format, arguments);
  va_end(arguments);
}

const char *clb_status_name(clb_status status) {
  static const char *const names[] = {[CLB_OK] = "ok",
                                      [CLB_BAD_INPUT] = "bad_input",
                                      [CLB_IMPROPER] = "improper",
                                      [CLB_NUMERICAL] = "numerical",
                                      [CLB_NO_HOST_MEMORY] = "no_host_memory",
                                      [CLB_NO_DEVICE_MEMORY] = "no_device_memory",
                                      [CLB_NO_DEVICE] = "no_device",
                                      [CLB_DEVICE_FAILED] = "device_failed",
                                      [CLB_BUILD_FAILED] = "build_failed",
                                      [CLB_ROUNDING] = "rounding",
                                      [CLB_INTERRUPTED] = "interrupted"};
  return names[status];
}
