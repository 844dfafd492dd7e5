/* Keeps the list of a regression's modes, and explores from each in turn. */
#include "model/regression/modes.h"

#include <math.h>

#include "glm/family.h"
#include "linalg/small.h"

enum { MOST_RESTARTS_IN_ALL = 64 };

/* Leaving out a mode with over about 1% of the mass calls for a warning. */
static const double notable_gap = 4.6;

static const clb_prior *own_prior(const clb_glm *model, size_t predictor, size_t column) {
  const clb_glm_spec *spec = model->spec;
  return column == 0 ? &spec->intercept_priors[predictor]
                     : &spec->slope_priors[predictor * model->fixed + column - 1];
}

clb_located clb_glm_located(const clb_glm *model, size_t index) {
  const size_t predictors = model->data->predictors, dense = model->data->dense_columns;
  const size_t coefficients = predictors * (1 + model->fixed);
  const size_t a = index / (1 + model->fixed), j = index % (1 + model->fixed);
  const bool is_aux = index >= coefficients;
  const clb_prior_kind kind = model->priors[index].kind;
  if (kind != CLB_NORMAL && kind != CLB_STUDENT_T && (kind != CLB_EXPONENTIAL || is_aux)) {
    return (clb_located){0};
  }
  clb_located out = {.surrogate = &model->priors[index]};
  if (is_aux) {
    out.own = &model->spec->aux_priors[index - coefficients];
    out.scalar = &model->scalars[predictors * model->width + index - coefficients];
    out.index = out.scalar->index;
  } else {
    out.own = own_prior(model, a, j);
    out.scalar = j < model->width ? &model->scalars[a * model->width + j] : NULL;
    out.index = a * model->stride + j;
  }
  const double *parameter = model->expansion_point.parameters + out.index;
  out.value = *parameter;
  if (!is_aux && j == 0) {
    out.value +=
        clb_dot(model->spec->sparse_fixed, model->spec->column_mean + dense, parameter + 1 + dense);
  }
  return out;
}

/* The log of the mass about the expansion point, as a normal approximation has it. */
static clb_status log_mass(clb_glm *model, double *mass, clb_error *err) {
  double unused = 0;
  *mass = model->expansion_point.value -
          clb_upper_log_determinant(model->population, model->precision_cholesky);
  if (model->effects != NULL) *mass += clb_effects_log_mass(model->effects);
  for (size_t i = 0; i < clb_glm_prior_count(model); i++) {
    const clb_located own = clb_glm_located(model, i);
    if (own.surrogate == NULL || own.own->kind != CLB_LAPLACE) continue;
    *mass += clb_prior_log_density(own.own, own.value, &unused) -
             clb_prior_log_density(own.surrogate, own.value, &unused);
  }
  return clb_glm_has_horseshoe(model) ? clb_glm_place_horseshoe(model, mass, err) : CLB_OK;
}

static double posterior_sd(const clb_glm *model, const clb_located *own, const double *variances) {
  const clb_effects *effects = model->effects;
  if (own->scalar == NULL) {
    const size_t effect = clb_effect_at(effects, own->index);
    return 1 / sqrt(effects->data_diagonal[effect] + effects->wide_precision[effect]);
  }
  const double sd = own->scalar->position < model->population
                        ? sqrt(variances[own->scalar->position])
                        : effects->hyper_scale[0];
  return own->scalar->transform == CLB_EXP ? sd * own->value : sd;
}

static clb_status record(clb_glm *model, clb_glm_mode *mode, clb_error *err) {
  const size_t priors = clb_glm_prior_count(model), size = clb_parameter_count(model->data);
  clb_arena *arena = &model->arena;
  if (mode->x == NULL) {
    *mode = (clb_glm_mode){.x = CLB_TAKE(arena, double, model->dimension),
                           .parameters = CLB_TAKE(arena, double, size),
                           .hyper_scale = CLB_TAKE(arena, double, model->hyper),
                           .scales = CLB_TAKE(arena, double, priors),
                           .values = CLB_TAKE(arena, double, priors),
                           .sds = CLB_TAKE(arena, double, priors)};
  }
  if (arena->failed) return clb_no_memory(err, "the model");
  CLB_TRY(log_mass(model, &mode->log_mass, err));
  double *variances = model->trial.gradient;
  CLB_TRY(clb_glm_variances(model, variances, err));
  if (model->effects != NULL) {
    clb_effects_add_variances(model->effects, variances);
    clb_copy(model->hyper, model->effects->hyper_scale, mode->hyper_scale);
  }
  clb_copy(model->dimension, model->expansion_point.x, mode->x);
  clb_copy(size, model->expansion_point.parameters, mode->parameters);
  for (size_t i = 0; i < priors; i++) {
    const clb_located own = clb_glm_located(model, i);
    mode->scales[i] = model->priors[i].scale;
    mode->values[i] = own.value;
    mode->sds[i] = own.surrogate == NULL ? 0 : posterior_sd(model, &own, variances);
  }
  mode->explored = false;
  return CLB_OK;
}

static void place_at(clb_glm *model, const clb_glm_mode *mode) {
  clb_copy(model->dimension, mode->x, model->expansion_point.x);
  clb_copy(clb_parameter_count(model->data), mode->parameters, model->expansion_point.parameters);
  for (size_t i = 0; i < clb_glm_prior_count(model); i++) model->priors[i].scale = mode->scales[i];
}

