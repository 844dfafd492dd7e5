/* A prior that disagrees with the data can give the posterior several modes: one believes the data,
 * and others believe the prior and put the difference down to noise or to group effects. Chains
 * that all start at a lesser one would agree with each other and be wrong, so a multi-start search
 * looks from every side. */
#ifndef CLB_MODEL_REGRESSION_MODES_H
#define CLB_MODEL_REGRESSION_MODES_H

#include "model/regression/group_level/effects.h"
#include "target/target.h"

/* A parameter at the expansion point, whose prior has a centre that the data can disagree with. */
typedef struct {
  clb_prior *surrogate; /* NULL if the parameter is not of this kind */
  const clb_prior *prior;
  size_t index;
  const clb_scalar *scalar; /* NULL for a slope of a wide design */
  double value;
} clb_located;

/* The parameter whose prior has this number. */
clb_located clb_glm_located(const clb_glm_laplace *laplace, size_t number);

/* What the set-up needs to return to a mode, and to tell it from another. */
typedef struct {
  double *x, *parameters, *hyper_scale;
  clb_prior *surrogates;
  double *values, *sds; /* the posterior, by prior */
  double log_mass;
  bool explored;
} clb_glm_mode;

typedef struct {
  size_t count;
  clb_glm_mode modes[CLB_MOST_MODES + 1]; /* the heaviest first; the last place is spare */
  bool incomplete;                        /* some with mass were left out */
} clb_glm_modes;

/* modes.c */

/* Searches on from the mode at the expansion point, and ends at the heaviest. */
CLB_MUST_USE clb_status clb_glm_find_modes(clb_glm_laplace *laplace, clb_glm_modes *out,
                                           clb_error *err);
/* Puts the approximation at a mode of this or an equal model. */
CLB_MUST_USE clb_status clb_glm_return_to(clb_glm_laplace *laplace, const clb_glm_mode *mode,
                                          clb_error *err);

/* restarts.c */

/* A restart forces the expansion point to one side of a conflict, and lets it go. */
typedef enum {
  CLB_TRUST_DATA,   /* loosens every prior that holds its parameter */
  CLB_TRUST_PRIORS, /* tightens every prior that has lost its parameter */
  CLB_TRUST_GROUPS, /* tightens those that may win it back, and holds the noise */
  CLB_SWITCH_SIDES, /* does one or the other for the priors in the range */
  CLB_SWITCH_GAINERS,
  CLB_TRIM_ROWS, /* gives the rows the plan's weights */
  CLB_MOVE_SDS,  /* adds `change` to the hyperparameters in the range */
  CLB_HOLD_DPAR  /* holds distributional parameter `first` at `change` above its bound */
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
  clb_conflict *conflicts;       /* by prior */
  const double *trimmed_weights; /* NULL, or with 0 for the rows of high leverage */
} clb_restarts;

static inline void clb_add_restart(clb_restarts *plan, clb_restart restart) {
  if (plan->count < CLB_MOST_RESTARTS) plan->restarts[plan->count++] = restart;
}

/* Goes from the expansion point to a mode, with surrogate priors that suit it. */
CLB_MUST_USE clb_status clb_glm_converge(clb_glm_laplace *laplace, clb_error *err);
/* Gives the surrogates of Laplace priors the right pull, and says whether any changed much. */
bool clb_glm_widen_surrogates(clb_glm_laplace *laplace);
/* Holds distributional parameter k, unless it is fixed, at `gap` above its bound. */
void clb_glm_hold_dpar(clb_glm_laplace *laplace, size_t k, double gap);
/* Takes the expansion point from `mode` to wherever the restart leads. */
CLB_MUST_USE clb_status clb_glm_restart(clb_glm_laplace *laplace, const clb_glm_mode *mode,
                                        const clb_restarts *plan, size_t restart, clb_error *err);

/* conflicts.c: plans them from `mode`, which is at the expansion point. Most fits have none. */
void clb_glm_plan_restarts(const clb_glm_laplace *laplace, const clb_glm_mode *mode,
                           clb_restarts *plan);

/* heavy_tails.c */

/* Sets a plan's `trimmed_weights`, if there are rows to trim. */
CLB_MUST_USE clb_status clb_glm_trim_leverage(const clb_glm_laplace *laplace, const double **out,
                                              clb_error *err);
/* CLB_IMPROPER if sigma can collapse from the expansion point, which it leaves anywhere. */
CLB_MUST_USE clb_status clb_glm_check_collapse(clb_glm_laplace *laplace, clb_error *err);

/* group_level/conflicts.c: restarts for the group sds, which can replace a `lost` coefficient. */
CLB_MUST_USE clb_status clb_effects_plan_restarts(clb_effects *effects, clb_restarts *plan,
                                                  clb_error *err);

#endif
