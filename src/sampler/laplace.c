/* The Laplace approximation of a target that gives only gradients. Rounds of L-BFGS alternate with
 * a Hessian from differences, which refits the metric, so the parameters' scales do not matter. */
#include <math.h>

#include "linalg/small.h"
#include "sampler/ensemble.h"

enum { HISTORY = 8, ROUNDS = 8, PROBES = 4, BALANCINGS = 5, TRIAL_DRAWS = 24 };

typedef struct {
  clb_ensemble *ensemble;
  size_t n;
  clb_chain_point best;
  double *direction;
  double *moves, *changes; /* n x HISTORY: steps taken, and the fall in gradient over each */
  size_t pairs;
  double *hessian;
  clb_stream stream;
} mode_search;

static void choose_direction(mode_search *state) {
  const size_t n = state->n, oldest = state->pairs > HISTORY ? state->pairs - HISTORY : 0;
  double *direction = state->direction, share[HISTORY] = {0}, curvature[HISTORY] = {0};
  clb_copy(n, state->best.gradient, direction);
  double length = 1 / fmax(1, sqrt(clb_dot(n, direction, direction)));
  for (size_t pair = state->pairs; pair-- > oldest;) {
    const size_t k = pair % HISTORY;
    const double *move = state->moves + k * n, *change = state->changes + k * n;
    curvature[k] = clb_dot(n, move, change);
    share[k] = clb_dot(n, move, direction) / curvature[k];
    clb_add_scaled(n, -share[k], change, direction);
    if (pair + 1 == state->pairs) length = curvature[k] / clb_dot(n, change, change);
  }
  clb_scale(n, length, direction);
  for (size_t pair = oldest; pair < state->pairs; pair++) {
    const size_t k = pair % HISTORY;
    const double undone = clb_dot(n, state->changes + k * n, direction) / curvature[k];
    clb_add_scaled(n, share[k] - undone, state->moves + k * n, direction);
  }
}

static void take_trial(mode_search *state) {
  const size_t n = state->n, k = state->pairs % HISTORY;
  clb_chain_point *trial = &state->ensemble->chains->trial;
  double curvature = 0;
  for (size_t j = 0; j < n; j++) {
    curvature += (trial->z[j] - state->best.z[j]) * (state->best.gradient[j] - trial->gradient[j]);
  }
  if (curvature > 0) {
    for (size_t j = 0; j < n; j++) {
      state->moves[j + k * n] = trial->z[j] - state->best.z[j];
      state->changes[j + k * n] = state->best.gradient[j] - trial->gradient[j];
    }
    state->pairs++;
  }
  clb_swap_points(&state->best, trial);
}

static clb_status visit_origin(mode_search *state, clb_error *err) {
  clb_chain_point *trial = &state->ensemble->chains->trial;
  clb_clear(state->n, trial->z);
  CLB_TRY(clb_ensemble_log_density(state->ensemble, 1, NULL, err));
  clb_swap_points(&state->best, trial);
  return CLB_OK;
}

/* Leaves the metric's location, and `best`, at the highest point found. */
static clb_status run_lbfgs(mode_search *state, size_t iterations, bool *converged,
                            clb_error *err) {
  const size_t n = state->n;
  clb_ensemble *ensemble = state->ensemble;
  clb_chain_point *trial = &ensemble->chains->trial;
  CLB_TRY(visit_origin(state, err));
  state->pairs = 0;
  *converged = false;
  for (size_t i = 0; i < iterations && isfinite(state->best.lp) && !*converged; i++) {
    choose_direction(state);
    const double derivative = clb_dot(n, state->direction, state->best.gradient);
    *converged = derivative < 1e-3;
    bool gained = false;
    for (int halvings = 0; halvings < 60 && !gained && !*converged; halvings += 2) {
      const double fraction = ldexp(1, -halvings);
      clb_copy(n, state->best.z, trial->z);
      clb_add_scaled(n, fraction, state->direction, trial->z);
      CLB_TRY(clb_ensemble_log_density(ensemble, 1, NULL, err));
      gained = trial->lp > state->best.lp + 1e-4 * fraction * derivative;
    }
    if (!gained) break;
    take_trial(state);
  }
  clb_metric_relocate(&ensemble->metric, state->best.z, state->direction);
  return CLB_OK;
}

/* Minus the Hessian at the origin. A column whose step leaves the support is not finite. */
static clb_status differentiate(mode_search *state, clb_error *err) {
  const size_t n = state->n, chains = state->ensemble->control->chains;
  const double step = 1e-4;
  for (size_t first = 0; first < n; first += chains) {
    const size_t count = n - first < chains ? n - first : chains;
    for (size_t k = 0; k < count; k++) {
      clb_clear(n, state->ensemble->chains[k].trial.z);
      state->ensemble->chains[k].trial.z[first + k] = step;
    }
    CLB_TRY(clb_ensemble_log_density(state->ensemble, count, NULL, err));
    for (size_t k = 0; k < count; k++) {
      const clb_chain_point *trial = &state->ensemble->chains[k].trial;
      for (size_t j = 0; j < n; j++) {
        state->hessian[j + (first + k) * n] =
            isfinite(trial->lp) ? (state->best.gradient[j] - trial->gradient[j]) / step : NAN;
      }
    }
  }
  for (size_t j = 0; j < n; j++) {
    for (size_t i = 0; i < j; i++) {
      double *upper = &state->hessian[i + j * n], *lower = &state->hessian[j + i * n];
      *upper = *lower = (*upper + *lower) / 2;
    }
  }
  return CLB_OK;
}

