/* The log likelihood and its gradient for all chains in one pass: each tile is multiplied by the
 * coefficients, put through the family's formula and multiplied back while it is in the cache. */
#include "cpu/glm_pass.h"

#include <string.h>

#include "core/threads.h"

/* Work is counted in what a dense value costs four chains: about a cycle. */
enum {
  ROW_WORK = 16,
  ENTRY_WORK = 3,
  LEAST_SHARE_WORK = 24000,
  MOST_SHARES = 256,
  DRAIN_PIECE = 2048
};

static size_t round_to_line(size_t count) { return (count + 7) / 8 * 8; }

static size_t sums_per_vector(const clb_glm_data *data) { return data->auxiliaries + 3; }

void clb_cpu_pass_load(clb_cpu_pass *pass, size_t count, const double *parameters) {
  const clb_glm_data *data = pass->layout.data;
  const size_t length = clb_coefficient_count(data), outputs = count * data->predictors;
  pass->count = count;
  for (size_t q = 0; q < outputs; q += CLB_GROUP) {
    const double *from[CLB_GROUP];
    for (size_t k = 0; k < CLB_GROUP; k++) { /* spare places repeat the last output */
      const size_t output = q + k < outputs ? q + k : outputs - 1;
      from[k] = parameters + output * length + output / data->predictors * data->auxiliaries;
    }
    double *to = pass->coefficients + q * length;
    for (size_t j = 0; j < length; j++, to += CLB_GROUP) {
      to[0] = from[0][j], to[1] = from[1][j], to[2] = from[2][j], to[3] = from[3][j];
    }
  }
  for (size_t v = 0; v < count; v++) {
    clb_family_prepare(data, parameters + v * clb_parameter_count(data),
                       pass->prepared + v * clb_prepared_count(data));
  }
}

clb_tile clb_cpu_pass_start_tile(const clb_cpu_pass *pass, size_t index, size_t worker) {
  double *eta = clb_cpu_pass_eta(pass, worker);
  const clb_tile tile = clb_layout_tile(&pass->layout, index, eta + pass->tile_at);
  clb_tile_forward(&pass->layout, &tile, pass->coefficients,
                   pass->count * pass->layout.data->predictors, eta);
  return tile;
}

static void sum_terms(const clb_cpu_pass *pass, const clb_tile *tile, double *eta, double *sums) {
  const clb_glm_data *data = pass->layout.data;
  const clb_tile_steps *steps = pass->layout.steps;
  const bool is_plain =
      (data->family->traits & CLB_FOLDS) != 0 ? clb_family_folds(data) : data->weights == NULL;
  const size_t plain = is_plain ? tile->count & ~(steps->lanes - 1) : 0;
  const clb_tile_inputs in = tile->inputs;
  for (size_t v = 0; v < pass->count; v++, sums += sums_per_vector(data)) {
    const double *prepared = pass->prepared + v * clb_prepared_count(data);
    double *own = eta + v * data->predictors * CLB_TILE_STRIDE;
    const clb_term_rows parts[] = {{plain, in.y, in.extra, NULL, prepared, data->predictors, own},
                                   {tile->dense.rows - plain, in.y + plain, in.extra + plain,
                                    in.weights + plain, prepared, data->predictors, own + plain}};
    for (size_t k = 0; k < 2; k++) {
      if (parts[k].count > 0) steps->terms[data->family->index].sum(&parts[k], sums);
    }
  }
}

static void sum_share(void *context, size_t share, size_t worker) {
  const clb_cpu_pass *pass = context;
  const clb_glm_data *data = pass->layout.data;
  const clb_tile_steps *steps = pass->layout.steps;
  const size_t outputs = pass->count * data->predictors, length = clb_coefficient_count(data);
  double *eta = clb_cpu_pass_eta(pass, worker), *sums = pass->sums + share * pass->share_size;
  for (size_t index = pass->share_start[share]; index < pass->share_start[share + 1]; index++) {
    const clb_tile tile = clb_cpu_pass_start_tile(pass, index, worker);
    sum_terms(pass, &tile, eta, sums);
    for (size_t q = 0; q < outputs; q += CLB_GROUP) {
      const double *d_eta = eta + q * CLB_TILE_STRIDE;
      double *gradient = sums + pass->gradient_at + q * length;
      steps->backward(&tile.dense, 0, 1 + data->dense_columns, d_eta,
                      clb_group_width(&tile, outputs, q), gradient,
                      tile.dense.next + tile.dense.rows * data->dense_columns / 2);
      if (tile.sparse != NULL)
        steps->sparse_backward(tile.sparse, tile.dense.rows, d_eta, gradient);
    }
  }
}

static size_t sums_in_use(const clb_cpu_pass *pass) {
  const clb_glm_data *data = pass->layout.data;
  const size_t groups = clb_group_count(pass->count * data->predictors);
  return pass->gradient_at + groups * CLB_GROUP * clb_coefficient_count(data);
}

static void drain_shares(void *context, size_t piece, size_t worker) {
  (void)worker;
  const clb_cpu_pass *pass = context;
  const size_t left = sums_in_use(pass) - piece * DRAIN_PIECE;
  double *total = pass->sums + piece * DRAIN_PIECE;
  for (size_t share = 1; share < pass->share_count; share++) {
    pass->layout.steps->drain(total, total + share * pass->share_size,
                              left < DRAIN_PIECE ? left : DRAIN_PIECE);
  }
}

