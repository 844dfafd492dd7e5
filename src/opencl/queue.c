/* Waiting for a device. Asking for an event's status in a loop lets Ctrl-C through, and on a GPU it
 * returns as soon as a blocking call does. */
#include <sched.h>
#include <time.h>

#include "base/monitor.h"
#include "opencl/device.h"

static const double longest_nap = 0.005;

clb_status clb_queue_check(clb_device *device, cl_int code, const char *step, clb_error *err) {
  if (code != CL_SUCCESS && clb_cl.clFinish(device->queue) != CL_SUCCESS) device->lost = true;
  return clb_cl_check(code, step, err);
}

/* Naps add a small share to a long wait. A CPU driver needs the core that spinning would take. */
static void pause_after(const clb_device *device, double waited) {
  const bool is_cpu = device->found.info.is_cpu;
  if (waited < (is_cpu ? 1e-4 : longest_nap)) {
    if (is_cpu) (void)sched_yield();
    return;
  }
  const double share = waited / (is_cpu ? 16 : 128);
  const struct timespec time = {0, (long)(1e9 * (share < longest_nap ? share : longest_nap))};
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
    pause_after(device, clb_now() - start);
  }
  if (code == CL_SUCCESS) code = state;
  /* The specification says that seeing the status does not synchronise memory. */
  if (code == CL_SUCCESS) code = clb_cl.clWaitForEvents(1, &event);
  return clb_queue_check(device, code, "finish its queued work", err);
}

clb_status clb_queue_drain(clb_device *device, cl_event last, clb_error *err) {
  const clb_status status = clb_queue_await(device, last, err);
  (void)clb_cl.clReleaseEvent(last);
  if (status == CLB_OK) device->ring_used = 0;
  return status;
}

clb_status clb_device_flush(clb_device *device, clb_error *err) {
  CLB_TRY(clb_device_check(device, err));
  return clb_queue_check(device, clb_cl.clFlush(device->queue), "start its queued work", err);
}

clb_status clb_device_finish(clb_device *device, clb_error *err) {
  CLB_TRY(clb_device_check(device, err));
  cl_event marker = NULL;
  const cl_int code = clb_cl.clEnqueueMarkerWithWaitList(device->queue, 0, NULL, &marker);
  CLB_TRY(clb_queue_check(device, code, "finish its queued work", err));
  return clb_queue_drain(device, marker, err);
}
