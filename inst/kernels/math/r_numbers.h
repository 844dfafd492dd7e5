/* What lets the headers of this folder compile as C, in double precision, and as OpenCL C in either
 * precision. There it follows math/real.h. */
#ifndef CLB_KERNELS_MATH_R_NUMBERS_H
#define CLB_KERNELS_MATH_R_NUMBERS_H

#ifdef __OPENCL_VERSION__
#define CLB_SHARED static inline __attribute__((always_inline))
typedef uint clb_word;
typedef ulong clb_long;
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#define CLB_SHARED static inline __attribute__((unused))
typedef double real;
typedef uint32_t clb_word;
typedef uint64_t clb_long;
#endif

#define CLB_INFINITY ((real)INFINITY)
#define CLB_HALF_TURN 3.14159265358979323846

/* R's NA is a NaN whose low word is 1954. A float has that number in the bits that it has. */
#define CLB_SINGLE_NAN 0x7FC00000U
#define CLB_NA_MARK 1954U

#ifdef CLB_SINGLE
typedef clb_word clb_real_bits;
#define CLB_FRACTION_BITS 23
#define CLB_EXPONENT_BIAS 127
#define CLB_NAN_BITS CLB_SINGLE_NAN
#define CLB_MARK_BITS 0x3FFFFFU
#else
typedef clb_long clb_real_bits;
#define CLB_FRACTION_BITS 52
#define CLB_EXPONENT_BIAS 1023
#define CLB_NAN_BITS 0x7FF8000000000000U
#define CLB_MARK_BITS 0xFFFFFFFFU
#endif

typedef union {
  clb_real_bits bits;
  real value;
} clb_bit_pattern;

CLB_SHARED real clb_from_bits(clb_real_bits bits) {
  return ((clb_bit_pattern){.bits = bits}).value;
}
CLB_SHARED clb_real_bits clb_to_bits(real x) { return ((clb_bit_pattern){.value = x}).bits; }

CLB_SHARED real clb_na(void) { return clb_from_bits(CLB_NAN_BITS | CLB_NA_MARK); }
CLB_SHARED real clb_nan(void) { return clb_from_bits(CLB_NAN_BITS); }

CLB_SHARED bool clb_is_na(real x) {
  return isnan(x) && (clb_to_bits(x) & CLB_MARK_BITS) == CLB_NA_MARK;
}

/* `result` is that of arithmetic on a and b. GPUs pass a NaN's payload on for doubles only. */
CLB_SHARED real clb_carry_na(real a, real b, real result) {
#ifdef CLB_SINGLE
  return isnan(a) ? a : isnan(b) ? b : result;
#else
  (void)a;
  (void)b;
  return result;
#endif
}

#endif
