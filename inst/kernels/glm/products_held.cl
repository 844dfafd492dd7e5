/* The two products on tensor cores when a tile fits in registers. Each warp holds a patch of it,
 * ROW_BLOCKS of 16 rows by COLUMN_BLOCKS of 16 columns, and turns it round between the products.
 * It keeps the patch's sums for OUTPUT_BLOCKS of 8 outputs, and its coefficients too if they fit.
 * Rows are numbered so that each lane loads two neighbours. */

#define SHARED_ROWS CLB_BLOCK_ROWS

#define STEPS (4 * COLUMN_BLOCKS) /* of 4 columns */
#define RUN_COLUMNS (16 * COLUMN_BLOCKS)
#define OWN_SLICE (WARP % COLUMN_SLICES)
#define OWN_COLUMN (OWN_SLICE * RUN_COLUMNS)
#define OWN_SLOT (ROW_SLICES == 1 ? 0 : WARP / COLUMN_SLICES)
#define OWN_ROW (OWN_SLOT * ROW_BLOCKS * CLB_BLOCK_ROWS)

/* A warp beyond the patches helps only with the family's step. */
#define HAS_PATCH \
  (32 * COLUMN_SLICES * ROW_SLICES == FUSED_SIZE || WARP < COLUMN_SLICES * ROW_SLICES)

typedef struct {
  double x[ROW_BLOCKS][STEPS][2];             /* by step and row parity */
  double turned[ROW_BLOCKS][STEPS / 2][2][2]; /* by 8 columns, panel and row parity */
  double coefficients[STEPS][OUTPUT_BLOCKS];
  double sums[COLUMN_BLOCKS][OUTPUT_BLOCKS][4];
} product_state;

/* Loads that are skipped without a branch, so that a run of them is in flight together. X gives
 * way to the intercept's ones, and a coefficient to zero. */
INLINE void load_rows(global const double *from, uint wanted, double *pair) {
  pair[0] = pair[1] = 1;
  asm volatile(
      "{.reg .pred p; setp.ne.u32 p, %3, 0;"
      "@p ld.global.nc.L1::no_allocate.v2.f64 {%0,%1}, [%2];}"
      : "+d"(pair[0]), "+d"(pair[1])
      : "l"(from), "r"(wanted));
}

INLINE double load_coefficient(global const double *from, uint wanted) {
  double value = 0;
  asm volatile("{.reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.nc.L1::evict_last.f64 %0, [%1];}"
               : "+d"(value)
               : "l"(from), "r"(wanted));
  return value;
}

/* Lanes beyond the last output repeat it, and their sums are dropped. */
INLINE uint lane_output(tile_view tile, uint block) {
  return min(8 * block + MAJOR, tile.outputs - 1);
}

INLINE void load_patch(tile_view tile, product_state *state) {
  const uint column = OWN_COLUMN + MINOR;
  global const double *x = tile.x + (ulong)tile.row * COLUMNS +
                           ((OWN_ROW / 8 + MAJOR / 4) * COLUMNS + column) * 8 + MAJOR % 4 * 2;
  EACH(r, ROW_BLOCKS) EACH(step, STEPS) {
    const bool in_every_warp = (COLUMN_SLICES - 1) * RUN_COLUMNS + 4 * step + 3 < COLUMNS;
    const bool stored = 4 * step < COLUMNS && (in_every_warp || column + 4 * step < COLUMNS);
    load_rows(x + (2 * r * COLUMNS + 4 * step) * CLB_PANEL_ROWS,
              stored && OWN_ROW + r * CLB_BLOCK_ROWS < tile.rows, state->x[r][step]);
  }
}

INLINE void load_step(clb_glm_sizes sizes, tile_view tile, uint step, product_state *state) {
  const uint width = output_count(sizes), column = OWN_COLUMN + 4 * step;
  global const double *from = tile.coefficients + (ulong)(OWN_COLUMN + step / 2 * 8) * width;
  EACH(n, OUTPUT_BLOCKS) {
    state->coefficients[step][n] =
        load_coefficient(from + 8 * lane_output(tile, n) + MINOR + step % 2 * 4, column <= COLUMNS);
  }
}

