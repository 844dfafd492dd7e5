/* The steps that follow the linear predictors when a register's lanes are draws, compiled once for
 * each width of vector. Every array has room for whole registers. */
#ifndef CLB_GLM_POINTWISE_SERIES_H
#define CLB_GLM_POINTWISE_SERIES_H

#include "glm/pointwise/job.h"

/* One row at a run of draws. */
typedef struct {
  const clb_pointwise_job *job;
  const clb_point_row *inputs;
  size_t row, first_draw, count;
  double *eta; /* by predictor; overwritten */
  double *out; /* by component */
  size_t eta_stride, out_stride;
} clb_draw_run;

/* Each reduction writes clb_statistic_count() values, and may overwrite its series. The second
 * component of a series follows the first after the job's `stride`. */
typedef struct {
  /* to += factor * from; neither needs room past `count`. */
  void (*add_scaled)(double *to, const double *from, double factor, size_t count);
  void (*const *values)(const clb_draw_run *run); /* by the family's index */
  void (*summarise)(const clb_pointwise_job *job, double *series, double *out);
  void (*waic)(const clb_pointwise_job *job, const double *series, double *out);
  /* `scratch` has room for clb_loo_scratch_size() values. */
  void (*loo)(const clb_pointwise_job *job, const clb_point_row *inputs, double *series,
              double *scratch, double *out);
  void (*add_to_slot)(const clb_pointwise_job *job, const double *series, double share,
                      double *slot);
} clb_series_steps;

static inline size_t clb_loo_scratch_size(const clb_pointwise_job *job) {
  return job->stride + 16 + 3 * job->tail_capacity;
}

extern const clb_series_steps clb_series_steps_2, clb_series_steps_4, clb_series_steps_8;

#endif
