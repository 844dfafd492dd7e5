/* Priors on single parameters, compiled as both C and OpenCL C. Densities leave out their
 * constants, so truncating one at zero needs no change. */
#ifndef CLB_KERNELS_MATH_PRIOR_H
#define CLB_KERNELS_MATH_PRIOR_H

#ifndef __OPENCL_VERSION__
#include <math.h>
#endif

typedef enum {
  CLB_FLAT,
  CLB_NORMAL,
  CLB_STUDENT_T,
  CLB_LAPLACE,
  CLB_EXPONENTIAL,   /* with mean `scale` */
  CLB_INVERSE_GAMMA, /* with shape `df`, times exp(-x / location) if that is positive */
  CLB_CONSTANT,      /* fixed at `location` */
  CLB_HORSESHOE,     /* a marker: model/regression/horseshoe.h has the density */
  CLB_PRIOR_KINDS
} clb_prior_kind;

typedef struct {
  clb_prior_kind kind;
  double location, scale, df;
} clb_prior;

/* The log density at x, whose derivative is added to `*gradient`. */
static inline __attribute__((unused)) double clb_prior_log_density(const clb_prior *prior, double x,
                                                                   double *gradient) {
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
    case CLB_INVERSE_GAMMA: {
      const double rate = prior->location > 0 ? 1 / prior->location : 0;
      *gradient += (scale / x - df - 1) / x - rate;
      return -(df + 1) * log(x) - scale / x - rate * x;
    }
    default:
      return 0;
  }
}

#endif
