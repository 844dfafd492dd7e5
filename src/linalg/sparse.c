#include "linalg/sparse.h"

#include <stdatomic.h>

#include "base/bulk_copy.h"
#include "base/sizes.h"
#include "base/threads.h"

enum { LEAST_ENTRIES = 1 << 16 }; /* that repay a thread */

static size_t lower_bound(const int *sorted, size_t low, size_t high, size_t value) {
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    if ((size_t)sorted[middle] < value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

int clb_sparse_entry_from(const clb_sparse *matrix, size_t column, size_t row) {
  const int *start = matrix->start + column;
  return (int)lower_bound(matrix->index, (size_t)start[0], (size_t)start[1], row);
}

size_t clb_sparse_column_from(const clb_sparse *matrix, size_t entry) {
  return lower_bound(matrix->start, 0, matrix->columns, entry);
}

typedef struct {
  const clb_sparse *matrix;
  atomic_bool invalid;
} inspection;

static void inspect_columns(void *context, size_t task, size_t worker) {
  (void)worker;
  inspection *job = context;
  const clb_sparse matrix = *job->matrix;
  const size_t end = clb_sparse_column_from(&matrix, (task + 1) * LEAST_ENTRIES);
  bool invalid = false;
  for (size_t j = clb_sparse_column_from(&matrix, task * LEAST_ENTRIES); j < end; j++) {
    int previous = -1;
    for (int k = matrix.start[j]; k < matrix.start[j + 1]; previous = matrix.index[k++]) {
      invalid |= matrix.index[k] <= previous;
    }
    invalid |= previous >= 0 && (size_t)previous >= matrix.rows;
  }
  if (invalid) atomic_store(&job->invalid, true);
}

bool clb_sparse_is_valid(const clb_sparse *matrix, size_t entries, size_t threads) {
  if (matrix->start[0] != 0 || clb_sparse_entries(matrix) != entries) return false;
  for (size_t j = 0; j < matrix->columns; j++) {
    if (matrix->start[j] > matrix->start[j + 1]) return false;
  }
  inspection job = {matrix, false};
  clb_parallel_for(threads, clb_pieces(entries, LEAST_ENTRIES), inspect_columns, &job);
  return !atomic_load(&job.invalid);
}

clb_sparse clb_sparse_drop_ones(clb_sparse matrix) {
  for (size_t k = 0; matrix.value != NULL && k < clb_sparse_entries(&matrix); k++) {
    if (matrix.value[k] != 1) return matrix;
  }
  matrix.value = NULL;
  return matrix;
}

/* A counting sort by row. Each task owns a band of rows, which it finds in every column. */
typedef struct {
  const clb_sparse *from;
  size_t band_rows;
  int *next; /* for each row: its entries, and then where the next of them goes */
  int *index;
  double *value;
} sparse_transposition;

/* Counts the entries of each row, and also moves them once there is somewhere to put them. */
static void visit_band(void *context, size_t band, size_t worker) {
  (void)worker;
  const sparse_transposition job = *(const sparse_transposition *)context;
  const clb_sparse from = *job.from;
  const size_t first = band * job.band_rows, end = first + job.band_rows;
  for (size_t j = 0; j < from.columns; j++) {
    for (int k = clb_sparse_entry_from(&from, j, first);
         k < from.start[j + 1] && (size_t)from.index[k] < end; k++) {
      const int place = job.next[from.index[k]]++;
      if (job.index != NULL) job.index[place] = (int)j;
      if (job.value != NULL) job.value[place] = from.value[k];
    }
  }
}

clb_status clb_sparse_transpose(const clb_sparse *matrix, size_t threads, clb_arena *arena,
                                clb_sparse *out, clb_error *err) {
  const size_t entries = clb_sparse_entries(matrix);
  const size_t bands = clb_clamp(entries / (matrix->columns + LEAST_ENTRIES), 1, threads);
  int *start = clb_take_large(arena, matrix->rows + 2, sizeof(int));
  int *index = clb_take_large(arena, entries, sizeof(int));
  double *value = matrix->value != NULL ? clb_take_large(arena, entries, sizeof(double)) : NULL;
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  /* The counts stand two places late, so that moving leaves each row's start in its own. */
  const size_t band_rows = clb_pieces(matrix->rows, bands);
  sparse_transposition job = {matrix, band_rows, start + 2, NULL, NULL};
  clb_parallel_for(threads, bands, visit_band, &job);
  for (size_t i = 0; i < matrix->rows; i++) start[i + 2] += start[i + 1];
  job = (sparse_transposition){matrix, band_rows, start + 1, index, value};
  clb_parallel_for(threads, bands, visit_band, &job);
  *out = (clb_sparse){matrix->columns, matrix->rows, start, index, value};
  return CLB_OK;
}
