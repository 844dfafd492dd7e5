/* The weighted cross product of a whole design [1 X Z], kept sparse. A linear model with group
 * terms needs nothing else of its rows. */
#ifndef CLB_GLM_SPARSE_GRAM_H
#define CLB_GLM_SPARSE_GRAM_H

#include <stdbool.h>

#include "glm/sparse_rows.h"

enum { CLB_GRAM_LANES = 4 };

typedef struct {
  const clb_glm_data *data;
  const clb_sparse *rows;
  const double *weights;
  const double *dense; /* the product of [1 X], with columns `dense_step` apart */
  size_t dense_step;
  size_t most_entries;
} clb_gram_request;

/* Both triangles, with a column's entries in no order. Leaves `gram` without columns if the product
 * has more than the most entries. */
CLB_MUST_USE clb_status clb_sparse_gram_build(const clb_gram_request *request, clb_arena *arena,
                                              clb_sparse *gram, clb_error *err);

/* Multiplies CLB_GRAM_LANES vectors whose values are interleaved. */
void clb_sparse_gram_times(const clb_sparse *gram, const double *x, double *out, size_t threads);

#endif
