/* Made-up regressions for trials. Their linear predictors stay within a few units. */
#ifndef CLB_GLM_OPENCL_TRIAL_DATA_H
#define CLB_GLM_OPENCL_TRIAL_DATA_H

#include "glm/data.h"
#include "opencl/trial.h"

/* Data on the host with the family and classes of `like`, and those of its optional parts that it
 * has, but with no reference and at most a few sparse columns. */
CLB_MUST_USE clb_status clb_trial_data(clb_trial *trial, const clb_glm_data *like, size_t rows,
                                       size_t columns, clb_glm_data *out, clb_error *err);

/* Gives `data` a `device_dense` in place of its columns. Whatever the status, the caller releases
 * that. */
CLB_MUST_USE clb_status clb_trial_upload(clb_trial *trial, clb_glm_data *data, clb_error *err);

/* Parameter vectors inside the support, one after another; NULL if the arena fails. */
double *clb_trial_parameters(clb_trial *trial, const clb_glm_data *data, size_t count);

/* A number for the optional parts of `data` that clb_trial_data() imitates. */
size_t clb_trial_parts(const clb_glm_data *data);

#endif
