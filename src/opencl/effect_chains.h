/* The table of core/resident.h for an OpenCL device. */
#ifndef CLB_OPENCL_EFFECT_CHAINS_H
#define CLB_OPENCL_EFFECT_CHAINS_H

#include "core/resident.h"
#include "opencl/effect_space.h"

/* `*out` lives as long as the space. */
CLB_MUST_USE clb_status clb_effect_chains_open(clb_effect_space *space, clb_resident_chains **out,
                                               clb_error *err);

#endif
