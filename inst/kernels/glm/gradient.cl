/* The fused kernel: the value and gradient of all chains, as partial sums by work-group. */

#ifdef COLUMNS
/* With a required size, NVIDIA's compiler ignores the option that bounds the registers. */
#define FUSED_KERNEL kernel void

/* A program for one shape lets the compiler work out its addresses. */
GLM_INLINE void fix_sizes(clb_glm_sizes *sizes) {
  sizes->columns = COLUMNS;
  sizes->predictors = PREDICTORS;
  sizes->group_chains = GROUP_CHAINS;
  sizes->tile_blocks = TILE_BLOCKS;
  sizes->row_slices = ROW_SLICES;
  sizes->stride = STRIDE;
}
#else
#define FUSED_KERNEL GLM_KERNEL
#endif

/* Axis 0 of the work-groups shares out the rows, and axis 1 the chains. The launch for the first
 * buffer of X starts the sums, and must give each work-group a block; later ones add to them. */
FUSED_KERNEL glm_gradient(clb_glm_sizes sizes, global const double *restrict x,
                          global const double *restrict coefficients,
                          global const double *restrict y, global const double *restrict extra,
                          global const double *restrict weights,
                          global const double *restrict offset,
                          global const int *restrict row_start,
                          global const int *restrict row_column,
                          global const double *restrict row_value, global double *restrict d_eta,
                          global double *restrict partial, global double *restrict cutpoint_store,
                          SCRATCH_SPACE double *scratch) {
#ifdef COLUMNS
  local double fixed_scratch[SCRATCH_VALUES];
  scratch = fixed_scratch;
  fix_sizes(&sizes);
#endif
  const uint first_chain = get_group_id(1) * sizes.group_chains;
  const uint chains = min(sizes.group_chains, sizes.chains - first_chain);
  const uint first_output = first_chain * PREDICTORS, id = get_local_id(0);
  const ulong group = get_group_id(1) * get_num_groups(0) + get_group_id(0);
  const row_data data = {y,
                         extra,
                         weights,
                         offset,
                         {row_start, row_column, row_value},
                         d_eta ? d_eta + first_output : d_eta};
  global double *slots = partial + get_group_id(0) * sizes.row_slices * slot_size(sizes);
  tile_view tile = {.x = x,
                    .blocks = 0,
                    .outputs = chains * PREDICTORS,
                    .coefficients = coefficients + first_output,
                    .slots = slots + first_output,
                    .starts_sums = sizes.first_row == 0,
                    .scratch = scratch};
  if (GLOBAL_SCRATCH) tile.scratch += group * (COLUMN_SLICES * slice_size(sizes) + FUSED_SIZE);

  const uint chain = REMAINDER(id, sizes.group_chains);
  global const double *prepared =
      prepared_of(sizes, coefficients, first_chain + min(chain, chains - 1));
  chain_sums sums = {.chain = chain,
                     .lane = id / sizes.group_chains,
                     .lanes = FUSED_SIZE / sizes.group_chains,
                     .prepared = prepared,
                     .first = prepared[0],
                     .second = prepared[1],
                     .value = 0,
                     .excess = 0,
                     .d_first = 0};
#if PRIVATE_CUTPOINTS > 0
  double cutpoint_sums[PRIVATE_CUTPOINTS] = {0};
#else
  global double *cutpoint_sums = CUTPOINTS ? cutpoint_store + group * FUSED_SIZE + id : 0;
  for (uint k = 0; CUTPOINTS && k < sizes.prepared; k++) CUTPOINT_SUM(k) = 0;
#endif
  sweep_rows(sizes, x, data, tile, &sums, cutpoint_sums);
  store_chain_sums(sizes, tile, &sums, cutpoint_sums,
                   slots + slot_gradient_size(sizes) + first_chain);
}
