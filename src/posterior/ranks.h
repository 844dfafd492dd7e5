/* Sorting and partial sorting of doubles, none of which may be NaN. */
#ifndef CLB_POSTERIOR_RANKS_H
#define CLB_POSTERIOR_RANKS_H

#include <stddef.h>

/* Rearranges the values so that places [from, to) hold what they would after sorting, with nothing
 * larger before them and nothing smaller after. */
void clb_sort_places(double *values, size_t count, size_t from, size_t to);

/* R's quantiles of type 7, for probabilities in increasing order. Rearranges the values. */
void clb_find_quantiles(double *values, size_t count, const double *probabilities, size_t quantiles,
                        double *out);

typedef struct {
  double value;
  size_t index;
} clb_ranked;

/* Sorts by value, keeping the order of equal ones. `spare` has n places. */
void clb_sort_ranked(size_t n, clb_ranked *items, clb_ranked *spare);

#endif
