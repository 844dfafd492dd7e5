#include "glm/column_scan.h"
#include "posterior/median.h"
#include "r/bridge.h"
#include "r/glm_data.h"

enum { SCAN_FIELDS = 5 };

/* A row per column: mean, sd, first missing row, first infinite row, and the 53 bits of the hash
 * that a double holds. */
static SEXP scans_to_r(const clb_column_scan *scans, size_t count) {
  SEXP result = Rf_allocMatrix(REALSXP, (int)count, SCAN_FIELDS);
  double *out = REAL(result);
  for (size_t j = 0; j < count; j++) {
    out[j] = scans[j].mean;
    out[count + j] = scans[j].sd;
    out[2 * count + j] = (double)scans[j].first_missing;
    out[3 * count + j] = (double)scans[j].first_infinite;
    out[4 * count + j] = (double)(scans[j].hash >> 11U);
  }
  return result;
}

SEXP ffi_scan_columns(SEXP list, SEXP threads) {
  const clb_glm_data data = glm_columns_from_r(list);
  if (data.rows < 1 || Rf_asInteger(threads) < 1)
    raise_bad_input("The data must have at least one row.");
  const size_t count = data.dense_columns + data.sparse.columns;
  clb_column_scan *scans = (clb_column_scan *)R_alloc(count + 1, sizeof(clb_column_scan));
  clb_scan_columns(&data, (size_t)Rf_asInteger(threads), scans);
  return scans_to_r(scans, count);
}

SEXP ffi_duplicate(SEXP x) { return Rf_duplicate(x); }

SEXP ffi_median_and_mad(SEXP draws, SEXP threads) {
  SEXP shape = Rf_getAttrib(draws, R_DimSymbol);
  if (TYPEOF(draws) != REALSXP || Rf_length(shape) != 3 || XLENGTH(draws) == 0 ||
      Rf_asInteger(threads) < 1) {
    raise_bad_input("The draws must be an array of iterations, chains and parameters.");
  }
  const size_t count = (size_t)INTEGER(shape)[2];
  SEXP result = PROTECT(Rf_allocMatrix(REALSXP, (int)count, 2));
  clb_error err;
  const clb_status status =
      clb_median_and_mad(REAL_RO(draws), (size_t)XLENGTH(draws) / count, count,
                         (size_t)Rf_asInteger(threads), REAL(result), REAL(result) + count, &err);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return result;
}
