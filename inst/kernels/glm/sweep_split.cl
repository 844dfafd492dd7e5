/* The split form. The fused kernel stops at the derivatives, which it leaves in panels with a
 * column for each output, and glm_backward multiplies them by X'. */

INLINE void store_predictors(tile_view tile, factors f, const warp_sums *sums) {
  EACH(r, ROW_BLOCKS) {
    if (OWN_BLOCK(r) >= f.blocks) break;
    const uint row = tile.row + OWN_BLOCK(r) * CLB_BLOCK_ROWS + 2 * MAJOR;
    global real *to = tile.panels + panel_index(row, OWN_OUTPUT + 2 * MINOR, f.width);
    EACH(n, OUTPUT_BLOCKS) EACH(m, 2) {
      if (OWN_OUTPUT + 2 * MINOR + 8 * n + m >= tile.outputs) continue;
      *(global real2 *)(to + (8 * n + m) * CLB_PANEL_ROWS) =
          (real2)(sums->at[r][n][m], sums->at[r][n][2 + m]);
    }
  }
}

INLINE void evaluate_panels(clb_glm_sizes sizes, tile_view tile, row_data data, chain_sums *sums) {
  if (!has_rows(sizes, tile)) return;
  ROLLED for (uint at = OWN_LANE(sizes); at < tile.rows; at += LANES(sizes)) {
    const uint row = sizes.first_row + tile.row + at;
    global real *own =
        tile.panels + panel_index(tile.row + at, sums->chain * PREDICTORS, output_count(sizes));
    real eta[PREDICTORS] = {0};
    if (tile.row + at < sizes.rows) {
      EACH_PREDICTOR(a) eta[a] = own[a * CLB_PANEL_ROWS];
      evaluate_row(sizes, tile, data, row, load_inputs(data, row), eta, sums);
    }
    EACH_PREDICTOR(a) own[a * CLB_PANEL_ROWS] = eta[a];
  }
}

INLINE void sweep_rows(clb_glm_sizes sizes, tile_view tile, row_data data, chain_sums *sums) {
  const uint groups = get_num_groups(0), own = get_group_id(0);
  const uint end = share_start(sizes.rows, CLB_BLOCK_ROWS, own + 1, groups);
  tile.row = share_start(sizes.rows, CLB_BLOCK_ROWS, own, groups);
  ROLLED for (; tile.row < end; tile.row += TILE_ROWS) {
    tile.rows = min((uint)TILE_ROWS, end - tile.row);
    const factors f = {.forward = true,
                       .x = tile.x + (ulong)tile.row * COLUMNS,
                       .right = tile.coefficients,
                       .steps = COLUMNS / 8 + 1,
                       .blocks = tile.rows / CLB_BLOCK_ROWS,
                       .columns = COLUMNS,
                       .outputs = tile.outputs,
                       .width = output_count(sizes),
                       .stages = (local real2 *)tile.scratch};
    warp_sums products;
    multiply_tile(f, &products);
    store_predictors(tile, f, &products);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    evaluate_panels(sizes, tile, data, sums);
  }
}

/* slots += [X 1]' panels. Axis 0 of the work-groups counts the tiles of columns and then the runs
 * of chains, and axis 1 the shares of the rows, each of which has a slot. */
FUSED_KERNEL glm_backward(clb_glm_sizes sizes, global const real *restrict x,
                          global const real *restrict panels, global real *restrict slots) {
  local real2 stages[STAGES * STAGE_PAIRS];
  fix_sizes(&sizes);
  const uint tiles = COLUMNS / TILE_ROWS + 1, own = get_group_id(0), width = output_count(sizes);
  const uint first_column = REMAINDER(own, tiles) * TILE_ROWS;
  const uint first_output = own / tiles * GROUP_CHAINS * PREDICTORS;
  const uint share = get_group_id(1), shares = get_num_groups(1);
  const uint row = share_start(sizes.rows, CLB_PANEL_ROWS, share, shares);
  const factors f = {
      .forward = false,
      .x = x + panel_index(sizes.skipped_rows + row, first_column, COLUMNS),
      .right = panels + panel_index(row, first_output, width),
      .steps = (share_start(sizes.rows, CLB_PANEL_ROWS, share + 1, shares) - row) / CLB_PANEL_ROWS,
      .blocks = (COLUMNS - first_column) / 16 + 1,
      .columns = COLUMNS - first_column,
      .outputs = min((uint)(GROUP_CHAINS * PREDICTORS), width - first_output),
      .width = width,
      .stages = stages};
  warp_sums sums;
  multiply_tile(f, &sums);
  slots += share * slot_size(sizes) + (ulong)first_output * (COLUMNS + 1) + first_column;
  EACH(r, ROW_BLOCKS) EACH(n, OUTPUT_BLOCKS) EACH(i, 4) {
    const uint column = 16 * OWN_BLOCK(r) + i / 2 * 8 + MAJOR;
    const uint output = OWN_OUTPUT + 8 * n + 2 * MINOR + i % 2;
    if (column > f.columns || output >= f.outputs) continue;
    add_to_slot(sizes.first_row == 0, slots + (ulong)output * (COLUMNS + 1) + column,
                sums.at[r][n][i]);
  }
}
