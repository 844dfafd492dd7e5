/* The CPU's products, triangular solves and Cholesky factors, by BLAS and LAPACK. */
#include <math.h>

#include "base/monitor.h"
#include "linalg/cpu/algebra.h"
#include "linalg/cpu/blas.h"

static bool same_elements(clb_view a, clb_view b) {
  return clb_element(a, 0, 0) == clb_element(b, 0, 0) && a.at.rows == b.at.rows &&
         a.at.row_step == b.at.row_step && a.at.column_step == b.at.column_step;
}

static bool has_band(clb_view v) {
  return v.at.below < v.at.rows - 1 || v.at.above < v.at.columns - 1;
}

/* Only this form of the reference dsyrk multiplies zeros, and so passes on every NaN. */
static bool suits_dsyrk(clb_view c, clb_view a, clb_view b) {
  return storage(a).transposed && c.at.above == 0 && same_elements(a, clb_transposed(b));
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
  } else if (suits_dsyrk(c, a, b)) {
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

static clb_status multiply_recursively(clb_algebra *self, clb_view c, clb_update update, clb_view a,
                                       clb_view b, clb_error *err) {
  const int64_t rows = c.at.rows, columns = c.at.columns, depth = a.at.columns;
  /* Halving the depth keeps a product symmetric. */
  if (depth >= clb_max(rows, columns) || (depth >= 512 && suits_dsyrk(c, a, b))) {
    CLB_TRY(
        self->multiply(self, c, update, left_columns(a, depth / 2), top_rows(b, depth / 2), err));
    return self->multiply(self, c, update == CLB_SET ? CLB_ADD : update, clb_rest(a, 0, depth / 2),
                          clb_rest(b, depth / 2, 0), err);
  }
  if (rows > columns) {
    CLB_TRY(self->multiply(self, top_rows(c, rows / 2), update, top_rows(a, rows / 2), b, err));
    return self->multiply(self, clb_rest(c, rows / 2, 0), update, clb_rest(a, rows / 2, 0), b, err);
  }
  const int64_t cut = columns / 2;
  CLB_TRY(self->multiply(self, left_columns(c, cut), update, a, left_columns(b, cut), err));
  return self->multiply(self, clb_rest(c, 0, cut), update, a, clb_rest(b, 0, cut), err);
}

/* Leaves out the depths at which the bands make a block's product zero. */
static clb_status multiply_within_bands(clb_algebra *self, clb_view c, clb_update update,
                                        clb_view a, clb_view b, clb_error *err) {
  const int64_t first = clb_max(0, clb_max(-a.at.below, -b.at.above));
  const int64_t last =
      clb_min(a.at.columns, clb_min(a.at.rows + a.at.above, b.at.columns + b.at.below));
  if (last <= first) return update == CLB_SET ? self->rescale(self, c, 0, 0, err) : CLB_OK;
  a = clb_block(a, 0, first, a.at.rows, last - first);
  b = clb_block(b, first, 0, last - first, b.at.columns);
  if (is_long(self, c.at.rows, c.at.columns, last - first, suits_dsyrk(c, a, b) ? 0.5 : 1))
    return multiply_recursively(self, c, update, a, b, err);
  multiply_block(c, update, a, b);
  return clb_poll(err);
}

/* Large enough for BLAS to be at full speed, and small enough to follow a triangle closely. */
static int64_t block_size(int64_t size, bool banded) {
  return banded ? clb_max(128, (size + 15) / 16) : size;
}

static clb_status multiply_member(clb_algebra *self, clb_view c, clb_update update, clb_view a,
                                  clb_view b, clb_error *err) {
  const bool symmetric = a.at.row_step != 1 && same_elements(a, clb_transposed(b));
  const int64_t height = block_size(c.at.rows, has_band(a));
  const int64_t width = block_size(c.at.columns, has_band(b) || (has_band(c) && !symmetric));
  for (int64_t left = 0; left < c.at.columns; left += width) {
    const int64_t columns = clb_min(width, c.at.columns - left);
    const int64_t end = clb_min(c.at.rows, left + columns + c.at.below);
    for (int64_t top = clb_max(0, left - c.at.above); top < end; top += height) {
      const int64_t rows = clb_min(height, end - top);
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
  b = clb_occupied_columns(b, b);
  if (clb_view_empty(b)) return CLB_OK;
  if (is_long(self, t.at.rows, t.at.rows, b.at.columns, 0.5)) {
    if (t.at.rows >= b.at.columns)
      return clb_solve_recursively(self, t, unit, b, t.at.rows / 2, err);
    CLB_TRY(solve_triangular(self, t, unit, left_columns(b, b.at.columns / 2), err));
    return solve_triangular(self, t, unit, clb_rest(b, 0, b.at.columns / 2), err);
  }
  const double one = 1;
  for (int64_t k = 0; k < b.batch; k++) {
    const stored triangle = storage(clb_members(t, k, 1)), x = storage(clb_members(b, k, 1));
    const bool lower = (t.at.above == 0) != triangle.transposed;
    F77_CALL(dtrsm)
    (x.transposed ? "R" : "L", lower ? "L" : "U", letter(triangle.transposed != x.transposed),
     unit ? "U" : "N", &x.rows, &x.columns, &one, triangle.values, &triangle.step, x.values,
     &x.step FCONE FCONE FCONE FCONE);
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

/* c += sign a a', where c is one matrix and only its lower triangle is touched. */
static clb_status add_square(clb_algebra *self, clb_view c, double sign, clb_view a,
                             clb_error *err) {
  const int64_t size = c.at.rows, depth = a.at.columns;
  if (!is_long(self, size, size, depth, 0.5)) {
    const stored result = storage(c), factor = storage(a);
    const int count = (int)depth;
    const double one = 1;
    F77_CALL(dsyrk)
    (result.transposed ? "U" : "L", letter(factor.transposed), &result.rows, &count, &sign,
     factor.values, &factor.step, &one, result.values, &result.step FCONE FCONE);
    return clb_poll(err);
  }
  if (depth > size) {
    CLB_TRY(add_square(self, c, sign, left_columns(a, depth / 2), err));
    return add_square(self, c, sign, clb_rest(a, 0, depth / 2), err);
  }
  const int64_t cut = size / 2;
  const clb_view top = top_rows(a, cut), bottom = clb_rest(a, cut, 0);
  CLB_TRY(add_square(self, clb_block(c, 0, 0, cut, cut), sign, top, err));
  CLB_TRY(multiply(self, clb_full(clb_block(c, cut, 0, size - cut, cut)),
                   sign < 0 ? CLB_SUBTRACT : CLB_ADD, bottom, clb_transposed(top), err));
  return add_square(self, clb_rest(c, cut, cut), sign, bottom, err);
}

/* `a` is one square matrix, as clb_lower(). */
static clb_status cholesky_square(clb_algebra *self, clb_view a, clb_error *err) {
  const int64_t size = a.at.rows, cut = size / 2;
  if (!is_long(self, size, size, size, 1.0 / 6)) {
    const stored s = storage(a);
    int failed = 0;
    F77_CALL(dpotrf)(s.transposed ? "U" : "L", &s.rows, s.values, &s.step, &failed FCONE);
    if (failed > 0) *clb_element(a, failed - 1, failed - 1) = NAN;
    return clb_poll(err);
  }
  const clb_view top = clb_block(a, 0, 0, cut, cut), rest = clb_rest(a, cut, cut);
  const clb_view under = clb_full(clb_block(a, cut, 0, size - cut, cut));
  CLB_TRY(cholesky_square(self, top, err));
  CLB_TRY(solve_triangular(self, top, false, clb_transposed(under), err));
  CLB_TRY(add_square(self, rest, -1, under, err));
  return cholesky_square(self, rest, err);
}

static clb_status cholesky(clb_algebra *self, clb_view a, clb_error *err) {
  if (clb_view_empty(a)) return CLB_OK;
  /* BLAS may not be called from several threads, and shares a small matrix poorly among its own. A
   * stack goes the same way alone, so that its bits do not depend on the batch. */
  const bool own = a.batch > 1 || a.at.rows > a.at.columns;
  if (own && a.at.columns <= 2048 && a.at.row_step == 1)
    return clb_cpu_cholesky_batch(self, a, err);
  const clb_view top = clb_lower(clb_block(a, 0, 0, a.at.columns, a.at.columns));
  for (int64_t k = 0; k < a.batch; k++) CLB_TRY(cholesky_square(self, clb_members(top, k, 1), err));
  const clb_view under = clb_full(clb_rest(a, a.at.columns, 0));
  return solve_triangular(self, top, false, clb_transposed(under), err);
}

/* With L = [A 0; B C] and Z = C^-1 B A^-1, the inverse's corner is (A A')^-1 + Z'Z, the block under
 * it is -C'^-1 Z, and the rest is (C C')^-1. */
static clb_status invert_square(clb_algebra *self, clb_view factor, clb_error *err) {
  const int64_t size = factor.at.rows, cut = size / 2;
  if (!is_long(self, size, size, size, 1.0 / 3)) {
    const stored s = storage(factor);
    int failed = 0;
    F77_CALL(dpotri)(s.transposed ? "U" : "L", &s.rows, s.values, &s.step, &failed FCONE);
    if (failed > 0) CLB_TRY(self->rescale(self, factor, 0, NAN, err));
    return clb_poll(err);
  }
  const clb_view top = clb_block(factor, 0, 0, cut, cut), rest = clb_rest(factor, cut, cut);
  const clb_view under = clb_full(clb_block(factor, cut, 0, size - cut, cut));
  CLB_TRY(solve_triangular(self, clb_transposed(top), false, clb_transposed(under), err));
  CLB_TRY(solve_triangular(self, rest, false, under, err));
  CLB_TRY(invert_square(self, top, err));
  CLB_TRY(add_square(self, top, 1, clb_transposed(under), err));
  CLB_TRY(solve_triangular(self, clb_transposed(rest), false, under, err));
  CLB_TRY(self->rescale(self, under, -1, 0, err));
  return invert_square(self, rest, err);
}

static clb_status invert_cholesky(clb_algebra *self, clb_view factor, clb_view work,
                                  clb_error *err) {
  (void)work;
  for (int64_t k = 0; k < factor.batch && !clb_view_empty(factor); k++) {
    CLB_TRY(invert_square(self, clb_lower(clb_members(factor, k, 1)), err));
  }
  return CLB_OK;
}

void clb_cpu_use_lapack(clb_algebra *algebra) {
  algebra->multiply = multiply;
  algebra->solve_triangular = solve_triangular;
  algebra->cholesky = cholesky;
  algebra->invert_cholesky = invert_cholesky;
}
