/* A multi-start search of a Gaussian process's hyperparameters for every peak that may have mass.
 */
#ifndef CLB_MODEL_GP_SEARCH_H
#define CLB_MODEL_GP_SEARCH_H

#include "model/gp/fit.h"

typedef struct {
  size_t count;
  double *logs; /* of a set of hyperparameters near each peak, the highest first */
  size_t evaluations;
} clb_gp_peaks;

/* Finds from 1 to CLB_MOST_MODES peaks. The caller gives `logs` room for that many. */
CLB_MUST_USE clb_status clb_gp_search(const clb_gp_model *model, clb_gp_density *density,
                                      clb_gp_peaks *out, clb_error *err);

#endif
