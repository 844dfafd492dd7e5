#include "testing/roofline.h"

#include <math.h>

#include "base/bulk_copy.h"
#include "base/monitor.h"
#include "base/threads.h"
#include "glm/cpu/layout.h"

enum {
  TASKS_PER_THREAD = 16,
  MOST_RUNS = 8,
  FURTHEST_AHEAD = 1024,
  PRODUCTS_IN_TASK = 3 << 20,
  FORMULAS_IN_TASK = 1 << 16
};

typedef struct {
  const clb_roofline_steps *steps;
  size_t count; /* of values in one task */
  double *values;
  size_t runs, ahead;
  const clb_family *family;
  size_t predictors;
} roofline_job;

static double fastest(clb_task task, roofline_job *job, size_t threads, double seconds) {
  const size_t tasks = threads * TASKS_PER_THREAD;
  const double end = clb_now() + seconds;
  double best = HUGE_VAL, start = 0;
  for (int round = 0; round < 2 || start < end; round++) {
    start = clb_now();
    clb_parallel_for(threads, tasks, task, job);
    best = fmin(best, clb_now() - start);
  }
  return best / (double)(tasks * job->count);
}

static void fill_task(void *context, size_t index, size_t worker) {
  (void)worker;
  const roofline_job *job = context;
  for (size_t i = index * job->count; i < (index + 1) * job->count; i++) job->values[i] = (double)i;
}

static void read_task(void *context, size_t index, size_t worker) {
  (void)worker;
  const roofline_job *job = context;
  job->steps->read(job->values + index * job->count, job->count, job->runs, job->ahead);
}

clb_status clb_cpu_read_seconds(size_t bytes, size_t threads, double seconds, double *out,
                                clb_error *err) {
  const size_t tasks = threads * TASKS_PER_THREAD, grain = (size_t)MOST_RUNS * CLB_LINE;
  roofline_job job = {.steps = clb_choose_tile_steps()->roofline,
                      .count = (bytes / sizeof(double) / tasks / grain + 1) * grain};
  job.values = clb_allocate(tasks * job.count + FURTHEST_AHEAD, sizeof(double));
  if (job.values == NULL) return clb_no_memory(err, "the block to read");
  clb_ask_for_huge_pages(job.values, tasks * job.count * sizeof(double));
  clb_parallel_for(threads, tasks, fill_task, &job);
  static const size_t ways[][2] = {{1, 0}, {1, FURTHEST_AHEAD}, {2, 512}, {4, 0}, {4, 256}, {8, 0}};
  const size_t count = sizeof ways / sizeof ways[0];
  *out = HUGE_VAL;
  for (size_t k = 0; k < count; k++) {
    job.runs = ways[k][0], job.ahead = ways[k][1];
    *out = fmin(*out, fastest(read_task, &job, threads, seconds / (double)count) / sizeof(double));
  }
  clb_free(job.values);
  return CLB_OK;
}

static void multiply_add_task(void *context, size_t index, size_t worker) {
  (void)index, (void)worker;
  const roofline_job *job = context;
  job->steps->multiply_add(job->count, 0.7);
}

double clb_cpu_multiply_add_seconds(size_t threads, double seconds) {
  roofline_job job = {.steps = clb_choose_tile_steps()->roofline, .count = PRODUCTS_IN_TASK};
  return fastest(multiply_add_task, &job, threads, seconds);
}

/* With two pages to spare, so that no core fetches ahead into its neighbour's room. */
static size_t scratch_size(size_t predictors) { return predictors * CLB_FORMULA_ROWS + 1024; }

static void formula_task(void *context, size_t index, size_t worker) {
  (void)index;
  const roofline_job *job = context;
  job->steps->formulas[job->family->index](job->count, job->predictors, 1,
                                           job->values + worker * scratch_size(job->predictors));
}

clb_status clb_cpu_formula_seconds(const clb_family *family, size_t predictors, size_t threads,
                                   double seconds, double *out, clb_error *err) {
  roofline_job job = {.steps = clb_choose_tile_steps()->roofline,
                      .count = (FORMULAS_IN_TASK / predictors / CLB_LINE + 1) * CLB_LINE,
                      .values = clb_allocate(threads * scratch_size(predictors), sizeof(double)),
                      .family = family,
                      .predictors = predictors};
  if (job.values == NULL) return clb_no_memory(err, "the predictors");
  *out = fastest(formula_task, &job, threads, seconds);
  clb_free(job.values);
  return CLB_OK;
}
