/* A work-group takes its rows a tile at a time: it forms the linear predictors, turns them into
 * derivatives, and adds X' times those to its sums. */

/* All work-items help to add many slices up into the first SUMMED_SLICES. */
INLINE void sum_slices(clb_glm_sizes sizes, tile_view tile) {
#ifdef COLUMNS
  if (SUMMED_SLICES == COLUMN_SLICES) return;
  const uint values = TILE_ROWS * STRIDE;
  ROLLED for (uint task = ITEM; task < values * SUMMED_SLICES; task += FUSED_SIZE) {
    const uint slice = task / values;
    local real *own = tile.scratch + slice * SLICE_SIZE + REMAINDER(task, values);
    real sum[2] = {0};
    EACH(k, (COLUMN_SLICES + SUMMED_SLICES - 1) / SUMMED_SLICES) {
      const bool in_all = (k + 1) * SUMMED_SLICES <= COLUMN_SLICES;
      if (in_all || slice + k * SUMMED_SLICES < COLUMN_SLICES) {
        sum[k % 2] += own[k * SUMMED_SLICES * SLICE_SIZE];
      }
    }
    *own = sum[0] + sum[1];
  }
  barrier(SCRATCH_FENCE);
#endif
}

/* The tile has `rows` rows of the data from `first` on, and `inputs` are the lane's first. */
INLINE void evaluate_tile(clb_glm_sizes sizes, tile_view tile, row_data data, uint first, uint rows,
                          row_inputs inputs, chain_sums *sums) {
  if (!has_rows(sizes, tile)) return;
  SCRATCH_SPACE real *from = tile.scratch + sums->chain * PREDICTORS;
  SCRATCH_SPACE real *to = derivatives(sizes, tile) + sums->chain * PREDICTORS;
  uint at = OWN_LANE(sizes);
  ROLLED for (; at < rows; at += LANES(sizes)) {
    row_inputs next = inputs;
    if (at + LANES(sizes) < rows) next = load_inputs(data, first + at + LANES(sizes));
#if PRIVATE_PREDICTORS
    real eta[PREDICTORS];
#else
    SCRATCH_SPACE real *eta = to + at * sizes.stride;
#endif
    EACH_PREDICTOR(a) {
      SCRATCH_SPACE const real *own = from + at * sizes.stride + a;
      real sum = *own;
      for (uint slice = 1; slice < SUMMED_SLICES; slice++) sum += own[slice * sizes.slice_size];
      eta[a] = sum;
    }
    evaluate_row(sizes, tile, data, first + at, inputs, eta, sums);
    if (PRIVATE_PREDICTORS) EACH_PREDICTOR(a) to[at * sizes.stride + a] = eta[a];
    inputs = next;
  }
  ROLLED for (; at < sizes.tile_rows; at += LANES(sizes)) {
    ROLLED for (uint a = 0; a < PREDICTORS; a++) to[at * sizes.stride + a] = 0;
  }
}

/* Takes the work-group's share of the rows through the three steps, tile by tile. */
INLINE void sweep_rows(clb_glm_sizes sizes, tile_view tile, row_data data, chain_sums *sums) {
  const uint groups = get_num_groups(0), own = get_group_id(0);
  const uint padded_end = share_start(sizes.rows, SHARED_ROWS, own + 1, groups);
  const uint end = min(padded_end, sizes.rows), lane = OWN_LANE(sizes);
  tile.row = share_start(sizes.rows, SHARED_ROWS, own, groups);
  product_state products;
  start_products(sizes, tile, &products);
  row_inputs next = load_inputs(data, sizes.first_row + min(tile.row + lane, end - 1));
  ROLLED for (; tile.row < end; tile.row += sizes.tile_rows) {
    const row_inputs inputs = next;
    tile.rows = min(sizes.tile_rows, padded_end - tile.row);
    multiply_forward(sizes, tile, &products);
    next = load_inputs(data, sizes.first_row + min(tile.row + sizes.tile_rows + lane, end - 1));
    barrier(SCRATCH_FENCE);
    if (FETCHED_TILES > 0 && ITEM == FUSED_SIZE - 1) {
      fetch_rows(sizes, tile, data, tile.row + CLB_WHOLE_PANELS(sizes.tile_rows) * FETCHED_TILES,
                 end);
    }
    sum_slices(sizes, tile);
    evaluate_tile(sizes, tile, data, sizes.first_row + tile.row,
                  min(sizes.tile_rows, end - tile.row), inputs, sums);
    barrier(SCRATCH_FENCE);
    multiply_backward(sizes, tile, &products);
    tile.starts_sums = false;
    if (!SPARE_SLICE) barrier(SCRATCH_FENCE);
  }
  tile.starts_sums = sizes.first_row == 0;
  finish_products(sizes, tile, &products);
}
