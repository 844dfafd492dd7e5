/* A regression, with or without group terms, as a target for the sampler. */
#ifndef CLB_MODEL_REGRESSION_REGRESSION_H
#define CLB_MODEL_REGRESSION_REGRESSION_H

#include "glm/data.h"
#include "glm/gamma_precisions.h"
#include "model/regression/covariance.h"
#include "model/regression/horseshoe.h"
#include "target/target.h"

typedef struct {
  const char *name;
  size_t levels;
  clb_covariance_prior covariance;
  /* NULL, or the square matrix that turns a level's effects into those that are reported. */
  const double *uncentring;
} clb_group_term;

typedef struct {
  clb_glm_data data;
  bool intercept, prior_only;

  /* The population-level columns are the dense ones and the first `sparse_fixed` sparse ones. The
   * terms' columns follow, term by term and level by level. */
  size_t sparse_fixed;
  const double *column_mean, *column_sd;
  const char *const *column_names;
  size_t term_count;
  const clb_group_term *terms;

  const clb_prior *slope_priors;     /* by predictor, then column */
  const clb_prior *intercept_priors; /* by predictor; they apply at the columns' means */
  const clb_prior *aux_priors;
  clb_horseshoe_prior horseshoe;   /* if the slopes' priors say so */
  clb_gamma_precisions precisions; /* of no nodes, unless the weights are a Gamma model's */
} clb_glm_spec;

/* A draw holds each predictor's intercept and slopes, the auxiliaries, and each term's covariance
 * for each predictor; and then the effects, which are thinned. */
clb_variables clb_glm_variables(const clb_glm_spec *spec);

/* Writes one linear predictor's group effects as they are reported. */
void clb_glm_write_effects(const clb_glm_spec *spec, const double *effects, double *out);

typedef struct clb_glm clb_glm;

/* Puts the data in place. `spec` must outlive the model. Close `*out` whatever the status. */
CLB_MUST_USE clb_status clb_glm_open(const clb_glm_spec *spec, size_t chains,
                                     clb_placement placement, clb_glm **out, clb_error *err);

/* Finds a normal approximation, and refuses a posterior that does not exist. The target borrows
 * from the model. `passes` gets the number of passes over the data that this took, and `incomplete`
 * whether modes with mass were left out. */
CLB_MUST_USE clb_status clb_glm_prepare(clb_glm *model, clb_target *target, double *passes,
                                        bool *incomplete, clb_error *err);

/* Whether the target's passes are in single precision. */
bool clb_glm_is_single(const clb_glm *model);
/* If so, the typical error of the log likelihood at points that the sampler has visited, measured
 * against the CPU; NaN if there were none. */
CLB_MUST_USE clb_status clb_glm_rounding_error(const clb_glm *model, double *out, clb_error *err);

void clb_glm_close(clb_glm *model); /* NULL is allowed */

#endif
