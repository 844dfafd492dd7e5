/* Stands before the real loader, and steers round two faults in the record that Oclgrind 21.10
 * keeps of initialised memory: a store by the host replaces a buffer's whole record, and a new
 * buffer inherits the record of a released one. So a buffer that the host stores into is stored
 * again in full, which makes all of it count as initialised, and none is ever released. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define EVENTS cl_uint waits, const cl_event *wait_list, cl_event *event

static cl_int store_in_full(cl_command_queue queue, cl_mem memory, cl_int code) {
  size_t size = 0;
  if (code == CL_SUCCESS) code = clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL);
  void *bytes = malloc(size);
  if (code == CL_SUCCESS) code = clEnqueueReadBuffer(queue, memory, 1, 0, size, bytes, 0, 0, 0);
  if (code == CL_SUCCESS) {
    code = REAL(clEnqueueWriteBuffer)(queue, memory, 1, 0, size, bytes, 0, 0, 0);
  }
  free(bytes);
  return code;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking, size_t offset,
                            size_t size, const void *host, EVENTS) {
  return store_in_full(queue, memory,
                       REAL(clEnqueueWriteBuffer)(queue, memory, blocking, offset, size, host,
                                                  waits, wait_list, event));
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem memory, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size, EVENTS) {
  return store_in_full(queue, memory,
                       REAL(clEnqueueFillBuffer)(queue, memory, pattern, pattern_size, offset, size,
                                                 waits, wait_list, event));
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t size, EVENTS) {
  return store_in_full(queue, to,
                       REAL(clEnqueueCopyBuffer)(queue, from, to, from_offset, to_offset, size,
                                                 waits, wait_list, event));
}

cl_int clReleaseMemObject(cl_mem memory) { return CL_SUCCESS; }
