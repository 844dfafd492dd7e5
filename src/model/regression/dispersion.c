/* Coefficients spread with sigma, or another dispersion, where the data determine them, and not
 * where the prior does. That is a funnel when rows are few. In the basis that makes both Hessians
 * diagonal, each coefficient can be standardised for every sigma: exactly, in a linear model. */
#include "model/regression/reparameterisation.h"

struct clb_dispersion_scaling {
  size_t size;         /* coefficients; the log dispersion follows them, and then any others */
  double *basis;       /* size x size */
  double *prior_share; /* of each direction's precision at the expansion point */
  double *data_force, *prior_force;
  double *sds; /* of those after the coefficients */
  /* A row's variance has this share in proportion to this power of the dispersion. */
  double variance_share, power;
};

/* The likelihood's weight relative to the expansion point, after a shift of the log dispersion. */
static double weight_at(const clb_dispersion_scaling *own, double shift) {
  return 1 / (1 - own->variance_share + own->variance_share * exp(own->power * shift));
}

typedef struct {
  double precision, mean;
} direction;

static direction direction_at(const clb_dispersion_scaling *own, size_t j, double weight) {
  const double precision = weight * (1 - own->prior_share[j]) + own->prior_share[j];
  return (direction){precision, (weight * own->data_force[j] + own->prior_force[j]) / precision};
}

void clb_scaling_constrain(const clb_reparameterisation *self, const double *theta, double *x) {
  const clb_dispersion_scaling *own = self->scaling;
  const size_t n = own->size, d = self->layout->population;
  const double weight = weight_at(own, own->sds[0] * theta[n]);
  clb_copy(d, self->laplace->point.x, x);
  for (size_t j = n; j < d; j++) x[j] += own->sds[j - n] * theta[j];
  for (size_t j = 0; j < n; j++) {
    const direction given = direction_at(own, j, weight);
    clb_add_scaled(n, given.mean + theta[j] / sqrt(given.precision), own->basis + j * n, x);
  }
}

void clb_scaling_adjoint(const clb_reparameterisation *self, const double *theta,
                         clb_glm_point *point) {
  const clb_dispersion_scaling *own = self->scaling;
  const size_t n = own->size;
  const double weight = weight_at(own, own->sds[0] * theta[n]);
  double *by_coefficient = point->parameter_gradient, by_weight = 0; /* its values are spent */
  clb_copy(n, point->gradient, by_coefficient);
  for (size_t j = 0; j < n; j++) {
    const direction given = direction_at(own, j, weight);
    const double derivative = clb_dot(n, own->basis + j * n, by_coefficient);
    const double sd = 1 / sqrt(given.precision), data_share = 1 - own->prior_share[j];
    const double force = own->data_force[j] - data_share * (given.mean + theta[j] * sd / 2);
    point->value += log(sd);
    point->gradient[j] = derivative * sd;
    by_weight += (derivative * force - data_share / 2) / given.precision;
  }
  point->gradient[n] -= own->power * weight * (1 - weight * (1 - own->variance_share)) * by_weight;
  for (size_t j = n; j < self->layout->population; j++) point->gradient[j] *= own->sds[j - n];
}

/* `work` holds two matrices. */
static clb_status find_basis(const clb_glm_laplace *laplace, clb_dispersion_scaling *own,
                             double *work, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const size_t n = own->size, d = layout->population;
  double *inverse = work, *shares = work + n * n;
  for (size_t j = 0; j < n; j++) clb_copy(n, laplace->precision_cholesky + j * d, inverse + j * n);
  (void)clb_upper_invert(n, inverse);
  clb_copy(n * n, inverse, own->basis);
  for (const clb_scalar *scalar = layout->scalars; scalar < layout->dpars; scalar++) {
    if (scalar->transform == CLB_FIXED) continue;
    const double inverse_sd = sqrt(clb_glm_prior_hessian(laplace, scalar));
    for (size_t j = 0; j < n; j++) own->basis[scalar->position + j * n] *= inverse_sd;
  }
  clb_product(true, false, n, n, n, own->basis, own->basis, shares);
  if (clb_dot(n * n, shares, shares) < 1e-3) { /* the priors are too weak to pick a basis */
    for (size_t j = 0; j < n; j++) own->prior_share[j] = shares[j + j * n];
    clb_copy(n * n, inverse, own->basis);
    return CLB_OK;
  }
  CLB_TRY(clb_eigen(n, shares, own->prior_share, err));
  for (size_t j = 0; j < n; j++) own->prior_share[j] = fmax(0, fmin(own->prior_share[j], 1));
  clb_product(false, false, n, n, n, inverse, shares, own->basis);
  return CLB_OK;
}

