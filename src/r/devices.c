#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: glibc declares sched_getaffinity() only with it */
#endif
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/threads.h"
#include "opencl/device.h"
#include "r/bridge.h"
#include "simd/lanes.h"

static const char *string_of(SEXP string) { return Rf_translateChar(Rf_asChar(string)); }

static clb_placement one_placement(SEXP placement) {
  const size_t threads = field_size(placement, "threads");
  clb_overrides tuning;
  clb_error err;
  raise_on_failure(clb_overrides_parse(getenv("CLBAYES_TUNING"), &tuning, &err), &err);
  clb_placement result = {.threads = threads == 0 ? 1 : threads,
                          .blas_piece = tuning.blas_piece.value};
  if (Rf_isNull(list_field(placement, "platform"))) return result;
  const size_t budget = field_size(placement, "budget");
  raise_on_failure(clb_device_open(field_size(placement, "platform"),
                                   field_size(placement, "index"), &result.device, &err),
                   &err);
  clb_device_set_budget(result.device, budget);
  result.device->found.info.tuning = tuning;
  result.single = Rf_asLogical(list_field(placement, "single")) == TRUE;
  return result;
}

clb_placement placement_from_r(SEXP placement) {
  clb_placement result = one_placement(placement);
  SEXP list = list_field(placement, "shards");
  if (TYPEOF(list) != VECSXP) return result;
  result.shard_count = (size_t)XLENGTH(list);
  clb_shard *shards = (clb_shard *)R_alloc(result.shard_count, sizeof *shards);
  for (R_xlen_t k = 0; k < XLENGTH(list); k++) {
    const clb_placement own = one_placement(VECTOR_ELT(list, k));
    shards[k] =
        (clb_shard){own.device, own.threads, field_size(VECTOR_ELT(list, k), "rows"), own.single};
  }
  result.shards = shards;
  return result;
}

static clb_status collect(bool full, clb_error *err) {
  return call_guarded(collect_garbage, &full, err);
}

SEXP ffi_start_runtime(SEXP kernel_folder) {
  clb_set_kernel_folder(string_of(kernel_folder));
  clb_set_collector(collect);
  clb_pin_own_code();
  return R_NilValue;
}

SEXP ffi_set_binary_folder(SEXP folder, SEXP always) {
  clb_set_binary_folder(string_of(folder), Rf_asLogical(always) == TRUE);
  return R_NilValue;
}

SEXP ffi_library_exists(SEXP library) {
  return Rf_ScalarLogical(clb_library_exists(string_of(library)));
}

SEXP ffi_driver_inherited(void) { return Rf_ScalarLogical(clb_driver_inherited()); }

/* The cores that this process may run on, or NA. */
SEXP ffi_available_cores(void) {
#ifdef CPU_COUNT
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return Rf_ScalarInteger(CPU_COUNT(&cores));
#endif
#ifdef _SC_NPROCESSORS_ONLN
  const long online = sysconf(_SC_NPROCESSORS_ONLN);
  if (online > 0) return Rf_ScalarInteger((int)online);
#endif
  return Rf_ScalarInteger(NA_INTEGER);
}

SEXP ffi_vector_width(void) { return Rf_ScalarInteger((int)clb_cpu_lanes()); }

static SEXP device_record(const clb_found_device *found) {
  const char *names[] = {
      "platform", "device", "memory",  "compute_units", "max_buffer", "nvidia_capability",
      "name",     "vendor", "version", "platform_name", "driver",     "type",
      "double",   "shared", ""};
  const clb_device_info *info = &found->info;
  const double numbers[] = {(double)found->platform,        (double)found->index,
                            (double)info->global_bytes,     (double)info->compute_units,
                            (double)info->max_buffer_bytes, info->nvidia_capability};
  const char *type = info->is_gpu ? "GPU" : info->is_cpu ? "CPU" : "accelerator";
  const char *strings[] = {info->name,          info->vendor, info->version,
                           info->platform_name, info->driver, type};
  SEXP record = PROTECT(Rf_mkNamed(VECSXP, names));
  R_xlen_t at = 0;
  for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
    SET_VECTOR_ELT(record, at++, Rf_ScalarReal(numbers[i]));
  }
  for (size_t i = 0; i < sizeof strings / sizeof strings[0]; i++) {
    SET_VECTOR_ELT(record, at++, Rf_mkString(strings[i]));
  }
  SET_VECTOR_ELT(record, at++, Rf_ScalarLogical(info->has_double));
  SET_VECTOR_ELT(record, at, Rf_ScalarLogical(info->shares_host_memory));
  UNPROTECT(1);
  return record;
}

