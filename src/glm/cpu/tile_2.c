#define CLB_LANES 2
#define TILE_STEPS clb_tile_steps_2
#include "glm/cpu/tile_steps.h"