static void unload(const clb_cpu_pass *pass, const double *parameters, double *value,
                   double *gradient) {
  const clb_glm_data *data = pass->layout.data;
  const size_t length = clb_coefficient_count(data), size = clb_parameter_count(data);
  for (size_t v = 0; v < pass->count; v++) {
    double *to = gradient + v * size;
    for (size_t q = v * data->predictors; q < (v + 1) * data->predictors; q++, to += length) {
      const size_t lane = q % CLB_GROUP;
      const double *from = pass->sums + pass->gradient_at + (q - lane) * length + lane;
      for (size_t j = 0; j < length; j++) to[j] = from[j * CLB_GROUP];
    }
    const double *sums = pass->sums + v * sums_per_vector(data);
    value[v] = sums[0];
    for (size_t k = 0; k < data->auxiliaries; k++) to[k] = sums[2 + k];
    clb_family_finish(data, &pass->constants, parameters + v * size, &value[v],
                      gradient + v * size);
  }
  memset(pass->sums, 0, sums_in_use(pass) * sizeof(double));
}

static clb_status find_gradient(clb_pass *base, size_t count, const double *parameters,
                                double *value, double *gradient, clb_error *err) {
  clb_cpu_pass *pass = (clb_cpu_pass *)base;
  if (pass->passes++ > 0) CLB_TRY(clb_layout_pack(&pass->layout, pass->threads, err));
  clb_cpu_pass_load(pass, count, parameters);
  clb_parallel_for(pass->threads, pass->share_count, sum_share, pass);
  if (pass->share_count > 1) {
    const size_t pieces = (sums_in_use(pass) + DRAIN_PIECE - 1) / DRAIN_PIECE;
    clb_parallel_for(pass->threads, pieces, drain_shares, pass);
  }
  unload(pass, parameters, value, gradient);
  return CLB_OK;
}

static void close_pass(clb_pass *base) {
  clb_arena arena = ((clb_cpu_pass *)base)->arena;
  clb_arena_release(&arena);
  clb_free(base);
}

static size_t tile_work(const clb_layout *layout, size_t index) {
  const size_t left = layout->data->rows - index * layout->tile_rows;
  const size_t rows = left < layout->tile_rows ? left : layout->tile_rows;
  size_t entries = 0;
  if (layout->sparse != NULL) {
    const clb_sparse_tile *tile = &layout->sparse[index];
    entries = rows * (tile->ones.width + tile->others.width) + tile->ones.rest + tile->others.rest;
  }
  return rows * (layout->data->dense_columns + ROW_WORK) + entries * ENTRY_WORK;
}

/* A power of two, which divides evenly among most numbers of threads. Each share costs a sweep over
 * all coefficients, and helps fewer machines than the last, so each doubling asks for more. */
static size_t count_shares(const clb_layout *layout, size_t work) {
  const size_t per_coefficient = work / clb_coefficient_count(layout->data);
  size_t count = 1, least = LEAST_SHARE_WORK;
  while (2 * count <= MOST_SHARES && 2 * count <= layout->tile_count &&
         16 * count * count <= per_coefficient &&
         2 * count * least <= work * layout->data->predictors) {
    count *= 2;
    if (count >= 8) least += least / 2;
  }
  return count;
}

static void divide_work(clb_cpu_pass *pass) {
  const clb_layout *layout = &pass->layout;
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

static clb_status prepare(clb_cpu_pass *pass, const clb_glm_data *data, size_t batch,
                          clb_error *err) {
  clb_arena *arena = &pass->arena;
  CLB_TRY(clb_layout_make(data, pass->threads, arena, &pass->layout, err));
  CLB_TRY(clb_family_constants_make(data, pass->threads, arena, &pass->constants, err));
  pass->constants.sum_fixed = pass->layout.steps->terms[data->family->index].sum_fixed;
  divide_work(pass);
  if (pass->threads > pass->layout.tile_count) pass->threads = pass->layout.tile_count;
  if (pass->threads == 0) pass->threads = 1;
  const size_t outputs = clb_group_count(batch * data->predictors) * CLB_GROUP;
  const size_t coefficients = outputs * clb_coefficient_count(data);
  pass->gradient_at = round_to_line(batch * sums_per_vector(data));
  pass->share_size = round_to_line(pass->gradient_at + coefficients) + 8;
  pass->tile_at = outputs * CLB_TILE_STRIDE;
  pass->scratch_size = pass->tile_at + clb_tile_size(&pass->layout);
  pass->coefficients = CLB_TAKE(arena, double, coefficients);
  pass->prepared = CLB_TAKE(arena, double, batch *clb_prepared_count(data));
  pass->sums = CLB_TAKE(arena, double, pass->share_count * pass->share_size);
  pass->scratch = CLB_TAKE(arena, double, pass->threads * pass->scratch_size);
  return arena->failed ? clb_no_memory(err, "the gradient's sums") : CLB_OK;
}

clb_status clb_cpu_pass_open(const clb_glm_data *data, size_t batch, size_t threads, clb_pass **out,
                             clb_error *err) {
  static const clb_pass_methods methods = {find_gradient, clb_cpu_pass_curvature, clb_cpu_pass_rows,
                                           close_pass};
  if (data->device_dense != NULL) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The predictors are on an OpenCL device, so the CPU cannot use them. Use that "
                    "device, or bring them back with `as.matrix()`.");
  }
  clb_cpu_pass *pass = clb_allocate(1, sizeof *pass);
  if (pass == NULL) return clb_no_memory(err, "a pass over the data");
  pass->base.methods = &methods;
  pass->threads = threads < CLB_MAX_THREADS ? threads : CLB_MAX_THREADS;
  const clb_status status = prepare(pass, data, batch, err);
  if (status != CLB_OK) {
    close_pass(&pass->base);
    return status;
  }
  *out = &pass->base;
  return CLB_OK;
}
