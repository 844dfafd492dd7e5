#include "testing/faults.h"

#include <string.h>

#include "opencl/loader.h"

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

long clb_fail_opencl_after(long successes, int code, bool lasting) {
  if (real.clFinish == NULL) {
    real = clb_cl;
#define REPLACE(kind, result, name, parameters, arguments) clb_cl.name = faulty_##name;
    CLB_CL_FUNCTIONS(REPLACE)
  }
  const long left = until_failure;
  until_failure = successes;
  failure = code;
  failure_lasts = lasting;
  has_failed = false;
  return left;
}

long clb_live_opencl_objects(void) { return live_objects; }
