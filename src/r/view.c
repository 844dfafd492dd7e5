#include "r/view.h"

#include <string.h>

#include "r/matrix_handle.h"

clb_view view_from_r(SEXP view) {
  clb_view v = clb_view_of(matrix_from_handle(list_field(view, "handle")));
  if (field_flag(view, "transposed")) v = clb_transposed(v);
  const int *shape = field_integers(view, "shape", 2);
  if (shape[0] < 0 || shape[0] > v.at.rows || shape[1] < 0 || shape[1] > v.at.columns) {
    raise_bad_input("A device matrix has fewer elements than its dimensions say. Make it again.");
  }
  v = clb_block(v, 0, 0, shape[0], shape[1]);
  const char *structure = field_string(view, "structure");
  if (strcmp(structure, "lower") == 0) return clb_lower(v);
  return strcmp(structure, "upper") == 0 ? clb_upper(v) : v;
}

clb_placement view_placement(SEXP view) {
  return matrix_from_handle(list_field(view, "handle"))->placement;
}

SEXP run_algebra_job(clb_placement placement, int64_t rows, int64_t columns, algebra_job job,
                     const void *operands) {
  SEXP handle = PROTECT(new_matrix_handle(placement, (size_t)rows, (size_t)columns));
  clb_algebra *algebra = NULL;
  clb_error err;
  raise_on_failure(clb_algebra_open(placement, &algebra, &err), &err);
  const clb_status status = job(algebra, operands, clb_view_of(R_ExternalPtrAddr(handle)), &err);
  clb_algebra_close(algebra);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return handle;
}
