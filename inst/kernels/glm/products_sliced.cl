/* The two products on any GPU when a tile fits in registers. A work-item holds OWN_SPANS spans of
 * rows in OWN_COLUMNS columns, with their coefficients and sums for OWN_OUTPUTS outputs. Work-items
 * count, fastest first, through the rows of a panel, the column slices, the tile's panels and the
 * runs of outputs, so that neighbours load neighbouring memory. */

#define SHARED_ROWS CLB_PANEL_ROWS

#define OWN_ROWS (OWN_SPANS * SPAN_ROWS)
#define TILE_PANELS ((TILE_ROWS + CLB_PANEL_ROWS - 1) / CLB_PANEL_ROWS)
#define PANEL_LANES (TILE_ROWS / TILE_PANELS / OWN_ROWS)
#define OUTPUT_RUNS (STRIDE / OWN_OUTPUTS)
#define RUN_ITEMS (PANEL_LANES * COLUMN_SLICES * TILE_PANELS)

#define IS_ACTIVE (RUN_ITEMS * OUTPUT_RUNS == FUSED_SIZE || ITEM < RUN_ITEMS * OUTPUT_RUNS)
#define OWN_SLICE REMAINDER(ITEM / PANEL_LANES, COLUMN_SLICES)
#define OWN_PANEL REMAINDER(ITEM / (PANEL_LANES * COLUMN_SLICES), TILE_PANELS)
#define OWN_ROW (OWN_PANEL * CLB_PANEL_ROWS + ITEM % PANEL_LANES * OWN_ROWS)
#define OWN_OUTPUT (OUTPUT_RUNS == 1 ? 0 : ITEM / RUN_ITEMS * OWN_OUTPUTS)
#define OWN_COLUMN(j) (OWN_SLICE + (j)*COLUMN_SLICES)

typedef struct {
  span x[OWN_COLUMNS][OWN_SPANS];
  real coefficients[OWN_COLUMNS][OWN_OUTPUTS], sums[OWN_COLUMNS][OWN_OUTPUTS];
} product_state;

#define OWN_VALUE(state, j, i) span_row((state)->x[j][(i) / SPAN_ROWS], (i) % SPAN_ROWS)

INLINE void start_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  EACH(j, OWN_COLUMNS) EACH(m, OWN_OUTPUTS) {
    state->coefficients[j][m] = coefficient(sizes, tile, OWN_COLUMN(j), OWN_OUTPUT + m);
    state->sums[j][m] = 0;
  }
}

/* Beyond the tile's end it repeats rows, whose derivatives will be zero. */
INLINE void load_patch(tile_view tile, product_state *state) {
  const uint row = tile.row + (OWN_ROW < tile.rows ? OWN_ROW : 0);
  global const span *from = (global const span *)(tile.x + panel_index(row, OWN_SLICE, COLUMNS));
  EACH(j, OWN_COLUMNS) EACH(s, OWN_SPANS) {
    const bool stored = (j + 1) * COLUMN_SLICES <= COLUMNS || OWN_COLUMN(j) < COLUMNS;
    state->x[j][s] = stored ? from[j * COLUMN_SLICES * PANEL_SPANS + s] : (span)(1);
  }
}

/* scratch = [X 1] b. */
INLINE void multiply_forward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  load_patch(tile, state);
  local real *to = tile.scratch + OWN_SLICE * SLICE_SIZE + OWN_ROW * STRIDE + OWN_OUTPUT;
  real sum[OWN_ROWS][OWN_OUTPUTS] = {{0}};
  EACH(j, OWN_COLUMNS) EACH(i, OWN_ROWS) EACH(m, OWN_OUTPUTS) {
    sum[i][m] += OWN_VALUE(state, j, i) * state->coefficients[j][m];
  }
  if (IS_ACTIVE) EACH(i, OWN_ROWS) EACH(m, OWN_OUTPUTS) to[i * STRIDE + m] = sum[i][m];
}

/* sums += [X 1]' derivatives. */
INLINE void multiply_backward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  if (!IS_ACTIVE) return;
  local const real *from = derivatives(sizes, tile) + OWN_ROW * STRIDE + OWN_OUTPUT;
  EACH(i, OWN_ROWS) EACH(m, OWN_OUTPUTS) {
    const real d_eta = from[i * STRIDE + m];
    EACH(j, OWN_COLUMNS) state->sums[j][m] += OWN_VALUE(state, j, i) * d_eta;
  }
}

#define ROW_LANES (PANEL_LANES * TILE_PANELS)
#define PADDED_COLUMNS (OWN_COLUMNS * COLUMN_SLICES)

/* Adds up, through the scratch, the work-items that share the columns of output m of each run. */
INLINE void store_output(tile_view tile, uint m, product_state *state) {
  const uint lane = OWN_OUTPUT / OWN_OUTPUTS * ROW_LANES + OWN_ROW / OWN_ROWS;
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH(j, OWN_COLUMNS) {
    if (IS_ACTIVE) tile.scratch[lane * PADDED_COLUMNS + OWN_COLUMN(j)] = state->sums[j][m];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  ROLLED for (uint task = ITEM; task < OUTPUT_RUNS * (COLUMNS + 1); task += FUSED_SIZE) {
    const uint run = task / (COLUMNS + 1), column = REMAINDER(task, COLUMNS + 1);
    const uint output = run * OWN_OUTPUTS + m;
    if (output >= tile.outputs) break;
    real sum = 0;
#pragma unroll 4
    for (uint k = 0; k < ROW_LANES; k++) {
      sum += tile.scratch[(run * ROW_LANES + k) * PADDED_COLUMNS + column];
    }
    add_to_slot(tile.starts_sums, tile.slots + output * (COLUMNS + 1) + column, sum);
  }
}

INLINE void finish_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  EACH(m, OWN_OUTPUTS) store_output(tile, m, state);
}
