/* A sparse design by rows, for products of its columns with each other. */
#ifndef CLB_GLM_SPARSE_ROWS_H
#define CLB_GLM_SPARSE_ROWS_H

#include "glm/data.h"

/* Sets `rows` to the transpose of the sparse columns, unless it is set already. */
CLB_MUST_USE clb_status clb_sparse_rows_build(clb_sparse *rows, const clb_glm_data *data,
                                              clb_arena *arena, clb_error *err);

/* Adds Z'W times Z's column `column` to `out`, which has a place for each column. */
void clb_sparse_cross(const clb_sparse *sparse, const clb_sparse *rows, size_t column,
                      const double *weights, double *out);

/* Sets `out` to Z'W times column j of [1 X Z]. `rows` is needed only for a column of Z. */
void clb_sparse_cross_design(const clb_glm_data *data, const clb_sparse *rows, size_t j,
                             const double *weights, double *out);

#endif
