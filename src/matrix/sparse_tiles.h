/* A second layout for large sparse matrices whose entries are scattered. Walked by row, each entry
 * fetches its own piece of the vector, and a GPU's cache cannot serve that many. Here a band of
 * rows is walked by column, so neighbours share fetches, while the rows' sums wait in local memory.
 *
 * Each row of a band owns a slot there, and a long row some spare ones too. The entries are dealt
 * into steps in which no slot occurs twice, so a barrier between steps replaces atomics and fixes
 * the order of the additions. A tile is a run of one band's steps: the work of one group. */
#ifndef CLB_MATRIX_SPARSE_TILES_H
#define CLB_MATRIX_SPARSE_TILES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"
#include "matrix/sparse.h"

enum {
  CLB_TILE_STEP = 256,
  CLB_SLOT_BITS = 12,
  CLB_TILE_SLOTS = 1 << CLB_SLOT_BITS,
  CLB_SPARE_SLOTS = 2 * CLB_TILE_STEP,
  CLB_BAND_ROWS = CLB_TILE_SLOTS - CLB_SPARE_SLOTS
};

typedef struct {
  int band, first_step, steps;
  int piece; /* its place among the tiles by band, which is where its sums go */
} clb_matrix_tile;

typedef struct {
  size_t band_count, tile_count, length; /* `length` counts the entries and the gaps in steps */
  clb_matrix_tile
      *tiles;      /* by column, so that those that run together share the vector in the cache */
  int *first_tile; /* of each band, and then the count */
  uint16_t *owner; /* the row that has each spare slot of each band, or all ones */
  int *base;       /* for each step, a column that none of its entries lies before */
  uint32_t *code;  /* each entry's column from there, then its slot; all ones for a gap */
  double *value;   /* NULL if every entry is 1 */
} clb_tiling;

/* Both take the matrix by rows, as its transpose. */
bool clb_tiles_would_help(clb_placement placement, clb_sparse from);

/* The arrays belong to `arena`. There are no tiles if they would be mostly gaps. */
CLB_MUST_USE clb_status clb_make_tiles(clb_sparse from, size_t threads, clb_arena *arena,
                                       clb_tiling *out, clb_error *err);

#endif
