/* Products with a tile's dense columns. Part of tile_steps.h. */
#ifndef CLB_CPU_TILE_DENSE_H
#define CLB_CPU_TILE_DENSE_H

#include <string.h>

#include "cpu/tile.h"
#include "cpu/vectors.h"

enum {
  STRIP = 2 * CLB_LANES,
  BLOCK = CLB_LANES == 8 ? 5 : 3, /* columns whose sums fit in the registers together */
  LINE = 8                        /* doubles in a cache line */
};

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
    for (size_t i = 0; i < count; i += LINE) __builtin_prefetch(column->real + first + i);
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

CLB_INLINE void forward_outputs(const clb_dense_tile *tile, const double *offset,
                                const double *coefficients, const size_t outputs, double *eta) {
  const double *x = tile->x, *next = tile->next;
  const size_t rows = tile->rows, columns = tile->columns;
  for (size_t row = 0; row < rows; row += STRIP) {
    real low[CLB_GROUP], high[CLB_GROUP];
    CLB_UNROLL
    for (size_t q = 0; q < outputs; q++) {
      low[q] = clb_load(offset + row) + coefficients[q];
      high[q] = clb_load(offset + row + CLB_LANES) + coefficients[q];
    }
    for (size_t j = 1; j <= columns; j++, x += STRIP, next += STRIP / 2) {
      __builtin_prefetch(next, 0, 2);
      const real x_low = clb_load(x), x_high = clb_load(x + CLB_LANES);
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++) {
        const real coefficient = clb_real(coefficients[j * CLB_GROUP + q]);
        low[q] = clb_multiply_add(x_low, coefficient, low[q]);
        high[q] = clb_multiply_add(x_high, coefficient, high[q]);
      }
    }
    CLB_UNROLL
    for (size_t q = 0; q < outputs; q++) {
      clb_store(eta + q * CLB_TILE_STRIDE + row, low[q]);
      clb_store(eta + q * CLB_TILE_STRIDE + row + CLB_LANES, high[q]);
    }
  }
}

static CLB_TARGET void forward(const clb_dense_tile *tile, const double *offset,
                               const double *coefficients, size_t outputs, double *eta) {
  if (outputs > 2) {
    forward_outputs(tile, offset, coefficients, 4, eta);
  } else if (outputs == 2) {
    forward_outputs(tile, offset, coefficients, 2, eta);
  } else {
    forward_outputs(tile, offset, coefficients, 1, eta);
  }
}

/* Adds the sum of each register's lanes to its element of `to`. */
CLB_INLINE void add_lane_sums(const real sums[CLB_GROUP], double *to) {
#if CLB_LANES == 2
  CLB_UNROLL
  for (size_t q = 0; q < CLB_GROUP; q++) to[q] += sums[q][0] + sums[q][1];
#else
  __m256d narrow[CLB_GROUP];
  CLB_UNROLL
  for (size_t q = 0; q < CLB_GROUP; q++) {
#if CLB_LANES == 8
    narrow[q] = _mm512_castpd512_pd256(sums[q]) + _mm512_extractf64x4_pd(sums[q], 1);
#else
    narrow[q] = sums[q];
#endif
  }
  const __m256d a = _mm256_hadd_pd(narrow[0], narrow[1]), b = _mm256_hadd_pd(narrow[2], narrow[3]);
  const __m256d total = _mm256_permute2f128_pd(a, b, 0x21) + _mm256_blend_pd(a, b, 0xc);
  _mm256_storeu_pd(to, _mm256_loadu_pd(to) + total);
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
  add_lane_sums(sums, gradient);
}

/* Returns the next address to fetch. */
CLB_INLINE const double *backward_block(const clb_dense_tile *tile, size_t index,
                                        const size_t width, const double *d_eta,
                                        const size_t outputs, double *gradient,
                                        const double *next) {
  real sums[BLOCK][CLB_GROUP];
  CLB_UNROLL
  for (size_t j = 0; j < width; j++) {
    CLB_UNROLL
    for (size_t q = 0; q < CLB_GROUP; q++) sums[j][q] = clb_real(0);
  }
  const size_t step = tile->columns * STRIP;
  const double *x = tile->x + (index - 1) * STRIP, *end = d_eta + tile->rows;
  for (; d_eta < end; d_eta += STRIP, x += step, next += width * STRIP / 2) {
    CLB_UNROLL
    for (size_t i = 0; i < width * STRIP / 2; i += LINE) __builtin_prefetch(next + i, 0, 2);
    CLB_UNROLL
    for (size_t half = 0; half < STRIP; half += CLB_LANES) {
      real values[BLOCK];
      CLB_UNROLL
      for (size_t j = 0; j < width; j++) values[j] = clb_load(x + j * STRIP + half);
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++) {
        real d = clb_load(d_eta + q * CLB_TILE_STRIDE + half);
#if CLB_LANES == 4
        __asm__("" : "+x"(d)); /* or the compiler loads it again for each column */
#endif
        CLB_UNROLL
        for (size_t j = 0; j < width; j++) sums[j][q] = clb_multiply_add(values[j], d, sums[j][q]);
      }
    }
  }
  CLB_UNROLL
  for (size_t j = 0; j < width; j++) add_lane_sums(sums[j], gradient + (index + j) * CLB_GROUP);
  return next;
}

CLB_INLINE void backward_outputs(const clb_dense_tile *tile, size_t index, size_t to,
                                 const double *d_eta, const size_t outputs, double *gradient,
                                 const double *next) {
  if (index == 0) {
    backward_intercept(tile->rows, d_eta, outputs, gradient);
    index++;
  }
  for (; index + BLOCK <= to; index += BLOCK) {
    next = backward_block(tile, index, BLOCK, d_eta, outputs, gradient, next);
  }
  for (; index + 2 <= to; index += 2) {
    next = backward_block(tile, index, 2, d_eta, outputs, gradient, next);
  }
  if (index < to) backward_block(tile, index, 1, d_eta, outputs, gradient, next);
}

static CLB_TARGET void backward(const clb_dense_tile *tile, size_t from, size_t to,
                                const double *d_eta, size_t outputs, double *gradient,
                                const double *next) {
  if (outputs > 2) {
    backward_outputs(tile, from, to, d_eta, 4, gradient, next);
  } else if (outputs == 2) {
    backward_outputs(tile, from, to, d_eta, 2, gradient, next);
  } else {
    backward_outputs(tile, from, to, d_eta, 1, gradient, next);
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
