/* The Hessian of the log posterior at the expansion point point. */
#include <math.h>
#include <string.h>

#include "base/monitor.h"
#include "base/threads.h"
#include "glm/design_qr.h"
#include "glm/family.h"
#include "linalg/small.h"
#include "model/regression/group_level/effects.h"

/* Below this a factor of the cross product has lost more than ten digits. */
static const double least_conditioning = 1e-5;

typedef struct {
  clb_glm *model;
  size_t size; /* compact indices */
  double *gram, *weights;
  double *products; /* sparse columns x width: Z'W times each of the population-level columns */
  double *cross;    /* compact indices x effects, or NULL */
  double *hessian;
  double *spare; /* size x size */
} assembly;

static void multiply_by_sparse(void *context, size_t j, size_t worker) {
  (void)worker;
  const assembly *job = context;
  const clb_glm_data *data = job->model->data;
  clb_sparse_cross_design(data, &job->model->sparse_rows, j, job->weights,
                          job->products + j * data->sparse.columns);
}

static void place_pair(const assembly *job, size_t a, size_t b) {
  const clb_glm *model = job->model;
  const size_t width = model->width, dense = width - model->narrow;
  const size_t columns = model->data->sparse.columns;
  for (size_t j = 0; j < width; j++) {
    double *out = model->information + a * width + (b * width + j) * job->size;
    for (size_t i = 0; i < width; i++) {
      if (i >= dense) {
        out[i] = job->products[i - dense + j * columns];
      } else {
        out[i] = j < dense ? job->gram[i + j * dense] : job->products[j - dense + i * columns];
      }
    }
  }
  for (size_t k = model->narrow; k < columns && job->cross != NULL; k++) {
    double *out = job->cross + clb_effect_of(model->effects, k, a) * job->size + b * width;
    for (size_t j = 0; j < width; j++) out[j] = job->products[k + j * columns];
  }
}

static clb_status add_coefficients(assembly *job, clb_error *err) {
  clb_glm *model = job->model;
  const bool sparse = model->narrow > 0 || job->cross != NULL;
  for (size_t a = 0; a < model->data->predictors; a++) {
    for (size_t b = 0; b <= a; b++) {
      model->passes++;
      const clb_information pair = {clb_pair_index(a, b), 1, job->gram,
                                    sparse ? job->weights : NULL, NULL};
      CLB_TRY(model->pass->methods->information(model->pass, model->expansion_point.parameters,
                                                &pair, err));
      if (sparse) clb_parallel_for(model->threads, model->width, multiply_by_sparse, job);
      place_pair(job, a, b);
      if (a != b) place_pair(job, b, a);
      if (job->cross != NULL) clb_effects_add_information(model->effects, a, b, job->weights);
      CLB_TRY(clb_poll(err));
    }
  }
  return CLB_OK;
}

static double difference_step(const clb_glm *model, size_t k) {
  const double *aux = model->expansion_point.parameters + model->first_dpar;
  if (!clb_has_cutpoints(model->data->family)) return 1e-4 * aux[k];
  const double below = k > 0 ? aux[k] - aux[k - 1] : 1;
  const double above = k + 1 < model->data->auxiliaries ? aux[k + 1] - aux[k] : 1;
  return 1e-4 * fmin(1, fmin(below, above));
}

/* One auxiliary's row and column, by central differences. A dispersion is orthogonal to the
 * coefficients in expectation, and leaving its cross terms out keeps the matrix definite. */
static clb_status add_auxiliary(const assembly *job, size_t k, clb_error *err) {
  clb_glm *model = job->model;
  const size_t n = job->size, own = n - model->data->auxiliaries + k;
  const bool coupled = clb_has_cutpoints(model->data->family);
  const double step = difference_step(model, k);
  double *column = model->information + own * n, *gradient = model->trial.parameter_gradient;
  clb_clear(n, column);
  for (int side = -1; side <= 1; side += 2) {
    clb_copy(clb_parameter_count(model->data), model->expansion_point.parameters,
             model->trial.parameters);
    model->trial.parameters[model->first_dpar + k] += side * step;
    model->passes++;
    CLB_TRY(model->pass->methods->gradient(model->pass, 1, model->trial.parameters,
                                           &model->trial.value, gradient, err));
    const double share = -side / (2 * step);
    for (size_t i = coupled ? 0 : own; i < n; i++) {
      column[i] += share * gradient[model->scalars[i].index];
    }
    for (size_t e = 0; e < model->group_level && coupled && job->cross != NULL; e++) {
      job->cross[own + e * n] += share * gradient[model->effects->indices[e]];
    }
  }
  column[own] = fmax(column[own], 0);
  for (size_t i = 0; i < n; i++) model->information[own + i * n] = column[i];
  return CLB_OK;
}

