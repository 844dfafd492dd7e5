/* Cholesky factors L of sparse matrices that share one pattern, in their given order. The pattern
 * has the entries below the diagonal, fill included. */
#ifndef CLB_LINALG_SPARSE_CHOLESKY_H
#define CLB_LINALG_SPARSE_CHOLESKY_H

#include "linalg/sparse.h"

/* Replaces a matrix's diagonal by the reciprocals of L's, and its entries below by L's. Returns
 * the log determinant of L, or NaN if the matrix is not positive definite. */
double clb_sparse_cholesky(const clb_sparse *pattern, double *diagonal, double *lower);

/* In place: x becomes inv(L) x, and inv(L') x. */
void clb_sparse_solve(const clb_sparse *pattern, const double *diagonal, const double *lower,
                      double *x);
void clb_sparse_transposed_solve(const clb_sparse *pattern, const double *diagonal,
                                 const double *lower, double *x);

#endif
