/* Products with a tile's dense columns. Part of tile_steps.h. */
#ifndef CLB_CPU_TILE_DENSE_H
#define CLB_CPU_TILE_DENSE_H

#include <string.h>

#include "cpu/tile.h"
#include "cpu/vectors.h"

enum {
  STRIP = 2 * CLB_LANES,
  BLOCK = CLB_LANES == 8 ? 6 : 3, /* columns whose sums fit in the registers together */
  NEAR_VALUES = 2048,             /* what a product rereads: half of a core's first cache */
  PANEL = NEAR_VALUES / STRIP / BLOCK * BLOCK /* columns */
};

CLB_INLINE size_t least(size_t a, size_t b) { return a < b ? a : b; }

CLB_INLINE void gather_column(const clb_column *column, double centre, size_t first, size_t strips,
                              size_t step, double *to) {
  if (column->real != NULL) {
    const double *from = column->real + first;
    for (size_t s = 0; s < strips; s++, from += STRIP, to += step) {
      clb_store(to, clb_load(from) - centre);
      clb_store(to + CLB_LANES, clb_load(from + CLB_LANES) - centre);
    }
  } else {
    const int *from = column->integer + first;
    for (size_t s = 0; s < strips; s++, from += STRIP, to += step) {
      clb_store(to, clb_load_integers(from) - centre);
      clb_store(to + CLB_LANES, clb_load_integers(from + CLB_LANES) - centre);
    }
  }
}

/* The processor does not foresee the jump from one column to the next. */
CLB_INLINE void fetch_column(const clb_column *column, size_t first, size_t count) {
  if (column->real != NULL) {
    for (size_t i = 0; i < count; i += CLB_LINE) __builtin_prefetch(column->real + first + i);
  } else {
    for (size_t i = 0; i < count; i += STRIP) __builtin_prefetch(column->integer + first + i);
  }
}

static CLB_TARGET void gather(const clb_glm_data *data, size_t first, size_t count, double *x) {
  const size_t columns = data->dense_columns, step = columns * STRIP;
  const size_t strips = count / STRIP, left = count % STRIP;
  for (size_t j = 0; j < columns; j++) {
    if (j + 3 < columns) fetch_column(&data->dense[j + 3], first, count);
    gather_column(&data->dense[j], data->centre[j], first, strips, step, x + j * STRIP);
    if (left == 0) continue;
    double *last = x + strips * step + j * STRIP;
    memset(last, 0, STRIP * sizeof(double));
    clb_column_read(&data->dense[j], first + count - left, left, data->centre[j], last);
  }
}

/* A copy for the registers, which stands still once it has reached its end. */
CLB_INLINE clb_fetch resume_fetch(const clb_fetch *fetch) {
  return fetch->at < fetch->end ? *fetch : (clb_fetch){fetch->at, fetch->end, 0};
}

CLB_INLINE void fetch_step(clb_fetch *fetch) {
  __builtin_prefetch(fetch->at, 0, 2);
  fetch->at += fetch->step;
}

/* Some strips of some columns. */
typedef struct {
  size_t first_row, end_row, first_column, end_column;
} tile_part;

CLB_INLINE void forward_group(const clb_dense_tile *tile, const tile_part part,
                              const double *offset, const double *coefficients,
                              const size_t outputs, const size_t spacing, double *eta,
                              clb_fetch *shared) {
  clb_fetch fetch = resume_fetch(shared);
  const size_t columns = tile->columns;
  const double *strip = tile->x + part.first_row * columns + part.first_column * STRIP;
  const double *end = coefficients + (1 + part.end_column) * spacing;
  for (size_t row = part.first_row; row < part.end_row; row += STRIP, strip += columns * STRIP) {
    real low[CLB_GROUP], high[CLB_GROUP];
    if (part.first_column == 0 && offset == NULL) {
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++) low[q] = high[q] = clb_real(coefficients[q]);
    } else if (part.first_column == 0) {
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++) {
        low[q] = clb_load(offset + row) + coefficients[q];
        high[q] = clb_load(offset + row + CLB_LANES) + coefficients[q];
      }
    } else {
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++) {
        low[q] = clb_load(eta + q * CLB_TILE_STRIDE + row);
        high[q] = clb_load(eta + q * CLB_TILE_STRIDE + row + CLB_LANES);
      }
    }
    const double *x = strip, *slopes = coefficients + (1 + part.first_column) * spacing;
    for (; slopes < end; slopes += spacing, x += STRIP) {
      fetch_step(&fetch);
      const real x_low = clb_load(x), x_high = clb_load(x + CLB_LANES);
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++) {
        low[q] = clb_multiply_add(x_low, clb_real(slopes[q]), low[q]);
        high[q] = clb_multiply_add(x_high, clb_real(slopes[q]), high[q]);
      }
    }
    CLB_UNROLL
    for (size_t q = 0; q < outputs; q++) {
      clb_store(eta + q * CLB_TILE_STRIDE + row, low[q]);
      clb_store(eta + q * CLB_TILE_STRIDE + row + CLB_LANES, high[q]);
    }
  }
  shared->at = fetch.at;
}

