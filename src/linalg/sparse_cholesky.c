#include "linalg/sparse_cholesky.h"

#include <math.h>

#include "linalg/small.h"

static bool is_run(const int *rows, size_t count) {
  return (size_t)(rows[count - 1] - rows[0]) == count - 1;
}

/* Subtracts `by` times the entries [first, end) from column j, whose rows include theirs. */
static void update_column(const clb_sparse *pattern, size_t j, double by, size_t first, size_t end,
                          double *lower) {
  const int *row = pattern->index;
  size_t at = pattern->start[j];
  const size_t length = pattern->start[j + 1] - at;
  if (length == end - first) {
    clb_add_scaled(length, -by, lower + first, lower + at);
  } else if (is_run(row + at, length)) {
    for (size_t k = first; k < end; k++) lower[at + (size_t)(row[k] - row[at])] -= by * lower[k];
  } else {
    for (size_t k = first; k < end; k++) {
      while (row[at] < row[k]) at++;
      lower[at] -= by * lower[k];
    }
  }
}

double clb_sparse_cholesky(const clb_sparse *pattern, double *diagonal, double *lower) {
  double log_determinant = 0, product = 1; /* one logarithm serves many pivots */
  for (size_t j = 0; j < pattern->columns; j++) {
    if (!(diagonal[j] > 1e-200 && diagonal[j] < 1e200)) return NAN;
    diagonal[j] = 1 / sqrt(diagonal[j]);
    product *= diagonal[j];
    if (product < 1e-200 || product > 1e200) {
      log_determinant -= log(product);
      product = 1;
    }
    const size_t first = pattern->start[j], end = pattern->start[j + 1];
    for (size_t k = first; k < end; k++) lower[k] *= diagonal[j];
    for (size_t k = first; k < end; k++) {
      const size_t i = (size_t)pattern->index[k];
      diagonal[i] -= lower[k] * lower[k];
      if (k + 1 < end) update_column(pattern, i, lower[k], k + 1, end, lower);
    }
  }
  return log_determinant - log(product);
}

void clb_sparse_solve(const clb_sparse *pattern, const double *diagonal, const double *lower,
                      double *x) {
  if (clb_sparse_entries(pattern) == 0) {
    clb_multiply_each(pattern->columns, diagonal, x, x);
    return;
  }
  for (size_t j = 0; j < pattern->columns; j++) {
    const size_t first = pattern->start[j], count = pattern->start[j + 1] - first;
    const int *rows = pattern->index + first;
    const double solved = x[j] *= diagonal[j];
    if (count >= 8 && is_run(rows, count)) {
      clb_add_scaled(count, -solved, lower + first, x + rows[0]);
    } else {
      for (size_t k = 0; k < count; k++) x[rows[k]] -= solved * lower[first + k];
    }
  }
}

void clb_sparse_transposed_solve(const clb_sparse *pattern, const double *diagonal,
                                 const double *lower, double *x) {
  if (clb_sparse_entries(pattern) == 0) {
    clb_multiply_each(pattern->columns, diagonal, x, x);
    return;
  }
  for (size_t j = pattern->columns; j-- > 0;) {
    const size_t first = pattern->start[j], count = pattern->start[j + 1] - first;
    const int *rows = pattern->index + first;
    double known = 0;
    if (count >= 8 && is_run(rows, count)) {
      known = clb_dot(count, lower + first, x + rows[0]);
    } else {
      for (size_t k = 0; k < count; k++) known += lower[first + k] * x[rows[k]];
    }
    x[j] = (x[j] - known) * diagonal[j];
  }
}
