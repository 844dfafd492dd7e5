/* R's elementwise operations, with its answers in the special cases and its rounding. A program
 * that uses none of them leaves this out. It follows math/na.h and math/special.h. */
#ifndef CLB_KERNELS_GRAPH_R_OPERATIONS_H
#define CLB_KERNELS_GRAPH_R_OPERATIONS_H

#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF /* R rounds after each operation */
#else
#include "kernels/math/na.h"
#include "kernels/math/special.h"
#endif

/* The decimal digits that a `real` tells apart, the most that signif() may be asked for, and the
 * powers of ten of its largest and its smallest number. */
#ifdef CLB_SINGLE
enum { DECIMAL_DIGITS = 7, MOST_DIGITS = 8, LARGEST_POWER = 38, SMALLEST_POWER = -45 };
#else
enum { DECIMAL_DIGITS = 15, MOST_DIGITS = 22, LARGEST_POWER = 308, SMALLEST_POWER = -323 };
#endif

CLB_INLINE bool is_true(real x) { return x < 0 || x > 0; }
CLB_INLINE bool is_whole(real x) { return x == floor(x); }
CLB_INLINE real truth(bool x) { return x ? 1.0 : 0.0; }

CLB_INLINE real r_compare(real a, real b, bool holds) {
  return isnan(a) || isnan(b) ? clb_na() : truth(holds);
}

CLB_INLINE real r_power(real x, real y) {
  if (y == 2) return clb_carry_na(x, x, x * x);
  if (x == 1 || y == 0) return 1;
  if (isnan(x) || isnan(y)) return clb_carry_na(x, y, x + y);
  if (x == 0) return y > 0 ? 0 : CLB_INFINITY;
  if (x < 0 && (isinf(y) || !is_whole(y))) return clb_nan();
  return pow(x, y);
}

/* The result has the sign of y. */
CLB_INLINE real r_modulo(real x, real y) {
  if (y == 0) return clb_nan();
  if (isnan(x) || isnan(y)) return clb_carry_na(x, y, x + y);
  const real rest = fmod(x, y);
  if (rest == 0) return 0;
  if ((rest < 0) == (y < 0)) return rest;
  return rest + y;
}

CLB_INLINE real r_quotient(real x, real y) {
  const real ratio = x / y;
  if (!(fabs(ratio) <= (real)((clb_long)1 << CLB_FRACTION_BITS))) return clb_carry_na(x, y, ratio);
  if (fabs(ratio) < 1) return (x < 0 && y > 0) || (x > 0 && y < 0) ? -1 : 0;
  /* The ratio may have been rounded up to a whole number. */
  return floor(ratio) + floor(fma(-floor(ratio), y, x) / y);
}

/* By squaring, which is exact on every device where the power can be; pow() need not be. */
CLB_INLINE real power_of_ten(int exponent) {
  real power = 1, factor = 10;
  for (int left = exponent < 0 ? -exponent : exponent; left > 0; left >>= 1) {
    if (left & 1) power *= factor;
    factor *= factor;
  }
  return exponent < 0 ? 1 / power : power;
}

/* Of the two neighbours with that many digits, the nearer as a `real`; the even one on a tie. */
CLB_INLINE real r_round(real x, real digits) {
  if (isnan(x) || isnan(digits)) return clb_carry_na(x, digits, x + digits);
  if (digits == 0) return rint(x);
  if (isinf(x) || x == 0 || digits > -SMALLEST_POWER) return x;
  if (digits < -LARGEST_POWER) return 0;
  const int places = (int)floor(digits + 0.5),
            excess = places > LARGEST_POWER ? places - LARGEST_POWER : 0;
  const real size = fabs(x);
  if (places + (logb(size) + 0.5) * 0.30102999566398120 > DECIMAL_DIGITS) return x;
  const real scale = power_of_ten(places - excess), more = power_of_ten(excess);
  const real scaled = scale * size * more;
  const real down = floor(scaled) / scale / more, up = ceil(scaled) / scale / more;
  const bool even = is_whole(floor(scaled) / 2);
  return copysign(size - down < up - size || (size - down == up - size && even) ? down : up, x);
}

