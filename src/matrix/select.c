#include "matrix/select.h"

#include "kernels/math/na.h"
#include "matrix/launch.h"

static double position(clb_axis axis, size_t k) {
  return axis.listed ? axis.listed[k] : (double)(axis.first + k);
}

/* The element at row `a` and column `b` of the selection, or NULL if it is missing. */
static double *locate(const clb_matrix *matrix, const clb_selection *selection, size_t a,
                      size_t b) {
  const double i = position(selection->rows, a), j = position(selection->columns, b);
  return isnan(i) || isnan(j) ? NULL : matrix->host + (size_t)i + (size_t)j * matrix->rows;
}

static void write_positions(void *listed, size_t first, size_t bytes, void *out) {
  const double *from = (const double *)listed + first / sizeof(int64_t);
  int64_t *to = out;
  for (size_t k = 0; k < bytes / sizeof *to; k++) to[k] = isnan(from[k]) ? -1 : (int64_t)from[k];
}

/* Positions travel as integers, since a float could not hold them. */
static clb_status upload_axis(clb_placement where, clb_axis axis, clb_buffer **out,
                              clb_error *err) {
  if (axis.listed == NULL) return CLB_OK;
  const size_t bytes = axis.count * sizeof(int64_t);
  CLB_TRY(clb_buffer_create(where.device, bytes, out, err));
  return clb_buffer_produce(*out, 0, bytes, sizeof(int64_t), write_positions, (void *)axis.listed,
                            where.threads, err);
}

/* Launches `gather` or `scatter` of matrix/shape.cl, on a selection from `whole`. */
static clb_status move_on_device(const char *name, const clb_matrix *whole, clb_selection selection,
                                 const clb_matrix *part, clb_error *err) {
  const clb_axis rows = selection.rows, columns = selection.columns;
  const size_t count = rows.count * columns.count;
  clb_buffer *row_at = NULL, *column_at = NULL;
  clb_status status = upload_axis(whole->placement, rows, &row_at, err);
  if (status == CLB_OK) status = upload_axis(whole->placement, columns, &column_at, err);
  if (status == CLB_OK) {
    status = CLB_LAUNCH_LOOPING(
        whole->placement, "matrix/shape.cl", name, clb_pieces(count, CLB_MATRIX_GROUP), err,
        CLB_VALUE(uint64_t, count), CLB_VALUE(uint64_t, rows.count),
        CLB_VALUE(uint64_t, whole->rows), CLB_VALUE(uint64_t, rows.first), CLB_BUFFER(row_at),
        CLB_VALUE(uint64_t, columns.first), CLB_BUFFER(column_at), CLB_BUFFER(whole->buffer),
        CLB_BUFFER(part->buffer), CLB_VALUE(uint64_t, clb_matrix_count(part)));
  }
  clb_buffer_release(row_at);
  clb_buffer_release(column_at);
  return status;
}

clb_status clb_matrix_gather(const clb_matrix *from, clb_selection selection, clb_matrix *to,
                             clb_error *err) {
  if (from->buffer) return move_on_device("gather", from, selection, to, err);
  for (size_t b = 0; b < to->columns; b++) {
    for (size_t a = 0; a < to->rows; a++) {
      const double *element = locate(from, &selection, a, b);
      to->host[a + b * to->rows] = element ? *element : clb_na();
    }
  }
  return CLB_OK;
}

clb_status clb_matrix_scatter(clb_matrix *to, clb_selection selection, const clb_matrix *from,
                              clb_error *err) {
  const size_t period = clb_matrix_count(from);
  if (selection.rows.count == 0 || selection.columns.count == 0) return CLB_OK;
  if (period == 0) return clb_fail(err, CLB_BAD_INPUT, "The replacement has length zero.");
  if (to->buffer) return move_on_device("scatter", to, selection, from, err);
  size_t next = 0;
  for (size_t b = 0; b < selection.columns.count; b++) {
    for (size_t a = 0; a < selection.rows.count; a++) {
      double *element = locate(to, &selection, a, b);
      if (element) *element = from->host[next];
      if (++next == period) next = 0;
    }
  }
  return CLB_OK;
}