CLB_INLINE void forward_part(const clb_dense_tile *tile, const tile_part part, const double *offset,
                             const double *coefficients, clb_outputs outputs, double *eta,
                             clb_fetch *fetch) {
  for (size_t q = 0; q < outputs.count; q += CLB_GROUP, coefficients += outputs.group_size) {
    double *own = eta + q * CLB_TILE_STRIDE;
    if (outputs.count - q > 2) {
      forward_group(tile, part, offset, coefficients, 4, CLB_GROUP, own, fetch);
    } else if (outputs.count - q == 2) {
      forward_group(tile, part, offset, coefficients, 2, CLB_GROUP, own, fetch);
    } else {
      forward_group(tile, part, offset, coefficients, 1, outputs.spacing, own, fetch);
    }
  }
}

/* Several groups take the tile in parts that stay in the first cache. The order of each sum is the
 * same either way. */
static CLB_TARGET void forward(const clb_dense_tile *tile, const double *offset,
                               const double *coefficients, clb_outputs outputs, double *eta,
                               clb_fetch *fetch) {
  const bool whole = outputs.count <= CLB_GROUP || tile->columns == 0;
  const size_t columns = whole ? tile->columns : least(tile->columns, PANEL);
  const size_t rows = whole ? tile->rows : PANEL / columns * STRIP;
  size_t column = 0;
  do {
    const size_t end = least(column + columns, tile->columns);
    for (size_t row = 0; row < tile->rows; row += rows) {
      const tile_part part = {row, least(row + rows, tile->rows), column, end};
      forward_part(tile, part, offset, coefficients, outputs, eta, fetch);
    }
    column = end;
  } while (column < tile->columns);
}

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
    end = least(from + panel + (from == 0), to);
    for (size_t q = 0; q < outputs.count; q += near) {
      const clb_outputs some = {least(near, outputs.count - q), outputs.group_size,
                                outputs.spacing};
      backward_panel(tile, from, end, d_eta + q * CLB_TILE_STRIDE, some,
                     gradient + q / CLB_GROUP * outputs.group_size, fetch);
    }
  }
}

static CLB_TARGET void weigh(const clb_dense_tile *tile, size_t index, const double *weights,
                             double *out) {
  if (index == 0) {
    memcpy(out, weights, tile->rows * sizeof(double));
    return;
  }
  const size_t rows = tile->rows, step = tile->columns * STRIP;
  const double *x = tile->x + (index - 1) * STRIP;
  for (size_t row = 0; row < rows; row += STRIP, x += step) {
    clb_store(out + row, clb_load(x) * clb_load(weights + row));
    clb_store(out + row + CLB_LANES, clb_load(x + CLB_LANES) * clb_load(weights + row + CLB_LANES));
  }
}

static CLB_TARGET void drain(double *total, double *part, size_t count) {
  size_t i = 0;
  for (; i + CLB_LANES <= count; i += CLB_LANES) {
    clb_store(total + i, clb_load(total + i) + clb_load(part + i));
    clb_store(part + i, clb_real(0));
  }
  for (; i < count; i++) {
    total[i] += part[i];
    part[i] = 0;
  }
}

#endif
