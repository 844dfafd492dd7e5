/* The two products of a tile on NVIDIA's double-precision tensor cores, through PTX. A warp
 * multiplies 16 x 4 by 4 x 8. Its lane 4 * major + minor holds A[major][minor] and
 * A[major + 8][minor], B[minor][major], and columns 2 * minor and 2 * minor + 1 of rows major and
 * major + 8 of the sum. Rows of X are numbered so that each lane loads two neighbours.
 *
 * The build options size the registers: OUTPUT_BLOCKS of 8 outputs; for X b, FORWARD_BLOCKS of
 * rows and FORWARD_STEPS of 4 columns at a time; for X' d, COLUMN_BLOCKS of 16 columns and
 * BACKWARD_PANELS at a time. If RESIDENT, the whole gradient stays in registers between tiles. */

#define WARPS (GROUP_SIZE / 32)
#define WARP (get_local_id(0) / 32)
#define MAJOR ((uint)get_local_id(0) % 32 / 4)
#define MINOR ((uint)get_local_id(0) % 4)
#define EACH(name, count) _Pragma("unroll") for (uint name = 0; name < (count); name++)

GLM_INLINE void multiply_add(double a_low, double a_high, double b, double *sum) {
#if CAPABILITY >= 90
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
      "{%0,%1,%2,%3},{%4,%5},{%6},{%0,%1,%2,%3};"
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

/* Starts bytes on their way to the L2 cache. */
GLM_INLINE void fetch_ahead(global const void *start, ulong bytes) {
#if FETCH_AHEAD == 2
  const ulong first = (ulong)start & ~15UL;
  const uint whole = ((ulong)start + bytes - first) & ~15U;
  if (get_local_id(0) == 0 && whole > 0) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(whole));
  }
#elif FETCH_AHEAD == 1
  for (uint at = get_local_id(0) * 128; at < bytes; at += GROUP_SIZE * 128) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"((ulong)start + at));
  }
#endif
}

GLM_INLINE void store_predictors(clb_glm_sizes sizes, tile_view tile, uint slice, uint block,
                                 double sum[OUTPUT_BLOCKS][4]) {
  local double *to = tile.scratch + slice * slice_size(sizes) +
                     (block * CLB_BLOCK_ROWS + 2 * MAJOR) * sizes.stride + 2 * MINOR;
  EACH(n, OUTPUT_BLOCKS) EACH(i, 4) {
    if (8 * n + 2 * MINOR + i % 2 < tile.outputs)
      to[i / 2 * sizes.stride + 8 * n + i % 2] = sum[n][i];
  }
}

/* scratch = X b, one column slice at a time. Lanes beyond the last output repeat it. */
GLM_INLINE void multiply_forward(clb_glm_sizes sizes, tile_view tile) {
  const uint width = output_count(sizes), panel = sizes.columns * 4;
  const uint tasks = pieces(tile.blocks, FORWARD_BLOCKS) * COLUMN_SLICES;
  for (uint task = WARP; task < tasks; task += WARPS) {
    const uint slice = task % COLUMN_SLICES, block = task / COLUMN_SLICES * FORWARD_BLOCKS;
    const uint first = slice * sizes.slice_columns;
    const uint end = min(first + sizes.slice_columns, sizes.columns);
    global const double2 *from = (global const double2 *)tile.x +
                                 (ulong)(2 * block + MAJOR / 4) * panel + (first + MINOR) * 4 +
                                 MAJOR % 4;
    global const double *coefficients = tile.coefficients + (ulong)(first + MINOR) * width;
    double sum[FORWARD_BLOCKS][OUTPUT_BLOCKS][4] = {{{0}}};
#pragma unroll 1
    for (uint column = first; column < end; column += 4 * FORWARD_STEPS) {
      double2 x[FORWARD_STEPS][FORWARD_BLOCKS];
      double b[FORWARD_STEPS][OUTPUT_BLOCKS];
      EACH(step, FORWARD_STEPS) {
        const bool inside = column + 4 * step + MINOR < end;
        EACH(r, FORWARD_BLOCKS) {
          x[step][r] = inside && block + r < tile.blocks ? (from + 2 * r * panel)[16 * step] : 0;
        }
        EACH(n, OUTPUT_BLOCKS) {
          const uint output = min(8 * n + MAJOR, tile.outputs - 1);
          b[step][n] = inside ? coefficients[4 * step * width + output] : 0;
        }
      }
      EACH(step, FORWARD_STEPS) EACH(r, FORWARD_BLOCKS) EACH(n, OUTPUT_BLOCKS) {
        multiply_add(x[step][r].x, x[step][r].y, b[step][n], sum[r][n]);
      }
      from += 16 * FORWARD_STEPS;
      coefficients += 4 * FORWARD_STEPS * width;
    }
    EACH(r, FORWARD_BLOCKS) {
      if (block + r < tile.blocks) store_predictors(sizes, tile, slice, block + r, sum[r]);
    }
  }
}

