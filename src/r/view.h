/* Device matrices as operands and results of dense algebra. */
#ifndef CLB_R_VIEW_H
#define CLB_R_VIEW_H

#include "linalg/algebra.h"
#include "r/bridge.h"

/* From the result of R's matrix_view(). These may jump. */
clb_view view_from_r(SEXP view);
clb_placement view_placement(SEXP view);

typedef clb_status (*algebra_job)(clb_algebra *algebra, const void *operands, clb_view result,
                                  clb_error *err);

/* Runs a job that fills a new matrix, and gives that matrix's handle. Raises the job's failure. */
SEXP run_algebra_job(clb_placement placement, int64_t rows, int64_t columns, algebra_job job,
                     const void *operands);

#endif
