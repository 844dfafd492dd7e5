/* The family's step of the fused kernel, by the formula TERM, and the sums that it keeps. */

typedef struct {
  global const double *y, *extra, *weights, *offset;
  sparse_rows sparse;
  global double *d_eta; /* by row and output, for the sparse gradient */
} row_data;

/* A row's own numbers, which are loaded a step before they are needed. */
typedef struct {
  double y, extra, weight, offset;
} row_inputs;

GLM_INLINE row_inputs load_inputs(row_data data, uint row) {
  const row_inputs inputs = {data.y[row],
                             !FOLDS && PRESENT(HAS_EXTRA, data.extra) ? data.extra[row] : 1,
                             !FOLDS && PRESENT(HAS_WEIGHTS, data.weights) ? data.weights[row] : 1,
                             PRESENT(HAS_OFFSET, data.offset) ? data.offset[row] : 0};
  return inputs;
}

/* Starts bytes on their way to the L2 cache. */
GLM_INLINE void fetch_ahead(global const void *start, uint bytes) {
#if CAPABILITY >= 90
  const ulong first = (ulong)start & ~15UL;
  if (bytes >= 16) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(first), "r"(bytes & ~15U));
  }
#endif
}

/* Asks for what `rows` rows from `row` on will read. One work-item calls it. */
GLM_INLINE void fetch_rows(clb_glm_sizes sizes, global const double *x, row_data data, uint row,
                           uint rows) {
  const uint bytes = rows * sizeof(double),
             panel_row = (row - sizes.first_row) / CLB_PANEL_ROWS * CLB_PANEL_ROWS;
  if (FETCH_X) fetch_ahead(x + x_index(panel_row, 0, sizes.columns), bytes * sizes.columns);
  fetch_ahead(data.y + row, bytes);
  if (!FOLDS && PRESENT(HAS_EXTRA, data.extra)) fetch_ahead(data.extra + row, bytes);
  if (!FOLDS && PRESENT(HAS_WEIGHTS, data.weights)) fetch_ahead(data.weights + row, bytes);
  if (PRESENT(HAS_OFFSET, data.offset)) fetch_ahead(data.offset + row, bytes);
  if (!PRESENT(SPARSE, sizes.sparse_columns) || data.sparse.start) return;
  const uint first = row * sizes.per_row, count = rows * sizes.per_row;
  fetch_ahead(data.sparse.column + first, count * sizeof(int));
  if (data.sparse.value) fetch_ahead(data.sparse.value + first, count * sizeof(double));
}

/* In the family's step a work-item keeps to one chain, whose rows it shares with other lanes. */
typedef struct {
  uint chain, lane, lanes; /* the chain is counted within the work-group */
  global const double *prepared;
  double first, second;
  double value, excess, d_first;
} chain_sums;

/* Sums by cutpoint, indexed like the prepared values: private if there are few. */
#if PRIVATE_CUTPOINTS > 0
#define CUTPOINT_SPACE private
#else
#define CUTPOINT_SPACE global
#define CUTPOINT_SUM(k) cutpoint_sums[(k)*get_global_size(0) * get_global_size(1)]
#endif

/* Private sums stay in registers only if no index depends on the data. */
GLM_INLINE void add_to_cutpoints(CUTPOINT_SPACE double *cutpoint_sums, uint level, double below,
                                 double above) {
#if PRIVATE_CUTPOINTS > 0
#pragma unroll
  for (uint k = 1; k < PRIVATE_CUTPOINTS - 1; k++) {
    if (k == level) cutpoint_sums[k] += below;
    if (k == level + 1) cutpoint_sums[k] += above;
  }
#else
  CUTPOINT_SUM(level) += below;
  CUTPOINT_SUM(level + 1) += above;
#endif
}

GLM_INLINE double whole_predictor(clb_glm_sizes sizes, tile_view tile, row_data data, uint row,
                                  double offset, uint output, ROW_SPACE const double *own) {
  double eta = *own;
  for (uint slice = 1; slice < COLUMN_SLICES; slice++) eta += own[slice * slice_size(sizes)];
  if (PRESENT(HAS_OFFSET, data.offset)) eta += offset;
  if (PRESENT(SPARSE, sizes.sparse_columns)) {
    eta += sparse_product(sizes, tile.coefficients + output, data.sparse, row);
  }
  return eta;
}

GLM_INLINE void add_value(chain_sums *sums, clb_term term, double weight) {
#if FOLDS
  sums->value += term.linear;
  sums->excess = clb_fold(sums->excess, term.excess);
  if (sums->excess > 0x1p900) { /* divides 1 + excess by 2^800 before it can overflow */
    sums->value -= 800 * M_LN2;
    sums->excess *= 0x1p-800;
  }
#else
  sums->value += clb_times(weight, term.value);
#endif
}

