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
