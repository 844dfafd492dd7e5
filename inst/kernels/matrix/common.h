/* What lets the headers of this folder compile both as C and as OpenCL C. */
#ifndef CLB_MATRIX_COMMON_H
#define CLB_MATRIX_COMMON_H

#ifdef __OPENCL_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define CLB_SHARED static inline __attribute__((always_inline))
typedef uint clb_word;
typedef ulong clb_long;
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#define CLB_SHARED static inline __attribute__((unused))
typedef uint32_t clb_word;
typedef uint64_t clb_long;
#endif

#define CLB_INFINITY ((double)INFINITY)
#define CLB_HALF_TURN 3.14159265358979323846

typedef union {
  clb_long bits;
  double value;
} clb_pattern;

CLB_SHARED double clb_from_bits(clb_long bits) { return ((clb_pattern){.bits = bits}).value; }
CLB_SHARED clb_long clb_to_bits(double x) { return ((clb_pattern){.value = x}).bits; }

/* R's NA is a NaN whose low word is 1954. */
CLB_SHARED double clb_na(void) { return clb_from_bits(0x7FF80000000007A2); }
CLB_SHARED double clb_nan(void) { return clb_from_bits(0x7FF8000000000000); }
CLB_SHARED bool clb_is_na(double x) { return isnan(x) && (clb_word)clb_to_bits(x) == 1954; }

#endif
