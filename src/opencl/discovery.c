#include "opencl/discovery.h"

#include <stdio.h>
#include <string.h>

#include "base/sizes.h"
#include "opencl/loader.h"

enum { NAME_SIZE = 256, LONGEST_ANSWER = 4096 };

static clb_inventory inventory;

const clb_inventory *clb_discovered(void) { return &inventory; }

/* The queries do nothing once `*code` holds a failure. */
static void query(cl_device_id id, cl_uint what, size_t size, void *value, cl_int *code) {
  if (*code == CL_SUCCESS) *code = clb_cl.clGetDeviceInfo(id, what, size, value, NULL);
}

static void query_name(cl_device_id id, cl_uint what, char name[NAME_SIZE], cl_int *code) {
  char answer[LONGEST_ANSWER] = "";
  query(id, what, sizeof answer - 1, answer, code);
  (void)snprintf(name, NAME_SIZE, "%.255s", answer);
}

static unsigned nvidia_capability(cl_device_id id) {
  cl_uint major = 0, minor = 0;
  cl_int code = CL_SUCCESS;
  query(id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, sizeof major, &major, &code);
  query(id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, sizeof minor, &minor, &code);
  return code == CL_SUCCESS ? 10 * major + minor : 0;
}

/* Intel's driver counts a GPU's execution units. A work-group runs on a sub-slice of them, which
 * is what others call a compute unit. Older drivers do not tell its size, which was mostly 8. */
static size_t units_in_one(cl_device_id id, const clb_device_info *info) {
  if (!info->is_gpu || strstr(info->platform_name, "Intel") == NULL) return 1;
  cl_uint units = 0;
  query(id, CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL, sizeof units, &units, &(cl_int){CL_SUCCESS});
  return units > 0 ? units : 8;
}

/* Drivers older than 1.2 may refuse the question instead of answering no. */
static bool has_double(cl_device_id id, cl_int *code) {
  cl_ulong features = 0;
  if (*code != CL_SUCCESS) return false;
  query(id, CL_DEVICE_DOUBLE_FP_CONFIG, sizeof features, &features, code);
  if (*code == CL_INVALID_VALUE || *code == CL_INVALID_OPERATION) *code = CL_SUCCESS;
  return features != 0;
}

static cl_int describe_device(cl_device_id id, clb_device_info *info) {
  cl_int code = CL_SUCCESS;
  cl_ulong type = 0, local_bytes = 0, single_features = 0;
  cl_uint compute_units = 0, unified = 0;
  query_name(id, CL_DEVICE_NAME, info->name, &code);
  query_name(id, CL_DEVICE_VENDOR, info->vendor, &code);
  query_name(id, CL_DEVICE_VERSION, info->version, &code);
  query_name(id, CL_DRIVER_VERSION, info->driver, &code);
  query(id, CL_DEVICE_TYPE, sizeof type, &type, &code);
  query(id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof compute_units, &compute_units, &code);
  query(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof(size_t), &info->max_group_size, &code);
  query(id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, &code);
  query(id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof(cl_ulong), &info->global_bytes, &code);
  query(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong), &info->max_buffer_bytes, &code);
  query(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof single_features, &single_features, &code);
  /* OpenCL 2.0 deprecates this question, so it may go unanswered. */
  query(id, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof unified, &unified, &(cl_int){CL_SUCCESS});
  info->has_double = has_double(id, &code);
  info->rounds_division = (single_features & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  /* Oclgrind claims to be every type. */
  info->is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
  info->is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0 && !info->is_cpu;
  info->shares_host_memory = unified != 0 || info->is_cpu;
  info->compute_units = clb_pieces(compute_units, units_in_one(id, info));
  info->local_bytes = (size_t)local_bytes;
  /* Other drivers for NVIDIA's cards do not take inline PTX. */
  if (strstr(info->platform_name, "NVIDIA") != NULL)
    info->nvidia_capability = nvidia_capability(id);
  return code;
}

static void note_problem(clb_found_platform *platform, cl_int code, const char *step) {
  clb_error err;
  if (clb_cl_check(code, step, &err) == CLB_OK) return;
  const int first_sentence = (int)strcspn(err.message, ".") + 1;
  (void)snprintf(platform->problem, sizeof platform->problem, "%.*s", first_sentence, err.message);
}

static void add_platform(cl_platform_id id) {
  const size_t number = inventory.platform_count++;
  clb_found_platform *platform = &inventory.platforms[number];
  char name[LONGEST_ANSWER] = "", version[LONGEST_ANSWER] = "";
  cl_int code = clb_cl.clGetPlatformInfo(id, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
  (void)snprintf(platform->name, sizeof platform->name, "%.255s", name);
  if (code == CL_SUCCESS) {
    code = clb_cl.clGetPlatformInfo(id, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
  }
  cl_device_id ids[CLB_MAX_DEVICES];
  cl_uint count = 0;
  if (code == CL_SUCCESS) {
    code = clb_cl.clGetDeviceIDs(id, CLB_CL_ALL_DEVICES, CLB_MAX_DEVICES, ids, &count);
  }
  if (code != CL_DEVICE_NOT_FOUND) note_problem(platform, code, "list its devices");
  if (code != CL_SUCCESS) return;
  for (size_t i = 0; i < count && i < CLB_MAX_DEVICES; i++) {
    if (inventory.device_count == CLB_MAX_DEVICES) return;
    clb_found_device found = {.platform = number, .index = i, .platform_id = id, .id = ids[i]};
    memcpy(found.info.platform_name, platform->name, sizeof platform->name);
    (void)snprintf(found.info.platform_version, NAME_SIZE, "%.255s", version);
    code = describe_device(ids[i], &found.info);
    note_problem(platform, code, "describe a device");
    if (code == CL_SUCCESS) inventory.devices[inventory.device_count++] = found;
  }
}

static clb_status list_platforms(const char *loader, clb_error *err) {
  memset(&inventory, 0, sizeof inventory);
  CLB_TRY(clb_loader_open(loader, err));
  cl_platform_id ids[CLB_MAX_PLATFORMS];
  cl_uint count = 0;
  const cl_int code = clb_cl.clGetPlatformIDs(CLB_MAX_PLATFORMS, ids, &count);
  if (code == CL_PLATFORM_NOT_FOUND_KHR) return CLB_OK;
  CLB_TRY(clb_cl_check(code, "list its platforms", err));
  for (size_t i = 0; i < count && i < CLB_MAX_PLATFORMS; i++) add_platform(ids[i]);
  return CLB_OK;
}

clb_status clb_discover(const char *loader, clb_error *err) {
  CLB_TRY(clb_refuse_inherited_driver(err));
  clb_signals_save();
  const clb_status status = list_platforms(loader, err);
  clb_signals_restore();
  return status;
}
