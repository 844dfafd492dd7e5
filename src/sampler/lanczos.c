/* Finds the directions in which the whitened target is far from N(0, I), such as the cluster means
 * of two factors that mostly keep to the same clusters. Block Lanczos on differences of gradients
 * gives the extreme eigenvectors of the Hessian without forming it. */
#include <math.h>

#include "base/sizes.h"
#include "linalg/small.h"
#include "sampler/ensemble.h"

enum { BLOCK = 4, FIRST_LOOK = 8 * BLOCK, MOST_VECTORS = 320, MOST_VALUES = 20000000 };
/* Eigenvalues between these are close enough to 1. */
static const double flat = 0.3, steep = 5;

typedef struct {
  clb_ensemble *ensemble;
  size_t n, capacity;
  size_t size, multiplied; /* vectors in the basis, and those whose product is known */
  double *basis, *mode_gradient;
  double *projected; /* capacity x capacity: basis' H basis */
  double *vectors, *values;
} krylov;

static void set_trial(const krylov *space, clb_chain *chain, const double *direction) {
  const clb_target *target = space->ensemble->target;
  clb_clear(space->n, chain->trial.z);
  if (direction != NULL) clb_add_scaled(space->n, 1e-3, direction, chain->trial.z);
  clb_copy(target->hyper.count, target->hyper.location, chain->trial.z + space->n);
}

/* Adds the part of x that is new to the basis. `parts`, if given, gets x's coordinates. One sweep
 * would lose orthogonality as eigenvectors converge, and the metric's adjoint relies on it. */
static void extend(krylov *space, double *x, double *parts) {
  const size_t n = space->n;
  for (size_t sweep = 0; sweep < 2; sweep++) {
    for (size_t k = 0; k < space->size; k++) {
      const double part = clb_dot(n, space->basis + k * n, x);
      clb_add_scaled(n, -part, space->basis + k * n, x);
      if (parts != NULL) parts[k] += part;
    }
  }
  const double length = sqrt(clb_dot(n, x, x));
  if (space->size == space->capacity || !(length > 1e-3)) return;
  if (parts != NULL) parts[space->size] = length;
  clb_scale(n, 1 / length, x);
  clb_copy(n, x, space->basis + space->size++ * n);
}

static clb_status multiply_until(krylov *space, size_t goal, clb_error *err) {
  clb_ensemble *ensemble = space->ensemble;
  const size_t n = space->n;
  while (space->multiplied < goal && space->multiplied < space->size) {
    const size_t count = clb_least(space->size - space->multiplied, ensemble->control->chains);
    for (size_t k = 0; k < count; k++) {
      set_trial(space, &ensemble->chains[k], space->basis + (space->multiplied + k) * n);
    }
    CLB_TRY(clb_ensemble_log_density(ensemble, count, NULL, err));
    for (size_t k = 0; k < count; k++) {
      clb_chain_point *trial = &ensemble->chains[k].trial;
      if (!isfinite(trial->lp)) {
        space->size = space->multiplied;
        return CLB_OK;
      }
      clb_add_scaled(n, -1, space->mode_gradient, trial->gradient);
      clb_scale(n, -1e3, trial->gradient);
      extend(space, trial->gradient, space->projected + space->multiplied++ * space->capacity);
    }
  }
  return CLB_OK;
}

static bool is_extreme(double eigenvalue) {
  return (eigenvalue > 0 && eigenvalue < flat) || eigenvalue > steep;
}

static clb_status count_extremes(krylov *space, size_t *count, clb_error *err) {
  const size_t m = space->multiplied;
  for (size_t j = 0; j < m; j++) {
    clb_copy(m, space->projected + j * space->capacity, space->vectors + j * m);
  }
  CLB_TRY(clb_eigen(m, space->vectors, space->values, err));
  *count = 0;
  for (size_t j = 0; j < m; j++) *count += is_extreme(space->values[j]);
  return CLB_OK;
}

static clb_status set_low_rank(const krylov *space, size_t count, clb_error *err) {
  const size_t n = space->n, m = space->multiplied;
  clb_metric *metric = &space->ensemble->metric;
  metric->directions = CLB_TAKE(&space->ensemble->arena, double, (n * count));
  metric->weights = CLB_TAKE(&space->ensemble->arena, double, count);
  if (space->ensemble->arena.failed) return clb_no_memory(err, "the mass matrix");
  for (size_t j = 0; j < m; j++) {
    if (!is_extreme(space->values[j])) continue;
    clb_product(false, false, n, 1, m, space->basis, space->vectors + j * m,
                metric->directions + metric->rank * n);
    metric->weights[metric->rank++] = 1 / sqrt(space->values[j]) - 1;
  }
  return CLB_OK;
}

static clb_status explore(krylov *space, clb_error *err) {
  clb_chain *chain = space->ensemble->chains;
  set_trial(space, chain, NULL);
  CLB_TRY(clb_ensemble_log_density(space->ensemble, 1, NULL, err));
  clb_copy(space->n, chain->trial.gradient, space->mode_gradient);
  for (size_t k = 0; k < BLOCK; k++) {
    clb_stream_normals(&chain->stream, space->n, chain->momentum);
    extend(space, chain->momentum, NULL);
  }
  /* Grow the basis until it is several times larger than what it has found. */
  size_t found = 0;
  for (size_t goal = FIRST_LOOK; goal > space->multiplied && space->multiplied < space->size;) {
    CLB_TRY(multiply_until(space, goal, err));
    CLB_TRY(count_extremes(space, &found, err));
    if (found > 0) goal = 2 * (size_t)FIRST_LOOK + 6 * found;
  }
  return set_low_rank(space, found, err);
}

clb_status clb_find_lanczos_directions(clb_ensemble *ensemble, clb_error *err) {
  const size_t n = ensemble->metric.moving;
  const size_t capacity = clb_least(clb_clamp(MOST_VALUES / n, FIRST_LOOK, MOST_VECTORS), n);
  clb_arena arena = {0};
  krylov space = {.ensemble = ensemble,
                  .n = n,
                  .capacity = capacity,
                  .basis = CLB_TAKE(&arena, double, (n * capacity)),
                  .mode_gradient = CLB_TAKE(&arena, double, n),
                  .projected = CLB_TAKE(&arena, double, (capacity * capacity)),
                  .vectors = CLB_TAKE(&arena, double, (capacity * capacity)),
                  .values = CLB_TAKE(&arena, double, capacity)};
  const clb_status status =
      arena.failed ? clb_no_memory(err, "the mass matrix") : explore(&space, err);
  clb_arena_release(&arena);
  return status;
}
