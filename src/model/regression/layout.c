/* Decides which unconstrained parameter stands for which parameter. */
#include <string.h>

#include "glm/family.h"
#include "model/regression/model.h"

/* Sparse population-level coefficients join the dense population block up to the first count.
 * Priors that the effects' reparameterisation cannot carry keep them there up to the second. */
enum { NARROW_BY_CHOICE = 400, NARROW_BY_NEED = 4000 };

static bool uses_horseshoe(const clb_glm *model) {
  return model->fixed > 0 && model->spec->slope_priors[0].kind == CLB_HORSESHOE;
}

void clb_glm_use_priors(clb_glm *model, bool surrogates) {
  const clb_glm_spec *spec = model->spec;
  clb_prior *next = model->priors;
  for (size_t a = 0; a < model->data->predictors; a++) {
    *next++ = spec->intercept ? spec->intercept_priors[a] : (clb_prior){CLB_CONSTANT, 0, 1, 0};
    for (size_t j = 0; j < model->fixed; j++) *next++ = spec->slope_priors[a * model->fixed + j];
  }
  for (size_t k = 0; k < model->data->auxiliaries; k++) *next++ = spec->aux_priors[k];
  for (clb_prior *prior = model->priors; surrogates && prior < next; prior++) {
    *prior = prior->kind == CLB_HORSESHOE
                 ? (clb_prior){CLB_NORMAL, 0, spec->horseshoe.slab_scale, 0}
                 : clb_prior_smoothed(prior);
  }
}

static clb_status choose_narrow(clb_glm *model, clb_error *err) {
  const clb_glm_spec *spec = model->spec;
  const size_t count = spec->sparse_fixed * model->data->predictors;
  bool needed = false;
  for (size_t a = 0; a < model->data->predictors; a++) {
    for (size_t j = model->data->dense_columns; j < model->fixed; j++) {
      const clb_prior *prior = &spec->slope_priors[a * model->fixed + j];
      needed |=
          prior->kind == CLB_FLAT || prior->kind == CLB_CONSTANT || clb_prior_is_positive(prior);
    }
  }
  if (needed && count > NARROW_BY_NEED) {
    return clb_fail(err, CLB_BAD_INPUT,
                    "Flat, constant and positive priors allow at most %d sparse coefficients, and "
                    "this model has %.0f. Use a normal, Student t, Laplace or horseshoe `prior`.",
                    NARROW_BY_NEED, (double)count);
  }
  model->narrow = needed || count <= NARROW_BY_CHOICE ? spec->sparse_fixed : 0;
  return CLB_OK;
}

static clb_transform transform_for(const clb_glm *model, size_t index, const clb_prior *prior) {
  if (prior->kind == CLB_CONSTANT) return CLB_FIXED;
  if (index > model->first_dpar) return CLB_ORDERED;
  const bool is_aux = index == model->first_dpar;
  if (clb_prior_is_positive(prior) || (is_aux && model->data->family->dpar_count > 0)) {
    return CLB_EXP;
  }
  /* With no likelihood to tame them, heavy tails need a unconstrained parameter in which they are
   * light. */
  const bool heavy = model->spec->prior_only && prior->kind == CLB_STUDENT_T;
  return heavy && !is_aux ? CLB_SINH : CLB_IDENTITY;
}

static clb_scalar *add_scalar(clb_glm *model, size_t index, const clb_prior *prior) {
  clb_scalar *scalar = &model->scalars[model->scalar_count++];
  *scalar = (clb_scalar){.index = index,
                         .position = model->population,
                         .transform = transform_for(model, index, prior),
                         .prior = prior};
  model->population += scalar->transform != CLB_FIXED;
  return scalar;
}

static void place_scalars(clb_glm *model) {
  const clb_glm_data *data = model->data;
  for (size_t a = 0; a < data->predictors; a++) {
    for (size_t j = 0; j < model->width; j++) {
      add_scalar(model, a * model->stride + j, clb_glm_prior(model, a, j));
    }
  }
  clb_scalar *last = NULL;
  for (size_t k = 0; k < data->auxiliaries; k++) {
    last = add_scalar(model, model->first_dpar + k, clb_glm_prior(model, data->predictors, k));
  }
  if (model->gaussian && last != NULL && last->transform != CLB_FIXED) model->sigma = last;
  const bool sigma_is_hyper = model->sigma != NULL && model->group_level > 0;
  model->population -= sigma_is_hyper;

  model->dimension = model->population + model->group_level;
  if (uses_horseshoe(model)) model->dimension += data->predictors * model->fixed + 2;
  if (last != NULL && sigma_is_hyper) last->position = model->dimension;
  model->hyper = sigma_is_hyper;
  for (size_t t = 0; t < model->spec->term_count; t++) {
    model->hyper += data->predictors * clb_covariance_dimension(&model->spec->terms[t].covariance);
  }
  model->dimension += model->hyper;
}

/* Centring would make a wide design dense, so its intercept is sampled uncentred. */
static void place_anchors(clb_glm *model) {
  const size_t predictors = model->data->predictors;
  if (!model->centred || model->spec->prior_only || model->narrow == model->spec->sparse_fixed) {
    return;
  }
  size_t *anchors = CLB_TAKE(&model->arena, size_t, predictors);
  for (size_t a = 0; a < predictors && anchors != NULL; a++) {
    const clb_scalar *scalar = &model->scalars[model->width * (model->spec->intercept ? a : 1)];
    if (scalar->transform != CLB_IDENTITY) return;
    anchors[a] = scalar->position;
  }
  model->anchors = anchors;
}

clb_status clb_glm_lay_out(clb_glm *model, clb_error *err) {
  const clb_glm_spec *spec = model->spec;
  const clb_glm_data *data = model->data;
  model->gaussian = strncmp(data->family->key, "gaussian", strlen("gaussian")) == 0;
  model->centred = spec->intercept || clb_has_cutpoints(data->family);
  for (size_t i = 0; i < data->rows && !spec->prior_only; i++) {
    model->total_weight += data->weights == NULL ? 1 : data->weights[i];
  }
  model->fixed = data->dense_columns + spec->sparse_fixed;
  CLB_TRY(choose_narrow(model, err));
  model->width = 1 + data->dense_columns + model->narrow;
  model->stride = clb_coefficient_count(data);
  model->first_dpar = data->predictors * model->stride;
  model->group_level = data->predictors * (model->stride - model->width);

  const size_t prior_count = data->predictors * (1 + model->fixed) + data->auxiliaries;
  model->priors = CLB_TAKE(&model->arena, clb_prior, prior_count);
  model->scalars = CLB_TAKE(&model->arena, clb_scalar, clb_glm_compact_count(model));
  if (model->arena.failed) return clb_no_memory(err, "the model");
  clb_glm_use_priors(model, true);
  place_scalars(model);
  place_anchors(model);
  if (model->arena.failed) return clb_no_memory(err, "the model");
  if (model->dimension > 0) return CLB_OK;
  return clb_fail(err, CLB_BAD_INPUT,
                  "The model has no free parameter. Add a term, or drop a `constant()` prior.");
}