typedef struct {
  double at[COLUMN_BLOCKS][OUTPUT_BLOCKS][4];
} gradient_sums;

/* The warps of a row slice take turns at runs of columns. */
#define RUN_COLUMNS (16 * COLUMN_BLOCKS)
#define COLUMN_WARPS (WARPS / ROW_SLICES)
#define OWN_COLUMN ((uint)WARP % COLUMN_WARPS * RUN_COLUMNS)
#define OWN_SLICE ((uint)WARP / COLUMN_WARPS)

/* Moves the sums of the run that starts at column `first` to its slot, or from it. */
GLM_INLINE void exchange_sums(clb_glm_sizes sizes, tile_view tile, uint first, bool store,
                              gradient_sums *sums) {
  const uint width = output_count(sizes);
  global double *slot =
      tile.slots + OWN_SLICE * slot_size(sizes) + (ulong)(first + MAJOR) * width + 2 * MINOR;
  EACH(j, COLUMN_BLOCKS) EACH(n, OUTPUT_BLOCKS) EACH(i, 4) {
    const uint column = 16 * j + i / 2 * 8, output = 8 * n + i % 2;
    const bool inside =
        first + MAJOR + column <= sizes.columns && 2 * MINOR + output < tile.outputs;
    if (!store) {
      sums->at[j][n][i] = inside && !tile.starts_sums ? slot[column * width + output] : 0;
    } else if (inside) {
      slot[column * width + output] = sums->at[j][n][i];
    }
  }
}

GLM_INLINE void start_gradient(clb_glm_sizes sizes, tile_view tile, gradient_sums *sums) {
  if (RESIDENT) exchange_sums(sizes, tile, OWN_COLUMN, false, sums);
}

GLM_INLINE void finish_gradient(clb_glm_sizes sizes, tile_view tile, gradient_sums *sums) {
  if (RESIDENT) exchange_sums(sizes, tile, OWN_COLUMN, true, sums);
}

GLM_INLINE void add_run(clb_glm_sizes sizes, tile_view tile, uint first, gradient_sums *sums) {
  const uint panels = 2 * tile.blocks, panel_size = sizes.columns * 4;
#pragma unroll 1
  for (uint panel = OWN_SLICE * BACKWARD_PANELS; panel < panels;
       panel += ROW_SLICES * BACKWARD_PANELS) {
    global const double2 *from = (global const double2 *)tile.x + (ulong)panel * panel_size +
                                 first * 4 + get_local_id(0) % 32;
    local const double *scratch =
        tile.scratch + (panel * CLB_PANEL_ROWS + 2 * MINOR) * sizes.stride;
    double2 x[BACKWARD_PANELS][2 * COLUMN_BLOCKS];
    EACH(p, BACKWARD_PANELS) EACH(j, 2 * COLUMN_BLOCKS) {
      const bool stored = first + 8 * j + MAJOR < sizes.columns && (p < 2 || panel + p < panels);
      x[p][j] = stored ? (from + p * panel_size)[32 * j] : 1;
    }
    EACH(p, BACKWARD_PANELS) EACH(n, OUTPUT_BLOCKS) {
      local const double *d_eta =
          scratch + p * CLB_PANEL_ROWS * sizes.stride + min(8 * n + MAJOR, tile.outputs - 1);
      const bool inside = p < 2 || panel + p < panels;
      const double even = inside ? d_eta[0] : 0, odd = inside ? d_eta[sizes.stride] : 0;
      EACH(j, COLUMN_BLOCKS) multiply_add(x[p][2 * j].x, x[p][2 * j + 1].x, even, sums->at[j][n]);
      EACH(j, COLUMN_BLOCKS) multiply_add(x[p][2 * j].y, x[p][2 * j + 1].y, odd, sums->at[j][n]);
    }
  }
}

/* sums += [X 1]' scratch. X comes from the cache, where multiply_forward() left it. */
GLM_INLINE void multiply_backward(clb_glm_sizes sizes, tile_view tile, gradient_sums *sums) {
#if RESIDENT
  if (OWN_COLUMN <= sizes.columns) add_run(sizes, tile, OWN_COLUMN, sums);
#else
  for (uint first = OWN_COLUMN; first <= sizes.columns; first += COLUMN_WARPS * RUN_COLUMNS) {
    exchange_sums(sizes, tile, first, false, sums);
    add_run(sizes, tile, first, sums);
    exchange_sums(sizes, tile, first, true, sums);
  }
#endif
}
