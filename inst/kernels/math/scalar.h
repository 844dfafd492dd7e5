/* The number type of the formulas, and the operations that they may use on it, for OpenCL C and
 * for plain C. src/simd/vectors.h gives the same names to vector registers. */

#ifdef __OPENCL_VERSION__

#ifndef CLB_REAL_H /* a program in double precision only may leave math/real.h out */
typedef double real;
#endif
typedef ulong clb_word;
#define CLB_INLINE static inline __attribute__((always_inline))
#define clb_bits_as_real as_double

#else

#include <math.h>
#include <stdint.h>
typedef double real;
typedef uint64_t clb_word;
#define CLB_INLINE static inline

#endif

typedef int clb_mask; /* the result of a comparison */
typedef clb_word clb_bits;

#define clb_real(x) ((real)(x))
#define clb_select(mask, yes, no) ((mask) ? (real)(yes) : (real)(no))
#define clb_any(mask) (mask)
#define clb_not(mask) (!(mask))
#define clb_abs fabs
#define clb_floor floor
#define clb_sqrt sqrt
#define clb_log log
#define clb_log1p log1p

#ifndef CLB_STRAIGHT_EXP
#define clb_exp exp
#else
CLB_INLINE real clb_exp_remainder(real x); /* common.h */

/* For doubles on a GPU. A driver's exp() branches for large arguments, so the several of one row
 * wait for each other. This one does not, and is right to about one unit in the last place. */
CLB_INLINE real clb_exp(real x) {
  const ulong bits = as_ulong(x), limit = 0x4088000000000000UL; /* 768 */
  const uint size = (uint)(bits >> 32) & 0x7fffffff;
  const bool far = size - 0x40880000 <= 0x7ff00000 - 0x40880000; /* up to Inf, and not NaN */
  const real held = as_double(far ? (bits & 0x80000000ffffffffUL) | limit : bits);
  const real shifted = held * 1.4426950408889634 + 0x1.8p52, whole = shifted - 0x1.8p52;
  const real rest = (held - whole * 0x1.62e42feep-1) - whole * 0x1.a39ef35793c76p-33;
  /* 2^whole in two factors, neither of which overflows or vanishes. */
  const uint power = (uint)as_ulong(shifted) + 2046;
  const real first = as_double((ulong)(power / 2 << 20) << 32);
  const real second = as_double((ulong)((power - power / 2) << 20) << 32);
  return ((rest * rest * clb_exp_remainder(rest) + rest) * first + first) * second;
}
#endif
