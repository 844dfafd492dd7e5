/* The log likelihood and its gradient for all chains in one pass: each tile is multiplied by the
 * coefficients, put through the family's formula and multiplied back while it is in the cache. */
#include "glm/cpu/pass.h"

#include "base/threads.h"

/* Work is counted in what a dense value costs four chains: about a cycle. */
enum {
  ROW_WORK = 16,
  ENTRY_WORK = 3,
  LEAST_SHARE_WORK = 24000,
  MOST_SHARES = 256,
  FORMULA_COLUMNS = 16 /* a formula takes about as long as the products with so many */
};

static size_t round_to_line(size_t count) { return (count + 7) / 8 * 8; }

static void predict(const clb_tile_steps *steps, const clb_tile *tile, const double *coefficients,
                    clb_outputs outputs, double *eta, clb_fetch *fetch) {
  steps->forward(&tile->dense, tile->inputs.offset, coefficients, outputs, eta, fetch);
  if (tile->sparse == NULL) return;
  steps->sparse_forward(tile->sparse, tile->dense.rows, coefficients, outputs, eta);
}

clb_tile clb_cpu_pass_start_tile(const clb_cpu_pass *pass, size_t index, size_t worker) {
  double *eta = clb_cpu_pass_eta(pass, worker);
  const clb_tile tile = clb_layout_tile(&pass->layout, index, eta + pass->tile_at);
  clb_fetch fetch = clb_layout_fetch(&pass->layout, &tile, pass->layout.tile_count);
  fetch.step =
      2 * pass->layout.steps->lanes * sizeof(double) / clb_group_count(pass->outputs.count);
  predict(pass->layout.steps, &tile, pass->coefficients, pass->outputs, eta, &fetch);
  return tile;
}

/* Vectors [first, end), whose outputs stand at the start of `eta`. */
static void sum_terms(const clb_cpu_pass *pass, const clb_tile *tile, size_t first, size_t end,
                      double *eta, double *sums, clb_fetch *fetch) {
  const clb_glm_data *data = pass->layout.data;
  const clb_tile_steps *steps = pass->layout.steps;
  /* A tile has at most 128 rows in a lane, and 200^128 bounds a folded excess that is finite. */
  const bool folds = clb_family_folds(data) && data->predictors < 200;
  const bool is_plain = (data->family->traits & CLB_FOLDS) != 0 ? folds : data->weights == NULL;
  const size_t plain = is_plain ? tile->count & ~(steps->lanes - 1) : 0;
  const clb_tile_inputs in = tile->inputs;
  for (size_t v = first; v < end; v++, eta += data->predictors * CLB_TILE_STRIDE) {
    const double *prepared = pass->prepared + v * clb_prepared_count(data);
    const clb_term_rows parts[] = {
        {plain, in.y, in.extra, NULL, prepared, data->predictors, data->classes, eta},
        {tile->dense.rows - plain, in.y + plain, in.extra + plain, in.weights + plain, prepared,
         data->predictors, data->classes, eta + plain}};
    if (fetch->at >= fetch->end) fetch->step = 0;
    for (size_t k = 0; k < 2; k++) {
      if (parts[k].count == 0) continue;
      steps->terms[data->family->index].sum(&parts[k], sums + v * clb_sums_per_vector(data), fetch);
    }
  }
}

/* The bytes of the next tile to fetch with each unit of work, so that it arrives evenly. */
typedef struct {
  size_t product, formula;
} fetch_steps;

static fetch_steps pace_fetching(const clb_cpu_pass *pass, size_t vectors) {
  const clb_glm_data *data = pass->layout.data;
  const size_t columns = data->dense_columns, bytes = pass->layout.steps->lanes * sizeof(double);
  const size_t parts = (columns + FORMULA_COLUMNS) * clb_group_count(vectors * data->predictors);
  const size_t formula_parts = (columns + FORMULA_COLUMNS) * vectors;
  return (fetch_steps){clb_pieces(bytes * columns, parts),
                       clb_pieces(bytes * columns * FORMULA_COLUMNS, formula_parts)};
}

