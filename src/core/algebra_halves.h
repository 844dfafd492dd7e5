/* Steps that reduce an operation of core/algebra.h to smaller ones of the same table. */
#ifndef CLB_CORE_ALGEBRA_HALVES_H
#define CLB_CORE_ALGEBRA_HALVES_H

#include "core/algebra.h"

/* The columns of `v` in which the band of `pattern` has elements. */
clb_view clb_occupied_columns(clb_view v, clb_view pattern);

/* solve_triangular() as two solves, of the rows before `cut` and from it on, and a product. */
CLB_MUST_USE clb_status clb_solve_by_halves(clb_algebra *table, clb_view t, bool unit, clb_view b,
                                            int64_t cut, clb_error *err);

#endif
