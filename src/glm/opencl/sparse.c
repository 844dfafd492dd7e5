#include "glm/opencl/sparse.h"

#include <string.h>

#include "base/memory.h"
#include "base/monitor.h"
#include "base/threads.h"
#include "glm/row_range.h"
#include "opencl/content_key.h"
#include "opencl/sizes.h"

static size_t entry_count(const clb_sparse *sparse) {
  return (size_t)sparse->start[sparse->columns];
}

static bool all_ones(const clb_sparse *sparse) {
  for (size_t k = 0; sparse->value != NULL && k < entry_count(sparse); k++) {
    if (sparse->value[k] != 1) return false;
  }
  return true;
}

/* The transposition. Each task owns a band of rows, which it finds in each column by bisection. */
typedef struct {
  const clb_sparse *sparse;
  size_t rows, band_rows;
  int *next; /* per row: its count, and later its next free place */
  int *column;
  double *value;
  float *rounded; /* takes the place of `value` in single precision */
} row_gathering;

/* Counts the entries of each row, and also copies them once there is somewhere to put them. */
static void visit_band(void *context, size_t band, size_t worker) {
  (void)worker;
  const row_gathering *job = context;
  const clb_sparse *sparse = job->sparse;
  const size_t first = band * job->band_rows, end = first + job->band_rows;
  for (size_t j = 0; j < sparse->columns; j++) {
    for (int k = clb_sparse_entry_from(sparse, j, first);
         k < sparse->start[j + 1] && (size_t)sparse->row[k] < end; k++) {
      const int place = job->next[sparse->row[k]]++;
      if (job->column != NULL) job->column[place] = (int)j;
      if (job->value != NULL) job->value[place] = sparse->value[k];
      if (job->rounded != NULL) job->rounded[place] = (float)sparse->value[k];
    }
  }
}

static void visit_entries(row_gathering *job, size_t threads) {
  clb_parallel_for(threads, clb_pieces(job->rows, job->band_rows), visit_band, job);
}

/* Turns the counts into starts, and says whether they were all equal. */
static bool accumulate_counts(int *counts, size_t rows) {
  const int first = counts[0];
  bool equal = true;
  int total = 0;
  for (size_t i = 0; i < rows; i++) {
    const int count = counts[i];
    equal = equal && count == first;
    counts[i] = total;
    total += count;
  }
  counts[rows] = total;
  return equal;
}

static clb_status place_rows(const clb_sparse *sparse, size_t rows, clb_placement placement,
                             clb_arena *arena, clb_device_sparse *out, clb_error *err) {
  const size_t entries = entry_count(sparse);
  const size_t index_bytes = entries * sizeof(int);
  const size_t value_bytes = sparse->value != NULL ? entries * sizeof(double) : 0;
  const clb_bytes pieces[] = {{sparse->start, (sparse->columns + 1) * sizeof(int)},
                              {sparse->row, index_bytes},
                              {sparse->value, value_bytes}};
  clb_content_key content;
  CLB_TRY(clb_content_hash(pieces, 3, placement.threads, &content, err));
  const clb_content_key column_key = clb_content_derive(content, "columns by row", rows);
  const clb_content_key value_key =
      clb_content_derive(content, placement.single ? "floats by row" : "values by row", rows);

  row_gathering job = {
      .sparse = sparse, .rows = rows, .band_rows = clb_pieces(rows, placement.threads)};
  job.next = CLB_TAKE(arena, int, rows + 1);
  if (arena->failed) return clb_no_memory(err, "the sparse columns");
  visit_entries(&job, placement.threads);
  if (accumulate_counts(job.next, rows)) {
    out->per_row = entries / rows;
  } else {
    const clb_bytes starts = {job.next, (rows + 1) * sizeof(int)};
    CLB_TRY(clb_upload_cached(placement, starts, &out->row_start, err));
  }
  CLB_TRY(clb_poll(err));

  out->row_column = clb_cache_find(placement.device, column_key);
  out->row_value = clb_cache_find(placement.device, value_key);
  if (out->row_column == NULL) job.column = CLB_TAKE(arena, int, entries);
  const bool needs_values = out->row_value == NULL && value_bytes > 0;
  if (needs_values && placement.single) job.rounded = CLB_TAKE(arena, float, entries);
  if (needs_values && !placement.single) job.value = CLB_TAKE(arena, double, entries);
  if (arena->failed) return clb_no_memory(err, "the sparse columns");
  if (job.column != NULL || needs_values) visit_entries(&job, placement.threads);
  if (job.column != NULL) {
    const clb_bytes columns = {job.column, index_bytes};
    CLB_TRY(clb_upload_as(placement, column_key, columns, &out->row_column, err));
  }
  if (!needs_values) return CLB_OK;
  const clb_bytes values = placement.single ? (clb_bytes){job.rounded, entries * sizeof(float)}
                                            : (clb_bytes){job.value, value_bytes};
  return clb_upload_as(placement, value_key, values, &out->row_value, err);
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
                            clb_device_sparse *out, clb_error *err) {
  clb_segments *level = &out->levels[out->level_count++];
  level->count = count;
  return clb_upload_cached(placement, (clb_bytes){start, (count + 1) * sizeof(int)}, &level->start,
                           err);
}

static clb_status place_columns(const clb_sparse *sparse, clb_placement placement, size_t length,
                                clb_arena *arena, clb_device_sparse *out, clb_error *err) {
  const size_t entries = entry_count(sparse), columns = sparse->columns;
  const clb_bytes rows = {sparse->row, entries * sizeof(int)};
  CLB_TRY(clb_upload_cached(placement, rows, &out->column_row, err));
  if (sparse->value != NULL) {
    CLB_TRY(clb_upload_reals(placement, sparse->value, entries, &out->column_value, err));
  }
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
                            size_t segment_length, clb_device_sparse *out, clb_error *err) {
  if (data->sparse.columns == 0 || data->rows == 0) return CLB_OK;
  clb_sparse sparse = data->sparse;
  if (all_ones(&sparse)) sparse.value = NULL;
  clb_arena arena = {0};
  clb_status status = place_rows(&sparse, data->rows, placement, &arena, out, err);
  if (status == CLB_OK) {
    status = place_columns(&sparse, placement, segment_length, &arena, out, err);
  }
  clb_arena_release(&arena);
  return status;
}

void clb_sparse_release(clb_device_sparse *sparse) {
  clb_buffer_release(sparse->row_start);
  clb_buffer_release(sparse->row_column);
  clb_buffer_release(sparse->row_value);
  clb_buffer_release(sparse->column_row);
  clb_buffer_release(sparse->column_value);
  for (size_t i = 0; i < sparse->level_count; i++) clb_buffer_release(sparse->levels[i].start);
}
