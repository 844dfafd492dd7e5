/* Host linear algebra for parameter-sized work. Matrices are column-major and packed, and
 * triangular ones are upper. */
#ifndef CLB_LINALG_SMALL_H
#define CLB_LINALG_SMALL_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/status.h"

/* Plain loops, which worker threads may call: R's BLAS need not be thread-safe. */

/* Two doubles at any alignment. R's -O2 does not vectorise loops of unknown length by itself. */
typedef double clb_pair __attribute__((vector_size(16), aligned(8), may_alias));
#define CLB_PAIR(pointer) (*(clb_pair *)(pointer))

static inline double clb_dot(size_t n, const double *x, const double *y) {
  clb_pair sum[4] = {{0}};
  size_t i = 0;
  for (; i + 8 <= n; i += 8) {
    sum[0] += CLB_PAIR(x + i) * CLB_PAIR(y + i);
    sum[1] += CLB_PAIR(x + i + 2) * CLB_PAIR(y + i + 2);
    sum[2] += CLB_PAIR(x + i + 4) * CLB_PAIR(y + i + 4);
    sum[3] += CLB_PAIR(x + i + 6) * CLB_PAIR(y + i + 6);
  }
  const clb_pair pair = (sum[0] + sum[1]) + (sum[2] + sum[3]);
  double total = pair[0] + pair[1];
  for (; i < n; i++) total += x[i] * y[i];
  return total;
}

/* y += a x */
static inline void clb_add_scaled(size_t n, double a, const double *x, double *y) {
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    CLB_PAIR(y + i) += a * CLB_PAIR(x + i);
    CLB_PAIR(y + i + 2) += a * CLB_PAIR(x + i + 2);
  }
  for (; i < n; i++) y[i] += a * x[i];
}

/* out = x * y, elementwise; `out` may be either. */
static inline void clb_multiply_each(size_t n, const double *x, const double *y, double *out) {
  size_t i = 0;
  for (; i + 2 <= n; i += 2) CLB_PAIR(out + i) = CLB_PAIR(x + i) * CLB_PAIR(y + i);
  for (; i < n; i++) out[i] = x[i] * y[i];
}

static inline void clb_copy(size_t n, const double *from, double *to) {
  if (n > 0) memcpy(to, from, n * sizeof(double));
}

static inline void clb_clear(size_t n, double *x) {
  if (n > 0) memset(x, 0, n * sizeof(double));
}

void clb_scale(size_t n, double a, double *x);
bool clb_all_finite(size_t n, const double *x);
void clb_set_identity(size_t n, double *a);

/* In place: x becomes R x, R'x, inv(R) x and inv(R') x. */
void clb_upper_times(size_t n, const double *r, double *x);
void clb_upper_transposed_times(size_t n, const double *r, double *x);
void clb_upper_solve(size_t n, const double *r, double *x);
void clb_upper_transposed_solve(size_t n, const double *r, double *x);
double clb_upper_log_determinant(size_t n, const double *r);

/* Replaces the upper triangle of `a` by R with R'R = a, and zeroes the rest. False if `a` is not
 * positive definite. */
bool clb_small_cholesky(size_t n, double *a);

/* Through BLAS and LAPACK, for the main thread. */

bool clb_cholesky(size_t n, double *a); /* as clb_small_cholesky() */
bool clb_upper_invert(size_t n, double *r);

/* c = op(a) op(b), where c is m x n and the inner size is k. */
void clb_product(bool transpose_a, bool transpose_b, size_t m, size_t n, size_t k, const double *a,
                 const double *b, double *c);

/* Replaces symmetric `a` by its eigenvectors; the values ascend. */
CLB_MUST_USE clb_status clb_eigen(size_t n, double *a, double *values, clb_error *err);

/* Raises the absolute eigenvalues of symmetric `a`, kept above `floor`, to `power`. */
CLB_MUST_USE clb_status clb_symmetric_power(size_t n, double *a, double power, double floor,
                                            clb_error *err);

/* Leaves in the top n rows of `a` (rows x n, rows >= n) the R of its QR factorisation, with a
 * diagonal that is not negative, and zeros below it. */
CLB_MUST_USE clb_status clb_triangularise(size_t rows, size_t n, double *a, clb_error *err);

/* The reciprocal condition number of R once its columns have length 1. */
CLB_MUST_USE clb_status clb_upper_conditioning(size_t n, const double *r, double *out,
                                               clb_error *err);

#endif
