#include "posterior/opencl/reduce.h"

#include <stdint.h>

#include "base/sizes.h"

const char *clb_reducer_kernel_name(clb_series_reduction reduction) {
  static const char *const names[] = {[CLB_SUMMARISE] = "pointwise_summaries",
                                      [CLB_LOO] = "pointwise_loo",
                                      [CLB_WAIC] = "pointwise_waic",
                                      [CLB_OVER_ROWS] = "pointwise_slots"};
  return names[reduction];
}

static size_t row_results(const clb_series_job *job) {
  const bool by_row = job->reduction != CLB_KEEP_ALL && job->reduction != CLB_OVER_ROWS;
  return by_row ? clb_reduced_count(job) * clb_statistic_count(job) : 0;
}

static size_t row_scratch(const clb_series_job *job) {
  return job->reduction == CLB_LOO ? CLB_TAIL_ARRAYS * job->tail_capacity : 0;
}

size_t clb_reducer_row_bytes(const clb_series_job *job) {
  return sizeof(clb_series_row) + (row_results(job) + row_scratch(job)) * sizeof(double);
}

size_t clb_reducer_slot_bytes(const clb_series_job *job) {
  return job->slots == NULL ? 0 : job->stride * CLB_SLOTS * CLB_SLOT_ARRAYS * sizeof(double);
}

clb_status clb_reducer_open(clb_device_reducer *reducer, size_t block_rows, clb_arena *arena,
                            clb_error *err) {
  const clb_series_job *job = reducer->job;
  clb_device *device = reducer->placement.device;
  const size_t column = block_rows * sizeof(double), slots = clb_reducer_slot_bytes(job);
  const size_t probabilities = job->quantiles * sizeof(double);
  reducer->host_inputs = CLB_TAKE(arena, clb_series_row, block_rows);
  reducer->host_results = CLB_TAKE(arena, double, (block_rows * row_results(job)));
  if (arena->failed) return clb_no_memory(err, "a block of rows");
  CLB_TRY(clb_buffer_create(device, block_rows * sizeof(clb_series_row), &reducer->inputs, err));
  CLB_TRY(clb_buffer_create(device, column * row_scratch(job), &reducer->scratch, err));
  CLB_TRY(clb_buffer_create(device, column * row_results(job) + slots, &reducer->results, err));
  if (slots > 0) CLB_TRY(clb_buffer_zero(reducer->results, 0, slots, err));
  CLB_TRY(clb_buffer_create(device, probabilities, &reducer->probabilities, err));
  return clb_buffer_write(reducer->probabilities, 0, probabilities, job->probabilities, 1, err);
}

void clb_reducer_release(clb_device_reducer *reducer) {
  clb_buffer_release(reducer->probabilities);
  clb_buffer_release(reducer->inputs);
  clb_buffer_release(reducer->scratch);
  clb_buffer_release(reducer->results);
}

#define UINT(value) CLB_VALUE(uint32_t, value)

static clb_status launch(const clb_device_reducer *reducer, clb_kernel *kernel, size_t group,
                         clb_buffer *series, size_t rows, clb_error *err) {
  const clb_series_job *job = reducer->job;
  const clb_grid by_series = clb_line(rows * clb_reduced_count(job), group);
  const clb_grid by_slot = {{clb_pieces(job->draw_count, group), CLB_SLOTS}, {group, 1}};
  const clb_arg values = CLB_BUFFER(series), draws = UINT(job->draw_count);
  const clb_arg inputs = CLB_BUFFER(reducer->inputs), results = CLB_BUFFER(reducer->results);
  switch (job->reduction) {
    case CLB_SUMMARISE:
      return CLB_LAUNCH(kernel, by_series, err, values, draws, CLB_BUFFER(reducer->probabilities),
                        UINT(job->quantiles), results);
    case CLB_LOO:
      return CLB_LAUNCH(kernel, by_series, err, values, UINT(rows), draws,
                        UINT(job->components - 1), inputs, CLB_BUFFER(reducer->scratch),
                        UINT(job->tail_capacity), results);
    case CLB_WAIC:
      return CLB_LAUNCH(kernel, by_series, err, values, draws, results);
    default:
      return CLB_LAUNCH(kernel, by_slot, err, values, UINT(rows), draws, UINT(job->stride), inputs,
                        results);
  }
}

clb_status clb_reducer_add(const clb_device_reducer *reducer, clb_kernel *kernel, size_t group,
                           clb_buffer *series, size_t first, size_t rows, clb_error *err) {
  const clb_series_job *job = reducer->job;
  const size_t threads = reducer->placement.threads;
  if (job->reduction == CLB_KEEP_ALL) {
    const size_t bytes = rows * job->draw_count * sizeof(double);
    for (size_t c = 0; c < job->components; c++) {
      double *to = job->out + (c * job->rows + first) * job->draw_count;
      CLB_TRY(clb_buffer_read(series, c * bytes, bytes, to, threads, err));
    }
    return CLB_OK;
  }
  if (job->reduction == CLB_LOO || job->reduction == CLB_OVER_ROWS) {
    for (size_t i = 0; i < rows; i++) reducer->host_inputs[i] = clb_series_row_at(job, first + i);
    CLB_TRY(clb_buffer_write(reducer->inputs, 0, rows * sizeof(clb_series_row),
                             reducer->host_inputs, threads, err));
  }
  CLB_TRY(launch(reducer, kernel, group, series, rows, err));
  if (job->reduction == CLB_OVER_ROWS) {
    if (first + rows < job->rows) return clb_device_finish(reducer->placement.device, err);
    return clb_buffer_read(reducer->results, 0, clb_reducer_slot_bytes(job), job->slots, threads,
                           err);
  }
  CLB_TRY(clb_buffer_read(reducer->results, 0, rows * row_results(job) * sizeof(double),
                          reducer->host_results, threads, err));
  for (size_t k = 0; k < rows * clb_reduced_count(job); k++) {
    const double *statistics = reducer->host_results + k * clb_statistic_count(job);
    clb_series_store(job, first + k % rows, k / rows, statistics);
  }
  return CLB_OK;
}
