/* What the steps of the fused kernel share. This file precedes the family's. */

/* A tile's linear predictors stand in local memory unless even one block of rows is too large. */
#if GLOBAL_SCRATCH
#define CLB_ETA_SPACE global
#define SCRATCH_FENCE CLK_GLOBAL_MEM_FENCE
#else
#define CLB_ETA_SPACE local
#define SCRATCH_FENCE CLK_LOCAL_MEM_FENCE
#endif

/* The rows that a work-group has in hand, and its share of the outputs. */
typedef struct {
  global const double *x;
  uint blocks, later_blocks; /* in it, and after it for this work-group */
  uint outputs;
  global const double *coefficients; /* from the work-group's first output on */
  global double *slots;              /* the work-group's first slot, likewise */
  bool starts_sums;                  /* the slots hold nothing yet */
  CLB_ETA_SPACE double *scratch;     /* by column slice, row and output */
} tile_view;

GLM_INLINE uint slice_size(clb_glm_sizes sizes) {
  return sizes.tile_blocks * CLB_BLOCK_ROWS * sizes.stride;
}
