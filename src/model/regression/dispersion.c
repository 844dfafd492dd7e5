/* Coefficients spread with sigma, or another dispersion, where the data determine them, and not
 * where the prior does. That is a funnel when rows are few. In the basis that makes both Hessians
 * diagonal, each coefficient can be standardised for every sigma: exactly, in a linear model. */
#include <math.h>

#include "linalg/small.h"
#include "model/regression/model.h"

struct clb_dispersion_scaling {
  size_t size;         /* coefficients; log sigma follows them */
  double *basis;       /* size x size */
  double *prior_share; /* of each direction's Hessian at the expansion point */
  double *data_force, *prior_force;
  double sigma_scale;
  /* A row's variance has this share in proportion to this power of the dispersion. */
  double variance_share, power;
};

/* The likelihood's weight relative to the expansion point, after a shift of the log dispersion. */
static double weight_at(const clb_dispersion_scaling *scaling, double shift) {
  return 1 / (1 - scaling->variance_share + scaling->variance_share * exp(scaling->power * shift));
}

typedef struct {
  double precision, mean;
} direction;

/* `weight` is the likelihood's, relative to the expansion point. */
static direction direction_at(const clb_dispersion_scaling *scaling, size_t j, double weight) {
  const double precision = weight * (1 - scaling->prior_share[j]) + scaling->prior_share[j];
  return (direction){precision,
                     (weight * scaling->data_force[j] + scaling->prior_force[j]) / precision};
}

void clb_scaling_constrain(const clb_glm *model, const double *theta, double *x) {
  const clb_dispersion_scaling *scaling = model->scaling;
  const size_t n = scaling->size;
  const double shift = scaling->sigma_scale * theta[n], weight = weight_at(scaling, shift);
  clb_copy(n + 1, model->expansion_point.x, x);
  x[n] += shift;
  for (size_t j = 0; j < n; j++) {
    const direction given = direction_at(scaling, j, weight);
    clb_add_scaled(n, given.mean + theta[j] / sqrt(given.precision), scaling->basis + j * n, x);
  }
}

void clb_scaling_adjoint(const clb_glm *model, const double *theta, clb_glm_point *point) {
  const clb_dispersion_scaling *scaling = model->scaling;
  const size_t n = scaling->size;
  const double weight = weight_at(scaling, scaling->sigma_scale * theta[n]);
  double *by_coefficient = point->parameter_gradient, by_weight = 0; /* no longer needed by index */
  clb_copy(n, point->gradient, by_coefficient);
  for (size_t j = 0; j < n; j++) {
    const direction given = direction_at(scaling, j, weight);
    const double derivative = clb_dot(n, scaling->basis + j * n, by_coefficient);
    const double sd = 1 / sqrt(given.precision), data_share = 1 - scaling->prior_share[j];
    point->value += log(sd);
    point->gradient[j] = derivative * sd;
    by_weight +=
        (derivative * (scaling->data_force[j] - data_share * (given.mean + theta[j] * sd / 2)) -
         data_share / 2) /
        given.precision;
  }
  const double weight_derivative =
      -scaling->power * weight * (1 - weight * (1 - scaling->variance_share));
  point->gradient[n] = scaling->sigma_scale * (point->gradient[n] + weight_derivative * by_weight);
}

/* `work` holds two matrices. */
static clb_status find_basis(const clb_glm *model, clb_dispersion_scaling *scaling, double *work,
                             clb_error *err) {
  const size_t n = scaling->size;
  double *inverse = work, *shares = work + n * n;
  for (size_t j = 0; j < n; j++)
    clb_copy(n, model->precision_cholesky + j * (n + 1), inverse + j * n);
  (void)clb_upper_invert(n, inverse);
  clb_copy(n * n, inverse, scaling->basis);
  for (size_t i = 0; i < model->width; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (scalar->transform == CLB_FIXED) continue;
    const double sd_ratio = sqrt(clb_glm_prior_hessian(model, scalar));
    for (size_t j = 0; j < n; j++) scaling->basis[scalar->position + j * n] *= sd_ratio;
  }
  clb_product(true, false, n, n, n, scaling->basis, scaling->basis, shares);
  if (clb_dot(n * n, shares, shares) < 1e-3) { /* the priors are too weak to pick a basis */
    for (size_t j = 0; j < n; j++) scaling->prior_share[j] = shares[j + j * n];
    clb_copy(n * n, inverse, scaling->basis);
    return CLB_OK;
  }
  CLB_TRY(clb_eigen(n, shares, scaling->prior_share, err));
  for (size_t j = 0; j < n; j++)
    scaling->prior_share[j] = fmax(0, fmin(scaling->prior_share[j], 1));
  clb_product(false, false, n, n, n, inverse, shares, scaling->basis);
  return CLB_OK;
}

