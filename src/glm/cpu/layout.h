/* A regression's data cut into tiles, and the first half of every pass: from coefficients to a
 * tile's linear predictors. */
#ifndef CLB_GLM_CPU_LAYOUT_H
#define CLB_GLM_CPU_LAYOUT_H

#include <stdbool.h>

#include "base/memory.h"
#include "glm/cpu/tile.h"
#include "glm/data.h"
#include "glm/family.h"

/* What a tile needs per row besides its columns. */
typedef struct {
  const double *y, *extra, *weights;
  const double *offset; /* NULL if there is none */
} clb_tile_inputs;

typedef struct {
  const clb_glm_data *data;
  const clb_tile_steps *steps;
  size_t tile_rows, tile_count;
  double *packed; /* room for every dense tile, or NULL if tiles are gathered on each use */
  bool is_packed;
  clb_sparse_tile *sparse; /* NULL if there are no sparse columns */
  const double *extras;    /* NULL if all are 1 */
  const double *ones;
  clb_tile_inputs last; /* the last tile's, padded with rows of weight 0 */
} clb_tile_layout;

typedef struct {
  size_t first, count; /* the data's rows */
  clb_dense_tile dense;
  const clb_sparse_tile *sparse;
  clb_tile_inputs inputs;
} clb_tile;

/* The arrays come from `arena`. */
CLB_MUST_USE clb_status clb_layout_make(const clb_glm_data *data, size_t threads, clb_arena *arena,
                                        clb_tile_layout *out, clb_error *err);

/* sparse_tiles.c: one clb_sparse_tile for each `tile_rows` rows, from `arena`. The last tile's rows
 * are rounded up to `grain` with entries that the caller must give no weight. */
CLB_MUST_USE clb_status clb_sparse_tiles_make(const clb_glm_data *data, size_t tile_rows,
                                              size_t grain, clb_arena *arena, clb_sparse_tile **out,
                                              clb_error *err);

/* Copies the dense columns into tiles, if there is room. It pays from the second pass on. */
CLB_MUST_USE clb_status clb_layout_pack(clb_tile_layout *layout, size_t threads, clb_error *err);

static inline size_t clb_tile_size(const clb_tile_layout *layout) {
  return layout->tile_rows * layout->data->dense_columns;
}

/* The data's rows in a tile. */
static inline size_t clb_rows_in_tile(const clb_tile_layout *layout, size_t index) {
  return clb_least(layout->data->rows - index * layout->tile_rows, layout->tile_rows);
}

/* `scratch` has room for clb_tile_size() values. */
clb_tile clb_layout_tile(const clb_tile_layout *layout, size_t index, double *scratch);

/* The dense columns of the tile after this one, if it is before tile `end` and worth fetching. */
clb_fetch clb_layout_fetch(const clb_tile_layout *layout, const clb_tile *tile, size_t end);

static inline size_t clb_group_count(size_t outputs) { return clb_pieces(outputs, CLB_GROUP); }

#endif
