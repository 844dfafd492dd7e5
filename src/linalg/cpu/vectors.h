/* The body of algebra_steps.h. A source file defines CLB_LANES and CLB_STEPS, then includes it. */
#include "linalg/cpu/steps.h"
#include "simd/vectors.h"

/* after `real` */
#include "kernels/linalg/correlation.h"

/* Lanes from `count` on are zero. */
CLB_INLINE real load_some(const double *from, int64_t count) {
  if (count >= CLB_LANES) return clb_load(from);
  double held[CLB_LANES] = {0};
  for (int64_t lane = 0; lane < count; lane++) held[lane] = from[lane];
  return clb_load(held);
}

/* Stores the lanes from `first` up to `count`. */
CLB_INLINE void store_some(double *to, real x, int64_t first, int64_t count) {
  if (first <= 0 && count >= CLB_LANES) {
    clb_store(to, x);
    return;
  }
  double held[CLB_LANES];
  clb_store(held, x);
  for (int64_t lane = clb_max(first, 0); lane < clb_min(count, CLB_LANES); lane++)
    to[lane] = held[lane];
}

CLB_INLINE real scaled_square(const clb_gp_covariance_spec *k, int64_t row, int64_t column,
                              int64_t input) {
  const real own = load_some(clb_element(k->rows, row, input), k->rows.at.rows - row);
  const real step =
      (own - *clb_element(k->columns, column, input)) * *clb_element(k->scales, 2 + input, 0);
  return step * step;
}

CLB_INLINE clb_correlation correlate(const clb_gp_covariance_spec *k, int64_t row, int64_t column) {
  real square = {0};
  for (int64_t input = 0; input < k->rows.at.columns; input++)
    square += scaled_square(k, row, column, input);
  return clb_correlate((int)k->kind, square);
}

CLB_TARGET static void covariance_column(clb_view c, const clb_gp_covariance_spec *given,
                                         int64_t column) {
  const clb_gp_covariance_spec k = *given; /* which no store can change */
  const double variance = *clb_element(k.scales, 0, 0);
  for (int64_t row = clb_max(0, column - c.at.above); row < c.at.rows; row += CLB_LANES) {
    store_some(clb_element(c, row, column), variance * correlate(&k, row, column).value, 0,
               c.at.rows - row);
  }
  if (column < c.at.rows) *clb_element(c, column, column) += *clb_element(k.scales, 1, 0);
}

CLB_TARGET static void slopes_column(clb_view sums, const clb_gp_covariance_spec *k,
                                     clb_view weights, int64_t column) {
  enum { SHARE = 8 };
  for (int64_t first = 0; first < k->rows.at.columns; first += SHARE) {
    const int64_t count = clb_min(SHARE, k->rows.at.columns - first);
    real total = {0}, own[SHARE] = {{0}};
    for (int64_t row = column + 1; row < weights.at.rows; row += CLB_LANES) {
      const clb_correlation correlation = correlate(k, row, column);
      const real weight = load_some(clb_element(weights, row, column), weights.at.rows - row);
      total += weight * correlation.value;
      for (int64_t i = 0; i < count; i++)
        own[i] += weight * correlation.slope * scaled_square(k, row, column, first + i);
    }
    *clb_element(sums, 0, column) = clb_lane_sum(total);
    for (int64_t i = 0; i < count; i++)
      *clb_element(sums, 2 + first + i, column) = clb_lane_sum(own[i]);
  }
  *clb_element(sums, 1, column) = *clb_element(weights, column, column);
}

/* The factorisation goes down in strips of STRIP rows, and along each in blocks of WIDTH columns,
 * which fill the registers. Finished strips are kept packed, a column after another. */
enum {
  VECTORS = 3,
  STRIP = VECTORS * CLB_LANES,
  WIDTH = CLB_LANES == 8   ? 8
          : CLB_LANES == 4 ? 4
                           : 3
};

#define EACH_COLUMN(j) CLB_UNROLL for (int64_t j = 0; (j) < WIDTH; (j)++)
#define EACH_VECTOR(i) CLB_UNROLL for (int64_t i = 0; (i) < VECTORS; (i)++)

/* `own` is this block's strip, which is zero before column `first`, and `rows` the packed rows that
 * match its columns. */
CLB_INLINE void factor_block(clb_view a, int64_t top, int64_t first, int64_t left, double *own,
                             const double *rows) {
  real sum[WIDTH][VECTORS] = {{{0}}};
  for (int64_t k = first; k < left; k++) {
    real column[VECTORS];
    EACH_VECTOR(i) column[i] = clb_load(own + k * STRIP + i * CLB_LANES);
    EACH_COLUMN(j) { EACH_VECTOR(i) sum[j][i] += column[i] * rows[k * STRIP + j]; }
  }
  EACH_COLUMN(j) {
    const int64_t column = left + j;
    if (column >= a.at.columns) break;
    double *values = clb_element(a, top, column), *kept = own + column * STRIP;
    real rest[VECTORS];
    EACH_VECTOR(i) {
      rest[i] = load_some(values + i * CLB_LANES, a.at.rows - top - i * CLB_LANES) - sum[j][i];
      clb_store(kept + i * CLB_LANES, rest[i]);
    }
    const double root = column >= top ? sqrt(kept[column - top]) : rows[column * STRIP + j];
    EACH_VECTOR(i) {
      rest[i] *= 1 / root;
      clb_store(kept + i * CLB_LANES, rest[i]);
      store_some(values + i * CLB_LANES, rest[i], column - top - i * CLB_LANES,
                 a.at.rows - top - i * CLB_LANES);
    }
    if (column >= top) values[column - top] = kept[column - top] = root;
    EACH_COLUMN(later) {
      EACH_VECTOR(i) if (later > j) sum[later][i] += rest[i] * rows[column * STRIP + later];
    }
  }
}

CLB_TARGET static void cholesky_strips(clb_view a, double *packed) {
  const int64_t strip_size = STRIP * (a.at.columns + WIDTH);
  for (int64_t top = 0; top < a.at.rows; top += STRIP) {
    const int64_t first = clb_max(0, top - a.at.below) / WIDTH * WIDTH;
    for (int64_t left = first; left < clb_min(top + STRIP, a.at.columns); left += WIDTH) {
      factor_block(a, top, first, left, packed + top / STRIP * strip_size,
                   packed + left / STRIP * strip_size + left % STRIP);
    }
  }
}

const clb_algebra_steps CLB_STEPS = {covariance_column, slopes_column, cholesky_strips};
