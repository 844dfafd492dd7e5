/* Stands before the real loader, and makes each device a GPU without double precision. The options
 * and source of each program go to the folder that MOCK_PROGRAMS names, for a test to examine. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

cl_int clGetDeviceInfo(cl_device_id id, cl_device_info what, size_t room, void *out,
                       size_t *needed) {
  const cl_int code = REAL(clGetDeviceInfo)(id, what, room, out, needed);
  if (code != CL_SUCCESS || out == NULL) return code;
  if (what == CL_DEVICE_DOUBLE_FP_CONFIG) *(cl_device_fp_config *)out = 0;
  if (what == CL_DEVICE_TYPE) *(cl_device_type *)out = CL_DEVICE_TYPE_GPU;
  return code;
}

static void keep_program(cl_program program, const char *options) {
  static int count;
  char path[4096];
  snprintf(path, sizeof path, "%s/%d.cl", getenv("MOCK_PROGRAMS"), ++count);
  size_t size = 0;
  clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
  char *source = calloc(size + 1, 1);
  clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
  FILE *file = fopen(path, "w");
  if (file != NULL) {
    fprintf(file, "// %s\n%s", options, source);
    fclose(file);
  }
  free(source);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *ids,
                      const char *options, void (*notice)(cl_program, void *), void *data) {
  keep_program(program, options);
  return REAL(clBuildProgram)(program, count, ids, options, notice, data);
}
