#include "glm/sparse_rows.h"

#include "linalg/small.h"

clb_status clb_sparse_rows_build(clb_sparse_rows *rows, const clb_glm_data *data, clb_arena *arena,
                                 clb_error *err) {
  const clb_sparse *sparse = &data->sparse;
  if (rows->start != NULL || sparse->columns == 0) return CLB_OK;
  const size_t entries = (size_t)sparse->start[sparse->columns];
  int *start = CLB_TAKE(arena, int, data->rows + 2), *column = CLB_TAKE(arena, int, entries);
  double *value = sparse->value == NULL ? NULL : CLB_TAKE(arena, double, entries);
  if (arena->failed) return clb_no_memory(err, "the sparse design");
  /* Counts stand two places late, so that filling leaves each row's start in its own. */
  for (size_t at = 0; at < entries; at++) start[sparse->row[at] + 2]++;
  for (size_t i = 0; i < data->rows; i++) start[i + 2] += start[i + 1];
  for (size_t k = 0; k < sparse->columns; k++) {
    for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
      const int place = start[sparse->row[at] + 1]++;
      column[place] = (int)k;
      if (value != NULL) value[place] = sparse->value[at];
    }
  }
  *rows = (clb_sparse_rows){start, column, value};
  return CLB_OK;
}

void clb_sparse_cross(const clb_sparse *sparse, const clb_sparse_rows *rows, size_t column,
                      const double *weights, double *out) {
  for (int at = sparse->start[column]; at < sparse->start[column + 1]; at++) {
    const int i = sparse->row[at];
    const double weighted = weights[i] * clb_entry(sparse->value, at);
    for (int other = rows->start[i]; other < rows->start[i + 1]; other++) {
      out[rows->column[other]] += weighted * clb_entry(rows->value, other);
    }
  }
}

void clb_sparse_cross_design(const clb_glm_data *data, const clb_sparse_rows *rows, size_t j,
                             const double *weights, double *out) {
  const clb_sparse *sparse = &data->sparse;
  clb_clear(sparse->columns, out);
  if (j > data->dense_columns) {
    clb_sparse_cross(sparse, rows, j - 1 - data->dense_columns, weights, out);
    return;
  }
  for (size_t k = 0; k < sparse->columns; k++) {
    double sum = 0;
    for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
      const size_t i = (size_t)sparse->row[at];
      double x = 1;
      if (j > 0) clb_column_read(&data->dense[j - 1], i, 1, data->centre[j - 1], &x);
      sum += weights[i] * clb_entry(sparse->value, at) * x;
    }
    out[k] = sum;
  }
}
