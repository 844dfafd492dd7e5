/* What the set-up needs to know of a prior on one parameter. */
#ifndef CLB_MODEL_PRIOR_H
#define CLB_MODEL_PRIOR_H

#include "kernels/math/prior.h"
#include "kernels/math/transforms.h"

static inline bool clb_prior_is_positive(const clb_prior *prior) {
  return prior->kind == CLB_EXPONENTIAL || prior->kind == CLB_GAMMA ||
         prior->kind == CLB_INVERSE_GAMMA;
}

/* The log density of a positive parameter as a function of its log, with the Jacobian. */
double clb_prior_log_scale_density(const clb_prior *prior, double log_x, double *gradient);

/* A substitute for minus the second derivative that is never negative. */
double clb_prior_precision(const clb_prior *prior, double x);

/* The prior itself if it is smooth; for the Laplace, the normal of equal variance. */
clb_prior clb_prior_smoothed(const clb_prior *prior);

#endif
