#include "opencl/trial.h"

#include <math.h>
#include <string.h>

#include "base/monitor.h"
#include "opencl/content_key.h"
#include "opencl/device.h"

/* What a trial may take beyond the device's budget, so that it fails no job that fits. */
enum { TRIAL_BYTES = 4 << 20 };

static const double double_tolerance = 1e-9, single_tolerance = 3e-4;

static clb_content_key key_of(const clb_candidate *candidate) {
  clb_content_key key = {{0}};
  for (size_t k = 0; k < candidate->kernel_count; k++) {
    const clb_kernel *kernel = candidate->kernels[k];
    if (kernel != NULL) key = clb_content_derive(key, "kernel", clb_kernel_serial(kernel));
  }
  for (size_t k = 0; k < candidate->shape_count; k++) {
    key = clb_content_derive(key, "size", candidate->shape[k]);
  }
  return key;
}

static const clb_verdict *find_verdict(const clb_device *device, clb_content_key key) {
  for (size_t k = 0; k < device->verdict_count && k < CLB_KEPT_VERDICTS; k++) {
    if (memcmp(&device->verdicts[k].key, &key, sizeof key) == 0) return &device->verdicts[k];
  }
  return NULL;
}

static clb_status run_unseen(clb_trial *trial, const clb_candidate *candidate, clb_error *err) {
  clb_device *device = trial->placement.device;
  clb_counters counters = device->counters;
  const bool nested = device->on_trial;
  const double start = clb_now();
  device->on_trial = true;
  device->budget += TRIAL_BYTES;
  clb_hide_progress(true);
  const clb_status status = candidate->run(trial, candidate->context, err);
  clb_hide_progress(nested);
  device->budget -= TRIAL_BYTES;
  device->on_trial = nested;
  counters.builds = device->counters.builds;
  counters.rejections = device->counters.rejections;
  counters.setup_seconds += clb_now() - start;
  device->counters = counters;
  return status;
}

clb_status clb_try(clb_placement placement, const clb_candidate *candidate, bool *agrees,
                   clb_error *err) {
  clb_device *device = placement.device;
  const clb_content_key key = key_of(candidate);
  const clb_verdict *known = find_verdict(device, key);
  *agrees = known == NULL || known->agrees;
  /* Oclgrind interprets kernels, slowly, to find their own faults. */
  if (known != NULL || strcmp(device->found.info.platform_name, "Oclgrind") == 0) return CLB_OK;
  clb_trial trial = {.placement = {.device = device,
                                   .threads = 1,
                                   .single = placement.single,
                                   .unoptimised = placement.unoptimised},
                     .stream = clb_stream_start(1, 0),
                     .agrees = true};
  const clb_status status = run_unseen(&trial, candidate, err);
  clb_arena_release(&trial.arena);
  CLB_TRY(status);
  *agrees = trial.agrees;
  device->verdicts[device->verdict_count++ % CLB_KEPT_VERDICTS] = (clb_verdict){key, trial.agrees};
  device->counters.rejections += !trial.agrees;
  return CLB_OK;
}

bool clb_is_on_trial(const clb_device *device) { return device->on_trial; }

double *clb_trial_values(clb_trial *trial, size_t count, double low, double high) {
  double *values = CLB_TAKE(&trial->arena, double, count);
  for (size_t i = 0; values != NULL && i < count; i++) {
    values[i] = low + (high - low) * clb_stream_uniform(&trial->stream);
  }
  return values;
}

void clb_trial_compare(clb_trial *trial, const double *found, const double *wanted, size_t count,
                       double floor) {
  const double tolerance = trial->placement.single ? single_tolerance : double_tolerance;
  for (size_t i = 0; i < count; i++) {
    trial->agrees &= isfinite(wanted[i])
                         ? fabs(found[i] - wanted[i]) <= tolerance * (fabs(wanted[i]) + floor)
                         : !isfinite(found[i]);
  }
}

clb_status clb_refuse_driver(const clb_device *device, const char *work, clb_error *err) {
  const clb_device_info *info = &device->found.info;
  return clb_fail(err, CLB_DEVICE_FAILED,
                  "%s with driver %s gives wrong results for %s: they differ from the CPU's on a "
                  "small test. Update the driver, or use another device or `device = cpu()`.",
                  info->name, info->driver, work);
}
