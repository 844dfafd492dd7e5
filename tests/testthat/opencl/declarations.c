/* Compiles only if the package's declarations agree with Khronos's. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include "opencl/api.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
CLB_CL_ERRORS(SAME_VALUE)
CLB_CL_CONSTANTS(SAME_VALUE)
SAME_VALUE(CL_DEVICE_TYPE_ALL, CLB_CL_ALL_DEVICES)

#define SAME_TYPE(kind, result, name, parameters, arguments) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);
CLB_CL_FUNCTIONS(SAME_TYPE)