/* Raising the likelihood's weight tells its gradient from the priors'. */
static clb_status find_forces(clb_glm *model, clb_dispersion_scaling *scaling, clb_error *err) {
  const size_t n = scaling->size;
  clb_copy(model->dimension, model->expansion_point.x, model->trial.x);
  const double shift = -log(2) / scaling->power, gain = weight_at(scaling, shift) - 1;
  model->trial.x[n] += shift;
  CLB_TRY(clb_glm_log_density(model, &model->trial, err));
  double rows_left = model->total_weight;
  for (size_t j = 0; j < n; j++) {
    const double total = clb_dot(n, scaling->basis + j * n, model->expansion_point.gradient);
    scaling->data_force[j] =
        (clb_dot(n, scaling->basis + j * n, model->trial.gradient) - total) / gain;
    scaling->prior_force[j] = total - scaling->data_force[j];
    rows_left -= 1 - scaling->prior_share[j];
  }
  scaling->sigma_scale = model->gaussian ? 1 / sqrt(1 + 2 * fmax(rows_left, 0))
                                         : 1 / model->precision_cholesky[n * (n + 2)];
  return CLB_OK;
}

/* A count keeps its Poisson variance whatever the dispersion. */
static double variance_share(const clb_glm *model) {
  const clb_glm_data *data = model->data;
  if (data->family->support != CLB_SUPPORT_COUNT) return 1;
  const double dispersion = model->expansion_point.parameters[model->first_dpar];
  double share = 0;
  for (size_t i = 0; i < data->rows; i++) {
    share += (data->weights == NULL ? 1 : data->weights[i]) / (1 + dispersion / (data->y[i] + 0.5));
  }
  return fmax(share / model->total_weight, 1e-3);
}

bool clb_scaling_applies(const clb_glm *model) {
  const bool rows_are_few = model->total_weight < (double)model->population + 20;
  return clb_glm_has_dispersion(model) && model->effects == NULL && !clb_glm_has_horseshoe(model) &&
         (model->information_sigma > 0 || rows_are_few);
}

clb_status clb_scaling_create(clb_glm *model, double *log_jacobian, clb_error *err) {
  const size_t n = model->population - 1;
  clb_arena *arena = &model->arena;
  clb_dispersion_scaling *scaling = CLB_TAKE(arena, clb_dispersion_scaling, 1);
  if (scaling == NULL) return clb_no_memory(err, "the model");
  *scaling = (clb_dispersion_scaling){.size = n,
                                      .variance_share = variance_share(model),
                                      .power = model->gaussian ? 2 : -1,
                                      .basis = CLB_TAKE(arena, double, (n * n)),
                                      .prior_share = CLB_TAKE(arena, double, n),
                                      .data_force = CLB_TAKE(arena, double, n),
                                      .prior_force = CLB_TAKE(arena, double, n)};
  double *work = arena->failed ? NULL : clb_allocate(2 * n * n, sizeof(double));
  if (work == NULL) return clb_no_memory(err, "the model");
  const clb_status status = find_basis(model, scaling, work, err);
  clb_free(work);
  CLB_TRY(status);
  model->scaling = scaling;
  CLB_TRY(find_forces(model, scaling, err));
  *log_jacobian += log(scaling->sigma_scale * model->precision_cholesky[n * (n + 2)]);
  return CLB_OK;
}
