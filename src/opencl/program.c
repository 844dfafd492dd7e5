/* Built programs in memory, their kernels, and launches. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sizes.h"
#include "opencl/device.h"

enum { KEPT_PROGRAMS = 256 };

/* A reference to a kernel is a reference to its program, which owns it. */
struct clb_kernel {
  clb_program *program;
  cl_kernel handle;
  clb_kernel *next;
  size_t max_group, required_group[3];
  cl_ulong local_bytes;
  uint64_t serial;
  cl_uint parameter_count;
  char name[];
};

struct clb_program {
  clb_device *device;
  cl_program handle;
  clb_program *next;
  clb_kernel *kernels;
  size_t references, part_count;
  bool unoptimised;
  char parts[]; /* the strings that source_part() gives, each with its final zero */
};

static size_t count_parts(const clb_program_source *source) {
  size_t count = 2;
  while (source->files != NULL && source->files[count - 2] != NULL) count++;
  return count;
}

static const char *source_part(const clb_program_source *source, size_t index) {
  const char *part = index == 0 ? source->options : source->text;
  if (index >= 2) part = source->files[index - 2];
  return part == NULL ? "" : part;
}

static bool was_built_from(const clb_program *program, const clb_program_source *source,
                           size_t part_count) {
  if (program->part_count != part_count || program->unoptimised != source->unoptimised)
    return false;
  const char *part = program->parts;
  for (size_t i = 0; i < part_count; i++, part += strlen(part) + 1) {
    if (strcmp(part, source_part(source, i)) != 0) return false;
  }
  return true;
}

static void release_program(clb_program *program) {
  if (--program->references > 0) return;
  while (program->kernels != NULL) {
    clb_kernel *kernel = program->kernels;
    program->kernels = kernel->next;
    if (!clb_driver_inherited()) (void)clb_cl.clReleaseKernel(kernel->handle);
    clb_free(kernel);
  }
  if (!clb_driver_inherited()) (void)clb_cl.clReleaseProgram(program->handle);
  program->device->dependants--;
  clb_free(program);
}

static void keep_programs(clb_device *device, size_t count) {
  clb_program **link = &device->programs;
  for (size_t i = 0; i < count && *link != NULL; i++) link = &(*link)->next;
  while (*link != NULL) {
    clb_program *program = *link;
    *link = program->next;
    release_program(program);
  }
}

void clb_programs_trim(clb_device *device) { keep_programs(device, 0); }

static clb_status new_program(clb_device *device, const clb_program_source *source,
                              clb_program **out, clb_error *err) {
  const size_t part_count = count_parts(source);
  size_t size = 0;
  for (size_t i = 0; i < part_count; i++) size += strlen(source_part(source, i)) + 1;
  clb_program *program = clb_allocate(1, sizeof *program + size);
  if (program == NULL) return clb_no_memory(err, "a kernel's record");
  const clb_status status = clb_compile(device, source, &program->handle, err);
  if (status != CLB_OK) {
    clb_free(program);
    return status;
  }
  char *part = program->parts;
  for (size_t i = 0; i < part_count; i++, part += strlen(part) + 1) {
    memcpy(part, source_part(source, i), strlen(source_part(source, i)) + 1);
  }
  program->device = device;
  program->part_count = part_count;
  program->unoptimised = source->unoptimised;
  program->references = 1;
  device->dependants++;
  *out = program;
  return CLB_OK;
}

/* The device's list owns the result. */
static clb_status find_program(clb_device *device, const clb_program_source *source,
                               clb_program **out, clb_error *err) {
  CLB_TRY(clb_device_check(device, err));
  const size_t part_count = count_parts(source);
  clb_program **link = &device->programs;
  while (*link != NULL && !was_built_from(*link, source, part_count)) link = &(*link)->next;
  clb_program *program = *link;
  if (program != NULL) {
    *link = program->next;
  } else {
    CLB_TRY(new_program(device, source, &program, err));
    keep_programs(device, KEPT_PROGRAMS - 1);
  }
  program->next = device->programs;
  device->programs = *out = program;
  return CLB_OK;
}

static cl_int query_kernel(clb_kernel *kernel, cl_device_id id) {
  const struct {
    cl_uint what;
    size_t size;
    void *value;
  } queries[] = {
      {CL_KERNEL_WORK_GROUP_SIZE, sizeof kernel->max_group, &kernel->max_group},
      {CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof kernel->required_group, kernel->required_group},
      {CL_KERNEL_LOCAL_MEM_SIZE, sizeof kernel->local_bytes, &kernel->local_bytes}};
  cl_int code = clb_cl.clGetKernelInfo(kernel->handle, CL_KERNEL_NUM_ARGS, sizeof(cl_uint),
                                       &kernel->parameter_count, NULL);
  for (size_t i = 0; code == CL_SUCCESS && i < sizeof queries / sizeof queries[0]; i++) {
    code = clb_cl.clGetKernelWorkGroupInfo(kernel->handle, id, queries[i].what, queries[i].size,
                                           queries[i].value, NULL);
  }
  return code;
}