/* Moves the sums to their slot, or from it. */
INLINE void exchange_sums(clb_glm_sizes sizes, tile_view tile, bool store, product_state *state) {
  global double *slot =
      tile.slots + OWN_SLOT * slot_size(sizes) + 2 * MINOR * (COLUMNS + 1) + OWN_COLUMN + MAJOR;
  EACH(j, COLUMN_BLOCKS) EACH(n, OUTPUT_BLOCKS) EACH(i, 4) {
    const uint column = 16 * j + i / 2 * 8, output = 8 * n + i % 2;
    const bool inside =
        HAS_PATCH && OWN_COLUMN + MAJOR + column <= COLUMNS && 2 * MINOR + output < tile.outputs;
    global double *place = slot + output * (COLUMNS + 1) + column;
    if (!store) {
      state->sums[j][n][i] = inside && !tile.starts_sums ? *place : 0;
    } else if (inside) {
      *place = state->sums[j][n][i];
    }
  }
}

INLINE void start_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  if (KEEPS_COEFFICIENTS) EACH(step, STEPS) load_step(sizes, tile, step, state);
  exchange_sums(sizes, tile, false, state);
}

INLINE void finish_products(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  exchange_sums(sizes, tile, true, state);
}

INLINE double from_lane(double value, uint lane) {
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
INLINE void turn_columns(uint eighth, product_state *state) {
  const bool upper = MAJOR >= 4;
  const uint source = (LANE & 16) + 4 * MINOR + MAJOR % 4;
  EACH(r, ROW_BLOCKS) EACH(parity, 2) {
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
INLINE void multiply_forward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  if (!HAS_PATCH) return;
  load_patch(tile, state);
  double sum[ROW_BLOCKS][OUTPUT_BLOCKS][4] = {{{0}}};
  EACH(step, STEPS) {
    if (4 * step > COLUMNS) continue;
    if (!KEEPS_COEFFICIENTS) load_step(sizes, tile, step, state);
    EACH(r, ROW_BLOCKS) EACH(n, OUTPUT_BLOCKS) {
      warp_multiply(sum[r][n], state->x[r][step][0], state->x[r][step][1],
                    state->coefficients[step][n]);
    }
  }
  EACH(eighth, STEPS / 2) turn_columns(eighth, state);
  local double *to =
      tile.scratch + OWN_SLICE * SLICE_SIZE + (OWN_ROW + 2 * MAJOR) * STRIDE + 2 * MINOR;
  EACH(r, ROW_BLOCKS) EACH(n, OUTPUT_BLOCKS) EACH(i, 4) {
    const uint row = r * CLB_BLOCK_ROWS + i / 2, output = 8 * n + i % 2;
    if (output + 2 * MINOR < GROUP_CHAINS * PREDICTORS) to[row * STRIDE + output] = sum[r][n][i];
  }
}

/* sums += [X 1]' derivatives. */
INLINE void multiply_backward(clb_glm_sizes sizes, tile_view tile, product_state *state) {
  if (!HAS_PATCH) return;
  local const double *own = derivatives(sizes, tile) + (OWN_ROW + 2 * MINOR) * STRIDE;
  EACH(r, ROW_BLOCKS) EACH(panel, 2) EACH(parity, 2) EACH(n, OUTPUT_BLOCKS) {
    const uint row = r * CLB_BLOCK_ROWS + panel * CLB_PANEL_ROWS + parity;
    const double d_eta = (own + lane_output(tile, n))[row * STRIDE];
    EACH(j, COLUMN_BLOCKS) {
      warp_multiply(state->sums[j][n], state->turned[r][2 * j][panel][parity],
                    state->turned[r][2 * j + 1][panel][parity], d_eta);
    }
  }
}
