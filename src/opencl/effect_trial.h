/* The trial of the resident effects' kernels. Their schedules are those of one model, so it runs on
 * that model, near its mode. */
#ifndef CLB_OPENCL_EFFECT_TRIAL_H
#define CLB_OPENCL_EFFECT_TRIAL_H

#include "core/target.h"
#include "opencl/effect_space.h"

/* Takes `resident` from the target if its results are not the host's, which then does that work. */
CLB_MUST_USE clb_status clb_effect_try(const clb_effect_space *space, clb_target *target,
                                       clb_error *err);

#endif
