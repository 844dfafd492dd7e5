/* Dense linear algebra through R's BLAS and LAPACK. */
#ifndef CLB_CPU_ALGEBRA_H
#define CLB_CPU_ALGEBRA_H

#include "core/algebra.h"

CLB_MUST_USE clb_status clb_cpu_algebra(clb_placement placement, clb_algebra **out, clb_error *err);

/* Fills the operations that call BLAS and LAPACK. */
void clb_cpu_use_lapack(clb_algebra *algebra);

#endif
