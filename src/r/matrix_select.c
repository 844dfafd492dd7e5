/* Indexing. R has checked every position against the shape. */
#include "linalg/storage.h"
#include "matrix/select.h"
#include "r/matrix_handle.h"

static clb_axis axis_from_r(SEXP axis) {
  const size_t count = field_size(axis, "count");
  return (clb_axis){count, field_size(axis, "first"), field_reals_or_null(axis, "listed", count)};
}

static clb_selection selection_from_r(SEXP selection) {
  return (clb_selection){axis_from_r(list_field(selection, "rows")),
                         axis_from_r(list_field(selection, "columns"))};
}

SEXP ffi_matrix_gather(SEXP x, SEXP selection) {
  const clb_matrix *matrix = matrix_from_handle(x);
  const clb_selection chosen = selection_from_r(selection);
  SEXP handle =
      PROTECT(new_matrix_handle(matrix->placement, chosen.rows.count, chosen.columns.count));
  clb_error err;
  raise_on_failure(clb_matrix_gather(matrix, chosen, R_ExternalPtrAddr(handle), &err), &err);
  UNPROTECT(1);
  return handle;
}

/* A copy of `x`, or if `dim` is given a new matrix beside it, with each piece's `values` written to
 * its selection. */
SEXP ffi_matrix_assemble(SEXP x, SEXP dim, SEXP pieces) {
  const clb_matrix *matrix = matrix_from_handle(x);
  const bool copies = Rf_isNull(dim);
  const size_t rows = copies ? matrix->rows : (size_t)INTEGER_RO(dim)[0];
  const size_t columns = copies ? matrix->columns : (size_t)INTEGER_RO(dim)[1];
  SEXP handle = PROTECT(new_matrix_handle(matrix->placement, rows, columns));
  clb_matrix *result = R_ExternalPtrAddr(handle);
  clb_error err;
  if (copies) raise_on_failure(clb_matrix_copy(matrix, result, &err), &err);
  for (R_xlen_t k = 0; k < XLENGTH(pieces); k++) {
    SEXP piece = VECTOR_ELT(pieces, k);
    const clb_matrix *values = matrix_from_handle(list_field(piece, "values"));
    raise_on_failure(clb_matrix_scatter(result, selection_from_r(piece), values, &err), &err);
  }
  UNPROTECT(1);
  return handle;
}
