/* What a fit must know about each column before it starts, found in one pass. */
#ifndef CLB_GLM_COLUMN_SCAN_H
#define CLB_GLM_COLUMN_SCAN_H

#include <stddef.h>
#include <stdint.h>

#include "glm/data.h"

/* Rows count from 1, and 0 means none. The moments hold only if both rows are 0. A constant
 * column has a standard deviation of exactly 0. `hash` covers the bits of every value, as a double,
 * and their order. Saved fits hold it, so it is the same on every platform and must not change. */
typedef struct {
  double mean;
  double sd;
  size_t first_missing;
  size_t first_infinite;
  uint64_t hash;
} clb_column_scan;

/* Fills `out` for the dense and then the sparse columns; only they and the weights of `data` are
 * read. Weights are whole numbers that say how often each row counts in the moments. The result
 * does not depend on `threads`. */
void clb_scan_columns(const clb_glm_data *data, size_t threads, clb_column_scan *out);

#endif
