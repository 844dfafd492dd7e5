/* Quantities by row and draw on a device. For each block of rows, one kernel makes the linear
 * predictors, one the family's values and one their reduction. Only the reduction comes back. */
#include "glm/pointwise/job.h"

#include "base/monitor.h"
#include "glm/opencl/columns.h"
#include "glm/opencl/plan.h"
#include "glm/pointwise/opencl_program.h"
#include "opencl/content_key.h"
#include "posterior/opencl/reduce.h"

enum { DRAWS, CENTRE, PREPARED, FIXED, INPUTS, ETA, SERIES, BUFFERS };

enum { MOST_GROUPS = 65535 }; /* along a launch's second axis, on NVIDIA's cards */

/* A block's bounds. The second keeps a launch on a slow card far below a display's watchdog. */
static const double block_bytes = 512e6, block_products = 4e9;

typedef struct {
  const clb_pointwise_job *job;
  clb_placement placement;
  size_t block_rows;
  clb_pointwise_kernels kernels;
  clb_buffer *buffers[BUFFERS];
  size_t placed_from; /* the row at which `columns` start */
  clb_device_columns columns;
  clb_arena arena;
  clb_point_row *inputs;
  clb_device_reducer reducer;
} device_engine;

static clb_status upload(device_engine *run, size_t which, const double *values, size_t count,
                         clb_error *err) {
  const size_t bytes = count * sizeof(double);
  CLB_TRY(clb_buffer_create(run->placement.device, bytes, &run->buffers[which], err));
  return clb_buffer_write(run->buffers[which], 0, bytes, values, run->placement.threads, err);
}

/* The columns are placed as a fit places them, so the data cache usually has them. */
static clb_status place_columns(device_engine *run, const clb_glm_data *data, clb_error *err) {
  const clb_device_info *info = clb_device_describe(run->placement.device);
  const clb_plan_request request = {.batch = 1, .group_limit = run->kernels.group};
  const clb_glm_plan plan = clb_glm_plan_make(data, info, request);
  if (data->device_dense == NULL) {
    CLB_TRY(clb_dense_place(data, run->placement, plan.part_rows, NULL, 0, &run->columns, err));
  } else if (clb_buffer_device(data->device_dense) != run->placement.device) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The matrix is on another device than the one asked for. Use its own device.");
  }
  return clb_sparse_place(data, run->placement, plan.segment_length, &run->columns, err);
}

static clb_status place_draws(device_engine *run, clb_error *err) {
  const clb_pointwise_job *job = run->job;
  const clb_glm_data *data = job->data;
  CLB_TRY(upload(run, DRAWS, job->draws, job->draw_count * clb_parameter_count(data), err));
  CLB_TRY(upload(run, CENTRE, data->centre, data->dense_columns, err));
  CLB_TRY(upload(run, PREPARED, job->prepared, clb_prepared_count(data) * job->stride, err));
  return upload(run, FIXED, job->fixed, job->fixed_count * job->stride, err);
}

static size_t choose_block_rows(const device_engine *run, size_t row_bytes) {
  const clb_glm_data *data = run->job->data;
  const clb_device_info *info = clb_device_describe(run->placement.device);
  const double scale = info->is_cpu ? 1.0 / 16 : 1;
  const size_t room = clb_least((size_t)(clb_device_capacity(run->placement.device) / 2),
                                (size_t)info->max_buffer_bytes);
  const size_t products = run->job->draw_count * data->predictors * (data->dense_columns + 64);
  size_t rows = clb_least((size_t)(scale * block_bytes), room) / row_bytes;
  rows = clb_least(rows, (size_t)(scale * block_products) / products);
  rows = clb_tuned(info->tuning.block_rows, clb_least(rows, MOST_GROUPS / data->predictors));
  return clb_least(clb_most(rows / CLB_BLOCK_ROWS, 1) * CLB_BLOCK_ROWS, data->rows);
}

