/* Divides the posterior into one cell for each mode, by the values that write_array() gives, which
 * are the same in every mode's coordinates. Any division gives exact draws; a good one has its
 * borders where there is no mass. */
#ifndef CLB_SAMPLER_PARTITION_H
#define CLB_SAMPLER_PARTITION_H

#include "target/target.h"

/* A draw is on the later mode's side if `sign` times a variable is above `threshold`. */
typedef struct {
  size_t variable;
  double sign, threshold;
} clb_border;

typedef struct {
  size_t count;
  bool live[CLB_MOST_MODES];                          /* the others have no cell */
  clb_border borders[CLB_MOST_MODES][CLB_MOST_MODES]; /* by later mode, then earlier */
} clb_partition;

size_t clb_partition_cell(const clb_partition *partition, const double *variables);
size_t clb_partition_cells(const clb_partition *partition);

/* Puts a border between two modes, given `draws` rows of `variables` values from each. Returns the
 * distance of their means there, over the sum of their standard deviations. */
double clb_border_place(size_t variables, size_t draws, const double *earlier, const double *later,
                        clb_border *border);

#endif
