#include "glm/data.h"

size_t clb_range_entries(const clb_sparse *sparse, size_t first, size_t count) {
  size_t entries = 0;
  for (size_t j = 0; j < sparse->columns; j++) {
    entries += (size_t)(clb_sparse_entry_from(sparse, j, first + count) -
                        clb_sparse_entry_from(sparse, j, first));
  }
  return entries;
}

static clb_sparse cut_sparse(const clb_sparse *whole, size_t first, size_t count,
                             clb_arena *arena) {
  if (whole->columns == 0) return *whole;
  const size_t entries = clb_range_entries(whole, first, count);
  int *start = CLB_TAKE(arena, int, whole->columns + 1), *row = CLB_TAKE(arena, int, entries);
  double *value = whole->value != NULL ? CLB_TAKE(arena, double, entries) : NULL;
  int next = 0;
  for (size_t j = 0; j < whole->columns && !arena->failed; j++) {
    const int end = clb_sparse_entry_from(whole, j, first + count);
    for (int k = clb_sparse_entry_from(whole, j, first); k < end; k++, next++) {
      row[next] = whole->index[k] - (int)first;
      if (value != NULL) value[next] = whole->value[k];
    }
    start[j + 1] = next;
  }
  return (clb_sparse){count, whole->columns, start, row, value};
}

static const double *from_row(const double *values, size_t first) {
  return values != NULL ? values + first : NULL;
}

clb_status clb_row_range(const clb_glm_data *data, size_t first, size_t count, clb_arena *arena,
                         clb_glm_data *out, clb_error *err) {
  if (data->device_dense != NULL) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The rows of a device matrix cannot be split. Use its own device.");
  }
  clb_column *dense = CLB_TAKE(arena, clb_column, data->dense_columns);
  *out = *data;
  out->sparse = cut_sparse(&data->sparse, first, count, arena);
  if (arena->failed) return clb_no_memory(err, "a range of rows");
  for (size_t j = 0; j < data->dense_columns; j++) {
    const clb_column *whole = &data->dense[j];
    dense[j] = whole->real != NULL ? (clb_column){.real = whole->real + first}
                                   : (clb_column){.integer = whole->integer + first};
  }
  out->rows = count;
  out->dense = dense;
  out->y = from_row(data->y, first);
  out->trials = from_row(data->trials, first);
  out->weights = from_row(data->weights, first);
  out->offset = from_row(data->offset, first);
  return CLB_OK;
}
