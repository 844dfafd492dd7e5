/* The trials of the hand-written kernels of device matrices, by clb_try_builds(). */
#ifndef CLB_MATRIX_TRIAL_H
#define CLB_MATRIX_TRIAL_H

#include "linalg/matrix_trial.h"
#include "matrix/sparse.h"

CLB_MUST_USE clb_status clb_try_sparse(clb_builder builder, const clb_sparse_matrix *sparse,
                                       clb_placement *where, clb_error *err);
/* For a kernel of shape.cl or random.cl. */
CLB_MUST_USE clb_status clb_try_looping(clb_builder builder, const char *name, clb_placement *where,
                                        clb_error *err);

#endif
