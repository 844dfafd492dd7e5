/* A tile's dense columns, and their product with the coefficients. Part of tile_steps.h. */
#ifndef CLB_GLM_CPU_TILE_DENSE_H
#define CLB_GLM_CPU_TILE_DENSE_H

#include <string.h>

#include "glm/cpu/tile.h"
#include "simd/vectors.h"

enum {
  STRIP = 2 * CLB_LANES,
  MOST_AT_ONCE =
      CLB_REGISTERS == 32 ? 2 * CLB_GROUP : CLB_GROUP, /* outputs of the forward product */
  BLOCK = CLB_REGISTERS == 32 ? 6 : 3, /* columns whose sums fit in the registers together */
  NEAR_VALUES = 2048,                  /* what a product rereads: half of a core's first cache */
  PANEL = NEAR_VALUES / STRIP / BLOCK * BLOCK /* columns */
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

CLB_INLINE size_t output_at(size_t q, size_t group_size) {
  return q / CLB_GROUP * group_size + q % CLB_GROUP;
}

CLB_INLINE void forward_group(const clb_dense_tile *tile, const tile_part part,
                              const double *offset, const double *coefficients,
                              const size_t outputs, const size_t spacing, size_t group_size,
                              double *eta, clb_fetch *shared) {
  clb_fetch fetch = resume_fetch(shared);
  const size_t columns = tile->columns;
  const double *strip = tile->x + part.first_row * columns + part.first_column * STRIP;
  const double *end = coefficients + (1 + part.end_column) * spacing;
  for (size_t row = part.first_row; row < part.end_row; row += STRIP, strip += columns * STRIP) {
    real low[MOST_AT_ONCE], high[MOST_AT_ONCE];
    if (part.first_column == 0 && offset == NULL) {
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++)
        low[q] = high[q] = clb_real(coefficients[output_at(q, group_size)]);
    } else if (part.first_column == 0) {
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++) {
        low[q] = clb_load(offset + row) + coefficients[output_at(q, group_size)];
        high[q] = clb_load(offset + row + CLB_LANES) + coefficients[output_at(q, group_size)];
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
      if (outputs > CLB_GROUP) fetch_step(&fetch);
      const real x_low = clb_load(x), x_high = clb_load(x + CLB_LANES);
      CLB_UNROLL
      for (size_t q = 0; q < outputs; q++) {
        low[q] = clb_multiply_add(x_low, clb_real(slopes[output_at(q, group_size)]), low[q]);
        high[q] = clb_multiply_add(x_high, clb_real(slopes[output_at(q, group_size)]), high[q]);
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
  const size_t size = outputs.group_size;
  for (size_t q = 0; q < outputs.count; q += CLB_GROUP) {
    const double *from = coefficients + q / CLB_GROUP * size;
    double *own = eta + q * CLB_TILE_STRIDE;
    if (CLB_REGISTERS == 32 && outputs.count - q > CLB_GROUP + 2) {
      forward_group(tile, part, offset, from, MOST_AT_ONCE, CLB_GROUP, size, own, fetch);
      q += CLB_GROUP;
    } else if (outputs.count - q > 2) {
      forward_group(tile, part, offset, from, 4, CLB_GROUP, size, own, fetch);
    } else if (outputs.count - q == 2) {
      forward_group(tile, part, offset, from, 2, CLB_GROUP, size, own, fetch);
    } else {
      forward_group(tile, part, offset, from, 1, outputs.spacing, size, own, fetch);
    }
  }
}

/* The part after this one, for a tile of several panels, whose parts are single strips. */
CLB_INLINE clb_fetch fetch_next_part(const clb_dense_tile *tile, tile_part part, size_t outputs) {
  const bool ends_panel = part.end_row == tile->rows;
  const size_t column = ends_panel ? part.end_column : part.first_column;
  if (column == tile->columns) return clb_no_fetch(tile->x);
  const double *start = tile->x + (ends_panel ? 0 : part.end_row * tile->columns) + column * STRIP;
  const size_t groups = (outputs + CLB_GROUP - 1) / CLB_GROUP;
  return (clb_fetch){(const char *)start,
                     (const char *)(start + clb_least(PANEL, tile->columns - column) * STRIP),
                     (STRIP * sizeof(double) + groups - 1) / groups};
}

/* Several groups take the tile in parts that stay in the first cache. The order of each sum is the
 * same either way. With nothing else to fetch, each part fetches the next. */
static CLB_TARGET void forward(const clb_dense_tile *tile, const double *offset,
                               const double *coefficients, clb_outputs outputs, double *eta,
                               clb_fetch *fetch) {
  const bool whole = outputs.count <= CLB_GROUP || tile->columns == 0;
  const size_t columns = whole ? tile->columns : clb_least(tile->columns, PANEL);
  const size_t rows = whole ? tile->rows : PANEL / columns * STRIP;
  const bool fetches_parts = columns < tile->columns && fetch->at >= fetch->end;
  size_t column = 0;
  do {
    const size_t end = clb_least(column + columns, tile->columns);
    for (size_t row = 0; row < tile->rows; row += rows) {
      const tile_part part = {row, clb_least(row + rows, tile->rows), column, end};
      clb_fetch own = fetches_parts ? fetch_next_part(tile, part, outputs.count) : *fetch;
      forward_part(tile, part, offset, coefficients, outputs, eta, &own);
      if (!fetches_parts) *fetch = own;
    }
    column = end;
  } while (column < tile->columns);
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
