/* The Hessian of minus the log posterior at the expansion point. The likelihood's part is the
 * family's information, so the whole is never indefinite. */
#include "base/monitor.h"
#include "base/threads.h"
#include "model/regression/group_level/effects.h"

/* Below this a factor of the cross product has lost more than ten digits. */
static const double least_conditioning = 1e-5;

/* A pass gives as many pairs of predictors as fit in this many values, and at least one. */
enum { VALUES_PER_PASS = 1 << 18 };

typedef struct {
  clb_glm_laplace *laplace;
  const clb_glm_layout *layout;
  clb_information pairs;
  const double *gram, *weights; /* of the pair in hand */
  double *products;             /* sparse columns x width: Z'W times each population-level column */
  double *cross;                /* scalars x effects, or NULL */
  double *hessian;
  double *spare; /* scalars x (scalars + 1) */
} assembly;

clb_status clb_information_pass(const clb_glm_laplace *laplace, clb_information out,
                                clb_error *err) {
  clb_pass *pass = laplace->likelihood->pass;
  laplace->likelihood->passes++;
  return pass->methods->information(pass, laplace->point.parameters, &out, err);
}

static void multiply_by_sparse(void *context, size_t j, size_t worker) {
  (void)worker;
  const assembly *job = context;
  const clb_glm_data *data = job->layout->data;
  clb_sparse_cross_design(data, &job->laplace->likelihood->rows, j, job->weights,
                          job->products + j * data->sparse.columns);
}

static void place_pair(const assembly *job, size_t a, size_t b) {
  const clb_glm_layout *layout = job->layout;
  const size_t n = layout->scalar_count, width = layout->width, dense = width - layout->narrow;
  const size_t columns = layout->data->sparse.columns;
  for (size_t j = 0; j < width; j++) {
    double *out = job->laplace->information + a * width + (b * width + j) * n;
    for (size_t i = 0; i < dense; i++) {
      out[i] = j < dense ? job->gram[i + j * dense] : job->products[j - dense + i * columns];
    }
    for (size_t k = 0; k < layout->narrow; k++) out[dense + k] = job->products[k + j * columns];
  }
  for (size_t k = layout->narrow; k < columns && job->cross != NULL; k++) {
    double *out = job->cross + clb_effect_of(job->laplace->effects, k, a) * n + b * width;
    for (size_t j = 0; j < width; j++) out[j] = job->products[k + j * columns];
  }
}

static clb_status add_coefficients(assembly *job, clb_error *err) {
  const clb_glm_data *data = job->layout->data;
  const size_t total = clb_pair_index(data->predictors, 0);
  const size_t threads = job->laplace->likelihood->placement.threads;
  for (clb_information pairs = job->pairs; pairs.first < total; pairs.first += pairs.count) {
    pairs.count = clb_least(pairs.count, total - pairs.first);
    CLB_TRY(clb_information_pass(job->laplace, pairs, err));
    for (size_t k = 0; k < pairs.count; k++) {
      size_t a = 0, b = 0;
      clb_pair_at(pairs.first + k, &a, &b);
      job->gram = pairs.grams + k * (1 + data->dense_columns) * (1 + data->dense_columns);
      job->weights = clb_information_pair(data, &pairs, k).row_weights;
      if (job->weights != NULL)
        clb_parallel_for(threads, job->layout->width, multiply_by_sparse, job);
      place_pair(job, a, b);
      if (a != b) place_pair(job, b, a);
      if (job->cross != NULL)
        clb_effects_add_information(job->laplace->effects, a, b, job->weights);
      CLB_TRY(clb_poll(err));
    }
  }
  return CLB_OK;
}

/* In expectation they are orthogonal to the coefficients, but not to each other. */
static void place_dpars(const assembly *job) {
  const size_t n = job->layout->scalar_count, count = job->layout->family->dpar_count;
  for (size_t a = 0; a < count && job->pairs.dpars != NULL; a++) {
    double *corner = job->laplace->information + (n - count) * (n + 1);
    for (size_t b = 0; b <= a; b++) {
      corner[a + b * n] = corner[b + a * n] = job->pairs.dpars[clb_pair_index(a, b)];
    }
    corner[a + a * n] = fmax(corner[a + a * n], 0);
  }
}

/* One cutpoint's row and column, by central differences. */
static clb_status add_cutpoint(const assembly *job, size_t k, clb_error *err) {
  clb_glm_laplace *laplace = job->laplace;
  const clb_glm_layout *layout = job->layout;
  const size_t n = layout->scalar_count, count = layout->data->auxiliaries, own = n - count + k;
  const double *cutpoint = laplace->point.parameters + layout->first_dpar + k;
  const double below = k > 0 ? *cutpoint - cutpoint[-1] : 1;
  const double above = k + 1 < count ? cutpoint[1] - *cutpoint : 1;
  const double step = 1e-4 * fmin(1, fmin(below, above));
  double *column = laplace->information + own * n, *gradient = laplace->trial.parameter_gradient;
  clb_clear(n, column);
  for (int side = -1; side <= 1; side += 2) {
    clb_glm_reset_trial(laplace);
    laplace->trial.parameters[layout->first_dpar + k] += side * step;
    CLB_TRY(clb_likelihood_at(laplace->likelihood, 1, laplace->trial.parameters,
                              &laplace->trial.value, gradient, err));
    const double share = -side / (2 * step);
    for (size_t i = 0; i < n; i++) column[i] += share * gradient[layout->scalars[i].index];
    for (size_t e = 0; e < layout->group_level && job->cross != NULL; e++) {
      job->cross[own + e * n] += share * gradient[laplace->effects->indices[e]];
    }
  }
  column[own] = fmax(column[own], 0);
  for (size_t i = 0; i < n; i++) laplace->information[own + i * n] = column[i];
  return CLB_OK;
}

