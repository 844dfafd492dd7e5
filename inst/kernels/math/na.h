/* R's NA, in either precision. It follows real.h, and is not for vectors. */
#ifndef CLB_KERNELS_MATH_NA_H
#define CLB_KERNELS_MATH_NA_H

#ifndef __OPENCL_VERSION__
#include "kernels/math/real.h"
#endif

/* An NA is a NaN whose low word is 1954. A float has that number in the bits that it has. */
#define CLB_SINGLE_NAN 0x7FC00000U
#define CLB_NA_MARK 1954U

#ifdef CLB_SINGLE
#define CLB_NAN_BITS CLB_SINGLE_NAN
#define CLB_MARK_BITS 0x3FFFFFU
#else
#define CLB_NAN_BITS 0x7FF8000000000000U
#define CLB_MARK_BITS 0xFFFFFFFFU
#endif

CLB_INLINE real clb_na(void) { return clb_from_bits(CLB_NAN_BITS | CLB_NA_MARK); }
CLB_INLINE real clb_nan(void) { return clb_from_bits(CLB_NAN_BITS); }

CLB_INLINE bool clb_is_na(real x) {
  return isnan(x) && (clb_to_bits(x) & CLB_MARK_BITS) == CLB_NA_MARK;
}

/* `result` is that of arithmetic on a and b. GPUs pass a NaN's payload on for doubles only. */
CLB_INLINE real clb_carry_na(real a, real b, real result) {
#ifdef CLB_SINGLE
  return isnan(a) ? a : isnan(b) ? b : result;
#else
  (void)a;
  (void)b;
  return result;
#endif
}

#endif
