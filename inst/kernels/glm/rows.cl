/* Values per row for one chain, from the linear predictors that glm_predict() made. A work-group
 * takes `group_rows` rows. `information`, of the pair (a, b), is padded with zeros like X.
 * It and `d_y` may be null, and so may `d_eta` unless GLOBAL_SCRATCH is set. */
GLM_KERNEL glm_row_terms(clb_glm_sizes sizes, uint group_rows, global const real *coefficients,
                         global const real *y, global const real *extra, global const real *weights,
                         global const real *eta, uint a, uint b, global real *d_eta,
                         global real *d_y, global real *information, SCRATCH_SPACE real *scratch) {
  const ulong rows = sizes.all_rows, row = get_group_id(0) * (ulong)group_rows + get_local_id(0);
  if (get_local_id(0) >= group_rows) return;
  if (row >= rows) {
    if (information && row < pieces(rows, CLB_BLOCK_ROWS) * CLB_BLOCK_ROWS) information[row] = 0;
    return;
  }
  const real weight = weights ? weights[row] : 1;
#if PRIVATE_PREDICTORS
  real own[PREDICTORS];
  const ulong stride = 1;
#elif GLOBAL_SCRATCH
  global real *own = d_eta + row;
  const ulong stride = rows;
#else
  local real *own = scratch + get_local_id(0);
  const ulong stride = group_rows;
#endif
  clb_obs obs = {.y = y[row],
                 .extra = extra ? extra[row] : 1,
                 .predictors = PREDICTORS,
                 .stride = stride,
                 .a = a,
                 .b = b};
  load_dpars(prepared_of(sizes, coefficients, 0), obs.y, obs.dpar);
  for (uint k = 0; k < PREDICTORS; k++) own[k * stride] = eta[k * rows + row];
  const clb_term term = LPDF(&obs, own, own);
  for (uint k = 0; d_eta && k < PREDICTORS; k++) {
    d_eta[k * rows + row] = clb_times(weight, own[k * stride]);
  }
  if (d_y) d_y[row] = clb_times(weight, term.d_y);
  if (information) information[row] = clb_times(weight, term.information);
}
