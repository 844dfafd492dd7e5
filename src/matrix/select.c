#include "matrix/select.h"

#include "matrix/common.h"
#include "matrix/launch.h"
#include "matrix/storage.h"

static double position(clb_axis axis, size_t k) {
  return axis.listed ? axis.listed->host[k] : (double)(axis.first + k);
}

/* The element at row `a` and column `b` of the selection, or NULL if it is missing. */
static double *locate(const clb_matrix *matrix, const clb_selection *selection, size_t a,
                      size_t b) {
  const double i = position(selection->rows, a), j = position(selection->columns, b);
  return isnan(i) || isnan(j) ? NULL : matrix->host + (size_t)i + (size_t)j * matrix->rows;
}

static clb_buffer *listed_buffer(clb_axis axis) { return axis.listed ? axis.listed->buffer : NULL; }

/* SELECTION in matrix/shape.cl. */
#define SELECTION(selection, matrix)                                                            \
  CLB_VALUE(uint64_t, (selection).rows.count *(selection).columns.count),                       \
      CLB_VALUE(uint64_t, (selection).rows.count), CLB_VALUE(uint64_t, (matrix)->rows),         \
      CLB_VALUE(uint64_t, (selection).rows.first), CLB_BUFFER(listed_buffer((selection).rows)), \
      CLB_VALUE(uint64_t, (selection).columns.first),                                           \
      CLB_BUFFER(listed_buffer((selection).columns))

static size_t groups_for(clb_selection selection) {
  return clb_pieces(selection.rows.count * selection.columns.count, CLB_MATRIX_GROUP);
}

static clb_status gather_into(const clb_matrix *from, clb_selection selection, clb_matrix *to,
                              clb_error *err) {
  if (from->buffer) {
    return CLB_LAUNCH_LOOPING(from->placement.device, "matrix/shape.cl", "gather",
                              groups_for(selection), err, SELECTION(selection, from),
                              CLB_BUFFER(from->buffer), CLB_BUFFER(to->buffer));
  }
  for (size_t b = 0; b < to->columns; b++) {
    for (size_t a = 0; a < to->rows; a++) {
      const double *element = locate(from, &selection, a, b);
      to->host[a + b * to->rows] = element ? *element : clb_na();
    }
  }
  return CLB_OK;
}

clb_status clb_matrix_gather(const clb_matrix *from, clb_selection selection, clb_matrix **out,
                             clb_error *err) {
  clb_matrix *result = NULL;
  CLB_TRY(clb_matrix_create(from->placement, selection.rows.count, selection.columns.count, &result,
                            err));
  return clb_matrix_deliver(gather_into(from, selection, result, err), result, out);
}

clb_status clb_matrix_scatter(clb_matrix *to, clb_selection selection, const clb_matrix *from,
                              clb_error *err) {
  const size_t period = clb_matrix_count(from);
  if (groups_for(selection) == 0) return CLB_OK;
  if (period == 0) return clb_fail(err, CLB_BAD_INPUT, "The replacement has length zero.");
  if (to->buffer) {
    return CLB_LAUNCH_LOOPING(to->placement.device, "matrix/shape.cl", "scatter",
                              groups_for(selection), err, SELECTION(selection, to),
                              CLB_VALUE(uint64_t, period), CLB_BUFFER(from->buffer),
                              CLB_BUFFER(to->buffer));
  }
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
