#include "glm/weighted_moments.h"

#include "r/bridge.h"
#include "r/glm_data.h"

/* A row for each dense and then each sparse column: its mean and its standard deviation. */
SEXP ffi_weighted_moments(SEXP list, SEXP threads) {
  const clb_glm_data data = glm_design_from_r(list);
  if (data.weights == NULL || data.dense == NULL || data.rows == 0 || Rf_asInteger(threads) < 1) {
    raise_bad_input("Weighted moments need weights, and columns on the host.");
  }
  const size_t count = data.dense_columns + data.sparse.columns;
  SEXP result = PROTECT(Rf_allocMatrix(REALSXP, (int)count, 2));
  clb_weighted_moments(&data, (size_t)Rf_asInteger(threads), REAL(result), REAL(result) + count);
  UNPROTECT(1);
  return result;
}
