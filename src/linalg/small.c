#include "linalg/small.h"

#include <R_ext/BLAS.h>
#include <R_ext/Lapack.h>
#include <limits.h>
#include <math.h>

#include "base/memory.h"

void clb_scale(size_t n, double a, double *x) {
  for (size_t i = 0; i < n; i++) x[i] *= a;
}

bool clb_all_finite(size_t n, const double *x) {
  for (size_t i = 0; i < n; i++) {
    if (!isfinite(x[i])) return false;
  }
  return true;
}

void clb_set_identity(size_t n, double *a) {
  clb_clear(n * n, a);
  for (size_t j = 0; j < n; j++) a[j + j * n] = 1;
}

void clb_upper_times(size_t n, const double *r, double *x) {
  for (size_t j = 0; j < n; j++) {
    clb_add_scaled(j, x[j], r + j * n, x);
    x[j] *= r[j + j * n];
  }
}

void clb_upper_transposed_times(size_t n, const double *r, double *x) {
  for (size_t j = n; j-- > 0;) x[j] = clb_dot(j + 1, r + j * n, x);
}

void clb_upper_solve(size_t n, const double *r, double *x) {
  for (size_t j = n; j-- > 0;) {
    x[j] /= r[j + j * n];
    clb_add_scaled(j, -x[j], r + j * n, x);
  }
}

void clb_upper_transposed_solve(size_t n, const double *r, double *x) {
  for (size_t j = 0; j < n; j++) x[j] = (x[j] - clb_dot(j, r + j * n, x)) / r[j + j * n];
}

static void clear_below_diagonal(size_t rows, size_t n, double *a) {
  for (size_t j = 0; j < n; j++) clb_clear(rows - j - 1, a + j * rows + j + 1);
}

double clb_upper_log_determinant(size_t n, const double *r) {
  double sum = 0;
  for (size_t j = 0; j < n; j++) sum += log(r[j * (n + 1)]);
  return sum;
}

bool clb_small_cholesky(size_t n, double *a) {
  for (size_t j = 0; j < n; j++) {
    double *column = a + j * n;
    for (size_t i = 0; i < j; i++) {
      column[i] = (column[i] - clb_dot(i, a + i * n, column)) / a[i + i * n];
    }
    const double pivot = column[j] - clb_dot(j, column, column);
    if (!(pivot > 0) || !isfinite(pivot)) return false;
    column[j] = sqrt(pivot);
  }
  clear_below_diagonal(n, n, a);
  return true;
}

bool clb_cholesky(size_t n, double *a) {
  /* Below this order a threaded LAPACK spends longer waking its threads than working. */
  if (n <= 200) return clb_small_cholesky(n, a);
  const int order = (int)n;
  int info = 0;
  F77_CALL(dpotrf)("U", &order, a, &order, &info FCONE);
  clear_below_diagonal(n, n, a);
  return info == 0 && clb_all_finite(n * n, a);
}

bool clb_upper_invert(size_t n, double *r) {
  if (n == 0) return true;
  const int order = (int)n;
  int info = 0;
  F77_CALL(dtrtri)("U", "N", &order, r, &order, &info FCONE FCONE);
  return info == 0 && clb_all_finite(n * n, r);
}

void clb_product(bool transpose_a, bool transpose_b, size_t m, size_t n, size_t k, const double *a,
                 const double *b, double *c) {
  if (m == 0 || n == 0 || k == 0) {
    clb_clear(m * n, c);
    return;
  }
  const int rows = (int)m, columns = (int)n, inner = (int)k;
  const double one = 1, zero = 0;
  F77_CALL(dgemm)
  (transpose_a ? "T" : "N", transpose_b ? "T" : "N", &rows, &columns, &inner, &one, a,
   transpose_a ? &inner : &rows, b, transpose_b ? &columns : &inner, &zero, c, &rows FCONE FCONE);
}

enum { LAPACK_BLOCK = 64 };

clb_status clb_eigen(size_t n, double *a, double *values, clb_error *err) {
  if (n == 0) return CLB_OK;
  const int order = (int)n, integer_count = 3 + 5 * order;
  const size_t real_count = 1 + 6 * n + 2 * n * n;
  const int work_size = (int)real_count;
  double *work = real_count > INT_MAX
                     ? NULL
                     : clb_allocate(real_count + (size_t)integer_count, sizeof(double));
  if (work == NULL) return clb_no_memory(err, "an eigendecomposition");
  int info = 1;
  if (clb_all_finite(n * n, a)) {
    F77_CALL(dsyevd)
    ("V", "U", &order, a, &order, values, work, &work_size, (int *)(work + real_count),
     &integer_count, &info FCONE FCONE);
  }
  clb_free(work);
  if (info == 0) return CLB_OK;
  return clb_fail(err, CLB_NUMERICAL,
                  "The posterior's curvature overflowed. Rescale the data or tighten the priors.");
}

clb_status clb_symmetric_power(size_t n, double *a, double power, double floor, clb_error *err) {
  double *vectors = clb_allocate(n * n + n, sizeof(double));
  if (vectors == NULL) return clb_no_memory(err, "a matrix power");
  double *values = vectors + n * n;
  clb_copy(n * n, a, vectors);
  const clb_status status = clb_eigen(n, vectors, values, err);
  if (status == CLB_OK) {
    for (size_t j = 0; j < n; j++) {
      clb_scale(n, pow(fmax(fabs(values[j]), floor), power / 2), vectors + j * n);
    }
    clb_product(false, true, n, n, n, vectors, vectors, a);
  }
  clb_free(vectors);
  return status;
}

clb_status clb_triangularise(size_t rows, size_t n, double *a, clb_error *err) {
  if (n == 0) return CLB_OK;
  const int height = (int)rows, width = (int)n, work_size = LAPACK_BLOCK * width;
  double *work = clb_allocate((size_t)work_size + n, sizeof(double));
  if (work == NULL) return clb_no_memory(err, "a QR factorisation");
  int info = 0;
  F77_CALL(dgeqrf)(&height, &width, a, &height, work + work_size, work, &work_size, &info);
  clb_free(work);
  clear_below_diagonal(rows, n, a);
  for (size_t i = 0; i < n; i++) {
    if (a[i + i * rows] >= 0) continue;
    for (size_t j = i; j < n; j++) a[i + j * rows] = -a[i + j * rows];
  }
  return CLB_OK;
}

clb_status clb_upper_conditioning(size_t n, const double *r, double *out, clb_error *err) {
  *out = 1;
  if (n == 0) return CLB_OK;
  clb_arena arena = {0};
  double *scaled = CLB_TAKE(&arena, double, n *n), *work = CLB_TAKE(&arena, double, 3 * n);
  int *integers = CLB_TAKE(&arena, int, n);
  const bool failed = arena.failed;
  if (!failed) {
    clb_copy(n * n, r, scaled);
    for (size_t j = 0; j < n; j++) {
      clb_scale(j + 1, 1 / sqrt(clb_dot(j + 1, r + j * n, r + j * n)), scaled + j * n);
    }
    const int order = (int)n;
    int info = 0;
    F77_CALL(dtrcon)
    ("1", "U", "N", &order, scaled, &order, out, work, integers, &info FCONE FCONE FCONE);
  }
  clb_arena_release(&arena);
  return failed ? clb_no_memory(err, "a condition number") : CLB_OK;
}
