/* From the sampler's parameters to the layout's, so that the posterior has no funnel. Coefficients
 * are standardised given the scales that they follow: the horseshoe's, and either the effects'
 * hyperparameters or a dispersion. It is constant once made. */
#ifndef CLB_MODEL_REGRESSION_REPARAMETERISATION_H
#define CLB_MODEL_REGRESSION_REPARAMETERISATION_H

#include "model/regression/group_level/effects.h"
#include "target/target.h"

typedef struct clb_dispersion_scaling clb_dispersion_scaling;

typedef struct {
  const clb_glm_layout *layout;
  const clb_glm_laplace *laplace;
  const clb_horseshoe *horseshoe; /* each of these three may be NULL */
  const clb_effects *effects;
  const clb_dispersion_scaling *scaling;
  double *hyper_shift; /* if positive, the sampler has the log of a standard deviation plus this */
  double *hyper_scale;
  clb_laplace approximation; /* in the sampler's parameters */
  double log_jacobian;       /* the constant that the density leaves out */
} clb_reparameterisation;

CLB_MUST_USE clb_status clb_reparameterise(clb_reparameterisation *self,
                                           const clb_glm_laplace *laplace, clb_error *err);

/* dispersion.c. Where no scaling applies, the first leaves `scaling` NULL. */

CLB_MUST_USE clb_status clb_scaling_create(clb_reparameterisation *self, clb_error *err);
void clb_scaling_constrain(const clb_reparameterisation *self, const double *theta, double *x);
void clb_scaling_adjoint(const clb_reparameterisation *self, const double *theta,
                         clb_glm_point *point);

/* group_level/reparameterisation.c: each is safe for different chains at once. */

/* Those of a chain's present and proposed hyperparameters. */
typedef struct {
  clb_factor kept, proposed;
  const clb_factor *in_use;
} clb_chain_factors;

/* Sets the proposed factor from the sampler's hyperparameters: `whole`, or only its covariances. */
void clb_effects_propose(const clb_reparameterisation *self, clb_chain_factors *factors,
                         const double *hyper, bool whole);
void clb_effects_accept(clb_chain_factors *factors);
void clb_effects_constrain(const clb_reparameterisation *self, clb_chain_factors *factors,
                           const double *theta, clb_glm_point *point);
void clb_effects_adjoint(const clb_effects *effects, const clb_factor *factor,
                         clb_glm_point *point);

#endif
