/* The mass matrix, applied as a whitening: the chains move in coordinates z, where the target is
 * about N(0, I) and the mass matrix is I. With theta = location + A z, that is the same as a mass
 * matrix of inv(A A') on theta. Hyperparameters pass through unchanged. */
#ifndef CLB_SAMPLER_METRIC_H
#define CLB_SAMPLER_METRIC_H

#include "base/memory.h"
#include "target/target.h"

/* A = diag(factor, scale) (I + sum_k weight_k direction_k direction_k'): a dense block, a diagonal
 * one, and a low-rank update along Lanczos directions. */
typedef struct {
  size_t dimension;
  size_t moving; /* the coordinates that have a gradient */
  size_t dense_size;
  double *location;
  double *factor; /* dense_size square, upper triangular */
  double *scale;  /* by coordinate; used after the dense ones */
  size_t rank;
  double *directions, *weights; /* moving x rank, orthonormal; and one for each */
} clb_metric;

CLB_MUST_USE clb_status clb_metric_start(clb_metric *metric, const clb_target *target,
                                         clb_arena *arena, clb_error *err);

void clb_metric_to_target(const clb_metric *metric, const double *z, double *theta);
/* Its inverse, for a metric with no low-rank update. */
void clb_metric_from_target(const clb_metric *metric, const double *theta, double *z);
void clb_metric_adjoint(const clb_metric *metric, const double *gradient, double *gradient_z);
double clb_metric_log_determinant(const clb_metric *metric);

/* Puts the origin at z. `work` has `dimension` places. */
void clb_metric_relocate(clb_metric *metric, const double *z, double *work);
/* Makes one unit of the new coordinate j equal to `by` units of the old. */
void clb_metric_rescale(clb_metric *metric, size_t j, double by);
/* Makes `cholesky` times the old dense coordinates the new ones. */
void clb_metric_whiten(clb_metric *metric, const double *cholesky);

#endif
