#include "glm/opencl/columns.h"

#include <string.h>

#include "base/memory.h"
#include "base/monitor.h"
#include "base/sizes.h"
#include "opencl/content_key.h"

static bool has_even_columns(const clb_sparse *matrix) {
  for (size_t j = 1; j < matrix->columns; j++) {
    if (matrix->start[j + 1] - matrix->start[j] != matrix->start[1]) return false;
  }
  return true;
}

static clb_status place_entries(const clb_sparse *matrix, clb_placement placement,
                                clb_buffer **index, clb_buffer **value, clb_error *err) {
  const size_t entries = clb_sparse_entries(matrix);
  CLB_TRY(
      clb_upload_cached(placement, (clb_bytes){matrix->index, entries * sizeof(int)}, index, err));
  if (matrix->value == NULL) return CLB_OK;
  return clb_upload_reals(placement, matrix->value, entries, value, err);
}

static clb_status place_rows(const clb_sparse *sparse, clb_placement placement, clb_arena *arena,
                             clb_device_columns *out, clb_error *err) {
  clb_sparse by_row;
  CLB_TRY(clb_sparse_transpose(sparse, placement.threads, arena, &by_row, err));
  CLB_TRY(clb_poll(err));
  if (has_even_columns(&by_row)) {
    out->per_row = (size_t)by_row.start[1];
  } else {
    const clb_bytes starts = {by_row.start, (sparse->rows + 1) * sizeof(int)};
    CLB_TRY(clb_upload_cached(placement, starts, &out->row_start, err));
  }
  return place_entries(&by_row, placement, &out->row_column, &out->row_value, err);
}

/* Cuts each column's items into nearly equal segments of at most `length`, and makes `start`
 * describe the columns in terms of those segments. Returns how many there are. */
static size_t cut_columns(int *start, size_t columns, size_t length, int *segment_start) {
  size_t count = 0;
  for (size_t j = 0; j < columns; j++) {
    const size_t first = (size_t)start[j], items = (size_t)start[j + 1] - first;
    const size_t segments = clb_pieces(items, length);
    start[j] = (int)count;
    for (size_t s = 0; s < segments; s++) {
      segment_start[count++] = (int)(first + (uint64_t)items * s / segments);
    }
  }
  segment_start[count] = start[columns];
  start[columns] = (int)count;
  return count;
}

static size_t longest_column(const int *start, size_t columns) {
  size_t longest = 0;
  for (size_t j = 0; j < columns; j++) {
    longest = clb_most(longest, (size_t)(start[j + 1] - start[j]));
  }
  return longest;
}

static clb_status add_level(clb_placement placement, const int *start, size_t count,
                            clb_device_columns *out, clb_error *err) {
  clb_segments *level = &out->levels[out->level_count++];
  level->count = count;
  return clb_upload_cached(placement, (clb_bytes){start, (count + 1) * sizeof(int)}, &level->start,
                           err);
}

static clb_status place_columns(const clb_sparse *sparse, clb_placement placement, size_t length,
                                clb_arena *arena, clb_device_columns *out, clb_error *err) {
  const size_t entries = clb_sparse_entries(sparse), columns = sparse->columns;
  CLB_TRY(place_entries(sparse, placement, &out->column_row, &out->column_value, err));
  int *start = CLB_TAKE(arena, int, columns + 1);
  int *segment_start = CLB_TAKE(arena, int, entries / length + columns + 1);
  if (arena->failed) return clb_no_memory(err, "the sparse columns");
  memcpy(start, sparse->start, (columns + 1) * sizeof(int));
  while (longest_column(start, columns) > length) {
    const size_t count = cut_columns(start, columns, length, segment_start);
    CLB_TRY(add_level(placement, segment_start, count, out, err));
  }
  return add_level(placement, start, columns, out, err);
}

clb_status clb_sparse_place(const clb_glm_data *data, clb_placement placement,
                            size_t segment_length, clb_device_columns *out, clb_error *err) {
  if (data->sparse.columns == 0 || data->rows == 0) return CLB_OK;
  const clb_sparse sparse = clb_sparse_drop_ones(data->sparse);
  clb_arena arena = {0};
  clb_status status = place_rows(&sparse, placement, &arena, out, err);
  if (status == CLB_OK) {
    status = place_columns(&sparse, placement, segment_length, &arena, out, err);
  }
  clb_arena_release(&arena);
  return status;
}
