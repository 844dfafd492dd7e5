/* Predictions, log likelihoods and their reductions over a matrix of draws. */
#ifndef CLB_GLM_POINTWISE_RUN_H
#define CLB_GLM_POINTWISE_RUN_H

#include "base/placement.h"
#include "glm/pointwise/job.h"

/* Runs a job whose fields up to `out` are set. */
CLB_MUST_USE clb_status clb_pointwise_run(clb_pointwise_job job, clb_placement placement,
                                          clb_error *err);

#endif
