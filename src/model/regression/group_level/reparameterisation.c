/* Applies the effects' reparameterisation for each chain, which keeps the factors of its present
 * and its proposed hyperparameters. */
#include <math.h>
#include <string.h>

#include "linalg/small.h"
#include "model/regression/group_level/effects.h"

void clb_effects_move_block(const clb_effects *effects, size_t block, const double *changes,
                            clb_glm_point *point) {
  const clb_block *own = &effects->blocks[block];
  const size_t n = own->pattern.columns, d = effects->model->population;
  const size_t *indices = effects->indices + own->first_effect;
  const double *expansion_point = effects->model->expansion_point.parameters;
  for (size_t e = 0; e < n; e++)
    point->parameters[indices[e]] = expansion_point[indices[e]] + changes[e];
  for (size_t k = 0; k < own->rank; k++) {
    clb_add_scaled(d, -clb_dot(n, own->coupling + k * n, changes), own->directions + k * d,
                   point->x);
  }
}

void clb_effects_block_gradient(const clb_effects *effects, size_t block, const double *population,
                                const double *by_parameter, double *out) {
  const clb_block *own = &effects->blocks[block];
  const size_t n = own->pattern.columns, d = effects->model->population;
  const size_t *indices = effects->indices + own->first_effect;
  for (size_t e = 0; e < n; e++) out[e] = by_parameter[indices[e]];
  for (size_t k = 0; k < own->rank; k++) {
    clb_add_scaled(n, -clb_dot(d, own->directions + k * d, population), own->coupling + k * n, out);
  }
}

void clb_effects_place_population(const clb_effects *effects, clb_glm_point *point) {
  const clb_glm *model = effects->model;
  clb_upper_solve(model->population, model->precision_cholesky, point->x);
  clb_add_scaled(model->population, 1, model->expansion_point.x, point->x);
}

static bool holds(const clb_factor *factor, const double *hyper, size_t count) {
  bool same = factor->is_set;
  for (size_t k = 0; k < count; k++) same &= factor->hyper[k] == hyper[k];
  return same;
}

static const clb_factor *factor_for(const clb_effects *effects, size_t chain, const double *hyper) {
  clb_chain_factors *own = &effects->chains[chain];
  const size_t count = effects->model->hyper;
  own->in_use = holds(&own->kept, hyper, count) ? &own->kept : &own->proposed;
  if (!holds(own->in_use, hyper, count)) clb_factor_set(effects, &own->proposed, hyper);
  return own->in_use;
}

void clb_effects_accept(const clb_effects *effects, size_t chain) {
  clb_chain_factors *own = &effects->chains[chain];
  if (own->in_use != &own->proposed) return;
  const clb_factor held = own->kept;
  own->kept = own->proposed;
  own->proposed = held;
  own->in_use = &own->kept;
}

void clb_effects_constrain(const clb_effects *effects, size_t chain, const double *theta,
                           clb_glm_point *point) {
  const clb_glm *model = effects->model;
  const size_t d = model->population;
  const clb_factor *factor = factor_for(effects, chain, theta + model->dimension - model->hyper);
  if (!isfinite(factor->log_density)) return;
  for (size_t j = 0; j < d; j++)
    point->x[j] = effects->population_force[j] + theta[j] / factor->sigma_ratio;
  for (size_t b = 0; b < effects->block_count; b++) {
    const size_t first = effects->blocks[b].first_effect, n = effects->blocks[b].pattern.columns;
    for (size_t e = 0; e < n; e++) factor->work[e] = theta[d + first + e] + factor->mean[first + e];
    clb_factor_apply(effects, factor, b, factor->work);
    clb_effects_move_block(effects, b, factor->work, point);
  }
  clb_effects_place_population(effects, point);
}

void clb_effects_adjoint(const clb_effects *effects, size_t chain, clb_glm_point *point) {
  const clb_glm *model = effects->model;
  const size_t d = model->population;
  const clb_factor *factor = effects->chains[chain].in_use;
  point->value += factor->log_density;
  if (!isfinite(point->value)) return;
  point->value += clb_factor_prior(effects, factor, point->parameters, point->parameter_gradient);
  clb_upper_transposed_solve(d, model->precision_cholesky, point->gradient);
  for (size_t b = 0; b < effects->block_count; b++) {
    double *gradient = point->gradient + d + effects->blocks[b].first_effect;
    clb_effects_block_gradient(effects, b, point->gradient, point->parameter_gradient, gradient);
    clb_factor_apply_transposed(effects, factor, b, gradient);
  }
  clb_scale(d, 1 / factor->sigma_ratio, point->gradient);
}

double *clb_effects_write_covariances(const clb_effects *effects, size_t chain, double *out) {
  const clb_glm *model = effects->model;
  const size_t predictors = model->data->predictors;
  for (size_t k = 0; k < model->spec->term_count * predictors; k++) {
    out = clb_covariance_write(&model->spec->terms[k / predictors].covariance,
                               effects->chains[chain].in_use->covariances[k].cholesky, out);
  }
  return out;
}
