/* What the host works out from a design [1 X Z]. */
#ifndef CLB_GLM_DESIGN_H
#define CLB_GLM_DESIGN_H

#include <stdint.h>

#include "glm/data.h"

/* column_scan.c: what a fit must know about each column before it starts, found in one pass. */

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

/* column_basis.c: other dense columns with the same span, for designs that single precision cannot
 * hold as they are: nearly collinear ones, whose products cancel, and those of extreme scale. */

/* If the design needs it, replaces the dense columns X of `data` by nearly orthonormal ones Q from
 * `arena`, and gives the upper triangular U with [1 X] = [1 Q] U. Otherwise `*upper` is NULL. */
CLB_MUST_USE clb_status clb_orthogonalise_columns(clb_glm_data *data, size_t threads,
                                                  clb_arena *arena, const double **upper,
                                                  clb_error *err);

/* design_qr.c: Householder QR, a block of rows at a time. */

/* Its columns are the intercept, the centred dense ones and the first `narrow` sparse ones. */
typedef struct {
  const clb_glm_data *data;
  const clb_sparse *sparse_rows; /* built, unless `narrow` is 0 */
  size_t narrow;
} clb_design;

/* Writes rows [first, first + count) of centred dense column j, which may be on a device. */
CLB_MUST_USE clb_status clb_design_read(const clb_glm_data *data, size_t j, size_t first,
                                        size_t count, double *out, clb_error *err);

/* Writes the square, upper triangular R with R'R = X'WX. NULL `weights` are all 1. */
CLB_MUST_USE clb_status clb_design_qr(const clb_design *design, const double *weights,
                                      double *upper, clb_error *err);

/* sparse_gram.c: products with the sparse columns, which go through their transpose. */

/* Sets `rows` to the transpose of the sparse columns, unless it is set already. */
CLB_MUST_USE clb_status clb_sparse_rows_build(clb_sparse *rows, const clb_glm_data *data,
                                              clb_arena *arena, clb_error *err);

/* Adds Z'W times Z's column `column` to `out`, which has a place for each column. */
void clb_sparse_cross(const clb_sparse *sparse, const clb_sparse *rows, size_t column,
                      const double *weights, double *out);

/* Sets `out` to Z'W times column j of [1 X Z]. `rows` is needed only for a column of Z. */
void clb_sparse_cross_design(const clb_glm_data *data, const clb_sparse *rows, size_t j,
                             const double *weights, double *out);

enum { CLB_GRAM_LANES = 4 };

typedef struct {
  const clb_glm_data *data;
  const clb_sparse *rows;
  const double *weights;
  const double *dense; /* the product of [1 X], with columns `dense_step` apart */
  size_t dense_step;
  size_t most_entries;
} clb_gram_request;

/* The whole weighted cross product, which is all that a linear model with group terms needs of its
 * rows. It has both triangles, with a column's entries in no order. Leaves `gram` without columns
 * if the product has more than the most entries. */
CLB_MUST_USE clb_status clb_sparse_gram_build(const clb_gram_request *request, clb_arena *arena,
                                              clb_sparse *gram, clb_error *err);

/* Multiplies CLB_GRAM_LANES vectors whose values are interleaved. */
void clb_sparse_gram_times(const clb_sparse *gram, const double *x, double *out, size_t threads);

#endif
