/* With few columns, a work-item keeps its chains' coefficients and sums in registers and takes a
 * span of rows at a time, with no tile and no barrier. Rows are asked into the cache some steps
 * ahead where the device has a way to, and otherwise loaded a step ahead. */

typedef struct {
  span x[COLUMNS + 1];
  row_inputs inputs[SPAN_ROWS];
} narrow_rows;

typedef struct {
  real coefficients[OWN_OUTPUTS][COLUMNS + 1], sums[OWN_OUTPUTS][COLUMNS + 1];
} product_state;

/* Beyond the end it repeats the last rows. */
INLINE void load_span(clb_glm_sizes sizes, tile_view tile, row_data data, uint row,
                      narrow_rows *to) {
  const uint last = sizes.rows - 1, first = min(row, last / SPAN_ROWS * SPAN_ROWS);
  EACH(j, COLUMNS + 1) to->x[j] = span_of(tile.x, first, j, COLUMNS);
  EACH(i, SPAN_ROWS) to->inputs[i] = load_inputs(data, sizes.first_row + min(row + i, last));
}

/* Takes row i of the span, which is `row` of the data, through the three steps. */
INLINE void add_row(clb_glm_sizes sizes, tile_view tile, row_data data, const narrow_rows *from,
                    uint i, uint row, product_state *state, chain_sums *sums) {
  EACH(own, OWN_CHAINS) {
    real eta[PREDICTORS];
    EACH(a, PREDICTORS) {
      const real *b = state->coefficients[own * PREDICTORS + a];
      eta[a] = b[COLUMNS];
      EACH(j, COLUMNS) eta[a] += span_row(from->x[j], i) * b[j];
    }
    evaluate_row(sizes, tile, data, row, from->inputs[i], eta, &sums[own]);
    EACH(a, PREDICTORS) EACH(j, COLUMNS + 1) {
      state->sums[own * PREDICTORS + a][j] += span_row(from->x[j], i) * eta[a];
    }
  }
}

/* Adds up the lanes' sums for output m of each run of chains, into the work-group's slots. */
INLINE void store_output(clb_glm_sizes sizes, tile_view tile, uint m, const real *own) {
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH(j, COLUMNS + 1) tile.scratch[j * (FUSED_SIZE + 1) + ITEM] = own[j];
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint runs = CHAIN_RUNS(sizes);
  ROLLED for (uint task = ITEM; task < (COLUMNS + 1) * runs * ROW_SLICES; task += FUSED_SIZE) {
    const uint run = REMAINDER(task, runs), slice = REMAINDER(task / runs, ROW_SLICES);
    const uint column = task / runs / ROW_SLICES, output = run * OWN_OUTPUTS + m;
    if (output >= tile.outputs) continue;
    const real total =
        sum_in_scratch(sizes, tile.scratch + column * (FUSED_SIZE + 1), run, slice, ROW_SLICES);
    global real *slot = tile.slots + slice * slot_size(sizes);
    add_to_slot(tile.starts_sums, slot + output * (COLUMNS + 1) + column, total);
  }
}

INLINE void sweep_rows(clb_glm_sizes sizes, tile_view tile, row_data data, chain_sums *sums) {
  const uint step = get_num_groups(0) * LANES(sizes) * SPAN_ROWS;
  const uint end = has_rows(sizes, tile) ? sizes.rows : 0;
  product_state state;
  EACH(m, OWN_OUTPUTS) EACH(j, COLUMNS + 1) {
    state.coefficients[m][j] = coefficient(sizes, tile, j, OWN_RUN(sizes) * OWN_OUTPUTS + m);
    state.sums[m][j] = 0;
  }
  uint row = (get_group_id(0) * LANES(sizes) + OWN_LANE(sizes)) * SPAN_ROWS;
  narrow_rows now, next;
  if (LOADS_AHEAD) load_span(sizes, tile, data, row, &next);
  ROLLED for (; row < end; row += step) {
    if (LOADS_AHEAD) now = next;
    load_span(sizes, tile, data, LOADS_AHEAD ? row + step : row, LOADS_AHEAD ? &next : &now);
    if (FETCHED_TILES > 0 && ITEM == 0) {
      fetch_rows(sizes, tile, data, row + FETCHED_TILES * step, sizes.rows);
    }
    EACH(i, SPAN_ROWS) {
      if (i > 0 && row + i >= end) break;
      add_row(sizes, tile, data, &now, i, sizes.first_row + row + i, &state, sums);
    }
  }
  EACH(m, OWN_OUTPUTS) store_output(sizes, tile, m, state.sums[m]);
}
