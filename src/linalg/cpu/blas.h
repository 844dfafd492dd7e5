/* Views put in the terms of BLAS and LAPACK. A call of theirs cannot be interrupted, so long work
 * is halved until its pieces are short. */
#ifndef CLB_LINALG_CPU_BLAS_H
#define CLB_LINALG_CPU_BLAS_H

#include <R_ext/BLAS.h>
#include <R_ext/Lapack.h>

#include "linalg/algebra.h"

/* The column-major matrix that a view shows, as it is or transposed. */
typedef struct {
  double *values;
  int rows, columns, step;
  bool transposed;
} stored;

static inline stored storage(clb_view v) {
  const bool transposed = v.at.row_step != 1 || v.at.column_step < v.at.rows;
  const clb_view_layout l = transposed ? clb_transposed(v).at : v.at;
  return (stored){v.host + l.offset, (int)l.rows, (int)l.columns, (int)l.column_step, transposed};
}

/* Whether share a b c multiply-adds are more than a piece, which is enough for a threaded BLAS to
 * reach its full speed. */
static inline bool is_long(const clb_algebra *self, int64_t a, int64_t b, int64_t c, double share) {
  const size_t piece = self->placement.blas_piece;
  return share * (double)a * (double)b * (double)c > (piece > 64 ? (double)piece : 0x1p32);
}

static inline clb_view left_columns(clb_view v, int64_t count) {
  return clb_block(v, 0, 0, v.at.rows, count);
}

static inline clb_view top_rows(clb_view v, int64_t count) {
  return clb_block(v, 0, 0, count, v.at.columns);
}

static inline const char *letter(bool transposed) { return transposed ? "T" : "N"; }

#endif
