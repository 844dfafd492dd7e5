#include "posterior/diagnostics.h"
#include "r/bridge.h"

SEXP ffi_summarise_draws(SEXP array, SEXP probabilities, SEXP threads) {
  SEXP dimensions = Rf_getAttrib(array, R_DimSymbol);
  if (TYPEOF(array) != REALSXP || Rf_length(dimensions) != 3 || TYPEOF(probabilities) != REALSXP) {
    raise_bad_input("The draws must be a numeric array of iterations x chains x parameters.");
  }
  const int *size = INTEGER_RO(dimensions), count = Rf_length(probabilities);
  const double *levels = REAL_RO(probabilities);
  for (int k = 0; k < count; k++) {
    if (!(levels[k] >= 0 && levels[k] <= 1)) raise_bad_input("`probs` must be from 0 to 1.");
  }
  const clb_draws draws = {REAL_RO(array), (size_t)size[0], (size_t)size[1], (size_t)size[2]};
  const int workers = Rf_asInteger(threads);
  SEXP out = PROTECT(Rf_allocMatrix(REALSXP, size[2], CLB_SUMMARY_COUNT + count));
  clb_error err;
  raise_on_failure(clb_summarise(&draws, levels, (size_t)count, NA_REAL,
                                 workers < 1 ? 1 : (size_t)workers, REAL(out), &err),
                   &err);
  UNPROTECT(1);
  return out;
}
