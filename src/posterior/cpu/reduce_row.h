/* Defines the clb_row_reducer REDUCE_ROW for vectors of CLB_LANES doubles. */
#include "posterior/cpu/moments.h"
#include "posterior/cpu/psis.h"
#include "posterior/cpu/reduce.h"

CLB_TARGET void REDUCE_ROW(const clb_series_job *job, size_t row, double *series, double *scratch,
                           size_t slot) {
  const clb_series_row inputs = clb_series_row_at(job, row);
  if (job->reduction == CLB_OVER_ROWS) {
    add_to_slot(job, series, inputs.share, job->slots + slot * CLB_SLOT_ARRAYS * job->stride);
    return;
  }
  const size_t components = job->reduction == CLB_LOO ? 1 : job->components;
  for (size_t c = 0; c < components; c++, series += job->stride) {
    if (job->reduction == CLB_KEEP_ALL) {
      double *to = job->out + (c * job->rows + row) * job->draw_count;
      memcpy(to, series, job->draw_count * sizeof(double));
      continue;
    }
    if (job->reduction == CLB_SUMMARISE) summarise(job, series, scratch);
    if (job->reduction == CLB_WAIC) waic(job, series, scratch);
    if (job->reduction == CLB_LOO) {
      loo(job, &inputs, series, scratch + clb_statistic_count(job), scratch);
    }
    clb_series_store(job, row, c, scratch);
  }
}
