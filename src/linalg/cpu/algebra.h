/* Dense linear algebra through R's BLAS and LAPACK. */
#ifndef CLB_LINALG_CPU_ALGEBRA_H
#define CLB_LINALG_CPU_ALGEBRA_H

#include "linalg/algebra.h"

/* What the files of the CPU's algebra share. */

void clb_cpu_use_lapack(clb_algebra *algebra);
void clb_cpu_use_panels(clb_algebra *algebra);
void clb_cpu_use_covariances(clb_algebra *algebra);
/* A packed matrix that lasts until the next call. */
CLB_MUST_USE clb_status clb_cpu_scratch(clb_algebra *self, int64_t rows, int64_t columns,
                                        clb_view *out, clb_error *err);
/* Factors column-major members side by side, each on one thread, without BLAS. */
CLB_MUST_USE clb_status clb_cpu_cholesky_batch(clb_algebra *self, clb_view a, clb_error *err);

#endif
