#include "glm/pointwise/job.h"

#include <math.h>

enum {
  MOST_TABLED = 64, /* counts whose fixed part is worked out once a draw */
  ROWS_PER_TABLED = 32,
  RUN = 256
};

static size_t count_components(const clb_pointwise_job *job) {
  if (job->quantity == CLB_LINEAR) return job->data->predictors;
  if (job->quantity == CLB_EXPECTED && job->data->classes > 0) return job->data->classes;
  return job->quantity == CLB_LOG_LIK_EXPECTED || job->quantity == CLB_MEAN_VARIANCE ? 2 : 1;
}

void clb_pointwise_shape(clb_pointwise_job *job) {
  job->series.rows = job->data->rows;
  job->series.draw_count = job->draw_count;
  job->series.components = count_components(job);
}

static bool needs_response(const clb_pointwise_job *job) {
  return job->quantity == CLB_LOG_LIK || job->quantity == CLB_LOG_LIK_EXPECTED;
}

static size_t count_tabled(const clb_pointwise_job *job) {
  const clb_glm_data *data = job->data;
  if (!needs_response(job)) return 0;
  if ((data->family->traits & CLB_FIXED_BY_Y) == 0) return 1;
  if (data->classes > 0) return data->classes;
  const size_t affordable = data->rows / ROWS_PER_TABLED;
  return affordable < MOST_TABLED ? affordable : MOST_TABLED;
}

/* `parameters` and `prepared` have room for one draw's. */
static void fill_tables(const clb_pointwise_job *job, double *parameters, double *prepared) {
  const clb_glm_data *data = job->data;
  const size_t count = clb_parameter_count(data);
  for (size_t s = 0; s < job->stride; s++) {
    const size_t draw = s < job->draw_count ? s : job->draw_count - 1;
    for (size_t k = count - data->auxiliaries; k < count; k++) {
      parameters[k] = job->draws[k * job->draw_count + draw];
    }
    clb_family_prepare(data, parameters, prepared);
    for (size_t k = 0; k < clb_prepared_count(data); k++) {
      job->prepared[k * job->stride + s] = prepared[k];
    }
    for (size_t y = 0; y < job->fixed_count; y++) {
      job->fixed[y * job->stride + s] = clb_family_fixed(data, parameters, (double)y);
    }
  }
}

static clb_status prepare(clb_pointwise_job *job, clb_arena *arena, clb_error *err) {
  const clb_glm_data *data = job->data;
  if (needs_response(job) && data->y == NULL) {
    return clb_fail(err, CLB_BAD_INPUT, "The log likelihood needs the response.");
  }
  if (data->classes > 0 && job->quantity > CLB_LOG_LIK) {
    return clb_fail(err, CLB_BAD_INPUT, "A response of classes has no mean or variance.");
  }
  if (job->precisions != NULL && (data->family->traits & CLB_PRECISION_WEIGHTS) == 0) {
    return clb_fail(err, CLB_BAD_INPUT, "The %s family takes no precisions.", data->family->name);
  }
  clb_series_prepare(&job->series, arena);
  job->stride = job->series.stride;
  job->fixed_count = count_tabled(job);
  job->prepared = CLB_TAKE(arena, double, (clb_prepared_count(data) * job->stride));
  job->fixed = CLB_TAKE(arena, double, (job->fixed_count * job->stride));
  double *parameters = CLB_TAKE(arena, double, clb_parameter_count(data));
  double *prepared = CLB_TAKE(arena, double, clb_prepared_count(data));
  if (arena->failed) return clb_no_memory(err, "the draws' tables");
  fill_tables(job, parameters, prepared);
  return CLB_OK;
}

clb_status clb_pointwise_run(clb_pointwise_job job, clb_placement placement, clb_error *err) {
  clb_arena arena = {0};
  clb_status status = prepare(&job, &arena, err);
  if (status == CLB_OK && job.data->rows > 0) {
    status = placement.device == NULL ? clb_cpu_pointwise(&job, placement.threads, err)
                                      : clb_opencl_pointwise(&job, placement, err);
  }
  if (status == CLB_OK) clb_series_finish(&job.series);
  clb_arena_release(&arena);
  return status;
}

static double value_or(const double *values, size_t index, double absent) {
  return values == NULL ? absent : values[index];
}

static void describe_run(const clb_pointwise_job *job, size_t first, size_t count,
                         clb_point_row *out) {
  const clb_glm_data *data = job->data;
  const bool scored = needs_response(job);
  double extras[RUN], constants[RUN];
  if (scored) clb_family_rows(data, first, count, extras, constants);
  const bool is_scale = clb_has_residual_scale(data->family);
  for (size_t i = 0, row = first; i < count; i++, row++) {
    const double precision = value_or(job->precisions, row, 1);
    out[i] = (clb_point_row){.y = scored ? data->y[row] : 0,
                             .extra = scored ? extras[i] : 1,
                             .trials = value_or(data->trials, row, 1),
                             .weight = value_or(data->weights, row, 1),
                             .offset = value_or(data->offset, row, 0),
                             .dpar_factor = is_scale ? 1 / sqrt(precision) : precision,
                             .own_part = scored ? constants[i] : 0};
  }
}

void clb_pointwise_rows(const clb_pointwise_job *job, size_t first, size_t count,
                        clb_point_row *out) {
  for (size_t done = 0; done < count; done += RUN) {
    describe_run(job, first + done, count - done < RUN ? count - done : RUN, out + done);
  }
}
