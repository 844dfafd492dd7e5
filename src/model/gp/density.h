/* A Gaussian process's likelihood, with the coefficients of its linear mean integrated out too. */
#ifndef CLB_MODEL_GP_DENSITY_H
#define CLB_MODEL_GP_DENSITY_H

#include "model/gp/gp.h"

typedef struct {
  clb_gp gp;
  /* sides x sides. With w = (-coefficients, 1), the coefficients' log prior is -w'prior w / 2. */
  const double *prior;
  int64_t batch, gradient_batch;
  clb_view gram, mixing, directions, work, derivatives;
  /* For each member, the upper factor of sides' K^-1 sides + prior, with 1 as its last entry. */
  double *choleskys;
  double *host_mixing, *host_derivatives;
} clb_gp_density;

/* Call clb_gp_close() on its `gp`, whatever this returns. */
CLB_MUST_USE clb_status clb_gp_density_open(clb_gp_density *density, clb_placement placement,
                                            const clb_gp_data *data, const double *prior,
                                            int64_t chains, clb_error *err);

/* The log likelihood, up to a constant, of at most `batch` sets of hyperparameters. It is -Inf
 * where K is numerically indefinite. */
CLB_MUST_USE clb_status clb_gp_values(clb_gp_density *density, int64_t count,
                                      const double *hyperparameters, double *values,
                                      clb_error *err);

/* The costly part of clb_gp_values(). After it, clb_gp_scaled_value() gives a member's log
 * likelihood with its magnitude and sigma both times exp(`log_scale`). `work` is sides x sides. */
CLB_MUST_USE clb_status clb_gp_measure(clb_gp_density *density, int64_t count,
                                       const double *hyperparameters, clb_error *err);
double clb_gp_scaled_value(const clb_gp_density *density, int64_t member, double log_scale,
                           double *work);

/* Right after clb_gp_values() of at most `gradient_batch` sets: the derivatives in their logs. */
CLB_MUST_USE clb_status clb_gp_gradients(clb_gp_density *density, int64_t count,
                                         const double *hyperparameters, double *gradients,
                                         clb_error *err);

static inline double *clb_gp_cholesky(const clb_gp_density *density, int64_t member) {
  return density->choleskys + member * density->gp.data.sides * density->gp.data.sides;
}

#endif
