/* The CPU's products and factorisations: views put in the terms of BLAS and LAPACK. */
#include <R_ext/BLAS.h>
#include <R_ext/Lapack.h>
#include <math.h>

#include "core/memory.h"
#include "core/monitor.h"
#include "cpu/algebra.h"

/* The column-major matrix that a view shows, as it is or transposed. */
typedef struct {
  double *values;
  int rows, columns, step;
  bool transposed;
} stored;

static stored storage(clb_view v) {
  const bool transposed = v.at.row_step != 1 || v.at.column_step < v.at.rows;
  const clb_layout l = transposed ? clb_transposed(v).at : v.at;
  return (stored){v.host + l.offset, (int)l.rows, (int)l.columns, (int)l.column_step, transposed};
}

static const char *letter(bool transposed) { return transposed ? "T" : "N"; }

static bool same_elements(clb_view a, clb_view b) {
  return clb_element(a, 0, 0) == clb_element(b, 0, 0) && a.at.rows == b.at.rows &&
         a.at.row_step == b.at.row_step && a.at.column_step == b.at.column_step;
}

static bool has_band(clb_view v) {
  return v.at.below < v.at.rows - 1 || v.at.above < v.at.columns - 1;
}

/* c is column-major. */
static void multiply_block(clb_view c, clb_update update, clb_view a, clb_view b) {
  const double sign = update == CLB_SUBTRACT ? -1 : 1, kept = update != CLB_SET;
  const stored left = storage(a), right = storage(b), result = storage(c);
  const int depth = (int)a.at.columns, one = 1;
  if (result.columns == 1) {
    const int step = (int)b.at.row_step;
    F77_CALL(dgemv)
    (letter(left.transposed), &left.rows, &left.columns, &sign, left.values, &left.step,
     right.values, &step, &kept, result.values, &one FCONE);
  } else if (left.transposed && c.at.above == 0 && same_elements(a, clb_transposed(b))) {
    /* Only this form of the reference dsyrk multiplies zeros, and so passes on every NaN. */
    F77_CALL(dsyrk)
    ("L", "T", &result.rows, &depth, &sign, left.values, &left.step, &kept, result.values,
     &result.step FCONE FCONE);
  } else {
    F77_CALL(dgemm)
    (letter(left.transposed), letter(right.transposed), &result.rows, &result.columns, &depth,
     &sign, left.values, &left.step, right.values, &right.step, &kept, result.values,
     &result.step FCONE FCONE);
  }
}

/* Leaves out the depths at which the bands make a block's product zero. */
static clb_status multiply_within_bands(clb_algebra *self, clb_view c, clb_update update,
                                        clb_view a, clb_view b, clb_error *err) {
  const int64_t first = clb_most(0, clb_most(-a.at.below, -b.at.above));
  const int64_t last =
      clb_least(a.at.columns, clb_least(a.at.rows + a.at.above, b.at.columns + b.at.below));
  if (last <= first) return update == CLB_SET ? self->rescale(self, c, 0, 0, err) : CLB_OK;
  multiply_block(c, update, clb_block(a, 0, first, a.at.rows, last - first),
                 clb_block(b, first, 0, last - first, b.at.columns));
  return clb_poll(err);
}

/* Large enough for BLAS to be at full speed, and small enough to follow a triangle closely. */
static int64_t block_size(int64_t size, bool banded) {
  return banded ? clb_most(128, (size + 15) / 16) : size;
}

static clb_status multiply_member(clb_algebra *self, clb_view c, clb_update update, clb_view a,
                                  clb_view b, clb_error *err) {
  const bool symmetric = a.at.row_step != 1 && same_elements(a, clb_transposed(b));
  const int64_t height = block_size(c.at.rows, has_band(a));
  const int64_t width = block_size(c.at.columns, has_band(b) || (has_band(c) && !symmetric));
  for (int64_t left = 0; left < c.at.columns; left += width) {
    const int64_t columns = clb_least(width, c.at.columns - left);
    const int64_t end = clb_least(c.at.rows, left + columns + c.at.below);
    for (int64_t top = clb_most(0, left - c.at.above); top < end; top += height) {
      const int64_t rows = clb_least(height, end - top);
      CLB_TRY(multiply_within_bands(self, clb_block(c, top, left, rows, columns), update,
                                    clb_block(a, top, 0, rows, a.at.columns),
                                    clb_block(b, 0, left, b.at.rows, columns), err));
    }
  }
  return CLB_OK;
}

static clb_status multiply(clb_algebra *self, clb_view c, clb_update update, clb_view a, clb_view b,
                           clb_error *err) {
  for (int64_t k = 0; k < c.batch && !clb_view_empty(c); k++) {
    const clb_view result = clb_members(c, k, 1);
    const clb_view left = clb_members(a, k, 1), right = clb_members(b, k, 1);
    CLB_TRY(storage(c).transposed
                ? multiply_member(self, clb_transposed(result), update, clb_transposed(right),
                                  clb_transposed(left), err)
                : multiply_member(self, result, update, left, right, err));
  }
  return CLB_OK;
}

static clb_status solve_triangular(clb_algebra *self, clb_view t, bool unit, clb_view b,
                                   clb_error *err) {
  (void)self;
  const double one = 1;
  for (int64_t k = 0; k < b.batch && !clb_view_empty(b); k++) {
    const stored triangle = storage(clb_members(t, k, 1)), x = storage(clb_members(b, k, 1));
    const bool lower = (t.at.above == 0) != triangle.transposed;
    F77_CALL(dtrsm)
    (x.transposed ? "R" : "L", lower ? "L" : "U", letter(triangle.transposed != x.transposed),
     unit ? "U" : "N", &x.rows, &x.columns, &one, triangle.values, &triangle.step, x.values,
     &x.step FCONE FCONE FCONE FCONE);
  }
  return clb_poll(err);
}

