/* Products with a tile's sparse entries. Here a register holds a group's four outputs, so an entry
 * costs one load. A `lone` output has its coefficients side by side, which a cache holds four times
 * as many of, and goes through the same steps in the register's first lane. Part of tile_steps.h.
 */
#ifndef CLB_GLM_CPU_TILE_SPARSE_H
#define CLB_GLM_CPU_TILE_SPARSE_H

#include <string.h>

#include "glm/cpu/tile.h"
#include "simd/vectors.h"

/* Functions take it by address, since the baseline has no register of this size. */
typedef double quad __attribute__((vector_size(8 * CLB_GROUP), aligned(8), may_alias));

#define QUAD_AT(address) (*(quad *)(address))
#define QUAD_FROM(address) (*(const quad *)(address))
/* A place is a multiple of CLB_GROUP. As bytes, finding it takes no division. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LONE_AT(type, table, place) \
  (*(type double *)(type void *)((type char *)(table) + 2 * (size_t)(place)))
/* NOLINTEND(bugprone-macro-parentheses) */
#define OUTPUTS_FROM(table, place, lone) \
  ((lone) ? (quad){LONE_AT(const, table, place), 0, 0, 0} : QUAD_FROM((table) + (place)))

#if CLB_LANES == 2
#define SCALED_ADD(x, scale, sum) ((x) * (scale) + (sum))
#else
#define SCALED_ADD(x, scale, sum) _mm256_fmadd_pd(x, _mm256_set1_pd(scale), sum)
#endif

enum { ENTRIES_AHEAD = 1024 };

CLB_INLINE void transpose(quad m[4]) {
#if CLB_LANES == 2
  const quad a = m[0], b = m[1], c = m[2], d = m[3];
  CLB_UNROLL
  for (size_t i = 0; i < 4; i++) m[i] = (quad){a[i], b[i], c[i], d[i]};
#else
  const __m256d a = _mm256_unpacklo_pd(m[0], m[1]), b = _mm256_unpackhi_pd(m[0], m[1]);
  const __m256d c = _mm256_unpacklo_pd(m[2], m[3]), d = _mm256_unpackhi_pd(m[2], m[3]);
  m[0] = _mm256_permute2f128_pd(a, c, 0x20);
  m[1] = _mm256_permute2f128_pd(b, d, 0x20);
  m[2] = _mm256_permute2f128_pd(a, c, 0x31);
  m[3] = _mm256_permute2f128_pd(b, d, 0x31);
#endif
}

/* What the compiler specialises each loop for. */
typedef struct {
  bool lone, valued;
} entry_kind;

CLB_INLINE void add_scaled(const entry_kind kind, const quad *x, double value, quad *sum) {
  if (kind.valued) {
    *sum = SCALED_ADD(*x, value, *sum);
  } else {
    *sum += *x;
  }
}

CLB_INLINE void gather_entry(const clb_entries *entries, const entry_kind kind, size_t e,
                             const double *coefficients, quad *sum) {
  const quad found = OUTPUTS_FROM(coefficients, entries->place[e], kind.lone);
  add_scaled(kind, &found, kind.valued ? entries->value[e] : 1, sum);
}

CLB_INLINE void forward_rest(const clb_entries *entries, const entry_kind kind, size_t rows,
                             const double *coefficients, quad *by_row) {
  for (size_t k = 0, e = rows * entries->width; k < entries->rest; k++, e++) {
    gather_entry(entries, kind, e, coefficients, &by_row[entries->rest_row[k]]);
  }
}

CLB_INLINE void forward_four(const clb_entries *entries, const entry_kind kind, size_t row,
                             const double *coefficients, quad sums[4]) {
  for (size_t e = row * entries->width; e < (row + 4) * entries->width; e += 4) {
    __builtin_prefetch(entries->place + e + ENTRIES_AHEAD, 0, 2);
    CLB_UNROLL
    for (size_t i = 0; i < 4; i++) gather_entry(entries, kind, e + i, coefficients, &sums[i]);
  }
}

CLB_INLINE void forward_entries(const clb_sparse_tile *tile, size_t rows, const bool lone,
                                const double *coefficients, double *eta) {
  const clb_entries ones = tile->ones, others = tile->others;
  const entry_kind one = {lone, false}, other = {lone, true};
  const bool ragged = ones.rest + others.rest > 0;
  const size_t outputs = lone ? 1 : CLB_GROUP;
  _Alignas(64) quad by_row[CLB_MAX_TILE];
  if (ragged) {
    memset(by_row, 0, rows * sizeof(quad));
    forward_rest(&ones, one, rows, coefficients, by_row);
    forward_rest(&others, other, rows, coefficients, by_row);
  }
  for (size_t row = 0; row < rows; row += 4) {
    quad sums[4] = {{0}};
    if (ragged) {
      CLB_UNROLL
      for (size_t i = 0; i < 4; i++) sums[i] = by_row[row + i];
    }
    forward_four(&ones, one, row, coefficients, sums);
    forward_four(&others, other, row, coefficients, sums);
    transpose(sums);
    CLB_UNROLL
    for (size_t q = 0; q < outputs; q++) {
      QUAD_AT(eta + q * CLB_TILE_STRIDE + row) += sums[q];
    }
  }
}

