#define CLB_LANES 2
#define CLB_STEPS clb_algebra_steps_2
#include "linalg/cpu/vectors.h"