/* A quadratic likelihood's information only scales with sigma, so one pass serves every step. */
static clb_status update_information(assembly *job, clb_error *err) {
  clb_glm_laplace *laplace = job->laplace;
  const clb_glm_layout *layout = job->layout;
  const size_t n = layout->scalar_count;
  const double sigma = clb_residual_scale(layout, laplace->point.parameters);
  if (laplace->information_sigma > 0 && job->cross == NULL) {
    const double ratio = laplace->information_sigma / sigma;
    clb_scale(n * n, laplace->information_is_factor ? ratio : ratio * ratio, laplace->information);
  } else {
    laplace->information_is_factor = false;
    clb_clear(n * n, laplace->information);
    CLB_TRY(add_coefficients(job, err));
    place_dpars(job);
    for (size_t k = 0; k < layout->data->auxiliaries && clb_has_cutpoints(layout->family); k++) {
      CLB_TRY(add_cutpoint(job, k, err));
    }
  }
  if ((layout->family->traits & CLB_QUADRATIC) != 0) laplace->information_sigma = sigma;
  return CLB_OK;
}

/* At the mode, the second-order terms of exp and softplus add up to their Jacobian's derivative. */
double clb_glm_prior_hessian(const clb_glm_laplace *laplace, const clb_scalar *scalar) {
  const clb_glm_layout *layout = laplace->layout;
  /* An uncentred intercept's prior leaves free the very ridge that its own Hessian would close. */
  for (size_t a = 0; a < layout->data->predictors && layout->uncentred != NULL; a++) {
    if (layout->uncentred[a] == scalar->position) return 0;
  }
  const clb_constrained own = clb_scalar_at(scalar, &laplace->point);
  const double by_prior = clb_prior_precision(&laplace->surrogates[scalar->number], own.value);
  return own.derivative * own.derivative * by_prior +
         (scalar->transform == CLB_SINH ? 1 : own.d_log_jacobian);
}

/* Sigma's information is weighed down to what the residuals have left after the coefficients. */
static void chain_rule(const assembly *job, double *by_scalar, double *out, size_t step) {
  const clb_glm_layout *layout = job->layout;
  if (layout->sigma != NULL && layout->total_weight > 0) {
    const double mean_square = clb_glm_residual_squares(job->laplace) / layout->total_weight;
    by_scalar[layout->sigma - layout->scalars] *=
        sqrt(mean_square) / job->laplace->point.parameters[layout->sigma->index];
  }
  clb_glm_chain_rule(layout, &job->laplace->point, by_scalar, out, step);
}

static void form_hessian(const assembly *job) {
  const size_t n = job->layout->scalar_count, d = job->layout->population;
  double *vector = job->spare + n * n;
  for (size_t j = 0; j < n; j++) {
    clb_copy(n, job->laplace->information + j * n, vector);
    chain_rule(job, vector, job->spare + j, n);
  }
  for (size_t j = 0; j < d; j++) chain_rule(job, job->spare + j * n, job->hessian + j * d, 1);
  for (const clb_scalar *scalar = job->layout->scalars; scalar < job->layout->scalars + n;
       scalar++) {
    const size_t j = scalar->position;
    if (j < d) job->hessian[j + j * d] += clb_glm_prior_hessian(job->laplace, scalar);
  }
}

/* The distributional parameters keep only their diagonal. */
static clb_status information_by_qr(const assembly *job, clb_error *err) {
  clb_glm_laplace *laplace = job->laplace;
  const size_t n = job->layout->scalar_count, width = job->layout->width;
  double *weights = clb_allocate(job->layout->data->rows, sizeof(double));
  if (weights == NULL) return clb_no_memory(err, "the rows' weights");
  clb_status status =
      clb_information_pass(laplace, (clb_information){0, 1, NULL, weights, NULL}, err);
  if (status == CLB_OK) status = clb_design_qr(&laplace->design, weights, job->spare, err);
  clb_free(weights);
  CLB_TRY(status);
  for (size_t j = 0; j < n; j++) {
    double *column = laplace->information + j * n;
    if (j < width) clb_copy(width, job->spare + j * width, column);
    for (size_t i = width; i < n; i++) column[i] = i == j ? sqrt(column[i]) : 0;
  }
  laplace->information_is_factor = true;
  return CLB_OK;
}

