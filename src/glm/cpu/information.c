/* The passes at one parameter vector: values per row, and the weighted Gram matrix. The Gram
 * matrix is the gradient's backward product, with weighted columns in place of the derivatives. */
#include <string.h>

#include "base/monitor.h"
#include "base/threads.h"
#include "glm/cpu/pass.h"

enum {
  BAND = 128, /* columns of the Gram matrix that one task makes */
  PANEL = 60, /* columns of a tile that stay in the cache while a band's groups use them */
  MOST_TASKS = 64
};

static const double least_task_work = 2e5, work_between_polls = 5e8; /* in multiplications */

/* Leaves the weighted derivatives in `eta`. */
static void describe(const clb_cpu_pass *pass, const clb_tile *tile, size_t a, size_t b,
                     double *eta, double *d_y, double *information) {
  const clb_glm_data *data = pass->layout.data;
  const clb_term_rows rows = {
      tile->dense.rows, tile->inputs.y,   tile->inputs.extra, tile->inputs.weights,
      pass->prepared,   data->predictors, data->classes,      eta};
  pass->layout.steps->terms[data->family->index].describe(&rows, a, b, d_y, information);
}

static void copy_rows(const clb_tile *tile, size_t rows, const double *from, size_t columns,
                      double *to) {
  for (size_t k = 0; to != NULL && k < columns; k++) {
    memcpy(to + k * rows + tile->first, from + k * CLB_TILE_STRIDE, tile->count * sizeof(double));
  }
}

typedef struct {
  const clb_cpu_pass *pass;
  size_t a, b;
  clb_row_values values;
  double *information;
} rows_job;

static void describe_share(void *context, size_t share, size_t worker) {
  const rows_job *job = context;
  const clb_cpu_pass *pass = job->pass;
  const clb_glm_data *data = pass->layout.data;
  double *eta = clb_cpu_pass_eta(pass, worker), d_y[CLB_MAX_TILE], information[CLB_MAX_TILE];
  for (size_t index = pass->share_start[share]; index < pass->share_start[share + 1]; index++) {
    const clb_tile tile = clb_cpu_pass_start_tile(pass, index, worker);
    copy_rows(&tile, data->rows, eta, data->predictors, job->values.eta);
    describe(pass, &tile, job->a, job->b, eta, d_y, information);
    copy_rows(&tile, data->rows, eta, data->predictors, job->values.d_eta);
    copy_rows(&tile, data->rows, d_y, 1, job->values.d_y);
    copy_rows(&tile, data->rows, information, 1, job->information);
  }
}

clb_status clb_cpu_pass_rows(clb_pass *base, const double *parameters, const clb_row_values *out,
                             clb_error *err) {
  (void)err;
  clb_cpu_pass *pass = (clb_cpu_pass *)base;
  clb_cpu_pass_load(pass, 1, parameters);
  rows_job job = {.pass = pass, .values = *out};
  clb_parallel_for(pass->threads, pass->share_count, describe_share, &job);
  return CLB_OK;
}

/* A task is one band over one share of the tiles. The tasks run a slice of their tiles at a time,
 * so that the work can be interrupted. */
typedef struct {
  const clb_cpu_pass *pass;
  size_t a, b;
  double *row_weights;
  size_t order, bands, shares, slices, slice;
  size_t joined; /* short tiles that follow each other in the packed copy, and are taken as one */
  size_t share_size;
  double *sums;     /* by share and group: the triangle, see group_at() */
  double *weighted; /* by worker: a band's weighted columns */
  size_t weighted_size;
} gram_job;

/* The group of columns from q on has the rows up to q + CLB_GROUP. */
static size_t group_at(size_t q) { return q * (q + CLB_GROUP) / 2; }

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static void add_band(const gram_job *job, const clb_dense_tile *tile, size_t first,
                     const double *weights, double *weighted, double *sums) {
  const clb_tile_steps *steps = job->pass->layout.steps;
  const size_t end = least(first + BAND, job->order);
  for (size_t q = first; q < end; q++) {
    steps->weigh(tile, q, weights, weighted + (q - first) * CLB_TILE_STRIDE);
  }
  for (size_t from = 0, to = PANEL + 1; from < end; from = to, to += PANEL) {
    for (size_t q = first; q < end; q += CLB_GROUP) {
      const size_t last = least(to, least(q + CLB_GROUP, end));
      if (from >= last) continue;
      const clb_outputs group = {least(CLB_GROUP, end - q), 0, CLB_GROUP};
      clb_fetch fetch = clb_no_fetch(weights);
      steps->backward(tile, from, last, weighted + (q - first) * CLB_TILE_STRIDE, group,
                      sums + group_at(q), &fetch);
    }
  }
}