/* Rescales the coordinates so that the Hessian's rows at the origin have lengths nearer to 1. Its
 * products with a few random signs estimate those lengths, whatever the dimension. */
static clb_status balance(mode_search *state, clb_error *err) {
  const size_t n = state->n;
  const double step = 1e-4;
  clb_chain_point *trial = &state->ensemble->chains->trial;
  double *squares = state->direction;
  CLB_TRY(visit_origin(state, err));
  clb_clear(n, squares);
  for (size_t probe = 0; probe < PROBES; probe++) {
    for (size_t j = 0; j < n; j++) {
      trial->z[j] = clb_stream_uniform(&state->stream) < 0.5 ? -step : step;
    }
    CLB_TRY(clb_ensemble_log_density(state->ensemble, 1, NULL, err));
    if (!isfinite(trial->lp) || !isfinite(state->best.lp)) return CLB_OK;
    for (size_t j = 0; j < n; j++) {
      squares[j] += pow((trial->gradient[j] - state->best.gradient[j]) / step, 2) / PROBES;
    }
  }
  for (size_t j = 0; j < n; j++) {
    if (squares[j] == 0) continue;
    clb_metric_rescale(&state->ensemble->metric, j, fmin(fmax(pow(squares[j], -0.25), 1e-4), 100));
  }
  return CLB_OK;
}

/* With too many coordinates for a Hessian, only their scales are found. */
static clb_status alternate_scales(mode_search *state, bool *found, clb_error *err) {
  double before = -INFINITY;
  for (size_t round = 0; round < ROUNDS && !*found; round++) {
    bool converged = false;
    for (size_t i = 0; i < BALANCINGS; i++) CLB_TRY(balance(state, err));
    CLB_TRY(run_lbfgs(state, 200, &converged, err));
    *found = state->best.lp < before + 1;
    before = state->best.lp;
  }
  return CLB_OK;
}

/* The mode of a hierarchical model lies deep in the neck of a funnel, where its Hessian says
 * nothing about the rest. Draws from the Laplace approximation then fall far below it. Nor can
 * chains start around a mode that lies on the edge of the support. */
static clb_status is_typical(mode_search *state, bool *typical, clb_error *err) {
  const size_t n = state->n;
  clb_chain_point *trial = &state->ensemble->chains->trial;
  size_t wild = 0;
  for (size_t i = 0; i < TRIAL_DRAWS; i++) {
    clb_stream_normals(&state->stream, n, trial->z);
    const double expected = clb_dot(n, trial->z, trial->z) / 2;
    CLB_TRY(clb_ensemble_log_density(state->ensemble, 1, NULL, err));
    if (isfinite(trial->lp)) {
      wild += state->best.lp - trial->lp > 3 * expected + 10;
      continue;
    }
    clb_scale(n, 1e-6, trial->z);
    CLB_TRY(clb_ensemble_log_density(state->ensemble, 1, NULL, err));
    wild += !isfinite(trial->lp);
  }
  *typical = wild < TRIAL_DRAWS / 6;
  return CLB_OK;
}

static clb_status alternate(mode_search *state, bool *found, clb_error *err) {
  const size_t n = state->n;
  if (state->ensemble->metric.dense_size == 0) return alternate_scales(state, found, err);
  double *cholesky = state->hessian + n * n;
  for (size_t round = 0; round < ROUNDS; round++) {
    bool converged = false;
    CLB_TRY(run_lbfgs(state, 15 + 2 * n, &converged, err));
    if (!isfinite(state->best.lp)) return CLB_OK;
    CLB_TRY(differentiate(state, err));
    if (!clb_all_finite(n * n, state->hessian)) return CLB_OK;
    clb_copy(n * n, state->hessian, cholesky);
    const bool concave = clb_cholesky(n, cholesky);
    if (!concave) {
      CLB_TRY(clb_symmetric_power(n, state->hessian, 1, 1e-4, err));
      clb_copy(n * n, state->hessian, cholesky);
      if (!clb_cholesky(n, cholesky)) return CLB_OK;
    }
    clb_metric_whiten(&state->ensemble->metric, cholesky);
    double *gradient = state->best.gradient;
    clb_upper_transposed_solve(n, cholesky, gradient);
    *found = concave && clb_dot(n, gradient, gradient) < 0.01;
    if (*found) return CLB_OK;
  }
  return CLB_OK;
}

clb_status clb_find_laplace(clb_ensemble *ensemble, bool *found, clb_error *err) {
  clb_metric *metric = &ensemble->metric;
  clb_arena *arena = &ensemble->arena;
  const size_t n = metric->dimension;
  mode_search state = {
      .ensemble = ensemble,
      .n = n,
      .stream = clb_stream_start(ensemble->control->seed, ensemble->control->chains),
      .best = clb_new_point(n, arena),
      .direction = CLB_TAKE(arena, double, n),
      .moves = CLB_TAKE(arena, double, (n * HISTORY)),
      .changes = CLB_TAKE(arena, double, (n * HISTORY)),
      .hessian = CLB_TAKE(arena, double, 2 * metric->dense_size * metric->dense_size)};
  if (arena->failed) return clb_no_memory(err, "the search for the mode");
  *found = false;
  CLB_TRY(alternate(&state, found, err));
  if (*found && !ensemble->target->hints.costly_gradient) CLB_TRY(is_typical(&state, found, err));
  return *found ? CLB_OK : clb_metric_start(metric, ensemble->target, arena, err);
}
