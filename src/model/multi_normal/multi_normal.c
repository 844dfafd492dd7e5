#include "model/multi_normal/multi_normal.h"

#include <math.h>

#include "linalg/small.h"

/* Up to here the sampler's search for the mode costs next to nothing. */
enum { ALWAYS_SEARCHED = 100 };

/* One point's covariance. V is A U0, and U is V with its columns scaled to the lengths `sd`. */
typedef struct {
  double *v, *u, *d_u;
  double *length, *sd; /* of the columns of V and of U */
} covariance;

typedef struct {
  const clb_multi_normal_spec *spec;
  size_t p, q, dimension;
  bool own_sd;         /* the standard deviations have coordinates */
  double step;         /* of an entry of A above the diagonal, per unit of its coordinate */
  double log_step;     /* the same for a logarithm */
  double *start_sd;    /* the lengths of U0's columns */
  covariance *points;  /* by point of an evaluation */
  double *z, *stacked; /* by point: Z, and K Z above M Z; then the derivatives by them */
  double *whitened, *solved;
} multi_normal;

static size_t triangle(size_t k) { return k * (k + 1) / 2; }

static void set_covariance(const multi_normal *model, const double *a, const covariance *out) {
  const clb_multi_normal_spec *spec = model->spec;
  const size_t q = model->q;
  clb_clear(q * q, out->v);
  for (size_t j = 0; j < q; j++) {
    const double *column = a + triangle(j), diagonal = exp(model->log_step * column[j]);
    for (size_t k = j; k < q; k++) {
      clb_add_scaled(j, model->step * spec->factor[j + k * q], column, out->v + k * q);
      out->v[j + k * q] += diagonal * spec->factor[j + k * q];
    }
  }
  clb_copy(q * q, out->v, out->u);
  for (size_t k = 0; k < q; k++) {
    out->sd[k] = out->length[k] = sqrt(clb_dot(k + 1, out->v + k * q, out->v + k * q));
    if (!spec->separate) continue;
    out->sd[k] = model->own_sd ? model->start_sd[k] * exp(model->log_step * a[triangle(q) + k])
                               : spec->sd_priors[k].location;
    clb_scale(k + 1, out->sd[k] / out->length[k], out->u + k * q);
  }
}

static void set_point(const multi_normal *model, const double *theta, const covariance *point,
                      double *z) {
  const size_t p = model->p, q = model->q;
  set_covariance(model, theta + p * q, point);
  const double *factor = model->spec->follow ? point->u : model->spec->factor;
  clb_clear(p * q, z);
  for (size_t k = 0; k < q; k++) {
    for (size_t j = 0; j <= k; j++) clb_add_scaled(p, factor[j + k * q], theta + j * p, z + k * p);
  }
}

/* Replaces M Z in `stacked` by the derivative by it, and sets the derivative by U. */
static double log_likelihood(const multi_normal *model, const covariance *point, double *stacked) {
  const clb_multi_normal_spec *spec = model->spec;
  const size_t p = model->p, q = model->q, rows = p + q;
  const double *u = point->u;
  double *whitened = model->whitened, *solved = model->solved;
  clb_copy(rows * q, spec->residuals, whitened);
  for (size_t k = 0; k < q; k++) {
    double *column = whitened + k * rows;
    clb_add_scaled(p, -1, stacked + (2 * k + 1) * p, column);
    for (size_t j = 0; j < k; j++) clb_add_scaled(rows, -u[j + k * q], whitened + j * rows, column);
    clb_scale(rows, 1 / u[k + k * q], column);
  }
  clb_copy(rows * q, whitened, solved);
  const double power = (spec->follow ? (double)p : 0) - spec->total_weight; /* with W's Jacobian */
  double value = -clb_dot(rows * q, whitened, whitened) / 2;
  for (size_t k = q; k-- > 0;) {
    double *column = solved + k * rows;
    for (size_t j = k + 1; j < q; j++) {
      clb_add_scaled(rows, -u[k + j * q], solved + j * rows, column);
    }
    clb_scale(rows, 1 / u[k + k * q], column);
    clb_copy(p, column, stacked + (2 * k + 1) * p);
    for (size_t j = 0; j <= k; j++) {
      point->d_u[j + k * q] = clb_dot(rows, whitened + j * rows, column);
    }
    point->d_u[k + k * q] += power / u[k + k * q];
    value += power * log(u[k + k * q] / spec->factor[k + k * q]);
  }
  return value;
}

