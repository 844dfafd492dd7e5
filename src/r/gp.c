/* Gaussian processes: fits and predictions. */
#include "r/gp.h"
#include "base/monitor.h"
#include "linalg/small.h"
#include "model/gp/posterior.h"
#include "model/gp/predict.h"
#include "r/fit_result.h"

clb_covariance_kind covariance_kind_from_r(SEXP list) {
  static const char *const names[] = {
      [CLB_EXP_QUAD] = "exp_quad", [CLB_MATERN32] = "matern32", [CLB_MATERN52] = "matern52"};
  return (clb_covariance_kind)position_of(field_string(list, "kernel"), names, 3);
}

static int64_t field_columns(SEXP list, const char *name) {
  return Rf_ncols(list_field(list, name));
}
static int64_t field_rows(SEXP list, const char *name) { return Rf_nrows(list_field(list, name)); }

static const double *field_matrix(SEXP list, const char *name, int64_t rows, int64_t columns) {
  return field_reals(list, name, (size_t)(rows * columns));
}

clb_gp_data gp_data_from_r(SEXP data) {
  const int64_t size = field_rows(data, "points"), inputs = field_columns(data, "points");
  const int64_t sides = field_columns(data, "sides");
  return (clb_gp_data){.kind = covariance_kind_from_r(data),
                       .size = size,
                       .inputs = inputs,
                       .lengthscales = field_flag(data, "ard") ? inputs : 1,
                       .sides = sides,
                       .points = field_matrix(data, "points", size, inputs),
                       .side_values = field_matrix(data, "sides", size, sides)};
}

static clb_gp_model model_from_r(SEXP data, SEXP settings) {
  clb_gp_model model = {.data = gp_data_from_r(data),
                        .start_count = (size_t)field_columns(settings, "starts")};
  const int64_t width = clb_gp_hyperparameters(&model.data), sides = model.data.sides;
  model.mean_prior = field_matrix(settings, "mean_prior", sides, sides);
  model.priors = priors_from_r(list_field(settings, "priors"), (size_t)width);
  model.starts = field_matrix(settings, "starts", width, (int64_t)model.start_count);
  return model;
}

static clb_status fit(clb_gp_posterior *posterior, clb_placement placement,
                      const clb_control *control, clb_result *result, clb_error *err) {
  const double start = clb_now();
  CLB_TRY(clb_gp_posterior_open(posterior, control->chains, placement, err));
  const double opened = clb_now();
  clb_target targets[CLB_MOST_MODES];
  CLB_TRY(clb_gp_prepare(posterior, control->draws, targets, &result->passes[CLB_SETUP], err));
  result->seconds[CLB_UPLOAD] = opened - start;
  result->seconds[CLB_SETUP] = clb_now() - opened;
  return clb_sample(targets, control, result, err);
}

SEXP ffi_fit_gp(SEXP data, SEXP settings, SEXP control, SEXP placement) {
  clb_gp_posterior posterior = {.model = model_from_r(data, settings)};
  const clb_placement where = placement_from_r(placement);
  const clb_control options = control_from_r(control, where.threads);
  clb_result result;
  SEXP list = PROTECT(fit_result_create(&options, clb_gp_variables(&posterior.model), &result));
  clb_error err;
  const clb_status status = fit(&posterior, where, &options, &result, &err);
  clb_gp_close(&posterior.density.gp);
  raise_on_failure(status, &err);
  fit_result_finish(list, &result);
  UNPROTECT(1);
  return list;
}

/* The settings' `draws`, a column for each, with their coefficients filled in. */
SEXP ffi_gp_coefficients(SEXP data, SEXP settings, SEXP control, SEXP placement) {
  clb_gp_posterior posterior = {.model = model_from_r(data, settings)};
  const size_t width = clb_gp_variables(&posterior.model).unthinned;
  const size_t count = (size_t)field_columns(settings, "draws");
  const uint64_t seed = control_from_r(control, 1).seed;
  SEXP draws = PROTECT(Rf_allocMatrix(REALSXP, (int)width, (int)count));
  clb_copy(width * count, field_reals(settings, "draws", width * count), REAL(draws));
  clb_error err;
  clb_status status = clb_gp_posterior_open(&posterior, 1, placement_from_r(placement), &err);
  for (size_t i = 0; i < count && status == CLB_OK; i++) {
    status = clb_gp_complete(&posterior, seed, 0, REAL(draws) + i * width, &err);
  }
  clb_gp_close(&posterior.density.gp);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return draws;
}

/* Gives the request's `first` and `second`. */
SEXP ffi_gp_predict(SEXP data, SEXP asked, SEXP placement) {
  static const char *const tasks[] = {[CLB_GP_MARGINAL] = "marginal",
                                      [CLB_GP_JOINT] = "joint",
                                      [CLB_GP_LEAVE_ONE_OUT] = "leave_one_out"};
  const clb_gp_data gp = gp_data_from_r(data);
  clb_gp_request request = {.task = (clb_gp_task)position_of(field_string(asked, "task"), tasks, 3),
                            .draws = field_columns(asked, "weights"),
                            .new_size = field_rows(asked, "points")};
  request.new_points = field_matrix(asked, "points", request.new_size, gp.inputs);
  request.hyperparameters =
      field_matrix(asked, "hyperparameters", clb_gp_hyperparameters(&gp), request.draws);
  request.weights = field_matrix(asked, "weights", gp.sides, request.draws);
  const bool joint = request.task == CLB_GP_JOINT;
  const int64_t points = request.task == CLB_GP_LEAVE_ONE_OUT ? gp.size : request.new_size;
  const size_t rows = (size_t)points, draws = (size_t)request.draws;
  SEXP result = PROTECT(Rf_allocVector(VECSXP, 2));
  request.first = add_matrix(result, 0, rows, draws);
  request.second = add_matrix(result, 1, rows, joint ? 0 : draws);
  if (joint) clb_copy(rows * draws, field_reals(asked, "noise", rows * draws), request.first);
  clb_error err;
  raise_on_failure(clb_gp_predict(&gp, placement_from_r(placement), &request, &err), &err);
  UNPROTECT(1);
  return result;
}
