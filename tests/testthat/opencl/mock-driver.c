/* An OpenCL driver for the real loader. It offers one GPU, on which no context can be made. The
 * variable MOCK_DRIVER gives it another fault: "no device" or "no double". */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch table;
static struct _cl_platform_id { cl_icd_dispatch *table; } platform = {&table};
static struct _cl_device_id { cl_icd_dispatch *table; } device = {&table};

static int has_fault(const char *fault) {
  const char *chosen = getenv("MOCK_DRIVER");
  return chosen != NULL && strcmp(chosen, fault) == 0;
}

static cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *needed) {
  if (out != NULL && room < size) return CL_INVALID_VALUE;
  if (out != NULL) memcpy(out, value, size);
  if (needed != NULL) *needed = size;
  return CL_SUCCESS;
}

#define TEXT(text) answer(text, sizeof(text), room, out, needed)
#define NUMBER(type, value) answer(&(type){value}, sizeof(type), room, out, needed)

static cl_int platform_info(cl_platform_id id, cl_uint what, size_t room, void *out,
                            size_t *needed) {
  if (what == CL_PLATFORM_EXTENSIONS) return TEXT("cl_khr_icd");
  if (what == CL_PLATFORM_VERSION) return TEXT("OpenCL 1.2");
  return TEXT("Mock");
}

static cl_int device_ids(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *out,
                         cl_uint *count) {
  if (has_fault("no device") || !(type & CL_DEVICE_TYPE_GPU)) return CL_DEVICE_NOT_FOUND;
  if (out != NULL) *out = &device;
  if (count != NULL) *count = 1;
  return CL_SUCCESS;
}

static cl_int device_info(cl_device_id id, cl_uint what, size_t room, void *out, size_t *needed) {
  switch (what) {
    case CL_DEVICE_NAME:
      return TEXT("Mock {card}");
    case CL_DEVICE_VENDOR:
    case CL_DEVICE_VERSION:
    case CL_DRIVER_VERSION:
      return TEXT("OpenCL 1.2");
    case CL_DEVICE_TYPE:
      return NUMBER(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_DOUBLE_FP_CONFIG:
      return NUMBER(cl_device_fp_config, has_fault("no double") ? 0 : CL_FP_FMA);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
      return NUMBER(cl_uint, 8);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return NUMBER(cl_bool, CL_FALSE);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
      return NUMBER(size_t, 256);
    default:
      return NUMBER(cl_ulong, 1 << 30);
  }
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *ids,
                                 void (*notice)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *code) {
  *code = CL_DEVICE_NOT_AVAILABLE;
  return NULL;
}

static cl_int platform_ids(cl_uint room, cl_platform_id *out, cl_uint *count) {
  table.clGetPlatformInfo = platform_info;
  table.clGetDeviceIDs = device_ids;
  table.clGetDeviceInfo = device_info;
  table.clCreateContext = create_context;
  if (out != NULL) *out = &platform;
  if (count != NULL) *count = 1;
  return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
  if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) return (void *)platform_ids;
  return strcmp(name, "clGetPlatformInfo") == 0 ? (void *)platform_info : NULL;
}
