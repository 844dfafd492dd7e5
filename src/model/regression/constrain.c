/* From unconstrained parameters to a pass's parameters, and gradients back again. */
#include <math.h>

#include "base/monitor.h"
#include "linalg/small.h"
#include "model/regression/model.h"

static double transformed(const clb_scalar *scalar, const clb_glm_point *point) {
  const clb_prior *prior = scalar->prior;
  if (scalar->transform == CLB_FIXED) return prior->location;
  const double x = point->x[scalar->position];
  switch (scalar->transform) {
    case CLB_EXP:
      return exp(x);
    case CLB_ORDERED:
      return point->parameters[scalar->index - 1] + fmax(x, 0) + log1p(exp(-fabs(x)));
    case CLB_SINH:
      return prior->location + prior->scale * sinh(x);
    default:
      return x;
  }
}

static double derivative(const clb_scalar *scalar, double x) {
  if (scalar->transform == CLB_IDENTITY) return 1;
  if (scalar->transform == CLB_ORDERED) return 1 / (1 + exp(-x));
  return scalar->transform == CLB_SINH ? scalar->prior->scale * cosh(x) : exp(x);
}

static double jacobian_derivative(const clb_scalar *scalar, double x) {
  if (scalar->transform == CLB_ORDERED) return 1 / (1 + exp(x));
  return scalar->transform == CLB_SINH ? tanh(x) : scalar->transform == CLB_EXP;
}

/* The sparse population-level columns' part of a predictor at the columns' means. */
static double sparse_shift(const clb_glm *model, const clb_glm_point *point, size_t predictor) {
  const size_t dense = model->data->dense_columns;
  if (!model->centred) return 0;
  if (point->wide_shifts != NULL) return point->wide_shifts[predictor];
  return clb_dot(model->spec->sparse_fixed, model->spec->column_mean + dense,
                 point->parameters + predictor * model->stride + 1 + dense);
}

/* Adds `by` times the means of the first `count` sparse columns to a predictor's places. */
static void add_sparse_means(const clb_glm *model, size_t count, double by, double *predictor) {
  const size_t dense = model->data->dense_columns;
  if (model->centred) {
    clb_add_scaled(count, by, model->spec->column_mean + dense, predictor + 1 + dense);
  }
}

/* The same for the gradient of all population-level sparse columns. */
static void pull_means(const clb_glm *model, clb_glm_point *point, size_t predictor, double by) {
  if (point->wide_pulls != NULL) {
    point->wide_pulls[predictor] += by;
  } else {
    add_sparse_means(model, model->spec->sparse_fixed, by,
                     point->parameter_gradient + predictor * model->stride);
  }
}

/* Raising the predictor lowers a cutpoint's place against it. */
static double anchor_sign(const clb_glm *model) { return model->spec->intercept ? 1 : -1; }

void clb_glm_constrain(const clb_glm *model, clb_glm_point *point) {
  const size_t predictors = model->data->predictors;
  double *parameters = point->parameters;
  for (size_t i = 0; i < model->scalar_count; i++) {
    parameters[model->scalars[i].index] = transformed(&model->scalars[i], point);
  }
  for (size_t a = 0; a < predictors && model->anchors != NULL; a++) {
    const double shift = anchor_sign(model) * sparse_shift(model, point, a);
    if (model->spec->intercept) parameters[a * model->stride] += shift;
    for (size_t k = 0; k < model->data->auxiliaries && !model->spec->intercept; k++) {
      parameters[model->first_dpar + k] += shift;
    }
  }
  if (model->horseshoe.count > 0) {
    clb_horseshoe_constrain(&model->horseshoe, point->x + model->population + model->group_level,
                            clb_glm_residual_scale(model, parameters), parameters);
  }
  for (size_t a = 0; a < predictors; a++) {
    parameters[a * model->stride] -= sparse_shift(model, point, a);
  }
}

static void scalar_adjoint(const clb_glm *model, const clb_scalar *scalar, clb_glm_point *point) {
  if (scalar->transform == CLB_FIXED) return;
  double parameter = point->parameters[scalar->index];
  if (scalar->index < model->first_dpar && scalar->index % model->stride == 0) {
    parameter += sparse_shift(model, point, scalar->index / model->stride);
  }
  double *by_parameter = &point->parameter_gradient[scalar->index];
  point->value += clb_prior_log_density(scalar->prior, parameter, by_parameter);
  const double x = point->x[scalar->position];
  double *out = &point->gradient[scalar->position];
  *out = *by_parameter * derivative(scalar, x);
  if (scalar->transform == CLB_IDENTITY) return;
  if (scalar->transform == CLB_ORDERED) by_parameter[-1] += *by_parameter;
  point->value += log(derivative(scalar, x));
  *out += jacobian_derivative(scalar, x);
}

