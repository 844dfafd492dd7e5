#include "glm/column_scan.h"

#include <limits.h>
#include <math.h>
#include <string.h>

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

static void finish(column_moments total, clb_column_scan *scan) {
  scan->mean = total.mean;
  scan->sd = total.count > 1 ? sqrt(total.squares / (total.count - 1)) : 0;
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
  const clb_column *columns;
  size_t rows;
  clb_column_scan *out;
} scan_job;

static void scan_column(void *context, size_t index, size_t worker) {
  (void)worker;
  const scan_job *job = context;
  clb_column_scan scan = {0};
  column_moments total = {0};
  double buffer[BLOCK_ROWS];
  for (size_t first = 0; first < job->rows; first += BLOCK_ROWS) {
    const size_t count = job->rows - first < BLOCK_ROWS ? job->rows - first : BLOCK_ROWS;
    const double *values = read_block(&job->columns[index], first, count, buffer);
    const column_moments block = block_moments(values, count);
    if (!isfinite(block.mean)) {
      for (size_t i = 0; i < count; i++) note_value(values[i], first + i, &scan);
    }
    total = merge(total, block);
    scan.hash = hash_block(scan.hash, values, count);
  }
  finish(total, &scan);
  job->out[index] = scan;
}

void clb_scan_columns(const clb_column *columns, size_t count, size_t rows, size_t threads,
                      clb_column_scan *out) {
  scan_job job = {columns, rows, out};
  const size_t useful = 1 + count * rows / VALUES_PER_THREAD;
  clb_parallel_for(threads < useful ? threads : useful, count, scan_column, &job);
}

void clb_scan_sparse(const clb_sparse *sparse, size_t rows, clb_column_scan *out) {
  for (size_t j = 0; j < sparse->columns; j++) {
    const size_t first = (size_t)sparse->start[j];
    const size_t end = (size_t)sparse->start[j + 1];
    clb_column_scan scan = {0};
    column_moments stored = {(double)(end - first), 1, 0};
    for (size_t k = first; k < end; k++) scan.hash = mix(scan.hash, (uint64_t)sparse->index[k] + 1);
    if (sparse->value != NULL) {
      scan.hash = hash_block(scan.hash, sparse->value + first, end - first);
      stored = (column_moments){0};
      for (size_t k = first; k < end; k += BLOCK_ROWS) {
        const size_t count = end - k < BLOCK_ROWS ? end - k : BLOCK_ROWS;
        stored = merge(stored, block_moments(sparse->value + k, count));
      }
      for (size_t k = first; k < end && !isfinite(stored.mean); k++) {
        note_value(sparse->value[k], (size_t)sparse->index[k], &scan);
      }
    }
    finish(merge(stored, (column_moments){(double)rows - stored.count, 0, 0}), &scan);
    out[j] = scan;
  }
}
