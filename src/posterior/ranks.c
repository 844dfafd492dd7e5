#include "posterior/ranks.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "kernels/math/special.h"
#include "kernels/posterior/layout.h"
#include "kernels/posterior/series.h"

enum { FEW = 12 };

/* Brings the values below `pivot`, or not above it, to the front. It has no branch to mispredict.
 */
static inline size_t partition(double *values, size_t count, double pivot, bool or_equal) {
  size_t front = 0;
  for (size_t i = 0; i < count; i++) {
    const double value = values[i];
    values[i] = values[front];
    values[front] = value;
    front += or_equal ? value <= pivot : value < pivot;
  }
  return front;
}

static void sort_few(double *values, size_t count) {
  for (size_t i = 1; i < count; i++) {
    double carried = values[i];
    for (size_t k = 0; k < i; k++) {
      const double here = values[k];
      values[k] = here < carried ? here : carried;
      carried = carried > here ? carried : here;
    }
    values[i] = carried;
  }
}

/* From a few scattered values, the one that most likely cuts just beyond the places wanted. */
static double choose_pivot(const double *values, size_t count, size_t from, size_t to) {
  const size_t size = count > 256 ? FEW - 1 : 3;
  double sample[FEW];
  uint64_t state = count;
  for (size_t k = 0; k < size; k++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    sample[k] = values[(state >> 32) * count >> 32];
  }
  sort_few(sample, size);
  if (size == 3) return sample[1];
  const size_t low = from * size / count, high = to * size / count;
  return sample[high < size / 2 ? high + 1 : low > size / 2 ? low - 1 : size / 2];
}

void clb_sort_places(double *values, size_t count, size_t from, size_t to) {
  struct span {
    size_t first, end;
  } waiting[64] = {{0, count}}; /* the smaller part goes on top, so this is deep enough */
  for (size_t depth = 1; depth > 0;) {
    const struct span span = waiting[--depth];
    if (span.end <= from || span.first >= to) continue;
    double *part = values + span.first;
    const size_t size = span.end - span.first;
    if (size <= FEW) {
      sort_few(part, size);
      continue;
    }
    const double pivot = choose_pivot(part, size, from > span.first ? from - span.first : 0,
                                      (to < span.end ? to : span.end) - span.first);
    const size_t below = partition(part, size, pivot, false);
    const size_t settled = below == 0 ? partition(part, size, pivot, true) : below;
    const struct span low = {span.first, span.first + below};
    const struct span high = {span.first + settled, span.end};
    waiting[depth++] = below > size - settled ? low : high;
    waiting[depth++] = below > size - settled ? high : low;
  }
}

void clb_find_quantiles(double *values, size_t count, const double *probabilities, size_t quantiles,
                        double *out) {
  size_t settled = 0; /* nothing before this place is larger than anything from it on */
  for (size_t q = 0; q < quantiles; q++) {
    const double place = (double)(count - 1) * probabilities[q];
    const size_t rank = (size_t)place, end = rank + 2 < count ? rank + 2 : count;
    if (end > settled) {
      const size_t from = rank > settled ? rank - settled : 0;
      clb_sort_places(values + settled, count - settled, from, end - settled);
      settled = end;
    }
    out[q] = clb_interpolate(values[rank], values[end - 1], place - (double)rank);
  }
}

static void merge(const clb_ranked *left, const clb_ranked *middle, const clb_ranked *end,
                  clb_ranked *out) {
  const clb_ranked *right = middle;
  while (left < middle && right < end) {
    const size_t from_right = right->value < left->value;
    *out++ = left[from_right * (size_t)(right - left)];
    right += from_right;
    left += 1 - from_right;
  }
  while (left < middle) *out++ = *left++;
  while (right < end) *out++ = *right++;
}

/* A merge sort without branches on the data; qsort() takes five times as long on draws. */
void clb_sort_ranked(size_t n, clb_ranked *items, clb_ranked *spare) {
  clb_ranked *from = items, *to = spare;
  for (size_t run = 1; run < n; run *= 2) {
    for (size_t first = 0; first < n; first += 2 * run) {
      const size_t middle = first + run < n ? first + run : n;
      merge(from + first, from + middle, from + (middle + run < n ? middle + run : n), to + first);
    }
    clb_ranked *const sorted = to;
    to = from;
    from = sorted;
  }
  if (from != items) memcpy(items, from, n * sizeof *items);
}
