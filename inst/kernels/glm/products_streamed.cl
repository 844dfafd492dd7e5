/* The two products on tensor cores when a tile does not fit in registers: X' d reads it again.
 * X b loads FORWARD_STEPS of 4 columns at a time, and X' d BACKWARD_BLOCKS of 16 columns in
 * BACKWARD_PANELS. If KEEPS_SUMS, the whole gradient stays in registers between tiles. */

#define PANEL_VALUES (COLUMNS * CLB_PANEL_ROWS)

typedef struct {
  run_sums sums;
} product_state;

/* Adds FORWARD_STEPS, from `column` on, for the rows of the first `blocks` at `x`. */
GLM_INLINE void add_steps(clb_glm_sizes sizes, tile_view tile, global const double *x, uint blocks,
                          uint column, uint end, double sum[FORWARD_BLOCKS][OUTPUT_BLOCKS][4]) {
  const uint width = output_count(sizes);
  global const double *coefficients = tile.coefficients + (ulong)column * width;
  double rows[FORWARD_STEPS][FORWARD_BLOCKS][2], b[FORWARD_STEPS][OUTPUT_BLOCKS];
  EACH(step, FORWARD_STEPS) EACH(r, FORWARD_BLOCKS) {
    load_rows(x + column * CLB_PANEL_ROWS + (2 * r * PANEL_VALUES + 4 * step * CLB_PANEL_ROWS),
              column + 4 * step < min(end, (uint)COLUMNS) && r < blocks, rows[step][r]);
  }
  EACH(step, FORWARD_STEPS) EACH(n, OUTPUT_BLOCKS) {
    b[step][n] = load_coefficient(coefficients + (4 * step * width + lane_output(tile, n)),
                                  column + 4 * step < end);
  }
  EACH(step, FORWARD_STEPS) EACH(r, FORWARD_BLOCKS) EACH(n, OUTPUT_BLOCKS) {
    multiply_add(rows[step][r][0], rows[step][r][1], b[step][n], sum[r][n]);
  }
}

/* scratch = [X 1] b, one column slice at a time. */
GLM_INLINE void multiply_forward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  const uint tasks = pieces(tile.blocks, FORWARD_BLOCKS) * COLUMN_SLICES;
#pragma unroll 1
  for (uint task = WARP; task < tasks; task += WARPS) {
    const uint slice = task % COLUMN_SLICES, block = task / COLUMN_SLICES * FORWARD_BLOCKS;
    const uint first = slice * SLICE_COLUMNS, end = min(first + SLICE_COLUMNS, COLUMNS + 1U);
    global const double *x = tile.x + (ulong)(2 * block + MAJOR / 4) * PANEL_VALUES + MAJOR % 4 * 2;
    double sum[FORWARD_BLOCKS][OUTPUT_BLOCKS][4] = {{{0}}};
#pragma unroll 1
    for (uint column = first; column < end; column += 4 * FORWARD_STEPS) {
      add_steps(sizes, tile, x, tile.blocks - block, column + MINOR, end, sum);
    }
    EACH(r, FORWARD_BLOCKS) {
      if (block + r < tile.blocks) store_predictors(sizes, tile, slice, block + r, sum[r]);
    }
  }
}

GLM_INLINE void start_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  if (KEEPS_SUMS) exchange_sums(sizes, tile, OWN_COLUMN, false, &state->sums);
}

GLM_INLINE void finish_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  if (KEEPS_SUMS) exchange_sums(sizes, tile, OWN_COLUMN, true, &state->sums);
}

GLM_INLINE void add_run(clb_glm_sizes sizes, tile_view tile, uint first, run_sums *sums) {
  const uint panels = 2 * tile.blocks;
#pragma unroll 1
  for (uint panel = OWN_SLICE * BACKWARD_PANELS; panel < panels;
       panel += ROW_SLICES * BACKWARD_PANELS) {
    global const double *from =
        tile.x + (ulong)panel * PANEL_VALUES + first * CLB_PANEL_ROWS + 2 * LANE;
    local const double *scratch = tile.scratch + (panel * CLB_PANEL_ROWS + 2 * MINOR) * STRIDE;
    EACH(turn, (COLUMN_BLOCKS + BACKWARD_BLOCKS - 1) / BACKWARD_BLOCKS) {
      const uint block = turn * BACKWARD_BLOCKS;
      double x[BACKWARD_PANELS][2 * BACKWARD_BLOCKS][2];
      EACH(p, BACKWARD_PANELS) EACH(j, 2 * BACKWARD_BLOCKS) {
        const uint column = 16 * block + 8 * j;
        load_rows(from + (p * PANEL_VALUES + column * CLB_PANEL_ROWS),
                  column < RUN_COLUMNS && first + column + MAJOR < COLUMNS && panel + p < panels,
                  x[p][j]);
      }
      EACH(p, BACKWARD_PANELS) EACH(parity, 2) EACH(n, OUTPUT_BLOCKS) {
        const double d_eta =
            (scratch + lane_output(tile, n))[(p * CLB_PANEL_ROWS + parity) * STRIDE];
        EACH(j, BACKWARD_BLOCKS) {
          if (block + j >= COLUMN_BLOCKS) continue;
          multiply_add(x[p][2 * j][parity], x[p][2 * j + 1][parity], d_eta, sums->at[block + j][n]);
        }
      }
    }
  }
}

/* sums += [X 1]' scratch. The last columns come first, as they are likeliest to be in a cache. */
GLM_INLINE void multiply_backward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
#if KEEPS_SUMS
  if (OWN_COLUMN <= COLUMNS) add_run(sizes, tile, OWN_COLUMN, &state->sums);
#else
#pragma unroll 1
  for (uint turn = COLUMNS / (COLUMN_WARPS * RUN_COLUMNS) + 1; turn-- > 0;) {
    const uint first = OWN_COLUMN + turn * COLUMN_WARPS * RUN_COLUMNS;
    if (first > COLUMNS) continue;
    exchange_sums(sizes, tile, first, false, &state->sums);
    add_run(sizes, tile, first, &state->sums);
    exchange_sums(sizes, tile, first, true, &state->sums);
  }
#endif
}