/* Replaces K Z in `stacked` by the derivative by it. */
static double log_coefficient_prior(const multi_normal *model, double *stacked) {
  const clb_multi_normal_spec *spec = model->spec;
  double value = 0;
  for (size_t k = 0; k < model->q; k++) {
    for (size_t j = 0; j < model->p; j++) {
      const size_t at = j + k * model->p;
      double *term = stacked + at + k * model->p;
      const double coefficient = spec->coefficients[at] + *term;
      *term = 0;
      value += clb_prior_log_density(&spec->coefficient_priors[at], coefficient, term);
    }
  }
  return value;
}

/* From the derivative by Z to those by W and U. */
static void adjoint_coefficients(const multi_normal *model, const double *w,
                                 const covariance *point, const double *d_z, double *d_w) {
  const size_t p = model->p, q = model->q;
  const double *factor = model->spec->follow ? point->u : model->spec->factor;
  clb_clear(p * q, d_w);
  for (size_t k = 0; k < q; k++) {
    for (size_t j = 0; j <= k; j++) {
      clb_add_scaled(p, factor[j + k * q], d_z + k * p, d_w + j * p);
      if (model->spec->follow) point->d_u[j + k * q] += clb_dot(p, w + j * p, d_z + k * p);
    }
  }
}

/* Column k's part of the covariance's prior, with its Jacobians. It turns the derivative by U into
 * that by V. Where V's lengths are not the standard deviations they get chi distributions, under
 * which V'V is Wishart, and the correlations' prior is unchanged. */
static double log_column_prior(const multi_normal *model, const covariance *point, size_t k,
                               double *d_log_sd) {
  const clb_multi_normal_spec *spec = model->spec;
  const size_t q = model->q;
  const double *v = point->v + k * q, length = point->length[k];
  const double power = (double)q + 2 * spec->regularization - 1;
  double *d_v = point->d_u + k * q;
  double value = (power - (double)k) * log(v[k]) - power * log(length), d_log_length = -power;
  if (spec->separate) {
    const double by_sd = clb_dot(k + 1, d_v, point->u + k * q), ratio = length / model->start_sd[k];
    clb_scale(k + 1, point->sd[k] / length, d_v);
    value += spec->freedom * (log(ratio) - (ratio * ratio - 1) / 2);
    d_log_length += spec->freedom * (1 - ratio * ratio) - by_sd;
    if (model->own_sd) {
      *d_log_sd = by_sd;
      value += clb_prior_log_scale_density(&spec->sd_priors[k], log(point->sd[k]), d_log_sd);
    }
  } else {
    value += clb_prior_log_scale_density(&spec->sd_priors[k], log(length), &d_log_length);
  }
  clb_add_scaled(k + 1, d_log_length / (length * length), v, d_v);
  d_v[k] += (power - (double)k) / v[k];
  return value;
}

static double log_covariance_prior(const multi_normal *model, const covariance *point,
                                   double *d_a) {
  const size_t q = model->q;
  const double *factor = model->spec->factor;
  double value = 0;
  clb_clear(triangle(q), d_a);
  for (size_t k = 0; k < q; k++) {
    double d_log_sd = 0;
    value += log_column_prior(model, point, k, &d_log_sd);
    if (model->own_sd) d_a[triangle(q) + k] = model->log_step * d_log_sd;
    const double *d_v = point->d_u + k * q;
    for (size_t j = 0; j <= k; j++) {
      const double diagonal = point->v[j + j * q] / factor[j + j * q];
      clb_add_scaled(j, model->step * factor[j + k * q], d_v, d_a + triangle(j));
      d_a[triangle(j) + j] += model->log_step * diagonal * factor[j + k * q] * d_v[j];
    }
  }
  return value;
}

static clb_status log_density(void *self, size_t count, const double *theta, double *value,
                              double *gradient, clb_error *err) {
  (void)err;
  const multi_normal *model = self;
  const size_t p = model->p, q = model->q, size = p * q, n = model->dimension;
  const double *basis = model->spec->basis;
  for (size_t c = 0; c < count; c++) {
    set_point(model, theta + c * n, &model->points[c], model->z + c * size);
  }
  if (p > 0) clb_product(false, false, 2 * p, count * q, p, basis, model->z, model->stacked);
  for (size_t c = 0; c < count; c++) {
    double *stacked = model->stacked + 2 * c * size;
    value[c] =
        log_likelihood(model, &model->points[c], stacked) + log_coefficient_prior(model, stacked);
  }
  if (p > 0) clb_product(true, false, p, count * q, 2 * p, basis, model->stacked, model->z);
  for (size_t c = 0; c < count; c++) {
    const covariance *point = &model->points[c];
    adjoint_coefficients(model, theta + c * n, point, model->z + c * size, gradient + c * n);
    value[c] += log_covariance_prior(model, point, gradient + c * n + size);
  }
  return CLB_OK;
}

