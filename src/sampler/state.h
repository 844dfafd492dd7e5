/* The sampler's state between iterations, as plain numbers. docs/formats.md has the layout. */
#ifndef CLB_SAMPLER_STATE_H
#define CLB_SAMPLER_STATE_H

#include "sampler/modes.h"
#include "sampler/record.h"

/* Hands the state to the result's `save`. The records are left out once all draws are in. */
CLB_MUST_USE clb_status clb_state_save(clb_modes *modes, clb_recorder *recorder, clb_error *err);

/* Loads the control's `resume`. If the chains' positions do not belong to this target, `tuned` is
 * false and only the random streams and the records are loaded. */
CLB_MUST_USE clb_status clb_state_load(clb_modes *modes, clb_recorder *recorder, bool *tuned,
                                       clb_error *err);

#endif
