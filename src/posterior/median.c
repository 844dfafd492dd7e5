#include "posterior/median.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/threads.h"
#include "posterior/ranks.h"

enum { RUNS_PER_POLL = 1024 };
static const double MAD_TO_SD = 1.4826;

static double median_in_place(double *x, size_t length) {
  double median;
  clb_find_quantiles(x, length, &(const double){0.5}, 1, &median);
  return median;
}

typedef struct {
  const double *values;
  size_t length;
  double *scratch;
  double *median;
  double *mad;
} median_job;

static void summarise_run(void *context, size_t run, size_t worker) {
  const median_job *job = context;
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
  const clb_status status = clb_run_rounds(threads, count, RUNS_PER_POLL, summarise_run, &job, err);
  clb_free(job.scratch);
  return status;
}
