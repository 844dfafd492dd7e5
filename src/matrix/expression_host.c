/* Runs an expression one step at a time over blocks that stay in the cache. */
#include <string.h>

#include "base/bulk_copy.h"
#include "base/memory.h"
#include "matrix/expression_backends.h"
#include "matrix/launch.h"

enum {
  BLOCK = 256,
  TASK = 128 * BLOCK, /* elements; fixed, so that sums do not depend on the number of threads */
  BAND = 4 * BLOCK,   /* rows that one task sums across columns */
  LANES = 4
};

typedef void (*block_operation)(const double *a, const double *b, const double *c,
                                double *restrict out, size_t count);

/* A loop of constant length is one that compilers turn into vector instructions at -O2. */
#define DEFINE_BLOCK(name, symbol, value)                                      \
  static void block_##name(const double *a, const double *b, const double *c,  \
                           double *restrict out, size_t count) {               \
    if (count == BLOCK) {                                                      \
      for (size_t k = 0; k < BLOCK; k++) out[k] = op_##name(a[k], b[k], c[k]); \
    } else {                                                                   \
      for (size_t k = 0; k < count; k++) out[k] = op_##name(a[k], b[k], c[k]); \
    }                                                                          \
  }
CLB_OPERATIONS(DEFINE_BLOCK)
#define LIST_BLOCK(name, symbol, value) block_##name,
static const block_operation block_operations[] = {CLB_OPERATIONS(LIST_BLOCK)};

typedef struct {
  const clb_expression *expression;
  double *registers; /* a block for each step and worker */
  double *out;
  const clb_reduction_job *job;
  clb_accumulator *partials;
  size_t results_per_task, slice_length, slices;
} host_run;

static const double *read_leaf(const clb_expression *expression, clb_step step, size_t first,
                               size_t count, double *room) {
  if (step.operation == CLB_LEAF_SCALAR) return room; /* filled once, by run_tasks() */
  const clb_matrix *input = expression->inputs[step.operands[0]];
  if (step.operation == CLB_LEAF_MATRIX) return input->host + first;
  const bool across = step.operation == CLB_LEAF_ACROSS;
  const size_t period = across ? expression->rows : clb_matrix_count(input);
  size_t at = first % period, turn = first / period;
  for (size_t k = 0; k < count; k++) {
    room[k] = input->host[across ? turn : at];
    if (++at == period) {
      at = 0;
      turn++;
    }
  }
  return room;
}

/* At most BLOCK elements from `first` on. They last until the worker's next call. */
static const double *evaluate(const host_run *run, size_t worker, size_t first, size_t count) {
  const clb_expression *expression = run->expression;
  const double *values[CLB_MAX_STEPS], *last = run->registers;
  for (size_t s = 0; s < expression->step_count; s++) {
    const clb_step step = expression->steps[s];
    double *room = run->registers + (worker * expression->step_count + s) * BLOCK;
    if (step.operation >= CLB_LEAF_SCALAR) {
      last = read_leaf(expression, step, first, count, room);
    } else {
      block_operations[step.operation](values[step.operands[0]], values[step.operands[1]],
                                       values[step.operands[2]], room, count);
      last = room;
    }
    values[s] = last;
  }
  return last;
}

static clb_status run_tasks(host_run *run, size_t tasks, clb_task task, clb_error *err) {
  const clb_expression *expression = run->expression;
  const size_t threads = clb_least(expression->inputs[0]->placement.threads, tasks);
  const size_t blocks = threads * expression->step_count;
  run->registers = clb_allocate(blocks, BLOCK * sizeof(double));
  if (run->registers == NULL) return clb_no_memory(err, "an elementwise expression");
  for (size_t block = 0; block < blocks; block++) {
    const clb_step step = expression->steps[block % expression->step_count];
    for (size_t k = 0; step.operation == CLB_LEAF_SCALAR && k < BLOCK; k++) {
      run->registers[block * BLOCK + k] = expression->scalars[step.operands[0]];
    }
  }
  const clb_status status = clb_run_tasks(threads, tasks, task, run, err);
  clb_free(run->registers);
  return status;
}

static void store_task(void *context, size_t task, size_t worker) {
  const host_run *run = context;
  const size_t end = clb_least((task + 1) * TASK, run->expression->rows * run->expression->columns);
  for (size_t first = task * TASK; first < end; first += BLOCK) {
    const size_t count = clb_least(BLOCK, end - first);
    memcpy(run->out + first, evaluate(run, worker, first, count), count * sizeof(double));
  }
}

clb_status clb_host_store(const clb_expression *expression, clb_matrix *out, clb_error *err) {
  clb_ask_for_huge_pages(out->host, clb_matrix_count(out) * sizeof(double));
  host_run run = {.expression = expression, .out = out->host};
  return run_tasks(&run, clb_pieces(clb_matrix_count(out), TASK), store_task, err);
}

