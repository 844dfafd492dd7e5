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

static clb_coef_block group_from_r(SEXP term) {
  const size_t size = field_size(term, "coefficients");
  clb_coef_block out = {.kind = CLB_GROUP_BLOCK,
                        .name = field_string(term, "name"),
                        .levels = field_size(term, "levels"),
                        .uncentring = field_reals_or_null(term, "uncentring", size * size)};
  out.count = out.levels * size;
  if (out.count == 0) raise_bad_input("`%s` has no effects.", out.name);
  const double *decov = field_reals_or_null(term, "decov", 4);
  if (decov != NULL) {
    out.covariance = (clb_covariance_prior){size, decov[0], NULL, decov[1], decov[2], decov[3]};
  } else {
    const clb_prior *sd_priors = priors_from_r(list_field(term, "prior_sd"), size);
    out.covariance =
        (clb_covariance_prior){.size = size, .regularization = 1, .sd_priors = sd_priors};
  }
  return out;
}

/* Each predictor has a block of slopes, and one for each group term. */
static void read_coefficients(SEXP model, clb_regression *out) {
  SEXP terms = list_field(model, "groups");
  const size_t count = out->data.predictors, fixed = out->data.dense_columns + out->sparse_fixed;
  const size_t stride = clb_coefficient_count(&out->data);
  const clb_prior *slopes = priors_from_r(list_field(model, "prior_slopes"), count * fixed);
  const clb_prior *intercepts =
      priors_from_r(list_field(model, "prior_intercept"), out->intercept ? count : 0);
  const clb_prior none = {CLB_CONSTANT, 0, 1, 0};
  const bool shrunk = fixed > 0 && slopes->kind == CLB_HORSESHOE;
  out->block_count = count * (1 + (TYPEOF(terms) == VECSXP ? (size_t)XLENGTH(terms) : 0));
  clb_predictor *predictors = (clb_predictor *)R_alloc(count, sizeof(clb_predictor));
  clb_coef_block *blocks = (clb_coef_block *)R_alloc(out->block_count, sizeof(clb_coef_block));
  for (size_t a = 0; a < count; a++) {
    predictors[a] = (clb_predictor){a * stride, out->intercept ? intercepts[a] : none};
    blocks[a] = (clb_coef_block){shrunk ? CLB_HORSESHOE_BLOCK : CLB_INDEPENDENT_BLOCK, a,
                                 a * stride + 1, fixed, .priors = slopes + a * fixed};
  }
  for (size_t b = count; b < out->block_count; b++) {
    blocks[b] = group_from_r(VECTOR_ELT(terms, (R_xlen_t)(b / count - 1)));
    blocks[b].predictor = b % count;
    blocks[b].first = blocks[b - count].first + blocks[b - count].count;
  }
  const clb_coef_block *last = &blocks[out->block_count - count];
  if (last->first + last->count != stride ||
      (out->data.sparse.columns > 0 && out->data.device_dense != NULL)) {
    raise_bad_input("The sparse design does not match the model's terms.");
  }
  out->predictors = predictors;
  out->blocks = blocks;
}

static clb_regression regression_from_r(SEXP data, SEXP model) {
  clb_regression spec = {.data = glm_data_from_r(data),
                         .intercept = field_flag(model, "intercept"),
                         .prior_only = field_flag(model, "prior_only"),
                         .sparse_fixed = field_size(model, "sparse_fixed")};
  const size_t fixed = spec.data.dense_columns + spec.sparse_fixed;
  read_coefficients(model, &spec);
  spec.column_mean = field_reals(model, "column_mean", fixed);
  spec.column_sd = field_reals(model, "column_sd", fixed);
  spec.column_names = names_from_r(list_field(model, "column_names"), fixed);
  spec.dpar_priors = priors_from_r(list_field(model, "prior_aux"), spec.data.auxiliaries);
  if (spec.blocks->kind == CLB_HORSESHOE_BLOCK) {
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
  CLB_TRY(clb_glm_rounding_error(run->model, run->rounding, err));
  return run->save(control, result, state, err);
}

static clb_status fit(const clb_regression *spec, const clb_control *control,
                      clb_placement placement, checked_result *run, clb_error *err) {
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
  const clb_regression spec = regression_from_r(data, model);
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
