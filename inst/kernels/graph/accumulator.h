/* What each reduction keeps of the values that it has seen. It follows wide.h. */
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
} clb_matrix_reduction;

typedef struct {
  clb_wide first, second;
} clb_tally;

CLB_SHARED bool tally_is_sum(clb_matrix_reduction kind) {
  return kind == CLB_SUM || kind == CLB_MEAN;
}

CLB_SHARED clb_tally tally_of(real first, real second) {
  return (clb_tally){wide_of(first), wide_of(second)};
}

CLB_SHARED clb_tally tally_empty(clb_matrix_reduction kind) {
  if (kind == CLB_RANGE) return tally_of(CLB_INFINITY, -CLB_INFINITY);
  if (kind == CLB_LOG_SUM_EXP) return tally_of(-CLB_INFINITY, 0);
  return tally_of(kind == CLB_PRODUCT ? 1 : 0, 0);
}

CLB_SHARED clb_tally tally_scaled(clb_wide x, clb_wide exponent) {
  if (!isfinite(wide_rounded(x))) return (clb_tally){x, wide_of(0)};
  int more = 0;
  const clb_wide fraction = wide_fraction(x, &more);
  return (clb_tally){fraction, wide_add(exponent, wide_of((real)more))};
}

CLB_SHARED clb_tally tally_merge(clb_matrix_reduction kind, clb_tally a, clb_tally b) {
  if (tally_is_sum(kind)) {
    return (clb_tally){wide_add(a.first, b.first), wide_add(a.second, b.second)};
  }
  if (kind == CLB_PRODUCT) {
    return tally_scaled(wide_multiply(a.first, b.first), wide_add(a.second, b.second));
  }
  const real x = wide_rounded(a.first), y = wide_rounded(b.first);
  if (kind == CLB_RANGE) {
    if (isnan(y)) return clb_is_na(x) ? tally_of(x, x) : tally_of(y, y); /* NA outranks NaN */
    const real top = wide_rounded(a.second), other_top = wide_rounded(b.second);
    return tally_of(y < x ? y : x, other_top > top ? other_top : top);
  }
  const real ratio = exp(x == y ? 0 : -fabs(x - y)); /* equal infinities have no difference */
  const bool rises = y > x || isnan(y);
  const clb_tally high = rises ? b : a, low = rises ? a : b;
  return (clb_tally){high.first, wide_multiply_add(low.second, ratio, high.second)};
}

CLB_SHARED clb_tally tally_add(clb_matrix_reduction kind, clb_tally tally, real x) {
  const clb_tally one = kind == CLB_PRODUCT ? tally_scaled(wide_of(x), wide_of(0))
                                            : tally_of(x, kind == CLB_RANGE ? x : 1);
  return tally_merge(kind, tally, one);
}

CLB_SHARED clb_wide tally_value(clb_matrix_reduction kind, clb_tally tally) {
  const real first = wide_rounded(tally.first), second = wide_rounded(tally.second);
  if (isnan(first) || kind == CLB_SUM || kind == CLB_RANGE) return tally.first;
  if (kind == CLB_MEAN) return wide_of(first / second);
  if (kind == CLB_PRODUCT)
    return wide_of(ldexp(first, (int)fmax(fmin(second, (real)4e3), (real)-4e3)));
  return wide_add(tally.first, wide_of(log(second)));
}

#endif
