/* The reductions on the CPU, where a register's lanes are draws. */
#ifndef CLB_POSTERIOR_CPU_REDUCE_H
#define CLB_POSTERIOR_CPU_REDUCE_H

#include "posterior/series.h"

/* Reduces one row of a prepared job. Its series stand `stride` apart, and are overwritten. Threads
 * may run it at once if each has its own `slot`, below CLB_SLOTS, and `scratch`. */
typedef void clb_row_reducer(const clb_series_job *job, size_t row, double *series, double *scratch,
                             size_t slot);

/* It is compiled once for each width of vector. */
clb_row_reducer clb_reduce_row_2, clb_reduce_row_4, clb_reduce_row_8;

static inline size_t clb_reducer_scratch_size(const clb_series_job *job) {
  const size_t for_loo = job->stride + 16 + 3 * job->tail_capacity;
  return clb_statistic_count(job) + (job->reduction == CLB_LOO ? for_loo : 0);
}

/* Does a job that is not prepared yet, and not CLB_OVER_ROWS, on draws x rows x components. */
CLB_MUST_USE clb_status clb_reduce_array(clb_series_job job, const double *values, size_t threads,
                                         clb_error *err);

#endif
