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

#include "core/matrix.h"
#include "r/bridge.h"

/* Valid while the handle is reachable. Raises an error for a handle that has lost its memory. */
const clb_matrix *matrix_from_handle(SEXP handle);

/* An empty handle. Runs R's collector when many bytes of matrices were made since it last ran. */
SEXP new_matrix_handle(void);

/* Gives `matrix` (which may be NULL) to the handle. Never jumps. */
void set_matrix_handle(SEXP handle, clb_matrix *matrix);

/* set_matrix_handle(), then raise_on_failure(). */
void finish_matrix_handle(SEXP handle, clb_matrix *matrix, clb_status status, const clb_error *err);

#endif
