#include "glm/design.h"

#include <limits.h>

#include "base/threads.h"
#include "linalg/small.h"

enum { ENTRIES_PER_TASK = 16384 };

clb_status clb_sparse_rows_build(clb_sparse *rows, const clb_glm_data *data, clb_arena *arena,
                                 clb_error *err) {
  if (rows->start != NULL || data->sparse.columns == 0) return CLB_OK;
  return clb_sparse_transpose(&data->sparse, 1, arena, rows, err);
}

void clb_sparse_cross(const clb_sparse *sparse, const clb_sparse *rows, size_t column,
                      const double *weights, double *out) {
  for (int at = sparse->start[column]; at < sparse->start[column + 1]; at++) {
    const int i = sparse->index[at];
    const double weighted = weights[i] * clb_entry(sparse->value, at);
    for (int other = rows->start[i]; other < rows->start[i + 1]; other++) {
      out[rows->index[other]] += weighted * clb_entry(rows->value, other);
    }
  }
}

void clb_sparse_cross_design(const clb_glm_data *data, const clb_sparse *rows, size_t j,
                             const double *weights, double *out) {
  const clb_sparse *sparse = &data->sparse;
  clb_clear(sparse->columns, out);
  if (j > data->dense_columns) {
    clb_sparse_cross(sparse, rows, j - 1 - data->dense_columns, weights, out);
    return;
  }
  for (size_t k = 0; k < sparse->columns; k++) {
    double sum = 0;
    for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
      const size_t i = (size_t)sparse->index[at];
      double x = 1;
      if (j > 0) clb_column_read(&data->dense[j - 1], i, 1, data->centre[j - 1], &x);
      sum += weights[i] * clb_entry(sparse->value, at) * x;
    }
    out[k] = sum;
  }
}

typedef struct {
  const clb_gram_request *request;
  size_t dense;
  double *cross;    /* sparse columns x dense ones */
  double *products; /* by sparse column; zero between rows of the result */
  int *last_seen, *partners;
  int *start, *index; /* of the result */
  double *value;
} gram_builder;

/* Lists the sparse columns that share a row with column k. */
static size_t find_partners(const gram_builder *work, int k, int mark) {
  const clb_sparse *sparse = &work->request->data->sparse;
  const clb_sparse *rows = work->request->rows;
  size_t count = 0;
  for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++) {
    for (int other = rows->start[sparse->index[at]]; other < rows->start[sparse->index[at] + 1];
         other++) {
      if (work->last_seen[rows->index[other]] == mark) continue;
      work->last_seen[rows->index[other]] = mark;
      work->partners[count++] = rows->index[other];
    }
  }
  return count;
}

static int append(const gram_builder *work, int used, size_t row, double value) {
  work->index[used] = (int)row;
  work->value[used] = value;
  return used + 1;
}

static void fill(const gram_builder *work) {
  const clb_gram_request *request = work->request;
  const size_t dense = work->dense, columns = request->data->sparse.columns;
  int used = 0;
  for (size_t j = 0; j < dense; j++) {
    double *cross = work->cross + j * columns;
    clb_sparse_cross_design(request->data, request->rows, j, request->weights, cross);
    for (size_t i = 0; i < dense; i++)
      used = append(work, used, i, request->dense[i + j * request->dense_step]);
    for (size_t k = 0; k < columns; k++) used = append(work, used, dense + k, cross[k]);
    work->start[j + 1] = used;
  }
  for (size_t k = 0; k < columns; k++) {
    for (size_t j = 0; j < dense; j++) used = append(work, used, j, work->cross[k + j * columns]);
    clb_sparse_cross(&request->data->sparse, request->rows, k, request->weights, work->products);
    for (size_t p = 0, count = find_partners(work, (int)k, -(int)k - 1); p < count; p++) {
      const size_t partner = (size_t)work->partners[p];
      used = append(work, used, dense + partner, work->products[partner]);
      work->products[partner] = 0;
    }
    work->start[dense + k + 1] = used;
  }
}

static void build(gram_builder *work, clb_arena *arena, clb_sparse *gram) {
  const size_t columns = work->request->data->sparse.columns, size = work->dense + columns;
  size_t entries = work->dense * (size + columns);
  for (size_t k = 0; k < columns && entries <= work->request->most_entries; k++) {
    entries += find_partners(work, (int)k, (int)k + 1);
  }
  if (entries > work->request->most_entries || entries > INT_MAX) return;
  work->start = CLB_TAKE(arena, int, size + 1);
  work->index = CLB_TAKE(arena, int, entries);
  work->value = CLB_TAKE(arena, double, entries);
  *gram = (clb_sparse){size, size, work->start, work->index, work->value};
  if (!arena->failed) fill(work);
}

clb_status clb_sparse_gram_build(const clb_gram_request *request, clb_arena *arena,
                                 clb_sparse *gram, clb_error *err) {
  const size_t dense = 1 + request->data->dense_columns, columns = request->data->sparse.columns;
  clb_arena scratch = {0};
  gram_builder work = {.request = request,
                       .dense = dense,
                       .cross = CLB_TAKE(&scratch, double, (columns * dense)),
                       .products = CLB_TAKE(&scratch, double, columns),
                       .last_seen = CLB_TAKE(&scratch, int, columns),
                       .partners = CLB_TAKE(&scratch, int, columns)};
  *gram = (clb_sparse){0};
  if (!scratch.failed) build(&work, arena, gram);
  const bool failed = scratch.failed || arena->failed;
  clb_arena_release(&scratch);
  return failed ? clb_no_memory(err, "the design's cross product") : CLB_OK;
}

typedef struct {
  const clb_sparse *gram;
  const double *x;
  double *out;
} gram_product;

static void multiply_rows(void *context, size_t task, size_t worker) {
  (void)worker;
  const gram_product *job = context;
  const clb_sparse *gram = job->gram;
  const size_t end = clb_sparse_column_from(gram, (task + 1) * ENTRIES_PER_TASK);
  for (size_t i = clb_sparse_column_from(gram, task * ENTRIES_PER_TASK); i < end; i++) {
    clb_pair low = {0}, high = {0};
    for (int at = gram->start[i]; at < gram->start[i + 1]; at++) {
      const double *x = job->x + CLB_GRAM_LANES * (size_t)gram->index[at];
      low += gram->value[at] * CLB_PAIR(x);
      high += gram->value[at] * CLB_PAIR(x + 2);
    }
    CLB_PAIR(job->out + CLB_GRAM_LANES * i) = low;
    CLB_PAIR(job->out + CLB_GRAM_LANES * i + 2) = high;
  }
}

void clb_sparse_gram_times(const clb_sparse *gram, const double *x, double *out, size_t threads) {
  gram_product job = {.gram = gram, .x = x};
  job.out = out;
  clb_parallel_for(threads, 1 + clb_sparse_entries(gram) / ENTRIES_PER_TASK, multiply_rows, &job);
}
