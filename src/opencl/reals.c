/* Numbers in a placement's precision. */
#include "base/floats.h"
#include "opencl/runtime.h"

static void narrow_piece(void *values, size_t first, size_t bytes, void *out) {
  clb_narrow(out, (const double *)values + first / sizeof(float), bytes / sizeof(float));
}

static void widen_piece(void *values, size_t first, size_t bytes, void *in) {
  clb_widen((double *)values + first / sizeof(float), in, bytes / sizeof(float));
}

clb_status clb_write_reals(clb_placement where, clb_buffer *buffer, size_t first, size_t count,
                           const double *values, clb_error *err) {
  const size_t size = clb_real_bytes(where.single);
  if (!where.single) {
    return clb_buffer_write(buffer, first * size, count * size, values, where.threads, err);
  }
  return clb_buffer_produce(buffer, first * size, count * size, size, narrow_piece, (void *)values,
                            where.threads, err);
}

clb_status clb_read_reals(clb_placement where, clb_buffer *buffer, size_t first, size_t count,
                          double *values, clb_error *err) {
  const size_t size = clb_real_bytes(where.single);
  if (!where.single) {
    return clb_buffer_read(buffer, first * size, count * size, values, where.threads, err);
  }
  const clb_sink sink = {widen_piece, values, values, count * sizeof(double)};
  return clb_buffer_consume(buffer, first * size, count * size, sink, where.threads, err);
}

const char *clb_real_options(clb_placement where) {
  return where.single && clb_device_describe(where.device)->rounds_division
             ? CLB_SINGLE_OPTIONS "-cl-fp32-correctly-rounded-divide-sqrt "
             : clb_precision_options(where.single);
}
