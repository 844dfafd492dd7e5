/* The family's step of the fused kernel, and the sums that it keeps for each chain. */

/* A work-item keeps to OWN_CHAINS chains, whose rows it shares with other lanes. */
#define CHAIN_RUNS(sizes) ((sizes).group_chains / OWN_CHAINS)
#define LANES(sizes) (FUSED_SIZE / CHAIN_RUNS(sizes))
#define OWN_RUN(sizes) REMAINDER(ITEM, CHAIN_RUNS(sizes))
#define OWN_LANE(sizes) (ITEM / CHAIN_RUNS(sizes))

/* Sums by cutpoint are indexed like the prepared values, and private if there are few. */
#define CUTPOINT_SUM(tile, k) (tile).cutpoint_sums[(k)*get_global_size(0) * get_global_size(1)]

typedef struct {
  uint chain; /* counted within the work-group */
  chain_inputs inputs;
  real value, d_dpar[CLB_MOST_DPARS];
  real excess; /* what `value` leaves out: total_value() */
  uint divisions;
  real cutpoints[PRIVATE_CUTPOINTS + 1];
} chain_sums;

INLINE void start_chain_sums(clb_glm_sizes sizes, tile_view tile, uint own, chain_sums *sums) {
  sums->chain = OWN_RUN(sizes) * OWN_CHAINS + own;
  sums->inputs = load_chain(prepared_of(sizes, tile.prepared, min(sums->chain, tile.chains - 1)));
  sums->value = sums->excess = 0;
  EACH(k, CLB_MOST_DPARS) sums->d_dpar[k] = 0;
  sums->divisions = 0;
  EACH(k, PRIVATE_CUTPOINTS) sums->cutpoints[k] = 0;
  for (uint k = 0; CUTPOINTS && !PRIVATE_CUTPOINTS && k < sizes.prepared; k++) {
    CUTPOINT_SUM(tile, k) = 0;
  }
}

INLINE bool has_rows(clb_glm_sizes sizes, tile_view tile) {
  return OWN_LANE(sizes) < LANES(sizes) && OWN_RUN(sizes) * OWN_CHAINS < tile.chains;
}

/* Asks for as many values as a tile has, from `row` on, in a share that ends at `end`. */
INLINE void fetch_rows(clb_glm_sizes sizes, tile_view tile, row_data data, uint row, uint end) {
  if (row + 4 > end) return;
  const uint rows = min(sizes.tile_rows, end - row);
  if (sizes.columns > 0) {
    fetch_ahead(tile.x + (ulong)row * sizes.columns, rows * sizes.columns * sizeof(real));
  }
  fetch_inputs(data, sizes.first_row + row, rows);
}

/* Private sums stay in registers only if no index depends on the data. */
INLINE void add_to_cutpoints(tile_view tile, chain_sums *sums, uint level, real below, real above) {
#if PRIVATE_CUTPOINTS > 0
  EACH(k, PRIVATE_CUTPOINTS - 2) {
    sums->cutpoints[k + 1] += level == k ? above : level == k + 1 ? below : 0;
  }
#else
  CUTPOINT_SUM(tile, level) += below;
  CUTPOINT_SUM(tile, level + 1) += above;
#endif
}

INLINE void add_value(chain_sums *sums, clb_term term, real weight) {
#if FOLDS
  /* 1 + excess is divided by 2^800 before it can overflow, with integers, which cost less. */
  const ulong bits = as_ulong(clb_fold(sums->excess, term.excess));
  const bool large = (uint)(bits >> 32) - (1923U << 20) < (2047U - 1923U) << 20; /* 2^900 to Inf */
  sums->excess = as_double(bits - (large ? 800UL << 52 : 0));
  sums->divisions += large;
  sums->value += term.linear;
#elif defined(CLB_SINGLE)
  /* Kahan's sum. */
  const real next = clb_times(weight, term.value) - sums->excess, total = sums->value + next;
  sums->excess = (total - sums->value) - next;
  sums->value = total;
#else
  sums->value += clb_times(weight, term.value);
#endif
}

