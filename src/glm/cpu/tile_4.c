#include "glm/cpu/tile.h"

#ifdef CLB_HAVE_X86_VECTORS
#define CLB_LANES 4
#define TILE_STEPS clb_tile_steps_4
#include "glm/cpu/tile_steps.h"
#endif
