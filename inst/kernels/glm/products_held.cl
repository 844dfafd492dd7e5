/* The two products on tensor cores when a tile fits in registers. Each warp holds a patch of it,
 * with the patch's coefficients and sums, and turns it round between the products. */

#define STEPS (4 * COLUMN_BLOCKS) /* of 4 columns */

typedef struct {
  double x[FORWARD_BLOCKS][STEPS][2];             /* by step and row parity */
  double turned[FORWARD_BLOCKS][STEPS / 2][2][2]; /* by 8 columns, panel and row parity */
  double coefficients[STEPS][OUTPUT_BLOCKS];
  run_sums sums;
} product_state;

GLM_INLINE void load_patch(tile_view tile, product_state *state) {
  const uint block = OWN_SLICE * FORWARD_BLOCKS, column = OWN_COLUMN + MINOR;
  global const double *x =
      tile.x + ((2 * block + MAJOR / 4) * COLUMNS + column) * CLB_PANEL_ROWS + MAJOR % 4 * 2;
  EACH(r, FORWARD_BLOCKS) EACH(step, STEPS) {
    const bool in_every_warp = (COLUMN_WARPS - 1) * RUN_COLUMNS + 4 * step + 3 < COLUMNS;
    const bool stored = 4 * step < COLUMNS && (in_every_warp || column + 4 * step < COLUMNS);
    load_rows(x + (2 * r * COLUMNS + 4 * step) * CLB_PANEL_ROWS, stored && block + r < tile.blocks,
              state->x[r][step]);
  }
}

GLM_INLINE void start_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  EACH(step, STEPS) EACH(n, OUTPUT_BLOCKS) {
    const uint column = OWN_COLUMN + 4 * step + MINOR;
    global const double *row = tile.coefficients + (ulong)column * output_count(sizes);
    state->coefficients[step][n] = load_coefficient(row + lane_output(tile, n), column <= COLUMNS);
  }
  exchange_sums(sizes, tile, OWN_COLUMN, false, &state->sums);
}

GLM_INLINE void finish_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  exchange_sums(sizes, tile, OWN_COLUMN, true, &state->sums);
}

GLM_INLINE double from_lane(double value, uint lane) {
  asm volatile(
      "{.reg .b32 low, high; mov.b64 {low, high}, %0;"
      "shfl.sync.idx.b32 low, low, %1, 31, -1; shfl.sync.idx.b32 high, high, %1, 31, -1;"
      "mov.b64 %0, {low, high};}"
      : "+d"(value)
      : "r"(lane));
  return value;
}

/* X b sums over columns and X' d over rows, and the summed index must run along MINOR. So a lane
 * gives up row 2 * MAJOR + parity of columns MINOR and MINOR + 4, and gets row 2 * MINOR + parity
 * of each panel in column MAJOR. */
GLM_INLINE void turn_patch(product_state *state) {
  const bool upper = MAJOR >= 4;
  const uint source = (LANE & 16) + 4 * MINOR + MAJOR % 4;
  EACH(r, FORWARD_BLOCKS) EACH(eighth, STEPS / 2) EACH(parity, 2) {
    double own = 0, other = 0;
    if (8 * eighth <= COLUMNS) {
      const double left = state->x[r][2 * eighth][parity];
      const double right = state->x[r][2 * eighth + 1][parity];
      own = from_lane(upper ? right : left, source);
      other = from_lane(upper ? left : right, source ^ 16);
    }
    state->turned[r][eighth][0][parity] = upper ? other : own;
    state->turned[r][eighth][1][parity] = upper ? own : other;
  }
}

/* scratch = [X 1] b, with a column slice for each run of columns. */
GLM_INLINE void multiply_forward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  load_patch(tile, state);
  double sum[FORWARD_BLOCKS][OUTPUT_BLOCKS][4] = {{{0}}};
  EACH(step, STEPS) EACH(r, FORWARD_BLOCKS) EACH(n, OUTPUT_BLOCKS) {
    if (4 * step > COLUMNS) continue;
    multiply_add(state->x[r][step][0], state->x[r][step][1], state->coefficients[step][n],
                 sum[r][n]);
  }
  turn_patch(state);
  EACH(r, FORWARD_BLOCKS) {
    store_predictors(sizes, tile, WARP % COLUMN_WARPS, OWN_SLICE * FORWARD_BLOCKS + r, sum[r]);
  }
}

/* sums += [X 1]' scratch. */
GLM_INLINE void multiply_backward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  local const double *own =
      tile.scratch + (OWN_SLICE * FORWARD_BLOCKS * CLB_BLOCK_ROWS + 2 * MINOR) * STRIDE;
  EACH(r, FORWARD_BLOCKS) EACH(panel, 2) EACH(parity, 2) EACH(n, OUTPUT_BLOCKS) {
    const uint row = r * CLB_BLOCK_ROWS + panel * CLB_PANEL_ROWS + parity;
    const double d_eta = (own + lane_output(tile, n))[row * STRIDE];
    EACH(j, COLUMN_BLOCKS) {
      multiply_add(state->turned[r][2 * j][panel][parity],
                   state->turned[r][2 * j + 1][panel][parity], d_eta, state->sums.at[j][n]);
    }
  }
}
