/* The back-end interface for what follows a fit: a quantity for each row and draw, made in blocks
 * of rows and reduced on the way. Results do not depend on the threads. */
#ifndef CLB_GLM_POINTWISE_JOB_H
#define CLB_GLM_POINTWISE_JOB_H

#include <stdint.h>

#include "base/memory.h"
#include "glm/data.h"
#include "glm/family.h"
#include "kernels/glm/pointwise/job.h"

typedef enum {
  CLB_KEEP_ALL,  /* draws x rows x components */
  CLB_SUMMARISE, /* rows x components x statistics */
  CLB_LOO,       /* rows x statistics */
  CLB_WAIC,      /* rows x (log mean exp, variance) */
  CLB_OVER_ROWS  /* draws x (variance of the means, mean of the variances) */
} clb_pointwise_reduction;

typedef struct {
  const clb_glm_data *data;
  const double *draws; /* draw_count x clb_parameter_count(), column-major */
  size_t draw_count;
  clb_quantity quantity;
  clb_pointwise_reduction reduction;
  uint64_t seed;
  const double *probabilities; /* in increasing order */
  size_t quantiles;
  const double *efficiencies; /* r_eff: one for each row, or one for all */
  size_t efficiency_count;
  const double *precisions; /* NULL, or for each row what divides a normal or gamma variance */
  const double *shares;     /* NULL, or how often each row counts in CLB_OVER_ROWS */
  double *out;              /* column-major */

  /* From clb_pointwise_prepare(). Tables have a row of `stride` values for each entry: the draws,
   * padded with the last one to whole strips. */
  size_t stride, fixed_count, tail_capacity;
  double *prepared, *fixed;
  double *slots; /* for CLB_OVER_ROWS */
} clb_pointwise_job;

size_t clb_component_count(const clb_pointwise_job *job);

/* For CLB_SUMMARISE, CLB_LOO and CLB_WAIC: how many series a row reduces, and to how many values.
 */
static inline size_t clb_reduced_count(const clb_pointwise_job *job) {
  return job->reduction == CLB_SUMMARISE ? clb_component_count(job) : 1;
}
size_t clb_statistic_count(const clb_pointwise_job *job);

CLB_MUST_USE clb_status clb_pointwise_prepare(clb_pointwise_job *job, clb_arena *arena,
                                              clb_error *err);

/* Thread-safe. */
void clb_pointwise_rows(const clb_pointwise_job *job, size_t first, size_t count,
                        clb_point_row *out);

static inline void clb_pointwise_store(const clb_pointwise_job *job, size_t row, size_t component,
                                       const double *statistics) {
  const size_t rows = job->data->rows, components = clb_reduced_count(job);
  for (size_t k = 0, count = clb_statistic_count(job); k < count; k++) {
    job->out[(k * components + component) * rows + row] = statistics[k];
  }
}

/* Each fills `out`, or `slots` for CLB_OVER_ROWS, for a prepared job with at least one row. */
CLB_MUST_USE clb_status clb_cpu_pointwise(const clb_pointwise_job *job, size_t threads,
                                          clb_error *err);
CLB_MUST_USE clb_status clb_opencl_pointwise(const clb_pointwise_job *job, clb_placement placement,
                                             clb_error *err);

/* Does a whole job that is not prepared yet. */
typedef clb_status (*clb_pointwise_runner)(clb_pointwise_job job, clb_placement placement,
                                           clb_error *err);

/* Holds the device's kernels for a job with rows against the CPU, and asks in `placement` for a
 * safer build if they need one. */
CLB_MUST_USE clb_status clb_opencl_try_pointwise(const clb_pointwise_job *job,
                                                 clb_pointwise_runner run, clb_placement *placement,
                                                 clb_error *err);

/* What the progress bar calls the work. */
#define CLB_POINTWISE_STAGE "rows"

#endif
