/* The fused kernel: the value and gradient of all chains, as partial sums by work-group. */

/* Axis 0 of the work-groups shares out the rows, and axis 1 the chains. The launch for the first
 * rows starts the sums, and must give each work-group a block; later ones add to them. */
FUSED_KERNEL glm_gradient(clb_glm_sizes sizes, global const real *restrict x,
                          global const real *restrict coefficients, global const real *restrict y,
                          global const real *restrict extra, global const real *restrict weights,
                          global const real *restrict offset, global const int *restrict row_start,
                          global const int *restrict row_column,
                          global const real *restrict row_value, global real *restrict by_row,
                          global real *panels, global real *restrict slots,
                          global real *restrict chain_slots, global real *cutpoint_sums,
                          SCRATCH_SPACE real *scratch) {
#ifdef COLUMNS
  local real fixed_scratch[SCRATCH_VALUES] __attribute__((aligned(16)));
  scratch = fixed_scratch;
  fix_sizes(&sizes);
#endif
  const uint first_chain = get_group_id(1) * sizes.group_chains;
  const uint chains = min(sizes.group_chains, sizes.chains - first_chain);
  const uint first_output = first_chain * PREDICTORS;
  const ulong group = get_group_id(1) * get_num_groups(0) + get_group_id(0);
  const row_data data = {y, extra, weights, offset, {row_start, row_column, row_value}};
  const tile_view tile = {
      .x = x + panel_index(sizes.skipped_rows, 0, sizes.columns),
      .row = 0,
      .rows = 0,
      .chains = chains,
      .outputs = chains * PREDICTORS,
      .prepared = prepared_of(sizes, coefficients, first_chain),
      .coefficients = dense_of(sizes, coefficients, first_output),
      .sparse_coefficients = coefficients + sparse_start(sizes) + first_output,
      .slots = slots + get_group_id(0) * sizes.row_slices * slot_size(sizes) +
               (ulong)first_output * (sizes.columns + 1),
      .chain_slot = chain_slots + get_group_id(0) * chain_slot_size(sizes) +
                    (ulong)first_chain * (1 + sizes.auxiliaries),
      .starts_sums = sizes.first_row == 0,
      .by_row = by_row + first_output,
      .panels = panels + first_output * CLB_PANEL_ROWS,
      .cutpoint_sums = cutpoint_sums + group * FUSED_SIZE + ITEM,
      .scratch =
          scratch + (GLOBAL_SCRATCH ? group * (sizes.slice_size + (2 + DPARS) * FUSED_SIZE) : 0)};
  chain_sums sums[OWN_CHAINS];
  EACH(own, OWN_CHAINS) start_chain_sums(sizes, tile, own, &sums[own]);
  sweep_rows(sizes, tile, data, sums);
  EACH(own, OWN_CHAINS) store_chain_sums(sizes, tile, own, &sums[own]);
}