static bool is_plain_sum(clb_matrix_summary summary) {
  return accumulator_is_sum(summary.kind) && !summary.skip_missing;
}

/* Adds all the values to one accumulator. */
static void add_run(clb_matrix_summary summary, clb_accumulator *total, const double *values,
                    size_t count) {
  clb_accumulator part = accumulator_empty(summary.kind);
  size_t k = 0;
  if (is_plain_sum(summary)) {
    double sums[LANES] = {0};
    for (; k + LANES <= count; k += LANES) {
      for (size_t lane = 0; lane < LANES; lane++) sums[lane] += values[k + lane];
    }
    part = (clb_accumulator){(sums[0] + sums[1]) + (sums[2] + sums[3]), (double)k};
  }
  for (; k < count; k++) {
    if (!(summary.skip_missing && isnan(values[k])))
      part = accumulator_add(summary.kind, part, values[k]);
  }
  *total = accumulator_merge(summary.kind, *total, part);
}

/* Adds each value to its own accumulator. */
static void add_each(clb_matrix_summary summary, clb_accumulator *partials, const double *values,
                     size_t count) {
  if (is_plain_sum(summary)) {
    for (size_t k = 0; k < count; k++)
      partials[k] = accumulator_add(CLB_SUM, partials[k], values[k]);
    return;
  }
  for (size_t k = 0; k < count; k++) {
    if (summary.skip_missing && isnan(values[k])) continue;
    partials[k] = accumulator_add(summary.kind, partials[k], values[k]);
  }
}

/* Adds the elements from `first` to before `end`, which may span columns, to a slice's
 * accumulators. */
static void add_span(const host_run *run, size_t worker, clb_accumulator *partials, size_t first,
                     size_t end) {
  const clb_matrix_summary summary = run->job->summary;
  const size_t height = summary.margin == CLB_BY_ROW ? run->job->results : run->job->length;
  size_t i = first % height, j = first / height;
  for (; first < end; first += BLOCK) {
    const size_t count = clb_least(BLOCK, end - first);
    const double *values = evaluate(run, worker, first, count);
    double scaled[BLOCK];
    if (run->job->scale != 1) {
      for (size_t k = 0; k < count; k++) scaled[k] = values[k] * run->job->scale;
      values = scaled;
    }
    for (size_t done = 0; done < count;) {
      const size_t part = clb_least(count - done, height - i);
      if (summary.margin == CLB_BY_ROW) {
        add_each(summary, partials + i, values + done, part);
      } else {
        add_run(summary, partials + j, values + done, part);
      }
      done += part;
      i += part;
      if (i == height) {
        i = 0;
        j++;
      }
    }
  }
}

static void reduce_task(void *context, size_t task, size_t worker) {
  const host_run *run = context;
  const size_t results = run->job->results, length = run->job->length, slice = task % run->slices;
  const size_t low = task / run->slices * run->results_per_task;
  const size_t high = clb_least(low + run->results_per_task, results);
  const size_t from = slice * run->slice_length, to = clb_least(from + run->slice_length, length);
  clb_accumulator *partials = run->partials + slice * results;
  for (size_t r = low; r < high; r++) partials[r] = accumulator_empty(run->job->summary.kind);
  if (run->job->summary.margin != CLB_BY_ROW) { /* whole columns, or a part of one */
    add_span(run, worker, partials, low * length + from, (high - 1) * length + to);
  } else if (high - low == results) {
    add_span(run, worker, partials, from * results, to * results);
  } else {
    for (size_t j = from; j < to; j++) {
      add_span(run, worker, partials, low + j * results, high + j * results);
    }
  }
}

clb_status clb_host_reduce(const clb_expression *expression, const clb_reduction_job *job,
                           clb_error *err) {
  host_run run = {.expression = expression, .job = job};
  if (job->summary.margin == CLB_BY_ROW) {
    run.results_per_task = clb_least(BAND, job->results);
    run.slice_length = (size_t)8 * TASK / run.results_per_task;
  } else {
    run.results_per_task = clb_pieces(TASK, job->length);
    run.slice_length = TASK;
  }
  run.slices = clb_pieces(job->length, run.slice_length);
  run.partials = clb_allocate(job->results * run.slices, sizeof(clb_accumulator));
  if (run.partials == NULL) return clb_no_memory(err, "a reduction");
  const size_t tasks = run.slices * clb_pieces(job->results, run.results_per_task);
  const clb_status status = run_tasks(&run, tasks, reduce_task, err);
  if (status == CLB_OK) clb_finish_partials(job, run.partials, run.slices);
  clb_free(run.partials);
  return status;
}
