/* The covariance of a group term's coefficients, from unconstrained parameters: the logs of the
 * free standard deviations, then the atanh of the partial correlations, column by column. */
#ifndef CLB_MODEL_REGRESSION_COVARIANCE_H
#define CLB_MODEL_REGRESSION_COVARIANCE_H

#include <stddef.h>

#include "model/prior.h"

typedef struct {
  size_t size;
  double regularization;      /* of the LKJ prior on the correlations */
  const clb_prior *sd_priors; /* one for each standard deviation, or NULL for decov */
  double concentration, shape, scale;
} clb_covariance_prior;

typedef struct {
  double *cholesky;       /* upper triangular, with R'R the covariance */
  double *inverse;        /* of `cholesky` */
  double *precision;      /* both triangles */
  double log_determinant; /* of `cholesky` */
} clb_group_covariance;

static inline bool clb_sd_is_free(const clb_covariance_prior *prior, size_t j) {
  return prior->sd_priors == NULL || prior->sd_priors[j].kind != CLB_CONSTANT;
}

size_t clb_free_sd_count(const clb_covariance_prior *prior);
size_t clb_covariance_dimension(const clb_covariance_prior *prior);

/* Fills `out` and returns the log prior of the unconstrained parameters. decov's scale is in units
 * of `residual_scale`. */
double clb_covariance_set(const clb_covariance_prior *prior, const double *unconstrained,
                          double residual_scale, clb_group_covariance *out);

/* The log density of `levels` vectors that stand one after another, less its constant. Their
 * gradient is added to `gradient`. */
double clb_covariance_log_density(const clb_group_covariance *covariance, size_t size,
                                  size_t levels, const double *effects, double *gradient);

/* Writes the lower triangle by column, and returns the place after it. */
double *clb_covariance_write(const clb_covariance_prior *prior, const double *cholesky,
                             double *out);

#endif
