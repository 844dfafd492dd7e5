#include "r/fit_result.h"

#include <R_ext/Memory.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static const char *const algorithm_names[] = {[CLB_AUTOMATIC] = "auto",
                                              [CLB_SPLIT_HMC] = "split_hmc",
                                              [CLB_NUTS] = "nuts",
                                              [CLB_INDEPENDENCE] = "independence"};

static const char *const prior_names[CLB_PRIOR_KINDS] = {[CLB_FLAT] = "flat",
                                                         [CLB_NORMAL] = "normal",
                                                         [CLB_STUDENT_T] = "t",
                                                         [CLB_LAPLACE] = "laplace",
                                                         [CLB_EXPONENTIAL] = "exponential",
                                                         [CLB_INVERSE_GAMMA] = "inv_gamma",
                                                         [CLB_CONSTANT] = "constant",
                                                         [CLB_HORSESHOE] = "hs"};

static size_t position_of(const char *name, const char *const *names, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (strcmp(name, names[i]) == 0) return i;
  }
  raise_bad_input("\"%s\" is not a known prior or algorithm.", name);
}

clb_control control_from_r(SEXP control, size_t threads) {
  const char *algorithm = field_string(control, "algorithm");
  const clb_control out = {
      .chains = field_size(control, "chains"),
      .draws = field_size(control, "draws"),
      .effect_draws = field_size(control, "effect_draws"),
      .warmup = field_size(control, "warmup"),
      .max_depth = field_size(control, "max_treedepth"),
      .threads = threads,
      .seed = (uint64_t)(int64_t)fmod(field_real(control, "seed"), 0x1p62),
      .algorithm = (clb_algorithm)position_of(algorithm, algorithm_names, CLB_INDEPENDENCE),
      .acceptance = field_real(control, "adapt_delta")};
  if (out.chains == 0 || out.draws == 0 || (double)out.chains * (double)out.draws > INT_MAX) {
    raise_bad_input("`chains` times `draws` must be from 1 to %d.", INT_MAX);
  }
  if (out.effect_draws > out.draws) raise_bad_input("`effect_draws` must not exceed `draws`.");
  if (out.max_depth < 1 || out.max_depth > 30) {
    raise_bad_input("`max_treedepth` must be from 1 to 30.");
  }
  return out;
}

const clb_prior *priors_from_r(SEXP table, size_t length) {
  if (length == 0) return NULL;
  SEXP kinds = list_field(table, "kind");
  if (TYPEOF(kinds) != STRSXP || (size_t)XLENGTH(kinds) != length) {
    raise_bad_input("Expected %.0f priors.", (double)length);
  }
  const double *location = field_reals(table, "location", length);
  const double *scale = field_reals(table, "scale", length), *df = field_reals(table, "df", length);
  clb_prior *priors = (clb_prior *)R_alloc(length, sizeof(clb_prior));
  for (size_t i = 0; i < length; i++) {
    const char *kind = CHAR(STRING_ELT(kinds, (R_xlen_t)i));
    priors[i] = (clb_prior){(clb_prior_kind)position_of(kind, prior_names, CLB_PRIOR_KINDS),
                            location[i], scale[i], df[i]};
  }
  return priors;
}

enum { DRAWS, EFFECTS, MEAN, SD, SAMPLER, ALGORITHM, REASON, WARMUP, STALL, PASSES, SECONDS };

static double *set_reals(SEXP list, size_t position, SEXP value) {
  return REAL(SET_VECTOR_ELT(list, (R_xlen_t)position, value));
}

SEXP fit_result_create(const clb_control *control, size_t outputs, size_t effects,
                       clb_result *result) {
  const char *fields[] = {"draws",         "effects",   "effect_mean",   "effect_sd",
                          "sampler",       "algorithm", "switch_reason", "warmup",
                          "longest_stall", "passes",    "seconds",       ""};
  const char *statistics[] = {"log_density",  "accept",    "energy",
                              "energy_error", "step_size", "steps",
                              "depth",        "divergent", ""};
  if (outputs > INT_MAX || effects > INT_MAX) raise_bad_input("There are too many parameters.");
  const int draws = (int)control->draws, chains = (int)control->chains;
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, fields));
  *result = (clb_result){0};
  result->draws = set_reals(list, DRAWS, Rf_alloc3DArray(REALSXP, draws, chains, (int)outputs));
  result->effects = set_reals(
      list, EFFECTS, Rf_alloc3DArray(REALSXP, (int)control->effect_draws, chains, (int)effects));
  result->effect_mean = set_reals(list, MEAN, Rf_allocVector(REALSXP, (R_xlen_t)effects));
  result->effect_sd = set_reals(list, SD, Rf_allocVector(REALSXP, (R_xlen_t)effects));
  SEXP sampler = SET_VECTOR_ELT(list, SAMPLER, Rf_mkNamed(VECSXP, statistics));
  for (size_t k = 0; k < CLB_STATISTIC_COUNT; k++) {
    result->statistics[k] = set_reals(sampler, k, Rf_allocMatrix(REALSXP, draws, chains));
  }
  UNPROTECT(1);
  return list;
}

void fit_result_finish(SEXP list, const clb_result *result) {
  const char *phases[] = {"upload", "setup", "warmup", "sampling", ""};
  const char *reason = result->switch_reason == NULL ? "" : result->switch_reason;
  SET_VECTOR_ELT(list, ALGORITHM, Rf_mkString(algorithm_names[result->algorithm]));
  SET_VECTOR_ELT(list, REASON, Rf_mkString(reason));
  SET_VECTOR_ELT(list, WARMUP, Rf_ScalarReal((double)result->warmup));
  SET_VECTOR_ELT(list, STALL, Rf_ScalarReal((double)result->longest_stall));
  memcpy(set_reals(list, PASSES, Rf_mkNamed(REALSXP, phases + CLB_SETUP)),
         result->passes + CLB_SETUP, (CLB_PHASE_COUNT - CLB_SETUP) * sizeof(double));
  memcpy(set_reals(list, SECONDS, Rf_mkNamed(REALSXP, phases)), result->seconds,
         sizeof result->seconds);
}