static clb_status cholesky(clb_algebra *self, clb_view a, clb_error *err) {
  if (clb_view_empty(a)) return CLB_OK;
  /* BLAS may not be called from several threads, and shares a small matrix poorly among its own. A
   * stack goes the same way alone, so that its bits do not depend on the batch. */
  const bool own = a.batch > 1 || a.at.rows > a.at.columns;
  if (own && a.at.columns <= 2048 && a.at.row_step == 1)
    return clb_cpu_cholesky_batch(self, a, err);
  const clb_view top = clb_lower(clb_block(a, 0, 0, a.at.columns, a.at.columns));
  for (int64_t k = 0; k < a.batch; k++) {
    const clb_view member = clb_members(top, k, 1);
    const stored s = storage(member);
    int failed = 0;
    F77_CALL(dpotrf)(s.transposed ? "U" : "L", &s.rows, s.values, &s.step, &failed FCONE);
    if (failed > 0) *clb_element(member, failed - 1, failed - 1) = NAN;
  }
  return solve_triangular(self, top, false, clb_transposed(clb_rest(a, a.at.columns, 0)), err);
}

static clb_status invert_cholesky(clb_algebra *self, clb_view factor, clb_view work,
                                  clb_error *err) {
  (void)work;
  for (int64_t k = 0; k < factor.batch && !clb_view_empty(factor); k++) {
    const clb_view member = clb_lower(clb_members(factor, k, 1));
    const stored s = storage(member);
    int failed = 0;
    F77_CALL(dpotri)(s.transposed ? "U" : "L", &s.rows, s.values, &s.step, &failed FCONE);
    if (failed > 0) CLB_TRY(self->rescale(self, member, 0, NAN, err));
  }
  return clb_poll(err);
}

static clb_status lu(clb_algebra *self, clb_view a, int *order, clb_error *err) {
  (void)self;
  if (clb_view_empty(a)) return CLB_OK;
  const stored s = storage(a);
  int *swaps = clb_allocate((size_t)s.rows, sizeof(int));
  if (swaps == NULL) return clb_no_memory(err, "the LU factorisation");
  int first_zero = 0; /* callers find it on the diagonal */
  F77_CALL(dgetrf)(&s.rows, &s.rows, s.values, &s.step, swaps, &first_zero);
  for (int i = 0; i < s.rows; i++) order[i] = i;
  for (int i = 0; i < s.rows; i++) {
    const int other = order[swaps[i] - 1];
    order[swaps[i] - 1] = order[i];
    order[i] = other;
  }
  clb_free(swaps);
  return clb_poll(err);
}

/* LAPACK leaves a column alone that is already zero below the diagonal; R's qr() reflects it. */
static void follow_linpack_signs(clb_view a, clb_view scales) {
  for (int64_t j = 0; j < clb_least(a.at.rows - 1, a.at.columns); j++) {
    if (*clb_element(scales, j, 0) != 0 || *clb_element(a, j, j) == 0) continue;
    *clb_element(scales, j, 0) = 2;
    for (int64_t k = j; k < a.at.columns; k++) *clb_element(a, j, k) *= -1;
  }
}

/* Enough for LAPACK's blocked code, whose blocks have at most 64 columns. */
static int workspace_size(int columns) {
  return (int)clb_least(64 * ((int64_t)columns + 65), INT32_MAX);
}

static clb_status qr(clb_algebra *self, clb_view a, clb_view scales, clb_error *err) {
  (void)self;
  if (clb_view_empty(a)) return CLB_OK;
  const stored s = storage(a);
  const int size = workspace_size(s.columns);
  double *work = clb_allocate((size_t)size, sizeof(double));
  if (work == NULL) return clb_no_memory(err, "the QR factorisation");
  int bad_argument = 0;
  F77_CALL(dgeqrf)
  (&s.rows, &s.columns, s.values, &s.step, clb_element(scales, 0, 0), work, &size, &bad_argument);
  clb_free(work);
  follow_linpack_signs(a, scales);
  return clb_poll(err);
}

static clb_status apply_q(clb_algebra *self, clb_view factors, clb_view scales, bool transposed,
                          clb_view b, clb_error *err) {
  (void)self;
  if (clb_view_empty(b) || clb_view_empty(scales)) return CLB_OK;
  const stored s = storage(factors), x = storage(b);
  const int size = workspace_size(x.columns), count = (int)scales.at.rows;
  double *work = clb_allocate((size_t)size, sizeof(double));
  if (work == NULL) return clb_no_memory(err, "the product with Q");
  int bad_argument = 0;
  F77_CALL(dormqr)
  ("L", letter(transposed), &x.rows, &x.columns, &count, s.values, &s.step,
   clb_element(scales, 0, 0), x.values, &x.step, work, &size, &bad_argument FCONE FCONE);
  clb_free(work);
  return clb_poll(err);
}

void clb_cpu_use_lapack(clb_algebra *algebra) {
  algebra->multiply = multiply;
  algebra->solve_triangular = solve_triangular;
  algebra->cholesky = cholesky;
  algebra->invert_cholesky = invert_cholesky;
  algebra->lu = lu;
  algebra->qr = qr;
  algebra->apply_q = apply_q;
}