/* A linear model's information only scales with sigma, so one pass serves every step. */
static clb_status update_information(assembly *job, clb_error *err) {
  clb_glm *model = job->model;
  const size_t n = job->size;
  const double sigma = clb_glm_residual_scale(model, model->expansion_point.parameters);
  if (model->information_sigma > 0 && job->cross == NULL) {
    const double ratio = model->information_sigma / sigma;
    clb_scale(n * n, model->information_is_factor ? ratio : ratio * ratio, model->information);
  } else {
    model->information_is_factor = false;
    clb_clear(n * n, model->information);
    CLB_TRY(add_coefficients(job, err));
    for (size_t k = 0; k < model->data->auxiliaries && !model->gaussian; k++) {
      CLB_TRY(add_auxiliary(job, k, err));
    }
  }
  if (strcmp(model->data->family->key, "gaussian_identity") == 0) model->information_sigma = sigma;
  return CLB_OK;
}

/* What each population-level parameter adds to the diagonal beside `information`. */
static double own_hessian(const clb_glm *model, const clb_scalar *scalar) {
  const double hessian = clb_glm_prior_hessian(model, scalar);
  return scalar == model->sigma
             ? hessian + 2 * clb_glm_residual_squares(model) /
                             pow(model->expansion_point.parameters[scalar->index], 2)
             : hessian;
}

static bool is_population_level(const clb_glm *model, const clb_scalar *scalar) {
  return scalar->transform != CLB_FIXED && scalar->position < model->population;
}

static void form_hessian(const assembly *job) {
  const clb_glm *model = job->model;
  const size_t n = job->size, d = model->population;
  double *vector = job->spare + n * n;
  for (size_t j = 0; j < n; j++) {
    clb_copy(n, model->information + j * n, vector);
    clb_glm_chain_rule(model, vector, job->spare + j, n);
  }
  for (size_t j = 0; j < d; j++)
    clb_glm_chain_rule(model, job->spare + j * n, job->hessian + j * d, 1);
  for (size_t i = 0; i < n; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (is_population_level(model, scalar))
      job->hessian[scalar->position * (d + 1)] += own_hessian(model, scalar);
  }
}

clb_status clb_glm_design_qr(clb_glm *model, const double *weights, double *cholesky,
                             clb_error *err) {
  if (model->narrow > 0) {
    CLB_TRY(clb_sparse_rows_build(&model->sparse_rows, model->data, &model->arena, err));
  }
  const clb_design design = {model->data, &model->sparse_rows, model->narrow, weights};
  return clb_design_qr(&design, cholesky, err);
}

static clb_status information_by_qr(const assembly *job, clb_error *err) {
  clb_glm *model = job->model;
  const size_t n = job->size, width = model->width;
  double *weights = clb_allocate(model->data->rows, sizeof(double));
  if (weights == NULL) return clb_no_memory(err, "the rows' weights");
  clb_status status = model->pass->methods->information(
      model->pass, model->expansion_point.parameters,
      &(clb_information){.count = 1, .row_weights = weights}, err);
  if (status == CLB_OK) status = clb_glm_design_qr(model, weights, job->spare, err);
  clb_free(weights);
  CLB_TRY(status);
  for (size_t j = 0; j < width; j++)
    clb_copy(width, job->spare + j * width, model->information + j * n);
  if (n > width) model->information[n * n - 1] = sqrt(model->information[n * n - 1]);
  model->information_is_factor = true;
  return CLB_OK;
}

