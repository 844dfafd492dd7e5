/* A prior that disagrees with the data can give the posterior two modes: one that believes the
 * data, and one that believes the prior and calls the data noise. Chains that all start at the
 * lesser one would agree with each other and be wrong, so the set-up looks from both sides. */
#include <math.h>

#include "core/family.h"
#include "core/linalg.h"
#include "model/glm_model.h"

enum { LOOSE_STEPS = 6, RIVAL_STEPS = 50 };

/* A power of two, so that dividing by it restores a scale exactly. */
static const double loosening = 0x1p20;

/* A mode with under about 1% of the mass is left out without a word. */
static const double rival_log_odds = 4.6;

static bool is_located(const clb_glm *model, const clb_scalar *scalar) {
  const clb_prior_kind kind = scalar->prior->kind;
  return scalar->transform == CLB_AS_IS && scalar->coordinate < model->head &&
         (kind == CLB_NORMAL || kind == CLB_STUDENT_T);
}

static bool has_dispersion(const clb_glm *model) {
  return model->data->family->aux == CLB_AUX_POSITIVE &&
         model->scalars[model->scalar_count - 1].transform != CLB_FIXED;
}

bool clb_glm_priors_conflict(const clb_glm *model, double least) {
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (!is_located(model, scalar)) continue;
    const double gap = model->reference.x[scalar->coordinate] - scalar->prior->location;
    if (fabs(gap) > least * scalar->prior->scale) return true;
  }
  return false;
}

/* Whether a prior holds its coefficient where the log posterior need not be concave. */
static clb_status priors_hold(const clb_glm *model, bool *hold, clb_error *err) {
  double *variances = model->trial.gradient;
  CLB_TRY(clb_glm_head_variances(model, variances, err));
  *hold = false;
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (!is_located(model, scalar)) continue;
    if (!has_dispersion(model) && scalar->prior->kind != CLB_STUDENT_T) continue;
    *hold |= clb_glm_prior_curvature(model, scalar) * variances[scalar->coordinate] > 0.3;
  }
  return CLB_OK;
}

static clb_prior *stand_in(const clb_glm *model, const clb_scalar *scalar) {
  return model->priors + (scalar->prior - model->priors);
}

static const clb_prior *own_prior(const clb_glm *model, const clb_scalar *scalar) {
  const clb_glm_spec *spec = model->spec;
  if (scalar->slot >= model->aux_slot) return &spec->aux_priors[scalar->slot - model->aux_slot];
  const size_t predictor = scalar->slot / model->stride, column = scalar->slot % model->stride;
  return column == 0 ? &spec->intercept_priors[predictor]
                     : &spec->slope_priors[predictor * model->fixed + column - 1];
}

/* Far out, the normal that stands in for a Laplace prior pulls much too hard. This gives it the
 * right pull at the reference, and says whether any was widened. */
static bool widen_stand_ins(clb_glm *model) {
  bool widened = false;
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (!is_located(model, scalar) || own_prior(model, scalar)->kind != CLB_LAPLACE) continue;
    const clb_prior *own = own_prior(model, scalar);
    const double gap = fabs(model->reference.x[scalar->coordinate] - own->location) / own->scale;
    stand_in(model, scalar)->scale = own->scale * sqrt(fmax(gap, 2));
    widened |= gap > 2;
  }
  return widened;
}

/* The log of the mass about the reference, as a normal approximation has it. */
static double log_mass(const clb_glm *model) {
  double mass = model->reference.value, unused = 0;
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (!is_located(model, scalar)) continue;
    const double x = model->reference.x[scalar->coordinate];
    mass += clb_prior_log_density(own_prior(model, scalar), x, &unused) -
            clb_prior_log_density(scalar->prior, x, &unused);
  }
  for (size_t j = 0; j < model->head; j++) mass -= log(model->head_root[j * (model->head + 1)]);
  return mass;
}

static clb_status climb(clb_glm *model, size_t steps, clb_error *err) {
  CLB_TRY(clb_glm_evaluate(model, &model->reference, err));
  if (!isfinite(model->reference.value)) return CLB_OK;
  return clb_glm_climb(model, steps, model->start, err);
}

static void scale_priors(clb_glm *model, double by) {
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (is_located(model, scalar)) stand_in(model, scalar)->scale *= by;
  }
}

static clb_status climb_from_data(clb_glm *model, clb_error *err) {
  scale_priors(model, loosening);
  const clb_status status = climb(model, LOOSE_STEPS, err);
  scale_priors(model, 1 / loosening);
  (void)widen_stand_ins(model);
  return status == CLB_OK ? climb(model, RIVAL_STEPS, err) : status;
}

static clb_status climb_from_priors(clb_glm *model, clb_error *err) {
  double *x = model->reference.x;
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (is_located(model, scalar)) x[scalar->coordinate] = scalar->prior->location;
  }
  /* Noise grows with sigma, and falls with a shape or a reciprocal dispersion. */
  x[model->scalars[model->scalar_count - 1].coordinate] += model->gaussian ? 15 : -10;
  return climb(model, RIVAL_STEPS, err);
}

/* Whether the reference is too far from `other` for chains to pass between them. */
static bool is_distant(const clb_glm *model, const double *other) {
  double *gap = model->trial.gradient;
  for (size_t j = 0; j < model->head; j++) gap[j] = other[j] - model->reference.x[j];
  clb_upper_times(model->head, model->head_root, gap);
  return clb_dot(model->head, gap, gap) > 100;
}

/* Keeps the mode that `search` finds only if it has clearly more mass. */
static clb_status try_rival(clb_glm *model, clb_status (*search)(clb_glm *, clb_error *),
                            clb_error *err) {
  double *kept = CLB_TAKE(&model->arena, double, model->dimension);
  if (kept == NULL) return clb_no_memory(err, "the model");
  clb_copy(model->dimension, model->reference.x, kept);
  const double mass = log_mass(model);
  const clb_status status = search(model, err);
  if (status != CLB_OK && status != CLB_NUMERICAL) return status;
  const double gain = status == CLB_OK ? log_mass(model) - mass : -INFINITY;
  model->second_mode |= fabs(gain) < rival_log_odds && is_distant(model, kept);
  if (gain > 0.5) return CLB_OK;
  clb_copy(model->dimension, kept, model->reference.x);
  (void)widen_stand_ins(model);
  model->information_sigma = 0;
  return climb(model, 0, err);
}

clb_status clb_glm_choose_mode(clb_glm *model, clb_error *err) {
  if (model->total_weight == 0) return CLB_OK;
  if (widen_stand_ins(model)) CLB_TRY(climb(model, RIVAL_STEPS, err));
  bool hold = false;
  CLB_TRY(priors_hold(model, &hold, err));
  if (hold) CLB_TRY(try_rival(model, climb_from_data, err));
  if (!has_dispersion(model) || !clb_glm_priors_conflict(model, 3)) return CLB_OK;
  return try_rival(model, climb_from_priors, err);
}
