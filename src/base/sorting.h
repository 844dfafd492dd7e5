#ifndef CLB_BASE_SORTING_H
#define CLB_BASE_SORTING_H

#include <stddef.h>

typedef struct {
  double value;
  size_t index;
} clb_ranked;

/* Sorts by value, keeping the order of equal ones. No value may be NaN. `spare` has n places. */
void clb_sort_ranked(size_t n, clb_ranked *items, clb_ranked *spare);

#endif
