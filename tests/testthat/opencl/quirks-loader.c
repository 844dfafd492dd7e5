/* Stands before the real loader, and gives it the habits and faults of other drivers. Each is a
 * variable that is read at every call, so one process can try several.
 *
 * QUIRK_TYPE, QUIRK_PLATFORM, QUIRK_VERSION, QUIRK_UNITS, QUIRK_SUB_SLICE: what devices report.
 * QUIRK_GROUP: each kernel's largest work-group, or "required" for the size that it asks for.
 * QUIRK_BYTES, QUIRK_FULL: the device's memory, and the code for a buffer beyond it.
 * QUIRK_REFUSE: programs with this text in their options give no kernels.
 * QUIRK_FROM, QUIRK_TO: text that the compiler mistakes for other text, unless the options hold
 *   QUIRK_UNLESS.
 * QUIRK_LOG: a file that gets the options of each kernel named QUIRK_KERNEL that is launched. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum { TEXT_SIZE = 4096 };

static long number(const char *name) { return getenv(name) != NULL ? atol(getenv(name)) : 0; }

cl_int clGetPlatformInfo(cl_platform_id id, cl_platform_info what, size_t room, void *out,
                         size_t *needed) {
  const char *text = what == CL_PLATFORM_NAME      ? getenv("QUIRK_PLATFORM")
                     : what == CL_PLATFORM_VERSION ? getenv("QUIRK_VERSION")
                                                   : NULL;
  if (text == NULL || out == NULL) return REAL(clGetPlatformInfo)(id, what, room, out, needed);
  snprintf(out, room, "%s", text);
  return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id id, cl_device_info what, size_t room, void *out,
                       size_t *needed) {
  if (what == CL_DEVICE_TYPE && number("QUIRK_TYPE") > 0) {
    *(cl_device_type *)out = number("QUIRK_TYPE");
  } else if (what == CL_DEVICE_MAX_COMPUTE_UNITS && number("QUIRK_UNITS") > 0) {
    *(cl_uint *)out = number("QUIRK_UNITS");
  } else if (what == CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL && number("QUIRK_SUB_SLICE") > 0) {
    *(cl_uint *)out = number("QUIRK_SUB_SLICE");
  } else {
    return REAL(clGetDeviceInfo)(id, what, room, out, needed);
  }
  return CL_SUCCESS;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id id, cl_kernel_work_group_info what,
                                size_t room, void *out, size_t *needed) {
  const cl_int code = REAL(clGetKernelWorkGroupInfo)(kernel, id, what, room, out, needed);
  if (what != CL_KERNEL_WORK_GROUP_SIZE || getenv("QUIRK_GROUP") == NULL) return code;
  size_t required[3] = {0};
  clGetKernelWorkGroupInfo(kernel, id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required,
                           NULL);
  const size_t limit = number("QUIRK_GROUP") > 0 ? (size_t)number("QUIRK_GROUP") : required[0];
  if (limit > 0) *(size_t *)out = limit;
  return code;
}

static long live_bytes;

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                      cl_int *code) {
  if (number("QUIRK_BYTES") > 0 && flags == CL_MEM_READ_WRITE &&
      live_bytes + (long)size > number("QUIRK_BYTES")) {
    *code = number("QUIRK_FULL");
    return NULL;
  }
  if (flags == CL_MEM_READ_WRITE) live_bytes += size;
  return REAL(clCreateBuffer)(context, flags, size, host, code);
}

cl_int clReleaseMemObject(cl_mem memory) {
  size_t size = 0;
  cl_mem_flags flags = 0;
  clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL);
  clGetMemObjectInfo(memory, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
  if (flags == CL_MEM_READ_WRITE) live_bytes -= size;
  return REAL(clReleaseMemObject)(memory);
}

static void read_options(cl_program program, char options[TEXT_SIZE]) {
  cl_device_id id = NULL;
  clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof id, &id, NULL);
  clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_OPTIONS, TEXT_SIZE, options, NULL);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *code) {
  char options[TEXT_SIZE] = "";
  read_options(program, options);
  if (getenv("QUIRK_REFUSE") == NULL || strstr(options, getenv("QUIRK_REFUSE")) == NULL) {
    return REAL(clCreateKernel)(program, name, code);
  }
  *code = CL_INVALID_KERNEL;
  return NULL;
}

/* The options are not known yet, so the source gets both texts and the build chooses. */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *sizes, cl_int *code) {
  const char *from = getenv("QUIRK_FROM"), *place = from != NULL ? strstr(texts[0], from) : NULL;
  if (place == NULL) return REAL(clCreateProgramWithSource)(context, count, texts, sizes, code);
  char *both = NULL;
  if (asprintf(&both, "%.*s\n#ifdef MISTAKEN\n%s\n#else\n%s\n#endif\n%s", (int)(place - texts[0]),
               texts[0], getenv("QUIRK_TO"), from, place + strlen(from)) < 0) {
    abort();
  }
  cl_program program =
      REAL(clCreateProgramWithSource)(context, 1, (const char **)&both, NULL, code);
  free(both);
  return program;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *ids,
                      const char *options, void (*notice)(cl_program, void *), void *data) {
  const char *unless = getenv("QUIRK_UNLESS");
  const int errs = getenv("QUIRK_FROM") != NULL && (unless == NULL || !strstr(options, unless));
  char all[TEXT_SIZE];
  snprintf(all, sizeof all, "%s%s", options, errs ? " -DMISTAKEN" : "");
  return REAL(clBuildProgram)(program, count, ids, all, notice, data);
}

static void log_launch(cl_kernel kernel) {
  char name[TEXT_SIZE] = "", options[TEXT_SIZE] = "";
  cl_program program = NULL;
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  if (strcmp(name, getenv("QUIRK_KERNEL")) != 0) return;
  clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  read_options(program, options);
  FILE *file = fopen(getenv("QUIRK_LOG"), "a");
  fprintf(file, "%s\n", options);
  fclose(file);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t *offsets, const size_t *global, const size_t *local,
                              cl_uint waits, const cl_event *wait_list, cl_event *event) {
  if (number("QUIRK_GROUP") > 0 && local[0] > (size_t)number("QUIRK_GROUP")) {
    return CL_INVALID_WORK_GROUP_SIZE;
  }
  if (getenv("QUIRK_KERNEL") != NULL) log_launch(kernel);
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offsets, global, local, waits, wait_list,
                                      event);
}
