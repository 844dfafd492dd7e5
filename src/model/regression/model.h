/* The regression model's insides, shared by the files of src/model that make it up.
 *
 * Its unconstrained parameters are, in order: the population block (intercepts, slopes and
 * auxiliaries, with a dense Hessian); the effects (group effects, and slopes of a wide sparse
 * design); the horseshoe's scales; and the hyperparameters (sigma where there are effects, then the
 * covariances). "Parameters" are what a pass takes, and an "index" is a place among them. */
#ifndef CLB_MODEL_REGRESSION_MODEL_H
#define CLB_MODEL_REGRESSION_MODEL_H

#include "base/memory.h"
#include "glm/family.h"
#include "glm/pass.h"
#include "glm/sparse_rows.h"
#include "model/regression/regression.h"

/* How a unconstrained parameter becomes a parameter. A gap is the step from the index before,
 * through softplus: wide gaps grow in line with the slopes, and a log would bend that line. */
typedef enum { CLB_IDENTITY, CLB_EXP, CLB_ORDERED, CLB_SINH, CLB_FIXED } clb_transform;

typedef struct {
  size_t index;
  size_t position;
  clb_transform transform;
  const clb_prior *prior;
} clb_scalar;

typedef struct {
  double *x, *gradient; /* by unconstrained parameter; the effects' places are not used */
  double *parameters, *parameter_gradient;
  double value;
  /* By predictor, where a wide design's slopes are on a device, and otherwise NULL: their product
   * with the columns' means, and the multiple of the means that their gradient still lacks. */
  double *wide_shifts, *wide_pulls;
} clb_glm_point;

typedef struct clb_effects clb_effects;
typedef struct clb_resident_effects clb_resident_effects;
typedef struct clb_dispersion_scaling clb_dispersion_scaling;

struct clb_glm {
  const clb_glm_spec *spec;
  const clb_glm_data *data;
  clb_arena arena;
  clb_placement placement;
  clb_pass *pass;
  size_t chains, threads, passes;

  bool on_device, gaussian;
  bool reads_data;     /* the pass does, and has no sufficient statistics */
  bool centred;        /* the priors of the intercepts or cutpoints apply at the columns' means */
  double total_weight; /* 0 if the likelihood is left out */
  size_t fixed;        /* population-level columns */
  size_t narrow;       /* sparse ones among them that are in the population block: all or none */
  size_t width;        /* a predictor's indices in the population block */
  size_t stride;       /* and all its indices */
  size_t first_dpar;
  size_t population, group_level, dimension, hyper;

  /* By predictor, the intercept's and the slopes'; then the auxiliaries'. Until the set-up ends
   * they hold smooth surrogates. */
  clb_prior *priors;
  size_t scalar_count;
  clb_scalar *scalars;     /* by compact index: the indices with those of the effects left out */
  const clb_scalar *sigma; /* or NULL */
  /* By predictor, or NULL: the unconstrained parameter that absorbs the means of a wide design's
   * columns. */
  size_t *anchors;
  clb_horseshoe horseshoe; /* of no slopes until the set-up ends */
  clb_sparse sparse_rows;

  clb_glm_point expansion_point, trial;
  double *precision_cholesky;
  /* The likelihood's information over the compact indices, and whether it is held as its R factor.
   */
  double *information;
  bool information_is_factor;
  double information_sigma; /* where it was computed, if the likelihood is quadratic; else 0 */

  /* At most one of these stands between the sampler and the unconstrained parameters. */
  clb_effects *effects;
  clb_dispersion_scaling *scaling;
  clb_resident_effects
      *resident; /* the effects' reparameterisation again, on the device; or NULL */

  clb_glm_point *points; /* by chain, with adjacent parameter vectors */
  double *start;

  /* The same model about its next mode, which this one owns, or NULL; and that one's target. */
  clb_glm *next;
  clb_target next_target;
};

static inline size_t clb_glm_compact_count(const clb_glm *model) {
  return model->data->predictors * model->width + model->data->auxiliaries;
}

/* Column 0 is the intercept. */
static inline clb_prior *clb_glm_prior(const clb_glm *model, size_t predictor, size_t column) {
  return &model->priors[predictor * (1 + model->fixed) + column];
}

static inline size_t clb_glm_prior_count(const clb_glm *model) {
  return model->data->predictors * (1 + model->fixed) + model->data->auxiliaries;
}

static inline bool clb_glm_has_horseshoe(const clb_glm *model) {
  return model->dimension > model->population + model->group_level + model->hyper;
}

static inline bool clb_glm_has_dispersion(const clb_glm *model) {
  return model->data->family->dpar_count > 0 &&
         model->scalars[model->scalar_count - 1].transform != CLB_FIXED;
}

/* What group and horseshoe scales are measured in. */
static inline double clb_glm_residual_scale(const clb_glm *model, const double *parameters) {
  return model->gaussian ? parameters[model->first_dpar] : 1;
}

static inline void clb_glm_accept_trial(clb_glm *model) {
  const clb_glm_point held = model->expansion_point;
  model->expansion_point = model->trial;
  model->trial = held;
}

/* regression.c */

/* Writes the values to keep of the chain's point, whose parameters are complete. */
void clb_glm_write_array(const clb_glm *model, size_t chain, double *values);

/* layout.c */

CLB_MUST_USE clb_status clb_glm_lay_out(clb_glm *model, clb_error *err);
/* Sets the priors to the user's, or to their smooth surrogates. */
void clb_glm_use_priors(clb_glm *model, bool surrogates);

