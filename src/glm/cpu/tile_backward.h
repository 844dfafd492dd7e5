/* The product of a tile's dense columns with the derivatives. A register holds rows, so each sum
 * ends with an addition of its lanes. Part of tile_steps.h. */
#ifndef CLB_GLM_CPU_TILE_BACKWARD_H
#define CLB_GLM_CPU_TILE_BACKWARD_H

#include "glm/cpu/tile_dense.h"

#if CLB_LANES > 2
CLB_INLINE __m256d halve(real x) {
#if CLB_LANES == 8
  return _mm512_castpd512_pd256(x) + _mm512_extractf64x4_pd(x, 1);
#else
  return x;
#endif
}
#endif

/* Adds the sum of each register's lanes to its element of `to`. Every way of doing so adds the
 * lanes in the same order. */
CLB_INLINE void add_lane_sums(const real sums[CLB_GROUP], const size_t outputs, double *to) {
#if CLB_LANES == 2
  CLB_UNROLL
  for (size_t q = 0; q < outputs; q++) to[q] += sums[q][0] + sums[q][1];
#else
  if (outputs == 1) {
    const __m256d four = halve(sums[0]);
    *to += (four[0] + four[1]) + (four[2] + four[3]);
    return;
  }
  const __m256d a = halve(sums[0]), b = halve(sums[1]), c = halve(sums[2]), d = halve(sums[3]);
  const __m256d ab = _mm256_blend_pd(a, b, 0xa) + _mm256_shuffle_pd(a, b, 5);
  const __m256d cd = _mm256_blend_pd(c, d, 0xa) + _mm256_shuffle_pd(c, d, 5);
  const __m256d total = _mm256_permute2f128_pd(ab, cd, 0x21) + _mm256_blend_pd(ab, cd, 0xc);
  _mm256_storeu_pd(to, _mm256_loadu_pd(to) + total);
#endif
}

/* The same for two coefficients of a whole group, which fill one register of 8. */
CLB_INLINE void add_two_lane_sums(const real first[CLB_GROUP], const real second[CLB_GROUP],
                                  double *to) {
#if CLB_LANES == 8
  real fours[CLB_GROUP];
  CLB_UNROLL
  for (size_t q = 0; q < CLB_GROUP; q++) {
    fours[q] = _mm512_mask_blend_pd(0xf0, first[q], second[q]) +
               _mm512_shuffle_f64x2(first[q], second[q], 0x4e);
  }
  const real ab =
      _mm512_mask_blend_pd(0xaa, fours[0], fours[1]) + _mm512_shuffle_pd(fours[0], fours[1], 0x55);
  const real cd =
      _mm512_mask_blend_pd(0xaa, fours[2], fours[3]) + _mm512_shuffle_pd(fours[2], fours[3], 0x55);
  const __m512i across = _mm512_setr_epi64(2, 3, 8, 9, 6, 7, 12, 13);
  const real total = _mm512_mask_blend_pd(0xcc, ab, cd) + _mm512_permutex2var_pd(ab, across, cd);
  clb_store(to, clb_load(to) + total);
#else
  add_lane_sums(first, CLB_GROUP, to);
  add_lane_sums(second, CLB_GROUP, to + CLB_GROUP);
#endif
}

CLB_INLINE void backward_intercept(size_t rows, const double *d_eta, const size_t outputs,
                                   double *gradient) {
  real sums[CLB_GROUP] = {{0}};
  for (size_t row = 0; row < rows; row += STRIP) {
    CLB_UNROLL
    for (size_t q = 0; q < outputs; q++) {
      const double *d = d_eta + q * CLB_TILE_STRIDE + row;
      sums[q] += clb_load(d) + clb_load(d + CLB_LANES);
    }
  }
  add_lane_sums(sums, outputs, gradient);
}

/* sum + a b, in the sum's own register. The compiler would load the factors anew for each product,
 * or run out of registers. */
