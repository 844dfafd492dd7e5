/* A gradient call in which the sparse columns from `first_resident` on stay on the device.
 *
 * The buffer `resident` holds their coefficients as doubles, by chain, then column, then predictor.
 * Once the work that `begin` queued has run, it holds the gradient by them instead. `parameters`
 * and `gradient` are whole vectors, whose places for those columns are neither read nor written. */
#ifndef CLB_GLM_OPENCL_RESIDENT_H
#define CLB_GLM_OPENCL_RESIDENT_H

#include "glm/pass.h"

/* For a pass with a `resident_device`, and at most its `resident_batch` vectors. */
CLB_MUST_USE clb_status clb_glm_begin_resident(clb_pass *pass, size_t count,
                                               const double *parameters, size_t first_resident,
                                               clb_buffer *resident, clb_error *err);
/* Waits for everything queued. */
CLB_MUST_USE clb_status clb_glm_finish_resident(clb_pass *pass, size_t count,
                                                const double *parameters, size_t first_resident,
                                                double *value, double *gradient, clb_error *err);

#endif
