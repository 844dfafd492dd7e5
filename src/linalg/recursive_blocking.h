/* Steps that reduce an operation of linalg/algebra.h to smaller ones of the same table. */
#ifndef CLB_LINALG_RECURSIVE_BLOCKING_H
#define CLB_LINALG_RECURSIVE_BLOCKING_H

#include "linalg/algebra.h"

/* The columns of `v` in which the band of `pattern` has elements. */
clb_view clb_occupied_columns(clb_view v, clb_view pattern);

/* solve_triangular() as two solves, of the rows before `cut` and from it on, and a product. */
CLB_MUST_USE clb_status clb_solve_recursively(clb_algebra *table, clb_view t, bool unit, clb_view b,
                                              int64_t cut, clb_error *err);

#endif
