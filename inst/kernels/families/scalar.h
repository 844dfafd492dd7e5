/* The number type of the formulas, and the operations that they may use on it, for OpenCL C and
 * for plain C. src/cpu/vectors.h gives the same names to vector registers. */

#ifdef __OPENCL_VERSION__

#ifdef CLB_SINGLE /* build with -cl-single-precision-constant too */
typedef float real;
#else
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#endif
#define CLB_INLINE static inline __attribute__((always_inline))

#else

#include <math.h>
typedef double real;
#define CLB_INLINE static inline

#endif

typedef int clb_mask; /* the result of a comparison */

#define clb_real(x) ((real)(x))
#define clb_select(mask, yes, no) ((mask) ? (real)(yes) : (real)(no))
#define clb_any(mask) (mask)
#define clb_abs fabs
#define clb_exp exp
#define clb_log log
#define clb_log1p log1p
