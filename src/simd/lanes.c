#include "simd/lanes.h"

static size_t limit = CLB_MAX_LANES;

size_t clb_cpu_lanes(void) {
#ifdef CLB_HAVE_X86_VECTORS
  if (limit >= 4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const int wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    return wide && limit >= 8 ? 8 : 4;
  }
#endif
  return 2;
}

void clb_cpu_limit_lanes(size_t most) { limit = most; }