static CLB_TARGET void sparse_forward(const clb_sparse_tile *tile, size_t rows,
                                      const double *coefficients, clb_outputs outputs,
                                      double *eta) {
  if (outputs.spacing == 1) {
    forward_entries(tile, rows, true, coefficients, eta);
    return;
  }
  for (size_t q = 0; q < outputs.count; q += CLB_GROUP, coefficients += outputs.group_size) {
    forward_entries(tile, rows, false, coefficients, eta + q * CLB_TILE_STRIDE);
  }
}

/* Adds `d` times `value` to one coefficient's gradient. */
CLB_INLINE void scatter(const entry_kind kind, size_t place, const quad *d, double value,
                        double *gradient) {
  if (kind.lone && !kind.valued) {
    LONE_AT(, gradient, place) += (*d)[0];
    return;
  }
  quad after = OUTPUTS_FROM(gradient, place, kind.lone);
  add_scaled(kind, d, value, &after);
  if (kind.lone) {
    LONE_AT(, gradient, place) = after[0];
  } else {
    QUAD_AT(gradient + place) = after;
  }
}

CLB_INLINE void backward_rest(const clb_entries *entries, const entry_kind kind, size_t rows,
                              const quad *by_row, double *gradient) {
  for (size_t k = 0, e = rows * entries->width; k < entries->rest; k++, e++) {
    scatter(kind, entries->place[e], &by_row[entries->rest_row[k]],
            kind.valued ? entries->value[e] : 1, gradient);
  }
}

/* Where the four rows share a column, adding them first avoids a chain of stores. */
CLB_INLINE void backward_four(const clb_entries *entries, const entry_kind kind,
                              const bool has_runs, size_t row, const quad d[4], double *gradient) {
  for (size_t e = row * entries->width; e < (row + 4) * entries->width; e += 4) {
    const uint32_t *from = entries->place + e;
    const size_t place[4] = {from[0], from[1], from[2], from[3]};
    double value[4] = {1, 1, 1, 1};
    if (kind.valued) memcpy(value, entries->value + e, sizeof value);
    if (has_runs && clb_is_run(from)) {
      const quad sum =
          SCALED_ADD(d[0], value[0], d[1] * value[1]) + SCALED_ADD(d[2], value[2], d[3] * value[3]);
      scatter((entry_kind){kind.lone, false}, place[0], &sum, 1, gradient);
    } else {
      CLB_UNROLL
      for (size_t i = 0; i < 4; i++) scatter(kind, place[i], &d[i], value[i], gradient);
    }
  }
}

CLB_INLINE void backward_entries(const clb_sparse_tile *tile, size_t rows, const bool lone,
                                 const double *d_eta, double *gradient) {
  const clb_entries ones = tile->ones, others = tile->others;
  const entry_kind one = {lone, false}, other = {lone, true};
  const bool ragged = ones.rest + others.rest > 0, has_runs = tile->has_runs;
  _Alignas(64) quad by_row[CLB_MAX_TILE];
  for (size_t row = 0; row < rows; row += 4) {
    quad d[4];
    CLB_UNROLL
    for (size_t q = 0; q < CLB_GROUP; q++) {
      d[q] = lone ? (quad){d_eta[row + q], 0, 0, 0} : QUAD_FROM(d_eta + q * CLB_TILE_STRIDE + row);
    }
    if (!lone) transpose(d);
    if (has_runs) {
      backward_four(&ones, one, true, row, d, gradient);
    } else {
      backward_four(&ones, one, false, row, d, gradient);
    }
    backward_four(&others, other, has_runs, row, d, gradient);
    if (ragged) {
      CLB_UNROLL
      for (size_t i = 0; i < 4; i++) by_row[row + i] = d[i];
    }
  }
  backward_rest(&ones, one, rows, by_row, gradient);
  backward_rest(&others, other, rows, by_row, gradient);
}

static CLB_TARGET void sparse_backward(const clb_sparse_tile *tile, size_t rows,
                                       const double *d_eta, clb_outputs outputs, double *gradient) {
  if (outputs.spacing == 1) {
    backward_entries(tile, rows, true, d_eta, gradient);
    return;
  }
  for (size_t q = 0; q < outputs.count; q += CLB_GROUP, gradient += outputs.group_size) {
    backward_entries(tile, rows, false, d_eta + q * CLB_TILE_STRIDE, gradient);
  }
}

#endif
