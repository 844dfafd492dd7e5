/* Takes numbers through each kind of transfer to and on a device. */
#include <string.h>

#include "opencl/runtime.h"
#include "r/bridge.h"

typedef struct {
  const char *bytes;
  size_t grain;
} grained;

/* A piece that does not start on a grain is spoilt, so that the test sees it. */
static void produce_grains(void *context, size_t first, size_t bytes, void *out) {
  const grained *source = context;
  memcpy(out, source->bytes + first, bytes);
  if (first % source->grain != 0) memset(out, 0xFF, bytes);
}

static clb_status transfer(clb_buffer *buffer, grained source, size_t threads, double *out,
                           clb_error *err) {
  const size_t bytes = clb_buffer_bytes(buffer) / 2, cleared = bytes / sizeof *out / 2;
  CLB_TRY(clb_buffer_produce(buffer, bytes, bytes, source.grain, produce_grains, &source, threads,
                             err));
  CLB_TRY(clb_buffer_copy(buffer, 0, buffer, bytes, bytes, err));
  CLB_TRY(clb_buffer_zero(buffer, 0, cleared * sizeof *out, err));
  return clb_buffer_read(buffer, 0, bytes, out, threads, err);
}

/* `values`, after an upload in whole grains and a copy, with the first half cleared. */
SEXP ffi_probe_transfers(SEXP placement, SEXP values, SEXP grain) {
  const clb_placement where = placement_from_r(placement);
  if (where.device == NULL || TYPEOF(values) != REALSXP || Rf_asInteger(grain) < 1) {
    raise_bad_input("Give an OpenCL device, doubles and a positive grain.");
  }
  const grained source = {(const char *)REAL_RO(values),
                          (size_t)Rf_asInteger(grain) * sizeof(double)};
  SEXP result = PROTECT(Rf_allocVector(REALSXP, XLENGTH(values)));
  clb_buffer *buffer = NULL;
  clb_error err;
  clb_status status =
      clb_buffer_create(where.device, 2 * (size_t)XLENGTH(values) * sizeof(double), &buffer, &err);
  if (status == CLB_OK) status = transfer(buffer, source, where.threads, REAL(result), &err);
  clb_buffer_release(buffer);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return result;
}
