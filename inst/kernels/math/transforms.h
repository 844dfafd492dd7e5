/* From an unconstrained u to a parameter. It follows special.h. */
#ifndef CLB_KERNELS_MATH_TRANSFORMS_H
#define CLB_KERNELS_MATH_TRANSFORMS_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/special.h"
#endif

typedef struct {
  real value, derivative;
  real log_jacobian, d_log_jacobian; /* log |derivative|, and its derivative */
} clb_constrained;

CLB_INLINE clb_constrained clb_identity_constrain(real u) {
  return (clb_constrained){u, clb_real(1), clb_real(0), clb_real(0)};
}

CLB_INLINE clb_constrained clb_lower_constrain(real u, real lower) {
  const real gap = clb_exp(u);
  return (clb_constrained){lower + gap, gap, u, clb_real(1)};
}

CLB_INLINE clb_constrained clb_upper_constrain(real u, real upper) {
  const real gap = clb_exp(u);
  return (clb_constrained){upper - gap, -gap, u, clb_real(1)};
}

/* Measured from the nearer bound, which keeps the digits of a value close to it. */
CLB_INLINE clb_constrained clb_interval_constrain(real u, real lower, real upper) {
  const clb_logistic share = clb_logistic_at(u);
  const real width = upper - lower;
  return (clb_constrained){
      clb_select(u < 0, lower + width * share.at_x, upper - width * share.at_minus_x),
      width * share.at_x * share.at_minus_x,
      clb_log(width) - clb_abs(u) - 2 * clb_log1p(share.tail), share.at_minus_x - share.at_x};
}

/* lower + log(1 + exp(u)): the step from one ordered value to the next. Stan's step is exp(u). */
CLB_INLINE clb_constrained clb_softplus_constrain(real u, real lower) {
  const clb_logistic share = clb_logistic_at(u);
  const real rest = clb_log1p(share.tail);
  return (clb_constrained){lower + clb_above_zero(u) + rest, share.at_x, clb_below_zero(u) - rest,
                           share.at_minus_x};
}

/* The u whose step is `gap`. */
CLB_INLINE real clb_softplus_free(real gap) {
  return gap + clb_log(-clb_exp_less_one(-gap, clb_exp(-gap)));
}

/* tanh(u). A correlation matrix's Cholesky factor is built from such partial correlations. */
CLB_INLINE clb_constrained clb_correlation_constrain(real u) {
  const real exponent = -2 * clb_abs(u), tail = clb_exp(exponent), share = 1 / (1 + tail);
  const real value = clb_select(u < 0, share, -share) * clb_exp_less_one(exponent, tail);
  return (clb_constrained){value, 4 * tail * share * share,
                           exponent + 2 * (CLB_LOG_TWO - clb_log1p(tail)), -2 * value};
}

/* location + scale sinh(u), under which heavy tails are light. */
CLB_INLINE clb_constrained clb_sinh_constrain(real u, real location, real scale) {
  const real grown = clb_exp(u), derivative = 0.5 * scale * (grown + 1 / grown);
  const real slope = clb_correlation_constrain(u).value;
  return (clb_constrained){location + slope * derivative, derivative, clb_log(derivative), slope};
}

#endif
