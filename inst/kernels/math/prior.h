/* Priors on single parameters. It follows distributions.h. */
#ifndef CLB_KERNELS_MATH_PRIOR_H
#define CLB_KERNELS_MATH_PRIOR_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/distributions.h"
#endif

/* X(kind, name in R's tables, log density from y, wanted, d and the members of a clb_prior) */
#define CLB_DISTRIBUTIONS(X)                                                            \
  X(CLB_NORMAL, "normal", clb_normal_lpdf(y, location, scale, wanted, d))               \
  X(CLB_STUDENT_T, "t", clb_student_t_lpdf(y, df, location, scale, wanted, d))          \
  X(CLB_LAPLACE, "laplace", clb_double_exponential_lpdf(y, location, scale, wanted, d)) \
  X(CLB_EXPONENTIAL, "exponential", clb_exponential_lpdf(y, 1 / scale, wanted, d))      \
  X(CLB_GAMMA, "gamma", clb_gamma_lpdf(y, df, 1 / scale, wanted, d))                    \
  X(CLB_INVERSE_GAMMA, "inv_gamma", clb_inv_gamma_lpdf(y, df, scale, wanted, d))

#define CLB_AS_KIND(kind, name, density) kind,
typedef enum {
  CLB_FLAT,
  CLB_DISTRIBUTIONS(CLB_AS_KIND) CLB_CONSTANT, /* fixed at `location` */
  CLB_HORSESHOE, /* a marker: model/regression/horseshoe.h has the density */
  CLB_PRIOR_KINDS
} clb_prior_kind;

typedef struct {
  clb_prior_kind kind;
  real location, scale, df;
} clb_prior;

/* As the distribution's own function; 0, with `d` untouched, for the other kinds. */
static inline __attribute__((always_inline)) real clb_prior_lpdf(const clb_prior *prior, real y,
                                                                 unsigned wanted, real d[]) {
  const real location = prior->location, scale = prior->scale, df = prior->df;
#define CLB_AS_CASE(own, name, density) \
  if (prior->kind == (own)) return density;
  CLB_DISTRIBUTIONS(CLB_AS_CASE)
  return 0;
}

/* The log density at y, whose derivative is added to `*gradient`. It has no constant, so truncation
 * needs no change; and it must gain none, since saved chains are checked against their log density.
 * An inverse gamma with a positive `location` is multiplied by exp(-y / location). */
CLB_INLINE real clb_prior_log_density(const clb_prior *prior, real y, real *gradient) {
  const real rate =
      prior->kind == CLB_INVERSE_GAMMA && prior->location > 0 ? 1 / prior->location : 0;
  real d[CLB_MOST_ARGUMENTS] = {0};
  const real value = clb_prior_lpdf(prior, y, CLB_BY(0), d);
  *gradient += d[0] - rate;
  return value - clb_times(rate, y);
}

#endif
