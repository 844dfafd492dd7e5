/* Samples a Gaussian process's posterior. */
#ifndef CLB_MODEL_GP_FIT_H
#define CLB_MODEL_GP_FIT_H

#include "model/gp/density.h"
#include "model/prior.h"
#include "sampler/sampler.h"

typedef struct {
  clb_gp_data data;
  const double *mean_prior; /* as clb_gp_density's `prior` */
  const clb_prior *priors;  /* one for each hyperparameter */
  /* Sets of hyperparameters that span the search for the modes. The first has the data's spread as
   * its magnitude, and the last is typical of the priors. */
  const double *starts;
  size_t start_count;
} clb_gp_model;

/* A draw's outputs are the hyperparameters, then the coefficients of the mean. These are NaN where
 * clb_gp_complete() has to draw them. */
CLB_MUST_USE clb_status clb_gp_fit(const clb_gp_model *model, clb_placement placement,
                                   const clb_control *control, clb_result *result, clb_error *err);

typedef struct {
  size_t count;
  uint64_t seed;
  bool constant; /* are all hyperparameters so? Otherwise equal ones get equal coefficients. */
  const double *hyperparameters; /* a column for each draw */
  double *coefficients;          /* sides x count; the last row is scratch */
} clb_gp_draws;

/* Draws the coefficients for some draws of the hyperparameters. */
CLB_MUST_USE clb_status clb_gp_complete(const clb_gp_model *model, clb_placement placement,
                                        const clb_gp_draws *draws, clb_error *err);

#endif
