/* The backward product for many columns. Their tiles have few rows, so with eight lanes, adding up
 * the lanes would cost half as much as the products. Here a register holds two rows of a group's
 * four outputs instead. Part of tile_steps.h. */
#ifndef CLB_GLM_CPU_TILE_WIDE_H
#define CLB_GLM_CPU_TILE_WIDE_H

#include "glm/cpu/tile_backward.h"

#if CLB_LANES == 8

enum {
  FEWEST_WIDE = 144, /* columns */
  WIDE_BLOCK = 12,   /* columns at a time for one group, or half as many for several */
  WIDE_PANEL = 32 * WIDE_BLOCK,
  WIDE_GROUPS = 4,
  STRIP_PAIRS = STRIP / 2
};

/* Writes [pair of rows][group], where a register is [output][row]. */
CLB_INLINE void pair_rows(const double *d_eta, size_t rows, const size_t groups, double *paired) {
  clb_pair *to = (clb_pair *)paired;
  for (size_t row = 0; row < rows; row += 2) {
    CLB_UNROLL
    for (size_t q = 0; q < groups * CLB_GROUP; q++) {
      *to++ = *(const clb_pair *)(d_eta + q * CLB_TILE_STRIDE + row);
    }
  }
}

/* For two columns of one group. */
CLB_INLINE void add_row_sums(real first, real second, size_t spacing, double *to) {
  const __m512i even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
  const __m512i odd = _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15);
  const real total =
      _mm512_permutex2var_pd(first, even, second) + _mm512_permutex2var_pd(first, odd, second);
  if (spacing == 1) {
    to[0] += total[0], to[1] += total[CLB_GROUP];
  } else {
    clb_store(to, clb_load(to) + total);
  }
}

CLB_INLINE void wide_strip(const double *x, const size_t width, const double *paired,
                           const size_t groups, real sums[WIDE_GROUPS][WIDE_BLOCK],
                           clb_fetch *fetch) {
  CLB_UNROLL
  for (size_t pair = 0; pair < STRIP_PAIRS; pair++) {
    CLB_UNROLL
    for (size_t k = pair; k < width * groups; k += STRIP_PAIRS) fetch_step(fetch);
    real d[WIDE_GROUPS];
    CLB_UNROLL
    for (size_t g = 0; g < groups; g++) d[g] = clb_load(paired + (pair * groups + g) * CLB_LANES);
    CLB_UNROLL
    for (size_t j = 0; j < width; j++) {
      const real values = _mm512_broadcast_f64x2(_mm_loadu_pd(x + j * STRIP + 2 * pair));
      CLB_UNROLL
      for (size_t g = 0; g < groups; g++) sums[g][j] = accumulate(values, d[g], sums[g][j]);
    }
  }
}

/* Columns [first, end) of `groups` groups. */
CLB_INLINE void wide_groups(const clb_dense_tile *tile, size_t first, size_t end,
                            const double *d_eta, const size_t groups, clb_outputs outputs,
                            double *gradient, double *paired, clb_fetch *shared) {
  const size_t width = groups == 1 ? WIDE_BLOCK : WIDE_BLOCK / 2;
  const size_t spacing = groups == 1 ? outputs.spacing : CLB_GROUP;
  const size_t rows = tile->rows, step = tile->columns * STRIP;
  clb_fetch fetch = resume_fetch(shared);
  pair_rows(d_eta, rows, groups, paired);
  for (size_t column = first; column < end; column += width) {
    real sums[WIDE_GROUPS][WIDE_BLOCK];
    CLB_UNROLL
    for (size_t g = 0; g < groups; g++) {
      CLB_UNROLL
      for (size_t j = 0; j < width; j++) sums[g][j] = clb_real(0);
    }
    const double *x = tile->x + column * STRIP;
    for (size_t row = 0; row < rows; row += STRIP, x += step) {
      wide_strip(x, width, paired + row * groups * CLB_GROUP, groups, sums, &fetch);
    }
    CLB_UNROLL
    for (size_t g = 0; g < groups; g++) {
      double *to = gradient + g * outputs.group_size + (1 + column) * spacing;
      CLB_UNROLL
      for (size_t j = 0; j < width; j += 2) {
        add_row_sums(sums[g][j], sums[g][j + 1], spacing, to + j * spacing);
      }
    }
  }
  shared->at = fetch.at;
}

static CLB_TARGET void wide_panel(const clb_dense_tile *tile, size_t first, size_t end,
                                  const double *d_eta, clb_outputs outputs, double *gradient,
                                  clb_fetch *fetch) {
  _Alignas(64) double paired[CLB_MAX_TILE * WIDE_GROUPS * CLB_GROUP];
  for (size_t left = (outputs.count + CLB_GROUP - 1) / CLB_GROUP; left > 0;) {
    const size_t groups = left >= WIDE_GROUPS ? WIDE_GROUPS : clb_least(left, 2);
    if (groups == WIDE_GROUPS) {
      wide_groups(tile, first, end, d_eta, WIDE_GROUPS, outputs, gradient, paired, fetch);
    } else if (groups == 2) {
      wide_groups(tile, first, end, d_eta, 2, outputs, gradient, paired, fetch);
    } else {
      wide_groups(tile, first, end, d_eta, 1, outputs, gradient, paired, fetch);
    }
    left -= groups;
    d_eta += groups * CLB_GROUP * CLB_TILE_STRIDE;
    gradient += groups * outputs.group_size;
  }
}

#endif

/* Which way a column goes depends on the data alone, and so do its bits. */
static CLB_TARGET void backward_all(const clb_dense_tile *tile, const double *d_eta,
                                    clb_outputs outputs, double *gradient, clb_fetch *fetch) {
  size_t wide = 0;
#if CLB_LANES == 8
  if (tile->columns >= FEWEST_WIDE) wide = tile->columns / WIDE_BLOCK * WIDE_BLOCK;
  for (size_t first = 0; first < wide; first += WIDE_PANEL) {
    wide_panel(tile, first, clb_least(first + WIDE_PANEL, wide), d_eta, outputs, gradient, fetch);
  }
#endif
  if (wide > 0) backward(tile, 0, 1, d_eta, outputs, gradient, fetch);
  backward(tile, wide > 0 ? 1 + wide : 0, 1 + tile->columns, d_eta, outputs, gradient, fetch);
}

#endif
