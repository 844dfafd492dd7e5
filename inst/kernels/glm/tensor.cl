/* NVIDIA's double-precision tensor cores, through PTX. A warp multiplies 16 x 4 by 4 x 8. Its lane
 * 4 * MAJOR + MINOR holds A[MAJOR][MINOR] and A[MAJOR + 8][MINOR], B[MINOR][MAJOR], and columns
 * 2 * MINOR and 2 * MINOR + 1 of rows MAJOR and MAJOR + 8 of the sum. Rows of X are numbered so
 * that each lane loads two neighbours. A warp sums COLUMN_BLOCKS of 16 columns by OUTPUT_BLOCKS of
 * 8 outputs, and multiplies FORWARD_BLOCKS of rows at a time. */

#define WARPS (FUSED_SIZE / 32)
#define WARP ((uint)get_local_id(0) / 32)
#define LANE ((uint)get_local_id(0) % 32)
#define MAJOR (LANE / 4)
#define MINOR (LANE % 4)

/* In X' d, the warps of a row slice take runs of columns. */
#define RUN_COLUMNS (16 * COLUMN_BLOCKS)
#define COLUMN_WARPS (WARPS / ROW_SLICES)
#define OWN_COLUMN (WARP % COLUMN_WARPS * RUN_COLUMNS)
#define OWN_SLICE (ROW_SLICES == 1 ? 0 : WARP / COLUMN_WARPS)

typedef struct {
  double at[COLUMN_BLOCKS][OUTPUT_BLOCKS][4];
} run_sums;

GLM_INLINE void multiply_add(double a_low, double a_high, double b, double *sum) {
#if CAPABILITY >= 90
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
      : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
      : "d"(a_low), "d"(a_high), "d"(b));
#else
  EACH(side, 2) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%2},{%3},{%0,%1};"
                 : "+d"(sum[2 * side]), "+d"(sum[2 * side + 1])
                 : "d"(side == 0 ? a_low : a_high), "d"(b));
  }
#endif
}

/* Loads that are skipped without a branch, so that a run of them is in flight together. X gives
 * way to the intercept's ones, and a coefficient to zero. */
GLM_INLINE void load_rows(global const double *from, uint wanted, double *pair) {
  pair[0] = pair[1] = 1;
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %3, 0;"
      "@p ld.global.nc.L1::no_allocate.v2.f64 {%0,%1}, [%2];}"
      : "+d"(pair[0]), "+d"(pair[1])
      : "l"(from), "r"(wanted));
}

GLM_INLINE double load_coefficient(global const double *from, uint wanted) {
  double value = 0;
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc.L1::evict_last.f64 %0, [%1];}"
               : "+d"(value)
               : "l"(from), "r"(wanted));
  return value;
}

/* Lanes beyond the last output repeat it, and their sums are dropped. */
GLM_INLINE uint lane_output(tile_view tile, uint block) {
  return min(8 * block + MAJOR, tile.outputs - 1);
}

GLM_INLINE void store_predictors(clb_glm_sizes sizes, tile_view tile, uint slice, uint block,
                                 double sum[OUTPUT_BLOCKS][4]) {
  local double *to = tile.scratch + slice * slice_size(sizes) +
                     (block * CLB_BLOCK_ROWS + 2 * MAJOR) * STRIDE + 2 * MINOR;
  EACH(n, OUTPUT_BLOCKS) EACH(i, 4) {
    const uint output = 8 * n + i % 2;
    if (output + 2 * MINOR < GROUP_CHAINS * PREDICTORS) to[i / 2 * STRIDE + output] = sum[n][i];
  }
}

/* Moves the sums of the run that starts at column `first` to its slot, or from it. */
GLM_INLINE void exchange_sums(clb_glm_sizes sizes, tile_view tile, uint first, bool store,
                              run_sums *sums) {
  const uint width = output_count(sizes);
  global double *slot =
      tile.slots + OWN_SLICE * slot_size(sizes) + (ulong)(first + MAJOR) * width + 2 * MINOR;
  EACH(j, COLUMN_BLOCKS) EACH(n, OUTPUT_BLOCKS) EACH(i, 4) {
    const uint column = 16 * j + i / 2 * 8, output = 8 * n + i % 2;
    const bool inside = first + MAJOR + column <= COLUMNS && 2 * MINOR + output < tile.outputs;
    if (!store) {
      sums->at[j][n][i] = inside && !tile.starts_sums ? slot[column * width + output] : 0;
    } else if (inside) {
      slot[column * width + output] = sums->at[j][n][i];
    }
  }
}
