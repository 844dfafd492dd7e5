#include "model/prior.h"

#include <math.h>

double clb_prior_log_density(const clb_prior *prior, double x, double *gradient) {
  const double scale = prior->scale, df = prior->df, t = (x - prior->location) / scale;
  switch (prior->kind) {
    case CLB_NORMAL:
      *gradient -= t / scale;
      return -t * t / 2;
    case CLB_STUDENT_T:
      *gradient -= (df + 1) * t / ((df + t * t) * scale);
      return -(df + 1) / 2 * log1p(t * t / df);
    case CLB_LAPLACE:
      *gradient -= copysign(1 / scale, t);
      return -fabs(t);
    case CLB_EXPONENTIAL:
      *gradient -= 1 / scale;
      return -x / scale;
    case CLB_INVERSE_GAMMA:
      *gradient += (scale / x - df - 1) / x;
      return -(df + 1) * log(x) - scale / x;
    default:
      return 0;
  }
}

double clb_prior_log_scale_density(const clb_prior *prior, double log_x, double *gradient) {
  const double x = exp(log_x);
  double slope = 0;
  const double value = clb_prior_log_density(prior, x, &slope);
  *gradient += x * slope + 1;
  return value + log_x;
}

double clb_prior_curvature(const clb_prior *prior, double x) {
  const double variance = prior->scale * prior->scale, gap = x - prior->location;
  switch (prior->kind) {
    case CLB_NORMAL:
      return 1 / variance;
    case CLB_STUDENT_T:
      return (prior->df + 1) / (prior->df * variance + gap * gap);
    case CLB_LAPLACE:
      return 0.5 / variance;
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