INLINE real total_value(const chain_sums *sums) {
  if (!FOLDS) return sums->value - sums->excess;
  return sums->value - clb_log1p(sums->excess) - sums->divisions * (800 * CLB_LOG_TWO);
}

/* Replaces one chain's dense products for a row of the data by the weighted derivatives. */
INLINE void evaluate_row(clb_glm_sizes sizes, tile_view tile, row_data data, uint row,
                         row_inputs inputs, CLB_ETA_SPACE real *eta, chain_sums *sums) {
  const uint output = sums->chain * PREDICTORS;
  const bool sparse = PRESENT(SPARSE, sizes.sparse_columns) && output < tile.outputs;
  if (sparse) {
    EACH_PREDICTOR(a) {
      eta[a] += sparse_product(sizes, tile.sparse_coefficients + output + a, data.sparse, row);
    }
  }
  const clb_term term = row_term(sizes, data, row, inputs, sums->inputs, eta);
  const real weight = inputs.weight;
  add_value(sums, term, weight);
  EACH(k, DPARS) sums->d_dpar[k] += clb_times(weight, term.d_dpar[k]);
  if (CUTPOINTS) {
    add_to_cutpoints(tile, sums, (uint)inputs.y, clb_times(weight, term.d_dpar[0]),
                     clb_times(weight, term.d_dpar[1]));
  }
  EACH_PREDICTOR(a) eta[a] = clb_times(weight, eta[a]);
  if (sparse) EACH_PREDICTOR(a) tile.by_row[(ulong)row * output_count(sizes) + output + a] = eta[a];
}

/* Sums over the lanes of a run of chains, where each work-item left a number in `values`. Four
 * sums at once hide the wait for memory. There is a function for each address space. */
#define LANE_SUM(name, space)                                                           \
  INLINE real name(clb_glm_sizes sizes, space const real *values, uint run, uint first, \
                   uint step) {                                                         \
    real part[4] = {0};                                                                 \
    ROLLED for (uint lane = first; lane < LANES(sizes); lane += 4 * step) {             \
      EACH(k, 4) {                                                                      \
        const uint other = lane + k * step;                                             \
        part[k] += other < LANES(sizes) ? values[other * CHAIN_RUNS(sizes) + run] : 0;  \
      }                                                                                 \
    }                                                                                   \
    return (part[0] + part[1]) + (part[2] + part[3]);                                   \
  }
LANE_SUM(sum_in_scratch, SCRATCH_SPACE)
LANE_SUM(sum_in_global, global)

#define CHAIN_VALUES (PRIVATE_CUTPOINTS > 0 ? PRIVATE_CUTPOINTS - 1 : 1 + DPARS)

/* No loop that is left after unrolling holds a barrier: PoCL 3 fails on some that do. */
INLINE void store_chain_sums(clb_glm_sizes sizes, tile_view tile, uint own, chain_sums *sums) {
  barrier(SCRATCH_FENCE);
  tile.scratch[ITEM] = total_value(sums);
  EACH(k, CHAIN_VALUES - 1) {
    tile.scratch[(k + 1) * FUSED_SIZE + ITEM] =
        CUTPOINTS ? sums->cutpoints[k + 1] : sums->d_dpar[k];
  }
  barrier(SCRATCH_FENCE | CLK_GLOBAL_MEM_FENCE);
  const uint runs = CHAIN_RUNS(sizes);
  ROLLED for (uint task = ITEM; task < (1 + sizes.auxiliaries) * runs; task += FUSED_SIZE) {
    const uint k = task / runs, run = REMAINDER(task, runs), chain = run * OWN_CHAINS + own;
    if (chain >= tile.chains) continue;
    const real total = CUTPOINTS && k >= CHAIN_VALUES
                           ? sum_in_global(sizes, &CUTPOINT_SUM(tile, k) - ITEM, run, 0, 1)
                           : sum_in_scratch(sizes, tile.scratch + k * FUSED_SIZE, run, 0, 1);
    add_to_slot(sizes.first_row == 0, tile.chain_slot + chain * (1 + sizes.auxiliaries) + k, total);
  }
}
