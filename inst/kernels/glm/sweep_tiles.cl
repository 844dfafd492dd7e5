/* A work-group takes its rows a tile at a time: it forms the linear predictors, turns them into
 * derivatives, and adds X' times those to its sums. */

/* The tile has `rows` rows from `first` on, and `inputs` are those of the lane's first. */
GLM_INLINE void evaluate_tile(clb_glm_sizes sizes, tile_view tile, row_data data, uint first,
                              uint rows, row_inputs inputs, chain_sums *sums,
                              CUTPOINT_SPACE double *cutpoint_sums) {
  if (!has_rows(sizes, tile, sums)) return;
  SCRATCH_SPACE double *own = tile.scratch + sums->chain * PREDICTORS;
  uint at = sums->lane;
#pragma unroll 1
  for (; at < rows; at += sums->lanes) {
    row_inputs next = inputs;
    if (at + sums->lanes < rows) next = load_inputs(data, first + at + sums->lanes);
    evaluate_row(sizes, tile, data, first + at, inputs, own + at * sizes.stride, sums,
                 cutpoint_sums);
    inputs = next;
  }
#pragma unroll 1
  for (; at < sizes.tile_blocks * CLB_BLOCK_ROWS; at += sums->lanes) {
    for (uint a = 0; a < PREDICTORS; a++) own[at * sizes.stride + a] = 0;
  }
}

/* Takes the work-group's share of the rows through the three steps, tile by tile. */
GLM_INLINE void sweep_rows(clb_glm_sizes sizes, global const double *x, row_data data,
                           tile_view tile, chain_sums *sums, CUTPOINT_SPACE double *cutpoint_sums) {
  const uint blocks = pieces(sizes.rows, CLB_BLOCK_ROWS), groups = get_num_groups(0);
  const uint share = blocks / groups, spare = REMAINDER(blocks, groups), own = get_group_id(0);
  const uint start = own * share + min(own, spare), end = start + share + (own < spare);
  const uint tile_rows = sizes.tile_blocks * CLB_BLOCK_ROWS;
  const uint end_row = sizes.first_row + min(end * CLB_BLOCK_ROWS, sizes.rows);
  uint row = sizes.first_row + start * CLB_BLOCK_ROWS;
  tile.x = x + x_index(start * CLB_BLOCK_ROWS, 0, sizes.columns);
  product_state products;
  start_products(sizes, tile, &products);
  row_inputs next = load_inputs(data, min(row + sums->lane, end_row - 1));
#pragma unroll 1
  for (uint block = start; block < end; block += sizes.tile_blocks, row += tile_rows) {
    const row_inputs inputs = next;
    tile.blocks = min(sizes.tile_blocks, end - block);
    multiply_forward(sizes, tile, &products);
    next = load_inputs(data, min(row + tile_rows + sums->lane, end_row - 1));
    barrier(SCRATCH_FENCE);
    if (CAPABILITY >= 90 && get_local_id(0) == FUSED_SIZE - 1 && row + tile_rows < end_row) {
      fetch_rows(sizes, x, data, row + tile_rows, min(tile_rows, end_row - row - tile_rows));
    }
    evaluate_tile(sizes, tile, data, row, min(tile_rows, end_row - row), inputs, sums,
                  cutpoint_sums);
    barrier(SCRATCH_FENCE);
    multiply_backward(sizes, tile, &products);
    tile.starts_sums = false;
    tile.x += (ulong)tile_rows * sizes.columns;
    barrier(SCRATCH_FENCE);
  }
  finish_products(sizes, tile, &products);
}
