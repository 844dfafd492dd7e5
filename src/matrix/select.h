/* Reading and writing chosen rows and columns of a matrix, and transposing it. The caller makes
 * `to`, of the right shape and in the same place as `from`. */
#ifndef CLB_MATRIX_SELECT_H
#define CLB_MATRIX_SELECT_H

#include "base/matrix.h"
#include "base/status.h"

/* `count` 0-based positions within the matrix: those in `listed`, where NaN is a missing
 * one, or else those from `first` on. With column 0 alone, a row may be any element's position. */
typedef struct {
  size_t count, first;
  const double *listed;
} clb_axis;

typedef struct {
  clb_axis rows, columns;
} clb_selection;

/* A missing position gives NA. */
CLB_MUST_USE clb_status clb_matrix_gather(const clb_matrix *from, clb_selection selection,
                                          clb_matrix *to, clb_error *err);

/* Fills the selection with the elements of `from`, recycled. A missing position is skipped, and no
 * other may occur twice. */
CLB_MUST_USE clb_status clb_matrix_scatter(clb_matrix *to, clb_selection selection,
                                           const clb_matrix *from, clb_error *err);

CLB_MUST_USE clb_status clb_matrix_transpose(const clb_matrix *from, clb_matrix *to,
                                             clb_error *err);

#endif
