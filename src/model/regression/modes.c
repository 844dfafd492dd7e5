/* Keeps the list of a regression's modes, and explores from each in turn. */
#include "model/regression/modes.h"

enum { MOST_RESTARTS_IN_ALL = 64 };

/* Leaving out a mode with over about 1% of the mass calls for a warning. */
static const double notable_gap = 4.6;

clb_located clb_glm_located(const clb_glm_laplace *laplace, size_t number) {
  const clb_glm_layout *layout = laplace->layout;
  const size_t a = clb_least(number / (1 + layout->fixed), layout->data->predictors);
  const size_t j = number - clb_prior_number(layout, a, 0), index = a * layout->stride + j;
  const bool is_dpar = index >= layout->first_dpar;
  const clb_prior_kind kind = laplace->surrogates[number].kind;
  if (kind != CLB_NORMAL && kind != CLB_STUDENT_T && (kind != CLB_EXPONENTIAL || is_dpar)) {
    return (clb_located){0};
  }
  const double shift = !is_dpar && j == 0 ? clb_sparse_shift(layout, &laplace->point, a) : 0;
  return (clb_located){&laplace->surrogates[number], &layout->priors[number], index,
                       clb_scalar_of(layout, index), laplace->point.parameters[index] + shift};
}

/* The log of the mass about the expansion point, as the Laplace approximation has it. */
static clb_status log_mass(clb_glm_laplace *laplace, double *mass, clb_error *err) {
  double unused = 0;
  *mass = laplace->point.value -
          clb_upper_log_determinant(laplace->layout->population, laplace->precision_cholesky);
  if (laplace->effects != NULL) *mass += clb_effects_log_mass(laplace->effects);
  for (size_t i = 0; i < laplace->layout->prior_count; i++) {
    if (laplace->layout->priors[i].kind != CLB_LAPLACE) continue;
    const clb_located own = clb_glm_located(laplace, i);
    if (own.prior == NULL) continue;
    *mass += clb_prior_log_density(own.prior, own.value, &unused) -
             clb_prior_log_density(own.surrogate, own.value, &unused);
  }
  return clb_glm_place_horseshoe(laplace, mass, err);
}

static double posterior_sd(const clb_glm_laplace *laplace, const clb_located *own,
                           const double *variances) {
  const clb_effects *effects = laplace->effects;
  if (own->scalar == NULL) {
    const double by_prior = clb_prior_precision(own->surrogate, own->value);
    return 1 / sqrt(clb_effect_information(effects, own->index) + by_prior);
  }
  const size_t j = own->scalar->position;
  const double sd = j < laplace->layout->population ? sqrt(variances[j]) : effects->hyper_scale[0];
  return own->scalar->transform == CLB_EXP ? sd * own->value : sd;
}

static clb_status record(clb_glm_laplace *laplace, clb_glm_mode *mode, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const size_t priors = layout->prior_count, size = clb_parameter_count(layout->data);
  clb_arena *arena = laplace->arena;
  if (mode->x == NULL) {
    *mode = (clb_glm_mode){.x = CLB_TAKE(arena, double, layout->dimension),
                           .parameters = CLB_TAKE(arena, double, size),
                           .hyper_scale = CLB_TAKE(arena, double, layout->hyper),
                           .surrogates = CLB_TAKE(arena, clb_prior, priors),
                           .values = CLB_TAKE(arena, double, priors),
                           .sds = CLB_TAKE(arena, double, priors)};
  }
  if (arena->failed) return clb_no_memory(err, "the model");
  CLB_TRY(log_mass(laplace, &mode->log_mass, err));
  double *variances = laplace->trial.gradient;
  CLB_TRY(clb_glm_variances(laplace, variances, err));
  if (laplace->effects != NULL) {
    clb_effects_add_variances(laplace->effects, variances);
    clb_copy(layout->hyper, laplace->effects->hyper_scale, mode->hyper_scale);
  }
  clb_copy(layout->dimension, laplace->point.x, mode->x);
  clb_copy(size, laplace->point.parameters, mode->parameters);
  for (size_t i = 0; i < priors; i++) {
    const clb_located own = clb_glm_located(laplace, i);
    mode->surrogates[i] = laplace->surrogates[i];
    mode->values[i] = own.value;
    mode->sds[i] = own.surrogate == NULL ? 0 : posterior_sd(laplace, &own, variances);
  }
  mode->explored = false;
  return CLB_OK;
}

static void place_at(clb_glm_laplace *laplace, const clb_glm_mode *mode) {
  const clb_glm_layout *layout = laplace->layout;
  clb_copy(layout->dimension, mode->x, laplace->point.x);
  clb_copy(clb_parameter_count(layout->data), mode->parameters, laplace->point.parameters);
  memcpy(laplace->surrogates, mode->surrogates, layout->prior_count * sizeof(clb_prior));
}

clb_status clb_glm_return_to(clb_glm_laplace *laplace, const clb_glm_mode *mode, clb_error *err) {
  place_at(laplace, mode);
  laplace->information_sigma = 0;
  CLB_TRY(clb_glm_log_posterior(laplace, &laplace->point, err));
  if (laplace->effects == NULL) return clb_glm_set_hessian(laplace, NULL, err);
  clb_copy(laplace->layout->hyper, mode->hyper_scale, laplace->effects->hyper_scale);
  return clb_effects_expand(laplace, err);
}

