#include "model/regression/reparameterisation.h"

/* The log of a standard deviation that may be zero has a long left tail, which bends wherever two
 * terms compete for the same variance. Adding its mode first removes the tail, and leaves a wall at
 * zero that only rejects. It is done where the prior's density is bounded at that wall. */
static void shift_standard_deviations(const clb_reparameterisation *self, double *hyper) {
  size_t at = self->layout->sigma != NULL;
  for (size_t g = 0; g < self->layout->group_count; g++) {
    const clb_covariance_prior *prior = &self->layout->groups[g].covariance;
    const bool bounded = prior->sd_priors != NULL || (prior->size == 1 && prior->shape >= 1);
    for (size_t k = at; k < at + clb_free_sd_count(prior) && bounded; k++) {
      self->hyper_shift[k] = exp(hyper[k]);
      self->hyper_scale[k] /= 2;
      hyper[k] += log(2);
    }
    at += clb_covariance_dimension(prior);
  }
}

clb_status clb_reparameterise(clb_reparameterisation *self, const clb_glm_laplace *laplace,
                              clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const size_t d = layout->population, dense = d <= 100 ? d : 0;
  double *mode = CLB_TAKE(laplace->arena, double, layout->dimension);
  double *identity = CLB_TAKE(laplace->arena, double, (dense * dense));
  *self = (clb_reparameterisation){.layout = layout,
                                   .laplace = laplace,
                                   .horseshoe = layout->shrunk > 0 ? &laplace->horseshoe : NULL,
                                   .effects = laplace->effects,
                                   .hyper_shift = CLB_TAKE(laplace->arena, double, layout->hyper),
                                   .hyper_scale = CLB_TAKE(laplace->arena, double, layout->hyper),
                                   .approximation = {mode, laplace->precision_cholesky, d, false}};
  if (laplace->arena->failed) return clb_no_memory(err, "the model");
  clb_copy(layout->dimension, laplace->point.x, mode);
  for (size_t k = 0; k < layout->shrunk; k++) {
    self->log_jacobian += log(laplace->horseshoe.slopes[k].inverse_sd);
  }
  CLB_TRY(clb_scaling_create(self, err));
  if (self->effects == NULL && self->scaling == NULL) return CLB_OK;

  /* These two already whiten the population-level parameters. A few are left dense, for warm-up to
   * refine. */
  clb_set_identity(dense, identity);
  clb_clear(d + layout->group_level, mode);
  self->approximation = (clb_laplace){mode, identity, dense, false};
  self->log_jacobian -= clb_upper_log_determinant(d, laplace->precision_cholesky);
  if (self->effects == NULL) return CLB_OK;
  self->approximation.coupled = self->effects->coupled;
  clb_copy(layout->hyper, self->effects->hyper_scale, self->hyper_scale);
  if (layout->total_weight > 0) shift_standard_deviations(self, mode + layout->first_hyper);
  return CLB_OK;
}
