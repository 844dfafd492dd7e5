/* The part of OpenCL 1.2 that the package calls, so that it builds without Khronos's headers. A
 * test compiles these lists against those headers. */
#ifndef CLB_OPENCL_API_H
#define CLB_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_ulong;

/* The tags are Khronos's, which lets that test compare the types. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
typedef struct _cl_platform_id *cl_platform_id;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_context *cl_context;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_program *cl_program;
typedef struct _cl_kernel *cl_kernel;
typedef struct _cl_event *cl_event;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

typedef void (*clb_context_notice)(const char *, const void *, size_t, void *);
typedef void (*clb_build_notice)(cl_program, void *);

/* clang-format off */
#define CLB_CL_ERRORS(X) \
  X(CL_DEVICE_NOT_FOUND, -1) \
  X(CL_DEVICE_NOT_AVAILABLE, -2) \
  X(CL_COMPILER_NOT_AVAILABLE, -3) \
  X(CL_MEM_OBJECT_ALLOCATION_FAILURE, -4) \
  X(CL_OUT_OF_RESOURCES, -5) \
  X(CL_OUT_OF_HOST_MEMORY, -6) \
  X(CL_MEM_COPY_OVERLAP, -8) \
  X(CL_BUILD_PROGRAM_FAILURE, -11) \
  X(CL_MAP_FAILURE, -12) \
  X(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, -14) \
  X(CL_KERNEL_ARG_INFO_NOT_AVAILABLE, -19) \
  X(CL_INVALID_VALUE, -30) \
  X(CL_INVALID_PLATFORM, -32) \
  X(CL_INVALID_DEVICE, -33) \
  X(CL_INVALID_CONTEXT, -34) \
  X(CL_INVALID_COMMAND_QUEUE, -36) \
  X(CL_INVALID_MEM_OBJECT, -38) \
  X(CL_INVALID_BINARY, -42) \
  X(CL_INVALID_BUILD_OPTIONS, -43) \
  X(CL_INVALID_PROGRAM_EXECUTABLE, -45) \
  X(CL_INVALID_KERNEL_NAME, -46) \
  X(CL_INVALID_KERNEL_DEFINITION, -47) \
  X(CL_INVALID_KERNEL, -48) \
  X(CL_INVALID_ARG_INDEX, -49) \
  X(CL_INVALID_ARG_VALUE, -50) \
  X(CL_INVALID_ARG_SIZE, -51) \
  X(CL_INVALID_KERNEL_ARGS, -52) \
  X(CL_INVALID_WORK_GROUP_SIZE, -54) \
  X(CL_INVALID_WORK_ITEM_SIZE, -55) \
  X(CL_INVALID_OPERATION, -59) \
  X(CL_INVALID_BUFFER_SIZE, -61) \
  X(CL_INVALID_GLOBAL_WORK_SIZE, -63) \
  X(CL_PLATFORM_NOT_FOUND_KHR, -1001)

#define CLB_CL_CONSTANTS(X) \
  X(CL_SUCCESS, 0) \
  X(CL_COMPLETE, 0) \
  X(CL_FALSE, 0) \
  X(CL_TRUE, 1) \
  X(CL_PLATFORM_VERSION, 0x0901) \
  X(CL_PLATFORM_NAME, 0x0902) \
  X(CL_DEVICE_TYPE_CPU, 2) \
  X(CL_DEVICE_TYPE_GPU, 4) \
  X(CL_DEVICE_TYPE, 0x1000) \
  X(CL_DEVICE_MAX_COMPUTE_UNITS, 0x1002) \
  X(CL_DEVICE_MAX_WORK_GROUP_SIZE, 0x1004) \
  X(CL_DEVICE_MAX_MEM_ALLOC_SIZE, 0x1010) \
  X(CL_DEVICE_SINGLE_FP_CONFIG, 0x101B) \
  X(CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, 1 << 7) \
  X(CL_DEVICE_GLOBAL_MEM_SIZE, 0x101F) \
  X(CL_DEVICE_LOCAL_MEM_SIZE, 0x1023) \
  X(CL_DEVICE_NAME, 0x102B) \
  X(CL_DEVICE_VENDOR, 0x102C) \
  X(CL_DRIVER_VERSION, 0x102D) \
  X(CL_DEVICE_VERSION, 0x102F) \
  X(CL_DEVICE_DOUBLE_FP_CONFIG, 0x1032) \
  X(CL_DEVICE_HOST_UNIFIED_MEMORY, 0x1035) \
  X(CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 0x4000) \
  X(CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 0x4001) \
  X(CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, 0x4254) \
  X(CL_CONTEXT_PLATFORM, 0x1084) \
  X(CL_MEM_READ_WRITE, 1) \
  X(CL_MEM_ALLOC_HOST_PTR, 16) \
  X(CL_MAP_READ, 1) \
  X(CL_MAP_WRITE, 2) \
  X(CL_PROGRAM_BINARY_SIZES, 0x1165) \
  X(CL_PROGRAM_BINARIES, 0x1166) \
  X(CL_PROGRAM_KERNEL_NAMES, 0x1168) \
  X(CL_PROGRAM_BUILD_LOG, 0x1183) \
  X(CL_KERNEL_NUM_ARGS, 0x1191) \
  X(CL_KERNEL_ARG_ADDRESS_QUALIFIER, 0x1196) \
  X(CL_KERNEL_ARG_TYPE_NAME, 0x1198) \
  X(CL_KERNEL_ARG_TYPE_QUALIFIER, 0x1199) \
  X(CL_KERNEL_ARG_NAME, 0x119A) \
  X(CL_KERNEL_ARG_ADDRESS_GLOBAL, 0x119B) \
  X(CL_KERNEL_ARG_ADDRESS_LOCAL, 0x119C) \
  X(CL_KERNEL_ARG_ADDRESS_CONSTANT, 0x119D) \
  X(CL_KERNEL_ARG_TYPE_CONST, 1) \
  X(CL_KERNEL_WORK_GROUP_SIZE, 0x11B0) \
  X(CL_KERNEL_COMPILE_WORK_GROUP_SIZE, 0x11B1) \
  X(CL_KERNEL_LOCAL_MEM_SIZE, 0x11B2) \
  X(CL_EVENT_COMMAND_EXECUTION_STATUS, 0x11D3)

