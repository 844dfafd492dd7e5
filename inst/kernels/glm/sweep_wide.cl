/* With very many columns and few outputs, even one block of rows is too large for the registers.
 * So a work-group takes STEP_ROWS at a time, and each work-item keeps OWN_COLUMNS of them, with
 * their coefficients and sums. The products of a step are added up in two stages. */

#define OUTPUTS (GROUP_CHAINS * PREDICTORS)
#define STEP_VALUES (STEP_ROWS * OUTPUTS)
#define OWN_COLUMNS (COLUMNS / FUSED_SIZE + 1)
#define OWN_COLUMN(j) ((uint)get_local_id(0) + (j)*FUSED_SIZE)

/* The scratch holds a step's values by work-item, then by part, then their derivatives. */
#define PART_SUMS(tile) ((tile).scratch + STEP_VALUES * FUSED_SIZE)
#define DERIVATIVES(tile) (PART_SUMS(tile) + STEP_VALUES * CLB_STEP_PARTS)

typedef struct {
  span x[OWN_COLUMNS][STEP_ROWS / SPAN_ROWS];
  double coefficients[OWN_COLUMNS][OUTPUTS], sums[OWN_COLUMNS][OUTPUTS];
} wide_state;

GLM_INLINE void multiply_step(tile_view tile, global const double *x, uint row, wide_state *state) {
  EACH(j, OWN_COLUMNS) EACH(s, STEP_ROWS / SPAN_ROWS) {
    global const span *from = (global const span *)(x + x_index(row, OWN_COLUMN(0), COLUMNS));
    const bool stored = j + 1 < OWN_COLUMNS || OWN_COLUMN(j) < COLUMNS;
    state->x[j][s] = stored ? from[j * FUSED_SIZE * PANEL_SPANS + s] : (span)(1);
  }
  EACH(i, STEP_ROWS) EACH(m, OUTPUTS) {
    double sum = 0;
    EACH(j, OWN_COLUMNS) {
      sum += span_row(state->x[j][i / SPAN_ROWS], i % SPAN_ROWS) * state->coefficients[j][m];
    }
    tile.scratch[(i * OUTPUTS + m) * FUSED_SIZE + get_local_id(0)] = sum;
  }
}

GLM_INLINE void sum_parts(tile_view tile) {
  for (uint task = get_local_id(0); task < STEP_VALUES * CLB_STEP_PARTS; task += FUSED_SIZE) {
    const uint value = task / CLB_STEP_PARTS, part = task % CLB_STEP_PARTS;
    double sum = 0;
    EACH(k, FUSED_SIZE / CLB_STEP_PARTS) {
      sum += tile.scratch[value * FUSED_SIZE + k * CLB_STEP_PARTS + part];
    }
    PART_SUMS(tile)[part * STEP_VALUES + value] = sum;
  }
}

/* Lane i takes the step's row i, which is `row` of the data if `is_row`. */
GLM_INLINE void evaluate_step(clb_glm_sizes sizes, tile_view tile, row_data data, uint row,
                              bool is_row, row_inputs inputs, chain_sums *sums,
                              CUTPOINT_SPACE double *cutpoint_sums) {
  if (sums->lane >= STEP_ROWS) return;
  const uint first = sums->lane * OUTPUTS + sums->chain * PREDICTORS;
  double eta[PREDICTORS];
  EACH(a, PREDICTORS) eta[a] = 0;
  if (is_row && has_rows(sizes, tile, sums)) {
    EACH(a, PREDICTORS) EACH(part, CLB_STEP_PARTS) {
      eta[a] += PART_SUMS(tile)[part * STEP_VALUES + first + a];
    }
    evaluate_row(sizes, tile, data, row, inputs, eta, sums, cutpoint_sums);
  }
  EACH(a, PREDICTORS) DERIVATIVES(tile)[first + a] = eta[a];
}

GLM_INLINE void sweep_rows(clb_glm_sizes sizes, global const double *x, row_data data,
                           tile_view tile, chain_sums *sums, CUTPOINT_SPACE double *cutpoint_sums) {
  const uint width = output_count(sizes);
  const ulong panels = pieces(sizes.rows, CLB_PANEL_ROWS), own = get_group_id(0);
  const uint start = panels * own / get_num_groups(0) * CLB_PANEL_ROWS;
  const uint end = min((uint)(panels * (own + 1) / get_num_groups(0) * CLB_PANEL_ROWS), sizes.rows);
  wide_state state;
  EACH(j, OWN_COLUMNS) EACH(m, OUTPUTS) {
    const bool inside = OWN_COLUMN(j) <= COLUMNS && m < tile.outputs;
    state.coefficients[j][m] = inside ? tile.coefficients[(ulong)OWN_COLUMN(j) * width + m] : 0;
    state.sums[j][m] = 0;
  }
#pragma unroll 1
  for (uint row = start; row < end; row += STEP_ROWS) {
    const uint own_row = sizes.first_row + min(row + sums->lane % STEP_ROWS, end - 1);
    const row_inputs inputs = load_inputs(data, own_row);
    const uint ahead = row + CLB_PANEL_ROWS;
    if (CAPABILITY >= 90 && get_local_id(0) == FUSED_SIZE - 1 && row % CLB_PANEL_ROWS == 0 &&
        ahead < end) {
      fetch_rows(sizes, x, data, sizes.first_row + ahead, min((uint)CLB_PANEL_ROWS, end - ahead));
    }
    multiply_step(tile, x, row, &state);
    barrier(SCRATCH_FENCE);
    sum_parts(tile);
    barrier(SCRATCH_FENCE);
    evaluate_step(sizes, tile, data, own_row, row + sums->lane < end, inputs, sums, cutpoint_sums);
    barrier(SCRATCH_FENCE);
    EACH(i, STEP_ROWS) EACH(m, OUTPUTS) {
      const double d_eta = DERIVATIVES(tile)[i * OUTPUTS + m];
      EACH(j, OWN_COLUMNS) {
        state.sums[j][m] += span_row(state.x[j][i / SPAN_ROWS], i % SPAN_ROWS) * d_eta;
      }
    }
  }
  EACH(j, OWN_COLUMNS) EACH(m, OUTPUTS) {
    if (OWN_COLUMN(j) > COLUMNS || m >= tile.outputs) continue;
    global double *to = tile.slots + (ulong)OWN_COLUMN(j) * width + m;
    *to = (tile.starts_sums ? 0 : *to) + state.sums[j][m];
  }
}
