/* Shares the CPU's work for Gaussian processes among threads. */
#include "base/monitor.h"
#include "base/threads.h"
#include "linalg/cpu/algebra.h"
#include "linalg/cpu/steps.h"
#include "simd/lanes.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

enum { PER_TASK = 64 }; /* columns or rows */

typedef struct {
  clb_view out, in;
  const clb_gp_covariance_spec *covariance;
  int64_t length, tasks; /* for one member */
  const clb_algebra_steps *steps;
} covariance_work;

static clb_status run(const clb_algebra *self, covariance_work work, clb_task task,
                      clb_error *err) {
  work.tasks = (work.length + PER_TASK - 1) / PER_TASK;
  work.steps = CLB_WIDEST(clb_algebra_steps);
  clb_parallel_for(work.tasks > 1 ? self->placement.threads : 1,
                   (size_t)(work.tasks * work.out.batch), task, &work);
  return clb_poll(err);
}

static void covariance_task(void *context, size_t index, size_t worker) {
  (void)worker;
  const covariance_work *work = context;
  const int64_t member = (int64_t)index / work->tasks,
                first = (int64_t)index % work->tasks * PER_TASK;
  const clb_view out = clb_members(work->out, member, 1);
  clb_gp_covariance_spec k = *work->covariance;
  k.scales = clb_members(k.scales, member, 1);
  for (int64_t column = first; column < clb_min(first + PER_TASK, work->length); column++) {
    if (work->in.host == NULL) {
      work->steps->covariance(out, &k, column);
    } else {
      work->steps->covariance_slopes(out, &k, clb_members(work->in, member, 1), column);
    }
  }
}

static clb_status covariance(clb_algebra *self, clb_view c, const clb_gp_covariance_spec *k,
                             clb_error *err) {
  return run(self, (covariance_work){.out = c, .covariance = k, .length = c.at.columns},
             covariance_task, err);
}

static clb_status covariance_slopes(clb_algebra *self, clb_view sums,
                                    const clb_gp_covariance_spec *k, clb_view weights,
                                    clb_error *err) {
  const covariance_work work = {
      .out = sums, .in = weights, .covariance = k, .length = weights.at.columns};
  return run(self, work, covariance_task, err);
}

static void square_task(void *context, size_t index, size_t worker) {
  (void)worker;
  const covariance_work *work = context;
  const int64_t member = (int64_t)index / work->tasks,
                first = (int64_t)index % work->tasks * PER_TASK;
  const int64_t rows = clb_min(PER_TASK, work->length - first);
  const clb_view x = clb_members(work->in, member, 1);
  double sums[PER_TASK] = {0};
  for (int64_t column = 0; column < x.at.columns; column++) {
    const double *values = clb_element(x, first, column);
    for (int64_t i = 0; i < rows; i++) sums[i] += values[i] * values[i];
  }
  for (int64_t i = 0; i < rows; i++)
    *clb_element(clb_members(work->out, member, 1), first + i, 0) = sums[i];
}

static clb_status square_rows(clb_algebra *self, clb_view sums, clb_view x, clb_error *err) {
  return run(self, (covariance_work){.out = sums, .in = x, .length = x.at.rows}, square_task, err);
}

typedef struct {
  clb_view a, packed;
  const clb_algebra_steps *steps;
} factoring;

static void cholesky_task(void *context, size_t index, size_t worker) {
  const factoring *work = context;
  /* Far corners of a covariance's factor are subnormal, which slows some processors a hundredfold.
   */
#ifdef __SSE2__
  const unsigned mode = _mm_getcsr(), subnormals_as_zero = 0x8040;
  _mm_setcsr(mode | subnormals_as_zero);
#endif
  work->steps->cholesky(clb_members(work->a, (int64_t)index, 1),
                        clb_element(work->packed, 0, (int64_t)worker));
#ifdef __SSE2__
  _mm_setcsr(mode);
#endif
}

clb_status clb_cpu_cholesky_batch(clb_algebra *self, clb_view a, clb_error *err) {
  const int64_t workers = clb_min((int64_t)self->placement.threads, a.batch);
  const int64_t size = (a.at.rows + CLB_TALLEST_STRIP) * (a.at.columns + CLB_TALLEST_STRIP);
  factoring work = {.a = a, .steps = CLB_WIDEST(clb_algebra_steps)};
  CLB_TRY(clb_cpu_scratch(self, size, workers, &work.packed, err));
  clb_parallel_for((size_t)workers, (size_t)a.batch, cholesky_task, &work);
  return clb_poll(err);
}

void clb_cpu_use_covariances(clb_algebra *algebra) {
  algebra->covariance = covariance;
  algebra->covariance_slopes = covariance_slopes;
  algebra->square_rows = square_rows;
}
