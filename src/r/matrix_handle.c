#include "r/matrix_handle.h"

#include "base/floats.h"
#include "base/memory.h"
#include "linalg/storage.h"
#include "matrix/random_fill.h"

static void finalize(SEXP handle) {
  clb_matrix_free(R_ExternalPtrAddr(handle));
  R_ClearExternalPtr(handle);
}

const void *handle_target(SEXP handle, const char *tag) {
  if (TYPEOF(handle) != EXTPTRSXP || R_ExternalPtrTag(handle) != Rf_install(tag)) {
    raise_bad_input("This is not a device matrix. Make one with `device_matrix()`.");
  }
  const void *target = R_ExternalPtrAddr(handle);
  if (target == NULL) {
    raise_bad_input(
        "This device matrix has lost its memory: it was saved and read back, or came from another "
        "R process.\nSave or send `as.matrix(x)`, and call `device_matrix()` on that again.");
  }
  return target;
}

const clb_matrix *matrix_from_handle(SEXP handle) { return handle_target(handle, MATRIX_TAG); }

static size_t run_collector(bool full) {
  collect_garbage(&full);
  return clb_live_bytes();
}

/* The cheap pass runs often, and the full one when what the cheap ones left has doubled. */
void collect_host_matrices(void) {
  static const size_t slack = (size_t)256 << 20;
  static size_t after_cheap, after_full;
  const size_t live = clb_live_bytes();
  if (after_cheap > live) after_cheap = live;
  if (after_full > live) after_full = live;
  if (live <= after_cheap + after_cheap / 4 + slack) return;
  after_cheap = run_collector(false);
  if (after_cheap > 2 * (after_full + slack)) after_cheap = after_full = run_collector(true);
}

void give_matrix(SEXP handle, clb_placement where, size_t rows, size_t columns) {
  collect_host_matrices();
  R_RegisterCFinalizerEx(handle, finalize, FALSE);
  clb_matrix *matrix = NULL;
  clb_error err;
  raise_on_failure(clb_matrix_create(where, rows, columns, &matrix, &err), &err);
  R_SetExternalPtrAddr(handle, matrix);
}

SEXP new_matrix_handle(clb_placement where, size_t rows, size_t columns) {
  SEXP handle = PROTECT(R_MakeExternalPtr(NULL, Rf_install(MATRIX_TAG), R_NilValue));
  give_matrix(handle, where, rows, columns);
  UNPROTECT(1);
  return handle;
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
  SEXP handle = PROTECT(new_matrix_handle(placement_from_r(placement), rows, columns));
  clb_error err;
  raise_on_failure(clb_matrix_write(R_ExternalPtrAddr(handle), source, &err), &err);
  UNPROTECT(1);
  return handle;
}

SEXP ffi_magnitudes(SEXP values, SEXP threads) {
  const clb_magnitudes found =
      clb_find_magnitudes(REAL_RO(values), (size_t)XLENGTH(values), threads_from_r(threads));
  SEXP result = Rf_allocVector(REALSXP, 2);
  REAL(result)[0] = found.least;
  REAL(result)[1] = found.greatest;
  return result;
}

SEXP ffi_matrix_download(SEXP handle) {
  const clb_matrix *matrix = matrix_from_handle(handle);
  SEXP values = PROTECT(Rf_allocVector(REALSXP, (R_xlen_t)clb_matrix_count(matrix)));
  clb_error err;
  raise_on_failure(clb_matrix_read(matrix, REAL(values), &err), &err);
  UNPROTECT(1);
  return values;
}

SEXP ffi_matrix_random(SEXP dim, SEXP distribution, SEXP placement) {
  const clb_distribution from = {.seed = field_size(distribution, "seed"),
                                 .stream = field_size(distribution, "stream"),
                                 .is_normal = field_flag(distribution, "is_normal"),
                                 .shift = field_real(distribution, "shift"),
                                 .scale = field_real(distribution, "scale")};
  const size_t rows = (size_t)INTEGER_RO(dim)[0], columns = (size_t)INTEGER_RO(dim)[1];
  SEXP handle = PROTECT(new_matrix_handle(placement_from_r(placement), rows, columns));
  clb_error err;
  raise_on_failure(clb_matrix_fill_random(R_ExternalPtrAddr(handle), from, &err), &err);
  UNPROTECT(1);
  return handle;
}