/* Stacks the likelihood's factor on the priors' and triangularises them. */
static clb_status cholesky_by_qr(const assembly *job, clb_error *err) {
  const clb_glm_laplace *laplace = job->laplace;
  const size_t n = job->layout->scalar_count, d = job->layout->population, rows = n + d;
  double *stack = clb_allocate(rows * d, sizeof(double));
  if (stack == NULL) return clb_no_memory(err, "the posterior's Hessian");
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j < n; j++) job->spare[j] = laplace->information[i + j * n];
    chain_rule(job, job->spare, stack + i, rows);
    const clb_scalar *scalar = &job->layout->scalars[i];
    if (scalar->position >= d) continue;
    stack[n + scalar->position * (rows + 1)] = sqrt(clb_glm_prior_hessian(laplace, scalar));
  }
  const clb_status status = clb_triangularise(rows, d, stack, err);
  for (size_t j = 0; j < d; j++) {
    double *column = laplace->precision_cholesky + j * d;
    clb_copy(d, stack + j * rows, column);
    column[j] = fmax(column[j], 1e-150);
  }
  clb_free(stack);
  return status;
}

static clb_status cholesky_by_damping(size_t d, const double *hessian, double *out,
                                      clb_error *err) {
  for (int digits = -14; digits <= 2; digits++) {
    clb_copy(d * d, hessian, out);
    for (size_t j = 0; j < d; j++) out[j + j * d] = out[j + j * d] * (1 + pow(10, digits)) + 1e-300;
    if (clb_cholesky(d, out)) return CLB_OK;
  }
  return clb_fail(err, CLB_NUMERICAL,
                  "The posterior's Hessian overflowed. Rescale the data or tighten the priors.");
}

static clb_status assemble(assembly *job, double *cross, clb_error *err) {
  const clb_glm_layout *layout = job->layout;
  const size_t d = layout->population;
  if (layout->total_weight > 0) CLB_TRY(update_information(job, err));
  for (size_t e = 0; e < layout->group_level && cross != NULL; e++) {
    clb_glm_chain_rule(layout, &job->laplace->point, job->cross + e * layout->scalar_count,
                       cross + e, layout->group_level);
  }
  if (job->laplace->information_is_factor) return cholesky_by_qr(job, err);
  form_hessian(job);
  double *cholesky = job->laplace->precision_cholesky, conditioning = 0;
  clb_copy(d * d, job->hessian, cholesky);
  if (clb_cholesky(d, cholesky)) CLB_TRY(clb_upper_conditioning(d, cholesky, &conditioning, err));
  if (conditioning >= least_conditioning) return CLB_OK;
  if (layout->data->classes > 0 || layout->total_weight == 0 ||
      !clb_all_finite(d * d, job->hessian)) {
    return cholesky_by_damping(d, job->hessian, cholesky, err);
  }
  CLB_TRY(information_by_qr(job, err));
  return cholesky_by_qr(job, err);
}

clb_status clb_glm_set_hessian(clb_glm_laplace *laplace, double *cross, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const clb_glm_data *data = layout->data;
  const size_t n = layout->scalar_count, dpars = clb_dpar_pairs(data);
  const bool sparse = layout->narrow > 0 || cross != NULL;
  const size_t gram = (1 + data->dense_columns) * (1 + data->dense_columns);
  const size_t most = clb_most(VALUES_PER_PASS / (gram + (sparse ? data->rows : 0)), 1);
  const size_t pairs = clb_least(most, clb_pair_index(data->predictors, 0));
  clb_arena arena = {0};
  assembly job = {
      .laplace = laplace,
      .layout = layout,
      .pairs = {.count = pairs,
                .grams = CLB_TAKE(&arena, double, (pairs * gram)),
                .row_weights = sparse ? CLB_TAKE(&arena, double, (pairs * data->rows)) : NULL,
                .dpars = dpars > 0 ? CLB_TAKE(&arena, double, dpars) : NULL},
      .products = CLB_TAKE(&arena, double, sparse ? data->sparse.columns * layout->width : 0),
      .cross = cross == NULL ? NULL : CLB_TAKE(&arena, double, (n * layout->group_level)),
      .hessian = CLB_TAKE(&arena, double, (layout->population * layout->population)),
      .spare = CLB_TAKE(&arena, double, (n * n + n))};
  const clb_status status =
      arena.failed ? clb_no_memory(err, "the posterior's Hessian") : assemble(&job, cross, err);
  clb_arena_release(&arena);
  return status;
}

clb_status clb_glm_variances(const clb_glm_laplace *laplace, double *out, clb_error *err) {
  const size_t d = laplace->layout->population;
  double *inverse = clb_allocate(d * d, sizeof(double));
  if (inverse == NULL) return clb_no_memory(err, "the posterior's Hessian");
  clb_copy(d * d, laplace->precision_cholesky, inverse);
  (void)clb_upper_invert(d, inverse);
  clb_clear(d, out);
  for (size_t j = 0; j < d; j++) {
    for (size_t i = 0; i <= j; i++) out[i] += inverse[i + j * d] * inverse[i + j * d];
  }
  clb_free(inverse);
  return CLB_OK;
}
