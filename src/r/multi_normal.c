#include "model/multi_normal/multi_normal.h"
#include "base/monitor.h"
#include "glm/design.h"
#include "glm/family.h"
#include "glm/pass.h"
#include "r/fit_result.h"
#include "r/glm_data.h"

/* list(gram, upload): [1 X]' W [1 X] for the centred dense columns of Gaussian data with an
 * identity link, and the seconds that opening the pass took. */
SEXP ffi_dense_gram(SEXP data_list, SEXP placement) {
  const clb_glm_data data = glm_data_from_r(data_list);
  if (data.family != clb_family_find("gaussian_identity")) raise_bad_input("Expected normal data.");
  const clb_placement where = placement_from_r(placement);
  const char *fields[] = {"gram", "upload", ""};
  const size_t order = 1 + data.dense_columns;
  SEXP out = PROTECT(Rf_mkNamed(VECSXP, fields));
  double *gram = add_matrix(out, 0, order, order);
  double *upload = add_vector(out, 1, 1);
  const size_t count = clb_parameter_count(&data);
  double *parameters = (double *)R_alloc(count, sizeof(double));
  for (size_t j = 0; j < count; j++) parameters[j] = j + 1 == count; /* sigma is 1 */
  clb_pass *pass = NULL;
  clb_error err;
  const double start = clb_now();
  raise_on_failure(clb_pass_open(&data, 1, where, &pass, &err), &err);
  *upload = clb_now() - start;
  const clb_status status = pass->methods->information(
      pass, parameters, &(clb_information){.count = 1, .grams = gram}, &err);
  pass->methods->close(pass);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return out;
}

/* The R of the QR factorisation of the weighted intercept, centred dense and sparse columns. */
SEXP ffi_design_qr(SEXP data_list) {
  const clb_glm_data data = glm_design_from_r(data_list);
  const int order = (int)clb_coefficient_count(&data);
  SEXP upper = PROTECT(Rf_allocMatrix(REALSXP, order, order));
  clb_arena arena = {0};
  clb_sparse rows = {0};
  clb_error err;
  clb_status status = clb_sparse_rows_build(&rows, &data, &arena, &err);
  const clb_design design = {&data, &rows, data.sparse.columns};
  if (status == CLB_OK) status = clb_design_qr(&design, data.weights, REAL(upper), &err);
  clb_arena_release(&arena);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return upper;
}

static clb_multi_normal_spec spec_from_r(SEXP model) {
  const size_t p = field_size(model, "columns"), q = field_size(model, "responses");
  if (q == 0) raise_bad_input("The model has no responses.");
  return (clb_multi_normal_spec){
      .columns = p,
      .responses = q,
      .total_weight = field_real(model, "total_weight"),
      .coefficients = field_reals(model, "coefficients", p * q),
      .basis = field_reals(model, "basis", 2 * p * p),
      .residuals = field_reals(model, "residuals", (p + q) * q),
      .factor = field_reals(model, "factor", q * q),
      .freedom = field_real(model, "freedom"),
      .follow = field_flag(model, "follow"),
      .separate = field_flag(model, "separate"),
      .search = field_flag(model, "search"),
      .coefficient_priors = priors_from_r(list_field(model, "prior_coefficients"), p * q),
      .sd_priors = priors_from_r(list_field(model, "prior_sd"), q),
      .regularization = field_real(model, "regularization")};
}

SEXP ffi_fit_multi_normal(SEXP model, SEXP control, SEXP placement) {
  const clb_multi_normal_spec spec = spec_from_r(model);
  const clb_control settings = control_from_r(control, placement_from_r(placement).threads);
  clb_result result;
  SEXP out = PROTECT(fit_result_create(&settings, clb_multi_normal_variables(&spec), &result));
  clb_arena arena = {0};
  clb_target target;
  clb_error err;
  clb_status status = clb_multi_normal_modes(&spec, settings.chains, &arena, &target, &err);
  if (status == CLB_OK) status = clb_sample(&target, &settings, &result, &err);
  clb_arena_release(&arena);
  raise_on_failure(status, &err);
  fit_result_finish(out, &result);
  UNPROTECT(1);
  return out;
}
