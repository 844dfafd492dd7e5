/* A sparse matrix in compressed rows, on the host or on one device. A product with the transpose
 * uses a second one, because adding by column would need atomics and so vary from run to run. */
#ifndef CLB_MATRIX_SPARSE_H
#define CLB_MATRIX_SPARSE_H

#include <stdbool.h>

#include "base/matrix.h"
#include "linalg/sparse.h"

enum { CLB_SPARSE_BLOCK = 1024 };

typedef struct {
  void *host;
  clb_buffer *buffer;
  size_t bytes;
} clb_sparse_array;

/* A unit of work: whole rows with at most CLB_SPARSE_BLOCK entries, or one piece of a longer row,
 * for which `rows` is 0 and `first_row` counts the pieces before it. The table of long rows has
 * the same layout, with pieces in the place of entries. */
typedef struct {
  int first_row, rows, first_entry, entries;
} clb_sparse_block;

/* The device's copy of a clb_tiling (matrix/sparse_tiles.h). */
typedef struct {
  size_t count;
  clb_sparse_array tiles, first_tile, owner, base, code, value;
} clb_sparse_tiles;

/* If there are tiles, there are no blocks, and the compressed rows stay on the host. */
typedef struct {
  clb_placement placement;
  size_t rows, columns, entries;
  size_t block_count, long_count, piece_count;
  clb_sparse_array start, index, value, blocks, long_rows; /* `value` may have no bytes */
  clb_sparse_tiles tiled;
} clb_sparse_matrix;

/* Makes the transpose of `from`, whose rows are compressed already, and then `from` itself.
 * Whatever the status, the caller frees both, which start as NULL. Tests set `force_tiles` to get
 * that layout on any OpenCL device and at any size. */
CLB_MUST_USE clb_status clb_sparse_create(clb_placement placement, clb_sparse from,
                                          bool force_tiles, clb_sparse_matrix *out[2],
                                          clb_error *err);
void clb_sparse_free(clb_sparse_matrix *sparse); /* NULL is allowed */
/* The compressed rows. `value` is left alone if the matrix has no values. */
CLB_MUST_USE clb_status clb_sparse_read(const clb_sparse_matrix *sparse, int *start, int *index,
                                        double *value, clb_error *err);

/* Both fill `out`, fresh from clb_matrix_create(). It and `dense` are in the same place, and
 * `dense` has a row for each of the sparse matrix's columns. */
CLB_MUST_USE clb_status clb_sparse_multiply(const clb_sparse_matrix *sparse,
                                            const clb_matrix *dense, clb_matrix *out,
                                            clb_error *err);
CLB_MUST_USE clb_status clb_sparse_to_dense(const clb_sparse_matrix *sparse, clb_matrix *out,
                                            clb_error *err);

#endif