static clb_status add_kernel(clb_program *program, const char *name, clb_error *err) {
  clb_kernel *kernel = clb_allocate(1, sizeof *kernel + strlen(name) + 1);
  if (kernel == NULL) return clb_no_memory(err, "a kernel's record");
  cl_int code = CL_SUCCESS;
  kernel->handle = clb_cl.clCreateKernel(program->handle, name, &code);
  if (code == CL_SUCCESS) {
    code = query_kernel(kernel, program->device->found.id);
    if (code != CL_SUCCESS) (void)clb_cl.clReleaseKernel(kernel->handle);
  }
  if (code != CL_SUCCESS) {
    clb_free(kernel);
    if (code != CL_INVALID_KERNEL_NAME) return clb_cl_check_build(code, "create a kernel", err);
    return clb_fail(err, CLB_BUILD_FAILED, "The source has no kernel named `%s`.", name);
  }
  memcpy(kernel->name, name, strlen(name) + 1);
  static uint64_t kernels_made;
  kernel->serial = ++kernels_made;
  kernel->program = program;
  kernel->next = program->kernels;
  program->kernels = kernel;
  return CLB_OK;
}

clb_status clb_kernel_get(clb_device *device, const clb_program_source *source, const char *name,
                          clb_kernel **out, clb_error *err) {
  clb_program *program = NULL;
  CLB_TRY(find_program(device, source, &program, err));
  clb_kernel *kernel = program->kernels;
  while (kernel != NULL && strcmp(kernel->name, name) != 0) kernel = kernel->next;
  if (kernel == NULL) {
    CLB_TRY(add_kernel(program, name, err));
    kernel = program->kernels;
  }
  *out = clb_kernel_retain(kernel);
  return CLB_OK;
}

clb_kernel *clb_kernel_retain(clb_kernel *kernel) {
  if (kernel != NULL) kernel->program->references++;
  return kernel;
}

void clb_kernel_release(clb_kernel *kernel) {
  if (kernel != NULL) release_program(kernel->program);
}

uint64_t clb_kernel_serial(const clb_kernel *kernel) { return kernel->serial; }

size_t clb_kernel_max_group(const clb_kernel *kernel) { return kernel->max_group; }

size_t clb_kernel_required_group(const clb_kernel *kernel, size_t axis) {
  return kernel->required_group[axis];
}

size_t clb_kernel_parameter_count(const clb_kernel *kernel) { return kernel->parameter_count; }

clb_status clb_program_kernel_names(clb_device *device, const clb_program_source *source,
                                    char *names, size_t size, clb_error *err) {
  clb_program *program = NULL;
  CLB_TRY(find_program(device, source, &program, err));
  memset(names, 0, size);
  const cl_int code =
      clb_cl.clGetProgramInfo(program->handle, CL_PROGRAM_KERNEL_NAMES, size - 1, names, NULL);
  return clb_cl_check(code, "list a program's kernels", err);
}

clb_status clb_kernel_describe_parameter(const clb_kernel *kernel, size_t index,
                                         clb_kernel_parameter *out, clb_error *err) {
  CLB_TRY(clb_device_check(kernel->program->device, err));
  *out = (clb_kernel_parameter){.space = CLB_SPACE_PRIVATE};
  cl_uint space = 0;
  cl_ulong qualifiers = 0;
  const struct {
    cl_uint what;
    size_t size;
    void *value;
  } queries[] = {{CL_KERNEL_ARG_NAME, sizeof out->name - 1, out->name},
                 {CL_KERNEL_ARG_TYPE_NAME, sizeof out->type - 1, out->type},
                 {CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space},
                 {CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers}};
  for (size_t i = 0; i < sizeof queries / sizeof queries[0]; i++) {
    const cl_int code = clb_cl.clGetKernelArgInfo(kernel->handle, (cl_uint)index, queries[i].what,
                                                  queries[i].size, queries[i].value, NULL);
    CLB_TRY(clb_cl_check(code, "describe a kernel's parameter", err));
  }
  if (space == CL_KERNEL_ARG_ADDRESS_GLOBAL) out->space = CLB_SPACE_GLOBAL;
  if (space == CL_KERNEL_ARG_ADDRESS_CONSTANT) out->space = CLB_SPACE_CONSTANT;
  if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) out->space = CLB_SPACE_LOCAL;
  out->is_const = (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0 || out->space == CLB_SPACE_CONSTANT;
  return CLB_OK;
}

