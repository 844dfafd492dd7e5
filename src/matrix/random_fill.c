#include "matrix/random_fill.h"

#include "matrix/launch.h"

enum { TASK = 1 << 14 };

typedef struct {
  clb_matrix *matrix;
  clb_distribution from;
} filling;

static void fill_task(void *context, size_t task, size_t worker) {
  (void)worker;
  const filling *job = context;
  const size_t end = clb_least((task + 1) * TASK, clb_matrix_count(job->matrix));
  for (size_t k = task * TASK; k < end; k += 2) {
    const clb_random_pair pair = clb_draw_pair(job->from, k / 2);
    job->matrix->host[k] = pair.even;
    if (k + 1 < end) job->matrix->host[k + 1] = pair.odd;
  }
}

clb_status clb_matrix_fill_random(clb_matrix *matrix, clb_distribution from, clb_error *err) {
  const size_t count = clb_matrix_count(matrix);
  if (matrix->host) {
    return clb_run_tasks(matrix->placement.threads, clb_pieces(count, TASK), fill_task,
                         &(filling){matrix, from}, err);
  }
  const bool single = matrix->placement.single;
  return CLB_LAUNCH_LOOPING(matrix->placement, "matrix/random.cl", "fill_random",
                            clb_pieces(count, (size_t)2 * CLB_MATRIX_GROUP), err,
                            CLB_VALUE(uint64_t, from.seed), CLB_VALUE(uint64_t, from.stream),
                            CLB_VALUE(int32_t, from.is_normal), CLB_REAL(single, from.shift),
                            CLB_REAL(single, from.scale), CLB_VALUE(uint64_t, count),
                            CLB_BUFFER(matrix->buffer));
}
