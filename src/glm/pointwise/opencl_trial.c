/* The trial of a pointwise job's kernels: the same job on made-up rows and draws. */
#include "base/sizes.h"
#include "glm/opencl/trial_data.h"
#include "glm/pointwise/opencl_program.h"

/* The draws go round a work-group more than twice. The kernels take any number of the others. */
enum { DRAWS = 301, MOST_ROWS = 37, MOST_COLUMNS = 11, MOST_CLASSES = 5 };

static clb_status make_data(clb_trial *trial, const clb_glm_data *real, clb_glm_data *out,
                            clb_error *err) {
  clb_glm_data like = *real;
  if (like.classes > MOST_CLASSES) {
    like.classes = MOST_CLASSES;
    like.predictors = clb_least(like.predictors, MOST_CLASSES - 1);
    like.auxiliaries = clb_least(like.auxiliaries, MOST_CLASSES - 1);
  }
  return clb_trial_data(trial, &like, clb_least(like.rows, MOST_ROWS),
                        clb_least(like.dense_columns, MOST_COLUMNS), out, err);
}

static clb_status compare_jobs(clb_trial *trial, const clb_pointwise_job *real, clb_glm_data *data,
                               clb_error *err) {
  static const double probabilities[] = {0.05, 0.5, 0.9}, efficiency = 0.8;
  clb_pointwise_job job = *real;
  job.data = data;
  job.draw_count = DRAWS;
  job.seed = 1;
  clb_pointwise_shape(&job);
  job.series.probabilities = probabilities;
  job.series.quantiles =
      job.series.quantiles > 0 ? sizeof probabilities / sizeof *probabilities : 0;
  job.series.efficiencies = &efficiency;
  job.series.efficiency_count = 1;
  if (job.precisions != NULL) job.precisions = clb_trial_values(trial, data->rows, 0.5, 2);
  if (job.series.shares != NULL) job.series.shares = clb_trial_values(trial, data->rows, 1, 3);
  const size_t size = clb_parameter_count(data), count = clb_series_result_count(&job.series);
  const double *vectors = clb_trial_parameters(trial, data, DRAWS);
  double *draws = CLB_TAKE(&trial->arena, double, (DRAWS * size));
  double *results = CLB_TAKE(&trial->arena, double, 2 * count);
  if (trial->arena.failed) return clb_no_memory(err, "a trial of the kernels");
  for (size_t k = 0; k < DRAWS * size; k++) draws[k] = vectors[k % DRAWS * size + k / DRAWS];
  job.draws = draws;
  job.series.out = results;
  CLB_TRY(clb_pointwise_run(job, (clb_placement){.threads = 1}, err));
  if (real->data->device_dense != NULL) CLB_TRY(clb_trial_upload(trial, data, err));
  job.series.out = results + count;
  CLB_TRY(clb_pointwise_run(job, trial->placement, err));
  clb_trial_compare(trial, results + count, results, count, 10);
  return CLB_OK;
}

static clb_status run_trial(clb_trial *trial, const void *context, clb_error *err) {
  const clb_pointwise_job *real = context;
  clb_glm_data data;
  CLB_TRY(make_data(trial, real->data, &data, err));
  const clb_status status = compare_jobs(trial, real, &data, err);
  clb_buffer_release(data.device_dense);
  return status;
}

clb_status clb_pointwise_build_tried(const clb_pointwise_job *job, clb_placement placement,
                                     clb_pointwise_kernels *out, clb_error *err) {
  if (clb_is_on_trial(placement.device)) return clb_pointwise_build(job, placement, out, err);
  const size_t shape[] = {job->quantity,
                          job->series.quantiles > 0,
                          job->precisions != NULL,
                          job->series.shares != NULL,
                          clb_trial_parts(job->data),
                          clb_least(job->data->rows, MOST_ROWS),
                          clb_least(job->data->dense_columns, MOST_COLUMNS),
                          clb_least(job->data->classes, MOST_CLASSES)};
  const clb_candidate candidate = {
      out->steps, POINTWISE_KERNELS, shape, sizeof shape / sizeof *shape, run_trial, job};
  for (int unoptimised = 0; unoptimised < 2; unoptimised++) {
    bool agrees = false;
    placement.unoptimised = unoptimised;
    CLB_TRY(clb_pointwise_build(job, placement, out, err));
    CLB_TRY(clb_try(placement, &candidate, &agrees, err));
    if (agrees) return CLB_OK;
    clb_pointwise_kernels_release(out);
  }
  return clb_refuse_driver(placement.device, "predictions", err);
}
