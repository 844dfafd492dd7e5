/* The number type of the formulas, and the operations that they may use on it, for OpenCL C and
 * for plain C. src/cpu/vectors.h gives the same names to vector registers. */

#ifdef __OPENCL_VERSION__

#ifndef CLB_REAL_H /* a program in double precision only may leave real.h out */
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
#define clb_exp exp
#define clb_log log
#define clb_log1p log1p
