/* What each reduction keeps of the values that it has seen. It follows common.h. */
#ifndef CLB_MATRIX_TALLY_H
#define CLB_MATRIX_TALLY_H

#ifndef __OPENCL_VERSION__
#include "matrix/common.h"
#endif

typedef enum {
  CLB_SUM,        /* the sum, and how many values it has */
  CLB_MEAN,       /* the same */
  CLB_PRODUCT,    /* a fraction and a power of two, so that no partial product overflows */
  CLB_RANGE,      /* the least and the greatest */
  CLB_LOG_SUM_EXP /* the greatest, and the sum of exp(value - greatest) */
} clb_reduction;

typedef struct {
  double first, second;
} clb_tally;

CLB_SHARED clb_tally tally_empty(clb_reduction kind) {
  if (kind == CLB_RANGE) return (clb_tally){CLB_INFINITY, -CLB_INFINITY};
  if (kind == CLB_LOG_SUM_EXP) return (clb_tally){-CLB_INFINITY, 0};
  return (clb_tally){kind == CLB_PRODUCT ? 1 : 0, 0};
}

CLB_SHARED clb_tally tally_scaled(double x, double exponent) {
  if (!isfinite(x)) return (clb_tally){x, 0};
  int more = 0;
  const double fraction = frexp(x, &more);
  return (clb_tally){fraction, exponent + more};
}

CLB_SHARED clb_tally tally_merge(clb_reduction kind, clb_tally a, clb_tally b) {
  if (kind == CLB_PRODUCT) return tally_scaled(a.first * b.first, a.second + b.second);
  if (kind == CLB_RANGE) {
    if (isnan(b.first)) return clb_is_na(a.first) ? a : b; /* NA outranks NaN, as in R */
    return (clb_tally){b.first < a.first ? b.first : a.first,
                       b.second > a.second ? b.second : a.second};
  }
  if (kind == CLB_LOG_SUM_EXP) {
    /* Equal infinities have no difference. */
    const double ratio = exp(a.first == b.first ? 0 : -fabs(a.first - b.first));
    const bool rises = b.first > a.first || isnan(b.first);
    const clb_tally high = rises ? b : a, low = rises ? a : b;
    return (clb_tally){high.first, fma(low.second, ratio, high.second)};
  }
  return (clb_tally){a.first + b.first, a.second + b.second};
}

CLB_SHARED clb_tally tally_add(clb_reduction kind, clb_tally tally, double x) {
  const clb_tally one =
      kind == CLB_PRODUCT ? tally_scaled(x, 0) : (clb_tally){x, kind == CLB_RANGE ? x : 1};
  return tally_merge(kind, tally, one);
}

CLB_SHARED double tally_value(clb_reduction kind, clb_tally tally) {
  if (isnan(tally.first)) return tally.first;
  if (kind == CLB_MEAN) return tally.first / tally.second;
  if (kind == CLB_PRODUCT) return ldexp(tally.first, (int)fmax(fmin(tally.second, 4e3), -4e3));
  return kind == CLB_LOG_SUM_EXP ? tally.first + log(tally.second) : tally.first;
}

#endif
