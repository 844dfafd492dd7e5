/* The linear map from the sampler's coordinates z, in which the target is about N(0, I), to the
 * target's own. Hyperparameters pass through unchanged. */
#ifndef CLB_SAMPLER_METRIC_H
#define CLB_SAMPLER_METRIC_H

#include "base/memory.h"
#include "target/target.h"

/* theta = centre + diag(factor, scale) (z + sum_k stretch_k direction_k direction_k' z) */
typedef struct {
  size_t dimension;
  size_t moving; /* the coordinates that have a gradient */
  size_t dense;
  double *centre;
  double *factor; /* dense x dense, upper triangular */
  double *scale;  /* by coordinate; used after the dense ones */
  size_t rank;
  double *directions, *stretch; /* orthonormal: moving x rank */
} clb_map;

CLB_MUST_USE clb_status clb_map_start(clb_map *map, const clb_target *target, clb_arena *arena,
                                      clb_error *err);

void clb_map_forward(const clb_map *map, const double *z, double *theta);
void clb_map_pull_back(const clb_map *map, const double *gradient, double *gradient_z);
double clb_map_log_determinant(const clb_map *map);

/* Puts the origin at z. `work` has `dimension` places. */
void clb_map_recentre(clb_map *map, const double *z, double *work);
/* Makes one unit of the new coordinate j equal to `by` units of the old. */
void clb_map_rescale(clb_map *map, size_t j, double by);
/* Makes `root` times the old dense coordinates the new ones. */
void clb_map_whiten(clb_map *map, const double *root);

#endif
