/* Waiting for a device. A blocking call returns soonest but cannot be interrupted, so it is used
 * only for work that has been seen to end quickly, such as a sampler's passes. */
#include <stdlib.h>
#include <time.h>

#include "core/monitor.h"
#include "opencl/device.h"

static const double brief_seconds = 0.1, longest_nap = 0.005;

void clb_queue_note(clb_device *device, const void *description, size_t bytes) {
  if (device->batch == 0) {
    device->batch = CLB_HASH_START;
    device->batch_start = clb_now();
  }
  device->batch = clb_hash_more(device->batch, description, bytes);
}

static size_t batch_place(const clb_device *device) {
  return (size_t)(device->batch >> 32) % CLB_BRIEF_BATCHES;
}

bool clb_queue_is_brief(const clb_device *device) {
  return device->batch == 0 || device->brief_batches[batch_place(device)] == device->batch;
}

void clb_queue_drained(clb_device *device) {
  if (device->batch != 0) {
    const bool brief = clb_now() - device->batch_start < brief_seconds;
    device->brief_batches[batch_place(device)] = brief ? device->batch : 0;
  }
  device->batch = 0;
  device->ring_used = 0;
}

clb_status clb_queue_check(clb_device *device, cl_int code, const char *step, clb_error *err) {
  if (code == CL_SUCCESS) return CLB_OK;
  if (clb_cl.clFinish(device->queue) != CL_SUCCESS) device->lost = true;
  device->batch = 0;
  return clb_cl_check(code, step, err);
}

/* Naps add a small share to the wait. A CPU driver needs the core that spinning would take. */
static void nap(const clb_device *device, double waited) {
  if (!device->found.info.is_cpu && waited < longest_nap) return;
  const double share = waited / (device->found.info.is_cpu ? 16 : 128);
  const struct timespec time = {0,
                                1000 + (long)(1e9 * (share < longest_nap ? share : longest_nap))};
  (void)nanosleep(&time, NULL);
}

clb_status clb_queue_await(clb_device *device, cl_event event, clb_error *err) {
  const double start = clb_now();
  cl_int code = clb_cl.clFlush(device->queue), state = CL_COMPLETE;
  while (code == CL_SUCCESS) {
    code =
        clb_cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    if (code != CL_SUCCESS || state <= CL_COMPLETE) break;
    CLB_TRY(clb_poll(err));
    nap(device, clb_now() - start);
  }
  if (code == CL_SUCCESS) code = state;
  /* The specification says that seeing the status does not synchronise memory. */
  if (code == CL_SUCCESS) code = clb_cl.clWaitForEvents(1, &event);
  return clb_queue_check(device, code, "finish its queued work", err);
}

static clb_status await_marker(clb_device *device, clb_error *err) {
  cl_event marker = NULL;
  const cl_int code = clb_cl.clEnqueueMarkerWithWaitList(device->queue, 0, NULL, &marker);
  CLB_TRY(clb_queue_check(device, code, "finish its queued work", err));
  const clb_status status = clb_queue_await(device, marker, err);
  (void)clb_cl.clReleaseEvent(marker);
  return status;
}

clb_status clb_device_finish(clb_device *device, clb_error *err) {
  CLB_TRY(clb_device_check(device, err));
  if (clb_queue_is_brief(device)) {
    CLB_TRY(clb_queue_check(device, clb_cl.clFinish(device->queue), "finish its queued work", err));
  } else {
    CLB_TRY(await_marker(device, err));
  }
  clb_queue_drained(device);
  return CLB_OK;
}
