#include "glm/sparse_rows.h"

#include "linalg/small.h"

clb_status clb_sparse_rows_build(clb_sparse *rows, const clb_glm_data *data, clb_arena *arena,
                                 clb_error *err) {
  if (rows->start != NULL || data->sparse.columns == 0) return CLB_OK;
  return clb_sparse_transpose(&data->sparse, 1, arena, rows, err);
}

void clb_sparse_cross(const clb_sparse *sparse, const clb_sparse *rows, size_t column,
                      const double *weights, double *out) {
  for (int at = sparse->start[column]; at < sparse->start[column + 1]; at++) {
    const int i = sparse->index[at];
    const double weighted = weights[i] * clb_entry(sparse->value, at);
    for (int other = rows->start[i]; other < rows->start[i + 1]; other++) {
      out[rows->index[other]] += weighted * clb_entry(rows->value, other);
    }
  }
}

void clb_sparse_cross_design(const clb_glm_data *data, const clb_sparse *rows, size_t j,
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
      const size_t i = (size_t)sparse->index[at];
      double x = 1;
      if (j > 0) clb_column_read(&data->dense[j - 1], i, 1, data->centre[j - 1], &x);
      sum += weights[i] * clb_entry(sparse->value, at) * x;
    }
    out[k] = sum;
  }
}
