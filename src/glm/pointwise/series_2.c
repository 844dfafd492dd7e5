#define CLB_LANES 2
#define SERIES_STEPS clb_series_steps_2
#include "glm/pointwise/series_steps.h"
