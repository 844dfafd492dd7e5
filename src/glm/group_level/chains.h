/* The table of target/resident.h for an OpenCL device. */
#ifndef CLB_GLM_GROUP_LEVEL_CHAINS_H
#define CLB_GLM_GROUP_LEVEL_CHAINS_H

#include "glm/group_level/space.h"
#include "target/resident.h"

/* `*out` lives as long as the space. */
CLB_MUST_USE clb_status clb_effect_chains_open(clb_effect_space *space, clb_resident_chains **out,
                                               clb_error *err);

#endif
