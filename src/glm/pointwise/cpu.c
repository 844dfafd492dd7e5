/* Quantities by row and draw. The product is the gradient's with the roles exchanged: the draws are
 * laid out as tiles, and a block of the data's rows stands in for the coefficients. */
#include "glm/pointwise/job.h"

#include <string.h>

#include "base/monitor.h"
#include "base/sizes.h"
#include "base/threads.h"
#include "glm/cpu/layout.h"
#include "glm/pointwise/series.h"
#include "posterior/cpu/reduce.h"
#include "simd/lanes.h"

enum {
  MOST_BLOCK_ROWS = 16,
  BLOCK_BYTES = 512 * 1024, /* of series, which are read again soon */
  TILE_BYTES = 128 * 1024   /* of draws, which each group of rows reads */
};

/* In about cycles. */
static const double value_work = 30, task_work = 1e6, work_between_polls = 5e8;

/* A worker's scratch. */
typedef struct {
  double *eta;     /* [predictor][row][CLB_TILE_STRIDE] */
  double *series;  /* [row][component][stride] */
  double *columns; /* the block's offsets and dense columns, by group of rows */
  double *scratch; /* of the reduction */
} series_workspace;

typedef struct {
  const clb_pointwise_job *job;
  const clb_tile_steps *products;
  const clb_series_steps *steps;
  clb_row_reducer *reduce_row;
  size_t block_rows, tile_draws, components;
  double *intercepts; /* by predictor, over the padded draws */
  double *slopes;     /* by predictor, as tiles */
  clb_sparse_tile *sparse;

  size_t task_rows, first_row;        /* of the round of tasks at hand */
  series_workspace spaces[CLB_SLOTS]; /* by worker */
} cpu_engine;

static void read_columns(const clb_glm_data *data, size_t first, size_t count,
                         const clb_point_row *inputs, double *to) {
  for (size_t row = 0; row < count; row += CLB_GROUP) {
    const size_t width = clb_least(CLB_GROUP, count - row);
    for (size_t k = 0; k < width; k++) to[k] = inputs[row + k].offset;
    to += CLB_GROUP;
    for (size_t j = 0; j < data->dense_columns; j++, to += CLB_GROUP) {
      clb_column_read(&data->dense[j], first + row, width, data->centre[j], to);
    }
  }
}

/* `draws` is the predictor's first coefficient at the tile's first draw. */
static void add_entries(const cpu_engine *run, const clb_entries *entries, size_t rows,
                        const double *draws, size_t count, double *eta) {
  const size_t regular = clb_group_count(rows) * CLB_GROUP * entries->width;
  for (size_t e = 0; e < regular + entries->rest; e++) {
    const size_t row =
        e < regular ? e / (4 * entries->width) * 4 + e % 4 : entries->rest_row[e - regular];
    if (row >= rows) continue;
    const double *from = draws + entries->place[e] / CLB_GROUP * run->job->draw_count;
    run->steps->add_scaled(eta + row * CLB_TILE_STRIDE, from,
                           entries->value == NULL ? 1 : entries->value[e], count);
  }
}

static void predict_tile(const cpu_engine *run, const series_workspace *space, size_t first,
                         size_t rows, size_t draw, size_t count) {
  const clb_pointwise_job *job = run->job;
  const size_t columns = job->data->dense_columns;
  for (size_t a = 0; a < job->data->predictors; a++) {
    const size_t place = a * job->stride + draw;
    const clb_dense_tile tile = {run->slopes + place * columns, count, columns};
    const clb_outputs outputs = {rows, CLB_GROUP * (1 + columns), CLB_GROUP};
    double *eta = space->eta + a * run->block_rows * CLB_TILE_STRIDE;
    clb_fetch fetch = clb_no_fetch(tile.x);
    run->products->forward(&tile, run->intercepts + place, space->columns, outputs, eta, &fetch);
    if (run->sparse == NULL) continue;
    const clb_sparse_tile *sparse = &run->sparse[first / run->block_rows];
    const double *draws =
        job->draws + a * clb_coefficient_count(job->data) * job->draw_count + draw;
    const size_t real_draws = clb_least(count, job->draw_count - draw);
    add_entries(run, &sparse->ones, rows, draws, real_draws, eta);
    add_entries(run, &sparse->others, rows, draws, real_draws, eta);
  }
}

static void make_values(const cpu_engine *run, const clb_draw_run *part) {
  if (run->job->quantity != CLB_LINEAR) {
    run->steps->values[run->job->data->family->index](part);
    return;
  }
  for (size_t a = 0; a < run->components; a++) {
    memcpy(part->out + a * part->out_stride, part->eta + a * part->eta_stride,
           part->count * sizeof(double));
  }
}

static void run_block(const cpu_engine *run, const series_workspace *space, size_t first,
                      size_t slot) {
  const clb_pointwise_job *job = run->job;
  const size_t rows = clb_least(run->block_rows, job->data->rows - first);
  const size_t row_size = run->components * job->stride;
  clb_point_row inputs[MOST_BLOCK_ROWS];
  clb_pointwise_rows(job, first, rows, inputs);
  read_columns(job->data, first, rows, inputs, space->columns);
  for (size_t draw = 0; draw < job->stride; draw += run->tile_draws) {
    const size_t count = clb_least(run->tile_draws, job->stride - draw);
    predict_tile(run, space, first, rows, draw, count);
    for (size_t i = 0; i < rows; i++) {
      const clb_draw_run part = {.job = job,
                                 .inputs = &inputs[i],
                                 .row = first + i,
                                 .first_draw = draw,
                                 .count = count,
                                 .eta = space->eta + i * CLB_TILE_STRIDE,
                                 .out = space->series + i * row_size + draw,
                                 .eta_stride = run->block_rows * CLB_TILE_STRIDE,
                                 .out_stride = job->stride};
      make_values(run, &part);
    }
  }
  for (size_t i = 0; i < rows; i++) {
    run->reduce_row(&job->series, first + i, space->series + i * row_size, space->scratch, slot);
  }
}

