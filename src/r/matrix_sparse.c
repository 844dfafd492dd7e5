/* Handles to sparse matrices in compressed rows. */
#include "matrix/sparse.h"
#include "r/matrix_handle.h"

static void finalize(SEXP handle) {
  clb_sparse_free(R_ExternalPtrAddr(handle));
  R_ClearExternalPtr(handle);
}

/* A list of the handles of the transpose and of the matrix. */
SEXP ffi_sparse_upload(SEXP parts, SEXP placement) {
  const bool force_tiles = field_flag(parts, "force_tiles");
  const clb_placement where = placement_from_r(placement);
  const clb_sparse from = sparse_from_r(parts, field_size(parts, "rows"), where.threads);
  collect_host_matrices();
  SEXP handles = PROTECT(Rf_allocVector(VECSXP, 2));
  for (int k = 0; k < 2; k++) {
    SET_VECTOR_ELT(handles, k, R_MakeExternalPtr(NULL, Rf_install(SPARSE_TAG), R_NilValue));
    R_RegisterCFinalizerEx(VECTOR_ELT(handles, k), finalize, FALSE);
  }
  clb_sparse_matrix *made[2] = {NULL, NULL};
  clb_error err;
  const clb_status status = clb_sparse_create(where, from, force_tiles, made, &err);
  for (int k = 0; k < 2; k++) R_SetExternalPtrAddr(VECTOR_ELT(handles, k), made[k]);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return handles;
}

/* `value` comes back empty if every entry is 1. */
SEXP ffi_sparse_download(SEXP handle) {
  const clb_sparse_matrix *sparse = handle_target(handle, SPARSE_TAG);
  const char *names[] = {"start", "index", "value", ""};
  const R_xlen_t entries = (R_xlen_t)sparse->entries;
  SEXP parts = PROTECT(Rf_mkNamed(VECSXP, names));
  int *start =
      INTEGER(SET_VECTOR_ELT(parts, 0, Rf_allocVector(INTSXP, (R_xlen_t)sparse->rows + 1)));
  int *index = INTEGER(SET_VECTOR_ELT(parts, 1, Rf_allocVector(INTSXP, entries)));
  double *value = add_vector(parts, 2, sparse->value.bytes ? sparse->entries : 0);
  clb_error err;
  raise_on_failure(clb_sparse_read(sparse, start, index, value, &err), &err);
  UNPROTECT(1);
  return parts;
}

SEXP ffi_sparse_entries(SEXP handle) {
  const clb_sparse_matrix *sparse = handle_target(handle, SPARSE_TAG);
  return Rf_ScalarReal((double)sparse->entries);
}

SEXP ffi_sparse_multiply(SEXP x, SEXP y) {
  const clb_sparse_matrix *sparse = handle_target(x, SPARSE_TAG);
  const clb_matrix *dense = matrix_from_handle(y);
  if (sparse->columns != dense->rows) raise_bad_input("The arguments are non-conformable.");
  SEXP handle = PROTECT(new_matrix_handle(sparse->placement, sparse->rows, dense->columns));
  clb_error err;
  raise_on_failure(clb_sparse_multiply(sparse, dense, R_ExternalPtrAddr(handle), &err), &err);
  UNPROTECT(1);
  return handle;
}
