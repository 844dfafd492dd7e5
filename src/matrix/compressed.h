/* Sparse matrices in compressed rows in the host's memory, before they are laid out. */
#ifndef CLB_MATRIX_COMPRESSED_H
#define CLB_MATRIX_COMPRESSED_H

#include <stdbool.h>

#include "base/memory.h"
#include "base/status.h"

/* Row i has the entries from start[i] to before start[i + 1]; `index` holds their columns. */
typedef struct {
  size_t rows, columns, entries;
  const int *start, *index;
  const double *value; /* NULL if every entry is 1 */
} clb_compressed;

/* Do the columns rise within each row, and is every index within its bounds? */
bool clb_compressed_is_valid(clb_compressed matrix, size_t threads);

/* The transpose of a valid matrix. Its arrays belong to `arena`. */
CLB_MUST_USE clb_status clb_compressed_transpose(clb_compressed from, size_t threads,
                                                 clb_arena *arena, clb_compressed *out,
                                                 clb_error *err);

/* clb_arena_take() for an array that is about to be written in full. */
void *clb_take_large(clb_arena *arena, size_t count, size_t size);

#endif
