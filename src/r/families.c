/* The table of families, for R. */
#include "glm/family.h"
#include "r/bridge.h"

static SEXP dpar_to_r(const clb_dpar *dpar) {
  static const char *const kinds[] = {"scale", "precision", "tail"};
  const char *names[] = {"name", "kind", "lower", "prior_shape", "prior_rate", ""};
  SEXP out = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(out, 0, Rf_mkString(dpar->name));
  SET_VECTOR_ELT(out, 1, Rf_mkString(kinds[dpar->kind]));
  SET_VECTOR_ELT(out, 2, Rf_ScalarReal(dpar->lower));
  SET_VECTOR_ELT(out, 3, Rf_ScalarReal(dpar->prior_shape));
  SET_VECTOR_ELT(out, 4, Rf_ScalarReal(dpar->prior_rate));
  UNPROTECT(1);
  return out;
}

static SEXP family_to_r(const clb_family *family) {
  static const char *const links[] = {"identity", "log", "inverse", "logit", "probit", "cloglog"};
  static const char *const supports[] = {"real",   "positive", "count",
                                         "trials", "ordered",  "classes"};
  const char *names[] = {
      "key",   "family", "link", "support", "normal_noise", "quadratic", "precision_weights",
      "dpars", ""};
  const char *const words[] = {family->key, family->name, links[family->link],
                               supports[family->support]};
  const unsigned traits[] = {CLB_NORMAL_NOISE, CLB_QUADRATIC, CLB_PRECISION_WEIGHTS};
  SEXP out = PROTECT(Rf_mkNamed(VECSXP, names));
  R_xlen_t at = 0;
  for (size_t k = 0; k < sizeof words / sizeof *words; k++)
    SET_VECTOR_ELT(out, at++, Rf_mkString(words[k]));
  for (size_t k = 0; k < sizeof traits / sizeof *traits; k++) {
    SET_VECTOR_ELT(out, at++, Rf_ScalarLogical((family->traits & traits[k]) != 0));
  }
  SEXP dpars = SET_VECTOR_ELT(out, at, Rf_allocVector(VECSXP, (R_xlen_t)family->dpar_count));
  for (R_xlen_t k = 0; k < XLENGTH(dpars); k++)
    SET_VECTOR_ELT(dpars, k, dpar_to_r(&family->dpars[k]));
  UNPROTECT(1);
  return out;
}

SEXP ffi_families(void) {
  SEXP out = PROTECT(Rf_allocVector(VECSXP, (R_xlen_t)clb_family_count));
  for (R_xlen_t i = 0; i < XLENGTH(out); i++) SET_VECTOR_ELT(out, i, family_to_r(&clb_families[i]));
  UNPROTECT(1);
  return out;
}
