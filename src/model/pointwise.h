/* Predictions, log likelihoods and their reductions over a matrix of draws. */
#ifndef CLB_MODEL_POINTWISE_H
#define CLB_MODEL_POINTWISE_H

#include "core/placement.h"
#include "core/pointwise.h"

/* Runs a job whose fields up to `out` are set. */
CLB_MUST_USE clb_status clb_pointwise_run(clb_pointwise_job job, clb_placement placement,
                                          clb_error *err);

#endif
