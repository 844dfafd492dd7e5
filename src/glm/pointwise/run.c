#include "glm/pointwise/run.h"

#include <math.h>

/* Pools the slots' means and squares as Chan, Golub and LeVeque (1979) do. */
static void pool_slots(const clb_pointwise_job *job) {
  for (size_t draw = 0; draw < job->draw_count; draw++) {
    double rows = 0, mean = 0, squares = 0, variance = 0;
    for (size_t slot = 0; slot < CLB_SLOTS; slot++) {
      const double *own = job->slots + slot * CLB_SLOT_ARRAYS * job->stride + draw;
      const double added = own[CLB_SLOT_ROWS * job->stride];
      if (added == 0) continue;
      const double step = own[CLB_SLOT_MEAN * job->stride] - mean, share = added / (rows + added);
      squares += own[CLB_SLOT_SQUARES * job->stride] + step * step * rows * share;
      mean += step * share;
      variance += own[CLB_SLOT_VARIANCE * job->stride];
      rows += added;
    }
    job->out[draw] = rows > 1 ? squares / (rows - 1) : (double)NAN;
    job->out[job->draw_count + draw] = variance / rows;
  }
}

static clb_status run_job(clb_pointwise_job job, clb_placement placement, clb_error *err) {
  clb_arena arena = {0};
  clb_status status = clb_pointwise_prepare(&job, &arena, err);
  if (status == CLB_OK && job.data->rows > 0) {
    status = placement.device == NULL ? clb_cpu_pointwise(&job, placement.threads, err)
                                      : clb_opencl_pointwise(&job, placement, err);
  }
  if (status == CLB_OK && job.reduction == CLB_OVER_ROWS) pool_slots(&job);
  clb_arena_release(&arena);
  return status;
}

clb_status clb_pointwise_run(clb_pointwise_job job, clb_placement placement, clb_error *err) {
  if (placement.device != NULL && job.data->rows > 0) {
    CLB_TRY(clb_opencl_try_pointwise(&job, run_job, &placement, err));
  }
  return run_job(job, placement, err);
}