/* Takes vectors [first, end) through a share's tiles. */
static void sum_tiles(const clb_cpu_pass *pass, size_t share, size_t worker, size_t first,
                      size_t end) {
  const clb_glm_data *data = pass->layout.data;
  const clb_tile_steps *steps = pass->layout.steps;
  const fetch_steps pace = pace_fetching(pass, end - first);
  double *eta = clb_cpu_pass_eta(pass, worker), *sums = pass->sums + share * pass->share_size;
  for (size_t index = pass->share_start[share]; index < pass->share_start[share + 1]; index++) {
    const clb_tile tile = clb_layout_tile(&pass->layout, index, eta + pass->tile_at);
    clb_fetch fetch = clb_layout_fetch(&pass->layout, &tile, pass->share_start[share + 1]);
    for (size_t v = first; v < end; v += pass->chunk) {
      const size_t last = clb_least(v + pass->chunk, end);
      const size_t at = v * data->predictors * clb_coefficient_count(data);
      clb_outputs outputs = pass->outputs;
      outputs.count = (last - v) * data->predictors;
      double *gradient = sums + pass->gradient_at + at;
      fetch.step = pace.product;
      predict(steps, &tile, pass->coefficients + at, outputs, eta, &fetch);
      fetch.step = pace.formula;
      sum_terms(pass, &tile, v, last, eta, sums, &fetch);
      fetch.step = pace.product;
      steps->backward_all(&tile.dense, eta, outputs, gradient, &fetch);
      if (tile.sparse == NULL) continue;
      steps->sparse_backward(tile.sparse, tile.dense.rows, eta, outputs, gradient);
    }
  }
}

/* Where the sparse coefficients outweigh a tile, it is they that should stay in the cache, so the
 * rows are read again for each chunk. */
static void sum_share(void *context, size_t share, size_t worker) {
  const clb_cpu_pass *pass = context;
  const clb_tile_layout *layout = &pass->layout;
  const bool by_chunk = layout->data->dense_columns <= FORMULA_COLUMNS &&
                        layout->data->sparse.columns * CLB_GROUP > clb_tile_size(layout);
  const size_t together = by_chunk ? pass->chunk : pass->count;
  for (size_t first = 0; first < pass->count; first += together) {
    sum_tiles(pass, share, worker, first, clb_least(first + together, pass->count));
  }
}

static clb_status find_gradient(clb_pass *base, size_t count, const double *parameters,
                                double *value, double *gradient, clb_error *err) {
  clb_cpu_pass *pass = (clb_cpu_pass *)base;
  if (pass->passes++ > 0) CLB_TRY(clb_layout_pack(&pass->layout, pass->threads, err));
  clb_cpu_pass_load(pass, count, parameters);
  clb_parallel_for(pass->threads, pass->share_count, sum_share, pass);
  clb_cpu_pass_unload(pass, parameters, value, gradient);
  return CLB_OK;
}

static void close_pass(clb_pass *base) {
  clb_arena_release(&((clb_cpu_pass *)base)->arena);
  clb_free(base);
}

static size_t tile_work(const clb_tile_layout *layout, size_t index) {
  const size_t rows = clb_rows_in_tile(layout, index);
  size_t entries = 0;
  if (layout->sparse != NULL) {
    const clb_sparse_tile *tile = &layout->sparse[index];
    entries = rows * (tile->ones.width + tile->others.width) + tile->ones.rest + tile->others.rest;
  }
  return rows * (layout->data->dense_columns + ROW_WORK) + entries * ENTRY_WORK;
}

/* A power of two, which divides evenly among most numbers of threads. Each share costs a sweep over
 * all coefficients, and helps fewer machines than the last, so each doubling asks for more. */