static clb_status set_argument(const clb_kernel *kernel, cl_uint index, const clb_arg *arg,
                               clb_error *err) {
  clb_device *device = kernel->program->device;
  cl_int code = CL_SUCCESS;
  if (arg->kind == CLB_ARG_BUFFER) {
    if (arg->buffer != NULL && arg->buffer->device != device) {
      CLB_TRY(clb_device_check(arg->buffer->device, err));
      return clb_fail(err, CLB_BAD_INPUT, "The kernel `%s` was given memory of another device.",
                      kernel->name);
    }
    cl_mem memory = arg->buffer == NULL ? NULL : arg->buffer->memory;
    code = clb_cl.clSetKernelArg(kernel->handle, index, sizeof(cl_mem), &memory);
  } else if (arg->kind == CLB_ARG_VALUE) {
    code = clb_cl.clSetKernelArg(kernel->handle, index, arg->bytes, arg->value);
  } else {
    code = clb_cl.clSetKernelArg(kernel->handle, index, arg->bytes == 0 ? 1 : arg->bytes, NULL);
  }
  return clb_cl_check(code, "set a kernel's argument", err);
}

/* Some drivers abort instead of refusing a launch that needs too much local memory. */
static clb_status check_launch(const clb_kernel *kernel, const clb_arg *args, size_t count,
                               clb_error *err) {
  const clb_device_info *info = &kernel->program->device->found.info;
  if (count != kernel->parameter_count) {
    return clb_fail(err, CLB_BAD_INPUT, "The kernel `%s` takes %u arguments, not %.0f.",
                    kernel->name, (unsigned)kernel->parameter_count, (double)count);
  }
  double local_bytes = (double)kernel->local_bytes;
  for (size_t i = 0; i < count; i++) {
    if (args[i].kind == CLB_ARG_LOCAL) local_bytes += (double)args[i].bytes;
  }
  /* NVIDIA's driver counts a few bytes of its own, and refuses an excess safely. */
  if (local_bytes <= (double)info->local_bytes || info->nvidia_capability != 0) return CLB_OK;
  return clb_fail(err, CLB_DEVICE_FAILED,
                  "The kernel `%s` needs %.0f bytes of local memory, but %s has %.0f.",
                  kernel->name, local_bytes, info->name, (double)info->local_bytes);
}

/* A machine's NVIDIA cards share one compiler, so one failure speaks for all. */
static bool ptx_failed;

unsigned clb_ptx_capability(const clb_device_info *info) {
  const char *asked = getenv("CLBAYES_PTX");
  const bool given = asked != NULL && *asked != 0;
  const unsigned capability = given ? (unsigned)strtoul(asked, NULL, 10) : info->nvidia_capability;
  return ptx_failed || capability < 70 ? 0 : capability;
}

void clb_forgo_ptx(void) { ptx_failed = true; }

/* A fraction of a second on a slow card. NVIDIA's chips for computing drive no display. */
size_t clb_launch_products(const clb_device_info *info) {
  const unsigned capability = info->nvidia_capability;
  const bool is_watched = capability != 80 && capability != 90 && capability != 100;
  return clb_tuned(info->tuning.launch_products, is_watched ? UINT32_MAX : SIZE_MAX);
}

clb_status clb_launch(clb_kernel *kernel, clb_grid grid, const clb_arg *args, size_t count,
                      clb_error *err) {
  clb_device *device = kernel->program->device;
  CLB_TRY(clb_device_check(device, err));
  CLB_TRY(check_launch(kernel, args, count, err));
  const size_t global[] = {grid.groups[0] * grid.items[0], grid.groups[1] * grid.items[1]};
  if (global[0] == 0 || global[1] == 0) return CLB_OK;
  for (cl_uint i = 0; i < count; i++) CLB_TRY(set_argument(kernel, i, &args[i], err));
  cl_int code = clb_cl.clEnqueueNDRangeKernel(device->queue, kernel->handle, global[1] == 1 ? 1 : 2,
                                              NULL, global, grid.items, 0, NULL, NULL);
  /* NVIDIA's driver starts work unasked; others may hold it back until a flush. */
  if (code == CL_SUCCESS && device->found.info.nvidia_capability == 0) {
    code = clb_cl.clFlush(device->queue);
  }
  CLB_TRY(clb_queue_check(device, code, "launch a kernel", err));
  device->counters.launches++;
  return CLB_OK;
}
