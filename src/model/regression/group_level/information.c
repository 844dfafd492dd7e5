/* The quadratic expansion of the likelihood in the effects, about the expansion point. */
#include <math.h>

#include "linalg/small.h"
#include "model/regression/group_level/effects.h"

static double weighted_square(const clb_sparse *sparse, size_t k, const double *weights) {
  double sum = 0;
  for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
    sum += weights[sparse->index[at]] * clb_entry(sparse->value, at) * clb_entry(sparse->value, at);
  }
  return sum;
}

static size_t column_of(const clb_effects *effects, size_t effect) {
  return effects->indices[effect] % effects->model->stride - 1 -
         effects->model->data->dense_columns;
}

/* Fills the entries of effect (k, a)'s column that belong to predictor b. */
static void fill_column(const clb_effects *effects, const clb_block *block, size_t k, size_t a,
                        size_t b) {
  const size_t effect = clb_effect_of(effects, k, a), j = effect - block->first_effect;
  if (a == b) effects->data_diagonal[effect] = effects->column_work[k];
  for (int at = block->pattern.start[j]; at < block->pattern.start[j + 1]; at++) {
    const size_t other = block->first_effect + (size_t)block->pattern.index[at];
    if (other % effects->model->data->predictors != b) continue;
    effects->data_lower[block->first_lower + at] = effects->column_work[column_of(effects, other)];
  }
}

void clb_effects_add_information(clb_effects *effects, size_t a, size_t b, const double *weights) {
  const clb_glm *model = effects->model;
  const size_t predictors = model->data->predictors;
  double *products = effects->column_work;
  for (const clb_block *block = effects->blocks; block < effects->blocks + effects->block_count;
       block++) {
    const clb_sparse *pattern = &block->pattern;
    for (size_t last = predictors - 1; last < pattern->columns; last += predictors) {
      const size_t k = column_of(effects, block->first_effect + last);
      /* Only the products that are about to be read need clearing. */
      for (int at = pattern->start[last]; at < pattern->start[last + 1]; at++) {
        products[column_of(effects, block->first_effect + (size_t)pattern->index[at])] = 0;
      }
      if (pattern->start[last] < pattern->start[last + 1]) {
        clb_sparse_cross(&model->data->sparse, &model->sparse_rows, k, weights, products);
      }
      products[k] = weighted_square(&model->data->sparse, k, weights);
      fill_column(effects, block, k, a, b);
      if (a != b) fill_column(effects, block, k, b, a);
    }
  }
}

/* Keeps the directions of the population block that the block's effects can largely imitate: the
 * intercept, and predictors that vary little within levels. `whitened` is effects x population
 * block. */
static clb_status choose_directions(const clb_effects *effects, const clb_factor *factor,
                                    clb_block *block, const double *whitened, double *work,
                                    clb_error *err) {
  const size_t d = effects->model->population, n = block->pattern.columns,
               all = effects->model->group_level;
  double *vectors = work, *values = vectors + d * d, *solved = values + d;
  for (size_t j = 0; j < d; j++) {
    clb_copy(n, whitened + block->first_effect + j * all, solved + j * n);
    clb_sparse_solve(&block->pattern, factor->diagonal + block->first_effect,
                     factor->lower + block->first_lower, solved + j * n);
  }
  clb_product(true, false, d, d, n, solved, solved, vectors);
  CLB_TRY(clb_eigen(d, vectors, values, err));
  const double least = n * d > 20000 ? 0.1 : 0.01;
  for (size_t j = d; j-- > 0 && values[j] > least && block->rank < block->most_rank;
       block->rank++) {
    double *coupling = block->coupling + block->rank * n;
    clb_copy(d, vectors + j * d, block->directions + block->rank * d);
    clb_clear(n, coupling);
    for (size_t i = 0; i < d; i++) {
      clb_add_scaled(n, vectors[i + j * d], whitened + block->first_effect + i * all, coupling);
    }
  }
  return CLB_OK;
}

static clb_status expand(clb_effects *effects, clb_factor *factor, double *cross, double *work,
                         clb_error *err) {
  clb_glm *model = effects->model;
  const size_t d = model->population, n = model->group_level;
  CLB_TRY(clb_glm_set_hessian(model, cross, err));
  for (size_t j = 0; j < d; j++) {
    for (size_t i = 0; i < j; i++)
      clb_add_scaled(n, -model->precision_cholesky[i + j * d], cross + i * n, cross + j * n);
    clb_scale(n, 1 / model->precision_cholesky[j + j * d], cross + j * n);
  }
  for (size_t a = 0; a < model->data->predictors; a++) {
    for (size_t j = model->width; j <= model->fixed; j++) {
      effects->wide_precision[clb_effect_of(effects, j - 1 - model->data->dense_columns, a)] =
          clb_prior_curvature(clb_glm_prior(model, a, j),
                              model->expansion_point.parameters[a * model->stride + j]);
    }
  }
  effects->sigma = clb_glm_residual_scale(model, model->expansion_point.parameters);

  /* The coupling matters most where the effects are freest, so it is judged with the prior's
   * precision at a quarter of its value. */
  for (size_t b = 0; b < effects->block_count; b++) effects->blocks[b].rank = 0;
  clb_factor_set_loosened(effects, factor,
                          model->expansion_point.x + model->dimension - model->hyper, 0.25);
  for (size_t b = 0; b < effects->block_count && isfinite(factor->log_density); b++) {
    CLB_TRY(choose_directions(effects, factor, &effects->blocks[b], cross, work, err));
  }
  clb_effects_set_forces(effects);
  return CLB_OK;
}

clb_status clb_effects_expand(clb_effects *effects, clb_factor *factor, clb_error *err) {
  const size_t d = effects->model->population, n = effects->model->group_level;
  double *cross = clb_allocate((2 * n + d + 1) * d, sizeof(double));
  if (cross == NULL) return clb_no_memory(err, "the group effects");
  const clb_status status = expand(effects, factor, cross, cross + n * d, err);
  clb_free(cross);
  return status;
}

void clb_effects_set_forces(clb_effects *effects) {
  const clb_glm *model = effects->model;
  const size_t d = model->population;
  if (model->gaussian) effects->squares = clb_glm_residual_squares(model);
  clb_copy(d, model->expansion_point.gradient, effects->population_force);
  clb_upper_transposed_solve(d, model->precision_cholesky, effects->population_force);
  for (size_t b = 0; b < effects->block_count; b++) {
    clb_effects_block_gradient(effects, b, effects->population_force,
                               model->expansion_point.parameter_gradient,
                               effects->force + effects->blocks[b].first_effect);
  }
}