CLB_INLINE real accumulate(real a, real b, real sum) {
#if CLB_LANES > 2
  __asm__("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return clb_multiply_add(a, b, sum);
#endif
}

CLB_INLINE void backward_strip(const double *x, const size_t width, const double *d_eta,
                               const size_t outputs, real sums[BLOCK][CLB_GROUP]) {
  CLB_UNROLL
  for (size_t half = 0; half < STRIP; half += CLB_LANES) {
    real values[BLOCK];
    CLB_UNROLL
    for (size_t j = 0; j < width; j++) values[j] = clb_load(x + j * STRIP + half);
    CLB_UNROLL
    for (size_t q = 0; q < outputs; q++) {
      const real d = clb_load(d_eta + q * CLB_TILE_STRIDE + half);
      CLB_UNROLL
      for (size_t j = 0; j < width; j++) sums[j][q] = accumulate(values[j], d, sums[j][q]);
    }
  }
}

/* `width` coefficients from `index` on, of one group. */
CLB_INLINE void backward_group(const clb_dense_tile *tile, size_t index, const size_t width,
                               const double *d_eta, const size_t outputs, size_t spacing,
                               double *gradient, clb_fetch *shared) {
  clb_fetch fetch = resume_fetch(shared);
  real sums[BLOCK][CLB_GROUP];
  CLB_UNROLL
  for (size_t j = 0; j < width; j++) {
    CLB_UNROLL
    for (size_t q = 0; q < CLB_GROUP; q++) sums[j][q] = clb_real(0);
  }
  const size_t step = tile->columns * STRIP;
  const double *x = tile->x + (index - 1) * STRIP, *end = d_eta + tile->rows;
  for (; d_eta < end; d_eta += STRIP, x += step) {
    CLB_UNROLL
    for (size_t j = 0; j < width; j++) fetch_step(&fetch);
    backward_strip(x, width, d_eta, outputs, sums);
  }
  shared->at = fetch.at;
  const size_t paired = outputs == 1 ? 0 : width / 2 * 2;
  CLB_UNROLL
  for (size_t j = 0; j < paired; j += 2) {
    add_two_lane_sums(sums[j], sums[j + 1], gradient + (index + j) * CLB_GROUP);
  }
  CLB_UNROLL
  for (size_t j = paired; j < width; j++) {
    add_lane_sums(sums[j], outputs, gradient + (index + j) * spacing);
  }
}

/* A width of 0 is the intercept. */
CLB_INLINE void backward_block(const clb_dense_tile *tile, size_t index, const size_t width,
                               const double *d_eta, clb_outputs outputs, double *gradient,
                               clb_fetch *fetch) {
  for (size_t q = 0; q < outputs.count; q += CLB_GROUP, gradient += outputs.group_size) {
    const double *own = d_eta + q * CLB_TILE_STRIDE;
    const size_t left = outputs.count - q;
    if (width == 0 && left > 1) {
      backward_intercept(tile->rows, own, 4, gradient);
    } else if (width == 0) {
      backward_intercept(tile->rows, own, 1, gradient);
    } else if (left > 2) {
      backward_group(tile, index, width, own, 4, CLB_GROUP, gradient, fetch);
    } else if (left == 2) {
      backward_group(tile, index, width, own, 2, CLB_GROUP, gradient, fetch);
    } else {
      backward_group(tile, index, width, own, 1, outputs.spacing, gradient, fetch);
    }
  }
}

static CLB_TARGET void backward_panel(const clb_dense_tile *tile, size_t index, size_t to,
                                      const double *d_eta, clb_outputs outputs, double *gradient,
                                      clb_fetch *fetch) {
  if (index == 0) backward_block(tile, index++, 0, d_eta, outputs, gradient, fetch);
  for (; index + BLOCK <= to; index += BLOCK) {
    backward_block(tile, index, BLOCK, d_eta, outputs, gradient, fetch);
  }
  if (BLOCK > 3 && index + 3 <= to) {
    backward_block(tile, index, 3, d_eta, outputs, gradient, fetch);
    index += 3;
  }
  if (index + 2 == to) backward_block(tile, index, 2, d_eta, outputs, gradient, fetch);
  if (index + 1 == to) backward_block(tile, index, 1, d_eta, outputs, gradient, fetch);
}

/* As many outputs at a time as the first cache holds, over a panel that the second holds. */
static CLB_TARGET void backward(const clb_dense_tile *tile, size_t from, size_t to,
                                const double *d_eta, clb_outputs outputs, double *gradient,
                                clb_fetch *fetch) {
  const size_t near = NEAR_VALUES / tile->rows / CLB_GROUP * CLB_GROUP;
  const size_t panel = outputs.count <= near ? to : PANEL;
  for (size_t end = 0; from < to; from = end) {
    end = clb_least(from + panel + (from == 0), to);
    for (size_t q = 0; q < outputs.count; q += near) {
      const clb_outputs some = {clb_least(near, outputs.count - q), outputs.group_size,
                                outputs.spacing};
      backward_panel(tile, from, end, d_eta + q * CLB_TILE_STRIDE, some,
                     gradient + q / CLB_GROUP * outputs.group_size, fetch);
    }
  }
}

#endif
