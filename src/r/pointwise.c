#include <math.h>
#include <string.h>

#include "glm/pointwise/job.h"
#include "posterior/cpu/reduce.h"
#include "r/bridge.h"
#include "r/glm_data.h"

static const struct {
  const char *what, *reduction;
  clb_quantity quantity;
  clb_series_reduction how;
} tasks[] = {{"linpred", "none", CLB_LINEAR, CLB_KEEP_ALL},
             {"epred", "none", CLB_EXPECTED, CLB_KEEP_ALL},
             {"predict", "none", CLB_PREDICTED, CLB_KEEP_ALL},
             {"log_lik", "none", CLB_LOG_LIK, CLB_KEEP_ALL},
             {"linpred", "summary", CLB_LINEAR, CLB_SUMMARISE},
             {"epred", "summary", CLB_EXPECTED, CLB_SUMMARISE},
             {"predict", "summary", CLB_PREDICTED, CLB_SUMMARISE},
             {"log_lik", "summary", CLB_LOG_LIK, CLB_SUMMARISE},
             {"log_lik", "loo", CLB_LOG_LIK, CLB_LOO},
             {"epred", "loo", CLB_LOG_LIK_EXPECTED, CLB_LOO},
             {"log_lik", "waic", CLB_LOG_LIK, CLB_WAIC},
             {"epred", "variances", CLB_MEAN_VARIANCE, CLB_OVER_ROWS}};

static void read_task(SEXP request, clb_pointwise_job *job) {
  const double seed = field_real(request, "seed");
  if (!(fabs(seed) <= 0x1p53)) raise_bad_input("`seed` must be a whole number up to 2^53.");
  job->seed = (uint64_t)(int64_t)seed;
  const char *what = field_string(request, "what"), *reduction = field_string(request, "reduction");
  for (size_t k = 0; k < sizeof tasks / sizeof tasks[0]; k++) {
    if (strcmp(tasks[k].what, what) != 0 || strcmp(tasks[k].reduction, reduction) != 0) continue;
    job->quantity = tasks[k].quantity;
    job->series.reduction = tasks[k].how;
    return;
  }
  raise_bad_input("There is no reduction \"%s\" of \"%s\".", reduction, what);
}

static void read_settings(SEXP request, clb_series_job *job) {
  job->quantiles = (size_t)Rf_xlength(list_field(request, "probs"));
  job->probabilities = field_reals(request, "probs", job->quantiles);
  for (size_t q = 0; q < job->quantiles; q++) {
    const double lowest = q == 0 ? 0 : job->probabilities[q - 1];
    if (!(job->probabilities[q] >= lowest && job->probabilities[q] <= 1)) {
      raise_bad_input("Probabilities must be between 0 and 1.");
    }
  }
  job->efficiency_count = (size_t)Rf_xlength(list_field(request, "r_eff"));
  job->efficiencies = field_reals(request, "r_eff", job->efficiency_count);
  bool valid = job->efficiency_count == 1 || job->efficiency_count == job->rows;
  for (size_t i = 0; i < job->efficiency_count; i++) {
    valid &= job->efficiencies[i] > 0 && job->efficiencies[i] < HUGE_VAL;
  }
  if (!valid) raise_bad_input("`r_eff` must be one positive number, or one for each row.");
}

/* Classes keep a dimension of their own, even if there is only one predictor. */
static bool is_by_class(const clb_pointwise_job *job) {
  if (job->quantity == CLB_LINEAR) return job->data->family->support == CLB_SUPPORT_CLASSES;
  return job->quantity == CLB_EXPECTED && job->data->classes > 0;
}

static SEXP allocate_result(const clb_series_job *job, bool by_class) {
  const int rows = (int)job->rows, draws = (int)job->draw_count;
  const int components = (int)job->components, statistics = (int)clb_statistic_count(job);
  if (job->reduction == CLB_OVER_ROWS) return Rf_allocMatrix(REALSXP, draws, 2);
  if (job->reduction == CLB_KEEP_ALL) {
    return by_class ? Rf_alloc3DArray(REALSXP, draws, rows, components)
                    : Rf_allocMatrix(REALSXP, draws, rows);
  }
  return by_class ? Rf_alloc3DArray(REALSXP, rows, components, statistics)
                  : Rf_allocMatrix(REALSXP, rows, statistics);
}

/* `request` is list(what, reduction, seed, probs, r_eff). */
SEXP ffi_pointwise(SEXP data_list, SEXP draws, SEXP request, SEXP placement) {
  const clb_glm_data data = glm_design_from_r(data_list);
  if (TYPEOF(draws) != REALSXP || !Rf_isMatrix(draws) || Rf_nrows(draws) == 0 ||
      (size_t)Rf_ncols(draws) != clb_parameter_count(&data)) {
    raise_bad_input("The draws must be a matrix of at least one row and %.0f columns.",
                    (double)clb_parameter_count(&data));
  }
  clb_pointwise_job job = {
      .data = &data, .draws = REAL_RO(draws), .draw_count = (size_t)Rf_nrows(draws)};
  job.precisions = field_reals_or_null(data_list, "row_precisions", data.rows);
  job.series.shares = field_reals_or_null(data_list, "row_shares", data.rows);
  read_task(request, &job);
  clb_pointwise_shape(&job);
  read_settings(request, &job.series);
  SEXP result = PROTECT(allocate_result(&job.series, is_by_class(&job)));
  job.series.out = REAL(result);
  clb_error err;
  raise_on_failure(clb_pointwise_run(job, placement_from_r(placement), &err), &err);
  UNPROTECT(1);
  return result;
}

/* `values` is draws x rows of log likelihoods, with a second layer if "loo" is to average that.
 * `request` is list(reduction, probs, r_eff), for "loo" or "waic". */
SEXP ffi_reduce_array(SEXP values, SEXP request, SEXP placement) {
  const bool is_loo = strcmp(field_string(request, "reduction"), "loo") == 0;
  if (TYPEOF(values) != REALSXP || Rf_length(Rf_getAttrib(values, R_DimSymbol)) < 2 ||
      XLENGTH(values) == 0) {
    raise_bad_input("The log likelihoods must be a matrix of at least one draw and one row.");
  }
  clb_series_job job = {.reduction = is_loo ? CLB_LOO : CLB_WAIC,
                        .rows = (size_t)Rf_ncols(values),
                        .draw_count = (size_t)Rf_nrows(values)};
  job.components = is_loo && (size_t)XLENGTH(values) > job.rows * job.draw_count ? 2 : 1;
  read_settings(request, &job);
  SEXP result = PROTECT(allocate_result(&job, false));
  job.out = REAL(result);
  const size_t threads = placement_from_r(placement).threads;
  clb_error err;
  raise_on_failure(clb_reduce_array(job, REAL_RO(values), threads, &err), &err);
  UNPROTECT(1);
  return result;
}
