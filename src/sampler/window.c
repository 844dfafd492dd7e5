#include "sampler/window.h"

#include <math.h>

#include "linalg/small.h"

/* A window has too few draws to learn a larger covariance matrix. */
enum { LARGEST_FULL_REFIT = 100 };
/* N(0, I) counts as this many draws in every estimate. */
static const double prior_draws = 5;

enum { SUM_Z, SUM_Z2, SUM_GRADIENT, SUM_GRADIENT2, SUM_JUMP2, PREVIOUS_Z, SUM_KINDS };

clb_status clb_window_start(clb_window *window, clb_ensemble *ensemble, size_t capacity,
                            clb_error *err) {
  const size_t chains = ensemble->control->chains, draws = capacity * chains;
  const size_t full =
      ensemble->metric.dense_size <= LARGEST_FULL_REFIT ? ensemble->metric.dense_size : 0;
  clb_arena *arena = &ensemble->arena;
  *window = (clb_window){
      .ensemble = ensemble,
      .capacity = capacity,
      .full = full,
      .count = CLB_TAKE(arena, size_t, chains),
      .sums = CLB_TAKE(arena, double, (chains * SUM_KINDS * ensemble->metric.moving)),
      .z = CLB_TAKE(arena, double, (draws * full)),
      .gradient = CLB_TAKE(arena, double, (draws * full)),
      .work = CLB_TAKE(arena, double, (2 * ensemble->metric.dimension + 3 * full * full)),
      .hyper = CLB_TAKE(arena, double, (draws * ensemble->target->hyper.count))};
  return arena->failed ? clb_no_memory(err, "the warm-up's draws") : CLB_OK;
}

void clb_window_clear(clb_window *window) {
  const size_t chains = window->ensemble->control->chains;
  for (size_t k = 0; k < chains; k++) window->count[k] = 0;
  clb_clear(chains * SUM_KINDS * window->ensemble->metric.moving, window->sums);
}

void clb_window_add(clb_window *window, const clb_chain *chain) {
  const size_t n = window->ensemble->metric.moving, hyper = window->ensemble->target->hyper.count;
  const size_t earlier = window->count[chain->index];
  if (earlier == window->capacity) return;
  const size_t draw = earlier * window->ensemble->control->chains + chain->index;
  const double *z = chain->current.z, *gradient = chain->current.gradient;
  double *sums = window->sums + chain->index * SUM_KINDS * n;
  for (size_t j = 0; j < n; j++) {
    const double jump = earlier == 0 ? 0 : z[j] - sums[PREVIOUS_Z * n + j];
    sums[SUM_Z * n + j] += z[j];
    sums[SUM_Z2 * n + j] += z[j] * z[j];
    sums[SUM_GRADIENT * n + j] += gradient[j];
    sums[SUM_GRADIENT2 * n + j] += gradient[j] * gradient[j];
    sums[SUM_JUMP2 * n + j] += jump * jump;
    sums[PREVIOUS_Z * n + j] = z[j];
  }
  clb_copy(window->full, z, window->z + draw * window->full);
  clb_copy(window->full, gradient, window->gradient + draw * window->full);
  clb_copy(hyper, z + n, window->hyper + draw * hyper);
  window->count[chain->index]++;
}

static size_t draw_count(const clb_window *window) {
  return window->count[0] * window->ensemble->control->chains;
}

static double mean_of(const clb_window *window, size_t kind, size_t j) {
  const size_t n = window->ensemble->metric.moving;
  double total = 0;
  for (size_t k = 0; k < window->ensemble->control->chains; k++) {
    total += window->sums[(k * SUM_KINDS + kind) * n + j];
  }
  return total / (double)draw_count(window);
}

/* `kind` is the sum of values, and the next kind that of their squares. */
static double variance_of(const clb_window *window, size_t kind, size_t j) {
  const double mean = mean_of(window, kind, j);
  return fmax(mean_of(window, kind + 1, j) - mean * mean, 0);
}

double clb_window_autocorrelation(const clb_window *window) {
  double largest = 0;
  for (size_t j = 0; j < window->ensemble->metric.moving; j++) {
    const double variance = variance_of(window, SUM_Z, j);
    largest = fmax(largest, variance > 0 ? 1 - mean_of(window, SUM_JUMP2, j) / variance / 2 : 1);
  }
  return largest;
}

