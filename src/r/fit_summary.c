/* Summaries of an array of draws. */
#include "posterior/diagnostics.h"
#include "r/bridge.h"

static clb_draws draws_from_r(SEXP array) {
  SEXP dimensions = Rf_getAttrib(array, R_DimSymbol);
  if (TYPEOF(array) != REALSXP || Rf_length(dimensions) != 3) {
    raise_bad_input("The draws must be a numeric array of iterations x chains x parameters.");
  }
  const int *size = INTEGER_RO(dimensions);
  return (clb_draws){REAL_RO(array), (size_t)size[0], (size_t)size[1], (size_t)size[2]};
}

SEXP ffi_summarise_draws(SEXP array, SEXP probabilities, SEXP threads) {
  const clb_draws draws = draws_from_r(array);
  if (TYPEOF(probabilities) != REALSXP) raise_bad_input("`probs` must be of type double.");
  const int count = Rf_length(probabilities);
  const double *levels = REAL_RO(probabilities);
  for (int k = 0; k < count; k++) {
    if (!(levels[k] >= 0 && levels[k] <= 1)) raise_bad_input("`probs` must be from 0 to 1.");
  }
  SEXP out = PROTECT(Rf_allocMatrix(REALSXP, (int)draws.parameters, CLB_SUMMARY_COUNT + count));
  clb_error err;
  raise_on_failure(clb_summarise(&draws, levels, (size_t)count, NA_REAL, threads_from_r(threads),
                                 REAL(out), &err),
                   &err);
  UNPROTECT(1);
  return out;
}

SEXP ffi_median_and_mad(SEXP array, SEXP threads) {
  const clb_draws draws = draws_from_r(array);
  if (XLENGTH(array) == 0) raise_bad_input("There are no draws.");
  SEXP out = PROTECT(Rf_allocMatrix(REALSXP, (int)draws.parameters, 2));
  clb_error err;
  raise_on_failure(clb_median_and_mad(&draws, threads_from_r(threads), REAL(out), &err), &err);
  UNPROTECT(1);
  return out;
}
