/* R's handles to matrices. An entry point makes its result's handle first, and the code below src/r
 * fills that matrix. After a failure, R's collector frees it like any other. */
#ifndef CLB_R_MATRIX_HANDLE_H
#define CLB_R_MATRIX_HANDLE_H

#include "base/matrix.h"
#include "r/bridge.h"

/* Valid while the handle is reachable. Raises an error for a handle that has lost its memory. */
const clb_matrix *matrix_from_handle(SEXP handle);

/* A handle to a new matrix, which is its address. R's collector may run inside it. */
SEXP new_matrix_handle(clb_placement where, size_t rows, size_t columns);

/* For the other kinds of handle: lazy matrices, which share this tag, and sparse ones. */

#define MATRIX_TAG "clbayes_matrix"
#define SPARSE_TAG "clbayes_sparse"

/* What a handle with that tag points to; an error if it points to nothing. */
const void *handle_target(SEXP handle, const char *tag);

/* Makes an empty external pointer own a new matrix. */
void give_matrix(SEXP handle, clb_placement where, size_t rows, size_t columns);

/* R cannot see the memory of matrices on the CPU, so this runs its collector as that grows. */
void collect_host_matrices(void);

#endif