CLB_INLINE real r_signif(real x, real digits) {
  if (isnan(x) || isnan(digits)) return clb_carry_na(x, digits, x + digits);
  if (isinf(x) || x == 0 || digits > MOST_DIGITS) return x;
  const int places = (int)fmax(round(digits), (real)1) - 1 - (int)floor(log10(fabs(x)));
  if (places <= 0) {
    const real unit = power_of_ten(-places), nearest = rint(x / unit) * unit;
    return isinf(nearest) ? trunc(x / unit) * unit : nearest;
  }
  const int excess = places > LARGEST_POWER ? places - LARGEST_POWER : 0;
  const real scale = power_of_ten(places - excess), more = power_of_ten(excess);
  return rint(x * scale * more) / scale / more;
}

/* The next three take whole turns off exactly, so that multiples of a half give exact results. */
CLB_INLINE real r_sinpi(real x) {
  const real near = x - 2 * rint(x / 2);
  return sin(CLB_PI * (fabs(near) > 0.5 ? copysign((real)1, near) - near : near));
}

CLB_INLINE real r_cospi(real x) { return r_sinpi(0.5 - fabs(x - 2 * rint(x / 2))); }

CLB_INLINE real r_tanpi(real x) {
  const real near = x - rint(x);
  if (fabs(near) == 0.5) return clb_nan();
  return fabs(near) == 0.25 ? copysign((real)1, near) : tan(CLB_PI * near);
}

CLB_INLINE bool is_pole(real x) { return x <= 0 && is_whole(x); }

/* These two reflect a negative x. */
CLB_INLINE real r_digamma(real x) {
  if (is_pole(x)) return clb_nan();
  const real z = x < 0 ? 1 - x : x, sum = log(z) + clb_digamma_error(z);
  return x < 0 ? sum - CLB_PI * r_cospi(x) / r_sinpi(x) : sum;
}

CLB_INLINE real r_trigamma(real x) {
  if (is_pole(x)) return isinf(x) ? clb_nan() : CLB_INFINITY;
  const real sum = clb_trigamma(x < 0 ? 1 - x : x);
  if (x > 0) return sum;
  const real ratio = CLB_PI / r_sinpi(x);
  return ratio * ratio - sum;
}

CLB_INLINE real r_and(real a, real b) { return a == 0 || b == 0 ? 0 : r_compare(a, b, true); }

CLB_INLINE real r_or(real a, real b) {
  return is_true(a) || is_true(b) ? 1 : r_compare(a, b, false);
}

/* A device's math library need not pass a NaN's payload on, and the payload is what makes an NA. */
#define CLB_KEEP_NA(value) (isnan(a) ? a : (value))

/* X(name in C, name in R, accuracy, value from the operands a, b and c). Back ends may round an
 * INEXACT value differently, and all but a STABLE one can magnify such a difference. */
