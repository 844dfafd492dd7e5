/* What the steps of the fused kernel share. This file precedes the family's. */

/* A tile's linear predictors stand in local memory unless even one block of rows is too large. */
#if GLOBAL_SCRATCH
#define SCRATCH_SPACE global
#define SCRATCH_FENCE CLK_GLOBAL_MEM_FENCE
#else
#define SCRATCH_SPACE local
#define SCRATCH_FENCE CLK_LOCAL_MEM_FENCE
#endif

#if PRIVATE_ROW
#define ROW_SPACE
#else
#define ROW_SPACE SCRATCH_SPACE
#endif

/* A categorical row works on a copy in registers if its size is known and small. */
#if PRIVATE_PREDICTORS
#define CLB_ETA_SPACE
#define EACH_PREDICTOR(a) _Pragma("unroll") for (uint a = 0; a < PREDICTORS; a++)
#else
#define CLB_ETA_SPACE SCRATCH_SPACE
#define EACH_PREDICTOR(a) for (uint a = 0; a < PREDICTORS; a++)
#endif

/* The rows that a work-group has in hand, and its share of the outputs. */
typedef struct {
  global const double *x;
  uint blocks;
  uint outputs;
  global const double *coefficients; /* from the work-group's first output on */
  global double *slots;              /* the work-group's first slot, likewise */
  bool starts_sums;                  /* the slots hold nothing yet */
  SCRATCH_SPACE double *scratch;     /* by column slice, row and output */
} tile_view;

GLM_INLINE uint slice_size(clb_glm_sizes sizes) {
  return sizes.tile_blocks * CLB_BLOCK_ROWS * sizes.stride;
}
