/* The passes at one parameter vector: values per row, and the weighted Gram matrix. The Gram
 * matrix is the gradient's backward product, with weighted columns in place of the derivatives. */
#include <string.h>

#include "base/monitor.h"
#include "base/threads.h"
#include "glm/cpu/pass.h"

enum {
  BAND = 128, /* columns of the Gram matrix that one task makes */
  PANEL = 60, /* columns of a tile that stay in the cache while a band's groups use them */
  MOST_TASKS = 64,
  ROW_WORK = 64 /* multiplications that take as long as a formula */
};

static const double least_task_work = 2e5, work_between_polls = 5e8; /* in multiplications */

/* From the linear predictors in the worker's scratch. */
static void describe(const clb_cpu_pass *pass, const clb_tile *tile, size_t worker,
                     clb_description out) {
  const clb_glm_data *data = pass->layout.data;
  const clb_term_rows rows = {
      tile->dense.rows, tile->inputs.y,   tile->inputs.extra, tile->inputs.weights,
      pass->prepared,   data->predictors, data->classes,      clb_cpu_pass_eta(pass, worker)};
  pass->layout.steps->terms[data->family->index].describe(&rows, &out);
}

static void copy_rows(const clb_tile *tile, size_t rows, const double *from, size_t columns,
                      double *to) {
  for (size_t k = 0; to != NULL && k < columns; k++) {
    memcpy(to + k * rows + tile->first, from + k * CLB_TILE_STRIDE, tile->count * sizeof(double));
  }
}

typedef struct {
  const clb_cpu_pass *pass;
  clb_row_values values;
} rows_job;

