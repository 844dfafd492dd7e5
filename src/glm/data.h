/* A regression's data as the back ends see it. Every pointer is borrowed from the caller. */
#ifndef CLB_GLM_DATA_H
#define CLB_GLM_DATA_H

#include <stddef.h>

#include "base/placement.h"
#include "linalg/sparse.h"

typedef struct clb_family clb_family; /* glm/family.h */

/* One value per row, as R stores it: exactly one of the pointers is set. */
typedef struct {
  const double *real;
  const int *integer;
} clb_column;

/* Linear predictor a of row i is
 *   offset[i] + intercept_a + sum_j (dense[j][i] - centre[j]) beta_aj + sum_k sparse[i, k] b_ak.
 * The sparse part holds both sparse population-level columns and group effects. */
typedef struct {
  size_t rows;
  size_t dense_columns;
  const clb_column *dense;  /* NULL if `device_dense` is set */
  clb_buffer *device_dense; /* column-major `real`s that are already on the device, or NULL */
  const double *centre;     /* dense_columns values */
  clb_sparse sparse;

  const clb_family *family;
  size_t classes;        /* of an ordinal or categorical response; otherwise 0 */
  size_t predictors;     /* classes - 1 for categorical; otherwise 1 */
  size_t auxiliaries;    /* the family's dpars, or its classes - 1 cutpoints */
  const double *y;       /* a value, a count of successes, or a 0-based class */
  const double *trials;  /* binomial; NULL means 1 */
  const double *weights; /* multiply each row's log likelihood; NULL means 1. A row of weight 0
                          * adds exactly 0, whatever its density. */
  const double *offset;  /* added to every predictor; NULL means 0 */

  /* Set only in the data that glm/remainder_pass.c hands to a device. The coefficients are then
   * changes from this parameter vector, `offset` holds what clb_family_expansion_offsets() wrote,
   * and the pass leaves out the plane that touches the terms there. */
  const double *reference;
} clb_glm_data;

/* A parameter vector holds, for each predictor, its intercept, dense and sparse coefficients, and
 * after them the auxiliary parameters on their natural scale. */
static inline size_t clb_coefficient_count(const clb_glm_data *data) {
  return 1 + data->dense_columns + data->sparse.columns;
}

static inline size_t clb_first_auxiliary(const clb_glm_data *data) {
  return data->predictors * clb_coefficient_count(data);
}

static inline size_t clb_parameter_count(const clb_glm_data *data) {
  return clb_first_auxiliary(data) + data->auxiliaries;
}

/* Pairs (a, b) with b <= a are numbered row by row, so `n` things have clb_pair_index(n, 0). */
static inline size_t clb_pair_index(size_t a, size_t b) { return a * (a + 1) / 2 + b; }

static inline void clb_pair_at(size_t index, size_t *a, size_t *b) {
  for (*a = 0, *b = index; *b > *a; *b -= *a) ++*a;
}

/* Writes rows [first, first + count) of a column, less `centre`, to `out`. */
static inline void clb_column_read(const clb_column *column, size_t first, size_t count,
                                   double centre, double *out) {
  if (column->real != NULL) {
    for (size_t i = 0; i < count; i++) out[i] = column->real[first + i] - centre;
  } else {
    for (size_t i = 0; i < count; i++) out[i] = column->integer[first + i] - centre;
  }
}

/* The number of sparse entries in rows [first, first + count). */
size_t clb_range_entries(const clb_sparse *sparse, size_t first, size_t count);

/* Rows [first, first + count) of data on the host. `out` borrows the dense values from `data`; its
 * sparse entries are copies, which `arena` holds. */
CLB_MUST_USE clb_status clb_row_range(const clb_glm_data *data, size_t first, size_t count,
                                      clb_arena *arena, clb_glm_data *out, clb_error *err);

#endif
