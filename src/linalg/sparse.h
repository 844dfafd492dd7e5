/* Sparse matrices in the host's memory. A matrix is read by rows through its transpose. */
#ifndef CLB_LINALG_SPARSE_H
#define CLB_LINALG_SPARSE_H

#include <stdbool.h>

#include "base/memory.h"

/* Compressed columns, as in a dgCMatrix: column j has the entries from start[j] to before
 * start[j + 1], and `index` holds their rows, which count from 0 and rise. It owns nothing. */
typedef struct {
  size_t rows, columns;
  const int *start; /* may be NULL when there are no columns */
  const int *index;
  const double *value; /* NULL when every entry is 1, or only the pattern matters */
} clb_sparse;

static inline size_t clb_sparse_entries(const clb_sparse *matrix) {
  return matrix->columns == 0 ? 0 : (size_t)matrix->start[matrix->columns];
}

static inline double clb_entry(const double *values, int at) {
  return values == NULL ? 1 : values[at];
}

/* The place of a column's first entry in `row` or a later one. */
int clb_sparse_entry_from(const clb_sparse *matrix, size_t column, size_t row);

/* The first column that starts at `entry` or later, or else the number of columns. */
size_t clb_sparse_column_from(const clb_sparse *matrix, size_t entry);

/* Whether the starts and rows are in order and within bounds. `index` has `entries` elements. */
bool clb_sparse_is_valid(const clb_sparse *matrix, size_t entries, size_t threads);

/* The same matrix, without its values if they are all 1. */
clb_sparse clb_sparse_drop_ones(clb_sparse matrix);

/* The arrays of `out` belong to `arena`. */
CLB_MUST_USE clb_status clb_sparse_transpose(const clb_sparse *matrix, size_t threads,
                                             clb_arena *arena, clb_sparse *out, clb_error *err);

#endif