/* Stacks the likelihood's factor on the priors' and triangularises them. */
static clb_status cholesky_by_qr(const assembly *job, clb_error *err) {
  clb_glm *model = job->model;
  const size_t n = job->size, d = model->population, rows = n + d;
  double *stack = clb_allocate(rows * d, sizeof(double));
  if (stack == NULL) return clb_no_memory(err, "the posterior's curvature");
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j < n; j++) job->spare[j] = model->information[i + j * n];
    clb_glm_chain_rule(model, job->spare, stack + i, rows);
    const clb_scalar *scalar = &model->scalars[i];
    if (is_population_level(model, scalar))
      stack[n + scalar->position * (rows + 1)] = sqrt(own_hessian(model, scalar));
  }
  const clb_status status = clb_triangularise(rows, d, stack, err);
  for (size_t j = 0; j < d; j++) {
    clb_copy(d, stack + j * rows, model->precision_cholesky + j * d);
    model->precision_cholesky[j + j * d] = fmax(model->precision_cholesky[j + j * d], 1e-150);
  }
  clb_free(stack);
  return status;
}

static clb_status cholesky_by_damping(const assembly *job, clb_error *err) {
  const size_t d = job->model->population;
  double *cholesky = job->model->precision_cholesky;
  for (int digits = -14; digits <= 2; digits++) {
    clb_copy(d * d, job->hessian, cholesky);
    for (size_t j = 0; j < d; j++)
      cholesky[j + j * d] = cholesky[j + j * d] * (1 + pow(10, digits)) + 1e-300;
    if (clb_cholesky(d, cholesky)) return CLB_OK;
  }
  return clb_fail(err, CLB_NUMERICAL,
                  "The posterior's curvature overflowed. Rescale the data or tighten the priors.");
}

static clb_status find_cholesky(const assembly *job, clb_error *err) {
  clb_glm *model = job->model;
  const size_t d = model->population;
  if (model->information_is_factor) return cholesky_by_qr(job, err);
  form_hessian(job);
  clb_copy(d * d, job->hessian, model->precision_cholesky);
  double conditioning = 0;
  if (clb_cholesky(d, model->precision_cholesky)) {
    CLB_TRY(clb_upper_conditioning(d, model->precision_cholesky, &conditioning, err));
  }
  if (conditioning >= least_conditioning) return CLB_OK;
  if (model->data->classes > 0 || !clb_all_finite(d * d, job->hessian)) {
    return cholesky_by_damping(job, err);
  }
  CLB_TRY(information_by_qr(job, err));
  return cholesky_by_qr(job, err);
}

static clb_status assemble(assembly *job, double *cross, clb_error *err) {
  clb_glm *model = job->model;
  CLB_TRY(update_information(job, err));
  for (size_t e = 0; e < model->group_level && cross != NULL; e++) {
    clb_glm_chain_rule(model, job->cross + e * job->size, cross + e, model->group_level);
  }
  return find_cholesky(job, err);
}

clb_status clb_glm_set_hessian(clb_glm *model, double *cross, clb_error *err) {
  const clb_glm_data *data = model->data;
  const size_t n = clb_glm_compact_count(model), dense = 1 + data->dense_columns;
  const bool sparse = model->narrow > 0 || cross != NULL;
  if (model->narrow > 0)
    CLB_TRY(clb_sparse_rows_build(&model->sparse_rows, data, &model->arena, err));
  clb_arena arena = {0};
  assembly job = {
      .model = model,
      .size = n,
      .gram = CLB_TAKE(&arena, double, (dense * dense)),
      .weights = CLB_TAKE(&arena, double, sparse ? data->rows : 0),
      .products = CLB_TAKE(&arena, double, sparse ? data->sparse.columns * model->width : 0),
      .cross = cross == NULL ? NULL : CLB_TAKE(&arena, double, (n * model->group_level)),
      .hessian = CLB_TAKE(&arena, double, (model->population * model->population)),
      .spare = CLB_TAKE(&arena, double, (n * n + n))};
  const clb_status status =
      arena.failed ? clb_no_memory(err, "the posterior's curvature") : assemble(&job, cross, err);
  clb_arena_release(&arena);
  return status;
}

clb_status clb_glm_variances(const clb_glm *model, double *out, clb_error *err) {
  const size_t d = model->population;
  double *inverse = clb_allocate(d * d, sizeof(double));
  if (inverse == NULL) return clb_no_memory(err, "the posterior's curvature");
  clb_copy(d * d, model->precision_cholesky, inverse);
  (void)clb_upper_invert(d, inverse);
  clb_clear(d, out);
  for (size_t j = 0; j < d; j++) {
    for (size_t i = 0; i <= j; i++) out[i] += inverse[i + j * d] * inverse[i + j * d];
  }
  clb_free(inverse);
  return CLB_OK;
}
