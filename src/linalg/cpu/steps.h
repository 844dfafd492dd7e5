/* The CPU's own inner loops for Gaussian processes, one table for each width of vector. Views are
 * single column-major matrices. Worker threads call these. */
#ifndef CLB_LINALG_CPU_STEPS_H
#define CLB_LINALG_CPU_STEPS_H

#include "linalg/algebra.h"

enum { CLB_TALLEST_STRIP = 24 };

typedef struct {
  /* One column of the operations of linalg/algebra.h. */
  void (*covariance)(clb_view c, const clb_gp_covariance_spec *k, int64_t column);
  void (*covariance_slopes)(clb_view sums, const clb_gp_covariance_spec *k, clb_view weights,
                            int64_t column);
  /* `packed` has room for (rows + CLB_TALLEST_STRIP) x (columns + CLB_TALLEST_STRIP) doubles. */
  void (*cholesky)(clb_view a, double *packed);
} clb_algebra_steps;

extern const clb_algebra_steps clb_algebra_steps_2, clb_algebra_steps_4, clb_algebra_steps_8;

#endif