/* constrain.c */

/* Completes a point's parameters, whose effects are in place, from its unconstrained parameters. */
void clb_glm_constrain(const clb_glm *model, clb_glm_point *point);
/* Takes the likelihood's value and gradient, and adds every prior but the group terms'. The
 * effects' gradient stays in `parameter_gradient`. */
void clb_glm_adjoint(const clb_glm *model, clb_glm_point *point);
/* Both, around a pass. */
CLB_MUST_USE clb_status clb_glm_log_density(clb_glm *model, clb_glm_point *point, clb_error *err);
/* Multiplies a vector over the compact indices, which it destroys, by the transposed Jacobian at
 * the expansion point. The population-level parameters go to every `step`th place of `out`. */
void clb_glm_chain_rule(const clb_glm *model, double *compact, double *out, size_t step);
/* What the prior and the transform add to the Hessian of a population-level parameter. */
double clb_glm_prior_hessian(const clb_glm *model, const clb_scalar *scalar);

/* hessian.c */

/* Sets `precision_cholesky` at the expansion point. With `cross` (effects x population block) it
 * also fills that and gives the effects their own Hessian. */
CLB_MUST_USE clb_status clb_glm_set_hessian(clb_glm *model, double *cross, clb_error *err);
/* The diagonal of the inverse Hessian of the population block. */
CLB_MUST_USE clb_status clb_glm_variances(const clb_glm *model, double *out, clb_error *err);

/* hessian.c */

/* The R factor (width x width) of the population-level columns, with rows scaled by the roots of
 * `weights`, which may be NULL. It is accurate where their cross product is not. */
CLB_MUST_USE clb_status clb_glm_design_qr(clb_glm *model, const double *weights, double *upper,
                                          clb_error *err);

/* initial_values.c */

CLB_MUST_USE clb_status clb_glm_start(clb_glm *model, clb_error *err);

/* newton.c */

/* Newton's method on the population block, for at most `limit` steps. The last step goes to
 * `direction`. */
CLB_MUST_USE clb_status clb_glm_newton(clb_glm *model, size_t limit, double *direction,
                                       clb_error *err);
/* The weighted residual sum of squares at the expansion point of a Gaussian model. */
double clb_glm_residual_squares(const clb_glm *model);

/* horseshoe_surrogates.c */

enum { CLB_SHRINKING_ROUNDS = 8 };

/* Gives the horseshoe's surrogate priors the slab's width. */
void clb_glm_reset_surrogates(clb_glm *model);
/* Moves the horseshoe's surrogate priors towards the slopes at the expansion point. */
void clb_glm_shrink_surrogates(clb_glm *model);
/* Sets the horseshoe's unconstrained parameters at the expansion point, and turns the log of the
 * mass under the surrogates into about that under the horseshoe. */
CLB_MUST_USE clb_status clb_glm_place_horseshoe(clb_glm *model, double *log_mass, clb_error *err);
/* After that: the scales there of a slope with the prior `own`, and whether chains could seldom
 * pass between zero and an estimate with this standard error. */
typedef struct {
  double global, slab;
} clb_glm_horseshoe_scales;
clb_glm_horseshoe_scales clb_glm_horseshoe_scales_of(const clb_glm *model, const clb_prior *own);
bool clb_glm_horseshoe_traps(const clb_glm *model, const clb_prior *own, double se);
/* Turns the horseshoe on, and adds the constant that its density leaves out. */
CLB_MUST_USE clb_status clb_glm_start_horseshoe(clb_glm *model, double *log_jacobian,
                                                clb_error *err);

/* propriety.c: each gives CLB_IMPROPER if the posterior does not exist. */

CLB_MUST_USE clb_status clb_glm_check_priors(const clb_glm *model, clb_error *err);
CLB_MUST_USE clb_status clb_glm_check_rank(clb_glm *model, clb_error *err);
CLB_MUST_USE clb_status clb_glm_check_residuals(const clb_glm *model, clb_error *err);
CLB_MUST_USE clb_status clb_glm_check_mode(clb_glm *model, double *direction, clb_error *err);
bool clb_glm_has_flat_coefficients(const clb_glm *model);

/* dispersion.c, for a model whose population block ends with the log of sigma or another
 * dispersion. */

bool clb_scaling_applies(const clb_glm *model);
/* Adds the log of the unit of sigma's unconstrained parameter, over that of the population block's
 * own reparameterisation. */
CLB_MUST_USE clb_status clb_scaling_create(clb_glm *model, double *log_jacobian, clb_error *err);
void clb_scaling_constrain(const clb_glm *model, const double *theta, double *x);
void clb_scaling_adjoint(const clb_glm *model, const double *theta, clb_glm_point *point);

/* single_precision.c */

/* Replaces the set-up's pass, on the CPU, by the placement's about the expansion point. */
CLB_MUST_USE clb_status clb_glm_start_single(clb_glm *model, clb_error *err);

/* sufficient_statistics.c: passes that read no data. They live in the model's arena. */

CLB_MUST_USE clb_status clb_glm_drop_likelihood(clb_glm *model, clb_error *err);
/* Replaces a quadratic likelihood by its expansion about the expansion point, which is exact,
 * unless a pass is cheaper. */
CLB_MUST_USE clb_status clb_glm_use_sufficient_statistics(clb_glm *model, clb_error *err);

#endif