static clb_status make_workspace(device_engine *run, clb_error *err) {
  const clb_pointwise_job *job = run->job;
  const size_t series = job->draw_count * sizeof(double);
  const size_t per_row[BUFFERS] = {
      [INPUTS] = sizeof(clb_point_row),
      [ETA] = job->data->predictors * series,
      [SERIES] = job->quantity == CLB_LINEAR ? 0 : job->series.components * series};
  size_t row_bytes = clb_reducer_row_bytes(&job->series);
  for (size_t k = INPUTS; k < BUFFERS; k++) row_bytes += per_row[k];
  run->block_rows = choose_block_rows(run, row_bytes);
  for (size_t k = INPUTS; k < BUFFERS; k++) {
    const size_t bytes = per_row[k] * run->block_rows;
    CLB_TRY(clb_buffer_create(run->placement.device, bytes, &run->buffers[k], err));
  }
  run->inputs = CLB_TAKE(&run->arena, clb_point_row, run->block_rows);
  return clb_reducer_open(&run->reducer, run->block_rows, &run->arena, err);
}

static clb_grid over_draws(const device_engine *run, size_t draws, size_t height) {
  return (clb_grid){{clb_pieces(draws, run->kernels.group), height}, {run->kernels.group, 1}};
}

#define UINT(value) CLB_VALUE(uint32_t, value)
#define ULONG(value) CLB_VALUE(uint64_t, value)
#define OWN(which) CLB_BUFFER(run->buffers[which])

static clb_status find_values(const device_engine *run, const clb_dense_part *part, size_t first,
                              size_t rows, clb_error *err) {
  const clb_pointwise_job *job = run->job;
  const clb_glm_data *data = job->data;
  const size_t draws = job->draw_count, coefficients = clb_coefficient_count(data);
  const size_t blocks = clb_pieces(rows, CLB_BLOCK_ROWS) * data->predictors;
  CLB_TRY(CLB_LAUNCH(run->kernels.steps[PRODUCTS_KERNEL],
                     over_draws(run, clb_pieces(draws, 2), blocks), err, CLB_BUFFER(part->x),
                     OWN(CENTRE), ULONG(data->rows), ULONG(first - part->first_row), UINT(rows),
                     UINT(data->dense_columns), UINT(data->predictors), OWN(DRAWS), UINT(draws),
                     ULONG(coefficients), OWN(ETA)));
  if (data->offset != NULL || data->sparse.columns > 0) {
    const clb_device_columns *sparse = &run->columns;
    CLB_TRY(CLB_LAUNCH(
        run->kernels.steps[SPARSE_KERNEL], over_draws(run, draws, rows * data->predictors), err,
        OWN(INPUTS), UINT(first - run->placed_from), UINT(rows), CLB_BUFFER(sparse->row_start),
        UINT(sparse->per_row), CLB_BUFFER(sparse->row_column), CLB_BUFFER(sparse->row_value),
        UINT(data->dense_columns), OWN(DRAWS), UINT(draws), ULONG(coefficients), OWN(ETA)));
  }
  if (job->quantity == CLB_LINEAR) return CLB_OK;
  return CLB_LAUNCH(run->kernels.steps[VALUES_KERNEL], over_draws(run, draws, rows), err,
                    UINT(job->quantity), OWN(INPUTS), UINT(first), UINT(rows), UINT(draws),
                    UINT(data->classes), UINT(data->predictors), ULONG(job->seed), OWN(PREPARED),
                    OWN(FIXED), UINT(job->fixed_count), UINT(job->stride), OWN(ETA), OWN(SERIES));
}

