/* Single passes over a regression's data, for glm_log_density() and the back ends' tests. */
#include "glm/family.h"
#include "glm/pass.h"
#include "r/bridge.h"
#include "r/glm_data.h"

static size_t count_vectors(SEXP parameters, const clb_glm_data *data) {
  const size_t length = clb_parameter_count(data);
  if (TYPEOF(parameters) != REALSXP || XLENGTH(parameters) == 0 ||
      (size_t)Rf_nrows(parameters) != length) {
    raise_bad_input("Each parameter vector must hold %.0f numbers.", (double)length);
  }
  return (size_t)XLENGTH(parameters) / length;
}

static double *add_matrix(SEXP list, R_xlen_t at, size_t rows, size_t columns) {
  return REAL(SET_VECTOR_ELT(list, at, Rf_allocMatrix(REALSXP, (int)rows, (int)columns)));
}

static double *add_vector(SEXP list, R_xlen_t at, size_t length) {
  return REAL(SET_VECTOR_ELT(list, at, Rf_allocVector(REALSXP, (R_xlen_t)length)));
}

/* `parameters` has a vector in each column. If `with_rows`, the values per row are added for the
 * first. */
SEXP ffi_pass_gradient(SEXP data_list, SEXP parameters, SEXP with_rows, SEXP placement) {
  const clb_glm_data data = glm_data_from_r(data_list);
  const size_t count = count_vectors(parameters, &data);
  const double *at = REAL_RO(parameters);
  const char *names[] = {"value", "gradient", "eta", "d_eta", "d_y", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  double *value = add_vector(result, 0, count);
  double *gradient = add_matrix(result, 1, clb_parameter_count(&data), count);
  const bool wants_rows = Rf_asLogical(with_rows) == TRUE;
  clb_row_values rows = {0};
  if (wants_rows) {
    rows.eta = add_matrix(result, 2, data.rows, data.predictors);
    rows.d_eta = add_matrix(result, 3, data.rows, data.predictors);
    if (clb_is_continuous(data.family)) rows.d_y = add_vector(result, 4, data.rows);
  }
  clb_pass *pass = NULL;
  clb_error err;
  const clb_placement where =
      wants_rows ? placement_from_r(placement) : glm_placement_from_r(placement, &data);
  raise_on_failure(clb_pass_open(&data, count, where, &pass, &err), &err);
  clb_status status = pass->methods->gradient(pass, count, at, value, gradient, &err);
  if (status == CLB_OK && wants_rows) status = pass->methods->rows(pass, at, &rows, &err);
  pass->methods->close(pass);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return result;
}

/* `request` is list(first, count, gram): pairs of predictors, and whether to make Gram matrices. */
SEXP ffi_pass_information(SEXP data_list, SEXP parameters, SEXP request, SEXP placement) {
  const clb_glm_data data = glm_data_from_r(data_list);
  (void)count_vectors(parameters, &data);
  const double *at = REAL_RO(parameters);
  clb_information out = {field_size(request, "first"), .count = field_size(request, "count")};
  if (out.count == 0 || out.first + out.count > clb_pair_index(data.predictors, 0)) {
    raise_bad_input("There is no such pair of predictors.");
  }
  const char *names[] = {"gram", "weights", "dpars", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  const size_t order = data.dense_columns + 1;
  if (field_flag(request, "gram")) out.grams = add_matrix(result, 0, order, order * out.count);
  out.row_weights = add_vector(result, 1, data.rows * out.count);
  out.dpars = add_vector(result, 2, clb_dpar_pairs(&data));
  clb_pass *pass = NULL;
  clb_error err;
  raise_on_failure(clb_pass_open(&data, 1, placement_from_r(placement), &pass, &err), &err);
  const clb_status status = pass->methods->information(pass, at, &out, &err);
  pass->methods->close(pass);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return result;
}
