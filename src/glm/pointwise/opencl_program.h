/* The kernels of one job over rows and draws. */
#ifndef CLB_GLM_POINTWISE_OPENCL_PROGRAM_H
#define CLB_GLM_POINTWISE_OPENCL_PROGRAM_H

#include "glm/pointwise/job.h"
#include "opencl/runtime.h"

enum { PRODUCTS_KERNEL, SPARSE_KERNEL, VALUES_KERNEL, REDUCE_KERNEL, POINTWISE_KERNELS };

typedef struct {
  size_t group;
  clb_kernel *steps[POINTWISE_KERNELS]; /* NULL if the job has no such step */
} clb_pointwise_kernels;

/* Whatever the status, the caller releases `out`, which starts as {0}. */
CLB_MUST_USE clb_status clb_pointwise_build(const clb_pointwise_job *job, clb_placement placement,
                                            clb_pointwise_kernels *out, clb_error *err);
void clb_pointwise_kernels_release(clb_pointwise_kernels *kernels);

/* opencl_trial.c: the same, with kernels that agree with the CPU, in a safer build if need be. */
CLB_MUST_USE clb_status clb_pointwise_build_tried(const clb_pointwise_job *job,
                                                  clb_placement placement,
                                                  clb_pointwise_kernels *out, clb_error *err);

#endif
