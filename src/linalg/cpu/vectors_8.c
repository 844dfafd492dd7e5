#include "linalg/cpu/steps.h"

#ifdef CLB_HAVE_X86_VECTORS
#define CLB_LANES 8
#define CLB_STEPS clb_algebra_steps_8
#include "linalg/cpu/vectors.h"
#endif
