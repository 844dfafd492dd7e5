/* The effects' reparameterisation with its long vectors on a device: see target/resident.h. */
#ifndef CLB_MODEL_REGRESSION_GROUP_LEVEL_RESIDENT_H
#define CLB_MODEL_REGRESSION_GROUP_LEVEL_RESIDENT_H

#include "glm/group_level/factor.h"
#include "model/regression/workspace.h"
#include "target/resident.h"

/* The columns are `rank` of the blocks' couplings, `means` with a wide design's column means for
 * each predictor, and the force. Arrays are by chain first. */
typedef struct {
  clb_resident table;
  const clb_glm_layout *layout;
  const clb_effects *effects;
  const clb_glm_workspace *host;
  clb_effect_space space;
  clb_effect_factor factor;
  size_t rank, means, columns;
  double *expansion_shifts; /* the means' products with the expansion point, for all chains */

  size_t factorised; /* the leading chains whose factor is that of their `hyper` */
  double *tables;
  double *grams, *mean_multiples, *multiples; /* then by block */
  double *weights;                            /* then by block: the square of V over W */
  double *products, *shifts, *pulls;
  double *fetched;
} clb_resident_effects;

/* resident_plan.c: sets the target's `resident`, unless the host is the better place. Whatever the
 * status, close the space; it starts as zeros. */
CLB_MUST_USE clb_status clb_resident_effects_open(clb_resident_effects *resident,
                                                  const clb_glm_workspace *host, clb_target *target,
                                                  clb_error *err);

/* resident.c: fills the table's functions. */
void clb_resident_effects_bind(clb_resident_effects *resident);

#endif
