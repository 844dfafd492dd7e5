#include "glm/design.h"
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
  if (data.rows < 1) raise_bad_input("The data must have at least one row.");
  const size_t count = data.dense_columns + data.sparse.columns;
  clb_column_scan *scans = (clb_column_scan *)R_alloc(count + 1, sizeof(clb_column_scan));
  clb_scan_columns(&data, threads_from_r(threads), scans);
  return scans_to_r(scans, count);
}

SEXP ffi_duplicate(SEXP x) { return Rf_duplicate(x); }
