/* The reductions of blocks of series that are on a device. Only the results come back. */
#ifndef CLB_POSTERIOR_OPENCL_REDUCE_H
#define CLB_POSTERIOR_OPENCL_REDUCE_H

#include "base/placement.h"
#include "opencl/runtime.h"
#include "posterior/series.h"

/* The source builds this kernel, so that it can share a program with the source's own. It is in
 * posterior/loo.cl or summaries.cl, which follow layout.h, series.h and group.cl. NULL for none. */
const char *clb_reducer_kernel_name(clb_series_reduction reduction);

/* The source sets `job` and `placement`, and the rest to zero. */
typedef struct {
  const clb_series_job *job;
  clb_placement placement;
  clb_buffer *probabilities, *inputs, *scratch, *results;
  clb_series_row *host_inputs;
  double *host_results;
} clb_device_reducer;

/* What a reducer takes of the device's memory: for each row of a block, and once. */
size_t clb_reducer_row_bytes(const clb_series_job *job);
size_t clb_reducer_slot_bytes(const clb_series_job *job);

/* Whatever the status, the caller releases the reducer. */
CLB_MUST_USE clb_status clb_reducer_open(clb_device_reducer *reducer, size_t block_rows,
                                         clb_arena *arena, clb_error *err);
void clb_reducer_release(clb_device_reducer *reducer);

/* Reduces `rows` rows from `first` on, given as [component][row][draw], and overwrites them. Blocks
 * come in order. The kernel was built for work-groups of `group`. */
CLB_MUST_USE clb_status clb_reducer_add(const clb_device_reducer *reducer, clb_kernel *kernel,
                                        size_t group, clb_buffer *series, size_t first, size_t rows,
                                        clb_error *err);

#endif
