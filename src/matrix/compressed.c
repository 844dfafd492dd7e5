#include "matrix/compressed.h"

#include <stdatomic.h>

#include "base/bulk_copy.h"
#include "base/monitor.h"
#include "matrix/launch.h"

enum { LEAST_SHARE = 1 << 16 }; /* entries that repay a thread */

void *clb_take_large(clb_arena *arena, size_t count, size_t size) {
  void *block = clb_arena_take(arena, count, size);
  if (block != NULL) clb_ask_for_huge_pages(block, count * size);
  return block;
}

/* The first row of one of `shares` runs of rows with about equally many entries. */
static size_t first_row(clb_compressed matrix, size_t share, size_t shares) {
  if (share == shares) return matrix.rows;
  const size_t entry = matrix.entries / shares * share;
  size_t low = 0, high = matrix.rows;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if ((size_t)matrix.start[middle] < entry) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

typedef struct {
  clb_compressed matrix;
  size_t shares;
  atomic_bool invalid;
} inspection;

static void inspect_share(void *context, size_t share, size_t worker) {
  (void)worker;
  inspection *job = context;
  const clb_compressed matrix = job->matrix;
  const size_t end = first_row(matrix, share + 1, job->shares);
  bool invalid = false;
  for (size_t i = first_row(matrix, share, job->shares); i < end; i++) {
    int previous = -1;
    for (int k = matrix.start[i]; k < matrix.start[i + 1]; previous = matrix.index[k++]) {
      invalid |= matrix.index[k] <= previous;
    }
    invalid |= previous >= 0 && (size_t)previous >= matrix.columns;
  }
  if (invalid) atomic_store(&job->invalid, true);
}

bool clb_compressed_is_valid(clb_compressed matrix, size_t threads) {
  if (matrix.start[0] != 0 || (size_t)matrix.start[matrix.rows] != matrix.entries) return false;
  for (size_t i = 0; i < matrix.rows; i++) {
    if (matrix.start[i] > matrix.start[i + 1]) return false;
  }
  inspection job = {matrix, clb_least(threads, 1 + matrix.entries / LEAST_SHARE), false};
  clb_parallel_for(threads, job.shares, inspect_share, &job);
  return !atomic_load(&job.invalid);
}

/* A counting sort by column, in which each share of the rows counts and moves its own entries. */
typedef struct {
  clb_compressed from;
  size_t shares;
  int *next; /* for each share and column: its entries, and then where the next of them goes */
  int *index;
  double *value;
} sparse_transposition;

static void count_share(void *context, size_t share, size_t worker) {
  (void)worker;
  const sparse_transposition *job = context;
  const clb_compressed from = job->from;
  int *counts = job->next + share * from.columns;
  const int end = from.start[first_row(from, share + 1, job->shares)];
  for (int k = from.start[first_row(from, share, job->shares)]; k < end; k++) {
    counts[from.index[k]]++;
  }
}

static void move_share(void *context, size_t share, size_t worker) {
  (void)worker;
  const sparse_transposition *job = context;
  const clb_compressed from = job->from;
  int *next = job->next + share * from.columns;
  const size_t end = first_row(from, share + 1, job->shares);
  for (size_t i = first_row(from, share, job->shares); i < end; i++) {
    for (int k = from.start[i]; k < from.start[i + 1]; k++) {
      const int at = next[from.index[k]]++;
      job->index[at] = (int)i;
      if (job->value) job->value[at] = from.value[k];
    }
  }
}

static void counts_to_positions(const sparse_transposition *job, int *start) {
  int position = 0;
  for (size_t j = 0; j < job->from.columns; j++) {
    for (size_t share = 0; share < job->shares; share++) {
      int *next = job->next + share * job->from.columns + j;
      const int count = *next;
      *next = position;
      position += count;
    }
    start[j + 1] = position;
  }
}

clb_status clb_compressed_transpose(clb_compressed from, size_t threads, clb_arena *arena,
                                    clb_compressed *out, clb_error *err) {
  /* The counts take no more memory than the indexes. */
  const size_t most = 1 + from.entries / (from.columns + LEAST_SHARE);
  sparse_transposition job = {.from = from, .shares = clb_least(threads, most)};
  int *start = CLB_TAKE(arena, int, from.columns + 1);
  job.next = clb_take_large(arena, job.shares * from.columns, sizeof(int));
  job.index = clb_take_large(arena, from.entries, sizeof(int));
  job.value = from.value ? clb_take_large(arena, from.entries, sizeof(double)) : NULL;
  if (arena->failed) return clb_no_memory(err, "a sparse matrix");
  clb_parallel_for(threads, job.shares, count_share, &job);
  counts_to_positions(&job, start);
  CLB_TRY(clb_poll(err));
  clb_parallel_for(threads, job.shares, move_share, &job);
  *out = (clb_compressed){from.columns, from.rows, from.entries, start, job.index, job.value};
  return clb_poll(err);
}
