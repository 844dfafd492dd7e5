/* A regression, with or without group terms, as a target for the sampler. */
#ifndef CLB_MODEL_REGRESSION_REGRESSION_H
#define CLB_MODEL_REGRESSION_REGRESSION_H

#include "model/regression/description.h"
#include "target/target.h"

/* A draw holds each predictor's intercept and slopes, the family's own parameters, and each group
 * block's covariance; and then, thinned, each predictor's group-level effects. */
clb_variables clb_glm_variables(const clb_regression *model);

typedef struct clb_glm clb_glm;

/* Puts the data in place. `model` must outlive `*out`. Close that whatever the status. */
CLB_MUST_USE clb_status clb_glm_open(const clb_regression *model, size_t chains,
                                     clb_placement placement, clb_glm **out, clb_error *err);

/* Finds a Laplace approximation, and refuses a posterior that does not exist. The target borrows
 * from `glm`. This took `passes` over the data, and left out modes with mass if `incomplete`. */
CLB_MUST_USE clb_status clb_glm_prepare(clb_glm *glm, clb_target *target, double *passes,
                                        bool *incomplete, clb_error *err);

/* In single precision, writes the typical error of the log likelihood at points that the sampler
 * has visited, measured against the CPU: NaN if there were none. Otherwise does nothing. */
CLB_MUST_USE clb_status clb_glm_rounding_error(const clb_glm *glm, double *out, clb_error *err);

void clb_glm_close(clb_glm *glm); /* NULL is allowed */

#endif
