/* The mode and curvature of a target that gives only gradients. Rounds of L-BFGS alternate with a
 * Hessian from differences, which whitens the map, so the parameters' scales do not matter. */
#include <math.h>

#include "core/linalg.h"
#include "sampler/ensemble.h"

enum { HISTORY = 8, ROUNDS = 8 };

typedef struct {
  clb_ensemble *ensemble;
  size_t n;
  clb_point best;
  double *direction;
  double *moves, *changes; /* n x HISTORY: steps taken, and the fall in gradient over each */
  size_t pairs;
  double *hessian;
} search;

static void choose_direction(search *state) {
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

static void take_trial(search *state) {
  const size_t n = state->n, k = state->pairs % HISTORY;
  clb_point *trial = &state->ensemble->chains->trial;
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

/* Leaves the map's centre, and `best`, at the highest point found. */
static clb_status climb(search *state, size_t iterations, bool *level, clb_error *err) {
  const size_t n = state->n;
  clb_ensemble *ensemble = state->ensemble;
  clb_point *trial = &ensemble->chains->trial;
  clb_clear(n, trial->z);
  CLB_TRY(clb_ensemble_evaluate(ensemble, 1, err));
  clb_swap_points(&state->best, trial);
  state->pairs = 0;
  *level = false;
  for (size_t i = 0; i < iterations && isfinite(state->best.value) && !*level; i++) {
    choose_direction(state);
    const double slope = clb_dot(n, state->direction, state->best.gradient);
    *level = slope < 1e-3;
    bool gained = false;
    for (int halvings = 0; halvings < 60 && !gained && !*level; halvings += 2) {
      const double fraction = ldexp(1, -halvings);
      clb_copy(n, state->best.z, trial->z);
      clb_add_scaled(n, fraction, state->direction, trial->z);
      CLB_TRY(clb_ensemble_evaluate(ensemble, 1, err));
      gained = trial->value > state->best.value + 1e-4 * fraction * slope;
    }
    if (!gained) break;
    take_trial(state);
  }
  clb_map_recentre(&ensemble->map, state->best.z, state->direction);
  return CLB_OK;
}

/* Minus the Hessian at the centre. A column whose step leaves the support is not finite. */
static clb_status differentiate(search *state, clb_error *err) {
  const size_t n = state->n, chains = state->ensemble->control->chains;
  const double step = 1e-4;
  for (size_t first = 0; first < n; first += chains) {
    const size_t count = n - first < chains ? n - first : chains;
    for (size_t k = 0; k < count; k++) {
      clb_clear(n, state->ensemble->chains[k].trial.z);
      state->ensemble->chains[k].trial.z[first + k] = step;
    }
    CLB_TRY(clb_ensemble_evaluate(state->ensemble, count, err));
    for (size_t k = 0; k < count; k++) {
      const clb_point *trial = &state->ensemble->chains[k].trial;
      for (size_t j = 0; j < n; j++) {
        state->hessian[j + (first + k) * n] =
            isfinite(trial->value) ? (state->best.gradient[j] - trial->gradient[j]) / step : NAN;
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

static clb_status alternate(search *state, bool *found, clb_error *err) {
  const size_t n = state->n;
  if (state->ensemble->map.dense == 0) return climb(state, 500, found, err);
  double *root = state->hessian + n * n;
  for (size_t round = 0; round < ROUNDS; round++) {
    bool level = false;
    CLB_TRY(climb(state, 15 + 2 * n, &level, err));
    if (!isfinite(state->best.value)) return CLB_OK;
    CLB_TRY(differentiate(state, err));
    if (!clb_all_finite(n * n, state->hessian)) return CLB_OK;
    clb_copy(n * n, state->hessian, root);
    const bool concave = clb_cholesky(n, root);
    if (!concave) {
      CLB_TRY(clb_symmetric_power(n, state->hessian, 1, 1e-4, err));
      clb_copy(n * n, state->hessian, root);
      if (!clb_cholesky(n, root)) return CLB_OK;
    }
    clb_map_whiten(&state->ensemble->map, root);
    double *gradient = state->best.gradient;
    clb_upper_transposed_solve(n, root, gradient);
    *found = concave && clb_dot(n, gradient, gradient) < 0.01;
    if (*found) return CLB_OK;
  }
  return CLB_OK;
}

clb_status clb_find_mode(clb_ensemble *ensemble, bool *found, clb_error *err) {
  clb_map *map = &ensemble->map;
  clb_arena *arena = &ensemble->arena;
  const size_t n = map->dimension;
  search state = {.ensemble = ensemble,
                  .n = n,
                  .best = {CLB_TAKE(arena, double, n), CLB_TAKE(arena, double, n), 0},
                  .direction = CLB_TAKE(arena, double, n),
                  .moves = CLB_TAKE(arena, double, (n * HISTORY)),
                  .changes = CLB_TAKE(arena, double, (n * HISTORY)),
                  .hessian = CLB_TAKE(arena, double, 2 * map->dense * map->dense)};
  if (arena->failed) return clb_no_memory(err, "the search for the mode");
  *found = false;
  CLB_TRY(alternate(&state, found, err));
  if (!*found) {
    clb_copy(n, ensemble->target->centre, map->centre);
    clb_set_identity(map->dense, map->factor);
  }
  return CLB_OK;
}
