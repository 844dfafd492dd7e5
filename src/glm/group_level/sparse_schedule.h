/* A sparse LDL' factorisation and its two solves, as stages whose sums are independent of each
 * other. A stage holds the columns at one height of the elimination tree, so there are as many as a
 * level has coefficients, or a nest has layers. The kernels of factor.cl run them. */
#ifndef CLB_GLM_GROUP_LEVEL_SPARSE_SCHEDULE_H
#define CLB_GLM_GROUP_LEVEL_SPARSE_SCHEDULE_H

#include <stdint.h>

#include "base/memory.h"
#include "kernels/glm/group_level/launch.h"

/* A factor's values are its `size` pivots and then its entries by column. Column j has those from
 * start[j] up to start[j + 1], fill included, and entry k is in row[k - size]. Rows increase. */
typedef struct {
  size_t size;
  const uint32_t *start, *row;
} clb_factor_shape;

typedef enum {
  CLB_FACTORISE,
  CLB_SOLVE,
  CLB_SOLVE_TRANSPOSED,
  CLB_SCHEDULE_KINDS
} clb_schedule_kind;

/* Stage s has the sums from first_sum[s] up to first_sum[s + 1]. Sum k is of the terms from
 * start[k] up to start[k + 1], and is subtracted from place[k]. */
typedef struct {
  size_t stages;
  size_t *first_sum;
  uint32_t *place, *start;
  clb_sparse_term *terms;
} clb_schedule;

/* Fills each column's height, which starts as 0, and returns the number of stages. */
size_t clb_schedule_heights(const clb_factor_shape *shape, uint32_t *height);
size_t clb_schedule_terms(const clb_factor_shape *shape, clb_schedule_kind kind);

/* All its memory, and that of the work, is the arena's. */
CLB_MUST_USE clb_status clb_schedule_build(const clb_factor_shape *shape, clb_schedule_kind kind,
                                           clb_arena *arena, clb_schedule *out, clb_error *err);

#endif
