#include "model/gp/density.h"
#include "r/gp.h"

/* The log likelihood, then its derivatives in the logs. */
SEXP ffi_gp_density(SEXP data, SEXP settings, SEXP placement) {
  const clb_gp_data gp = gp_data_from_r(data);
  const int64_t width = clb_gp_hyperparameters(&gp);
  const double *prior = field_reals(settings, "mean_prior", (size_t)(gp.sides * gp.sides));
  const double *hyperparameters = field_reals(settings, "hyperparameters", (size_t)width);
  const clb_placement where = placement_from_r(placement);
  SEXP result = PROTECT(Rf_allocVector(REALSXP, 1 + width));
  clb_gp_density density;
  clb_error err;
  clb_status status = clb_gp_density_open(&density, where, &gp, prior, 1, &err);
  if (status == CLB_OK) status = clb_gp_values(&density, 1, hyperparameters, REAL(result), &err);
  if (status == CLB_OK)
    status = clb_gp_gradients(&density, 1, hyperparameters, REAL(result) + 1, &err);
  clb_gp_close(&density.gp);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return result;
}
