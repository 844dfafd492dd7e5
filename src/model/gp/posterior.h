/* A Gaussian process's posterior, as a target for the sampler. */
#ifndef CLB_MODEL_GP_POSTERIOR_H
#define CLB_MODEL_GP_POSTERIOR_H

#include "model/gp/density.h"
#include "model/prior.h"
#include "target/target.h"

typedef struct {
  clb_gp_data data;
  const double *mean_prior; /* as clb_gp_density's `prior` */
  const clb_prior *priors;  /* one for each hyperparameter */
  /* Sets of hyperparameters that span the search for the modes. The first has the data's spread as
   * its magnitude, and the last is typical of the priors. */
  const double *starts;
  size_t start_count;
} clb_gp_model;

static inline bool clb_gp_is_free(const clb_gp_model *model, size_t j) {
  return model->priors[j].kind != CLB_CONSTANT;
}

/* A draw holds the hyperparameters, then the coefficients of the mean. */
static inline clb_variables clb_gp_variables(const clb_gp_model *model) {
  return (clb_variables){(size_t)(clb_gp_hyperparameters(&model->data) + model->data.sides - 1), 0};
}

typedef struct {
  clb_gp_model model;
  clb_gp_density density;
  size_t width, dimension; /* hyperparameters, and the free ones */
  size_t chains, draws, affordable_moves;
  double *hyperparameters, *derivatives; /* of a batch */
  double *recent; /* a ring: hyperparameters, then the Cholesky factor of their coefficients */
  size_t capacity, remembered;
  double *coefficients; /* and a spare place */
} clb_gp_posterior;

/* Takes a posterior that has only its model. Close its density's `gp`, whatever this returns. */
CLB_MUST_USE clb_status clb_gp_posterior_open(clb_gp_posterior *self, size_t chains,
                                              clb_placement placement, clb_error *err);

/* Fills a target for each mode, up to CLB_MOST_MODES, for a fit with `draws` in each chain.
 * `passes` gets what the search took. */
CLB_MUST_USE clb_status clb_gp_prepare(clb_gp_posterior *self, size_t draws, clb_target *targets,
                                       double *passes, clb_error *err);

/* Draws the coefficients of a draw that has its hyperparameters. Equal ones get equal coefficients,
 * unless all are constant: then `key` tells the draws apart. */
CLB_MUST_USE clb_status clb_gp_complete(clb_gp_posterior *self, uint64_t seed, uint64_t key,
                                        double *values, clb_error *err);

/* search.c: finds from 1 to CLB_MOST_MODES peaks that may have mass. `logs` gets a set of
 * hyperparameters near each, the highest first. */
CLB_MUST_USE clb_status clb_gp_search(clb_gp_posterior *posterior, double *logs, size_t *count,
                                      double *passes, clb_error *err);

#endif
