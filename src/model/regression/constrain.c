/* From unconstrained parameters to a pass's, and gradients back again. */
#include "linalg/small.h"
#include "model/regression/layout.h"

clb_constrained clb_scalar_at(const clb_scalar *scalar, const clb_glm_point *point) {
  const clb_prior *prior = scalar->prior;
  const double x = scalar->transform == CLB_FIXED ? prior->location : point->x[scalar->position];
  switch (scalar->transform) {
    case CLB_EXP:
      return clb_lower_constrain(x, scalar->lower);
    case CLB_ORDERED:
      return clb_softplus_constrain(x, point->parameters[scalar->index - 1]);
    case CLB_SINH:
      return clb_sinh_constrain(x, prior->location, prior->scale);
    default:
      return clb_identity_constrain(x);
  }
}

double clb_sparse_shift(const clb_glm_layout *layout, const clb_glm_point *point, size_t a) {
  const size_t dense = layout->data->dense_columns;
  if (!layout->centred) return 0;
  if (point->wide_shifts != NULL) return point->wide_shifts[a];
  return clb_dot(layout->model->sparse_fixed, layout->model->column_mean + dense,
                 point->parameters + a * layout->stride + 1 + dense);
}

/* Adds `by` times the means of the first `count` sparse columns to a predictor's places. */
static void add_means(const clb_glm_layout *layout, size_t count, double by, double *predictor) {
  const size_t dense = layout->data->dense_columns;
  if (!layout->centred) return;
  clb_add_scaled(count, by, layout->model->column_mean + dense, predictor + 1 + dense);
}

/* The same for the gradient of all population-level sparse columns. */
static void pull_means(const clb_glm_layout *layout, clb_glm_point *point, size_t a, double by) {
  if (point->wide_pulls != NULL) {
    point->wide_pulls[a] += by;
  } else {
    add_means(layout, layout->model->sparse_fixed, by,
              point->parameter_gradient + a * layout->stride);
  }
}

/* Raising the predictor lowers a cutpoint's place against it. */
static double intercept_sign(const clb_regression *model) { return model->intercept ? 1 : -1; }

void clb_glm_constrain(const clb_glm_layout *layout, const clb_horseshoe *horseshoe,
                       clb_glm_point *point) {
  const clb_regression *model = layout->model;
  double *parameters = point->parameters;
  for (size_t i = 0; i < layout->scalar_count; i++) {
    parameters[layout->scalars[i].index] = clb_scalar_at(&layout->scalars[i], point).value;
  }
  for (size_t a = 0; a < model->data.predictors && layout->uncentred != NULL; a++) {
    const double shift = intercept_sign(model) * clb_sparse_shift(layout, point, a);
    if (model->intercept) parameters[model->predictors[a].first] += shift;
    for (size_t k = 0; k < model->data.auxiliaries && !model->intercept; k++) {
      parameters[layout->first_dpar + k] += shift;
    }
  }
  if (horseshoe != NULL) {
    clb_horseshoe_constrain(horseshoe, point->x + horseshoe->position,
                            clb_residual_scale(layout, parameters), parameters);
  }
  for (size_t a = 0; a < model->data.predictors; a++) {
    parameters[model->predictors[a].first] -= clb_sparse_shift(layout, point, a);
  }
}

static void scalar_adjoint(const clb_glm_layout *layout, const clb_scalar *scalar,
                           const clb_prior *prior, clb_glm_point *point) {
  if (scalar->transform == CLB_FIXED) return;
  double parameter = point->parameters[scalar->index];
  if (scalar->index < layout->first_dpar && scalar->index % layout->stride == 0) {
    parameter += clb_sparse_shift(layout, point, scalar->index / layout->stride);
  }
  const clb_constrained own = clb_scalar_at(scalar, point);
  double *by_parameter = &point->parameter_gradient[scalar->index];
  point->value += clb_prior_log_density(prior, parameter, by_parameter) + own.log_jacobian;
  point->gradient[scalar->position] = *by_parameter * own.derivative + own.d_log_jacobian;
  if (scalar->transform == CLB_ORDERED) by_parameter[-1] += *by_parameter;
}

void clb_glm_adjoint(const clb_glm_layout *layout, const clb_prior *priors,
                     const clb_horseshoe *horseshoe, clb_glm_point *point) {
  const clb_regression *model = layout->model;
  const double *parameters = point->parameters;
  double *gradient = point->parameter_gradient, *by_dpar = gradient + layout->first_dpar;
  for (size_t a = 0; a < model->data.predictors; a++) {
    const size_t first = model->predictors[a].first;
    const clb_prior *own = priors + clb_prior_number(layout, a, 0);
    pull_means(layout, point, a, -gradient[first]);
    for (size_t j = layout->width; j <= layout->fixed && point->wide_pulls == NULL; j++) {
      point->value += clb_prior_log_density(&own[j], parameters[first + j], &gradient[first + j]);
    }
  }
  if (horseshoe != NULL) {
    double by_scale = 0;
    point->value += clb_horseshoe_adjoint(
        horseshoe, point->x + horseshoe->position, clb_residual_scale(layout, parameters),
        parameters, gradient, point->gradient + horseshoe->position, &by_scale);
    if (layout->sigma != NULL) *by_dpar += by_scale;
  }
  if (model->precisions.count > 0) {
    point->value +=
        clb_gamma_precisions_term(&model->precisions, parameters[layout->first_dpar], by_dpar);
  }
  for (size_t i = layout->scalar_count; i-- > 0;) {
    scalar_adjoint(layout, &layout->scalars[i], &priors[layout->scalars[i].number], point);
  }
  for (size_t a = 0; a < model->data.predictors && layout->uncentred != NULL; a++) {
    pull_means(layout, point, a, intercept_sign(model) * point->gradient[layout->uncentred[a]]);
  }
}

void clb_glm_chain_rule(const clb_glm_layout *layout, const clb_glm_point *point, double *by_scalar,
                        double *out, size_t step) {
  for (size_t a = 0; a < layout->data->predictors; a++) {
    add_means(layout, layout->narrow, -by_scalar[a * layout->width], by_scalar + a * layout->width);
  }
  for (size_t i = layout->scalar_count; i-- > 0;) {
    const clb_scalar *scalar = &layout->scalars[i];
    if (scalar->position >= layout->population) continue;
    out[scalar->position * step] = by_scalar[i] * clb_scalar_at(scalar, point).derivative;
    if (scalar->transform == CLB_ORDERED) by_scalar[i - 1] += by_scalar[i];
  }
}
