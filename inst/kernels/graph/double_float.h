/* The numbers in which reductions accumulate: a double, or in single precision the unevaluated sum
 * of two floats, which has 48 bits (Dekker, 1971). So counts stay exact, and a sum's error does not
 * grow with its length. It follows common.h. */
#ifndef CLB_KERNELS_GRAPH_DOUBLE_FLOAT_H
#define CLB_KERNELS_GRAPH_DOUBLE_FLOAT_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/r_numbers.h"
#endif

#ifdef CLB_SINGLE

#pragma OPENCL FP_CONTRACT OFF

typedef struct {
  real high, low;
} clb_wide;

/* Adding a negative zero changes nothing, so the compiler can leave that out. */
CLB_SHARED clb_wide wide_of(real x) { return (clb_wide){x, -0.0}; }
CLB_SHARED real wide_rounded(clb_wide x) { return x.high; }

/* `result` is the rounded result of arithmetic on a and b, and `error` is what it lacks. */
CLB_SHARED clb_wide wide_result(clb_wide a, clb_wide b, real result, real error) {
  const real high = result + error;
  if (isfinite(high)) return (clb_wide){high, error - (high - result)};
  return wide_of(clb_carry_na(a.high, b.high, result));
}

CLB_SHARED clb_wide wide_add(clb_wide a, clb_wide b) {
  const real sum = a.high + b.high, taken = sum - a.high;
  return wide_result(a, b, sum, (a.high - (sum - taken)) + (b.high - taken) + (a.low + b.low));
}

CLB_SHARED clb_wide wide_multiply(clb_wide a, clb_wide b) {
  const real product = a.high * b.high;
  const real error = fma(a.high, b.high, -product);
  return wide_result(a, b, product, fma(a.high, b.low, fma(a.low, b.high, error)));
}

CLB_SHARED clb_wide wide_multiply_add(clb_wide a, real factor, clb_wide term) {
  return wide_add((clb_wide){a.high * factor, a.low * factor}, term);
}

CLB_SHARED clb_wide wide_fraction(clb_wide x, int *exponent) {
  const real high = frexp(x.high, exponent);
  return (clb_wide){high, ldexp(x.low, -*exponent)};
}

CLB_SHARED clb_wide wide_count(clb_long count) {
  const real high = (real)count;
  return (clb_wide){high, (real)(long)(count - (clb_long)high)};
}

#else

typedef real clb_wide;

CLB_SHARED clb_wide wide_of(real x) { return x; }
CLB_SHARED real wide_rounded(clb_wide x) { return x; }
CLB_SHARED clb_wide wide_add(clb_wide a, clb_wide b) { return a + b; }
CLB_SHARED clb_wide wide_multiply(clb_wide a, clb_wide b) { return a * b; }
CLB_SHARED clb_wide wide_fraction(clb_wide x, int *exponent) { return frexp(x, exponent); }
CLB_SHARED clb_wide wide_count(clb_long count) { return (clb_wide)count; }

CLB_SHARED clb_wide wide_multiply_add(clb_wide a, real factor, clb_wide term) {
  return fma(a, factor, term);
}

#endif

#endif
