/* The trials (opencl/trial.h) of the kernels of device matrices: one small job on made-up matrices,
 * on both back ends. Each function asks in `where` for a safer build if the kernel needs one. */
#ifndef CLB_MATRIX_TRIAL_H
#define CLB_MATRIX_TRIAL_H

#include "matrix/expression.h"
#include "matrix/sparse.h"
#include "opencl/runtime.h"

typedef struct {
  clb_status (*get)(const void *context, clb_placement where, clb_kernel **out, clb_error *err);
  const void *context;
} clb_builder;

/* `summary` is NULL if the expression is stored. */
CLB_MUST_USE clb_status clb_try_expression(clb_builder builder, const clb_expression *expression,
                                           const clb_matrix_summary *summary, clb_placement *where,
                                           clb_error *err);
CLB_MUST_USE clb_status clb_try_sparse(clb_builder builder, const clb_sparse_matrix *sparse,
                                       clb_placement *where, clb_error *err);
/* For a kernel of shape.cl or random.cl. */
CLB_MUST_USE clb_status clb_try_looping(clb_builder builder, const char *name, clb_placement *where,
                                        clb_error *err);

#endif
