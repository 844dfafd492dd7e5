/* A strided window on numbers, on the host or on a device. It owns nothing. */
#ifndef CLB_BASE_VIEW_H
#define CLB_BASE_VIEW_H

#include <stdbool.h>
#include <stdint.h>

#include "base/matrix.h"

/* Element (i, j) of member k of a batch is at offset + i row_step + j column_step + k batch_step.
 * It is inside the band if i - j <= below and j - i <= above, so a lower triangle has above = 0.
 * Kernels take this as it is: inst/kernels/linalg/view.cl. */
typedef struct {
  int64_t offset, rows, columns, row_step, column_step, batch_step, below, above;
} clb_view_layout;

typedef struct {
  double *host;
  clb_buffer *buffer;
  clb_view_layout at;
  int64_t batch; /* how many matrices */
} clb_view;

#define CLB_NO_BAND ((int64_t)1 << 40)

/* `batch` column-major matrices that follow each other without padding. */
static inline clb_view clb_view_packed(double *host, clb_buffer *buffer, int64_t rows,
                                       int64_t columns, int64_t batch) {
  return (clb_view){
      host, buffer, {0, rows, columns, 1, rows, rows * columns, CLB_NO_BAND, CLB_NO_BAND}, batch};
}

static inline clb_view clb_view_of(const clb_matrix *matrix) {
  return clb_view_packed(matrix->host, matrix->buffer, (int64_t)matrix->rows,
                         (int64_t)matrix->columns, 1);
}

static inline bool clb_view_empty(clb_view v) {
  return v.at.rows <= 0 || v.at.columns <= 0 || v.batch <= 0;
}

static inline clb_view clb_transposed(clb_view v) {
  const clb_view_layout l = v.at;
  v.at = (clb_view_layout){l.offset,   l.columns,    l.rows,  l.column_step,
                           l.row_step, l.batch_step, l.above, l.below};
  return v;
}

static inline clb_view clb_block(clb_view v, int64_t row, int64_t column, int64_t rows,
                                 int64_t columns) {
  v.at.offset += row * v.at.row_step + column * v.at.column_step;
  v.at.rows = rows;
  v.at.columns = columns;
  v.at.below -= row - column;
  v.at.above += row - column;
  return v;
}

/* Everything from (row, column) to the last element. */
static inline clb_view clb_rest(clb_view v, int64_t row, int64_t column) {
  return clb_block(v, row, column, v.at.rows - row, v.at.columns - column);
}

static inline clb_view clb_banded(clb_view v, int64_t below, int64_t above) {
  v.at.below = below;
  v.at.above = above;
  return v;
}

static inline clb_view clb_lower(clb_view v) { return clb_banded(v, CLB_NO_BAND, 0); }
static inline clb_view clb_upper(clb_view v) { return clb_banded(v, 0, CLB_NO_BAND); }
static inline clb_view clb_full(clb_view v) { return clb_banded(v, CLB_NO_BAND, CLB_NO_BAND); }

/* For signed positions, where base/sizes.h is for counts. */
static inline int64_t clb_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t clb_max(int64_t a, int64_t b) { return a > b ? a : b; }

/* The diagonal as a column. */
static inline clb_view clb_diagonal(clb_view v) {
  v.at.rows = clb_min(v.at.rows, v.at.columns);
  v.at.columns = 1;
  v.at.row_step += v.at.column_step;
  return clb_full(v);
}

/* `count` members of a batch, from `first` on. */
static inline clb_view clb_members(clb_view v, int64_t first, int64_t count) {
  v.at.offset += first * v.at.batch_step;
  v.batch = count;
  return v;
}

/* One matrix standing for every member of a batch, as an operand that is only read. */
static inline clb_view clb_repeated(clb_view v, int64_t batch) {
  v.at.batch_step = 0;
  v.batch = batch;
  return v;
}

/* For a view of host memory. */
static inline double *clb_element(clb_view v, int64_t row, int64_t column) {
  return v.host + v.at.offset + row * v.at.row_step + column * v.at.column_step;
}

#endif
