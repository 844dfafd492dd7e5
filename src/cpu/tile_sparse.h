/* Products with a tile's sparse entries. Here a register holds a group's four outputs, so an entry
 * costs one load. Part of tile_steps.h. */
#ifndef CLB_CPU_TILE_SPARSE_H
#define CLB_CPU_TILE_SPARSE_H

#include <string.h>

#include "cpu/tile.h"
#include "cpu/vectors.h"

typedef double quad __attribute__((vector_size(8 * CLB_GROUP), aligned(8), may_alias));

#define QUAD_AT(address) (*(quad *)(address))
#define QUAD_FROM(address) (*(const quad *)(address))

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

CLB_INLINE void forward_rest(const clb_entries entries, const bool valued, size_t rows,
                             const double *coefficients, quad *by_row) {
  for (size_t k = 0, e = rows * entries.width; k < entries.rest; k++, e++) {
    const double value = valued ? entries.value[e] : 1;
    by_row[entries.rest_row[k]] += QUAD_FROM(coefficients + entries.place[e]) * value;
  }
}

CLB_INLINE void forward_four(const clb_entries *entries, const bool valued, size_t row,
                             const double *coefficients, quad sums[4]) {
  for (size_t e = row * entries->width; e < (row + 4) * entries->width; e += 4) {
    CLB_UNROLL
    for (size_t i = 0; i < 4; i++) {
      const double value = valued ? entries->value[e + i] : 1;
      sums[i] += QUAD_FROM(coefficients + entries->place[e + i]) * value;
    }
  }
}

static CLB_TARGET void sparse_forward(const clb_sparse_tile *tile, size_t rows,
                                      const double *coefficients, double *eta) {
  const clb_entries ones = tile->ones, others = tile->others;
  const bool ragged = ones.rest + others.rest > 0;
  _Alignas(64) quad by_row[CLB_MAX_TILE];
  if (ragged) {
    memset(by_row, 0, rows * sizeof(quad));
    forward_rest(ones, false, rows, coefficients, by_row);
    forward_rest(others, true, rows, coefficients, by_row);
  }
  for (size_t row = 0; row < rows; row += 4) {
    quad sums[4] = {{0}};
    if (ragged) {
      CLB_UNROLL
      for (size_t i = 0; i < 4; i++) sums[i] = by_row[row + i];
    }
    forward_four(&ones, false, row, coefficients, sums);
    forward_four(&others, true, row, coefficients, sums);
    transpose(sums);
    CLB_UNROLL
    for (size_t q = 0; q < CLB_GROUP; q++) QUAD_AT(eta + q * CLB_TILE_STRIDE + row) += sums[q];
  }
}

CLB_INLINE void backward_rest(const clb_entries entries, const bool valued, size_t rows,
                              const quad *by_row, double *gradient) {
  for (size_t k = 0, e = rows * entries.width; k < entries.rest; k++, e++) {
    const double value = valued ? entries.value[e] : 1;
    QUAD_AT(gradient + entries.place[e]) += by_row[entries.rest_row[k]] * value;
  }
}

/* Rows sorted by a group share their column, and adding them first avoids a chain of stores. */
CLB_INLINE void backward_four(const clb_entries *entries, const bool valued, size_t row,
                              const quad d[4], double *gradient) {
  for (size_t e = row * entries->width; e < (row + 4) * entries->width; e += 4) {
    quad parts[4];
    size_t place[4];
    CLB_UNROLL
    for (size_t i = 0; i < 4; i++) {
      parts[i] = d[i] * (valued ? entries->value[e + i] : 1);
      place[i] = entries->place[e + i];
    }
    if (((place[0] ^ place[1]) | (place[0] ^ place[2]) | (place[0] ^ place[3])) == 0) {
      QUAD_AT(gradient + place[0]) += (parts[0] + parts[1]) + (parts[2] + parts[3]);
    } else {
      CLB_UNROLL
      for (size_t i = 0; i < 4; i++) QUAD_AT(gradient + place[i]) += parts[i];
    }
  }
}

static CLB_TARGET void sparse_backward(const clb_sparse_tile *tile, size_t rows,
                                       const double *d_eta, double *gradient) {
  const clb_entries ones = tile->ones, others = tile->others;
  const bool ragged = ones.rest + others.rest > 0;
  _Alignas(64) quad by_row[CLB_MAX_TILE];
  for (size_t row = 0; row < rows; row += 4) {
    quad d[4];
    CLB_UNROLL
    for (size_t q = 0; q < CLB_GROUP; q++) d[q] = QUAD_FROM(d_eta + q * CLB_TILE_STRIDE + row);
    transpose(d);
    backward_four(&ones, false, row, d, gradient);
    backward_four(&others, true, row, d, gradient);
    if (ragged) {
      CLB_UNROLL
      for (size_t i = 0; i < 4; i++) by_row[row + i] = d[i];
    }
  }
  backward_rest(ones, false, rows, by_row, gradient);
  backward_rest(others, true, rows, by_row, gradient);
}

#endif
