/* Log densities, with Stan's names and parameters. Parameters must be valid, and y in the support.
 * It follows special.h.
 *
 * clb_NAME_lpdf(y, ..., wanted, d) sets d[i] to the derivative by argument i, where `wanted` has
 * CLB_BY(i). The value is complete, unless `wanted` is CLB_BY(0) or 0: then, as under Stan's `~`,
 * it leaves out the terms that are free of y. A constant `wanted` costs nothing. */
#ifndef CLB_KERNELS_MATH_DISTRIBUTIONS_H
#define CLB_KERNELS_MATH_DISTRIBUTIONS_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/special.h"
#endif

enum { CLB_MOST_ARGUMENTS = 4 };
#define CLB_BY(argument) (1U << (argument))
#define CLB_COMPLETE CLB_BY(CLB_MOST_ARGUMENTS) /* the whole value, whatever else is wanted */

/* A log density is the sum of a kernel and a constant, which a loop over y can hoist. */
typedef struct {
  real value, d_y, d_log_scale, d_log_shape;
} clb_density_part;

CLB_INLINE clb_density_part clb_normal_kernel(real residual, real inverse_sigma) {
  const real z = residual * inverse_sigma, square = z * z;
  return (clb_density_part){-0.5 * square, -(z * inverse_sigma), square, clb_real(0)};
}

CLB_INLINE clb_density_part clb_normal_constant(real inverse_sigma) {
  const real value = clb_log(inverse_sigma) - CLB_LOG_ROOT_TWO_PI;
  return (clb_density_part){value, clb_real(0), clb_real(-1), clb_real(0)};
}

CLB_INLINE real clb_normal_lpdf(real y, real mu, real sigma, unsigned wanted, real d[]) {
  const clb_density_part part = clb_normal_kernel(y - mu, 1 / sigma);
  if (wanted & CLB_BY(0)) d[0] = part.d_y;
  if (wanted <= CLB_BY(0)) return part.value;
  const clb_density_part fixed = clb_normal_constant(1 / sigma);
  if (wanted & CLB_BY(1)) d[1] = -part.d_y;
  if (wanted & CLB_BY(2)) d[2] = (part.d_log_scale + fixed.d_log_scale) / sigma;
  return part.value + fixed.value;
}

CLB_INLINE clb_density_part clb_student_t_kernel(real residual, real nu, real inverse_sigma) {
  const real z = residual * inverse_sigma, ratio = z * z * (1 / nu), rest = 1 / (1 + ratio);
  real logged = clb_log1p(ratio), share = ratio * rest, pull = z * rest * (1 + 1 / nu);
  const clb_mask far = ratio > 1e30; /* it may have overflowed */
  if (clb_any(far)) {
    logged = clb_select(far, 2 * clb_log(clb_abs(z)) - clb_log(nu), logged);
    share = clb_select(far, 1.0, share);
    pull = clb_select(far, (nu + 1) / z, pull);
  }
  /* The gap is logged - share, which would cancel for a large nu. */
  const real d_log_nu = 0.5 * (share - nu * clb_exp_gap(-logged, rest));
  return (clb_density_part){-0.5 * (nu + 1) * logged, -pull * inverse_sigma, (nu + 1) * share,
                            d_log_nu};
}

/* The normal's, plus a part that vanishes like -1 / (4 nu); from 1000 on, that is its series. */
CLB_INLINE clb_density_part clb_student_t_constant(real nu, real inverse_sigma) {
  const real low = 0.5 * nu, high = low + 0.5, r = 1 / nu, base = low * clb_log1p(r) - 0.5;
  const real value = base + (clb_stirling_error(high) - clb_stirling_error(low));
  const real d_log_nu = base + low * (clb_digamma_error(high) - clb_digamma_error(low));
  clb_density_part part = clb_normal_constant(inverse_sigma);
  part.value += clb_select(nu < 1000, value, (r * r * (1.0 / 24) - 0.25) * r);
  part.d_log_shape = clb_select(nu < 1000, d_log_nu, (0.25 - 0.125 * r * r) * r);
  return part;
}

CLB_INLINE real clb_student_t_lpdf(real y, real nu, real mu, real sigma, unsigned wanted,
                                   real d[]) {
  const clb_density_part part = clb_student_t_kernel(y - mu, nu, 1 / sigma);
  if (wanted & CLB_BY(0)) d[0] = part.d_y;
  if (wanted <= CLB_BY(0)) return part.value;
  const clb_density_part fixed = clb_student_t_constant(nu, 1 / sigma);
  if (wanted & CLB_BY(1)) d[1] = (part.d_log_shape + fixed.d_log_shape) / nu;
  if (wanted & CLB_BY(2)) d[2] = -part.d_y;
  if (wanted & CLB_BY(3)) d[3] = (part.d_log_scale + fixed.d_log_scale) / sigma;
  return part.value + fixed.value;
}

CLB_INLINE real clb_double_exponential_lpdf(real y, real mu, real sigma, unsigned wanted,
                                            real d[]) {
  const real d_y = clb_select(y < mu, 1.0, -1.0) / sigma, value = (y - mu) * d_y;
  if (wanted & CLB_BY(0)) d[0] = d_y;
  if (wanted <= CLB_BY(0)) return value;
  if (wanted & CLB_BY(1)) d[1] = -d_y;
  if (wanted & CLB_BY(2)) d[2] = -(value + 1) / sigma;
  return value - clb_log(2 * sigma);
}

CLB_INLINE real clb_exponential_lpdf(real y, real beta, unsigned wanted, real d[]) {
  if (wanted & CLB_BY(0)) d[0] = -beta;
  if (wanted <= CLB_BY(0)) return -beta * y;
  if (wanted & CLB_BY(1)) d[1] = 1 / beta - y;
  return clb_log(beta) - beta * y;
}

/* alpha log(alpha) - alpha - lgamma(alpha): the gamma's constant when y is measured by its mean. */
CLB_INLINE clb_density_part clb_gamma_constant(real alpha) {
  const real value = 0.5 * clb_log(alpha) - CLB_LOG_ROOT_TWO_PI - clb_stirling_error(alpha);
  return (clb_density_part){value, clb_real(0), clb_real(0), -alpha * clb_digamma_error(alpha)};
}

CLB_INLINE real clb_gamma_lpdf(real y, real alpha, real beta, unsigned wanted, real d[]) {
  if (wanted & CLB_BY(0)) d[0] = (alpha - 1) / y - beta;
  if (wanted <= CLB_BY(0)) return (alpha - 1) * clb_log(y) - beta * y;
  const clb_density_part fixed = clb_gamma_constant(alpha);
  const real ratio = y * beta / alpha, log_ratio = clb_log(ratio);
  if (wanted & CLB_BY(1)) d[1] = log_ratio + fixed.d_log_shape / alpha;
  if (wanted & CLB_BY(2)) d[2] = alpha / beta - y;
  return fixed.value - alpha * clb_exp_gap(log_ratio, ratio) - clb_log(y);
}

CLB_INLINE real clb_inv_gamma_lpdf(real y, real alpha, real beta, unsigned wanted, real d[]) {
  const real value = clb_gamma_lpdf(1 / y, alpha, beta, wanted, d) - 2 * clb_log(y);
  if (wanted & CLB_BY(0)) d[0] = (beta / y - alpha - 1) / y;
  return value;
}

#endif
