/* Matrices of random numbers. */
#ifndef CLB_MATRIX_RANDOM_FILL_H
#define CLB_MATRIX_RANDOM_FILL_H

#include "base/matrix.h"
#include "base/status.h"
#include "kernels/math/philox.h"

/* Element k, counted down the columns, is number k of the stream. */
CLB_MUST_USE clb_status clb_matrix_fill_random(clb_matrix *matrix, clb_distribution from,
                                               clb_error *err);

#endif
