/* The quadratic expansion of the likelihood in the effects, about the expansion point. */
#include "model/regression/group_level/effects.h"

static double weighted_square(const clb_sparse *sparse, size_t k, const double *weights) {
  double sum = 0;
  for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
    sum += weights[sparse->index[at]] * clb_entry(sparse->value, at) * clb_entry(sparse->value, at);
  }
  return sum;
}

static size_t column_of(const clb_effects *effects, size_t effect) {
  return clb_sparse_column_at(effects->layout, effects->indices[effect]);
}

/* Fills the entries of effect (k, a)'s column that belong to predictor b. */
static void fill_column(const clb_effects *effects, const clb_block *block, size_t k, size_t a,
                        size_t b) {
  const size_t effect = clb_effect_of(effects, k, a), j = effect - block->first_effect;
  if (a == b) effects->information[effect] = effects->column_work[k];
  for (int at = block->pattern.start[j]; at < block->pattern.start[j + 1]; at++) {
    const size_t other = block->first_effect + (size_t)block->pattern.index[at];
    if (other % effects->layout->data->predictors != b) continue;
    effects->information[block->first_lower + at] = effects->column_work[column_of(effects, other)];
  }
}

void clb_effects_add_information(clb_effects *effects, size_t a, size_t b, const double *weights) {
  const clb_glm_layout *layout = effects->layout;
  const size_t predictors = layout->data->predictors;
  double *products = effects->column_work;
  for (size_t at_block = 0; at_block < effects->block_count; at_block++) {
    const clb_block *block = &effects->blocks[at_block];
    const clb_sparse *pattern = &block->pattern;
    for (size_t last = predictors - 1; last < pattern->columns; last += predictors) {
      const size_t k = column_of(effects, block->first_effect + last);
      /* Only the products that are about to be read need clearing. */
      for (int at = pattern->start[last]; at < pattern->start[last + 1]; at++) {
        products[column_of(effects, block->first_effect + (size_t)pattern->index[at])] = 0;
      }
      if (pattern->start[last] < pattern->start[last + 1]) {
        clb_sparse_cross(&layout->data->sparse, &effects->laplace->likelihood->rows, k, weights,
                         products);
      }
      products[k] = weighted_square(&layout->data->sparse, k, weights);
      fill_column(effects, block, k, a, b);
      if (a != b) fill_column(effects, block, k, b, a);
    }
  }
}

/* Keeps the population-level directions that block b's effects can largely imitate: the intercept,
 * and predictors that vary little within levels. `whitened` has its cross terms. */
static clb_status choose_directions(const clb_effects *effects, size_t b, const double *whitened,
                                    double *work, clb_error *err) {
  clb_block *block = &effects->blocks[b];
  const clb_block_factor *factor = &effects->factor.blocks[b];
  const size_t d = effects->layout->population, n = block->pattern.columns;
  const size_t all = effects->layout->group_level;
  double *vectors = work, *values = vectors + d * d, *solved = values + d;
  for (size_t j = 0; j < d; j++) {
    clb_copy(n, whitened + j * all, solved + j * n);
    clb_sparse_solve(&block->pattern, factor->diagonal, factor->lower, solved + j * n);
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
      clb_add_scaled(n, vectors[i + j * d], whitened + i * all, coupling);
    }
  }
  return CLB_OK;
}

static clb_status expand(clb_glm_laplace *laplace, double *cross, double *work, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  clb_effects *effects = laplace->effects;
  const size_t d = layout->population, n = layout->group_level;
  const double *cholesky = laplace->precision_cholesky, *parameters = laplace->point.parameters;
  CLB_TRY(clb_glm_set_hessian(laplace, cross, err));
  for (size_t j = 0; j < d; j++) {
    for (size_t i = 0; i < j; i++)
      clb_add_scaled(n, -cholesky[i + j * d], cross + i * n, cross + j * n);
    clb_scale(n, 1 / cholesky[j + j * d], cross + j * n);
  }
  for (size_t a = 0; a < layout->data->predictors; a++) {
    const clb_prior *priors = laplace->surrogates + clb_prior_number(layout, a, 0);
    for (size_t j = layout->width; j <= layout->fixed; j++) {
      effects->wide_precision[clb_effect_of(effects, clb_sparse_column_at(layout, j), a)] =
          clb_prior_precision(&priors[j], parameters[a * layout->stride + j]);
    }
  }
  effects->sigma = clb_residual_scale(layout, parameters);

  /* The coupling matters most where the effects are freest, so it is judged with the prior's
   * precision at a quarter of its value. */
  for (size_t b = 0; b < effects->block_count; b++) effects->blocks[b].rank = 0;
  clb_factor_set_loosened(effects, &effects->factor, clb_effects_hyper(effects), 0.25);
  for (size_t b = 0; b < effects->block_count && isfinite(effects->factor.log_density); b++) {
    CLB_TRY(choose_directions(effects, b, cross + effects->blocks[b].first_effect, work, err));
  }
  clb_effects_set_forces(effects);
  return CLB_OK;
}

clb_status clb_effects_expand(clb_glm_laplace *laplace, clb_error *err) {
  const size_t d = laplace->layout->population, n = laplace->layout->group_level;
  double *cross = clb_allocate((2 * n + d + 1) * d, sizeof(double));
  if (cross == NULL) return clb_no_memory(err, "the group effects");
  const clb_status status = expand(laplace, cross, cross + n * d, err);
  clb_free(cross);
  return status;
}

void clb_effects_set_forces(clb_effects *effects) {
  const clb_glm_laplace *laplace = effects->laplace;
  const size_t d = effects->layout->population;
  effects->squares = clb_glm_residual_squares(laplace);
  clb_copy(d, laplace->point.gradient, effects->population_force);
  clb_upper_transposed_solve(d, laplace->precision_cholesky, effects->population_force);
  for (size_t b = 0; b < effects->block_count; b++) {
    clb_effects_block_gradient(effects, b, effects->population_force,
                               laplace->point.parameter_gradient,
                               effects->force + effects->blocks[b].first_effect);
  }
}

void clb_effects_move_block(const clb_effects *effects, size_t block, const double *changes,
                            clb_glm_point *point) {
  const clb_block *own = &effects->blocks[block];
  const size_t n = own->pattern.columns, d = effects->layout->population;
  const size_t *indices = effects->indices + own->first_effect;
  const double *from = effects->laplace->point.parameters;
  for (size_t e = 0; e < n; e++) point->parameters[indices[e]] = from[indices[e]] + changes[e];
  for (size_t k = 0; k < own->rank; k++) {
    const double shift = -clb_dot(n, own->coupling + k * n, changes);
    clb_add_scaled(d, shift, own->directions + k * d, point->x);
  }
}

void clb_effects_block_gradient(const clb_effects *effects, size_t block, const double *population,
                                const double *by_parameter, double *out) {
  const clb_block *own = &effects->blocks[block];
  const size_t n = own->pattern.columns, d = effects->layout->population;
  const size_t *indices = effects->indices + own->first_effect;
  for (size_t e = 0; e < n; e++) out[e] = by_parameter[indices[e]];
  for (size_t k = 0; k < own->rank; k++) {
    clb_add_scaled(n, -clb_dot(d, own->directions + k * d, population), own->coupling + k * n, out);
  }
}

void clb_effects_place_population(const clb_effects *effects, clb_glm_point *point) {
  clb_upper_solve(effects->layout->population, effects->laplace->precision_cholesky, point->x);
  clb_add_scaled(effects->layout->population, 1, effects->laplace->point.x, point->x);
}
