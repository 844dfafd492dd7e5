#include "linalg/storage.h"

#include <limits.h>

#include "base/bulk_copy.h"
#include "base/memory.h"
#include "opencl/runtime.h"

static size_t bytes_of(const clb_matrix *matrix) {
  return clb_matrix_count(matrix) * clb_real_bytes(matrix->placement.single);
}

static clb_status allocate_values(clb_matrix *matrix, clb_error *err) {
  clb_device *device = matrix->placement.device;
  if (device == NULL) {
    matrix->host = clb_allocate(clb_matrix_count(matrix), sizeof(double));
    if (matrix->host != NULL) return CLB_OK;
    return clb_fail(err, CLB_NO_HOST_MEMORY,
                    "There is not enough memory for a %.0f x %.0f matrix (%.3g GB). Free some, or "
                    "make the job smaller.",
                    (double)matrix->rows, (double)matrix->columns, (double)bytes_of(matrix) / 1e9);
  }
  return clb_buffer_create(device, bytes_of(matrix), &matrix->buffer, err);
}

clb_status clb_matrix_create(clb_placement placement, size_t rows, size_t columns, clb_matrix **out,
                             clb_error *err) {
  if (rows > INT_MAX || columns > INT_MAX ||
      (double)rows * (double)columns > (double)(PTRDIFF_MAX / 2 / sizeof(double))) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "A %.0f x %.0f matrix is too large for any device: the limits are %d rows or "
                    "columns, and %.3g values.",
                    (double)rows, (double)columns, INT_MAX,
                    (double)(PTRDIFF_MAX / 2 / sizeof(double)));
  }
  clb_matrix *matrix = clb_allocate(1, sizeof(clb_matrix));
  if (matrix == NULL) return clb_no_memory(err, "a matrix");
  *matrix = (clb_matrix){.placement = placement, .rows = rows, .columns = columns};
  const clb_status status = allocate_values(matrix, err);
  if (status != CLB_OK) clb_free(matrix);
  *out = status == CLB_OK ? matrix : NULL;
  return status;
}

clb_status clb_matrix_copy(const clb_matrix *from, clb_matrix *to, clb_error *err) {
  if (from->host) return clb_matrix_write(to, from->host, err);
  return clb_buffer_copy(to->buffer, 0, from->buffer, 0, bytes_of(from), err);
}

void clb_matrix_free(clb_matrix *matrix) {
  if (matrix == NULL) return;
  clb_free(matrix->host);
  clb_buffer_release(matrix->buffer);
  clb_free(matrix);
}

clb_status clb_matrix_write(clb_matrix *matrix, const double *values, clb_error *err) {
  const size_t count = clb_matrix_count(matrix);
  if (count == 0) return CLB_OK;
  if (matrix->buffer)
    return clb_write_reals(matrix->placement, matrix->buffer, 0, count, values, err);
  clb_copy_in_parallel(matrix->host, values, bytes_of(matrix), matrix->placement.threads);
  return CLB_OK;
}

clb_status clb_matrix_read(const clb_matrix *matrix, double *values, clb_error *err) {
  const size_t count = clb_matrix_count(matrix);
  if (count == 0) return CLB_OK;
  if (matrix->buffer)
    return clb_read_reals(matrix->placement, matrix->buffer, 0, count, values, err);
  clb_copy_in_parallel(values, matrix->host, bytes_of(matrix), matrix->placement.threads);
  return CLB_OK;
}