static bool are_distinct(const clb_glm_layout *layout, const clb_glm_mode *a,
                         const clb_glm_mode *b) {
  bool distinct = false;
  for (size_t i = 0; i < layout->prior_count; i++) {
    distinct |= fabs(a->values[i] - b->values[i]) >
                fmax(2 * fmax(a->sds[i], b->sds[i]), 1.5 * (a->sds[i] + b->sds[i]));
  }
  for (size_t k = 0, at = layout->first_hyper; k < layout->hyper; k++, at++) {
    distinct |= fabs(a->x[at] - b->x[at]) > 1.5 * (a->hyper_scale[k] + b->hyper_scale[k]);
  }
  if (layout->dispersion == NULL) return distinct;
  const size_t at = layout->dispersion->position;
  return distinct || fabs(a->x[at] - b->x[at]) > 0.1 + 3 / sqrt(layout->total_weight);
}

/* Files the mode in the spare place, unless it is known. */
static void keep_mode(const clb_glm_layout *layout, clb_glm_modes *list) {
  clb_glm_mode *modes = list->modes;
  const clb_glm_mode found = modes[CLB_MOST_MODES];
  size_t place = 0;
  while (place < list->count && are_distinct(layout, &modes[place], &found)) place++;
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
 * rougher where a prior has a normal surrogate. */
static double hopeless_gap(const clb_glm_layout *layout) {
  double gap = layout->shrunk > 0 ? 13 : 9;
  for (size_t i = 0; i < layout->prior_count; i++)
    gap += 0.05 * (layout->priors[i].kind == CLB_LAPLACE);
  return gap;
}

/* `base` is a copy of the mode at the expansion point, since the list changes. */
static clb_status explore(clb_glm_laplace *laplace, clb_glm_modes *list, const clb_glm_mode *base,
                          clb_restarts *plan, clb_error *err) {
  plan->count = 0;
  clb_glm_plan_restarts(laplace, base, plan);
  if (laplace->effects != NULL) CLB_TRY(clb_effects_plan_restarts(laplace->effects, plan, err));
  clb_glm_mode *found = &list->modes[CLB_MOST_MODES];
  for (size_t r = 0; r < plan->count; r++) {
    place_at(laplace, base);
    const clb_status status = clb_glm_restart(laplace, base, plan, r, err);
    /* A forced start may be one where the likelihood overflows, or the fit is exact. */
    const bool forced_exact = status == CLB_IMPROPER && plan->restarts[r].kind != CLB_HOLD_DPAR;
    if (status == CLB_NUMERICAL || forced_exact) continue;
    CLB_TRY(status);
    CLB_TRY(record(laplace, found, err));
    if (isfinite(found->log_mass)) keep_mode(laplace->layout, list);
  }
  const double floor = list->modes->log_mass - hopeless_gap(laplace->layout);
  while (list->count > 1 && list->modes[list->count - 1].log_mass < floor) list->count--;
  return CLB_OK;
}

/* Whether the tails are at about their heaviest, and sigma's prior lets it reach zero. */
static bool may_collapse(const clb_glm_laplace *laplace) {
  const clb_glm_layout *layout = laplace->layout;
  bool heavy = (layout->family->traits & CLB_HEAVY_TAILS) != 0;
  for (size_t k = 1; k < layout->family->dpar_count; k++) {
    heavy &=
        layout->dpars[k].transform == CLB_FIXED || laplace->point.x[layout->dpars[k].position] <= 0;
  }
  return heavy && layout->sigma != NULL && layout->sigma->prior->kind != CLB_INVERSE_GAMMA;
}

clb_status clb_glm_find_modes(clb_glm_laplace *laplace, clb_glm_modes *out, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  *out = (clb_glm_modes){.count = 1};
  if (layout->total_weight == 0) return CLB_OK;
  if (clb_glm_widen_surrogates(laplace)) CLB_TRY(clb_glm_converge(laplace, err));
  clb_restarts plan = {.conflicts = CLB_TAKE(laplace->arena, clb_conflict, layout->prior_count)};
  clb_glm_mode base = {0};
  CLB_TRY(record(laplace, out->modes, err));
  CLB_TRY(clb_glm_trim_leverage(laplace, &plan.trimmed_weights, err));
  size_t restarts = 0;
  for (size_t m = 0; m < out->count; m++) {
    clb_glm_mode *mode = &out->modes[m];
    if (mode->explored) continue;
    if (restarts >= MOST_RESTARTS_IN_ALL) break;
    mode->explored = true;
    if (restarts > 0) CLB_TRY(clb_glm_return_to(laplace, mode, err));
    CLB_TRY(record(laplace, &base, err));
    if (may_collapse(laplace)) {
      CLB_TRY(clb_glm_check_collapse(laplace, err));
      CLB_TRY(clb_glm_return_to(laplace, &base, err));
    }
    CLB_TRY(explore(laplace, out, &base, &plan, err));
    restarts += plan.count;
    m = SIZE_MAX; /* the order may have changed */
  }
  return restarts > 0 ? clb_glm_return_to(laplace, out->modes, err) : CLB_OK;
}