/* Centres the draws in place. */
static void covariance_of(const clb_window *window, size_t kind, double *draws, double *out) {
  const size_t n = window->full, count = draw_count(window);
  for (size_t j = 0; j < n; j++) {
    const double mean = mean_of(window, kind, j);
    for (size_t i = 0; i < count; i++) draws[j + i * n] -= mean;
  }
  clb_product(false, true, n, n, count, draws, draws, out);
  for (size_t j = 0; j < n; j++) out[j + j * n] += prior_draws;
  clb_scale(n * n, 1 / (double)count, out);
}

static void sandwich(size_t n, const double *outer, double *inner, double *work) {
  clb_product(false, false, n, n, n, outer, inner, work);
  clb_product(false, false, n, n, n, work, outer, inner);
}

/* The precision P with P cov(z) P = cov(gradient). For a normal target the sampling noise of the
 * two covariances cancels, so a few draws are enough. `work` holds two more matrices. */
static clb_status fit_precision(clb_window *window, double *precision, double *work,
                                clb_error *err) {
  const size_t n = window->full;
  double *half = work + n * n;
  covariance_of(window, SUM_GRADIENT, window->gradient, half);
  covariance_of(window, SUM_Z, window->z, precision);
  CLB_TRY(clb_symmetric_power(n, half, 0.5, 1e-30, err));
  sandwich(n, half, precision, work);
  CLB_TRY(clb_symmetric_power(n, precision, -0.5, 1e-30, err));
  sandwich(n, half, precision, work);
  return CLB_OK;
}

/* The mean of the draws, less its error as the mean gradient shows it. A heavy tail could make
 * that correction wild, so it stays within two standard deviations. */
static double corrected_mean(const clb_window *window, size_t j, double correction) {
  const double limit = 2 * sqrt(variance_of(window, SUM_Z, j));
  return mean_of(window, SUM_Z, j) + fmax(-limit, fmin(correction, limit));
}

clb_status clb_window_refit_metric(clb_window *window, clb_error *err) {
  if (draw_count(window) < 10) return CLB_OK;
  clb_ensemble *ensemble = window->ensemble;
  clb_metric *metric = &ensemble->metric;
  const size_t n = metric->moving, full = window->full;
  const double ridge = prior_draws / (double)draw_count(window);
  double *origin = window->work, *scale = origin + metric->dimension, *cholesky = scale + n;

  CLB_TRY(fit_precision(window, cholesky, cholesky + full * full, err));
  if (!clb_cholesky(full, cholesky)) clb_set_identity(full, cholesky);
  for (size_t j = 0; j < n; j++) {
    origin[j] = mean_of(window, SUM_GRADIENT, j);
    scale[j] = j < full ? 1
                        : sqrt(sqrt((variance_of(window, SUM_Z, j) + ridge) /
                                    (variance_of(window, SUM_GRADIENT, j) + ridge)));
  }
  clb_upper_transposed_solve(full, cholesky, origin);
  clb_upper_solve(full, cholesky, origin);
  for (size_t j = 0; j < n; j++) {
    origin[j] = corrected_mean(window, j, origin[j] * scale[j] * scale[j]);
  }

  clb_metric_relocate(metric, origin, ensemble->theta);
  if (full > 0) clb_metric_whiten(metric, cholesky);
  for (size_t j = full; j < n; j++) clb_metric_rescale(metric, j, scale[j]);
  for (size_t k = 0; k < ensemble->control->chains; k++) {
    double *z = ensemble->chains[k].trial.z;
    clb_copy(metric->dimension, ensemble->chains[k].current.z, z);
    for (size_t j = 0; j < n; j++) z[j] = (z[j] - origin[j]) / scale[j];
    clb_upper_times(full, cholesky, z);
  }
  return clb_ensemble_settle(ensemble, -INFINITY, err);
}

void clb_window_refit_proposal(const clb_window *window, double inertia) {
  clb_proposal_refit(&window->ensemble->adaptation.proposal, draw_count(window), window->hyper,
                     NULL, inertia);
}
