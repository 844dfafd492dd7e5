/* The two back ends of matrix/expression.h. Neither is given an empty matrix. */
#ifndef CLB_MATRIX_EXPRESSION_BACKENDS_H
#define CLB_MATRIX_EXPRESSION_BACKENDS_H

#include <stdatomic.h>

#include "matrix/expression.h"
#include "opencl/runtime.h"

typedef struct {
  clb_matrix_summary summary;
  size_t results, length; /* how many results there are, and how many elements each has */
  double scale;           /* a power of two, by which a sum multiplies each value */
  double *out;
  atomic_bool *suspect; /* set if a result is infinite or NaN, but not if it is NA */
} clb_reduction_job;

static inline bool clb_is_suspect(double x) { return !isfinite(x) && !clb_is_na(x); }

/* Merges the accumulators at result + slice * results, and writes the job's output. */
void clb_finish_partials(const clb_reduction_job *job, const clb_accumulator *partials,
                         size_t slices);

CLB_MUST_USE clb_status clb_host_store(const clb_expression *expression, clb_matrix *out,
                                       clb_error *err);
CLB_MUST_USE clb_status clb_host_reduce(const clb_expression *expression,
                                        const clb_reduction_job *job, clb_error *err);
CLB_MUST_USE clb_status clb_device_store(const clb_expression *expression, clb_matrix *out,
                                         clb_error *err);
CLB_MUST_USE clb_status clb_device_reduce(const clb_expression *expression,
                                          const clb_reduction_job *job, clb_error *err);

/* Writes load() and compute() of graph/expression.cl. The text holds no scalar's value and no
 * size, so one kernel serves them all. */
enum { CLB_EXPRESSION_TEXT = 512 + 96 * (CLB_MAX_STEPS + CLB_MAX_INPUTS) };
void clb_expression_text(const clb_expression *expression, char text[CLB_EXPRESSION_TEXT]);

#endif
