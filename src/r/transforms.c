/* The library's transforms, for a log density that R computes. */
#include "kernels/math/transforms.h"

#include "r/bridge.h"

static clb_constrained constrain(double u, double lower, double upper) {
  if (isinf(lower)) return isinf(upper) ? clb_identity_constrain(u) : clb_upper_constrain(u, upper);
  return isinf(upper) ? clb_lower_constrain(u, lower) : clb_interval_constrain(u, lower, upper);
}

/* `bounds` is list(lower, upper), which are recycled along `u`. */
SEXP ffi_constrain(SEXP u, SEXP bounds) {
  const size_t size = (size_t)Rf_xlength(list_field(bounds, "lower"));
  if (TYPEOF(u) != REALSXP || size == 0) raise_bad_input("Expected numbers and their bounds.");
  const double *lower = field_reals(bounds, "lower", size), *from = REAL_RO(u);
  const double *upper = field_reals(bounds, "upper", size);
  const char *names[] = {"value", "derivative", "log_jacobian", "d_log_jacobian", ""};
  SEXP out = PROTECT(Rf_mkNamed(VECSXP, names));
  double *to[4];
  for (int k = 0; k < 4; k++) to[k] = REAL(SET_VECTOR_ELT(out, k, Rf_duplicate(u)));
  for (size_t i = 0; i < (size_t)XLENGTH(u); i++) {
    const clb_constrained x = constrain(from[i], lower[i % size], upper[i % size]);
    to[0][i] = x.value;
    to[1][i] = x.derivative;
    to[2][i] = x.log_jacobian;
    to[3][i] = x.d_log_jacobian;
  }
  UNPROTECT(1);
  return out;
}
