#include "posterior/cpu/reduce.h"

#include <string.h>

#include "base/monitor.h"
#include "base/threads.h"
#include "simd/lanes.h"

enum { VALUES_BETWEEN_POLLS = 1 << 22 };

typedef struct {
  const clb_series_job *job;
  const double *values;
  size_t first_row, workspace_size;
  double *workspaces; /* for each worker, a row's series and then the scratch */
} array_source;

static void reduce_array_row(void *context, size_t index, size_t worker) {
  const array_source *source = context;
  const clb_series_job *job = source->job;
  const size_t row = source->first_row + index;
  double *series = source->workspaces + worker * source->workspace_size;
  for (size_t c = 0; c < job->components; c++) {
    memcpy(series + c * job->stride, source->values + (c * job->rows + row) * job->draw_count,
           job->draw_count * sizeof(double));
  }
  CLB_WIDEST(clb_reduce_row)(job, row, series, series + job->components * job->stride, 0);
}

clb_status clb_reduce_array(clb_series_job job, const double *values, size_t threads,
                            clb_error *err) {
  clb_arena arena = {0};
  clb_series_prepare(&job, &arena);
  const size_t size = job.components * job.stride + clb_reducer_scratch_size(&job);
  const size_t block = VALUES_BETWEEN_POLLS / job.stride + 1;
  array_source source = {&job, values, 0, size, CLB_TAKE(&arena, double, (threads * size))};
  clb_status status = arena.failed ? clb_no_memory(err, "a block of rows") : CLB_OK;
  for (; status == CLB_OK && source.first_row < job.rows; source.first_row += block) {
    const size_t left = job.rows - source.first_row;
    clb_parallel_for(threads, left < block ? left : block, reduce_array_row, &source);
    status = clb_poll(err);
  }
  clb_arena_release(&arena);
  return status;
}
