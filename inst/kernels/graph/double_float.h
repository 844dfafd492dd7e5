/* The numbers in which reductions accumulate: a double, or in single precision the unevaluated sum
 * of two floats, which has 48 bits (Dekker, 1971). So counts stay exact, and a sum's error does not
 * grow with its length. It follows math/na.h. */
#ifndef CLB_KERNELS_GRAPH_DOUBLE_FLOAT_H
#define CLB_KERNELS_GRAPH_DOUBLE_FLOAT_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/na.h"
#endif

#ifdef CLB_SINGLE

#pragma OPENCL FP_CONTRACT OFF

typedef struct {
  real high, low;
} clb_double_float;

/* Adding a negative zero changes nothing, so the compiler can leave that out. */
CLB_INLINE clb_double_float double_float_of(real x) { return (clb_double_float){x, -0.0}; }
CLB_INLINE real double_float_rounded(clb_double_float x) { return x.high; }

/* `result` is the rounded result of arithmetic on a and b, and `error` is what it lacks. */
CLB_INLINE clb_double_float double_float_result(clb_double_float a, clb_double_float b, real result,
                                                real error) {
  const real high = result + error;
  if (isfinite(high)) return (clb_double_float){high, error - (high - result)};
  return double_float_of(clb_carry_na(a.high, b.high, result));
}

CLB_INLINE clb_double_float double_float_add(clb_double_float a, clb_double_float b) {
  const real sum = a.high + b.high, taken = sum - a.high;
  return double_float_result(a, b, sum,
                             (a.high - (sum - taken)) + (b.high - taken) + (a.low + b.low));
}

CLB_INLINE clb_double_float double_float_multiply(clb_double_float a, clb_double_float b) {
  const real product = a.high * b.high;
  const real error = fma(a.high, b.high, -product);
  return double_float_result(a, b, product, fma(a.high, b.low, fma(a.low, b.high, error)));
}

CLB_INLINE clb_double_float double_float_multiply_add(clb_double_float a, real factor,
                                                      clb_double_float term) {
  return double_float_add((clb_double_float){a.high * factor, a.low * factor}, term);
}

CLB_INLINE clb_double_float double_float_fraction(clb_double_float x, int *exponent) {
  const real high = frexp(x.high, exponent);
  return (clb_double_float){high, ldexp(x.low, -*exponent)};
}

CLB_INLINE clb_double_float double_float_count(clb_long count) {
  const real high = (real)count;
  return (clb_double_float){high, (real)(long)(count - (clb_long)high)};
}

#else

typedef real clb_double_float;

CLB_INLINE clb_double_float double_float_of(real x) { return x; }
CLB_INLINE real double_float_rounded(clb_double_float x) { return x; }
CLB_INLINE clb_double_float double_float_add(clb_double_float a, clb_double_float b) {
  return a + b;
}
CLB_INLINE clb_double_float double_float_multiply(clb_double_float a, clb_double_float b) {
  return a * b;
}
CLB_INLINE clb_double_float double_float_fraction(clb_double_float x, int *exponent) {
  return frexp(x, exponent);
}
CLB_INLINE clb_double_float double_float_count(clb_long count) { return (clb_double_float)count; }

CLB_INLINE clb_double_float double_float_multiply_add(clb_double_float a, real factor,
                                                      clb_double_float term) {
  return fma(a, factor, term);
}

#endif

#endif
