/* The effects' reparameterisation with its long vectors on the device: target/resident.h for a
 * regression. */
#ifndef CLB_MODEL_REGRESSION_GROUP_LEVEL_RESIDENT_H
#define CLB_MODEL_REGRESSION_GROUP_LEVEL_RESIDENT_H

#include "glm/group_level/factor.h"
#include "model/regression/group_level/effects.h"
#include "target/resident.h"

/* The columns are `rank` of the blocks' couplings, `means` with a wide design's column means for
 * each predictor, and the force. Arrays are by chain first. */
struct clb_resident_effects {
  clb_resident table;
  clb_glm *model;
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
};

/* resident_plan.c: leaves `model->resident` NULL where the host is the better place. */
CLB_MUST_USE clb_status clb_resident_effects_open(clb_glm *model, clb_error *err);

/* resident.c: fills the table's functions. */
void clb_resident_effects_bind(clb_resident_effects *resident);

#endif
