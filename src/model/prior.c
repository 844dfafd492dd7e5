#include "model/prior.h"

double clb_prior_log_scale_density(const clb_prior *prior, double log_x, double *gradient) {
  const clb_constrained x = clb_lower_constrain(log_x, 0);
  double derivative = 0;
  const double value = clb_prior_log_density(prior, x.value, &derivative);
  *gradient += x.derivative * derivative + x.d_log_jacobian;
  return value + x.log_jacobian;
}

double clb_prior_precision(const clb_prior *prior, double x) {
  const double variance = prior->scale * prior->scale, gap = x - prior->location;
  switch (prior->kind) {
    case CLB_NORMAL:
      return 1 / variance;
    case CLB_STUDENT_T:
      return (prior->df + 1) / (prior->df * variance + gap * gap);
    case CLB_LAPLACE:
      return 0.5 / variance;
    case CLB_GAMMA:
      return fmax(prior->df - 1, 0) / (x * x);
    case CLB_INVERSE_GAMMA:
      return fmax(2 * prior->scale / x - prior->df - 1, 0) / (x * x);
    default:
      return 0;
  }
}

clb_prior clb_prior_smoothed(const clb_prior *prior) {
  if (prior->kind != CLB_LAPLACE) return *prior;
  return (clb_prior){CLB_NORMAL, prior->location, sqrt(2) * prior->scale, 0};
}