clb_status clb_glm_return_to(clb_glm *model, const clb_glm_mode *mode, clb_error *err) {
  place_at(model, mode);
  model->information_sigma = 0;
  CLB_TRY(clb_glm_log_density(model, &model->expansion_point, err));
  if (model->effects == NULL) return clb_glm_set_hessian(model, NULL, err);
  clb_copy(model->hyper, mode->hyper_scale, model->effects->hyper_scale);
  return clb_effects_expand(model->effects, &model->effects->chains->proposed, err);
}

static bool are_distinct(const clb_glm *model, const clb_glm_mode *a, const clb_glm_mode *b) {
  bool distinct = false;
  for (size_t i = 0; i < clb_glm_prior_count(model); i++) {
    distinct |= fabs(a->values[i] - b->values[i]) >
                fmax(2 * fmax(a->sds[i], b->sds[i]), 1.5 * (a->sds[i] + b->sds[i]));
  }
  for (size_t k = 0, at = model->dimension - model->hyper; k < model->hyper; k++, at++) {
    distinct |= fabs(a->x[at] - b->x[at]) > 1.5 * (a->hyper_scale[k] + b->hyper_scale[k]);
  }
  if (!clb_glm_has_dispersion(model)) return distinct;
  const size_t at = model->scalars[model->scalar_count - 1].position;
  return distinct || fabs(a->x[at] - b->x[at]) > 0.1 + 3 / sqrt(model->total_weight);
}

/* Files the mode in the spare place, unless it is known. */
static void keep_mode(const clb_glm *model, clb_glm_modes *list) {
  clb_glm_mode *modes = list->modes;
  const clb_glm_mode found = modes[CLB_MOST_MODES];
  size_t place = 0;
  while (place < list->count && are_distinct(model, &modes[place], &found)) place++;
  if (place == CLB_MOST_MODES) {
    place--;
    list->incomplete |= fmin(found.log_mass, modes[place].log_mass) > modes->log_mass - notable_gap;
  }
  if (place < list->count && found.log_mass < modes[place].log_mass + 0.5) return;
  list->count += place == list->count;
  modes[CLB_MOST_MODES] = modes[place];
  for (; place > 0 && modes[place - 1].log_mass < found.log_mass; place--)
    modes[place] = modes[place - 1];
  modes[place] = found;
}

/* How much lighter than the heaviest a mode may seem and still be worth a warm-up. The masses are
 * rougher where a normal stands in for a prior. */
static double hopeless_gap(const clb_glm *model) {
  double gap = clb_glm_has_horseshoe(model) ? 13 : 9;
  for (size_t k = 0; k < model->data->predictors * model->fixed; k++) {
    gap += 0.05 * (model->spec->slope_priors[k].kind == CLB_LAPLACE);
  }
  return gap;
}

/* `base` is a copy of the mode at the expansion point, since the list changes. */
static clb_status explore(clb_glm *model, clb_glm_modes *list, const clb_glm_mode *base,
                          clb_restarts *plan, clb_error *err) {
  plan->count = 0;
  clb_glm_plan_restarts(model, base, plan);
  if (model->effects != NULL) CLB_TRY(clb_effects_plan_restarts(model->effects, plan, err));
  clb_glm_mode *found = &list->modes[CLB_MOST_MODES];
  for (size_t r = 0; r < plan->count; r++) {
    place_at(model, base);
    const clb_status status = clb_glm_restart(model, base, plan, r, err);
    /* A forced start may be one where the likelihood overflows, or the fit is exact. */
    if (status == CLB_NUMERICAL || status == CLB_IMPROPER) continue;
    CLB_TRY(status);
    CLB_TRY(record(model, found, err));
    if (isfinite(found->log_mass)) keep_mode(model, list);
  }
  const double floor = list->modes->log_mass - hopeless_gap(model);
  while (list->count > 1 && list->modes[list->count - 1].log_mass < floor) list->count--;
  return CLB_OK;
}

clb_status clb_glm_find_modes(clb_glm *model, clb_glm_modes *out, clb_error *err) {
  *out = (clb_glm_modes){.count = 1};
  if (model->total_weight == 0) return CLB_OK;
  if (clb_glm_widen_surrogates(model)) CLB_TRY(clb_glm_converge(model, err));
  clb_restarts plan = {.conflicts =
                           CLB_TAKE(&model->arena, clb_conflict, clb_glm_prior_count(model))};
  clb_glm_mode base = {0};
  CLB_TRY(record(model, out->modes, err));
  size_t restarts = 0;
  for (size_t m = 0; m < out->count; m++) {
    clb_glm_mode *mode = &out->modes[m];
    if (mode->explored) continue;
    if (restarts >= MOST_RESTARTS_IN_ALL) break;
    mode->explored = true;
    if (restarts > 0) CLB_TRY(clb_glm_return_to(model, mode, err));
    CLB_TRY(record(model, &base, err));
    CLB_TRY(explore(model, out, &base, &plan, err));
    restarts += plan.count;
    m = SIZE_MAX; /* the order may have changed */
  }
  return restarts > 0 ? clb_glm_return_to(model, out->modes, err) : CLB_OK;
}
