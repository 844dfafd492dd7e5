/* Runs a stage one step at a time over blocks that stay in the cache. */
#include <string.h>

#include "base/bulk_copy.h"
#include "base/sizes.h"
#include "base/threads.h"
#include "graph/stage.h"

enum {
  BLOCK = 256,
  TASK = 128 * BLOCK, /* elements; fixed, so that sums do not depend on the number of threads */
  BAND = 4 * BLOCK,   /* rows that one task sums across columns */
  LANES = 4
};

typedef void (*block_operation)(const double *a, const double *b, const double *c,
                                double *restrict out, size_t count);

/* A loop of constant length is one that compilers turn into vector instructions at -O2. */
#define DEFINE_BLOCK(name, symbol, accuracy, value)                            \
  static void block_##name(const double *a, const double *b, const double *c,  \
                           double *restrict out, size_t count) {               \
    if (count == BLOCK) {                                                      \
      for (size_t k = 0; k < BLOCK; k++) out[k] = op_##name(a[k], b[k], c[k]); \
    } else {                                                                   \
      for (size_t k = 0; k < count; k++) out[k] = op_##name(a[k], b[k], c[k]); \
    }                                                                          \
  }
CLB_R_OPERATIONS(DEFINE_BLOCK)
#define LIST_BLOCK(name, symbol, accuracy, value) block_##name,
static const block_operation block_operations[] = {CLB_R_OPERATIONS(LIST_BLOCK)};

static const double *load(const clb_stage *stage, clb_step step, size_t first, size_t count,
                          double *block) {
  const clb_matrix *input = stage->inputs[step.operands[0]];
  if (step.operation == CLB_OP_INPUT) return input->host + first;
  const bool across = step.operation == CLB_OP_ACROSS;
  const size_t period = across ? stage->shape.rows : clb_matrix_count(input);
  size_t at = first % period, turn = first / period;
  for (size_t k = 0; k < count; k++) {
    block[k] = input->host[across ? turn : at];
    if (++at == period) {
      at = 0;
      turn++;
    }
  }
  return block;
}

/* At most BLOCK elements from `first` on. They last until the worker's next call. */
static const double *evaluate(const clb_stage *stage, size_t worker, size_t first, size_t count) {
  const double *values[CLB_STAGE_STEPS], *last = stage->workspace;
  for (size_t s = 0; s < stage->step_count; s++) {
    const clb_step step = stage->steps[s];
    double *block = stage->workspace + (worker * stage->step_count + s) * BLOCK;
    if (step.operation < CLB_OP_SCALAR) {
      block_operations[step.operation](values[step.operands[0]], values[step.operands[1]],
                                       values[step.operands[2]], block, count);
    }
    /* start() has filled a scalar's block. */
    values[s] = last =
        step.operation > CLB_OP_SCALAR ? load(stage, step, first, count, block) : block;
  }
  return last;
}

static void store_task(void *context, size_t task, size_t worker) {
  const clb_stage *stage = context;
  const size_t end = clb_least((task + 1) * TASK, stage->length);
  for (size_t first = task * TASK; first < end; first += BLOCK) {
    const size_t count = clb_least(BLOCK, end - first);
    memcpy(stage->out.host + first, evaluate(stage, worker, first, count), count * sizeof(double));
  }
}

static bool is_plain_sum(clb_reduction reduction) {
  return accumulator_is_sum(reduction.kind) && !reduction.skip_missing;
}

/* Adds all the values to one accumulator. */
static void add_run(clb_reduction reduction, clb_accumulator *total, const double *values,
                    size_t count) {
  clb_accumulator part = accumulator_empty(reduction.kind);
  size_t k = 0;
  if (is_plain_sum(reduction)) {
    double sums[LANES] = {0};
    for (; k + LANES <= count; k += LANES) {
      for (size_t lane = 0; lane < LANES; lane++) sums[lane] += values[k + lane];
    }
    part = (clb_accumulator){(sums[0] + sums[1]) + (sums[2] + sums[3]), (double)k};
  }
  for (; k < count; k++) {
    if (!(reduction.skip_missing && isnan(values[k])))
      part = accumulator_add(reduction.kind, part, values[k]);
  }
  *total = accumulator_merge(reduction.kind, *total, part);
}

