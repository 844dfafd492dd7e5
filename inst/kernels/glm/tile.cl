/* What the steps of the fused kernel share. This file precedes the family's. */

/* A tile's linear predictors stand in local memory unless even one block of rows is too large. */
#if GLOBAL_SCRATCH
#define SCRATCH_SPACE global
#define SCRATCH_FENCE CLK_GLOBAL_MEM_FENCE
#else
#define SCRATCH_SPACE local
#define SCRATCH_FENCE CLK_LOCAL_MEM_FENCE
#endif

/* A row's predictors are copied to registers if their number is known and small. */
#if PRIVATE_PREDICTORS
#define CLB_ETA_SPACE
#define CLB_CLASS_LOOP _Pragma("unroll")
#define EACH_PREDICTOR(a) EACH(a, PREDICTORS)
#else
#define CLB_ETA_SPACE SCRATCH_SPACE
#define EACH_PREDICTOR(a) ROLLED for (uint a = 0; a < PREDICTORS; a++)
#endif

#ifdef COLUMNS
/* With a required size, NVIDIA's compiler ignores the option that bounds the registers. */
#if CAPABILITY > 0
#define FUSED_KERNEL kernel void
#else
#define FUSED_KERNEL kernel __attribute__((reqd_work_group_size(FUSED_SIZE, 1, 1))) void
#endif

/* A program for one shape lets the compiler work out its addresses. */
INLINE void fix_sizes(clb_glm_sizes *sizes) {
  sizes->columns = COLUMNS;
  sizes->predictors = PREDICTORS;
  sizes->group_chains = GROUP_CHAINS;
  sizes->tile_rows = TILE_ROWS;
  sizes->row_slices = ROW_SLICES;
  sizes->stride = STRIDE;
  sizes->slice_size = SLICE_SIZE;
}
#else
#define FUSED_KERNEL GLM_KERNEL
#endif

#define ITEM ((uint)get_local_id(0))

/* On tensor cores, 32 work-items multiply 16 x 4 by 4 x 8 together: nvidia.cl. */
#define WARP (ITEM / 32)
#define LANE (ITEM % 32)
#define MAJOR (LANE / 4)
#define MINOR (LANE % 4)

/* A work-group's share of the outputs, and the rows that it has in hand. Each pointer is to the
 * place of its first output or chain. */
typedef struct {
  global const real *x;
  uint row, rows; /* in `x`, with the padding */
  uint chains, outputs;
  global const real *prepared, *coefficients, *sparse_coefficients;
  global real *slots, *chain_slot;
  bool starts_sums;            /* the slots hold nothing yet */
  global real *by_row;         /* the derivatives, for the sparse gradient */
  global real *panels;         /* and for the split form's X' d */
  global real *cutpoint_sums;  /* the work-item's own, unless they are private */
  SCRATCH_SPACE real *scratch; /* by column slice, row and output */
} tile_view;

/* The derivatives replace the first slice, or have one of their own, which saves a barrier. */
INLINE SCRATCH_SPACE real *derivatives(clb_glm_sizes sizes, tile_view tile) {
  return tile.scratch + (SPARE_SLICE ? COLUMN_SLICES * sizes.slice_size : 0);
}

/* The dense coefficient of one of the work-group's outputs, or 0 beyond the intercept. Outputs
 * beyond the last repeat it, and their sums are dropped. */
INLINE real coefficient(clb_glm_sizes sizes, tile_view tile, uint column, uint output) {
  const ulong index = panel_index(column, min(output, tile.outputs - 1), output_count(sizes));
  return column <= sizes.columns ? tile.coefficients[index] : 0;
}

INLINE void add_to_slot(bool starts_sums, global real *place, real sum) {
  *place = starts_sums ? sum : *place + sum;
}

/* Where share `own` of `shares` starts, when `rows` are dealt out in runs of `grain`. */
INLINE uint share_start(uint rows, uint grain, uint own, uint shares) {
  const uint runs = pieces(rows, grain);
  return (own * (runs / shares) + min(own, REMAINDER(runs, shares))) * grain;
}

/* Starts values on their way to the L2 cache, where the device has a way to. */
INLINE void fetch_ahead(global const void *start, uint bytes) {
#if CAPABILITY >= 90
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"((ulong)start & ~15UL),
               "r"(bytes & ~15U));
#endif
}
