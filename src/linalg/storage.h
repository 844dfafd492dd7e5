/* Making, filling and freeing matrices on either back end. For the main thread only. */
#ifndef CLB_LINALG_STORAGE_H
#define CLB_LINALG_STORAGE_H

#include "base/matrix.h"
#include "base/status.h"

/* The contents are zeros on the host, and undefined on a device. R's finalizers may run inside it.
 * On CLB_OK the caller owns `*out`. */
CLB_MUST_USE clb_status clb_matrix_create(clb_placement placement, size_t rows, size_t columns,
                                          clb_matrix **out, clb_error *err);
void clb_matrix_free(clb_matrix *matrix); /* NULL is allowed */

/* Every element, from or to host memory. A read waits for the device. */
CLB_MUST_USE clb_status clb_matrix_write(clb_matrix *matrix, const double *values, clb_error *err);
CLB_MUST_USE clb_status clb_matrix_read(const clb_matrix *matrix, double *values, clb_error *err);

/* Between two matrices of as many elements, in one place. */
CLB_MUST_USE clb_status clb_matrix_copy(const clb_matrix *from, clb_matrix *to, clb_error *err);

#endif
