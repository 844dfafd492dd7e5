/* The regularised horseshoe (Piironen and Vehtari, 2017), as a change of variables on a model that
 * was set up with normal priors. Each slope is standardised by its approximate posterior given its
 * own scale. That is the non-centred form for a weak signal and the centred form for a strong one,
 * so neither has a funnel. */
#ifndef CLB_MODEL_REGRESSION_HORSESHOE_H
#define CLB_MODEL_REGRESSION_HORSESHOE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  double df, global_df, global_scale, slab_df, slab_scale;
  bool absolute; /* the global scale is not multiplied by sigma */
} clb_horseshoe_prior;

/* One slope under the stand-in normal prior. */
typedef struct {
  size_t slot;  /* in the pass's parameter vector */
  double scale; /* multiplies the slope, and so both the global scale and the slab */
  double mean, root_precision;
  double data_precision; /* the likelihood's part of that precision */
} clb_shrunk_slope;

/* Its coordinates are the logs of each local scale, the global scale and the slab's variance. */
typedef struct {
  clb_horseshoe_prior prior;
  size_t count;
  clb_shrunk_slope *slopes;
} clb_horseshoe;

/* The global scale is in units of `unit`: sigma, or 1. An absolute prior ignores it. */

/* The log prior of the last two coordinates. It adds to their gradients. */
double clb_horseshoe_shared_density(const clb_horseshoe_prior *prior, const double *coordinates,
                                    double *by_global, double *by_slab);

/* Turns the stand-in's slopes in `parameters` into the horseshoe's. */
void clb_horseshoe_forward(const clb_horseshoe *horseshoe, const double *coordinates, double unit,
                           double *parameters);

/* Returns the log prior with its Jacobians. Turns `gradient` into that for the stand-in's slopes,
 * writes `coordinate_gradient`, and adds to `*unit_gradient`. */
double clb_horseshoe_pull_back(const clb_horseshoe *horseshoe, const double *coordinates,
                               double unit, const double *parameters, double *gradient,
                               double *coordinate_gradient, double *unit_gradient);

#endif