/* Adds each value to its own accumulator. */
static void add_each(clb_reduction reduction, clb_accumulator *partials, const double *values,
                     size_t count) {
  if (is_plain_sum(reduction)) {
    for (size_t k = 0; k < count; k++)
      partials[k] = accumulator_add(CLB_SUM, partials[k], values[k]);
    return;
  }
  for (size_t k = 0; k < count; k++) {
    if (reduction.skip_missing && isnan(values[k])) continue;
    partials[k] = accumulator_add(reduction.kind, partials[k], values[k]);
  }
}

/* Adds the elements from `first` to before `end`, which may span columns, to a slice's
 * accumulators. */
static void add_span(const clb_stage *stage, size_t worker, clb_accumulator *partials, size_t first,
                     size_t end) {
  const clb_reduction reduction = stage->reduction;
  const size_t height = reduction.margin == CLB_BY_ROW ? stage->results : stage->length;
  size_t i = first % height, j = first / height;
  for (; first < end; first += BLOCK) {
    const size_t count = clb_least(BLOCK, end - first);
    const double *values = evaluate(stage, worker, first, count);
    double scaled[BLOCK];
    if (stage->scale != 1) {
      for (size_t k = 0; k < count; k++) scaled[k] = values[k] * stage->scale;
      values = scaled;
    }
    for (size_t done = 0; done < count;) {
      const size_t part = clb_least(count - done, height - i);
      if (reduction.margin == CLB_BY_ROW) {
        add_each(reduction, partials + i, values + done, part);
      } else {
        add_run(reduction, partials + j, values + done, part);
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
  const clb_stage *stage = context;
  const size_t results = stage->results, length = stage->length, slice = task % stage->slices;
  const size_t low = task / stage->slices * stage->results_per_task;
  const size_t high = clb_least(low + stage->results_per_task, results);
  const size_t from = slice * stage->slice_length,
               to = clb_least(from + stage->slice_length, length);
  clb_accumulator *partials = stage->partials + slice * results;
  for (size_t r = low; r < high; r++) partials[r] = accumulator_empty(stage->reduction.kind);
  if (stage->reduction.margin != CLB_BY_ROW) { /* whole columns, or a part of one */
    add_span(stage, worker, partials, low * length + from, (high - 1) * length + to);
  } else if (high - low == results) {
    add_span(stage, worker, partials, from * results, to * results);
  } else {
    for (size_t j = from; j < to; j++) {
      add_span(stage, worker, partials, low + j * results, high + j * results);
    }
  }
}

static size_t threads_for(const clb_stage *stage) {
  return clb_least(stage->where.threads, stage->task_count);
}

static clb_status prepare(clb_plan *plan, clb_stage *stage, clb_error *err) {
  const bool by_row = stage->reduction.margin == CLB_BY_ROW;
  stage->results_per_task =
      by_row ? clb_least(BAND, stage->results) : clb_pieces(TASK, stage->length);
  stage->slice_length = by_row ? (size_t)8 * TASK / stage->results_per_task : TASK;
  stage->slices = clb_pieces(stage->length, stage->slice_length);
  stage->task_count = stage->slices * clb_pieces(stage->results, stage->results_per_task);
  plan->workspace_count =
      clb_most(plan->workspace_count, threads_for(stage) * stage->step_count * BLOCK);
  if (stage->reduces) {
    stage->partials = CLB_TAKE(&plan->arena, clb_accumulator, stage->results * stage->slices);
  } else {
    clb_ask_for_huge_pages(stage->out.host, stage->length * sizeof(double));
  }
  return plan->arena.failed ? clb_no_memory(err, "a reduction") : CLB_OK;
}

static clb_status start(clb_stage *stage, clb_error *err) {
  for (size_t block = 0; block < threads_for(stage) * stage->step_count; block++) {
    const clb_step step = stage->steps[block % stage->step_count];
    if (step.operation != CLB_OP_SCALAR) continue;
    const double scalar = stage->scalars[step.operands[0]];
    for (size_t k = 0; k < BLOCK; k++) stage->workspace[block * BLOCK + k] = scalar;
  }
  return clb_run_tasks(threads_for(stage), stage->task_count,
                       stage->reduces ? reduce_task : store_task, stage, err);
}

static clb_status collect(clb_stage *stage, clb_error *err) {
  (void)err;
  clb_merge_partials(stage, stage->slices);
  return CLB_OK;
}

const clb_graph_backend clb_graph_cpu = {prepare, start, collect};
