/* Rearranges a regression's sparse columns by rows. */
#ifndef CLB_GLM_CPU_SPARSE_TILES_H
#define CLB_GLM_CPU_SPARSE_TILES_H

#include "base/memory.h"
#include "base/status.h"
#include "glm/cpu/tile.h"
#include "glm/data.h"

/* One clb_sparse_tile for each `tile_rows` rows, from `arena`. The last tile's rows are rounded up
 * to `grain` with entries that the caller must give no weight. */
CLB_MUST_USE clb_status clb_sparse_tiles_make(const clb_glm_data *data, size_t tile_rows,
                                              size_t grain, clb_arena *arena, clb_sparse_tile **out,
                                              clb_error *err);

#endif
