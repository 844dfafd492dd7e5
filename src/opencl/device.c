#include "opencl/device.h"

#include "base/monitor.h"

/* Never freed or moved, so a pointer to a device stays valid. A lost device keeps its place, for
 * its buffers still point to it. */
static clb_device devices[2 * CLB_MAX_DEVICES];
static size_t device_count;

static clb_device *place_of(size_t platform, size_t index) {
  for (size_t i = 0; i < device_count; i++) {
    clb_device *device = &devices[i];
    if (device->found.platform == platform && device->found.index == index && !device->lost) {
      return device;
    }
  }
  return NULL;
}

clb_device *clb_device_find(size_t platform, size_t index) {
  clb_device *device = place_of(platform, index);
  return device != NULL && device->context != NULL ? device : NULL;
}

static clb_status add_device(size_t platform, size_t index, clb_device **out, clb_error *err) {
  const clb_inventory *inventory = clb_discovered();
  for (size_t i = 0; i < inventory->device_count; i++) {
    const clb_found_device *found = &inventory->devices[i];
    if (found->platform != platform || found->index != index) continue;
    if (device_count == sizeof devices / sizeof devices[0]) {
      return clb_fail(err, CLB_NO_DEVICE, "The device was lost too many times. Restart R.");
    }
    *out = &devices[device_count++];
    (*out)->found = *found;
    clb_device_set_budget(*out, 0);
    return CLB_OK;
  }
  return clb_fail(err, CLB_NO_DEVICE,
                  "There is no OpenCL device %.0f on platform %.0f. See `opencl_devices()`.",
                  (double)index, (double)platform);
}

static cl_int create_queue(clb_device *device) {
  const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)device->found.platform_id, 0};
  cl_int code = CL_SUCCESS;
  cl_context context = clb_cl.clCreateContext(properties, 1, &device->found.id, NULL, NULL, &code);
  if (code != CL_SUCCESS) return code;
  device->queue = clb_cl.clCreateCommandQueue(context, device->found.id, 0, &code);
  if (code == CL_SUCCESS) {
    device->context = context;
  } else {
    (void)clb_cl.clReleaseContext(context);
  }
  return code;
}

static void trim(clb_device *device, bool programs) {
  clb_buffers_trim(device);
  if (programs) clb_programs_trim(device);
  clb_staging_release(device);
}

static void close_if_unused(clb_device *device) {
  if (device->context == NULL) return;
  trim(device, true);
  if (device->dependants > 0 || clb_driver_inherited()) return;
  (void)clb_cl.clReleaseCommandQueue(device->queue);
  (void)clb_cl.clReleaseContext(device->context);
  device->context = NULL;
}

clb_status clb_device_open(size_t platform, size_t index, clb_device **out, clb_error *err) {
  CLB_TRY(clb_refuse_inherited_driver(err));
  clb_device *device = place_of(platform, index);
  if (device == NULL) CLB_TRY(add_device(platform, index, &device, err));
  if (device->context == NULL) {
    for (size_t i = 0; i < device_count; i++) {
      if (devices[i].lost) close_if_unused(&devices[i]);
    }
    const double start = clb_now();
    clb_signals_save();
    const cl_int code = create_queue(device);
    clb_signals_restore();
    device->counters.setup_seconds += clb_now() - start;
    CLB_TRY(clb_cl_check(code, "open the device", err));
  }
  *out = device;
  return CLB_OK;
}

const clb_device_info *clb_device_describe(const clb_device *device) { return &device->found.info; }

clb_status clb_device_check(const clb_device *device, clb_error *err) {
  CLB_TRY(clb_refuse_inherited_driver(err));
  if (!device->lost && device->context != NULL) return CLB_OK;
  return clb_fail(err, CLB_DEVICE_FAILED,
                  "The connection to %s was lost, and with it the data that was there. Make the "
                  "device matrices again; if that fails too, restart R.",
                  device->found.info.name);
}

/* The default leaves room for the driver and a display, or for R where they share memory. */
void clb_device_set_budget(clb_device *device, uint64_t bytes) {
  const clb_device_info *info = &device->found.info;
  const uint64_t usual = info->global_bytes / 100 * (info->shares_host_memory ? 75 : 90);
  device->budget = bytes == 0 ? usual : bytes < info->global_bytes ? bytes : info->global_bytes;
}

void clb_devices_trim(bool programs) {
  for (size_t i = 0; i < device_count; i++) {
    if (devices[i].context != NULL) trim(&devices[i], programs);
  }
}

void clb_devices_close(void) {
  for (size_t i = 0; i < device_count; i++) close_if_unused(&devices[i]);
}