static void write_draw(const multi_normal *model, const double *theta, double *values) {
  const size_t q = model->q;
  const covariance *point = model->points;
  set_point(model, theta, point, values);
  if (model->spec->shift != NULL) clb_add_scaled(model->p * q, 1, model->spec->shift, values);
  values += model->p * q;
  clb_copy(q, point->sd, values);
  values += q;
  for (size_t j = 0; j < q; j++) {
    for (size_t k = j + 1; k < q; k++) {
      *values++ =
          clb_dot(j + 1, point->v + j * q, point->v + k * q) / point->length[j] / point->length[k];
    }
  }
}

static clb_status write_array(void *self, const clb_draw_batch *draws, double *values,
                              clb_error *err) {
  (void)err;
  const multi_normal *model = self;
  const size_t width = clb_multi_normal_variables(model->spec).unthinned;
  for (size_t k = 0; k < draws->count; k++) {
    write_draw(model, draws->theta + k * model->dimension, values + k * width);
  }
  return CLB_OK;
}

static multi_normal *create(const clb_multi_normal_spec *spec, size_t chains, clb_arena *arena) {
  const size_t p = spec->columns, q = spec->responses;
  const bool own_sd = spec->separate && spec->sd_priors[0].kind != CLB_CONSTANT;
  multi_normal *model = CLB_TAKE(arena, multi_normal, 1);
  if (arena->failed) return NULL;
  *model = (multi_normal){.spec = spec,
                          .p = p,
                          .q = q,
                          .dimension = p * q + triangle(q) + (own_sd ? q : 0),
                          .own_sd = own_sd,
                          .step = 1 / sqrt(spec->freedom),
                          .log_step = 1 / sqrt(2 * spec->freedom),
                          .start_sd = CLB_TAKE(arena, double, q),
                          .points = CLB_TAKE(arena, covariance, chains),
                          .z = CLB_TAKE(arena, double, (chains * p * q)),
                          .stacked = CLB_TAKE(arena, double, (2 * chains * p * q)),
                          .whitened = CLB_TAKE(arena, double, ((p + q) * q)),
                          .solved = CLB_TAKE(arena, double, ((p + q) * q))};
  for (size_t c = 0; c < chains && !arena->failed; c++) {
    model->points[c] = (covariance){
        CLB_TAKE(arena, double, (q * q)), CLB_TAKE(arena, double, (q * q)),
        CLB_TAKE(arena, double, (q * q)), CLB_TAKE(arena, double, q), CLB_TAKE(arena, double, q)};
  }
  for (size_t k = 0; k < q && !arena->failed; k++) {
    model->start_sd[k] = sqrt(clb_dot(k + 1, spec->factor + k * q, spec->factor + k * q));
  }
  return arena->failed ? NULL : model;
}

clb_status clb_multi_normal_target(const clb_multi_normal_spec *spec, size_t chains,
                                   clb_arena *arena, clb_target *target, clb_error *err) {
  multi_normal *model = create(spec, chains, arena);
  if (model == NULL) return clb_no_memory(err, "the model");
  const size_t n = model->dimension;
  const double *origin = CLB_TAKE(arena, double, n);
  double *gradient = CLB_TAKE(arena, double, n), value = 0;
  if (arena->failed) return clb_no_memory(err, "the model");
  CLB_TRY(log_density(model, 1, origin, &value, gradient, err));
  const bool central = clb_dot(n, gradient, gradient) < 0.25 * (double)n;
  const bool search = spec->search || !central || n <= ALWAYS_SEARCHED;
  *target = (clb_target){.self = model,
                         .dimension = n,
                         .log_density = log_density,
                         .write_array = write_array,
                         .variables = clb_multi_normal_variables(spec)};
  *(search ? &target->inits.theta : &target->laplace.mode) = origin;
  return CLB_OK;
}
