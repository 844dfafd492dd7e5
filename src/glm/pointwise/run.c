#include "glm/pointwise/job.h"

static clb_status run_job(clb_pointwise_job job, clb_placement placement, clb_error *err) {
  clb_arena arena = {0};
  clb_status status = clb_pointwise_prepare(&job, &arena, err);
  if (status == CLB_OK && job.data->rows > 0) {
    status = placement.device == NULL ? clb_cpu_pointwise(&job, placement.threads, err)
                                      : clb_opencl_pointwise(&job, placement, err);
  }
  if (status == CLB_OK) clb_series_finish(&job.series);
  clb_arena_release(&arena);
  return status;
}

clb_status clb_pointwise_run(clb_pointwise_job job, clb_placement placement, clb_error *err) {
  if (placement.device != NULL && job.data->rows > 0) {
    CLB_TRY(clb_opencl_try_pointwise(&job, run_job, &placement, err));
  }
  return run_job(job, placement, err);
}
