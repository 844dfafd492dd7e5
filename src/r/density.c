/* One pass over a regression's data, for glm_log_density(). */
#include "glm/family.h"
#include "glm/pass.h"
#include "r/bridge.h"
#include "r/glm_data.h"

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
