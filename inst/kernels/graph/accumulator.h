/* What each reduction keeps of the values that it has seen. It follows double_float.h. */
#ifndef CLB_KERNELS_GRAPH_ACCUMULATOR_H
#define CLB_KERNELS_GRAPH_ACCUMULATOR_H

#ifndef __OPENCL_VERSION__
#include "kernels/graph/double_float.h"
#endif

typedef enum {
  CLB_SUM,        /* the sum, and how many values it has */
  CLB_MEAN,       /* the same */
  CLB_PRODUCT,    /* a fraction and a power of two, so that no partial product overflows */
  CLB_RANGE,      /* the least and the greatest */
  CLB_LOG_SUM_EXP /* the greatest, and the sum of exp(value - greatest) */
} clb_reduction_kind;

typedef struct {
  clb_double_float first, second;
} clb_accumulator;

CLB_INLINE bool accumulator_is_sum(clb_reduction_kind kind) {
  return kind == CLB_SUM || kind == CLB_MEAN;
}

CLB_INLINE clb_accumulator accumulator_of(real first, real second) {
  return (clb_accumulator){double_float_of(first), double_float_of(second)};
}

CLB_INLINE clb_accumulator accumulator_empty(clb_reduction_kind kind) {
  if (kind == CLB_RANGE) return accumulator_of(CLB_INFINITY, -CLB_INFINITY);
  if (kind == CLB_LOG_SUM_EXP) return accumulator_of(-CLB_INFINITY, 0);
  return accumulator_of(kind == CLB_PRODUCT ? 1 : 0, 0);
}

CLB_INLINE clb_accumulator accumulator_scaled(clb_double_float x, clb_double_float exponent) {
  if (!isfinite(double_float_rounded(x))) return (clb_accumulator){x, double_float_of(0)};
  int more = 0;
  const clb_double_float fraction = double_float_fraction(x, &more);
  return (clb_accumulator){fraction, double_float_add(exponent, double_float_of((real)more))};
}

CLB_INLINE clb_accumulator accumulator_merge(clb_reduction_kind kind, clb_accumulator a,
                                             clb_accumulator b) {
  if (accumulator_is_sum(kind)) {
    return (clb_accumulator){double_float_add(a.first, b.first),
                             double_float_add(a.second, b.second)};
  }
  if (kind == CLB_PRODUCT) {
    return accumulator_scaled(double_float_multiply(a.first, b.first),
                              double_float_add(a.second, b.second));
  }
  const real x = double_float_rounded(a.first), y = double_float_rounded(b.first);
  if (kind == CLB_RANGE) {
    if (isnan(y))
      return clb_is_na(x) ? accumulator_of(x, x) : accumulator_of(y, y); /* NA outranks NaN */
    const real top = double_float_rounded(a.second), other_top = double_float_rounded(b.second);
    return accumulator_of(y < x ? y : x, other_top > top ? other_top : top);
  }
  const real ratio = exp(x == y ? 0 : -fabs(x - y)); /* equal infinities have no difference */
  const bool rises = y > x || isnan(y);
  const clb_accumulator high = rises ? b : a, low = rises ? a : b;
  return (clb_accumulator){high.first, double_float_multiply_add(low.second, ratio, high.second)};
}

CLB_INLINE clb_accumulator accumulator_add(clb_reduction_kind kind, clb_accumulator total, real x) {
  const clb_accumulator one = kind == CLB_PRODUCT
                                  ? accumulator_scaled(double_float_of(x), double_float_of(0))
                                  : accumulator_of(x, kind == CLB_RANGE ? x : 1);
  return accumulator_merge(kind, total, one);
}

CLB_INLINE clb_double_float accumulator_value(clb_reduction_kind kind, clb_accumulator total) {
  const real first = double_float_rounded(total.first), second = double_float_rounded(total.second);
  if (isnan(first) || kind == CLB_SUM || kind == CLB_RANGE) return total.first;
  if (kind == CLB_MEAN) return double_float_of(first / second);
  if (kind == CLB_PRODUCT)
    return double_float_of(ldexp(first, (int)fmax(fmin(second, (real)4e3), (real)-4e3)));
  return double_float_add(total.first, double_float_of(log(second)));
}

#endif