/* Replaces one chain's dense products for a row, at `own`, by the weighted derivatives. */
GLM_INLINE void evaluate_row(clb_glm_sizes sizes, tile_view tile, row_data data, uint row,
                             row_inputs inputs, ROW_SPACE double *own, chain_sums *sums,
                             CUTPOINT_SPACE double *cutpoint_sums) {
  const double y = inputs.y, weight = inputs.weight;
  const uint output = sums->chain * PREDICTORS;
#if CATEGORICAL
#if PRIVATE_PREDICTORS
  double eta[PREDICTORS];
#else
  SCRATCH_SPACE double *eta = own;
#endif
  EACH_PREDICTOR(a)
  eta[a] = whole_predictor(sizes, tile, data, row, inputs.offset, output + a, own + a);
  add_value(sums, categorical_term(y, eta, PREDICTORS, 1), weight);
  EACH_PREDICTOR(a) own[a] = clb_times(weight, eta[a]);
#else
  const double extra = inputs.extra;
  const double eta = whole_predictor(sizes, tile, data, row, inputs.offset, output, own);
#if CUTPOINTS
  const uint level = (uint)y;
  const clb_term term = TERM(y, extra, eta, sums->prepared[level], sums->prepared[level + 1]);
  add_to_cutpoints(cutpoint_sums, level, clb_times(weight, term.d_first),
                   clb_times(weight, term.d_second));
#else
  const clb_term term = TERM(y, extra, eta, sums->first, sums->second);
  if (POSITIVE_AUXILIARY) sums->d_first += clb_times(weight, term.d_first);
#endif
  add_value(sums, term, weight);
  *own = clb_times(weight, term.d_eta);
#endif
  for (uint a = 0; PRESENT(SPARSE, data.d_eta) && a < PREDICTORS; a++) {
    data.d_eta[(ulong)row * output_count(sizes) + output + a] = own[a];
  }
}

GLM_INLINE bool has_rows(clb_glm_sizes sizes, tile_view tile, chain_sums *sums) {
  return sums->lane < sums->lanes && sums->chain * PREDICTORS < tile.outputs;
}

/* Sums a number that each work-item left in `values` over each chain's lanes, into
 * `to[chain * step]` of the work-group's slots. A macro, as it serves two address spaces. */
#define ADD_UP_LANES(sizes, tile, values, to, step)                                       \
  for (uint task = get_local_id(0), chains = (tile).outputs / PREDICTORS;                 \
       task < (sizes).row_slices * chains; task += FUSED_SIZE) {                          \
    const uint slice = task / chains, chain = REMAINDER(task, chains);                    \
    global double *place = (to) + slice * slot_size(sizes) + chain * (step);              \
    double sum = (sizes).first_row == 0 ? 0 : *place;                                     \
    _Pragma("unroll 8") for (uint lane = slice; lane < FUSED_SIZE / (sizes).group_chains; \
                             lane += (sizes).row_slices) {                                \
      sum += (values)[lane * (sizes).group_chains + chain];                               \
    }                                                                                     \
    *place = sum;                                                                         \
  }

GLM_INLINE void store_lane_sums(clb_glm_sizes sizes, tile_view tile, double own, global double *to,
                                uint step) {
  barrier(SCRATCH_FENCE);
  tile.scratch[get_local_id(0)] = own;
  barrier(SCRATCH_FENCE);
  ADD_UP_LANES(sizes, tile, tile.scratch, to, step)
}

/* No loop that is left after unrolling holds a barrier: PoCL 3 fails on some that do. */
GLM_INLINE void store_chain_sums(clb_glm_sizes sizes, tile_view tile, chain_sums *sums,
                                 CUTPOINT_SPACE double *cutpoint_sums, global double *to) {
  store_lane_sums(sizes, tile, FOLDS ? sums->value - log1p(sums->excess) : sums->value, to, 1);
#if POSITIVE_AUXILIARY
  store_lane_sums(sizes, tile, sums->d_first, to + sizes.chains, 1);
#elif PRIVATE_CUTPOINTS > 0
#pragma unroll
  for (uint k = 1; k < PRIVATE_CUTPOINTS - 1; k++) {
    store_lane_sums(sizes, tile, cutpoint_sums[k], to + k * sizes.chains, 1);
  }
#elif CUTPOINTS
  barrier(CLK_GLOBAL_MEM_FENCE);
  for (ulong k = 1; k <= sizes.auxiliaries; k++) {
    ADD_UP_LANES(sizes, tile, &CUTPOINT_SUM(k) - get_local_id(0), to + k * sizes.chains, 1)
  }
#endif
}
