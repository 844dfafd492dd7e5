/* R's handles to matrices. An entry point that makes a matrix reads its arguments, then calls
 * new_matrix_handle(), then the code below src/r, and ends with finish_matrix_handle():
 *
 *   const clb_matrix *a = matrix_from_handle(x);
 *   SEXP handle = PROTECT(new_matrix_handle());
 *   clb_matrix *result = NULL;
 *   clb_error err;
 *   const clb_status status = clb_matrix_copy(a, &result, &err);
 *   finish_matrix_handle(handle, result, status, &err);
 *   UNPROTECT(1);
 *   return handle;
 */
#ifndef CLB_R_MATRIX_HANDLE_H
#define CLB_R_MATRIX_HANDLE_H

#include "base/matrix.h"
#include "r/bridge.h"

/* Valid while the handle is reachable. Raises an error for a handle that has lost its memory. */
const clb_matrix *matrix_from_handle(SEXP handle);

/* An empty handle. R's collector may run inside it. */
SEXP new_matrix_handle(void);

/* Gives `matrix` (which may be NULL) to the handle. Never jumps. */
void set_matrix_handle(SEXP handle, clb_matrix *matrix);

/* set_matrix_handle(), then raise_on_failure(). */
void finish_matrix_handle(SEXP handle, clb_matrix *matrix, clb_status status, const clb_error *err);

/* For the other kinds of handle: lazy matrices, which share this tag, and sparse ones. */

#define MATRIX_TAG "clbayes_matrix"
#define SPARSE_TAG "clbayes_sparse"

/* What a handle with that tag points to; an error if it points to nothing. */
const void *handle_target(SEXP handle, const char *tag);

/* Readies an empty external pointer to own a matrix. */
void prepare_matrix_handle(SEXP handle);

/* R cannot see the memory of matrices on the CPU, so this runs its collector as that grows. */
void collect_host_matrices(void);

#endif