#define CLB_R_OPERATIONS(X)                                                        \
  X(add, "+", STABLE, clb_carry_na(a, b, a + b))                                   \
  X(subtract, "-", STABLE, clb_carry_na(a, b, a - b))                              \
  X(multiply, "*", STABLE, clb_carry_na(a, b, (a) * (b)))                          \
  X(divide, "/", EXACT, clb_carry_na(a, b, a / b))                                 \
  X(power, "^", INEXACT, r_power(a, b))                                            \
  X(modulo, "%%", EXACT, r_modulo(a, b))                                           \
  X(quotient, "%/%", EXACT, r_quotient(a, b))                                      \
  X(negate, "negate", EXACT, clb_carry_na(a, a, -a))                               \
  X(equal, "==", EXACT, r_compare(a, b, a == b))                                   \
  X(unequal, "!=", EXACT, r_compare(a, b, a != b))                                 \
  X(less, "<", EXACT, r_compare(a, b, a < b))                                      \
  X(greater, ">", EXACT, r_compare(a, b, a > b))                                   \
  X(at_most, "<=", EXACT, r_compare(a, b, a <= b))                                 \
  X(at_least, ">=", EXACT, r_compare(a, b, a >= b))                                \
  X(both, "&", EXACT, r_and(a, b))                                                 \
  X(either, "|", EXACT, r_or(a, b))                                                \
  X(opposite, "!", EXACT, r_compare(a, a, a == 0))                                 \
  X(choose, "ifelse", EXACT, isnan(a) ? clb_na() : (a != 0 ? b : c))               \
  X(replace, "replace", EXACT, is_true(a) ? b : c)                                 \
  X(is_na, "is.na", EXACT, truth(isnan(a)))                                        \
  X(is_nan, "is.nan", EXACT, truth(isnan(a) && !clb_is_na(a)))                     \
  X(is_finite, "is.finite", EXACT, truth(isfinite(a)))                             \
  X(is_infinite, "is.infinite", EXACT, truth(isinf(a)))                            \
  X(round, "round", INEXACT, r_round(a, b))                                        \
  X(signif, "signif", INEXACT, r_signif(a, b))                                     \
  X(abs, "abs", INEXACT, CLB_KEEP_NA(fabs(a)))                                     \
  X(sign, "sign", INEXACT, CLB_KEEP_NA(truth(a > 0) - truth(a < 0)))               \
  X(sqrt, "sqrt", INEXACT, CLB_KEEP_NA(sqrt(a)))                                   \
  X(ceiling, "ceiling", INEXACT, CLB_KEEP_NA(ceil(a)))                             \
  X(floor, "floor", INEXACT, CLB_KEEP_NA(floor(a)))                                \
  X(trunc, "trunc", INEXACT, CLB_KEEP_NA(trunc(a)))                                \
  X(exp, "exp", INEXACT, CLB_KEEP_NA(exp(a)))                                      \
  X(expm1, "expm1", INEXACT, CLB_KEEP_NA(expm1(a)))                                \
  X(log, "log", INEXACT, CLB_KEEP_NA(log(a)))                                      \
  X(log2, "log2", INEXACT, CLB_KEEP_NA(log2(a)))                                   \
  X(log10, "log10", INEXACT, CLB_KEEP_NA(log10(a)))                                \
  X(log1p, "log1p", INEXACT, CLB_KEEP_NA(log1p(a)))                                \
  X(cos, "cos", INEXACT, CLB_KEEP_NA(cos(a)))                                      \
  X(sin, "sin", INEXACT, CLB_KEEP_NA(sin(a)))                                      \
  X(tan, "tan", INEXACT, CLB_KEEP_NA(tan(a)))                                      \
  X(cospi, "cospi", INEXACT, CLB_KEEP_NA(r_cospi(a)))                              \
  X(sinpi, "sinpi", INEXACT, CLB_KEEP_NA(r_sinpi(a)))                              \
  X(tanpi, "tanpi", INEXACT, CLB_KEEP_NA(r_tanpi(a)))                              \
  X(acos, "acos", INEXACT, CLB_KEEP_NA(acos(a)))                                   \
  X(asin, "asin", INEXACT, CLB_KEEP_NA(asin(a)))                                   \
  X(atan, "atan", INEXACT, CLB_KEEP_NA(atan(a)))                                   \
  X(cosh, "cosh", INEXACT, CLB_KEEP_NA(cosh(a)))                                   \
  X(sinh, "sinh", INEXACT, CLB_KEEP_NA(sinh(a)))                                   \
  X(tanh, "tanh", INEXACT, CLB_KEEP_NA(tanh(a)))                                   \
  X(acosh, "acosh", INEXACT, CLB_KEEP_NA(acosh(a)))                                \
  X(asinh, "asinh", INEXACT, CLB_KEEP_NA(asinh(a)))                                \
  X(atanh, "atanh", INEXACT, CLB_KEEP_NA(atanh(a)))                                \
  X(gamma, "gamma", INEXACT, CLB_KEEP_NA(is_pole(a) ? clb_nan() : tgamma(a)))      \
  X(lgamma, "lgamma", INEXACT, CLB_KEEP_NA(is_pole(a) ? CLB_INFINITY : lgamma(a))) \
  X(digamma, "digamma", INEXACT, CLB_KEEP_NA(r_digamma(a)))                        \
  X(trigamma, "trigamma", INEXACT, CLB_KEEP_NA(r_trigamma(a)))                     \
  X(logistic, "logistic", INEXACT, CLB_KEEP_NA(1 / (1 + exp(-a))))                 \
  X(log_logistic, "log_logistic", INEXACT, CLB_KEEP_NA(fmin(a, (real)0) - log1p(exp(-fabs(a)))))

#define CLB_DEFINE_OPERATION(name, symbol, accuracy, value) \
  CLB_INLINE real op_##name(real a, real b, real c) {       \
    (void)b;                                                \
    (void)c;                                                \
    return value;                                           \
  }
CLB_R_OPERATIONS(CLB_DEFINE_OPERATION)

#endif
