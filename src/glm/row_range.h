/* Consecutive rows of a regression's data, as data of their own. */
#ifndef CLB_GLM_ROW_RANGE_H
#define CLB_GLM_ROW_RANGE_H

#include "base/memory.h"
#include "glm/data.h"

/* The number of sparse entries in rows [first, first + count). */
size_t clb_range_entries(const clb_sparse *sparse, size_t first, size_t count);

/* Rows [first, first + count) of data on the host. `out` borrows the dense values from `data`; its
 * sparse entries are copies, which `arena` holds. */
CLB_MUST_USE clb_status clb_row_range(const clb_glm_data *data, size_t first, size_t count,
                                      clb_arena *arena, clb_glm_data *out, clb_error *err);

#endif
