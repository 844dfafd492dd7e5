#include "model/regression/horseshoe.h"

#include <math.h>

#include "model/prior.h"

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
  out.mean = slope->mean * slope->root_precision * slope->root_precision / out.precision;
  return out;
}

double clb_horseshoe_shared_density(const clb_horseshoe_prior *prior, const double *coordinates,
                                    double *by_global, double *by_slab) {
  const double half_df = prior->slab_df / 2;
  const clb_prior global_prior = {CLB_STUDENT_T, 0, prior->global_scale, prior->global_df};
  const clb_prior slab_prior = {CLB_INVERSE_GAMMA, 0,
                                half_df * prior->slab_scale * prior->slab_scale, half_df};
  const double global = clb_prior_log_scale_density(&global_prior, coordinates[0], by_global);
  return global + clb_prior_log_scale_density(&slab_prior, coordinates[1], by_slab);
}

void clb_horseshoe_forward(const clb_horseshoe *horseshoe, const double *coordinates, double unit,
                           double *parameters) {
  const size_t n = horseshoe->count;
  if (horseshoe->prior.absolute) unit = 1;
  const double log_global = coordinates[n] + log(unit), slab = exp(-coordinates[n + 1]);
  for (size_t j = 0; j < n; j++) {
    const clb_shrunk_slope *slope = &horseshoe->slopes[j];
    const conditional given = condition(slope, coordinates[j] + log_global, slab);
    const double standard = (parameters[slope->slot] - slope->mean) * slope->root_precision;
    parameters[slope->slot] = given.mean + standard / sqrt(given.precision);
  }
}

double clb_horseshoe_pull_back(const clb_horseshoe *horseshoe, const double *coordinates,
                               double unit, const double *parameters, double *gradient,
                               double *coordinate_gradient, double *unit_gradient) {
  const size_t n = horseshoe->count;
  const clb_horseshoe_prior *prior = &horseshoe->prior;
  const clb_prior local_prior = {CLB_STUDENT_T, 0, 1, prior->df};
  if (prior->absolute) unit = 1;
  const double log_global = coordinates[n] + log(unit), slab = exp(-coordinates[n + 1]);
  double value = 0, by_global = 0, by_slab = 0;
  for (size_t j = 0; j < n; j++) {
    const clb_shrunk_slope *slope = &horseshoe->slopes[j];
    const conditional given = condition(slope, coordinates[j] + log_global, slab);
    const double beta = parameters[slope->slot];
    const double by_beta = gradient[slope->slot] - given.prior * beta;
    const double by_prior = (slope->data_precision / given.prior - by_beta * (beta + given.mean)) /
                                (2 * given.precision) -
                            beta * beta / 2;
    value -= (given.prior * beta * beta + log1p(slope->data_precision / given.prior)) / 2;
    gradient[slope->slot] = by_beta * slope->root_precision / sqrt(given.precision);
    coordinate_gradient[j] = -2 * given.local * by_prior;
    by_global += coordinate_gradient[j];
    by_slab -= given.slab * by_prior;
    value += clb_prior_log_scale_density(&local_prior, coordinates[j], &coordinate_gradient[j]);
  }
  if (!prior->absolute) *unit_gradient += by_global / unit;
  value += clb_horseshoe_shared_density(prior, coordinates + n, &by_global, &by_slab);
  coordinate_gradient[n] = by_global;
  coordinate_gradient[n + 1] = by_slab;
  return value;
}
