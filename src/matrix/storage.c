#include "matrix/storage.h"

#include <limits.h>
#include <string.h>

#include "core/bulk_copy.h"
#include "core/memory.h"
#include "core/threads.h"
#include "opencl/runtime.h"

enum { COPY_BLOCK = 1 << 18 };

typedef struct {
  double *to;
  const double *from;
  size_t count;
} host_copy;

static void copy_block(void *context, size_t block, size_t worker) {
  (void)worker;
  const host_copy *copy = context;
  const size_t first = block * COPY_BLOCK, left = copy->count - first;
  memcpy(copy->to + first, copy->from + first,
         (left < COPY_BLOCK ? left : COPY_BLOCK) * sizeof(double));
}

static clb_status copy_on_host(host_copy copy, size_t threads) {
  clb_ask_for_huge_pages(copy.to, copy.count * sizeof(double));
  clb_parallel_for(threads, (copy.count + COPY_BLOCK - 1) / COPY_BLOCK, copy_block, &copy);
  return CLB_OK;
}

static size_t bytes_of(const clb_matrix *matrix) {
  return clb_matrix_count(matrix) * sizeof(double);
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
  const clb_device_info *info = clb_device_describe(device);
  if (!info->has_double) {
    return clb_fail(err, CLB_NO_DEVICE,
                    "%s has no double precision, which device matrices need. Use `device = cpu()` "
                    "or another device.",
                    info->name);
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
  return clb_matrix_deliver(allocate_values(matrix, err), matrix, out);
}

clb_status clb_matrix_zeros(clb_placement placement, size_t rows, size_t columns, clb_matrix **out,
                            clb_error *err) {
  clb_matrix *matrix = NULL;
  CLB_TRY(clb_matrix_create(placement, rows, columns, &matrix, err));
  /* clb_allocate() has zeroed the host's. */
  const clb_status status =
      matrix->host ? CLB_OK : clb_buffer_zero(matrix->buffer, 0, bytes_of(matrix), err);
  return clb_matrix_deliver(status, matrix, out);
}

clb_status clb_matrix_copy(const clb_matrix *matrix, clb_matrix **out, clb_error *err) {
  clb_matrix *copy = NULL;
  CLB_TRY(clb_matrix_create(matrix->placement, matrix->rows, matrix->columns, &copy, err));
  const clb_status status =
      matrix->host ? clb_matrix_write(copy, matrix->host, err)
                   : clb_buffer_copy(copy->buffer, 0, matrix->buffer, 0, bytes_of(matrix), err);
  return clb_matrix_deliver(status, copy, out);
}

void clb_matrix_free(clb_matrix *matrix) {
  if (matrix == NULL) return;
  clb_free(matrix->host);
  clb_buffer_release(matrix->buffer);
  clb_free(matrix);
}

clb_status clb_matrix_write(clb_matrix *matrix, const double *values, clb_error *err) {
  const size_t count = clb_matrix_count(matrix), threads = matrix->placement.threads;
  if (count == 0) return CLB_OK;
  if (matrix->host) return copy_on_host((host_copy){matrix->host, values, count}, threads);
  return clb_buffer_write(matrix->buffer, 0, bytes_of(matrix), values, threads, err);
}

clb_status clb_matrix_read(const clb_matrix *matrix, double *values, clb_error *err) {
  const size_t count = clb_matrix_count(matrix), threads = matrix->placement.threads;
  if (count == 0) return CLB_OK;
  if (matrix->host) return copy_on_host((host_copy){values, matrix->host, count}, threads);
  return clb_buffer_read(matrix->buffer, 0, bytes_of(matrix), values, threads, err);
}

clb_status clb_matrix_deliver(clb_status status, clb_matrix *matrix, clb_matrix **out) {
  if (status == CLB_OK) {
    *out = matrix;
  } else {
    clb_matrix_free(matrix);
  }
  return status;
}