/* Raising the likelihood's weight tells its gradient from the priors'. */
static clb_status find_forces(const clb_glm_laplace *laplace, clb_dispersion_scaling *own,
                              clb_error *err) {
  const size_t n = own->size;
  const double shift = -log(2) / own->power, gain = weight_at(own, shift) - 1;
  clb_glm_reset_trial(laplace);
  clb_glm_point trial = laplace->trial;
  trial.x[n] += shift;
  CLB_TRY(clb_glm_log_posterior(laplace, &trial, err));
  for (size_t j = 0; j < n; j++) {
    const double total = clb_dot(n, own->basis + j * n, laplace->point.gradient);
    own->data_force[j] = (clb_dot(n, own->basis + j * n, trial.gradient) - total) / gain;
    own->prior_force[j] = total - own->data_force[j];
  }
  return CLB_OK;
}

/* A count keeps its Poisson variance whatever the dispersion. */
static double variance_share(const clb_glm_laplace *laplace) {
  const clb_glm_data *data = laplace->layout->data;
  if (data->family->support != CLB_SUPPORT_COUNT) return 1;
  const double dispersion = laplace->point.parameters[laplace->layout->first_dpar];
  double share = 0;
  for (size_t i = 0; i < data->rows; i++) {
    share += (data->weights == NULL ? 1 : data->weights[i]) / (1 + dispersion / (data->y[i] + 0.5));
  }
  return fmax(share / laplace->layout->total_weight, 1e-3);
}

clb_status clb_scaling_create(clb_reparameterisation *self, clb_error *err) {
  const clb_glm_laplace *laplace = self->laplace;
  const clb_glm_layout *layout = self->layout;
  if (layout->dispersion == NULL || self->effects != NULL || self->horseshoe != NULL) return CLB_OK;
  const size_t n = layout->dispersion->position, d = layout->population;
  double rows = layout->total_weight;
  if (rows == 0 || (laplace->information_sigma == 0 && rows >= (double)d + 20)) return CLB_OK;
  clb_arena *arena = laplace->arena;
  clb_dispersion_scaling *own = CLB_TAKE(arena, clb_dispersion_scaling, 1);
  if (own == NULL) return clb_no_memory(err, "the model");
  *own = (clb_dispersion_scaling){.size = n,
                                  .variance_share = variance_share(laplace),
                                  .power = layout->sigma != NULL ? 2 : -1,
                                  .basis = CLB_TAKE(arena, double, (n * n)),
                                  .prior_share = CLB_TAKE(arena, double, n),
                                  .data_force = CLB_TAKE(arena, double, n),
                                  .prior_force = CLB_TAKE(arena, double, n),
                                  .sds = CLB_TAKE(arena, double, d - n)};
  double *work = arena->failed ? NULL : clb_allocate(2 * n * n, sizeof(double));
  if (work == NULL) return clb_no_memory(err, "the model");
  const clb_status status = find_basis(laplace, own, work, err);
  clb_free(work);
  CLB_TRY(status);
  for (size_t j = 0; j < n; j++) rows -= 1 - own->prior_share[j];
  for (size_t j = n; j < d; j++) own->sds[j - n] = 1 / laplace->precision_cholesky[j + j * d];
  if (layout->sigma != NULL) own->sds[0] = 1 / sqrt(1 + 2 * fmax(rows, 0));
  self->log_jacobian += log(own->sds[0] * laplace->precision_cholesky[n + n * d]);
  self->scaling = own;
  return find_forces(laplace, own, err);
}
