/* A multi-start search of a Gaussian process's hyperparameters for every peak that may have mass.
 */
#ifndef CLB_MODEL_GP_SEARCH_H
#define CLB_MODEL_GP_SEARCH_H

#include "model/gp/posterior.h"

/* Finds from 1 to CLB_MOST_MODES peaks. `logs` gets a set of hyperparameters near each, the highest
 * first. */
CLB_MUST_USE clb_status clb_gp_search(clb_gp_posterior *posterior, double *logs, size_t *count,
                                      double *passes, clb_error *err);

#endif
