/* Coefficients spread with sigma, or another dispersion, where the data determine them, and not
 * where the prior does. That is a funnel when rows are few. In the basis that makes both curvatures
 * diagonal, each coefficient can be standardised for every sigma: exactly, in a linear model. */
#include <math.h>

#include "linalg/small.h"
#include "model/regression/model.h"

struct clb_sigma_map {
  size_t size;         /* coefficients; log sigma follows them */
  double *basis;       /* size x size */
  double *prior_share; /* of each direction's curvature at the reference */
  double *data_force, *prior_force;
  double sigma_scale;
  /* A row's variance has this share in proportion to this power of the dispersion. */
  double variance_share, power;
};

/* The likelihood's weight relative to the reference, after a shift of the log dispersion. */
static double weight_at(const clb_sigma_map *map, double shift) {
  return 1 / (1 - map->variance_share + map->variance_share * exp(map->power * shift));
}

typedef struct {
  double precision, mean;
} direction;

/* `weight` is the likelihood's, relative to the reference. */
static direction direction_at(const clb_sigma_map *map, size_t j, double weight) {
  const double precision = weight * (1 - map->prior_share[j]) + map->prior_share[j];
  return (direction){precision, (weight * map->data_force[j] + map->prior_force[j]) / precision};
}

void clb_sigma_map_forward(const clb_glm *model, const double *theta, double *x) {
  const clb_sigma_map *map = model->sigma_map;
  const size_t n = map->size;
  const double shift = map->sigma_scale * theta[n], weight = weight_at(map, shift);
  clb_copy(n + 1, model->reference.x, x);
  x[n] += shift;
  for (size_t j = 0; j < n; j++) {
    const direction given = direction_at(map, j, weight);
    clb_add_scaled(n, given.mean + theta[j] / sqrt(given.precision), map->basis + j * n, x);
  }
}

void clb_sigma_map_pull_back(const clb_glm *model, const double *theta, clb_glm_point *point) {
  const clb_sigma_map *map = model->sigma_map;
  const size_t n = map->size;
  const double weight = weight_at(map, map->sigma_scale * theta[n]);
  double *by_coefficient = point->parameter_gradient, by_weight = 0; /* no longer needed by slot */
  clb_copy(n, point->gradient, by_coefficient);
  for (size_t j = 0; j < n; j++) {
    const direction given = direction_at(map, j, weight);
    const double slope = clb_dot(n, map->basis + j * n, by_coefficient);
    const double sd = 1 / sqrt(given.precision), data_share = 1 - map->prior_share[j];
    point->value += log(sd);
    point->gradient[j] = slope * sd;
    by_weight += (slope * (map->data_force[j] - data_share * (given.mean + theta[j] * sd / 2)) -
                  data_share / 2) /
                 given.precision;
  }
  const double weight_slope = -map->power * weight * (1 - weight * (1 - map->variance_share));
  point->gradient[n] = map->sigma_scale * (point->gradient[n] + weight_slope * by_weight);
}

/* `work` holds two matrices. */
static clb_status find_basis(const clb_glm *model, clb_sigma_map *map, double *work,
                             clb_error *err) {
  const size_t n = map->size;
  double *inverse = work, *shares = work + n * n;
  for (size_t j = 0; j < n; j++) clb_copy(n, model->head_root + j * (n + 1), inverse + j * n);
  (void)clb_upper_invert(n, inverse);
  clb_copy(n * n, inverse, map->basis);
  for (size_t i = 0; i < model->width; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (scalar->transform == CLB_FIXED) continue;
    const double root = sqrt(clb_glm_prior_curvature(model, scalar));
    for (size_t j = 0; j < n; j++) map->basis[scalar->coordinate + j * n] *= root;
  }
  clb_product(true, false, n, n, n, map->basis, map->basis, shares);
  if (clb_dot(n * n, shares, shares) < 1e-3) { /* the priors are too weak to pick a basis */
    for (size_t j = 0; j < n; j++) map->prior_share[j] = shares[j + j * n];
    clb_copy(n * n, inverse, map->basis);
    return CLB_OK;
  }
  CLB_TRY(clb_eigen(n, shares, map->prior_share, err));
  for (size_t j = 0; j < n; j++) map->prior_share[j] = fmax(0, fmin(map->prior_share[j], 1));
  clb_product(false, false, n, n, n, inverse, shares, map->basis);
  return CLB_OK;
}

/* Raising the likelihood's weight tells its gradient from the priors'. */
static clb_status find_forces(clb_glm *model, clb_sigma_map *map, clb_error *err) {
  const size_t n = map->size;
  clb_copy(model->dimension, model->reference.x, model->trial.x);
  const double shift = -log(2) / map->power, gain = weight_at(map, shift) - 1;
  model->trial.x[n] += shift;
  CLB_TRY(clb_glm_evaluate(model, &model->trial, err));
  double rows_left = model->total_weight;
  for (size_t j = 0; j < n; j++) {
    const double total = clb_dot(n, map->basis + j * n, model->reference.gradient);
    map->data_force[j] = (clb_dot(n, map->basis + j * n, model->trial.gradient) - total) / gain;
    map->prior_force[j] = total - map->data_force[j];
    rows_left -= 1 - map->prior_share[j];
  }
  map->sigma_scale =
      model->gaussian ? 1 / sqrt(1 + 2 * fmax(rows_left, 0)) : 1 / model->head_root[n * (n + 2)];
  return CLB_OK;
}

/* A count keeps its Poisson variance whatever the dispersion. */
static double variance_share(const clb_glm *model) {
  const clb_glm_data *data = model->data;
  if (data->family->support != CLB_SUPPORT_COUNT) return 1;
  const double dispersion = model->reference.parameters[model->aux_slot];
  double share = 0;
  for (size_t i = 0; i < data->rows; i++) {
    share += (data->weights == NULL ? 1 : data->weights[i]) / (1 + dispersion / (data->y[i] + 0.5));
  }
  return fmax(share / model->total_weight, 1e-3);
}

bool clb_sigma_map_applies(const clb_glm *model) {
  const bool rows_are_few = model->total_weight < (double)model->head + 20;
  return clb_glm_has_dispersion(model) && model->effects == NULL && !clb_glm_has_horseshoe(model) &&
         (model->information_sigma > 0 || rows_are_few);
}

clb_status clb_sigma_map_create(clb_glm *model, double *log_jacobian, clb_error *err) {
  const size_t n = model->head - 1;
  clb_arena *arena = &model->arena;
  clb_sigma_map *map = CLB_TAKE(arena, clb_sigma_map, 1);
  if (map == NULL) return clb_no_memory(err, "the model");
  *map = (clb_sigma_map){.size = n,
                         .variance_share = variance_share(model),
                         .power = model->gaussian ? 2 : -1,
                         .basis = CLB_TAKE(arena, double, (n * n)),
                         .prior_share = CLB_TAKE(arena, double, n),
                         .data_force = CLB_TAKE(arena, double, n),
                         .prior_force = CLB_TAKE(arena, double, n)};
  double *work = arena->failed ? NULL : clb_allocate(2 * n * n, sizeof(double));
  if (work == NULL) return clb_no_memory(err, "the model");
  const clb_status status = find_basis(model, map, work, err);
  clb_free(work);
  CLB_TRY(status);
  model->sigma_map = map;
  CLB_TRY(find_forces(model, map, err));
  *log_jacobian += log(map->sigma_scale * model->head_root[n * (n + 2)]);
  return CLB_OK;
}
