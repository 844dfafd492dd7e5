/* A dense matrix on the host or on one OpenCL device. linalg/storage.h makes and frees them. */
#ifndef CLB_BASE_MATRIX_H
#define CLB_BASE_MATRIX_H

#include <stddef.h>

#include "base/placement.h"

/* Column-major numbers with no padding: element (i, j) is at i + j * rows. They are doubles, or
 * floats on a device in single precision. Exactly one of `host` and `buffer` is set, also when
 * there are no elements. Once R holds a matrix, it never changes. */
typedef struct {
  clb_placement placement;
  size_t rows, columns;
  double *host;       /* if placement.device is NULL */
  clb_buffer *buffer; /* otherwise */
} clb_matrix;

static inline size_t clb_matrix_count(const clb_matrix *matrix) {
  return matrix->rows * matrix->columns;
}

#endif