static size_t count_shares(const clb_tile_layout *layout, size_t work) {
  const size_t per_coefficient = work / clb_coefficient_count(layout->data);
  size_t count = 1, smallest = LEAST_SHARE_WORK;
  while (2 * count <= MOST_SHARES && 2 * count <= layout->tile_count &&
         (count < 16 ? 16 : 32) * count * count <= per_coefficient &&
         2 * count * smallest <= work * layout->data->predictors) {
    count *= 2;
    if (count >= 8) smallest += smallest / 2;
  }
  return count;
}

static void divide_work(clb_cpu_pass *pass) {
  const clb_tile_layout *layout = &pass->layout;
  size_t work = 0;
  for (size_t index = 0; index < layout->tile_count; index++) work += tile_work(layout, index);
  pass->share_count = count_shares(layout, work);
  pass->share_start = CLB_TAKE(&pass->arena, size_t, pass->share_count + 1);
  if (pass->arena.failed) return;
  size_t index = 0, done = 0;
  for (size_t share = 1; share < pass->share_count; share++) {
    const size_t goal = work / pass->share_count * share;
    while (index < layout->tile_count && done + tile_work(layout, index) / 2 < goal) {
      done += tile_work(layout, index++);
    }
    pass->share_start[share] = index;
  }
  pass->share_start[pass->share_count] = layout->tile_count;
}

/* About as many outputs as there are columns: a narrow tile then stays in the first cache with its
 * predictors, and a wide one is read once for all of them. */
static size_t choose_chunk(const clb_glm_data *data) {
  size_t whole = 1;
  while (whole * data->predictors % CLB_GROUP != 0) whole *= 2;
  const size_t fitting = data->dense_columns / data->predictors / whole;
  return fitting > 1 ? fitting * whole : whole;
}

static clb_status prepare(clb_cpu_pass *pass, const clb_glm_data *data, size_t batch,
                          clb_error *err) {
  clb_arena *arena = &pass->arena;
  CLB_TRY(clb_layout_make(data, pass->threads, arena, &pass->layout, err));
  CLB_TRY(clb_family_constants_make(data, pass->threads, arena, &pass->constants, err));
  pass->constants.sum_fixed = pass->layout.steps->terms[data->family->index].sum_fixed;
  divide_work(pass);
  pass->threads = clb_clamp(pass->threads, 1, pass->layout.tile_count);
  const size_t outputs = clb_group_count(batch * data->predictors) * CLB_GROUP;
  const size_t coefficients = outputs * clb_coefficient_count(data);
  pass->gradient_at = round_to_line(batch * clb_sums_per_vector(data));
  pass->share_size = round_to_line(pass->gradient_at + coefficients) + 8;
  pass->chunk = choose_chunk(data);
  pass->tile_at = clb_least(outputs, pass->chunk * data->predictors) * CLB_TILE_STRIDE;
  pass->scratch_size = pass->tile_at + clb_tile_size(&pass->layout);
  pass->coefficients = CLB_TAKE(arena, double, coefficients);
  pass->prepared = CLB_TAKE(arena, double, batch *clb_prepared_count(data));
  pass->sums = CLB_TAKE(arena, double, pass->share_count * pass->share_size);
  pass->scratch = CLB_TAKE(arena, double, pass->threads * pass->scratch_size);
  return arena->failed ? clb_no_memory(err, "the gradient's sums") : CLB_OK;
}

clb_status clb_cpu_pass_open(const clb_glm_data *data, size_t batch, size_t threads, clb_pass **out,
                             clb_error *err) {
  static const clb_pass_methods methods = {find_gradient, clb_cpu_pass_information,
                                           clb_cpu_pass_rows, close_pass};
  if (data->device_dense != NULL) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The predictors are on an OpenCL device, so the CPU cannot use them. Use that "
                    "device, or bring them back with `as.matrix()`.");
  }
  clb_cpu_pass *pass = clb_allocate(1, sizeof *pass);
  if (pass == NULL) return clb_no_memory(err, "a pass over the data");
  pass->base.methods = &methods;
  pass->threads = threads < CLB_MAX_THREADS ? threads : CLB_MAX_THREADS;
  return clb_pass_hand_over(&pass->base, prepare(pass, data, batch, err), out);
}
