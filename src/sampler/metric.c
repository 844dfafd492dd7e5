#include "sampler/metric.h"

#include <math.h>

#include "linalg/small.h"

/* Past this, a Hessian from differences of gradients costs more than it saves. */
enum { LARGEST_FOUND_HESSIAN = 500 };

clb_status clb_metric_start(clb_metric *metric, const clb_target *target, clb_arena *arena,
                            clb_error *err) {
  const size_t moving = target->dimension - target->hyper.count;
  size_t dense = target->laplace.dense_size;
  if (target->laplace.mode == NULL) dense = moving <= LARGEST_FOUND_HESSIAN ? moving : 0;
  *metric = (clb_metric){.dimension = target->dimension,
                         .moving = moving,
                         .dense_size = dense,
                         .location = CLB_TAKE(arena, double, moving),
                         .factor = CLB_TAKE(arena, double, (dense * dense)),
                         .scale = CLB_TAKE(arena, double, moving)};
  if (arena->failed) return clb_no_memory(err, "the mass matrix");

  for (size_t j = 0; j < moving; j++) metric->scale[j] = 1;
  if (target->laplace.mode == NULL) {
    clb_copy(moving, target->inits.theta, metric->location);
    clb_set_identity(dense, metric->factor);
    return CLB_OK;
  }
  clb_copy(moving, target->laplace.mode, metric->location);
  clb_copy(dense * dense, target->laplace.precision_cholesky, metric->factor);
  if (clb_upper_invert(dense, metric->factor)) return CLB_OK;
  return clb_fail(err, CLB_NUMERICAL,
                  "The posterior's curvature is singular. Rescale the data or tighten the priors.");
}

static void apply_low_rank(const clb_metric *metric, double *x) {
  for (size_t k = 0; k < metric->rank; k++) {
    const double *direction = metric->directions + k * metric->moving;
    clb_add_scaled(metric->moving, metric->weights[k] * clb_dot(metric->moving, direction, x),
                   direction, x);
  }
}

void clb_metric_to_target(const clb_metric *metric, const double *z, double *theta) {
  const size_t dense = metric->dense_size;
  clb_copy(metric->dimension, z, theta);
  apply_low_rank(metric, theta);
  clb_upper_times(dense, metric->factor, theta);
  clb_multiply_each(metric->moving - dense, metric->scale + dense, theta + dense, theta + dense);
  clb_add_scaled(metric->moving, 1, metric->location, theta);
}

void clb_metric_from_target(const clb_metric *metric, const double *theta, double *z) {
  for (size_t j = 0; j < metric->moving; j++) {
    z[j] = (theta[j] - metric->location[j]) / (j < metric->dense_size ? 1 : metric->scale[j]);
  }
  clb_upper_solve(metric->dense_size, metric->factor, z);
}

void clb_metric_adjoint(const clb_metric *metric, const double *gradient, double *gradient_z) {
  const size_t dense = metric->dense_size;
  clb_copy(dense, gradient, gradient_z);
  clb_upper_transposed_times(dense, metric->factor, gradient_z);
  clb_multiply_each(metric->moving - dense, metric->scale + dense, gradient + dense,
                    gradient_z + dense);
  apply_low_rank(metric, gradient_z);
}

double clb_metric_log_determinant(const clb_metric *metric) {
  double sum = clb_upper_log_determinant(metric->dense_size, metric->factor);
  for (size_t j = metric->dense_size; j < metric->moving; j++) sum += log(metric->scale[j]);
  for (size_t k = 0; k < metric->rank; k++) sum += log1p(metric->weights[k]);
  return sum;
}

void clb_metric_relocate(clb_metric *metric, const double *z, double *work) {
  clb_metric_to_target(metric, z, work);
  clb_copy(metric->moving, work, metric->location);
}

void clb_metric_rescale(clb_metric *metric, size_t j, double by) {
  if (j < metric->dense_size) clb_scale(j + 1, by, metric->factor + j * metric->dense_size);
  metric->scale[j] *= by;
}

void clb_metric_whiten(clb_metric *metric, const double *cholesky) {
  const size_t n = metric->dense_size;
  for (size_t j = 0; j < n; j++) {
    double *column = metric->factor + j * n;
    for (size_t k = 0; k < j; k++) {
      clb_add_scaled(k + 1, -cholesky[k + j * n], metric->factor + k * n, column);
    }
    clb_scale(j + 1, 1 / cholesky[j + j * n], column);
  }
}
