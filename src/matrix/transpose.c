#include "linalg/storage.h"
#include "matrix/launch.h"
#include "matrix/select.h"

enum { TILE = 32 }; /* as in matrix/shape.cl */

typedef struct {
  const clb_matrix *from;
  double *to;
} transposition;

static void transpose_tile(void *context, size_t tile, size_t worker) {
  (void)worker;
  const transposition *job = context;
  const size_t rows = job->from->rows, columns = job->from->columns;
  const size_t across = clb_pieces(columns, TILE);
  const size_t top = tile / across * TILE, left = tile % across * TILE;
  for (size_t i = top; i < clb_least(top + TILE, rows); i++) {
    for (size_t j = left; j < clb_least(left + TILE, columns); j++) {
      job->to[j + i * columns] = job->from->host[i + j * rows];
    }
  }
}

clb_status clb_matrix_transpose(const clb_matrix *from, clb_matrix *to, clb_error *err) {
  /* A vector's elements keep their order. */
  if (from->rows == 1 || from->columns == 1) return clb_matrix_copy(from, to, err);
  const size_t tiles = clb_pieces(from->rows, TILE) * clb_pieces(from->columns, TILE);
  if (from->host) {
    return clb_run_tasks(clb_least(from->placement.threads, 1 + tiles / 64), tiles, transpose_tile,
                         &(transposition){from, to->host}, err);
  }
  return CLB_LAUNCH_LOOPING(from->placement, "matrix/shape.cl", "transpose", tiles, err,
                            CLB_VALUE(uint64_t, from->rows), CLB_VALUE(uint64_t, from->columns),
                            CLB_BUFFER(from->buffer), CLB_BUFFER(to->buffer));
}
