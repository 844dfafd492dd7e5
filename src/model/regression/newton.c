/* Newton's method for the population-level parameters. A residual scale is set apart, with the
 * coefficients integrated out: the joint mode is too low, and at zero if columns outnumber rows. */
#include "base/monitor.h"
#include "model/regression/laplace.h"

/* A step changes no logged parameter by more than this. */
static const double longest_log_step = 2;

double clb_glm_residual_squares(const clb_glm_laplace *laplace) {
  const clb_glm_layout *layout = laplace->layout;
  if (layout->total_weight == 0 || layout->sigma == NULL) return 0;
  const double sigma = laplace->point.parameters[layout->first_dpar];
  double by_prior = 0;
  (void)clb_prior_log_density(&laplace->surrogates[layout->sigma->number], sigma, &by_prior);
  const double by_likelihood = laplace->point.parameter_gradient[layout->first_dpar] - by_prior;
  return fmax(by_likelihood * sigma + layout->total_weight, 0) * sigma * sigma;
}

/* How many of the population-level coefficients the data determine. */
static clb_status degrees_of_freedom(const clb_glm_laplace *laplace, double *out, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  double *variances = laplace->trial.gradient;
  CLB_TRY(clb_glm_variances(laplace, variances, err));
  for (const clb_scalar *scalar = layout->scalars; scalar < layout->dpars; scalar++) {
    if (scalar->transform == CLB_FIXED) continue;
    *out += fmax(1 - clb_glm_prior_hessian(laplace, scalar) * variances[scalar->position], 0);
  }
  return CLB_OK;
}

static bool sigma_rises(const clb_prior *prior, double squares, double rows, double log_sigma) {
  double derivative = squares * exp(-2 * log_sigma) - rows;
  (void)clb_prior_log_scale_density(prior, log_sigma, &derivative);
  return derivative > 0;
}

/* Bisects for the nearest mode of log sigma. The residual sum comes from a derivative that cancels
 * when sigma is far too large, so one update goes down by a factor of e^12 at most. */
static clb_status update_sigma(clb_glm_laplace *laplace, double *change, clb_error *err) {
  const clb_prior *prior = &laplace->surrogates[laplace->layout->sigma->number];
  double used = 0;
  CLB_TRY(degrees_of_freedom(laplace, &used, err));
  const double rows = fmax(laplace->layout->total_weight - used, 0);
  const double squares = clb_glm_residual_squares(laplace), step = 0.25;
  double *log_sigma = &laplace->point.x[laplace->layout->sigma->position];
  double low = *log_sigma;
  while (low > *log_sigma - 12 && !sigma_rises(prior, squares, rows, low)) low -= step;
  while (low < *log_sigma + 30 && sigma_rises(prior, squares, rows, low + step)) low += step;
  double high = low + step;
  while (high - low > 1e-9) {
    const double middle = (low + high) / 2;
    *(sigma_rises(prior, squares, rows, middle) ? &low : &high) = middle;
  }
  *change = fabs(low - *log_sigma) * sqrt(2 * rows + 1);
  *log_sigma = low;
  CLB_TRY(clb_glm_log_posterior(laplace, &laplace->point, err));
  return clb_glm_check_residuals(laplace, err);
}

/* Returns the gain that the quadratic model promises, doubled. Sigma's own gradient is left out,
 * but it may follow other parameters: `ignored` gets what that gradient adds along the step. */
static double newton_step(const clb_glm_laplace *laplace, double *ignored) {
  const size_t d = laplace->layout->population;
  const size_t sigma = laplace->layout->sigma == NULL ? d : laplace->layout->sigma->position;
  double *direction = laplace->direction;
  clb_copy(d, laplace->point.gradient, direction);
  if (sigma < d) direction[sigma] = 0;
  clb_upper_transposed_solve(d, laplace->precision_cholesky, direction);
  const double decrement = clb_dot(d, direction, direction);
  clb_upper_solve(d, laplace->precision_cholesky, direction);
  *ignored = sigma < d ? laplace->point.gradient[sigma] * direction[sigma] : 0;
  return decrement;
}

static double longest_fraction(const clb_glm_laplace *laplace) {
  double longest = longest_log_step;
  for (size_t i = 0; i < laplace->layout->scalar_count; i++) {
    const clb_scalar *own = &laplace->layout->scalars[i];
    if (own->transform == CLB_IDENTITY || own->position >= laplace->layout->population) continue;
    if (own->transform == CLB_ORDERED && laplace->point.x[own->position] > 0) continue;
    longest = fmax(longest, fabs(laplace->direction[own->position]));
  }
  return longest_log_step / longest;
}

static clb_status search_line(clb_glm_laplace *laplace, double decrement, double ignored,
                              bool *moved, clb_error *err) {
  const double longest = longest_fraction(laplace), before = laplace->point.value;
  /* Under heavy tails a full step can go twice too far, and gain next to nothing. */
  const double share = (laplace->layout->family->traits & CLB_HEAVY_TAILS) != 0 ? 0.3 : 1e-4;
  for (int halvings = 0; halvings < 50 && !*moved; halvings++) {
    const double fraction = ldexp(longest, -halvings);
    if (halvings > 0 && fraction * decrement < 1e-9) break;
    clb_glm_reset_trial(laplace);
    clb_add_scaled(laplace->layout->population, fraction, laplace->direction, laplace->trial.x);
    CLB_TRY(clb_glm_log_posterior(laplace, &laplace->trial, err));
    const double wanted = fraction * (share * decrement + ignored), rounding = 1e-14 * fabs(before);
    *moved = laplace->trial.value >= before + wanted - rounding;
  }
  if (*moved) clb_glm_accept_trial(laplace);
  return CLB_OK;
}

clb_status clb_glm_newton(clb_glm_laplace *laplace, size_t limit, clb_error *err) {
  /* Only the test for separation needs the mode precisely. */
  const double tolerance = clb_glm_flat_count(laplace->layout) > 0 ? 1e-8 : 1e-3;
  double sigma_change = laplace->layout->sigma == NULL ? 0 : INFINITY, ignored = 0;
  for (size_t step = 0;; step++) {
    CLB_TRY(clb_glm_set_hessian(laplace, NULL, err));
    const double decrement = newton_step(laplace, &ignored);
    bool moved = false;
    if (step == limit) return CLB_OK;
    if (decrement >= tolerance) CLB_TRY(search_line(laplace, decrement, ignored, &moved, err));
    if (!moved && sigma_change < 0.05) return CLB_OK;
    if (laplace->layout->sigma != NULL) CLB_TRY(update_sigma(laplace, &sigma_change, err));
    CLB_TRY(clb_progress("Finding the mode", step, step + 2, err));
  }
}
