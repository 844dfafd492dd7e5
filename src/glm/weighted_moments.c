#include "glm/weighted_moments.h"

#include <math.h>

#include "base/threads.h"

enum { BLOCK_ROWS = 512, VALUES_PER_THREAD = 1 << 18 };

typedef struct {
  const clb_glm_data *data;
  size_t first_counted;
  double total;
  double *mean, *sd;
} moments_job;

typedef struct {
  double sum, squares;
} deviations;

static void add_deviation(deviations *sums, double weight, double deviation) {
  const double counted = weight > 0 ? deviation : 0;
  sums->sum += weight * counted;
  sums->squares += weight * counted * counted;
}

static deviations dense_deviations(const moments_job *job, size_t j, double *from) {
  const clb_glm_data *data = job->data;
  double block[BLOCK_ROWS];
  deviations sums = {0};
  clb_column_read(&data->dense[j], job->first_counted, 1, 0, from);
  for (size_t first = 0; first < data->rows; first += BLOCK_ROWS) {
    const size_t count = data->rows - first < BLOCK_ROWS ? data->rows - first : BLOCK_ROWS;
    clb_column_read(&data->dense[j], first, count, *from, block);
    for (size_t i = 0; i < count; i++) add_deviation(&sums, data->weights[first + i], block[i]);
  }
  return sums;
}

static deviations sparse_deviations(const moments_job *job, size_t k, double *from) {
  const clb_sparse *sparse = &job->data->sparse;
  deviations sums = {0};
  double stored = 0;
  for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
    const size_t row = (size_t)sparse->index[at];
    const double value = sparse->value == NULL ? 1 : sparse->value[at];
    if (row == job->first_counted) *from = value;
    add_deviation(&sums, job->data->weights[row], value - *from);
    stored += job->data->weights[row];
  }
  add_deviation(&sums, job->total - stored, -*from);
  return sums;
}

/* Deviations are from the first value that counts, so a large mean costs no digits. */
static void column_moments(void *context, size_t j, size_t worker) {
  (void)worker;
  const moments_job *job = context;
  const size_t dense = job->data->dense_columns;
  double from = 0;
  const deviations sums =
      j < dense ? dense_deviations(job, j, &from) : sparse_deviations(job, j - dense, &from);
  const double shift = sums.sum / job->total, squares = sums.squares - sums.sum * shift;
  job->mean[j] = from + shift;
  job->sd[j] = job->total > 1 && !(squares < 0) ? sqrt(squares / (job->total - 1)) : 0;
}

void clb_weighted_moments(const clb_glm_data *data, size_t threads, double *mean, double *sd) {
  moments_job job = {.data = data};
  job.mean = mean;
  job.sd = sd;
  for (size_t i = data->rows; i-- > 0;) {
    job.total += data->weights[i];
    if (data->weights[i] > 0) job.first_counted = i;
  }
  const size_t useful = 1 + data->dense_columns * data->rows / VALUES_PER_THREAD;
  clb_parallel_for(threads < useful ? threads : useful, data->dense_columns + data->sparse.columns,
                   column_moments, &job);
}
