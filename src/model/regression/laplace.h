/* The Laplace approximation of a regression's posterior: the point about which it is expanded,
 * which the set-up takes to a mode, and the Hessian there. */
#ifndef CLB_MODEL_REGRESSION_LAPLACE_H
#define CLB_MODEL_REGRESSION_LAPLACE_H

#include "glm/design.h"
#include "model/regression/layout.h"
#include "model/regression/likelihood.h"

typedef struct clb_effects clb_effects;

typedef struct {
  const clb_glm_layout *layout;
  clb_likelihood *likelihood;
  clb_arena *arena;
  clb_design design;     /* the scalars' columns, whose QR is accurate where their product is not */
  clb_prior *surrogates; /* a smooth prior in place of each of the layout's */
  clb_glm_point point;   /* the expansion point */
  clb_glm_point trial;   /* work space */
  double *direction;     /* Newton's last step */

  double *precision_cholesky; /* of the population-level parameters */
  double *information;        /* the likelihood's, over the scalars */
  bool information_is_factor; /* it is held as its Cholesky factor */
  double information_sigma;   /* where it was computed, if the likelihood is quadratic; else 0 */
  clb_horseshoe horseshoe;    /* the slopes' approximations */
  clb_effects *effects;       /* the group-level part, or NULL */
} clb_glm_laplace;

static inline void clb_glm_reset_trial(const clb_glm_laplace *laplace) {
  const clb_glm_layout *layout = laplace->layout;
  clb_copy(layout->dimension, laplace->point.x, laplace->trial.x);
  clb_copy(clb_parameter_count(layout->data), laplace->point.parameters, laplace->trial.parameters);
}

static inline void clb_glm_accept_trial(clb_glm_laplace *laplace) {
  const clb_glm_point held = laplace->point;
  laplace->point = laplace->trial;
  laplace->trial = held;
}

/* laplace.c */

CLB_MUST_USE clb_status clb_glm_laplace_create(clb_glm_laplace *laplace,
                                               const clb_glm_layout *layout,
                                               clb_likelihood *likelihood, clb_error *err);
/* The log density and its gradient, under the surrogates and without the group blocks' priors. */
CLB_MUST_USE clb_status clb_glm_log_posterior(const clb_glm_laplace *laplace, clb_glm_point *point,
                                              clb_error *err);
CLB_MUST_USE clb_status clb_glm_find_first_mode(clb_glm_laplace *laplace, clb_error *err);

/* initial_values.c */
CLB_MUST_USE clb_status clb_glm_initialise(clb_glm_laplace *laplace, clb_error *err);

/* hessian.c */

/* Sets `precision_cholesky`. With `cross` (effects x population) it also fills that, and gives the
 * effects their own information. */
CLB_MUST_USE clb_status clb_glm_set_hessian(clb_glm_laplace *laplace, double *cross,
                                            clb_error *err);
/* What the prior and the transform add to the Hessian of a population-level parameter. */
double clb_glm_prior_hessian(const clb_glm_laplace *laplace, const clb_scalar *scalar);
/* The diagonal of the Hessian's inverse. */
CLB_MUST_USE clb_status clb_glm_variances(const clb_glm_laplace *laplace, double *out,
                                          clb_error *err);
/* The likelihood's, by a pass. */
CLB_MUST_USE clb_status clb_information_pass(const clb_glm_laplace *laplace, clb_information out,
                                             clb_error *err);

/* newton.c */

/* At most `limit` steps on the population-level parameters. */
CLB_MUST_USE clb_status clb_glm_newton(clb_glm_laplace *laplace, size_t limit, clb_error *err);
/* The weighted residual sum of squares, from the residual scale's gradient. Under heavy tails it
 * has the weights of an EM step. */
double clb_glm_residual_squares(const clb_glm_laplace *laplace);

/* horseshoe_surrogates.c */

enum { CLB_SHRINKING_ROUNDS = 8 };

/* Moves the horseshoe's surrogates towards the slopes at the expansion point. */
void clb_glm_shrink_surrogates(clb_glm_laplace *laplace);
/* Approximates the slopes, sets the horseshoe's scales at the expansion point, and turns the log of
 * the mass under the surrogates into about that under the horseshoe. */
CLB_MUST_USE clb_status clb_glm_place_horseshoe(clb_glm_laplace *laplace, double *log_mass,
                                                clb_error *err);

/* propriety.c: each check gives CLB_IMPROPER if the posterior does not exist. */

size_t clb_glm_flat_count(const clb_glm_layout *layout); /* of coefficients and cutpoints */
CLB_MUST_USE clb_status clb_glm_check_priors(const clb_glm_layout *layout, clb_error *err);
CLB_MUST_USE clb_status clb_glm_check_rank(clb_glm_laplace *laplace, clb_error *err);
CLB_MUST_USE clb_status clb_glm_check_residuals(const clb_glm_laplace *laplace, clb_error *err);
CLB_MUST_USE clb_status clb_glm_refuse_collapse(const clb_glm_layout *layout, clb_error *err);
CLB_MUST_USE clb_status clb_glm_check_mode(clb_glm_laplace *laplace, clb_error *err);

/* sufficient_statistics.c: replaces the pass of a quadratic likelihood by its expansion, which is
 * exact, unless the pass is cheaper. */
CLB_MUST_USE clb_status clb_glm_use_statistics(const clb_glm_laplace *laplace, clb_error *err);

#endif
