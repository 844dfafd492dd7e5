/* The correlation functions of Gaussian processes, compiled as OpenCL C and for the CPU's vectors.
 * It follows math/real.h or simd/vectors.h. */
#ifndef CLB_KERNELS_LINALG_CORRELATION_H
#define CLB_KERNELS_LINALG_CORRELATION_H

/* `square` is the sum over inputs of (difference / length scale)^2. The derivative of `value` in
 * the log of one length scale is `slope` times that input's term of the sum. */
typedef struct {
  real value, slope;
} clb_correlation;

/* `kind` is a clb_covariance_kind: linalg/algebra.h. */
CLB_INLINE clb_correlation clb_correlate(int kind, real square) {
  const real held = clb_select(square > 1e8, 1e8, square); /* infinity times 0 would be NaN */
  const real distance = kind == 0 ? 0.5 * held : clb_sqrt((kind == 1 ? 3.0 : 5.0) * held);
  const real decay = clb_exp(-distance), linear = (1 + distance) * decay;
  clb_correlation result;
  result.value = kind == 0 ? decay : kind == 1 ? linear : linear + 5.0 / 3 * held * decay;
  result.slope = kind == 0 ? decay : kind == 1 ? 3 * decay : 5.0 / 3 * linear;
  return result;
}

#endif
