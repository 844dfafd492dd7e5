#include "sampler/metric.h"

#include <math.h>

#include "linalg/small.h"

/* Past this, a Hessian from differences of gradients costs more than it saves. */
enum { LARGEST_FOUND_HESSIAN = 500 };

clb_status clb_map_start(clb_map *map, const clb_target *target, clb_arena *arena, clb_error *err) {
  const size_t moving = target->dimension - target->hyper;
  size_t dense = target->dense;
  if (target->root == NULL) dense = moving <= LARGEST_FOUND_HESSIAN ? moving : 0;
  *map = (clb_map){.dimension = target->dimension,
                   .moving = moving,
                   .dense = dense,
                   .centre = CLB_TAKE(arena, double, moving),
                   .factor = CLB_TAKE(arena, double, (dense * dense)),
                   .scale = CLB_TAKE(arena, double, moving)};
  if (arena->failed) return clb_no_memory(err, "the sampler's map");
  clb_copy(moving, target->centre, map->centre);
  for (size_t j = 0; j < moving; j++) map->scale[j] = 1;
  if (target->root == NULL) {
    clb_set_identity(dense, map->factor);
    return CLB_OK;
  }
  clb_copy(dense * dense, target->root, map->factor);
  if (clb_upper_invert(dense, map->factor)) return CLB_OK;
  return clb_fail(err, CLB_NUMERICAL,
                  "The posterior's curvature is singular. Rescale the data or tighten the priors.");
}

static void stretch(const clb_map *map, double *x) {
  for (size_t k = 0; k < map->rank; k++) {
    const double *direction = map->directions + k * map->moving;
    clb_add_scaled(map->moving, map->stretch[k] * clb_dot(map->moving, direction, x), direction, x);
  }
}

void clb_map_forward(const clb_map *map, const double *z, double *theta) {
  const size_t dense = map->dense;
  clb_copy(map->dimension, z, theta);
  stretch(map, theta);
  clb_upper_times(dense, map->factor, theta);
  clb_multiply_each(map->moving - dense, map->scale + dense, theta + dense, theta + dense);
  clb_add_scaled(map->moving, 1, map->centre, theta);
}

void clb_map_pull_back(const clb_map *map, const double *gradient, double *gradient_z) {
  const size_t dense = map->dense;
  clb_copy(dense, gradient, gradient_z);
  clb_upper_transposed_times(dense, map->factor, gradient_z);
  clb_multiply_each(map->moving - dense, map->scale + dense, gradient + dense, gradient_z + dense);
  stretch(map, gradient_z);
}

double clb_map_log_determinant(const clb_map *map) {
  double sum = clb_upper_log_determinant(map->dense, map->factor);
  for (size_t j = map->dense; j < map->moving; j++) sum += log(map->scale[j]);
  for (size_t k = 0; k < map->rank; k++) sum += log1p(map->stretch[k]);
  return sum;
}

void clb_map_recentre(clb_map *map, const double *z, double *work) {
  clb_map_forward(map, z, work);
  clb_copy(map->moving, work, map->centre);
}

void clb_map_rescale(clb_map *map, size_t j, double by) {
  if (j < map->dense) clb_scale(j + 1, by, map->factor + j * map->dense);
  map->scale[j] *= by;
}

void clb_map_whiten(clb_map *map, const double *root) {
  const size_t n = map->dense;
  for (size_t j = 0; j < n; j++) {
    double *column = map->factor + j * n;
    for (size_t k = 0; k < j; k++) {
      clb_add_scaled(k + 1, -root[k + j * n], map->factor + k * n, column);
    }
    clb_scale(j + 1, 1 / root[j + j * n], column);
  }
}
