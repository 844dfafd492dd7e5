/* What check_setup() and the choice of a precision run on a device. */
#include <math.h>

#include "base/monitor.h"
#include "base/sizes.h"
#include "opencl/runtime.h"
#include "r/bridge.h"

typedef struct {
  clb_placement place;
  const double *values;
  double *result;
  size_t count, items;
  clb_kernel *kernel;
  clb_buffer *buffer;
} probe;

static probe probe_from_r(SEXP placement, SEXP values, SEXP result) {
  const probe job = {.place = placement_from_r(placement),
                     .values = REAL_RO(values),
                     .result = REAL(result),
                     .count = (size_t)XLENGTH(values)};
  if (job.place.device == NULL) raise_bad_input("Only an OpenCL device can be probed.");
  return job;
}

static SEXP new_result(SEXP values) {
  if (TYPEOF(values) != REALSXP) raise_bad_input("`values` must be of type double.");
  return Rf_allocVector(REALSXP, XLENGTH(values));
}

static clb_status acquire(probe *job, const char *kernel, size_t items, clb_error *err) {
  static const char *const files[] = {"math/real.h", "opencl/probe.cl", NULL};
  const clb_program_source source = {.files = files,
                                     .options = clb_precision_options(job->place.single)};
  CLB_TRY(clb_kernel_get(job->place.device, &source, kernel, &job->kernel, err));
  job->items = clb_clamp(items, 1, clb_kernel_max_group(job->kernel));
  return clb_buffer_create(job->place.device, job->count * sizeof(double), &job->buffer, err);
}

static void finish(const probe *job, clb_status status, const clb_error *err) {
  clb_buffer_release(job->buffer);
  clb_kernel_release(job->kernel);
  raise_on_failure(status, err);
}

static clb_grid grid_for(const probe *job, size_t count) {
  return clb_line(clb_pieces(count, job->items), job->items);
}

static clb_status upload(const probe *job, size_t count, clb_error *err) {
  return clb_buffer_write(job->buffer, 0, count * sizeof(double), job->values, job->place.threads,
                          err);
}

static clb_status download(const probe *job, size_t count, clb_error *err) {
  return clb_buffer_read(job->buffer, 0, count * sizeof(double), job->result, job->place.threads,
                         err);
}

static clb_status stream(const probe *job, size_t count, clb_error *err) {
  return CLB_LAUNCH(job->kernel, grid_for(job, count), err, CLB_VALUE(uint64_t, count),
                    CLB_BUFFER(job->buffer));
}

static clb_status run_arithmetic(probe *job, size_t items, clb_error *err) {
  CLB_TRY(acquire(job, "probe_arithmetic", items, err));
  CLB_TRY(clb_write_reals(job->place, job->buffer, 0, job->count, job->values, err));
  CLB_TRY(CLB_LAUNCH(job->kernel, grid_for(job, job->count), err, CLB_VALUE(uint64_t, job->count),
                     CLB_BUFFER(job->buffer),
                     CLB_LOCAL(job->items * clb_real_bytes(job->place.single))));
  return clb_read_reals(job->place, job->buffer, 0, job->count, job->result, err);
}

/* What probe_arithmetic makes of `values`, with the work-group size used as attribute "group". */
SEXP ffi_probe_kernel(SEXP placement, SEXP values, SEXP group) {
  const size_t items = (size_t)Rf_asInteger(group);
  SEXP result = PROTECT(new_result(values));
  probe job = probe_from_r(placement, values, result);
  clb_error err;
  finish(&job, run_arithmetic(&job, items, &err), &err);
  Rf_setAttrib(result, Rf_install("group"), PROTECT(Rf_ScalarReal((double)job.items)));
  UNPROTECT(2);
  return result;
}

enum { ITEMS_PER_UNIT = 2048, PRODUCTS_PER_STEP = 16, MOST_STEPS = 1 << 20, LONG_RUNS = 3 };

/* Runs grow until they are long beside a launch's delay, and the fastest counts. */
static clb_status time_products(probe *job, double *per_second, clb_error *err) {
  CLB_TRY(acquire(job, "probe_products", 256, err));
  const clb_grid grid = clb_line(job->count / job->items, job->items);
  const double per_step = PRODUCTS_PER_STEP * (double)(grid.groups[0] * job->items);
  for (size_t steps = 16, long_runs = 0; long_runs < LONG_RUNS;) {
    const double start = clb_now();
    CLB_TRY(
        CLB_LAUNCH(job->kernel, grid, err, CLB_VALUE(uint32_t, steps), CLB_BUFFER(job->buffer)));
    CLB_TRY(clb_device_finish(job->place.device, err));
    const double seconds = fmax(clb_now() - start, 1e-6);
    *per_second = fmax(*per_second, per_step * (double)steps / seconds);
    if (seconds < 1e-3 && steps < MOST_STEPS) {
      steps *= 4;
    } else {
      long_runs++;
    }
  }
  return CLB_OK;
}

/* Multiply-adds a second, in the placement's precision. */
SEXP ffi_probe_products(SEXP placement) {
  probe job = {.place = placement_from_r(placement)};
  if (job.place.device == NULL) raise_bad_input("Only an OpenCL device can be probed.");
  job.count = ITEMS_PER_UNIT * clb_device_describe(job.place.device)->compute_units;
  double per_second = 0;
  clb_error err;
  finish(&job, time_products(&job, &per_second, &err), &err);
  return Rf_ScalarReal(per_second);
}

enum { TRIP_VALUES = 512, TRIPS = 50 };

/* As a sampler does: a few kilobytes up, a kernel, and a few kilobytes down. */
static clb_status round_trips(const probe *job, size_t count, clb_error *err) {
  if (count > TRIP_VALUES) count = TRIP_VALUES;
  for (size_t i = 0; i < TRIPS; i++) {
    CLB_TRY(upload(job, count, err));
    CLB_TRY(stream(job, count, err));
    CLB_TRY(download(job, count, err));
  }
  return CLB_OK;
}

enum { STEPS = 4 };

static clb_status time_steps(probe *job, size_t repeats, double *seconds, clb_error *err) {
  clb_status (*const steps[STEPS])(const probe *, size_t, clb_error *) = {upload, stream, download,
                                                                          round_trips};
  CLB_TRY(acquire(job, "probe_stream", 256, err));
  for (size_t step = 0; step < STEPS; step++) {
    for (size_t i = 0; i < repeats; i++) {
      const double start = clb_now();
      CLB_TRY(steps[step](job, job->count, err));
      CLB_TRY(clb_device_finish(job->place.device, err));
      *seconds++ = (clb_now() - start) / (steps[step] == round_trips ? TRIPS : 1);
    }
  }
  return CLB_OK;
}

/* Seconds, as a matrix of repeats by: upload, one pass on the device, download, one round trip. */
SEXP ffi_probe_speed(SEXP placement, SEXP values, SEXP repeats) {
  SEXP seconds = PROTECT(Rf_allocMatrix(REALSXP, Rf_asInteger(repeats), STEPS));
  probe job = probe_from_r(placement, values, PROTECT(new_result(values)));
  clb_error err;
  finish(&job, time_steps(&job, (size_t)Rf_nrows(seconds), REAL(seconds), &err), &err);
  UNPROTECT(2);
  return seconds;
}
