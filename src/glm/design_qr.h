/* Householder QR of a design on the host, a block of rows at a time. */
#ifndef CLB_GLM_DESIGN_QR_H
#define CLB_GLM_DESIGN_QR_H

#include "glm/sparse_rows.h"

/* Its columns are the intercept, the centred dense ones and the first `narrow` sparse ones. */
typedef struct {
  const clb_glm_data *data;
  const clb_sparse *sparse_rows; /* built, unless `narrow` is 0 */
  size_t narrow;
} clb_design;

/* Writes the square, upper triangular R with R'R = X'WX. NULL `weights` are all 1. */
CLB_MUST_USE clb_status clb_design_qr(const clb_design *design, const double *weights,
                                      double *upper, clb_error *err);

#endif
