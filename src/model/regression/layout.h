/* Which unconstrained parameter stands for which of a pass's parameters. They are, in order:
 * - the population-level ones, with a dense Hessian: intercepts, slopes, and the family's own;
 * - the group-level ones, or "effects", which include the slopes of a wide sparse design;
 * - the horseshoe's scales;
 * - the hyperparameters: a residual scale where there are effects, then the covariances. */
#ifndef CLB_MODEL_REGRESSION_LAYOUT_H
#define CLB_MODEL_REGRESSION_LAYOUT_H

#include "base/sizes.h"
#include "model/regression/description.h"

/* Cutpoints are ordered by softplus: wide gaps grow in line with the slopes, and a log would bend
 * that line. */
typedef enum { CLB_IDENTITY, CLB_EXP, CLB_ORDERED, CLB_SINH, CLB_FIXED } clb_transform;

/* A parameter that is not an effect. */
typedef struct {
  size_t index;
  size_t position; /* among the unconstrained parameters; SIZE_MAX if it is fixed */
  size_t number;   /* of its prior */
  clb_transform transform;
  double lower; /* under CLB_EXP */
  const clb_prior *prior;
} clb_scalar;

typedef struct {
  const clb_regression *model;
  const clb_glm_data *data;
  const clb_family *family;
  bool centred;        /* the priors of the intercepts or cutpoints apply at the columns' means */
  double total_weight; /* 0 if the likelihood is left out */

  size_t fixed;         /* population-level columns */
  size_t narrow;        /* sparse ones among them that have scalars: all or none */
  size_t width, stride; /* a predictor's scalars, and all its coefficients */
  size_t first_dpar;    /* the index of the first distributional parameter or cutpoint */
  size_t population, group_level, hyper, first_hyper, dimension;
  size_t shrunk; /* slopes under the horseshoe */

  size_t prior_count, scalar_count, group_count;
  clb_prior *priors; /* by predictor, the intercept's and the slopes'; then the family's */
  clb_scalar *scalars, *dpars;
  const clb_coef_block *groups;
  /* The free parameter that sets a row's variance, and the same if it is a residual scale. */
  const clb_scalar *dispersion, *sigma;
  size_t *uncentred; /* NULL, or by predictor the position that absorbs a wide design's means */
} clb_glm_layout;

typedef struct {
  double *x, *gradient; /* unconstrained; the effects' places are not used */
  double *parameters, *parameter_gradient;
  double value;
  /* By predictor, where a wide design's slopes are on a device, and otherwise NULL: their product
   * with the columns' means, and the multiple of the means that their gradient still lacks. */
  double *wide_shifts, *wide_pulls;
} clb_glm_point;

/* Column 0 is the intercept. */
static inline size_t clb_prior_number(const clb_glm_layout *layout, size_t a, size_t column) {
  return a * (1 + layout->fixed) + column;
}

/* That of the first slope in a block. */
static inline size_t clb_block_prior(const clb_glm_layout *layout, const clb_coef_block *block) {
  return clb_prior_number(layout, block->predictor, block->first % layout->stride);
}

/* NULL for an effect. */
static inline const clb_scalar *clb_scalar_of(const clb_glm_layout *layout, size_t index) {
  if (index >= layout->first_dpar) return &layout->dpars[index - layout->first_dpar];
  const size_t a = index / layout->stride, j = index % layout->stride;
  return j < layout->width ? &layout->scalars[a * layout->width + j] : NULL;
}

static inline size_t clb_sparse_column_at(const clb_glm_layout *layout, size_t index) {
  return index % layout->stride - 1 - layout->data->dense_columns;
}

static inline bool clb_glm_is_wide(const clb_glm_layout *layout) {
  return layout->narrow < layout->model->sparse_fixed;
}

/* What group and horseshoe scales are measured in. */
static inline double clb_residual_scale(const clb_glm_layout *layout, const double *parameters) {
  return clb_has_residual_scale(layout->family) ? parameters[layout->first_dpar] : 1;
}

/* layout.c */

CLB_MUST_USE clb_status clb_glm_lay_out(clb_glm_layout *layout, const clb_regression *model,
                                        clb_arena *arena, clb_error *err);
/* Their parameter vectors are adjacent, as a pass wants them. */
void clb_glm_make_points(const clb_glm_layout *layout, size_t count, clb_arena *arena,
                         clb_glm_point *points);

/* constrain.c. `horseshoe` may be NULL. */

clb_constrained clb_scalar_at(const clb_scalar *scalar, const clb_glm_point *point);
/* The sparse population-level columns' part of predictor a at the columns' means. */
double clb_sparse_shift(const clb_glm_layout *layout, const clb_glm_point *point, size_t a);
/* Completes a point's parameters, whose effects are in place. */
void clb_glm_constrain(const clb_glm_layout *layout, const clb_horseshoe *horseshoe,
                       clb_glm_point *point);
/* Takes the likelihood's value and gradient, and adds all priors but the group blocks'. `priors`
 * are the layout's or surrogates for them. The effects' gradient stays in `parameter_gradient`. */
void clb_glm_adjoint(const clb_glm_layout *layout, const clb_prior *priors,
                     const clb_horseshoe *horseshoe, clb_glm_point *point);
/* Multiplies a vector over the scalars, which it destroys, by the transposed Jacobian at `point`.
 * The population-level results go to every `step`th place of `out`. */
void clb_glm_chain_rule(const clb_glm_layout *layout, const clb_glm_point *point, double *by_scalar,
                        double *out, size_t step);

#endif
