/* The modes of a regression of several responses. A coefficient's prior that is far from the data
 * can lose to them, or win and leave the difference to the residuals. */
#ifndef CLB_MODEL_MULTI_NORMAL_MODES_H
#define CLB_MODEL_MULTI_NORMAL_MODES_H

#include "model/multi_normal/multi_normal.h"

/* As clb_multi_normal_target(), with a further mode for each side of any such conflict. */
CLB_MUST_USE clb_status clb_multi_normal_modes(const clb_multi_normal_spec *spec, size_t chains,
                                               clb_arena *arena, clb_target *target,
                                               clb_error *err);

#endif
