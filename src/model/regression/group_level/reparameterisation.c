/* From parameters that are about N(0, I), whatever the hyperparameters, to the population-level and
 * group-level ones. */
#include "model/regression/reparameterisation.h"

void clb_effects_propose(const clb_reparameterisation *self, clb_chain_factors *factors,
                         const double *hyper, bool whole) {
  clb_factor *factor = &factors->proposed;
  double *unshifted = factor->hyper, log_jacobian = 0;
  for (size_t k = 0; k < self->layout->hyper; k++) {
    const double shift = self->hyper_shift[k];
    unshifted[k] = shift > 0 ? log(exp(hyper[k]) - shift) : hyper[k];
    log_jacobian += hyper[k] - unshifted[k];
  }
  (whole ? clb_factor_set : clb_factor_set_covariances)(self->effects, factor, unshifted);
  factor->log_density += log_jacobian;
  clb_copy(self->layout->hyper, hyper, factor->hyper);
  factor->is_whole = whole;
  factors->in_use = factor;
}

void clb_effects_accept(clb_chain_factors *factors) {
  if (factors->in_use != &factors->proposed) return;
  const clb_factor held = factors->kept;
  factors->kept = factors->proposed;
  factors->proposed = held;
  factors->in_use = &factors->kept;
}

static bool holds(const clb_factor *factor, const double *hyper, size_t count) {
  bool same = factor->is_whole;
  for (size_t k = 0; k < count; k++) same &= factor->hyper[k] == hyper[k];
  return same;
}

void clb_effects_constrain(const clb_reparameterisation *self, clb_chain_factors *factors,
                           const double *theta, clb_glm_point *point) {
  const clb_effects *effects = self->effects;
  const size_t d = self->layout->population, count = self->layout->hyper;
  const double *hyper = theta + self->layout->first_hyper;
  factors->in_use = holds(&factors->kept, hyper, count) ? &factors->kept : &factors->proposed;
  if (!holds(factors->in_use, hyper, count)) clb_effects_propose(self, factors, hyper, true);
  const clb_factor *factor = factors->in_use;
  if (!isfinite(factor->log_density)) return;
  for (size_t j = 0; j < d; j++)
    point->x[j] = effects->population_force[j] + theta[j] / factor->sigma_ratio;
  for (size_t b = 0; b < effects->block_count; b++) {
    const size_t first = effects->blocks[b].first_effect, n = effects->blocks[b].pattern.columns;
    for (size_t e = 0; e < n; e++) factor->work[e] = theta[d + first + e] + factor->mean[first + e];
    clb_factor_apply(effects, factor, b, false, factor->work);
    clb_effects_move_block(effects, b, factor->work, point);
  }
  clb_effects_place_population(effects, point);
}

void clb_effects_adjoint(const clb_effects *effects, const clb_factor *factor,
                         clb_glm_point *point) {
  const size_t d = effects->layout->population;
  point->value += factor->log_density;
  if (!isfinite(point->value)) return;
  point->value += clb_factor_prior(effects, factor, point->parameters, point->parameter_gradient);
  clb_upper_transposed_solve(d, effects->laplace->precision_cholesky, point->gradient);
  for (size_t b = 0; b < effects->block_count; b++) {
    double *gradient = point->gradient + d + effects->blocks[b].first_effect;
    clb_effects_block_gradient(effects, b, point->gradient, point->parameter_gradient, gradient);
    clb_factor_apply(effects, factor, b, true, gradient);
  }
  clb_scale(d, 1 / factor->sigma_ratio, point->gradient);
}
