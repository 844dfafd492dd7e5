/* Finds a mode from a start that takes one side of a conflict. */
#include "model/regression/modes.h"

enum { FORCED_STEPS = 12, FREE_STEPS = 50, WIDENINGS = 4 };

/* Far out, the normal of equal variance pulls much harder than the Laplace prior does. */
bool clb_glm_widen_surrogates(clb_glm_laplace *laplace) {
  bool changed = false;
  for (size_t i = 0; i < laplace->layout->prior_count; i++) {
    if (laplace->layout->priors[i].kind != CLB_LAPLACE) continue;
    const clb_located own = clb_glm_located(laplace, i);
    const double gap = fabs(own.value - own.prior->location) / own.prior->scale;
    const double scale = own.prior->scale * sqrt(fmax(gap, 2));
    changed |= fabs(log(scale / own.surrogate->scale)) > 0.02;
    own.surrogate->scale = scale;
  }
  return changed;
}

static clb_status optimise(clb_glm_laplace *laplace, clb_settling how, clb_error *err) {
  CLB_TRY(clb_glm_log_posterior(laplace, &laplace->point, err));
  if (!isfinite(laplace->point.value)) {
    return clb_fail(err, CLB_NUMERICAL,
                    "The likelihood overflows near the mode. Rescale the data.");
  }
  if (laplace->effects != NULL) return clb_effects_settle(laplace, how, err);
  return clb_glm_newton(laplace, how.cycles, err);
}

clb_status clb_glm_converge(clb_glm_laplace *laplace, clb_error *err) {
  const bool horseshoe = laplace->horseshoe.count > 0;
  for (size_t round = 0; round < CLB_SHRINKING_ROUNDS && horseshoe; round++) {
    clb_glm_shrink_surrogates(laplace);
    if (laplace->effects != NULL) break; /* their cycles shrink as they go */
    CLB_TRY(optimise(laplace, (clb_settling){.cycles = 1}, err));
  }
  (void)clb_glm_widen_surrogates(laplace);
  for (size_t round = 1;; round++) {
    CLB_TRY(optimise(laplace, (clb_settling){.cycles = FREE_STEPS, .shrinks = horseshoe}, err));
    if (round == WIDENINGS) return CLB_OK;
    if (!clb_glm_widen_surrogates(laplace))
      return clb_glm_log_posterior(laplace, &laplace->point, err);
  }
}

/* Returns whether it tightened any prior. */
static bool force_priors(clb_prior *priors, const clb_glm_mode *mode, const clb_restarts *plan,
                         const clb_restart *restart) {
  bool tightened = false;
  for (size_t i = restart->first; i < restart->end; i++) {
    const clb_conflict *conflict = &plan->conflicts[i];
    if (restart->kind == CLB_SWITCH_GAINERS && conflict->switch_gain <= 0) continue;
    if (restart->kind == CLB_TRUST_GROUPS && !conflict->may_return) continue;
    if (conflict->lost && restart->kind != CLB_TRUST_DATA) {
      /* Far out, a heavy tail pulls no harder for being narrower. */
      if (priors[i].kind == CLB_STUDENT_T) priors[i].kind = CLB_NORMAL;
      priors[i].scale = fmin(priors[i].scale, mode->sds[i]) / 64;
      tightened = true;
    } else if (restart->kind != CLB_TRUST_PRIORS) {
      priors[i].scale = fmax(priors[i].scale, conflict->loose_scale);
    }
  }
  return tightened;
}

void clb_glm_hold_dpar(clb_glm_laplace *laplace, size_t k, double gap) {
  const clb_scalar *dpar = &laplace->layout->dpars[k];
  if (dpar->transform == CLB_FIXED) return;
  laplace->surrogates[dpar->number] = (clb_prior){CLB_NORMAL, dpar->lower + gap, gap / 1e4, 0};
  laplace->point.x[dpar->position] = log(gap);
}

/* Through a pass of its own, on the CPU if the design is there. */
static clb_status optimise_weighted(clb_glm_laplace *laplace, const double *weights,
                                    clb_error *err) {
  clb_likelihood *likelihood = laplace->likelihood;
  clb_glm_data data = *likelihood->data;
  data.weights = weights;
  const clb_placement cpu = {.threads = likelihood->placement.threads};
  clb_pass *whole = likelihood->pass, *weighted = NULL;
  CLB_TRY(clb_pass_open(&data, 1, data.device_dense == NULL ? cpu : likelihood->placement,
                        &weighted, err));
  likelihood->pass = weighted;
  const clb_status status = optimise(laplace, (clb_settling){.cycles = FORCED_STEPS}, err);
  likelihood->pass = whole;
  weighted->methods->close(weighted);
  return status;
}

clb_status clb_glm_restart(clb_glm_laplace *laplace, const clb_glm_mode *mode,
                           const clb_restarts *plan, size_t restart, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const clb_restart *own = &plan->restarts[restart];
  clb_prior *priors = laplace->surrogates;
  clb_settling how = {.cycles = FORCED_STEPS};
  double *x = laplace->point.x;
  const bool trims = own->kind == CLB_TRIM_ROWS;
  if (trims) {
    /* Under light tails the rows would win as soon as they came back. */
    for (size_t k = 1; k < layout->family->dpar_count; k++) clb_glm_hold_dpar(laplace, k, 0.5);
  } else if (own->kind == CLB_MOVE_SDS) {
    how.first_held = own->first;
    how.end_held = own->end;
    for (size_t k = own->first; k < own->end; k++) x[layout->first_hyper + k] += own->change;
  } else if (own->kind == CLB_HOLD_DPAR) {
    clb_glm_hold_dpar(laplace, own->first, own->change);
  } else if (own->kind == CLB_TRUST_GROUPS) {
    (void)force_priors(priors, mode, plan, own);
    how.end_held = layout->sigma != NULL;
  } else if (force_priors(priors, mode, plan, own) && layout->dispersion != NULL) {
    /* The noise is to take up the difference, and the group effects get their turn elsewhere. It
     * grows as a shape or a reciprocal dispersion falls; sigma needs no push. */
    how.first_held = layout->sigma != NULL;
    how.end_held = layout->hyper;
    if (layout->sigma == NULL && own->kind == CLB_TRUST_PRIORS)
      x[layout->dispersion->position] -= 6;
  }
  CLB_TRY(trims ? optimise_weighted(laplace, plan->trimmed_weights, err)
                : optimise(laplace, how, err));
  memcpy(priors, mode->surrogates, layout->prior_count * sizeof(clb_prior));
  return clb_glm_converge(laplace, err);
}
