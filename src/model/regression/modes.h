/* A prior that disagrees with the data can give the posterior several modes: one believes the data,
 * and others believe the prior and put the difference down to noise or to group effects. Chains
 * that all start at a lesser one would agree with each other and be wrong, so the set-up looks from
 * every side. */
#ifndef CLB_MODEL_REGRESSION_MODES_H
#define CLB_MODEL_REGRESSION_MODES_H

#include "model/regression/group_level/effects.h"

/* A parameter at the expansion point, whose prior has a centre that the data can disagree with. */
typedef struct {
  clb_prior *surrogate; /* NULL if the parameter is not of this kind */
  const clb_prior *own;
  size_t index;
  const clb_scalar *scalar; /* NULL for a slope of a wide design */
  double value;
} clb_located;

/* The index runs over the model's `priors`. */
clb_located clb_glm_located(const clb_glm *model, size_t index);

/* What the set-up needs to return to a mode, and to tell it from another. */
typedef struct {
  double *x, *parameters, *hyper_scale;
  double *scales, *values, *sds; /* by prior: its surrogate's scale, and the posterior */
  double log_mass;
  bool explored;
} clb_glm_mode;

typedef struct {
  size_t count;
  clb_glm_mode modes[CLB_MOST_MODES + 1]; /* the heaviest first; the last place is spare */
  bool incomplete;                        /* some with mass were left out */
} clb_glm_modes;

/* modes.c */

/* Searches on from the mode at the expansion point, and leaves the expansion point at the heaviest.
 */
CLB_MUST_USE clb_status clb_glm_find_modes(clb_glm *model, clb_glm_modes *out, clb_error *err);
/* Puts the expansion point, and the Hessian, at a mode of this or an equal model. */
CLB_MUST_USE clb_status clb_glm_return_to(clb_glm *model, const clb_glm_mode *mode, clb_error *err);

/* restarts.c */

/* A restart forces the expansion point to one side of a conflict, and lets it go. */
typedef enum {
  CLB_TRUST_DATA,   /* loosens every prior that holds its parameter */
  CLB_TRUST_PRIORS, /* tightens every prior that has lost its parameter */
  CLB_TRUST_GROUPS, /* tightens those that may win it back, and holds the noise */
  CLB_SWITCH_SIDES, /* does one or the other for the priors in the range */
  CLB_SWITCH_GAINERS,
  CLB_MOVE_SDS /* adds `change` to the hyperparameters in the range */
} clb_restart_kind;

typedef struct {
  clb_restart_kind kind;
  size_t first, end;
  double change;
} clb_restart;

enum { CLB_MOST_RESTARTS = 24 };

/* How a prior stands against the data at a mode. */
typedef struct {
  double loose_scale; /* at which it would yield; 0 unless it may be holding its parameter */
  bool lost;          /* the parameter is far from it */
  bool may_return;    /* and its tails are heavy, but it could win the parameter back */
  double switch_gain; /* the log odds of a mode in which only this changes; -Inf if there is none */
} clb_conflict;

typedef struct {
  size_t count;
  clb_restart restarts[CLB_MOST_RESTARTS];
  clb_conflict *conflicts; /* by prior */
} clb_restarts;

static inline void clb_add_restart(clb_restarts *plan, clb_restart restart) {
  if (plan->count < CLB_MOST_RESTARTS) plan->restarts[plan->count++] = restart;
}

/* Optimises from the expansion point to a mode, with surrogate priors that suit it. */
CLB_MUST_USE clb_status clb_glm_converge(clb_glm *model, clb_error *err);
/* Gives the surrogates of Laplace priors the right pull, and says whether any changed much. */
bool clb_glm_widen_surrogates(clb_glm *model);
/* Takes the expansion point from `mode` to wherever the restart leads. */
CLB_MUST_USE clb_status clb_glm_restart(clb_glm *model, const clb_glm_mode *mode,
                                        const clb_restarts *plan, size_t restart, clb_error *err);

/* conflicts.c: plans the restarts from `mode`, which is at the expansion point. An ordinary fit has
 * none. */
void clb_glm_plan_restarts(const clb_glm *model, const clb_glm_mode *mode, clb_restarts *plan);

/* group_level/conflicts.c: the same for the group sds. They may stand in for a `lost` coefficient.
 */
CLB_MUST_USE clb_status clb_effects_plan_restarts(const clb_effects *effects, clb_restarts *plan,
                                                  clb_error *err);

#endif
