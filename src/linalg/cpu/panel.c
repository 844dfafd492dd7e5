/* The CPU's LU and QR, by LAPACK. */
#include "base/memory.h"
#include "base/monitor.h"
#include "linalg/cpu/algebra.h"
#include "linalg/cpu/blas.h"

static void swap_rows(clb_view v, const int *swaps, int count) {
  const stored s = storage(v);
  const int one = 1;
  F77_CALL(dlaswp)(&s.columns, s.values, &s.step, &one, &count, swaps, &one);
}

/* dgetrf, for a matrix that is not wider than tall. */
static clb_status lu_columns(clb_algebra *self, clb_view a, int *swaps, clb_error *err) {
  const stored s = storage(a);
  const int cut = s.columns / 2;
  if (cut == 0 || !is_long(self, s.rows - s.columns / 3, s.columns, s.columns, 0.5)) {
    int first_zero = 0; /* callers find it on the diagonal */
    F77_CALL(dgetrf)(&s.rows, &s.columns, s.values, &s.step, swaps, &first_zero);
    return clb_poll(err);
  }
  const clb_view left = left_columns(a, cut), right = clb_rest(a, 0, cut);
  const clb_view under = clb_rest(left, cut, 0), beside = top_rows(right, cut);
  CLB_TRY(lu_columns(self, left, swaps, err));
  swap_rows(right, swaps, cut);
  CLB_TRY(self->solve_triangular(self, clb_lower(top_rows(left, cut)), true, beside, err));
  CLB_TRY(self->multiply(self, clb_rest(a, cut, cut), CLB_SUBTRACT, under, beside, err));
  CLB_TRY(lu_columns(self, clb_rest(a, cut, cut), swaps + cut, err));
  swap_rows(under, swaps + cut, s.columns - cut);
  for (int i = cut; i < s.columns; i++) swaps[i] += cut;
  return CLB_OK;
}

static clb_status lu(clb_algebra *self, clb_view a, int *order, clb_error *err) {
  if (clb_view_empty(a)) return CLB_OK;
  const int size = (int)a.at.rows;
  int *swaps = clb_allocate((size_t)size, sizeof(int));
  if (swaps == NULL) return clb_no_memory(err, "the LU factorisation");
  const clb_status status = lu_columns(self, a, swaps, err);
  for (int i = 0; i < size; i++) order[i] = i;
  for (int i = 0; i < size && status == CLB_OK; i++) {
    const int other = order[swaps[i] - 1];
    order[swaps[i] - 1] = order[i];
    order[i] = other;
  }
  clb_free(swaps);
  return status;
}

/* LAPACK leaves a column alone that is already zero below the diagonal; R's qr() reflects it. */
static void follow_linpack_signs(clb_view a, clb_view scales) {
  for (int64_t j = 0; j < clb_min(a.at.rows - 1, a.at.columns); j++) {
    if (*clb_element(scales, j, 0) != 0 || *clb_element(a, j, j) == 0) continue;
    *clb_element(scales, j, 0) = 2;
    for (int64_t k = j; k < a.at.columns; k++) *clb_element(a, j, k) *= -1;
  }
}

/* Enough for LAPACK's blocked code, whose blocks have at most 64 columns. */
static int workspace_size(int columns) {
  return (int)clb_min(64 * ((int64_t)columns + 65), INT32_MAX);
}

static clb_status reflect_columns(clb_algebra *self, clb_view a, clb_view scales, clb_error *err) {
  const int64_t count = clb_min(a.at.rows, a.at.columns), cut = count / 2;
  if (cut > 0 && is_long(self, a.at.rows, a.at.columns, count, 1)) {
    const clb_view left = left_columns(a, cut), early = top_rows(scales, cut);
    CLB_TRY(reflect_columns(self, left, early, err));
    CLB_TRY(self->apply_q(self, left, early, true, clb_rest(a, 0, cut), err));
    return reflect_columns(self, clb_rest(a, cut, cut), clb_rest(scales, cut, 0), err);
  }
  const stored s = storage(a);
  const int size = workspace_size(s.columns);
  clb_view work;
  CLB_TRY(clb_cpu_scratch(self, size, 1, &work, err));
  int bad_argument = 0;
  F77_CALL(dgeqrf)
  (&s.rows, &s.columns, s.values, &s.step, clb_element(scales, 0, 0), work.host, &size,
   &bad_argument);
  return clb_poll(err);
}

static clb_status qr(clb_algebra *self, clb_view a, clb_view scales, clb_error *err) {
  if (clb_view_empty(a)) return CLB_OK;
  CLB_TRY(reflect_columns(self, a, scales, err));
  follow_linpack_signs(a, scales);
  return CLB_OK;
}

static clb_status apply_q_recursively(clb_algebra *self, clb_view factors, clb_view scales,
                                      bool transposed, clb_view b, clb_error *err) {
  if (b.at.columns > scales.at.rows) {
    const int64_t cut = b.at.columns / 2;
    CLB_TRY(self->apply_q(self, factors, scales, transposed, left_columns(b, cut), err));
    return self->apply_q(self, factors, scales, transposed, clb_rest(b, 0, cut), err);
  }
  const int64_t cut = scales.at.rows / 2;
  if (transposed) CLB_TRY(self->apply_q(self, factors, top_rows(scales, cut), true, b, err));
  CLB_TRY(self->apply_q(self, clb_rest(factors, cut, cut), clb_rest(scales, cut, 0), transposed,
                        clb_rest(b, cut, 0), err));
  return transposed ? CLB_OK : self->apply_q(self, factors, top_rows(scales, cut), false, b, err);
}

static clb_status apply_q(clb_algebra *self, clb_view factors, clb_view scales, bool transposed,
                          clb_view b, clb_error *err) {
  if (clb_view_empty(b) || clb_view_empty(scales)) return CLB_OK;
  if (b.at.columns * scales.at.rows > 1 &&
      is_long(self, b.at.rows, b.at.columns, scales.at.rows, 2))
    return apply_q_recursively(self, factors, scales, transposed, b, err);
  const stored s = storage(factors), x = storage(b);
  const int size = workspace_size(x.columns), count = (int)scales.at.rows;
  clb_view work;
  CLB_TRY(clb_cpu_scratch(self, size, 1, &work, err));
  int bad_argument = 0;
  F77_CALL(dormqr)
  ("L", letter(transposed), &x.rows, &x.columns, &count, s.values, &s.step,
   clb_element(scales, 0, 0), x.values, &x.step, work.host, &size, &bad_argument FCONE FCONE);
  return clb_poll(err);
}

void clb_cpu_use_panels(clb_algebra *algebra) {
  algebra->lu = lu;
  algebra->qr = qr;
  algebra->apply_q = apply_q;
}
