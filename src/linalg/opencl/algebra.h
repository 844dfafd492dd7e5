/* Dense linear algebra on an OpenCL device. docs/internals/linalg.md has the algorithms. */
#ifndef CLB_LINALG_OPENCL_ALGEBRA_H
#define CLB_LINALG_OPENCL_ALGEBRA_H

#include "linalg/algebra.h"

CLB_MUST_USE clb_status clb_opencl_algebra(clb_placement placement, clb_algebra **out,
                                           clb_error *err);

#endif
