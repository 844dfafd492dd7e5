/* Optimises to a mode from a start that takes one side of a conflict. */
#include <math.h>

#include "model/regression/modes.h"

enum { FORCED_STEPS = 12, FREE_STEPS = 50, WIDENINGS = 4 };

/* Far out, the normal of equal variance pulls much harder than the Laplace prior does. */
bool clb_glm_widen_surrogates(clb_glm *model) {
  bool changed = false;
  for (size_t i = 0; i < clb_glm_prior_count(model); i++) {
    const clb_located own = clb_glm_located(model, i);
    if (own.surrogate == NULL || own.own->kind != CLB_LAPLACE) continue;
    const double gap = fabs(own.value - own.own->location) / own.own->scale;
    const double scale = own.own->scale * sqrt(fmax(gap, 2));
    changed |= fabs(log(scale / own.surrogate->scale)) > 0.02;
    own.surrogate->scale = scale;
  }
  return changed;
}

static clb_status optimise(clb_glm *model, clb_settling how, clb_error *err) {
  CLB_TRY(clb_glm_log_density(model, &model->expansion_point, err));
  if (!isfinite(model->expansion_point.value)) {
    return clb_fail(err, CLB_NUMERICAL,
                    "The likelihood overflows near the mode. Rescale the data.");
  }
  if (model->effects != NULL) return clb_effects_settle(model->effects, how, err);
  return clb_glm_newton(model, how.cycles, model->start, err);
}

clb_status clb_glm_converge(clb_glm *model, clb_error *err) {
  const bool horseshoe = clb_glm_has_horseshoe(model);
  for (size_t round = 0; round < CLB_SHRINKING_ROUNDS && horseshoe; round++) {
    clb_glm_shrink_surrogates(model);
    if (model->effects != NULL) break; /* their cycles shrink as they go */
    CLB_TRY(optimise(model, (clb_settling){.cycles = 1}, err));
  }
  (void)clb_glm_widen_surrogates(model);
  for (size_t round = 1;; round++) {
    CLB_TRY(optimise(model, (clb_settling){.cycles = FREE_STEPS, .shrinks = horseshoe}, err));
    if (round == WIDENINGS) return CLB_OK;
    if (!clb_glm_widen_surrogates(model))
      return clb_glm_log_density(model, &model->expansion_point, err);
  }
}

/* Returns whether it tightened any prior. */
static bool force_priors(clb_glm *model, const clb_glm_mode *mode, const clb_restarts *plan,
                         const clb_restart *restart) {
  bool tightened = false;
  for (size_t i = restart->first; i < restart->end; i++) {
    const clb_conflict *conflict = &plan->conflicts[i];
    if (restart->kind == CLB_SWITCH_GAINERS && conflict->switch_gain <= 0) continue;
    if (restart->kind == CLB_TRUST_GROUPS && !conflict->may_return) continue;
    if (conflict->lost && restart->kind != CLB_TRUST_DATA) {
      /* Far out, a heavy tail pulls no harder for being narrower. */
      if (model->priors[i].kind == CLB_STUDENT_T) model->priors[i].kind = CLB_NORMAL;
      model->priors[i].scale = fmin(mode->scales[i], mode->sds[i]) / 64;
      tightened = true;
    } else if (restart->kind != CLB_TRUST_PRIORS) {
      model->priors[i].scale = fmax(mode->scales[i], conflict->loose_scale);
    }
  }
  return tightened;
}

clb_status clb_glm_restart(clb_glm *model, const clb_glm_mode *mode, const clb_restarts *plan,
                           size_t restart, clb_error *err) {
  const clb_restart *own = &plan->restarts[restart];
  const size_t priors = clb_glm_prior_count(model);
  clb_settling how = {.cycles = FORCED_STEPS};
  double *x = model->expansion_point.x;
  if (own->kind == CLB_MOVE_SDS) {
    how.first_held = own->first;
    how.end_held = own->end;
    for (size_t k = own->first; k < own->end; k++)
      x[model->dimension - model->hyper + k] += own->change;
  } else if (own->kind == CLB_TRUST_GROUPS) {
    (void)force_priors(model, mode, plan, own);
    how.end_held = model->sigma != NULL;
  } else if (force_priors(model, mode, plan, own) && clb_glm_has_dispersion(model)) {
    /* The noise is to take up the difference, and the group effects get their turn elsewhere. It
     * grows as a shape or a reciprocal dispersion falls; sigma needs no push. */
    how.first_held = model->sigma != NULL;
    how.end_held = model->hyper;
    if (!model->gaussian && own->kind == CLB_TRUST_PRIORS) {
      x[model->scalars[model->scalar_count - 1].position] -= 6;
    }
  }
  const clb_status status = optimise(model, how, err);
  clb_glm_use_priors(model, true);
  for (size_t i = 0; i < priors; i++) model->priors[i].scale = mode->scales[i];
  return status == CLB_OK ? clb_glm_converge(model, err) : status;
}
