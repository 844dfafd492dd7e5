/* Which vector instructions the CPU back end uses. */
#ifndef CLB_SIMD_LANES_H
#define CLB_SIMD_LANES_H

#include <stddef.h>

enum { CLB_MAX_LANES = 8 };

/* Doubles in a register: 8 (AVX-512), 4 (AVX2 with FMA) or 2 (any processor). */
size_t clb_cpu_lanes(void);

/* Of `name`_8, `name`_4 and `name`_2, the one for that width. */
#ifdef CLB_HAVE_X86_VECTORS
#define CLB_WIDEST(name) \
  (clb_cpu_lanes() == 8 ? &name##_8 : clb_cpu_lanes() == 4 ? &name##_4 : &name##_2)
#else
#define CLB_WIDEST(name) (&name##_2)
#endif

/* For tests: work that starts later uses at most this many. */
void clb_cpu_limit_lanes(size_t most);

#endif
