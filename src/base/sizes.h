/* Arithmetic on sizes and counts. */
#ifndef CLB_BASE_SIZES_H
#define CLB_BASE_SIZES_H

#include <stddef.h>

static inline size_t clb_least(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t clb_most(size_t a, size_t b) { return a > b ? a : b; }

static inline size_t clb_clamp(size_t value, size_t low, size_t high) {
  return clb_most(low, clb_least(value, high));
}

/* How many pieces of `size` cover `total`. A size of 0 counts as 1. */
static inline size_t clb_pieces(size_t total, size_t size) {
  return size == 0 ? total : (total + size - 1) / size;
}

/* The size of equal runs, each at most `most` and at least 1, that cover `total`. */
static inline size_t clb_even_run(size_t total, size_t most) {
  return clb_most(clb_pieces(total, clb_pieces(total, most)), 1);
}

/* The largest power of two up to `value`, and 1 for 0. */
static inline size_t clb_power_below(size_t value) {
  size_t power = 1;
  while (power <= value / 2) power *= 2;
  return power;
}

#endif
