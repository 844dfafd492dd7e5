/* What a regression is: its data, linear predictors, blocks of coefficients and priors. It is
 * constant once built. An "index" is a place in the parameter vector of glm/data.h. */
#ifndef CLB_MODEL_REGRESSION_DESCRIPTION_H
#define CLB_MODEL_REGRESSION_DESCRIPTION_H

#include "glm/family.h"
#include "model/regression/covariance.h"
#include "model/regression/horseshoe.h"

/* All predictors read the data's one design. */
typedef struct {
  size_t first;        /* the intercept's index; the predictor's blocks follow it */
  clb_prior intercept; /* applies at the columns' means; a constant 0 if there is none */
} clb_predictor;

typedef enum { CLB_INDEPENDENT_BLOCK, CLB_HORSESHOE_BLOCK, CLB_GROUP_BLOCK } clb_block_kind;

/* One predictor's coefficients at the indices [first, first + count). */
typedef struct {
  clb_block_kind kind;
  size_t predictor, first, count;
  const clb_prior *priors; /* of each slope; the horseshoe reads only their scales */

  /* A group block holds its effects level by level. */
  const char *name;
  size_t levels;
  clb_covariance_prior covariance;
  const double *uncentring; /* NULL, or the matrix from a level's effects to those reported */
} clb_coef_block;

typedef struct {
  clb_glm_data data;
  bool intercept, prior_only;

  /* The population-level columns are the dense ones and the first `sparse_fixed` sparse ones. */
  size_t sparse_fixed;
  const double *column_mean, *column_sd;
  const char *const *column_names;

  const clb_predictor *predictors;
  size_t block_count;
  const clb_coef_block *blocks;    /* the group blocks are last, by term and then by predictor */
  const clb_prior *dpar_priors;    /* of the distributional parameters, or of the cutpoints */
  clb_horseshoe_prior horseshoe;   /* all horseshoe blocks share its global scale and slab */
  clb_gamma_precisions precisions; /* of no nodes, unless the weights are a Gamma model's */
} clb_regression;

#endif
