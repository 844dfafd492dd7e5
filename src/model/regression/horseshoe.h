/* The regularised horseshoe (Piironen and Vehtari, 2017), as a change of variables on a model that
 * was set up with normal priors. Each slope is standardised by its approximate posterior given its
 * own scale. That is the non-centred form for a weak signal and the centred form for a strong one,
 * so neither has a funnel. */
#ifndef CLB_MODEL_REGRESSION_HORSESHOE_H
#define CLB_MODEL_REGRESSION_HORSESHOE_H

#include <stddef.h>

#include "model/prior.h"

typedef struct {
  double df, global_df, global_scale, slab_df, slab_scale;
  bool absolute; /* the global scale is not multiplied by sigma */
} clb_horseshoe_prior;

/* One slope under the surrogate normal prior. */
typedef struct {
  size_t index; /* in the pass's parameter vector */
  clb_prior *surrogate;
  double scale; /* multiplies the slope, and so both the global scale and the slab */
  double mean, inverse_sd;
  double data_precision; /* the likelihood's part of that precision */
} clb_shrunk_slope;

/* From `position` on, its unconstrained parameters are the logs of each local scale, the global
 * scale and the slab's variance. */
typedef struct {
  clb_horseshoe_prior prior;
  size_t count, position;
  clb_shrunk_slope *slopes;
  double global, slab; /* the scales at the expansion point */
} clb_horseshoe;

/* The global scale is in units of `residual_scale`: sigma, or 1. An absolute prior ignores it. */

/* The log prior of the last two unconstrained parameters. It adds to their gradients. */
double clb_horseshoe_shared_density(const clb_horseshoe_prior *prior, const double *logs,
                                    double *by_global, double *by_slab);

/* Turns the surrogate's slopes in `parameters` into the horseshoe's. */
void clb_horseshoe_constrain(const clb_horseshoe *horseshoe, const double *logs,
                             double residual_scale, double *parameters);

/* Returns the log prior with its Jacobians. Turns `gradient` into that for the surrogate's slopes,
 * writes `by_log`, and adds to `*by_residual_scale`. */
double clb_horseshoe_adjoint(const clb_horseshoe *horseshoe, const double *logs,
                             double residual_scale, const double *parameters, double *gradient,
                             double *by_log, double *by_residual_scale);

#endif
