#include "glm/pointwise/series.h"

#ifdef CLB_HAVE_X86_VECTORS
#define CLB_LANES 4
#define SERIES_STEPS clb_series_steps_4
#include "glm/pointwise/series_steps.h"
#endif