/* A missing loader is a finding, not an error: `problem` words it. */
SEXP ffi_discover_devices(SEXP loader) {
  clb_error err = {""};
  const clb_status status = clb_discover(string_of(loader), &err);
  const clb_inventory *found = clb_discovered();
  const char *names[] = {"loader", "problem", "platforms", "platform_problems", "devices", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(result, 0, Rf_mkString(clb_loader_name()));
  SET_VECTOR_ELT(result, 1, Rf_mkString(status == CLB_OK ? "" : err.message));
  const R_xlen_t platforms = (R_xlen_t)found->platform_count;
  SET_VECTOR_ELT(result, 2, Rf_allocVector(STRSXP, platforms));
  SET_VECTOR_ELT(result, 3, Rf_allocVector(STRSXP, platforms));
  for (R_xlen_t i = 0; i < platforms; i++) {
    SET_STRING_ELT(VECTOR_ELT(result, 2), i, Rf_mkChar(found->platforms[i].name));
    SET_STRING_ELT(VECTOR_ELT(result, 3), i, Rf_mkChar(found->platforms[i].problem));
  }
  SET_VECTOR_ELT(result, 4, Rf_allocVector(VECSXP, (R_xlen_t)found->device_count));
  for (size_t i = 0; i < found->device_count; i++) {
    SET_VECTOR_ELT(VECTOR_ELT(result, 4), (R_xlen_t)i, device_record(&found->devices[i]));
  }
  UNPROTECT(1);
  return result;
}

static clb_device *open_device_or_null(SEXP platform, SEXP index) {
  return clb_device_find((size_t)Rf_asInteger(platform), (size_t)Rf_asInteger(index));
}

/* Memory and counters as a named vector; NULL if the device is not open. */
SEXP ffi_device_usage(SEXP platform, SEXP index) {
  const clb_device *device = open_device_or_null(platform, index);
  if (device == NULL) return R_NilValue;
  const uint64_t cached = clb_cache_idle_bytes(device);
  const clb_counters *counters = &device->counters;
  const struct {
    const char *name;
    double value;
  } usage[] = {{"budget", (double)device->budget},
               {"used", (double)(device->live_bytes - cached)},
               {"cached", (double)cached},
               {"pooled", (double)device->pooled_bytes},
               {"bytes_uploaded", (double)counters->uploaded_bytes},
               {"bytes_downloaded", (double)counters->downloaded_bytes},
               {"kernels_launched", (double)counters->launches},
               {"programs_built", (double)counters->builds},
               {"cache_hits", (double)counters->cache_hits},
               {"setup_seconds", counters->setup_seconds},
               {"transfer_seconds", counters->transfer_seconds},
               {"programs_rejected", (double)counters->rejections}};
  enum { COUNT = sizeof usage / sizeof *usage };
  const char *names[COUNT + 1] = {[COUNT] = ""};
  for (size_t i = 0; i < COUNT; i++) names[i] = usage[i].name;
  SEXP result = Rf_mkNamed(REALSXP, names);
  for (size_t i = 0; i < COUNT; i++) REAL(result)[i] = usage[i].value;
  return result;
}

SEXP ffi_device_wait(SEXP platform, SEXP index) {
  clb_device *device = open_device_or_null(platform, index);
  clb_error err;
  if (device != NULL) raise_on_failure(clb_device_finish(device, &err), &err);
  return R_NilValue;
}

SEXP ffi_trim_devices(SEXP programs) {
  clb_devices_trim(Rf_asLogical(programs) == TRUE);
  return R_NilValue;
}

/* The CPU is one of them, with its threads. */
SEXP ffi_close_devices(void) {
  clb_threads_stop();
  clb_devices_close();
  return R_NilValue;
}

SEXP ffi_open_device(SEXP placement) {
  (void)placement_from_r(placement);
  return R_NilValue;
}
