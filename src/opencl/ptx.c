#include "opencl/ptx.h"

#include <stdlib.h>

/* A machine's NVIDIA cards share one compiler, so one failure speaks for all. */
static bool failed;

unsigned clb_ptx_capability(const clb_device_info *info) {
  const char *asked = getenv("CLBAYES_PTX");
  const bool given = asked != NULL && *asked != 0;
  const unsigned capability = given ? (unsigned)strtoul(asked, NULL, 10) : info->nvidia_capability;
  return failed || capability < 70 ? 0 : capability;
}

void clb_forgo_ptx(void) { failed = true; }
