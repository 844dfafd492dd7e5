/* What is written once for both back ends, through their table. */
#include "linalg/algebra.h"

clb_status clb_algebra_open(clb_placement placement, clb_algebra **out, clb_error *err) {
  return placement.device == NULL ? clb_cpu_algebra(placement, out, err)
                                  : clb_opencl_algebra(placement, out, err);
}

void clb_algebra_close(clb_algebra *algebra) {
  if (algebra != NULL) algebra->close(algebra);
}

clb_status clb_make_identity(clb_algebra *algebra, clb_view x, clb_error *err) {
  CLB_TRY(algebra->rescale(algebra, clb_full(x), 0, 0, err));
  return algebra->rescale(algebra, clb_diagonal(x), 0, 1, err);
}

clb_status clb_mirror_lower(clb_algebra *algebra, clb_view x, clb_error *err) {
  return algebra->copy(algebra, clb_banded(x, -1, CLB_NO_BAND), clb_transposed(clb_full(x)), err);
}

clb_view clb_occupied_columns(clb_view v, clb_view pattern) {
  const int64_t first = clb_max(0, -pattern.at.below);
  const int64_t last = clb_min(v.at.columns, pattern.at.rows + pattern.at.above);
  return clb_block(v, 0, first, v.at.rows, last - first);
}

clb_status clb_solve_recursively(clb_algebra *table, clb_view t, bool unit, clb_view b, int64_t cut,
                                 clb_error *err) {
  /* A lower triangle gives its first rows first, and an upper one its last. */
  const bool lower = t.at.above == 0;
  const int64_t size = t.at.rows;
  const int64_t early = lower ? 0 : cut, early_rows = lower ? cut : size - cut;
  const int64_t late = lower ? cut : 0, late_rows = size - early_rows;
  const clb_view known = clb_block(b, early, 0, early_rows, b.at.columns);
  const clb_view unknown = clb_block(b, late, 0, late_rows, b.at.columns);
  CLB_TRY(table->solve_triangular(table, clb_block(t, early, early, early_rows, early_rows), unit,
                                  known, err));
  CLB_TRY(table->multiply(table, clb_occupied_columns(unknown, known), CLB_SUBTRACT,
                          clb_full(clb_block(t, late, early, late_rows, early_rows)),
                          clb_occupied_columns(known, known), err));
  return table->solve_triangular(table, clb_block(t, late, late, late_rows, late_rows), unit,
                                 unknown, err);
}
