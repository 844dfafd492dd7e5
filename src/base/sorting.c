/* A merge sort without branches on the data; qsort() takes five times as long on draws. */
#include "base/sorting.h"

#include <string.h>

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
