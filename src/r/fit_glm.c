#include <R_ext/Memory.h>

#include "base/monitor.h"
#include "model/regression/regression.h"
#include "r/fit_result.h"
#include "r/glm_data.h"

static const char *const *names_from_r(SEXP names, size_t count) {
  if (count > 0 && (TYPEOF(names) != STRSXP || (size_t)XLENGTH(names) != count)) {
    raise_bad_input("Expected %.0f column names.", (double)count);
  }
  const char **out = (const char **)R_alloc(count + 1, sizeof(const char *));
  for (size_t j = 0; j < count; j++) out[j] = Rf_translateChar(STRING_ELT(names, (R_xlen_t)j));
  return out;
}

static clb_group_term term_from_r(SEXP term) {
  clb_group_term out = {
      .name = field_string(term, "name"),
      .levels = field_size(term, "levels"),
      .covariance = {.size = field_size(term, "coefficients"), .regularization = 1}};
  if (out.levels == 0 || out.covariance.size == 0)
    raise_bad_input("`%s` has no effects.", out.name);
  out.uncentring =
      field_reals_or_null(term, "uncentring", out.covariance.size * out.covariance.size);
  const double *decov = field_reals_or_null(term, "decov", 4);
  if (decov == NULL) {
    out.covariance.sd_priors = priors_from_r(list_field(term, "prior_sd"), out.covariance.size);
  } else {
    out.covariance =
        (clb_covariance_prior){out.covariance.size, decov[0], NULL, decov[1], decov[2], decov[3]};
  }
  return out;
}

static void read_terms(SEXP groups, clb_glm_spec *spec) {
  spec->term_count = TYPEOF(groups) == VECSXP ? (size_t)XLENGTH(groups) : 0;
  clb_group_term *terms = (clb_group_term *)R_alloc(spec->term_count + 1, sizeof(clb_group_term));
  size_t columns = spec->sparse_fixed;
  for (size_t t = 0; t < spec->term_count; t++) {
    terms[t] = term_from_r(VECTOR_ELT(groups, (R_xlen_t)t));
    columns += terms[t].levels * terms[t].covariance.size;
  }
  if (columns != spec->data.sparse.columns || (columns > 0 && spec->data.device_dense != NULL)) {
    raise_bad_input("The sparse design does not match the model's terms.");
  }
  spec->terms = terms;
}

static clb_glm_spec spec_from_r(SEXP data, SEXP model) {
  clb_glm_spec spec = {.data = glm_data_from_r(data),
                       .intercept = field_flag(model, "intercept"),
                       .prior_only = field_flag(model, "prior_only"),
                       .sparse_fixed = field_size(model, "sparse_fixed")};
  const size_t fixed = spec.data.dense_columns + spec.sparse_fixed,
               predictors = spec.data.predictors;
  read_terms(list_field(model, "groups"), &spec);
  spec.column_mean = field_reals(model, "column_mean", fixed);
  spec.column_sd = field_reals(model, "column_sd", fixed);
  spec.column_names = names_from_r(list_field(model, "column_names"), fixed);
  spec.slope_priors = priors_from_r(list_field(model, "prior_slopes"), predictors * fixed);
  spec.intercept_priors =
      priors_from_r(list_field(model, "prior_intercept"), spec.intercept ? predictors : 0);
  spec.aux_priors = priors_from_r(list_field(model, "prior_aux"), spec.data.auxiliaries);
  if (fixed > 0 && spec.slope_priors[0].kind == CLB_HORSESHOE) {
    SEXP prior = list_field(model, "horseshoe");
    spec.horseshoe = (clb_horseshoe_prior){
        field_real(prior, "df"),           field_real(prior, "global_df"),
        field_real(prior, "global_scale"), field_real(prior, "slab_df"),
        field_real(prior, "slab_scale"),   !Rf_isNull(list_field(prior, "absolute"))};
  }
  SEXP precisions = list_field(model, "precisions");
  if (!Rf_isNull(precisions) && spec.data.auxiliaries == 1) {
    const size_t count = (size_t)Rf_xlength(list_field(precisions, "nodes"));
    spec.precisions = (clb_gamma_precisions){count, field_reals(precisions, "nodes", count),
                                             field_reals(precisions, "coefficients", count)};
  }
  return spec;
}

/* A result that is checked for rounding whenever it is saved. */
typedef struct {
  clb_result result;
  clb_status (*save)(const clb_control *control, const clb_result *result, const clb_state *state,
                     clb_error *err);
  clb_glm *model;
  double *rounding;
} checked_result;

static clb_status check_and_save(const clb_control *control, const clb_result *result,
                                 const clb_state *state, clb_error *err) {
  const checked_result *run = (const checked_result *)result;
  if (clb_glm_is_single(run->model))
    CLB_TRY(clb_glm_rounding_error(run->model, run->rounding, err));
  return run->save(control, result, state, err);
}

static clb_status fit(const clb_glm_spec *spec, const clb_control *control, clb_placement placement,
                      checked_result *run, clb_error *err) {
  clb_result *result = &run->result;
  const double start = clb_now();
  CLB_TRY(clb_glm_open(spec, control->chains, placement, &run->model, err));
  const double opened = clb_now();
  clb_target target;
  bool incomplete = false;
  CLB_TRY(clb_glm_prepare(run->model, &target, &result->passes[CLB_SETUP], &incomplete, err));
  if (incomplete) fit_result_miss_modes(result->owner);
  result->seconds[CLB_UPLOAD] = opened - start;
  result->seconds[CLB_SETUP] = clb_now() - opened;
  run->save = result->save;
  result->save = check_and_save;
  return clb_sample(&target, control, result, err);
}

/* The attribute "rounding_error" has the check's result, or -1 in double precision. */
SEXP ffi_fit_glm(SEXP data, SEXP model, SEXP control, SEXP placement) {
  const clb_glm_spec spec = spec_from_r(data, model);
  const clb_placement where = placement_from_r(placement);
  const clb_control settings = control_from_r(control, where.threads);
  SEXP rounding = PROTECT(Rf_ScalarReal(-1));
  checked_result run = {.rounding = REAL(rounding)};
  SEXP out = PROTECT(fit_result_create(&settings, clb_glm_variables(&spec), &run.result));
  Rf_setAttrib(out, Rf_install("rounding_error"), rounding);
  clb_error err;
  const clb_status status = fit(&spec, &settings, where, &run, &err);
  clb_glm_close(run.model);
  raise_on_failure(status, &err);
  fit_result_finish(out, &run.result);
  UNPROTECT(2);
  return out;
}
