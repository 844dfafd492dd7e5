#include "model/regression/horseshoe.h"

typedef struct {
  double local;     /* 1 / (local scale times global scale)^2 */
  double slab;      /* 1 / slab^2 */
  double prior;     /* their sum: the slope's prior precision */
  double precision; /* and its approximate posterior's */
  double mean;
} conditional;

static conditional condition(const clb_shrunk_slope *slope, double log_scale, double slab) {
  const double per_variance = 1 / (slope->scale * slope->scale);
  conditional out = {.local = exp(-2 * log_scale) * per_variance, .slab = slab * per_variance};
  out.prior = out.local + out.slab;
  out.precision = out.prior + slope->data_precision;
  out.mean = slope->mean * slope->inverse_sd * slope->inverse_sd / out.precision;
  return out;
}

double clb_horseshoe_shared_density(const clb_horseshoe_prior *prior, const double *logs,
                                    double *by_global, double *by_slab) {
  const double half_df = prior->slab_df / 2;
  const clb_prior global_prior = {CLB_STUDENT_T, 0, prior->global_scale, prior->global_df};
  const clb_prior slab_prior = {CLB_INVERSE_GAMMA, 0,
                                half_df * prior->slab_scale * prior->slab_scale, half_df};
  const double global = clb_prior_log_scale_density(&global_prior, logs[0], by_global);
  return global + clb_prior_log_scale_density(&slab_prior, logs[1], by_slab);
}

void clb_horseshoe_constrain(const clb_horseshoe *horseshoe, const double *logs,
                             double residual_scale, double *parameters) {
  const size_t n = horseshoe->count;
  if (horseshoe->prior.absolute) residual_scale = 1;
  const double log_global = logs[n] + log(residual_scale), slab = exp(-logs[n + 1]);
  for (size_t j = 0; j < n; j++) {
    const clb_shrunk_slope *slope = &horseshoe->slopes[j];
    const conditional given = condition(slope, logs[j] + log_global, slab);
    const double standard = (parameters[slope->index] - slope->mean) * slope->inverse_sd;
    parameters[slope->index] = given.mean + standard / sqrt(given.precision);
  }
}

double clb_horseshoe_adjoint(const clb_horseshoe *horseshoe, const double *logs,
                             double residual_scale, const double *parameters, double *gradient,
                             double *by_log, double *by_residual_scale) {
  const size_t n = horseshoe->count;
  const clb_horseshoe_prior *prior = &horseshoe->prior;
  const clb_prior local_prior = {CLB_STUDENT_T, 0, 1, prior->df};
  if (prior->absolute) residual_scale = 1;
  const double log_global = logs[n] + log(residual_scale), slab = exp(-logs[n + 1]);
  double value = 0, by_global = 0, by_slab = 0;
  for (size_t j = 0; j < n; j++) {
    const clb_shrunk_slope *slope = &horseshoe->slopes[j];
    const conditional given = condition(slope, logs[j] + log_global, slab);
    const double beta = parameters[slope->index];
    const double by_beta = gradient[slope->index] - given.prior * beta;
    const double by_prior = (slope->data_precision / given.prior - by_beta * (beta + given.mean)) /
                                (2 * given.precision) -
                            beta * beta / 2;
    value -= (given.prior * beta * beta + log1p(slope->data_precision / given.prior)) / 2;
    gradient[slope->index] = by_beta * slope->inverse_sd / sqrt(given.precision);
    by_log[j] = -2 * given.local * by_prior;
    by_global += by_log[j];
    by_slab -= given.slab * by_prior;
    value += clb_prior_log_scale_density(&local_prior, logs[j], &by_log[j]);
  }
  if (!prior->absolute) *by_residual_scale += by_global / residual_scale;
  value += clb_horseshoe_shared_density(prior, logs + n, &by_global, &by_slab);
  by_log[n] = by_global;
  by_log[n + 1] = by_slab;
  return value;
}
