/* The back-end interface for what follows a fit: a regression as a source of series, which both
 * back ends make in blocks of rows and hand to posterior/. */
#ifndef CLB_GLM_POINTWISE_JOB_H
#define CLB_GLM_POINTWISE_JOB_H

#include <stdint.h>

#include "base/placement.h"
#include "glm/data.h"
#include "glm/family.h"
#include "kernels/glm/pointwise/job.h"
#include "posterior/series.h"

typedef struct {
  const clb_glm_data *data;
  const double *draws; /* draw_count x clb_parameter_count(), column-major */
  size_t draw_count;
  clb_quantity quantity;
  uint64_t seed;
  const double *precisions; /* NULL, or for each row what divides a normal or gamma variance */
  clb_series_job series;    /* what becomes of the values */

  /* Set by clb_pointwise_run(). Tables have a row of `stride` values for each entry: the draws,
   * padded with the last one to whole strips. */
  size_t stride, fixed_count;
  double *prepared, *fixed;
} clb_pointwise_job;

/* Sets the rows, draws and components of the job's series. */
void clb_pointwise_shape(clb_pointwise_job *job);

/* Thread-safe. */
void clb_pointwise_rows(const clb_pointwise_job *job, size_t first, size_t count,
                        clb_point_row *out);

/* Each reduces all blocks of a prepared job with at least one row. */
CLB_MUST_USE clb_status clb_cpu_pointwise(const clb_pointwise_job *job, size_t threads,
                                          clb_error *err);
CLB_MUST_USE clb_status clb_opencl_pointwise(const clb_pointwise_job *job, clb_placement placement,
                                             clb_error *err);

/* Does a whole job that has its shape. */
CLB_MUST_USE clb_status clb_pointwise_run(clb_pointwise_job job, clb_placement placement,
                                          clb_error *err);

/* What the progress bar calls the work. */
#define CLB_POINTWISE_STAGE "rows"

#endif
