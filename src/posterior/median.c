#include "posterior/median.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/monitor.h"
#include "base/threads.h"

enum { RUNS_PER_POLL = 1024 };
static const double MAD_TO_SD = 1.4826;

/* Hoare's selection: afterwards no value before `rank` is larger, and none after it is smaller. */
static void select_rank(double *x, ptrdiff_t length, ptrdiff_t rank) {
  ptrdiff_t low = 0;
  ptrdiff_t high = length - 1;
  while (low < high) {
    const double pivot = x[rank];
    ptrdiff_t i = low;
    ptrdiff_t j = high;
    while (i <= j) {
      while (x[i] < pivot) i++;
      while (pivot < x[j]) j--;
      if (i > j) break;
      const double held = x[i];
      x[i++] = x[j];
      x[j--] = held;
    }
    if (j < rank) low = i;
    if (rank < i) high = j;
  }
}

static double median_in_place(double *x, size_t length) {
  const size_t middle = length / 2;
  select_rank(x, (ptrdiff_t)length, (ptrdiff_t)middle);
  if (length % 2 == 1) return x[middle];
  double below = x[0];
  for (size_t i = 1; i < middle; i++) below = x[i] > below ? x[i] : below;
  return (below + x[middle]) / 2;
}

typedef struct {
  const double *values;
  size_t length;
  size_t first;
  double *scratch;
  double *median;
  double *mad;
} median_job;

static void summarise_run(void *context, size_t index, size_t worker) {
  const median_job *job = context;
  const size_t run = job->first + index;
  double *x = job->scratch + worker * job->length;
  memcpy(x, job->values + run * job->length, job->length * sizeof(double));
  const double median = median_in_place(x, job->length);
  for (size_t i = 0; i < job->length; i++) x[i] = fabs(x[i] - median);
  job->median[run] = median;
  job->mad[run] = MAD_TO_SD * median_in_place(x, job->length);
}

clb_status clb_median_and_mad(const double *values, size_t length, size_t count, size_t threads,
                              double *median, double *mad, clb_error *err) {
  median_job job = {.values = values, .length = length};
  job.median = median;
  job.mad = mad;
  job.scratch = clb_allocate(threads * length, sizeof(double));
  if (job.scratch == NULL) return clb_no_memory(err, "the medians of the draws");
  clb_status status = CLB_OK;
  for (; job.first < count && status == CLB_OK; job.first += RUNS_PER_POLL) {
    const size_t left = count - job.first;
    clb_parallel_for(threads, left < RUNS_PER_POLL ? left : RUNS_PER_POLL, summarise_run, &job);
    status = clb_poll(err);
  }
  clb_free(job.scratch);
  return status;
}