/* A task's index in its round is its slot. */
static void run_task(void *context, size_t task, size_t worker) {
  const cpu_engine *run = context;
  const series_workspace *space = &run->spaces[worker];
  const size_t first = run->first_row + task * run->task_rows;
  const size_t end = clb_least(first + run->task_rows, run->job->data->rows);
  for (size_t row = first; row < end; row += run->block_rows) run_block(run, space, row, task);
}

/* `columns` and `zeros` have room for the dense columns. */
static void lay_out_draws(const cpu_engine *run, clb_column *columns, const double *zeros) {
  const clb_pointwise_job *job = run->job;
  const size_t count = job->draw_count, width = job->data->dense_columns;
  const clb_glm_data as_data = {.dense_columns = width, .dense = columns, .centre = zeros};
  for (size_t a = 0; a < job->data->predictors; a++) {
    const double *own = job->draws + a * clb_coefficient_count(job->data) * count;
    for (size_t s = 0; s < job->stride; s++) {
      run->intercepts[a * job->stride + s] = own[clb_least(s, count - 1)];
    }
    for (size_t j = 0; j < width; j++) columns[j].real = own + (1 + j) * count;
    for (size_t draw = 0; draw < count; draw += run->tile_draws) {
      run->products->gather(&as_data, draw, clb_least(run->tile_draws, count - draw),
                            run->slopes + (a * job->stride + draw) * width);
    }
  }
}

/* `bytes / each`, as a multiple of `grain` from that to `most`. */
static size_t fitting(size_t bytes, size_t each, size_t grain, size_t most) {
  return clb_clamp(bytes / each / grain * grain, grain, most);
}

static clb_status prepare(cpu_engine *run, size_t threads, clb_arena *arena, clb_error *err) {
  const clb_pointwise_job *job = run->job;
  const clb_glm_data *data = job->data;
  const size_t columns = data->dense_columns;
  run->block_rows = fitting(BLOCK_BYTES, run->components * job->stride * sizeof(double), CLB_GROUP,
                            MOST_BLOCK_ROWS);
  run->tile_draws =
      fitting(TILE_BYTES, (columns + 1) * sizeof(double), CLB_TILE_GRAIN, CLB_MAX_TILE);
  for (size_t k = 0; k < threads; k++) {
    run->spaces[k] = (series_workspace){
        CLB_TAKE(arena, double, (data->predictors * run->block_rows * CLB_TILE_STRIDE)),
        CLB_TAKE(arena, double, (run->block_rows * run->components * job->stride)),
        CLB_TAKE(arena, double, (run->block_rows * (1 + columns))),
        CLB_TAKE(arena, double, clb_reducer_scratch_size(&job->series))};
  }
  run->intercepts = CLB_TAKE(arena, double, (data->predictors * job->stride));
  run->slopes = CLB_TAKE(arena, double, (data->predictors * job->stride * columns));
  clb_column *draw_columns = CLB_TAKE(arena, clb_column, columns);
  const double *zeros = CLB_TAKE(arena, double, columns);
  if (arena->failed) return clb_no_memory(err, "a block of rows");
  lay_out_draws(run, draw_columns, zeros);
  if (data->sparse.columns == 0) return CLB_OK;
  return clb_sparse_tiles_make(data, run->block_rows, CLB_GROUP, arena, &run->sparse, err);
}

/* The rounds do not depend on the threads, so neither do the slots' sums. */
static clb_status run_rounds(cpu_engine *run, size_t threads, clb_error *err) {
  const clb_glm_data *data = run->job->data;
  const double entries = (double)clb_sparse_entries(&data->sparse);
  const double products = (double)data->dense_columns / 8 + entries / (double)data->rows;
  const double block_work =
      (double)(run->block_rows * run->job->stride) *
      ((double)run->components * value_work + (double)data->predictors * products);
  const size_t blocks = (size_t)(task_work / block_work) + 1;
  const size_t tasks = clb_least((size_t)(work_between_polls / block_work) + 4, CLB_SLOTS);
  run->task_rows = blocks * run->block_rows;
  for (run->first_row = 0; run->first_row < data->rows; run->first_row += tasks * run->task_rows) {
    CLB_TRY(clb_progress(CLB_POINTWISE_STAGE, run->first_row, data->rows, err));
    const size_t left = (data->rows - run->first_row + run->task_rows - 1) / run->task_rows;
    clb_parallel_for(threads, clb_least(tasks, left), run_task, run);
  }
  return CLB_OK;
}

clb_status clb_cpu_pointwise(const clb_pointwise_job *job, size_t threads, clb_error *err) {
  if (job->data->device_dense != NULL) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "The predictors are on an OpenCL device, so the CPU cannot use them. Use that "
                    "device, or bring them back with `as.matrix()`.");
  }
  cpu_engine run = {.job = job,
                    .products = CLB_WIDEST(clb_tile_steps),
                    .steps = CLB_WIDEST(clb_series_steps),
                    .reduce_row = CLB_WIDEST(clb_reduce_row),
                    .components = job->series.components};
  threads = clb_least(threads, CLB_SLOTS);
  clb_arena arena = {0};
  clb_status status = prepare(&run, threads, &arena, err);
  if (status == CLB_OK) status = run_rounds(&run, threads, err);
  clb_arena_release(&arena);
  return status;
}