void clb_glm_adjoint(const clb_glm *model, clb_glm_point *point) {
  const size_t predictors = model->data->predictors;
  double *gradient = point->parameter_gradient;
  for (size_t a = 0; a < predictors; a++) {
    const size_t first = a * model->stride;
    pull_means(model, point, a, -gradient[first]);
    for (size_t j = model->width; j <= model->fixed && point->wide_pulls == NULL; j++) {
      point->value += clb_prior_log_density(clb_glm_prior(model, a, j),
                                            point->parameters[first + j], &gradient[first + j]);
    }
  }
  if (model->horseshoe.count > 0) {
    const size_t first = model->population + model->group_level;
    double by_scale = 0;
    point->value += clb_horseshoe_adjoint(
        &model->horseshoe, point->x + first, clb_glm_residual_scale(model, point->parameters),
        point->parameters, gradient, point->gradient + first, &by_scale);
    if (model->gaussian) gradient[model->first_dpar] += by_scale;
  }
  if (model->spec->precisions.count > 0) {
    point->value +=
        clb_gamma_precisions_term(&model->spec->precisions, point->parameters[model->first_dpar],
                                  &gradient[model->first_dpar]);
  }
  for (size_t i = model->scalar_count; i-- > 0;) scalar_adjoint(model, &model->scalars[i], point);
  for (size_t a = 0; a < predictors && model->anchors != NULL; a++) {
    pull_means(model, point, a, anchor_sign(model) * point->gradient[model->anchors[a]]);
  }
}

clb_status clb_glm_log_density(clb_glm *model, clb_glm_point *point, clb_error *err) {
  clb_glm_constrain(model, point);
  model->passes++;
  CLB_TRY(model->pass->methods->gradient(model->pass, 1, point->parameters, &point->value,
                                         point->parameter_gradient, err));
  clb_glm_adjoint(model, point);
  if (!isfinite(point->value) || !clb_all_finite(model->population, point->gradient)) {
    point->value = -INFINITY;
  }
  return clb_poll(err);
}

void clb_glm_chain_rule(const clb_glm *model, double *compact, double *out, size_t step) {
  for (size_t a = 0; a < model->data->predictors; a++) {
    add_sparse_means(model, model->narrow, -compact[a * model->width], compact + a * model->width);
  }
  for (size_t i = model->scalar_count; i-- > 0;) {
    const clb_scalar *scalar = &model->scalars[i];
    if (scalar->transform == CLB_FIXED || scalar->position >= model->population) continue;
    out[scalar->position * step] =
        compact[i] * derivative(scalar, model->expansion_point.x[scalar->position]);
    if (scalar->transform == CLB_ORDERED) compact[i - 1] += compact[i];
  }
}

/* At the mode, the second-order terms of exp and softplus add up to their Jacobian's derivative. */
double clb_glm_prior_hessian(const clb_glm *model, const clb_scalar *scalar) {
  /* An anchor's prior leaves free the very ridge that its own Hessian would close. */
  for (size_t a = 0; a < model->data->predictors && model->anchors != NULL; a++) {
    if (model->anchors[a] == scalar->position) return 0;
  }
  const double x = model->expansion_point.x[scalar->position], by_parameter = derivative(scalar, x);
  const double parameter = transformed(scalar, &model->expansion_point);
  return by_parameter * by_parameter * clb_prior_curvature(scalar->prior, parameter) +
         (scalar->transform == CLB_SINH ? 1 : jacobian_derivative(scalar, x));
}

void clb_glm_write_effects(const clb_glm_spec *spec, const double *effects, double *out) {
  for (const clb_group_term *term = spec->terms; term < spec->terms + spec->term_count; term++) {
    const size_t size = term->covariance.size, count = size * term->levels;
    if (term->uncentring == NULL) {
      clb_copy(count, effects, out);
    } else {
      clb_clear(count, out);
      for (size_t k = 0; k < count; k++) {
        clb_add_scaled(size, effects[k], term->uncentring + k % size * size, out + k - k % size);
      }
    }
    effects += count;
    out += count;
  }
}