static clb_status run_part(const device_engine *run, const clb_dense_part *part, clb_error *err) {
  const size_t end = part->first_row + part->rows;
  clb_buffer *series = run->buffers[run->job->quantity == CLB_LINEAR ? ETA : SERIES];
  for (size_t first = part->first_row; first < end; first += run->block_rows) {
    const size_t rows = clb_least(run->block_rows, end - first);
    CLB_TRY(clb_progress(CLB_POINTWISE_STAGE, first, run->job->data->rows, err));
    clb_pointwise_rows(run->job, first, rows, run->inputs);
    CLB_TRY(clb_buffer_write(run->buffers[INPUTS], 0, rows * sizeof(clb_point_row), run->inputs,
                             run->placement.threads, err));
    CLB_TRY(find_values(run, part, first, rows, err));
    CLB_TRY(clb_reducer_add(&run->reducer, run->kernels.steps[REDUCE_KERNEL], run->kernels.group,
                            series, first, rows, err));
  }
  return CLB_OK;
}

static clb_status run_placed(const device_engine *run, clb_error *err) {
  for (size_t i = 0; i < run->columns.part_count; i++) {
    clb_dense_part part = run->columns.parts[i];
    part.first_row += run->placed_from;
    CLB_TRY(run_part(run, &part, err));
  }
  return CLB_OK;
}

static bool leaves_capacity(const device_engine *run, size_t first, size_t rows, size_t spare) {
  const clb_glm_data *data = run->job->data;
  const double bytes =
      clb_design_bytes(data, rows, clb_range_entries(&data->sparse, first, rows), false);
  return bytes + (double)spare <= (double)clb_device_capacity(run->placement.device);
}

/* Whether all the columns fit beside the workspace of a few blocks. */
static bool fits_at_once(const device_engine *run) {
  const clb_pointwise_job *job = run->job;
  if (job->data->device_dense != NULL) return true;
  const size_t series = job->data->predictors + job->series.components + 1;
  const size_t block = CLB_BLOCK_ROWS * series * job->stride * sizeof(double);
  return leaves_capacity(run, 0, job->data->rows,
                         2 * (block + clb_reducer_slot_bytes(&job->series)));
}

/* Columns that the device has no room for go through it a range of rows at a time. */
static clb_status run_in_pieces(device_engine *run, clb_error *err) {
  const clb_glm_data *data = run->job->data;
  CLB_TRY(make_workspace(run, err));
  for (size_t first = 0, rows = 0; first < data->rows; first += rows) {
    rows = data->rows - first;
    while (rows > CLB_BLOCK_ROWS && !leaves_capacity(run, first, rows, 0)) {
      rows = clb_pieces(rows / 2, CLB_BLOCK_ROWS) * CLB_BLOCK_ROWS;
    }
    clb_arena arena = {0};
    clb_glm_data piece;
    run->placed_from = first;
    clb_status status = clb_row_range(data, first, rows, &arena, &piece, err);
    if (status == CLB_OK) status = place_columns(run, &piece, err);
    clb_arena_release(&arena);
    CLB_TRY(status);
    CLB_TRY(run_placed(run, err));
    clb_columns_release(&run->columns);
  }
  return CLB_OK;
}

static clb_status run_at_once(device_engine *run, clb_error *err) {
  const clb_glm_data *data = run->job->data;
  CLB_TRY(place_columns(run, data, err));
  CLB_TRY(make_workspace(run, err));
  if (data->device_dense == NULL) return run_placed(run, err);
  return run_part(run, &(clb_dense_part){0, data->rows, data->device_dense}, err);
}

static clb_status run_all(device_engine *run, clb_error *err) {
  CLB_TRY(clb_pointwise_build_tried(run->job, run->placement, &run->kernels, err));
  CLB_TRY(place_draws(run, err));
  return fits_at_once(run) ? run_at_once(run, err) : run_in_pieces(run, err);
}

clb_status clb_opencl_pointwise(const clb_pointwise_job *job, clb_placement placement,
                                clb_error *err) {
  device_engine run = {
      .job = job, .placement = placement, .reducer = {.job = &job->series, .placement = placement}};
  const clb_status status = run_all(&run, err);
  clb_pointwise_kernels_release(&run.kernels);
  for (size_t k = 0; k < BUFFERS; k++) clb_buffer_release(run.buffers[k]);
  clb_columns_release(&run.columns);
  clb_reducer_release(&run.reducer);
  clb_arena_release(&run.arena);
  return status;
}
