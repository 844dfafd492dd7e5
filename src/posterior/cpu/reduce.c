#include "posterior/cpu/reduce.h"

#include <string.h>

#include "base/threads.h"
#include "simd/lanes.h"

enum { VALUES_BETWEEN_POLLS = 1 << 22 };

typedef struct {
  const clb_series_job *job;
  const double *values;
  size_t workspace_size;
  double *workspaces; /* for each worker, a row's series and then the scratch */
} array_source;

static void reduce_array_row(void *context, size_t row, size_t worker) {
  const array_source *source = context;
  const clb_series_job *job = source->job;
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
  array_source source = {&job, values, size, CLB_TAKE(&arena, double, (threads * size))};
  const clb_status status =
      arena.failed ? clb_no_memory(err, "a block of rows")
                   : clb_run_rounds(threads, job.rows, block, reduce_array_row, &source, err);
  clb_arena_release(&arena);
  return status;
}
