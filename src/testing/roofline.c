/* What the processor does at best: the limits that inst/bench judges a pass by. Each entry point
 * repeats its work on the request's `threads` for about its `seconds`, and gives the least time. */
#include <math.h>

#include "base/bulk_copy.h"
#include "base/monitor.h"
#include "base/threads.h"
#include "glm/cpu/layout.h"
#include "glm/family.h"
#include "r/bridge.h"
#include "simd/lanes.h"

enum {
  TASKS_PER_THREAD = 16,
  MOST_RUNS = 8,
  FURTHEST_AHEAD = 1024,
  PRODUCTS_IN_TASK = 3 << 20,
  FORMULAS_IN_TASK = 1 << 16
};

typedef struct {
  const clb_roofline_steps *steps;
  size_t threads;
  double seconds;
  size_t count; /* of values in one task */
  double *values;
  size_t runs, ahead;
  const clb_family *family;
  size_t predictors;
} roofline_job;

static roofline_job job_from_r(SEXP request) {
  const size_t threads = field_size(request, "threads");
  if (threads < 1 || threads > CLB_MAX_THREADS) raise_bad_input("Give from 1 to 256 threads.");
  return (roofline_job){.steps = CLB_WIDEST(clb_tile_steps)->roofline,
                        .threads = threads,
                        .seconds = field_real(request, "seconds")};
}

static double *allocate_or_raise(size_t count) {
  double *values = clb_allocate(count, sizeof(double));
  clb_error err;
  raise_on_failure(values == NULL ? clb_no_memory(&err, "a timing") : CLB_OK, &err);
  return values;
}

static double fastest(clb_task task, roofline_job *job) {
  const size_t tasks = job->threads * TASKS_PER_THREAD;
  const double end = clb_now() + job->seconds;
  double best = HUGE_VAL, start = 0;
  for (int round = 0; round < 2 || start < end; round++) {
    start = clb_now();
    clb_parallel_for(job->threads, tasks, task, job);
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

/* For each byte of a block of `bytes`, by the best of several ways of reading it. */
SEXP ffi_cpu_read_seconds(SEXP request) {
  roofline_job job = job_from_r(request);
  const size_t tasks = job.threads * TASKS_PER_THREAD, grain = (size_t)MOST_RUNS * CLB_LINE;
  job.count = (field_size(request, "bytes") / sizeof(double) / tasks / grain + 1) * grain;
  job.values = allocate_or_raise(tasks * job.count + FURTHEST_AHEAD);
  clb_ask_for_huge_pages(job.values, tasks * job.count * sizeof(double));
  clb_parallel_for(job.threads, tasks, fill_task, &job);
  static const size_t ways[][2] = {{1, 0}, {1, FURTHEST_AHEAD}, {2, 512}, {4, 0}, {4, 256}, {8, 0}};
  const size_t count = sizeof ways / sizeof ways[0];
  job.seconds /= (double)count;
  double best = HUGE_VAL;
  for (size_t k = 0; k < count; k++) {
    job.runs = ways[k][0], job.ahead = ways[k][1];
    best = fmin(best, fastest(read_task, &job) / sizeof(double));
  }
  clb_free(job.values);
  return Rf_ScalarReal(best);
}

static void multiply_add_task(void *context, size_t index, size_t worker) {
  (void)index, (void)worker;
  const roofline_job *job = context;
  job->steps->multiply_add(job->count, 0.7);
}

/* For one multiply-add of two doubles. */
SEXP ffi_cpu_multiply_add_seconds(SEXP request) {
  roofline_job job = job_from_r(request);
  job.count = PRODUCTS_IN_TASK;
  return Rf_ScalarReal(fastest(multiply_add_task, &job));
}

/* With two pages to spare, so that no core fetches ahead into its neighbour's scratch. */
static size_t scratch_size(size_t predictors) { return predictors * CLB_FORMULA_ROWS + 1024; }

static void formula_task(void *context, size_t index, size_t worker) {
  (void)index;
  const roofline_job *job = context;
  job->steps->formulas[job->family->index](job->count, job->predictors, 1,
                                           job->values + worker * scratch_size(job->predictors));
}

/* For the value and derivatives of a `family` with its `predictors`, at one row of one chain. */
SEXP ffi_cpu_formula_seconds(SEXP request) {
  roofline_job job = job_from_r(request);
  job.family = clb_family_find(field_string(request, "family"));
  job.predictors = field_size(request, "predictors");
  if (job.family == NULL || job.predictors < 1)
    raise_bad_input("Give a family and its predictors.");
  job.count = (FORMULAS_IN_TASK / job.predictors / CLB_LINE + 1) * CLB_LINE;
  job.values = allocate_or_raise(job.threads * scratch_size(job.predictors));
  const double seconds = fastest(formula_task, &job);
  clb_free(job.values);
  return Rf_ScalarReal(seconds);
}
