/* The number type `real`, and the operations that the formulas may use on it. In OpenCL C this is a
 * program's first file, and clb_precision_options() gives the build options that make `real` a
 * float or a double. In C it is a double, unless simd/vectors.h has come first and made it a
 * vector. */
#ifndef CLB_KERNELS_MATH_REAL_H
#define CLB_KERNELS_MATH_REAL_H

#ifdef __OPENCL_VERSION__

#define CLB_INLINE static inline __attribute__((always_inline))
typedef uint clb_word;
typedef ulong clb_long;

#ifdef CLB_SINGLE
typedef float real;
typedef float2 real2;
typedef float4 real4;
typedef float8 real8;
typedef float16 real16;
#define CLB_REAL_EPSILON FLT_EPSILON
#define CLB_REAL_MIN FLT_MIN

/* What a device without double precision would refuse must not build on any other either. */
#define double no_double_in_single_precision
#define double2 no_double_in_single_precision
#define double4 no_double_in_single_precision
#define double8 no_double_in_single_precision
#define double16 no_double_in_single_precision
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double2 real2;
typedef double4 real4;
typedef double8 real8;
typedef double16 real16;
#define CLB_REAL_EPSILON DBL_EPSILON
#define CLB_REAL_MIN DBL_MIN
#endif

#else

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef uint32_t clb_word;
typedef uint64_t clb_long;
#ifndef CLB_LANES
#define CLB_INLINE static inline __attribute__((unused))
typedef double real;
#endif

#endif

/* For long formulas with many callers: three widths of vector would each inline every copy. */
#ifndef CLB_LANES
#define CLB_OUT_OF_LINE CLB_INLINE
#endif

/* M_PI and its kind exist only where double precision does. */
#define CLB_PI 3.14159265358979323846
#define CLB_LOG_TWO 0.69314718055994530942
#define CLB_LOG_ROOT_TWO_PI 0.91893853320467274178
#define CLB_NAN (NAN + 0.0) /* of the type of other constants, as vectors need */

#ifdef CLB_SINGLE
typedef clb_word clb_real_bits;
#define CLB_FRACTION_BITS 23
#define CLB_EXPONENT_BIAS 127
#else
typedef clb_long clb_real_bits;
#define CLB_FRACTION_BITS 52
#define CLB_EXPONENT_BIAS 1023
#endif

#ifndef CLB_LANES

typedef int clb_mask;      /* the result of a comparison */
typedef clb_long clb_bits; /* 64 bits for each lane of a `real` */

#define CLB_INFINITY ((real)INFINITY)
#define clb_real(x) ((real)(x))
#define clb_select(mask, yes, no) ((mask) ? (real)(yes) : (real)(no))
#define clb_any(mask) (mask)
#define clb_not(mask) (!(mask))
#define clb_abs fabs
#define clb_floor floor
#define clb_sqrt sqrt
#define clb_log log
#define clb_log1p log1p
#define clb_exp exp

typedef union {
  clb_real_bits bits;
  real value;
} clb_bit_pattern;

CLB_INLINE real clb_from_bits(clb_real_bits bits) {
  return ((clb_bit_pattern){.bits = bits}).value;
}
CLB_INLINE clb_real_bits clb_to_bits(real x) { return ((clb_bit_pattern){.value = x}).bits; }

#endif

#endif
