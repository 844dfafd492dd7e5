/* The processor's best times, for the limits in inst/bench. Each `request` has `threads`, and the
 * `seconds` to spend. */
#include "base/threads.h"
#include "r/bridge.h"
#include "testing/roofline.h"

static size_t threads_of(SEXP request) {
  const size_t threads = field_size(request, "threads");
  if (threads < 1 || threads > CLB_MAX_THREADS) raise_bad_input("Give from 1 to 256 threads.");
  return threads;
}

/* Also `bytes`. */
SEXP ffi_cpu_read_seconds(SEXP request) {
  double result = 0;
  clb_error err;
  raise_on_failure(clb_cpu_read_seconds(field_size(request, "bytes"), threads_of(request),
                                        field_real(request, "seconds"), &result, &err),
                   &err);
  return Rf_ScalarReal(result);
}

SEXP ffi_cpu_multiply_add_seconds(SEXP request) {
  return Rf_ScalarReal(
      clb_cpu_multiply_add_seconds(threads_of(request), field_real(request, "seconds")));
}

/* Also `family` and `predictors`. */
SEXP ffi_cpu_formula_seconds(SEXP request) {
  const clb_family *family = clb_family_find(field_string(request, "family"));
  const size_t predictors = field_size(request, "predictors");
  if (family == NULL || predictors < 1) raise_bad_input("Give a family's key and its predictors.");
  double result = 0;
  clb_error err;
  raise_on_failure(clb_cpu_formula_seconds(family, predictors, threads_of(request),
                                           field_real(request, "seconds"), &result, &err),
                   &err);
  return Rf_ScalarReal(result);
}
