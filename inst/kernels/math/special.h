/* Elementary and special functions that keep their digits. It follows real.h. */
#ifndef CLB_KERNELS_MATH_SPECIAL_H
#define CLB_KERNELS_MATH_SPECIAL_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/real.h"
#endif

/* A count of zero gives zero even if x is not finite. */
CLB_INLINE real clb_times(real count, real x) { return clb_select(count == 0, 0.0, count * x); }

/* Each passes a NaN in x on. */
CLB_INLINE real clb_at_most(real x, real limit) { return clb_select(x > limit, limit, x); }
CLB_INLINE real clb_at_least(real x, real limit) { return clb_select(x < limit, limit, x); }
CLB_INLINE real clb_below_zero(real x) { return clb_at_most(x, clb_real(0)); }
CLB_INLINE real clb_above_zero(real x) { return clb_at_least(x, clb_real(0)); }

/* (exp(x) - 1 - x) / x^2 for |x| < CLB_EXP_RANGE: a polynomial through Chebyshev's nodes. */
#define CLB_EXP_RANGE 0.3465
CLB_INLINE real clb_exp_remainder(real x) {
  const real square = x * x;
  real even = 2.7620088445409746e-07 * square + 2.4801521295954376e-05;
  real odd = 2.510038549551032e-08 * square + 2.7557268459997064e-06;
  even = even * square + 0.0013888888917213717;
  odd = odd * square + 0.00019841269863053618;
  even = even * square + 0.04166666666662413;
  odd = odd * square + 0.008333333333330062;
  even = even * square + 0.5000000000000001;
  odd = odd * square + 0.16666666666666669;
  return odd * x + even;
}

#ifdef CLB_STRAIGHT_EXP
#undef clb_exp
/* For doubles on a GPU. A driver's exp() branches for large arguments, so the several of one row
 * wait for each other. This one does not, and is right to about one unit in the last place. */
CLB_INLINE real clb_exp(real x) {
  const ulong bits = as_ulong(x), limit = 0x4088000000000000UL; /* 768 */
  const uint size = (uint)(bits >> 32) & 0x7fffffff;
  const bool far = size - 0x40880000 <= 0x7ff00000 - 0x40880000; /* up to Inf, and not NaN */
  const real held = as_double(far ? (bits & 0x80000000ffffffffUL) | limit : bits);
  const real shifted = held * 1.4426950408889634 + 0x1.8p52, whole = shifted - 0x1.8p52;
  const real rest = (held - whole * 0x1.62e42feep-1) - whole * 0x1.a39ef35793c76p-33;
  /* 2^whole in two factors, neither of which overflows or vanishes. */
  const uint power = (uint)as_ulong(shifted) + 2046;
  const real first = as_double((ulong)(power / 2 << 20) << 32);
  const real second = as_double((ulong)((power - power / 2) << 20) << 32);
  return ((rest * rest * clb_exp_remainder(rest) + rest) * first + first) * second;
}
#endif

/* exp(x) - 1 - x without cancellation, given grown = exp(x). */
CLB_INLINE real clb_exp_gap(real x, real grown) {
  return clb_select(clb_abs(x) < CLB_EXP_RANGE, x * x * clb_exp_remainder(x), grown - 1 - x);
}

/* exp(x) - 1 without cancellation, given grown = exp(x). */
CLB_INLINE real clb_exp_less_one(real x, real grown) {
  return clb_select(clb_abs(x) < CLB_EXP_RANGE, x * x * clb_exp_remainder(x) + x, grown - 1);
}

/* The logistic function at x and at -x. Both go through exp(-|x|), which cannot overflow. */
typedef struct {
  real tail, at_x, at_minus_x;
} clb_logistic;

CLB_INLINE clb_logistic clb_logistic_at(real x) {
  const real tail = clb_exp(-clb_abs(x)), large = 1 / (1 + tail), small = tail * large;
  const clb_logistic result = {tail, clb_select(x < 0, small, large),
                               clb_select(x < 0, large, small)};
  return result;
}

/* The series below are exact to rounding from here on; smaller arguments are shifted up by it. */
#define CLB_SERIES_FROM 10

/* lgamma(x) less Stirling's (x - 1/2) log(x) - x + log(2 pi) / 2. Densities written with it have
 * no large terms that cancel (Loader 2000, "Fast and accurate computation of binomial
 * probabilities"). */
CLB_OUT_OF_LINE real clb_stirling_error(real x) {
  const clb_mask small = x < CLB_SERIES_FROM;
  const real far = clb_select(small, x + CLB_SERIES_FROM, x), r = 1 / far, s = r * r;
  real sum = (1.0 / 156) * s - 691.0 / 360360;
  sum = (((sum * s + 1.0 / 1188) * s - 1.0 / 1680) * s + 1.0 / 1260) * s - 1.0 / 360;
  sum = (sum * s + 1.0 / 12) * r;
  if (!clb_any(small)) return sum;
  const real ends = x * (x + 10), fifth = x + 5; /* (x + i) (x + 10 - i) = ends + i (10 - i) */
  const real rising = (ends + 9) * (ends + 16) * (ends + 21) * (ends + 24) * fifth;
  const real fourth = s * s;
  const real shift = (x + 0.5) * clb_log(x * r) + clb_log(rising * fourth * fourth * r);
  return clb_select(small, sum - shift - CLB_SERIES_FROM, sum);
}

/* digamma(x) - log(x). */
CLB_OUT_OF_LINE real clb_digamma_error(real x) {
  const clb_mask small = x < CLB_SERIES_FROM;
  const real far = clb_select(small, x + CLB_SERIES_FROM, x), r = 1 / far, s = r * r;
  real sum = (1.0 / 12) * s - 691.0 / 32760;
  sum = (((sum * s + 1.0 / 132) * s - 1.0 / 240) * s + 1.0 / 252) * s - 1.0 / 120;
  sum = -(sum * s + 1.0 / 12) * s - 0.5 * r;
  if (!clb_any(small)) return sum;
  const real ends = x * (x + 9); /* 1 / (x + i) + 1 / (x + 9 - i) has this pairing too */
  const real pairs =
      1 / ends + 1 / (ends + 8) + 1 / (ends + 14) + 1 / (ends + 18) + 1 / (ends + 20);
  return clb_select(small, sum - clb_log(x * r) - (2 * x + 9) * pairs, sum);
}

/* For x > 0. */
CLB_OUT_OF_LINE real clb_trigamma(real x) {
  const clb_mask small = x < CLB_SERIES_FROM;
  const real r = 1 / clb_select(small, x + CLB_SERIES_FROM, x), s = r * r;
  real sum = (((7.0 / 6) * s - 691.0 / 2730) * s + 5.0 / 66) * s - 1.0 / 30;
  sum = ((((sum * s + 1.0 / 42) * s - 1.0 / 30) * s + 1.0 / 6) * s + 0.5 * r + 1) * r;
  if (!clb_any(small)) return sum;
  for (int i = CLB_SERIES_FROM; i-- > 0;) sum += clb_select(small, 1 / ((x + i) * (x + i)), 0.0);
  return sum;
}

/* count log(count) - count - lgamma(count + 1), and 0 at 0. */
CLB_OUT_OF_LINE real clb_count_constant(real count) {
  const real n = clb_select(count == 0, CLB_SERIES_FROM, count);
  return clb_select(count == 0, 0.0,
                    -0.5 * clb_log(n) - CLB_LOG_ROOT_TWO_PI - clb_stirling_error(n));
}

#endif
