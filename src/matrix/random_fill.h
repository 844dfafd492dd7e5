/* Matrices of random numbers. */
#ifndef CLB_MATRIX_RANDOM_FILL_H
#define CLB_MATRIX_RANDOM_FILL_H

#include "core/matrix.h"
#include "core/status.h"
#include "matrix/random.h"

/* Element k, counted down the columns, is number k of the stream. */
CLB_MUST_USE clb_status clb_matrix_fill_random(clb_matrix *matrix, clb_distribution from,
                                               clb_error *err);

#endif