static void describe_share(void *context, size_t share, size_t worker) {
  const rows_job *job = context;
  const clb_cpu_pass *pass = job->pass;
  const clb_glm_data *data = pass->layout.data;
  double *eta = clb_cpu_pass_eta(pass, worker), d_y[CLB_MAX_TILE], information[CLB_MAX_TILE];
  for (size_t index = pass->share_start[share]; index < pass->share_start[share + 1]; index++) {
    const clb_tile tile = clb_cpu_pass_start_tile(pass, index, worker);
    copy_rows(&tile, data->rows, eta, data->predictors, job->values.eta);
    describe(pass, &tile, worker, (clb_description){0, 0, eta, d_y, information});
    copy_rows(&tile, data->rows, eta, data->predictors, job->values.d_eta);
    copy_rows(&tile, data->rows, d_y, 1, job->values.d_y);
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
  clb_information out;
  size_t order; /* 0 if no Gram matrix is wanted */
  size_t bands, shares, slices, slice;
  size_t joined; /* short tiles that follow each other in the packed copy, and are taken as one */
  size_t triangle_size, share_size;
  double *sums; /* by share: each pair's triangle (see group_at()), and then the dpars' sums */
  double
      *scratch; /* by worker: each pair's W; then the derivatives, or a band's weighted columns */
  size_t scratch_size;
} gram_job;

/* The group of columns from q on has the rows up to q + CLB_GROUP. */
static size_t group_at(size_t q) { return q * (q + CLB_GROUP) / 2; }

static void add_band(const gram_job *job, const clb_dense_tile *tile, size_t first,
                     const double *weights, double *weighted, double *sums) {
  const clb_tile_steps *steps = job->pass->layout.steps;
  const size_t end = clb_least(first + BAND, job->order);
  for (size_t q = first; q < end; q++) {
    steps->weigh(tile, q, weights, weighted + (q - first) * CLB_TILE_STRIDE);
  }
  for (size_t from = 0, to = PANEL + 1; from < end; from = to, to += PANEL) {
    for (size_t q = first; q < end; q += CLB_GROUP) {
      const size_t last = clb_least(to, clb_least(q + CLB_GROUP, end));
      if (from >= last) continue;
      const clb_outputs group = {clb_least(CLB_GROUP, end - q), 0, CLB_GROUP};
      clb_fetch fetch = clb_no_fetch(weights);
      steps->backward(tile, from, last, weighted + (q - first) * CLB_TILE_STRIDE, group,
                      sums + group_at(q), &fetch);
    }
  }
}

static size_t run_count(const gram_job *job) {
  return (job->pass->layout.tile_count + job->joined - 1) / job->joined;
}

/* Adds the part of the dpars' information that the terms hold. */
static void add_dpars(const clb_cpu_pass *pass, const clb_tile *tile, size_t worker,
                      clb_description out, double *sums) {
  const clb_family *family = pass->layout.data->family;
  for (out.a = 1; out.a <= family->dpar_count && (family->traits & CLB_INFORMS_BY_ROW); out.a++) {
    for (out.b = 1; out.b <= out.a; out.b++, sums++) {
      describe(pass, tile, worker, out);
      for (size_t i = 0; i < tile->count; i++) *sums += out.information[i];
    }
  }
}

/* The dense columns of one run of joined tiles, with each pair's W in the worker's scratch. Only
 * the first band has `dpar_sums`, and hands the weights out. */
static clb_dense_tile start_run(const gram_job *job, size_t run, size_t worker, double *dpar_sums) {
  const clb_cpu_pass *pass = job->pass;
  const clb_glm_data *data = pass->layout.data;
  const size_t first = run * job->joined,
               end = clb_least(first + job->joined, pass->layout.tile_count);
  clb_dense_tile whole = {NULL, 0, data->dense_columns};
  double d_y[CLB_MAX_TILE], *weights = job->scratch + worker * job->scratch_size;
  clb_description out = {.d_eta = weights + job->out.count * CLB_TILE_STRIDE, .d_y = d_y};
  for (size_t index = first; index < end; index++) {
    const clb_tile tile = clb_cpu_pass_start_tile(pass, index, worker);
    out.information = weights + whole.rows;
    if (dpar_sums != NULL && job->out.dpars != NULL) add_dpars(pass, &tile, worker, out, dpar_sums);
    for (size_t k = 0; k < job->out.count; k++, out.information += CLB_TILE_STRIDE) {
      clb_pair_at(job->out.first + k, &out.a, &out.b);
      describe(pass, &tile, worker, out);
    }
    if (dpar_sums != NULL)
      copy_rows(&tile, data->rows, weights + whole.rows, job->out.count, job->out.row_weights);
    if (index == first) whole.x = tile.dense.x;
    whole.rows += tile.dense.rows;
  }
  return whole;
}

static void add_grams(void *context, size_t task, size_t worker) {
  const gram_job *job = context;
  const size_t share = task % job->shares, band = job->bands - 1 - task / job->shares;
  const size_t piece = share * job->slices + job->slice, pieces = job->shares * job->slices;
  const size_t runs = run_count(job), pairs = job->out.count;
  double *weights = job->scratch + worker * job->scratch_size,
         *sums = job->sums + share * job->share_size;
  for (size_t run = runs * piece / pieces; run < runs * (piece + 1) / pieces; run++) {
    const clb_dense_tile tile =
        start_run(job, run, worker, band == 0 ? sums + pairs * job->triangle_size : NULL);
    for (size_t k = 0; k < pairs; k++) {
      add_band(job, &tile, band * BAND, weights + k * CLB_TILE_STRIDE,
               weights + pairs * CLB_TILE_STRIDE, sums + k * job->triangle_size);
    }
  }
}

static void plan_grams(gram_job *job) {
  const clb_tile_layout *layout = &job->pass->layout;
  const double rows = (double)layout->data->rows, order = (double)job->order;
  const double work = rows * (double)job->out.count * (order * order / 2 + ROW_WORK);
  job->bands = job->order > 0 ? (job->order + BAND - 1) / BAND : 1;
  job->joined = layout->is_packed ? (CLB_SHORT_TILE - 1) / layout->tile_rows + 1 : 1;
  job->shares = 1;
  /* The last condition keeps a pair's sums to a sixteenth of the data's size. */
  while (2 * job->shares * job->bands <= MOST_TASKS && 2 * job->shares <= run_count(job) &&
         2 * (double)job->shares * least_task_work <= work &&
         16 * (double)job->shares * order <= rows) {
    job->shares *= 2;
  }
  job->slices = (size_t)(work / work_between_polls / (double)job->pass->threads) + 1;
  const size_t rounded = clb_group_count(job->order) * CLB_GROUP;
  job->triangle_size = group_at(rounded);
  job->share_size = job->out.count * job->triangle_size + CLB_LINE * clb_dpar_pairs(layout->data);
  const size_t columns = clb_most(clb_least(BAND, rounded), layout->data->predictors);
  job->scratch_size = (job->out.count + columns) * CLB_TILE_STRIDE;
}

static clb_status sum_grams(gram_job *job, const double *parameters, clb_error *err) {
  const clb_cpu_pass *pass = job->pass;
  for (job->slice = 0; job->slice < job->slices; job->slice++) {
    if (job->slice > 0) CLB_TRY(clb_poll(err));
    clb_parallel_for(pass->threads, job->shares * job->bands, add_grams, job);
  }
  for (size_t share = 1; share < job->shares; share++) {
    pass->layout.steps->drain(job->sums, job->sums + share * job->share_size, job->share_size);
  }
  const double *sums = job->sums;
  for (size_t k = 0; k < job->out.count; k++, sums += job->triangle_size) {
    double *gram = clb_information_pair(pass->layout.data, &job->out, k).grams;
    for (size_t q = 0; gram != NULL && q < job->order; q++) {
      const double *from = sums + group_at(q - q % CLB_GROUP) + q % CLB_GROUP;
      for (size_t j = 0; j <= q; j++)
        gram[q * job->order + j] = gram[j * job->order + q] = from[j * CLB_GROUP];
    }
  }
  if (job->out.dpars == NULL) return CLB_OK;
  memcpy(job->out.dpars, sums, clb_dpar_pairs(pass->layout.data) * sizeof *sums);
  clb_family_add_information(pass->layout.data, &pass->constants, parameters, job->out.dpars);
  return CLB_OK;
}

clb_status clb_cpu_pass_information(clb_pass *base, const double *parameters,
                                    const clb_information *out, clb_error *err) {
  clb_cpu_pass *pass = (clb_cpu_pass *)base;
  CLB_TRY(clb_layout_pack(&pass->layout, pass->threads, err));
  clb_cpu_pass_load(pass, 1, parameters);
  gram_job job = {pass, *out, .order = out->grams ? pass->layout.data->dense_columns + 1 : 0};
  plan_grams(&job);
  clb_arena arena = {0};
  job.sums = CLB_TAKE(&arena, double, (job.shares * job.share_size));
  job.scratch = CLB_TAKE(&arena, double, (pass->threads * job.scratch_size));
  const clb_status status =
      arena.failed ? clb_no_memory(err, "the information") : sum_grams(&job, parameters, err);
  clb_arena_release(&arena);
  return status;
}
