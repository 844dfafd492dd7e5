#include "glm/column_scan.h"
#include "posterior/median.h"
#include "r/bridge.h"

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

static size_t block_width(SEXP block, size_t rows) {
  const int type = TYPEOF(block);
  if ((type != REALSXP && type != INTSXP && type != LGLSXP) || (size_t)XLENGTH(block) % rows != 0) {
    raise_bad_input("Each column must hold one number for each of the %.0f rows.", (double)rows);
  }
  return (size_t)XLENGTH(block) / rows;
}

SEXP ffi_scan_columns(SEXP blocks, SEXP row_count, SEXP threads) {
  if (TYPEOF(blocks) != VECSXP || Rf_asInteger(row_count) < 1 || Rf_asInteger(threads) < 1) {
    raise_bad_input("The data must have at least one row.");
  }
  const size_t rows = (size_t)Rf_asInteger(row_count);
  size_t count = 0;
  for (R_xlen_t b = 0; b < XLENGTH(blocks); b++) count += block_width(VECTOR_ELT(blocks, b), rows);
  clb_column *columns = (clb_column *)R_alloc(count + 1, sizeof(clb_column));
  clb_column_scan *scans = (clb_column_scan *)R_alloc(count + 1, sizeof(clb_column_scan));
  clb_column *next = columns;
  for (R_xlen_t b = 0; b < XLENGTH(blocks); b++) {
    SEXP block = VECTOR_ELT(blocks, b);
    for (size_t first = 0; first < (size_t)XLENGTH(block); first += rows) {
      *next++ = TYPEOF(block) == REALSXP ? (clb_column){.real = REAL_RO(block) + first}
                                         : (clb_column){.integer = INTEGER_RO(block) + first};
    }
  }
  clb_scan_columns(columns, count, rows, (size_t)Rf_asInteger(threads), scans);
  return scans_to_r(scans, count);
}

SEXP ffi_scan_sparse(SEXP list, SEXP row_count) {
  const clb_sparse sparse = sparse_from_r(list, (size_t)Rf_asInteger(row_count), 1);
  clb_column_scan *scans = (clb_column_scan *)R_alloc(sparse.columns + 1, sizeof(clb_column_scan));
  clb_scan_sparse(&sparse, (size_t)Rf_asInteger(row_count), scans);
  return scans_to_r(scans, sparse.columns);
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