static size_t run_count(const gram_job *job) {
  return (job->pass->layout.tile_count + job->joined - 1) / job->joined;
}

/* The dense columns and the weights of one run of joined tiles. */
static clb_dense_tile start_run(const gram_job *job, size_t run, size_t band, size_t worker,
                                double *weights) {
  const clb_cpu_pass *pass = job->pass;
  const size_t first = run * job->joined, end = least(first + job->joined, pass->layout.tile_count);
  clb_dense_tile whole = {NULL, 0, job->order - 1};
  double d_y[CLB_MAX_TILE];
  for (size_t index = first; index < end; index++) {
    const clb_tile tile = clb_cpu_pass_start_tile(pass, index, worker);
    describe(pass, &tile, job->a, job->b, clb_cpu_pass_eta(pass, worker), d_y,
             weights + whole.rows);
    if (band == 0) copy_rows(&tile, 0, weights + whole.rows, 1, job->row_weights);
    if (index == first) whole.x = tile.dense.x;
    whole.rows += tile.dense.rows;
  }
  return whole;
}

static void add_gram(void *context, size_t task, size_t worker) {
  const gram_job *job = context;
  const size_t share = task % job->shares, band = job->bands - 1 - task / job->shares;
  const size_t piece = share * job->slices + job->slice, pieces = job->shares * job->slices;
  const size_t runs = run_count(job);
  double weights[CLB_MAX_TILE];
  for (size_t run = runs * piece / pieces; run < runs * (piece + 1) / pieces; run++) {
    const clb_dense_tile tile = start_run(job, run, band, worker, weights);
    add_band(job, &tile, band * BAND, weights, job->weighted + worker * job->weighted_size,
             job->sums + share * job->share_size);
  }
}

static void plan_gram(gram_job *job) {
  const clb_tile_layout *layout = &job->pass->layout;
  const double rows = (double)layout->data->rows, order = (double)job->order;
  const double work = rows * order * order / 2;
  job->bands = (job->order + BAND - 1) / BAND;
  job->joined = layout->is_packed ? (CLB_SHORT_TILE - 1) / layout->tile_rows + 1 : 1;
  job->shares = 1;
  /* The last condition keeps the shares' sums to a sixteenth of the data's size. */
  while (2 * job->shares * job->bands <= MOST_TASKS && 2 * job->shares <= run_count(job) &&
         2 * (double)job->shares * least_task_work <= work &&
         16 * (double)job->shares * order <= rows) {
    job->shares *= 2;
  }
  job->slices = (size_t)(work / work_between_polls / (double)job->pass->threads) + 1;
  const size_t rounded = clb_group_count(job->order) * CLB_GROUP;
  job->share_size = group_at(rounded);
  job->weighted_size = least(BAND, rounded) * CLB_TILE_STRIDE;
}

static clb_status sum_gram(gram_job *job, double *gram, clb_error *err) {
  for (job->slice = 0; job->slice < job->slices; job->slice++) {
    if (job->slice > 0) CLB_TRY(clb_poll(err));
    clb_parallel_for(job->pass->threads, job->shares * job->bands, add_gram, job);
  }
  for (size_t share = 1; share < job->shares; share++) {
    job->pass->layout.steps->drain(job->sums, job->sums + share * job->share_size, job->share_size);
  }
  for (size_t q = 0; q < job->order; q++) {
    const double *from = job->sums + group_at(q - q % CLB_GROUP) + q % CLB_GROUP;
    for (size_t j = 0; j <= q; j++) {
      gram[q * job->order + j] = gram[j * job->order + q] = from[j * CLB_GROUP];
    }
  }
  return CLB_OK;
}

clb_status clb_cpu_pass_information(clb_pass *base, const double *parameters, size_t a, size_t b,
                                    double *gram, double *row_weights, clb_error *err) {
  clb_cpu_pass *pass = (clb_cpu_pass *)base;
  CLB_TRY(clb_layout_pack(&pass->layout, pass->threads, err));
  clb_cpu_pass_load(pass, 1, parameters);
  if (gram == NULL) {
    rows_job job = {.pass = pass, .a = a, .b = b};
    job.information = row_weights;
    clb_parallel_for(pass->threads, pass->share_count, describe_share, &job);
    return CLB_OK;
  }
  gram_job job = {.pass = pass, .a = a, .b = b, .order = pass->layout.data->dense_columns + 1};
  job.row_weights = row_weights;
  plan_gram(&job);
  clb_arena arena = {0};
  job.sums = CLB_TAKE(&arena, double, job.shares *job.share_size);
  job.weighted = CLB_TAKE(&arena, double, pass->threads *job.weighted_size);
  const clb_status status =
      arena.failed ? clb_no_memory(err, "the information") : sum_gram(&job, gram, err);
  clb_arena_release(&arena);
  return status;
}
