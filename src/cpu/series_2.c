#define CLB_LANES 2
#define SERIES_STEPS clb_series_steps_2
#include "cpu/series_steps.h"
