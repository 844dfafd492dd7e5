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

typedef struct {
  /* to += factor * from; neither needs room past `count`. */
  void (*add_scaled)(double *to, const double *from, double factor, size_t count);
  void (*const *values)(const clb_draw_run *run); /* by the family's index */
} clb_series_steps;

extern const clb_series_steps clb_series_steps_2, clb_series_steps_4, clb_series_steps_8;

#endif
