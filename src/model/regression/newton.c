/* Newton's method for the population block. A Gaussian model's sigma is set apart, with the
 * coefficients integrated out: the joint mode is too low, and is at zero when there are more
 * columns than rows.
 */
#include <math.h>

#include "base/monitor.h"
#include "linalg/small.h"
#include "model/regression/model.h"

/* A step changes no logged parameter by more than this. */
static const double longest_log_step = 2;

double clb_glm_residual_squares(const clb_glm *model) {
  if (model->total_weight == 0) return 0;
  const clb_glm_data *data = model->data;
  const double sigma = model->expansion_point.parameters[model->first_dpar];
  double by_prior = 0;
  if (model->sigma != NULL) {
    (void)clb_prior_log_density(clb_glm_prior(model, data->predictors, 0), sigma, &by_prior);
  }
  const double by_likelihood =
      model->expansion_point.parameter_gradient[model->first_dpar] - by_prior;
  return fmax(by_likelihood * sigma + model->total_weight, 0) * sigma * sigma;
}

/* How many of the population-level coefficients the data determine. */
static clb_status degrees_of_freedom(const clb_glm *model, double *out, clb_error *err) {
  double *variances = model->trial.gradient;
  CLB_TRY(clb_glm_variances(model, variances, err));
  *out = 0;
  for (size_t i = 0; i < model->width; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (scalar->transform == CLB_FIXED) continue;
    *out += fmax(1 - clb_glm_prior_hessian(model, scalar) * variances[scalar->position], 0);
  }
  return CLB_OK;
}

static bool sigma_rises(const clb_glm *model, double squares, double rows, double log_sigma) {
  double derivative = squares * exp(-2 * log_sigma) - rows;
  (void)clb_prior_log_scale_density(model->sigma->prior, log_sigma, &derivative);
  return derivative > 0;
}

/* Bisects for the nearest mode of log sigma. The residual sum comes from a derivative that cancels
 * when sigma is far too large, so one update goes down by a factor of e^12 at most. */
static clb_status update_sigma(clb_glm *model, double *change, clb_error *err) {
  double used = 0;
  CLB_TRY(degrees_of_freedom(model, &used, err));
  const double rows = fmax(model->total_weight - used, 0),
               squares = clb_glm_residual_squares(model);
  double *log_sigma = &model->expansion_point.x[model->sigma->position];
  const double step = 0.25;
  double low = *log_sigma;
  while (low > *log_sigma - 12 && !sigma_rises(model, squares, rows, low)) low -= step;
  while (low < *log_sigma + 30 && sigma_rises(model, squares, rows, low + step)) low += step;
  double high = low + step;
  while (high - low > 1e-9) {
    const double middle = (low + high) / 2;
    *(sigma_rises(model, squares, rows, middle) ? &low : &high) = middle;
  }
  *change = fabs(low - *log_sigma) * sqrt(2 * rows + 1);
  *log_sigma = low;
  CLB_TRY(clb_glm_log_density(model, &model->expansion_point, err));
  return clb_glm_check_residuals(model, err);
}

/* Returns the gain that the quadratic model promises, doubled. */
static double newton_step(const clb_glm *model, double *direction) {
  const size_t d = model->population;
  clb_copy(d, model->expansion_point.gradient, direction);
  if (model->sigma != NULL && model->sigma->position < d) direction[model->sigma->position] = 0;
  clb_upper_transposed_solve(d, model->precision_cholesky, direction);
  const double decrement = clb_dot(d, direction, direction);
  clb_upper_solve(d, model->precision_cholesky, direction);
  return decrement;
}

static double longest_fraction(const clb_glm *model, const double *direction) {
  double longest = longest_log_step;
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (scalar->transform == CLB_IDENTITY || scalar->transform == CLB_FIXED) continue;
    if (scalar->position >= model->population) continue;
    if (scalar->transform == CLB_ORDERED && model->expansion_point.x[scalar->position] > 0)
      continue;
    longest = fmax(longest, fabs(direction[scalar->position]));
  }
  return longest_log_step / longest;
}

static clb_status search_line(clb_glm *model, const double *direction, double decrement,
                              bool *moved, clb_error *err) {
  const double longest = longest_fraction(model, direction);
  const double rounding = 1e-14 * fabs(model->expansion_point.value);
  *moved = false;
  for (int halvings = 0; halvings < 50 && !*moved; halvings++) {
    const double fraction = ldexp(longest, -halvings);
    if (halvings > 0 && fraction * decrement < 1e-9) break;
    clb_copy(model->dimension, model->expansion_point.x, model->trial.x);
    clb_copy(model->first_dpar, model->expansion_point.parameters, model->trial.parameters);
    clb_add_scaled(model->population, fraction, direction, model->trial.x);
    CLB_TRY(clb_glm_log_density(model, &model->trial, err));
    *moved =
        model->trial.value >= model->expansion_point.value + 1e-4 * fraction * decrement - rounding;
  }
  if (*moved) clb_glm_accept_trial(model);
  return CLB_OK;
}

clb_status clb_glm_newton(clb_glm *model, size_t limit, double *direction, clb_error *err) {
  /* Only the test for separation needs the mode precisely. */
  const double tolerance = clb_glm_has_flat_coefficients(model) ? 1e-8 : 1e-3;
  double sigma_change = model->sigma == NULL ? 0 : INFINITY;
  for (size_t step = 0;; step++) {
    CLB_TRY(clb_glm_set_hessian(model, NULL, err));
    const double decrement = newton_step(model, direction);
    bool moved = false;
    if (decrement >= tolerance && step < limit) {
      CLB_TRY(search_line(model, direction, decrement, &moved, err));
    }
    if (step == limit || (!moved && sigma_change < 0.05)) return CLB_OK;
    if (model->sigma != NULL) CLB_TRY(update_sigma(model, &sigma_change, err));
    CLB_TRY(clb_progress("Finding the mode", step, step + 2, err));
  }
}
