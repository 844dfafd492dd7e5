/* Handles to sparse matrices in compressed rows. */
#include "matrix/sparse.h"
#include "r/matrix_handle.h"

static void finalize(SEXP handle) {
  clb_sparse_free(R_ExternalPtrAddr(handle));
  R_ClearExternalPtr(handle);
}

SEXP ffi_sparse_upload(SEXP parts, SEXP placement) {
  clb_sparse_rows from = {.rows = field_size(parts, "rows"),
                          .columns = field_size(parts, "columns"),
                          .entries = field_size(parts, "entries")};
  from.start = field_integers(parts, "start", from.rows + 1);
  from.index = field_integers(parts, "index", from.entries);
  from.value = field_reals_or_null(parts, "value", from.entries);
  const bool force_tiles = field_flag(parts, "force_tiles");
  const clb_placement where = placement_from_r(placement);
  collect_host_matrices();
  SEXP handle = PROTECT(R_MakeExternalPtr(NULL, Rf_install(SPARSE_TAG), R_NilValue));
  R_RegisterCFinalizerEx(handle, finalize, FALSE);
  clb_sparse *sparse = NULL;
  clb_error err;
  raise_on_failure(clb_sparse_create(where, from, force_tiles, &sparse, &err), &err);
  R_SetExternalPtrAddr(handle, sparse);
  UNPROTECT(1);
  return handle;
}

/* `value` comes back empty if every entry is 1. */
SEXP ffi_sparse_download(SEXP handle) {
  const clb_sparse *sparse = handle_target(handle, SPARSE_TAG);
  const char *names[] = {"start", "index", "value", ""};
  const clb_sparse_array *arrays[] = {&sparse->start, &sparse->index, &sparse->value};
  SEXP parts = PROTECT(Rf_mkNamed(VECSXP, names));
  for (int k = 0; k < 3; k++) {
    const bool is_real = arrays[k] == &sparse->value;
    const size_t length = arrays[k]->bytes / (is_real ? sizeof(double) : sizeof(int));
    SEXP part =
        SET_VECTOR_ELT(parts, k, Rf_allocVector(is_real ? REALSXP : INTSXP, (R_xlen_t)length));
    void *destination = is_real ? (void *)REAL(part) : (void *)INTEGER(part);
    clb_error err;
    raise_on_failure(clb_sparse_read(sparse, arrays[k], destination, &err), &err);
  }
  UNPROTECT(1);
  return parts;
}

SEXP ffi_sparse_entries(SEXP handle) {
  const clb_sparse *sparse = handle_target(handle, SPARSE_TAG);
  return Rf_ScalarReal((double)sparse->entries);
}

SEXP ffi_sparse_multiply(SEXP x, SEXP y) {
  const clb_sparse *sparse = handle_target(x, SPARSE_TAG);
  const clb_matrix *dense = matrix_from_handle(y);
  if (sparse->columns != dense->rows) raise_bad_input("The arguments are non-conformable.");
  SEXP handle = PROTECT(new_matrix_handle());
  clb_matrix *result = NULL;
  clb_error err;
  const clb_status status = clb_sparse_multiply(sparse, dense, &result, &err);
  finish_matrix_handle(handle, result, status, &err);
  UNPROTECT(1);
  return handle;
}
