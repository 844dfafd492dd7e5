/* The fused pass. For each tile of its rows, a work-group forms the linear predictors, turns them
 * into derivatives by the family's formula TERM, and adds X' times those to its partial sums. */

typedef struct {
  global const double *y, *extra, *weights, *offset;
  sparse_rows sparse;
  global double *d_eta; /* by row and output, for the sparse gradient */
} row_data;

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

GLM_INLINE double cutpoint_total(CUTPOINT_SPACE double *cutpoint_sums, uint index) {
#if PRIVATE_CUTPOINTS > 0
  double total = 0;
#pragma unroll
  for (uint k = 1; k < PRIVATE_CUTPOINTS - 1; k++) total += k == index ? cutpoint_sums[k] : 0;
  return total;
#else
  return CUTPOINT_SUM(index);
#endif
}

GLM_INLINE double tile_predictor(clb_glm_sizes sizes, tile_view tile, row_data data, uint row,
                                 uint output, SCRATCH_SPACE const double *own) {
  double eta = rest_of_predictor(sizes, tile.coefficients + output, data.offset, data.sparse, row);
  for (uint slice = 0; slice < COLUMN_SLICES; slice++) eta += own[slice * slice_size(sizes)];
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

/* Replaces one row's predictors of one chain, at `own`, by their weighted derivatives. */
GLM_INLINE void evaluate_row(clb_glm_sizes sizes, tile_view tile, row_data data, uint row, double y,
                             SCRATCH_SPACE double *own, chain_sums *sums,
                             CUTPOINT_SPACE double *cutpoint_sums) {
  const double weight = !FOLDS && PRESENT(HAS_WEIGHTS, data.weights) ? data.weights[row] : 1;
  const uint output = sums->chain * PREDICTORS;
#if CATEGORICAL
#if PRIVATE_PREDICTORS
  double eta[PREDICTORS];
#else
  SCRATCH_SPACE double *eta = own;
#endif
  EACH_PREDICTOR(a) eta[a] = tile_predictor(sizes, tile, data, row, output + a, own + a);
  add_value(sums, categorical_term(y, eta, PREDICTORS, 1), weight);
  EACH_PREDICTOR(a) own[a] = clb_times(weight, eta[a]);
#else
  const double extra = !FOLDS && PRESENT(HAS_EXTRA, data.extra) ? data.extra[row] : 1;
  const double eta = tile_predictor(sizes, tile, data, row, output, own);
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

/* The response of row `at` of a tile that has `rows` of them, starting at `first`. */
GLM_INLINE double response(row_data data, uint first, uint at, uint rows) {
  return at < rows ? data.y[first + at] : 0;
}

/* `y` is the lane's first response: each is loaded a step before it is needed. */
GLM_INLINE void evaluate_tile(clb_glm_sizes sizes, tile_view tile, row_data data, uint first,
                              uint rows, double y, chain_sums *sums,
                              CUTPOINT_SPACE double *cutpoint_sums) {
  if (sums->lane >= sums->lanes || sums->chain * PREDICTORS >= tile.outputs) return;
  SCRATCH_SPACE double *own = tile.scratch + sums->chain * PREDICTORS;
  uint at = sums->lane;
#pragma unroll 1
  for (; at < rows; at += sums->lanes) {
    const double next = response(data, first, at + sums->lanes, rows);
    evaluate_row(sizes, tile, data, first + at, y, own + at * sizes.stride, sums, cutpoint_sums);
    y = next;
  }
#pragma unroll 1
  for (; at < sizes.tile_blocks * CLB_BLOCK_ROWS; at += sums->lanes) {
    for (uint a = 0; a < PREDICTORS; a++) own[at * sizes.stride + a] = 0;
  }
}

/* Asks for what blocks [block, end) of this launch will read. */
GLM_INLINE void fetch_blocks(clb_glm_sizes sizes, global const double *x, row_data data, uint block,
                             uint end) {
  if (!FETCH_AHEAD || get_local_id(0) != FUSED_SIZE - 1 || block >= end) return;
  const uint own = block * CLB_BLOCK_ROWS, row = sizes.first_row + own;
  const uint rows = min(end * CLB_BLOCK_ROWS, sizes.rows) - own, bytes = rows * sizeof(double);
  if (FETCH_X) fetch_x(sizes, x + x_index(own, 0, sizes.columns), bytes * sizes.columns);
  fetch_ahead(data.y + row, bytes);
  if (!FOLDS && PRESENT(HAS_EXTRA, data.extra)) fetch_ahead(data.extra + row, bytes);
  if (!FOLDS && PRESENT(HAS_WEIGHTS, data.weights)) fetch_ahead(data.weights + row, bytes);
  if (PRESENT(HAS_OFFSET, data.offset)) fetch_ahead(data.offset + row, bytes);
  if (!PRESENT(SPARSE, sizes.sparse_columns)) return;
  const uint first = data.sparse.start ? data.sparse.start[row] : row * sizes.per_row;
  const uint count =
      data.sparse.start ? data.sparse.start[row + rows] - first : rows * sizes.per_row;
  fetch_ahead(data.sparse.column + first, count * sizeof(int));
  if (data.sparse.value) fetch_ahead(data.sparse.value + first, count * sizeof(double));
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
  tile.blocks = min(sizes.tile_blocks, end - start);
  product_state products;
  start_products(sizes, tile, &products);
  double next_y = response(data, row, sums->lane, end_row - min(row, end_row));
#pragma unroll 1
  for (uint block = start; block < end; block += sizes.tile_blocks, row += tile_rows) {
    const uint ahead = block + FETCH_AHEAD * sizes.tile_blocks;
    const double y = next_y;
    tile.blocks = min(sizes.tile_blocks, end - block);
    tile.later_blocks = end - block - tile.blocks;
    multiply_forward(sizes, tile, &products);
    next_y = response(data, row, tile_rows + sums->lane, end_row - row);
    barrier(SCRATCH_FENCE);
    fetch_blocks(sizes, x, data, ahead, min(ahead + sizes.tile_blocks, end));
    evaluate_tile(sizes, tile, data, row, min(tile_rows, end_row - row), y, sums, cutpoint_sums);
    barrier(SCRATCH_FENCE);
    multiply_backward(sizes, tile, &products);
    tile.starts_sums = false;
    tile.x += (ulong)tile_rows * sizes.columns;
    barrier(SCRATCH_FENCE);
  }
  finish_products(sizes, tile, &products);
}

/* Sums one number over each chain's lanes, into `to[chain]` of the work-group's slots. */
GLM_INLINE void store_lane_sums(clb_glm_sizes sizes, tile_view tile, uint chains, double own,
                                global double *to) {
  barrier(SCRATCH_FENCE);
  tile.scratch[get_local_id(0)] = own;
  barrier(SCRATCH_FENCE);
  const uint lanes = FUSED_SIZE / sizes.group_chains;
#pragma unroll 1
  for (uint task = get_local_id(0); task < sizes.row_slices * chains; task += FUSED_SIZE) {
    const uint slice = task / chains, chain = REMAINDER(task, chains);
    global double *place = to + slice * slot_size(sizes) + chain;
    double sum = sizes.first_row == 0 ? 0 : *place;
#pragma unroll 8
    for (uint lane = slice; lane < lanes; lane += sizes.row_slices)
      sum += tile.scratch[lane * sizes.group_chains + chain];
    *place = sum;
  }
}

#ifdef COLUMNS
/* With a required size, NVIDIA's compiler ignores the option that bounds the registers. */
#if BOUND
#define FUSED_KERNEL kernel void
#else
#define FUSED_KERNEL kernel __attribute__((reqd_work_group_size(FUSED_SIZE, 1, 1))) void
#endif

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
  tile_view tile = {x,
                    0,
                    0,
                    chains * PREDICTORS,
                    coefficients + first_output,
                    slots + first_output,
                    sizes.first_row == 0,
                    scratch};
  if (GLOBAL_SCRATCH) tile.scratch += group * (COLUMN_SLICES * slice_size(sizes) + FUSED_SIZE);

  const uint chain = REMAINDER(id, sizes.group_chains);
  global const double *prepared =
      prepared_of(sizes, coefficients, first_chain + min(chain, chains - 1));
  chain_sums sums = {chain,
                     id / sizes.group_chains,
                     FUSED_SIZE / sizes.group_chains,
                     prepared,
                     prepared[0],
                     prepared[1],
                     0,
                     0,
                     0};
#if PRIVATE_CUTPOINTS > 0
  double cutpoint_sums[PRIVATE_CUTPOINTS] = {0};
#else
  global double *cutpoint_sums = CUTPOINTS ? cutpoint_store + group * FUSED_SIZE + id : 0;
  for (uint k = 0; CUTPOINTS && k < sizes.prepared; k++) CUTPOINT_SUM(k) = 0;
#endif
  sweep_rows(sizes, x, data, tile, &sums, cutpoint_sums);

  global double *totals = slots + slot_gradient_size(sizes) + first_chain;
#pragma unroll 1
  for (uint k = 0; k <= sizes.auxiliaries; k++) {
    double sum = sums.d_first;
    if (k == 0) sum = FOLDS ? sums.value - log1p(sums.excess) : sums.value;
    if (k > 0 && CUTPOINTS) sum = cutpoint_total(cutpoint_sums, k);
    store_lane_sums(sizes, tile, chains, sum, totals + (ulong)k * sizes.chains);
  }
}
