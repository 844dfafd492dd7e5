/* Makes allocations, polls and OpenCL calls fail, and counts what is left behind. Each takes the
 * successes before the failure, or a negative number to disarm. It returns the count that was left
 * from the previous call, which is negative if that failure happened. */
#include <string.h>

#include "base/memory.h"
#include "base/monitor.h"
#include "opencl/loader.h"
#include "r/bridge.h"
#include "simd/lanes.h"

SEXP ffi_fail_allocation_after(SEXP successes) {
  return Rf_ScalarReal((double)clb_fail_allocation_after(Rf_asInteger(successes)));
}

SEXP ffi_host_live_bytes(void) { return Rf_ScalarReal((double)clb_live_bytes()); }

SEXP ffi_interrupt_after(SEXP polls) {
  return Rf_ScalarReal((double)clb_interrupt_after(Rf_asInteger(polls)));
}

/* Imitates a processor with narrower vectors, and gives the width that is now in use. */
SEXP ffi_cpu_lanes(SEXP most) {
  clb_cpu_limit_lanes((size_t)Rf_asInteger(most));
  return Rf_ScalarInteger((int)clb_cpu_lanes());
}

static clb_cl_functions real;
static long until_failure = -1, live_objects;
static cl_int failure;
static bool failure_lasts, has_failed;

/* The queries of one wait count once, so that the count does not depend on the device's speed. */
static bool fails_now(const char *name) {
  static bool was_waiting;
  const bool is_waiting = strcmp(name, "clGetEventInfo") == 0, repeats = is_waiting && was_waiting;
  was_waiting = is_waiting;
  if (repeats) return has_failed && failure_lasts;
  if (until_failure >= 0 && until_failure-- == 0) return has_failed = true;
  return has_failed && failure_lasts;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FAULTY_CALL(result, name, call) return fails_now(name) ? failure : call;
#define FAULTY_ENQUEUE(result, name, call)                 \
  const cl_int code = fails_now(name) ? failure : call;    \
  if (code == CL_SUCCESS && event != NULL) live_objects++; \
  return code;
#define FAULTY_CREATE(result, name, call) \
  if (fails_now(name)) {                  \
    *code = failure;                      \
    return NULL;                          \
  }                                       \
  result object = call;                   \
  if (object != NULL) live_objects++;     \
  return object;
/* Nothing can be done about a release that fails, so the object goes in any case. */
#define FAULTY_RELEASE(result, name, call) \
  const cl_int code = call;                \
  live_objects--;                          \
  return fails_now(name) ? failure : code;

#define DEFINE(kind, result, name, parameters, arguments) \
  static result faulty_##name parameters { FAULTY_##kind(result, #name, real.name arguments) }
/* NOLINTEND(bugprone-macro-parentheses) */
CLB_CL_FUNCTIONS(DEFINE)

/* Replaces the loader's table of functions. If `lasting`, all later calls fail with `code` too, as
 * on a lost device. */
SEXP ffi_fail_opencl_after(SEXP successes, SEXP code, SEXP lasting) {
  if (clb_loader_name()[0] == '\0') raise_bad_input("The OpenCL loader is not open.");
  if (real.clFinish == NULL) {
    real = clb_cl;
#define REPLACE(kind, result, name, parameters, arguments) clb_cl.name = faulty_##name;
    CLB_CL_FUNCTIONS(REPLACE)
  }
  const long left = until_failure;
  until_failure = Rf_asInteger(successes);
  failure = Rf_asInteger(code);
  failure_lasts = Rf_asLogical(lasting) == TRUE;
  has_failed = false;
  return Rf_ScalarReal((double)left);
}

/* Objects made less objects released, since the table was replaced. */
SEXP ffi_live_opencl_objects(void) { return Rf_ScalarReal((double)live_objects); }
