#include "glm/design.h"

#include <math.h>

#include "base/monitor.h"
#include "linalg/small.h"
#include "opencl/runtime.h"

clb_status clb_design_read(const clb_glm_data *data, size_t j, size_t first, size_t count,
                           double *out, clb_error *err) {
  if (data->device_dense == NULL) {
    clb_column_read(&data->dense[j], first, count, data->centre[j], out);
    return CLB_OK;
  }
  CLB_TRY(clb_buffer_read(data->device_dense, (j * data->rows + first) * sizeof(double),
                          count * sizeof(double), out, 1, err));
  for (size_t i = 0; i < count; i++) out[i] -= data->centre[j];
  return CLB_OK;
}

/* Writes rows [first, first + count) to `out`, whose columns are `height` apart. */
static clb_status read_rows(const clb_design *design, const double *weights, size_t first,
                            size_t count, size_t height, double *out, clb_error *err) {
  const clb_glm_data *data = design->data;
  const clb_sparse *rows = design->sparse_rows;
  for (size_t j = 0; j < data->dense_columns; j++) {
    CLB_TRY(clb_design_read(data, j, first, count, out + (1 + j) * height, err));
  }
  for (size_t i = 0; i < count; i++) {
    out[i] = weights == NULL ? 1 : sqrt(fmax(weights[first + i], 0));
    if (design->narrow == 0) continue;
    for (int at = rows->start[first + i]; at < rows->start[first + i + 1]; at++) {
      const size_t k = (size_t)rows->index[at];
      if (k < design->narrow)
        out[i + (1 + data->dense_columns + k) * height] = clb_entry(rows->value, at);
    }
  }
  for (size_t j = 1; j <= data->dense_columns + design->narrow; j++) {
    clb_multiply_each(count, out, out + j * height, out + j * height);
  }
  return CLB_OK;
}

clb_status clb_design_qr(const clb_design *design, const double *weights, double *upper,
                         clb_error *err) {
  const size_t width = 1 + design->data->dense_columns + design->narrow, rows = design->data->rows;
  const size_t block = 2048, height = width + block;
  double *stack = clb_allocate(height * width, sizeof(double));
  if (stack == NULL) return clb_no_memory(err, "the QR factorisation of the design");
  clb_status status = CLB_OK;
  for (size_t first = 0; first < rows && status == CLB_OK; first += block) {
    const size_t count = rows - first < block ? rows - first : block;
    status = read_rows(design, weights, first, count, height, stack + width, err);
    if (status == CLB_OK) status = clb_triangularise(height, width, stack, err);
    if (status == CLB_OK) status = clb_poll(err);
  }
  for (size_t j = 0; j < width; j++) clb_copy(width, stack + j * height, upper + j * width);
  clb_free(stack);
  return status;
}
