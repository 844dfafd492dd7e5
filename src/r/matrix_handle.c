#include "r/matrix_handle.h"

#include "matrix/storage.h"

static SEXP handle_tag(void) { return Rf_install("clbayes_matrix"); }

static void finalize(SEXP handle) {
  clb_matrix_free(R_ExternalPtrAddr(handle));
  R_ClearExternalPtr(handle);
}

const clb_matrix *matrix_from_handle(SEXP handle) {
  if (TYPEOF(handle) != EXTPTRSXP || R_ExternalPtrTag(handle) != handle_tag()) {
    raise_bad_input("This is not a device matrix. Make one with `device_matrix()`.");
  }
  const clb_matrix *matrix = R_ExternalPtrAddr(handle);
  if (matrix == NULL) {
    raise_bad_input(
        "This device matrix has lost its memory: it was saved and read back, or came from another "
        "R process.\nSave or send `as.matrix(x)`, and call `device_matrix()` on that again.");
  }
  return matrix;
}

SEXP new_matrix_handle(void) {
  SEXP handle = PROTECT(R_MakeExternalPtr(NULL, handle_tag(), R_NilValue));
  R_RegisterCFinalizerEx(handle, finalize, FALSE);
  UNPROTECT(1);
  return handle;
}

void set_matrix_handle(SEXP handle, clb_matrix *matrix) { R_SetExternalPtrAddr(handle, matrix); }

void finish_matrix_handle(SEXP handle, clb_matrix *matrix, clb_status status,
                          const clb_error *err) {
  set_matrix_handle(handle, matrix);
  raise_on_failure(status, err);
}

SEXP ffi_matrix_dim(SEXP handle) {
  const clb_matrix *matrix = matrix_from_handle(handle);
  SEXP dim = Rf_allocVector(INTSXP, 2);
  INTEGER(dim)[0] = (int)matrix->rows;
  INTEGER(dim)[1] = (int)matrix->columns;
  return dim;
}

SEXP ffi_matrix_upload(SEXP values, SEXP dim, SEXP placement) {
  const size_t rows = (size_t)INTEGER_RO(dim)[0], columns = (size_t)INTEGER_RO(dim)[1];
  if (TYPEOF(values) != REALSXP || (size_t)XLENGTH(values) != rows * columns) {
    raise_bad_input("The values do not fill the matrix.");
  }
  const double *source = REAL_RO(values);
  const clb_placement where = placement_from_r(placement);
  SEXP handle = PROTECT(new_matrix_handle());
  clb_matrix *matrix = NULL;
  clb_error err;
  clb_status status = clb_matrix_create(where, rows, columns, &matrix, &err);
  if (status == CLB_OK) status = clb_matrix_write(matrix, source, &err);
  finish_matrix_handle(handle, matrix, status, &err);
  UNPROTECT(1);
  return handle;
}

SEXP ffi_matrix_download(SEXP handle) {
  const clb_matrix *matrix = matrix_from_handle(handle);
  SEXP values = PROTECT(Rf_allocVector(REALSXP, (R_xlen_t)clb_matrix_count(matrix)));
  clb_error err;
  raise_on_failure(clb_matrix_read(matrix, REAL(values), &err), &err);
  UNPROTECT(1);
  return values;
}

SEXP ffi_matrix_transpose(SEXP x) {
  const clb_matrix *matrix = matrix_from_handle(x);
  SEXP handle = PROTECT(new_matrix_handle());
  clb_matrix *result = NULL;
  clb_error err;
  const clb_status status = clb_matrix_transpose(matrix, &result, &err);
  finish_matrix_handle(handle, result, status, &err);
  UNPROTECT(1);
  return handle;
}
