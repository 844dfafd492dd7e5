#include "glm/design.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/sizes.h"
#include "base/threads.h"

enum { BLOCK_ROWS = 512, LANES = 8, VALUES_PER_THREAD = 1 << 18 };

typedef struct {
  double count;
  double mean;
  double squares; /* of the deviations from the mean */
} column_moments;

/* The pairwise update of Chan, Golub and LeVeque. */
static column_moments merge(column_moments a, column_moments b) {
  if (a.count == 0) return b;
  if (b.count == 0) return a;
  const double count = a.count + b.count;
  const double gap = b.mean - a.mean;
  const double share = b.count / count;
  return (column_moments){count, a.mean + gap * share,
                          a.squares + b.squares + gap * gap * a.count * share};
}

/* Sums are taken about the block's first value, so a large mean costs no digits. */
static column_moments block_moments(const double *values, size_t count) {
  const double shift = values[0];
  double sums[LANES] = {0};
  double squares[LANES] = {0};
  size_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    for (size_t lane = 0; lane < LANES; lane++) {
      const double deviation = values[i + lane] - shift;
      sums[lane] += deviation;
      squares[lane] += deviation * deviation;
    }
  }
  double sum = 0;
  double square = 0;
  for (; i < count; i++) {
    sum += values[i] - shift;
    square += (values[i] - shift) * (values[i] - shift);
  }
  for (size_t lane = 0; lane < LANES; lane++) {
    sum += sums[lane];
    square += squares[lane];
  }
  const double mean = sum / (double)count;
  return (column_moments){(double)count, shift + mean, square - sum * mean};
}

/* The same about the first value that counts. */
static column_moments counted_moments(const double *values, const double *counts, size_t count) {
  double total = 0, shift = 0, sum = 0, square = 0;
  for (size_t i = 0; i < count; i++) {
    if (total == 0) shift = values[i];
    const double deviation = counts[i] > 0 ? values[i] - shift : 0;
    total += counts[i];
    sum += counts[i] * deviation;
    square += counts[i] * deviation * deviation;
  }
  const double mean = total > 0 ? sum / total : 0;
  return (column_moments){total, shift + mean, fmax(square - sum * mean, 0)};
}

/* One-to-one in both arguments, so a change to one value cannot be lost. */
static inline uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  return hash ^ (hash >> 29U);
}

static inline uint64_t mix_value(uint64_t hash, double value) {
  uint64_t word;
  memcpy(&word, &value, sizeof word);
  return mix(hash, word);
}

/* Four chains of multiplications run side by side. */
static uint64_t hash_block(uint64_t hash, const double *values, size_t count) {
  uint64_t a = 1, b = 2, c = 3, d = 4;
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    a = mix_value(a, values[i]);
    b = mix_value(b, values[i + 1]);
    c = mix_value(c, values[i + 2]);
    d = mix_value(d, values[i + 3]);
  }
  for (; i < count; i++) a = mix_value(a, values[i]);
  return mix(mix(mix(mix(mix(hash, a), b), c), d), count);
}

static void note_value(double value, size_t row, clb_column_scan *scan) {
  if (isnan(value) && scan->first_missing == 0) scan->first_missing = row + 1;
  if (isinf(value) && scan->first_infinite == 0) scan->first_infinite = row + 1;
}

static const double *read_block(const clb_column *column, size_t first, size_t count,
                                double *buffer) {
  if (column->real != NULL) return column->real + first;
  for (size_t i = 0; i < count; i++) {
    const int value = column->integer[first + i];
    buffer[i] = value == INT_MIN ? (double)NAN : (double)value; /* R's missing integer */
  }
  return buffer;
}

typedef struct {
  const clb_glm_data *data;
  double count; /* of all rows */
  clb_column_scan *out;
} scan_job;

static column_moments scan_dense(const clb_glm_data *data, size_t j, clb_column_scan *scan) {
  column_moments total = {0};
  double buffer[BLOCK_ROWS];
  for (size_t first = 0; first < data->rows; first += BLOCK_ROWS) {
    const size_t count = clb_least(data->rows - first, BLOCK_ROWS);
    const double *values = read_block(&data->dense[j], first, count, buffer);
    const column_moments block = data->weights == NULL
                                     ? block_moments(values, count)
                                     : counted_moments(values, data->weights + first, count);
    for (size_t i = 0; i < count && !isfinite(block.mean); i++)
      note_value(values[i], first + i, scan);
    total = merge(total, block);
    scan->hash = hash_block(scan->hash, values, count);
  }
  return total;
}

static column_moments scan_sparse(const scan_job *job, size_t j, clb_column_scan *scan) {
  const clb_sparse *sparse = &job->data->sparse;
  const double *weights = job->data->weights, *values = sparse->value;
  const size_t first = (size_t)sparse->start[j], end = (size_t)sparse->start[j + 1];
  column_moments stored = {weights == NULL && values == NULL ? (double)(end - first) : 0, 1, 0};
  for (size_t k = first; k < end; k++) scan->hash = mix(scan->hash, (uint64_t)sparse->index[k] + 1);
  if (values != NULL) scan->hash = hash_block(scan->hash, values + first, end - first);
  for (size_t k = first; k < end && weights != NULL; k++) {
    stored = merge(stored, (column_moments){weights[sparse->index[k]], values ? values[k] : 1, 0});
  }
  for (size_t k = first; k < end && weights == NULL && values != NULL; k += BLOCK_ROWS) {
    stored = merge(stored, block_moments(values + k, clb_least(end - k, BLOCK_ROWS)));
  }
  for (size_t k = first; k < end && values != NULL && !isfinite(stored.mean); k++) {
    note_value(values[k], (size_t)sparse->index[k], scan);
  }
  return merge(stored, (column_moments){job->count - stored.count, 0, 0});
}

static void scan_column(void *context, size_t j, size_t worker) {
  (void)worker;
  const scan_job *job = context;
  const size_t dense = job->data->dense_columns;
  clb_column_scan scan = {0};
  const column_moments total =
      j < dense ? scan_dense(job->data, j, &scan) : scan_sparse(job, j - dense, &scan);
  scan.mean = total.mean;
  scan.sd = total.count > 1 ? sqrt(total.squares / (total.count - 1)) : 0;
  job->out[j] = scan;
}

void clb_scan_columns(const clb_glm_data *data, size_t threads, clb_column_scan *out) {
  scan_job job = {data, data->weights == NULL ? (double)data->rows : 0, out};
  for (size_t i = 0; i < data->rows && data->weights != NULL; i++) job.count += data->weights[i];
  const size_t useful = 1 + data->dense_columns * data->rows / VALUES_PER_THREAD;
  clb_parallel_for(clb_least(threads, useful), data->dense_columns + data->sparse.columns,
                   scan_column, &job);
}