#define CLB_CL_ALL_DEVICES 0xFFFFFFFFU

#define CLB_QUERY_PARAMETERS cl_uint what, size_t size, void *value, size_t *needed
#define CLB_QUERY_ARGUMENTS what, size, value, needed
#define CLB_EVENT_PARAMETERS cl_uint waits, const cl_event *wait_list, cl_event *event
#define CLB_EVENT_ARGUMENTS waits, wait_list, event

/* X(kind, result, name, parameters, arguments). A CALL returns a code; an ENQUEUE does too, and
 * may make an event; a CREATE returns an object and sets `code`; a RELEASE ends one. */
#define CLB_CL_FUNCTIONS(X) \
  X(CALL, cl_int, clGetPlatformIDs, (cl_uint capacity, cl_platform_id *ids, cl_uint *count), \
    (capacity, ids, count)) \
  X(CALL, cl_int, clGetPlatformInfo, (cl_platform_id id, CLB_QUERY_PARAMETERS), \
    (id, CLB_QUERY_ARGUMENTS)) \
  X(CALL, cl_int, clGetDeviceIDs, \
    (cl_platform_id id, cl_ulong type, cl_uint capacity, cl_device_id *ids, cl_uint *count), \
    (id, type, capacity, ids, count)) \
  X(CALL, cl_int, clGetDeviceInfo, (cl_device_id id, CLB_QUERY_PARAMETERS), \
    (id, CLB_QUERY_ARGUMENTS)) \
  X(CREATE, cl_context, clCreateContext, \
    (const intptr_t *properties, cl_uint count, const cl_device_id *ids, \
     clb_context_notice notice, void *data, cl_int *code), \
    (properties, count, ids, notice, data, code)) \
  X(CREATE, cl_command_queue, clCreateCommandQueue, \
    (cl_context context, cl_device_id id, cl_ulong properties, cl_int *code), \
    (context, id, properties, code)) \
  X(CREATE, cl_mem, clCreateBuffer, \
    (cl_context context, cl_ulong flags, size_t size, void *host, cl_int *code), \
    (context, flags, size, host, code)) \
  X(CREATE, cl_program, clCreateProgramWithSource, \
    (cl_context context, cl_uint count, const char **texts, const size_t *sizes, cl_int *code), \
    (context, count, texts, sizes, code)) \
  X(CREATE, cl_program, clCreateProgramWithBinary, \
    (cl_context context, cl_uint count, const cl_device_id *ids, const size_t *sizes, \
     const unsigned char **binaries, cl_int *codes, cl_int *code), \
    (context, count, ids, sizes, binaries, codes, code)) \
  X(CREATE, cl_kernel, clCreateKernel, (cl_program program, const char *name, cl_int *code), \
    (program, name, code)) \
  X(CALL, cl_int, clBuildProgram, \
    (cl_program program, cl_uint count, const cl_device_id *ids, const char *options, \
     clb_build_notice notice, void *data), \
    (program, count, ids, options, notice, data)) \
  X(CALL, cl_int, clGetProgramInfo, (cl_program program, CLB_QUERY_PARAMETERS), \
    (program, CLB_QUERY_ARGUMENTS)) \
  X(CALL, cl_int, clGetProgramBuildInfo, \
    (cl_program program, cl_device_id id, CLB_QUERY_PARAMETERS), \
    (program, id, CLB_QUERY_ARGUMENTS)) \
  X(CALL, cl_int, clGetKernelInfo, (cl_kernel kernel, CLB_QUERY_PARAMETERS), \
    (kernel, CLB_QUERY_ARGUMENTS)) \
  X(CALL, cl_int, clGetKernelArgInfo, (cl_kernel kernel, cl_uint index, CLB_QUERY_PARAMETERS), \
    (kernel, index, CLB_QUERY_ARGUMENTS)) \
  X(CALL, cl_int, clGetKernelWorkGroupInfo, \
    (cl_kernel kernel, cl_device_id id, CLB_QUERY_PARAMETERS), (kernel, id, CLB_QUERY_ARGUMENTS)) \
  X(CALL, cl_int, clSetKernelArg, \
    (cl_kernel kernel, cl_uint index, size_t size, const void *value), \
    (kernel, index, size, value)) \
  X(ENQUEUE, cl_int, clEnqueueNDRangeKernel, \
    (cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offsets, \
     const size_t *global, const size_t *local, CLB_EVENT_PARAMETERS), \
    (queue, kernel, axes, offsets, global, local, CLB_EVENT_ARGUMENTS)) \
  X(ENQUEUE, cl_int, clEnqueueWriteBuffer, \
    (cl_command_queue queue, cl_mem memory, cl_uint blocking, size_t offset, size_t size, \
     const void *host, CLB_EVENT_PARAMETERS), \
    (queue, memory, blocking, offset, size, host, CLB_EVENT_ARGUMENTS)) \
  X(ENQUEUE, cl_int, clEnqueueReadBuffer, \
    (cl_command_queue queue, cl_mem memory, cl_uint blocking, size_t offset, size_t size, \
     void *host, CLB_EVENT_PARAMETERS), \
    (queue, memory, blocking, offset, size, host, CLB_EVENT_ARGUMENTS)) \
  X(ENQUEUE, cl_int, clEnqueueCopyBuffer, \
    (cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, \
     size_t size, CLB_EVENT_PARAMETERS), \
    (queue, from, to, from_offset, to_offset, size, CLB_EVENT_ARGUMENTS)) \
  X(ENQUEUE, cl_int, clEnqueueFillBuffer, \
    (cl_command_queue queue, cl_mem memory, const void *pattern, size_t pattern_size, \
     size_t offset, size_t size, CLB_EVENT_PARAMETERS), \
    (queue, memory, pattern, pattern_size, offset, size, CLB_EVENT_ARGUMENTS)) \
  X(CREATE, void *, clEnqueueMapBuffer, \
    (cl_command_queue queue, cl_mem memory, cl_uint blocking, cl_ulong flags, size_t offset, \
     size_t size, CLB_EVENT_PARAMETERS, cl_int *code), \
    (queue, memory, blocking, flags, offset, size, CLB_EVENT_ARGUMENTS, code)) \
  X(RELEASE, cl_int, clEnqueueUnmapMemObject, \
    (cl_command_queue queue, cl_mem memory, void *host, CLB_EVENT_PARAMETERS), \
    (queue, memory, host, CLB_EVENT_ARGUMENTS)) \
  X(ENQUEUE, cl_int, clEnqueueMarkerWithWaitList, (cl_command_queue queue, CLB_EVENT_PARAMETERS), \
    (queue, CLB_EVENT_ARGUMENTS)) \
  X(CALL, cl_int, clGetEventInfo, (cl_event event, CLB_QUERY_PARAMETERS), \
    (event, CLB_QUERY_ARGUMENTS)) \
  X(CALL, cl_int, clWaitForEvents, (cl_uint count, const cl_event *events), (count, events)) \
  X(CALL, cl_int, clFlush, (cl_command_queue queue), (queue)) \
  X(CALL, cl_int, clFinish, (cl_command_queue queue), (queue)) \
  X(RELEASE, cl_int, clReleaseEvent, (cl_event event), (event)) \
  X(RELEASE, cl_int, clReleaseKernel, (cl_kernel kernel), (kernel)) \
  X(RELEASE, cl_int, clReleaseProgram, (cl_program program), (program)) \
  X(RELEASE, cl_int, clReleaseMemObject, (cl_mem memory), (memory)) \
  X(RELEASE, cl_int, clReleaseCommandQueue, (cl_command_queue queue), (queue)) \
  X(RELEASE, cl_int, clReleaseContext, (cl_context context), (context))
/* clang-format on */

#ifndef CL_VERSION_1_2
#define CLB_ENUMERATOR(name, value) name = (value),
enum { CLB_CL_ERRORS(CLB_ENUMERATOR) CLB_CL_CONSTANTS(CLB_ENUMERATOR) };
#undef CLB_ENUMERATOR
#endif

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CLB_MEMBER(kind, result, name, parameters, arguments) result(*name) parameters;
typedef struct {
  CLB_CL_FUNCTIONS(CLB_MEMBER)
} clb_cl_functions;
#undef CLB_MEMBER

#endif
