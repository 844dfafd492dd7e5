/* Fits the normal priors that stand in for the horseshoe during the set-up, and then hands over. */
#include <math.h>

#include "core/linalg.h"
#include "model/effects.h"

static double global_scale(const clb_glm *model) {
  const clb_horseshoe_prior *prior = &model->spec->horseshoe;
  return prior->global_scale *
         (prior->absolute ? 1 : clb_glm_unit(model, model->reference.parameters));
}

static double own_scale(const clb_glm *model, size_t a, size_t j) {
  return model->spec->slope_priors[a * model->fixed + j - 1].scale;
}

void clb_glm_reset_stand_ins(clb_glm *model) {
  for (size_t a = 0; a < model->data->predictors; a++) {
    for (size_t j = 1; j <= model->fixed; j++) {
      clb_glm_prior(model, a, j)->scale =
          model->spec->horseshoe.slab_scale * own_scale(model, a, j);
    }
  }
}

/* An EM step for a Cauchy-like prior: slopes within about two standard errors of zero collapse. */
void clb_glm_shrink_stand_ins(clb_glm *model) {
  for (size_t a = 0; a < model->data->predictors; a++) {
    for (size_t j = 1; j <= model->fixed; j++) {
      const double slope = model->reference.parameters[a * model->stride + j];
      clb_glm_prior(model, a, j)->scale =
          hypot(slope, global_scale(model) * own_scale(model, a, j));
    }
  }
}

static double posterior_precision(const clb_glm *model, size_t a, size_t j,
                                  const double *variances) {
  if (j < model->width) return 1 / variances[model->scalars[a * model->width + j].coordinate];
  const size_t effect = clb_effect_of(model->effects, j - 1 - model->data->dense_columns, a);
  return model->effects->data_diagonal[effect] + clb_prior_curvature(clb_glm_prior(model, a, j), 0);
}

clb_status clb_glm_start_horseshoe(clb_glm *model, clb_error *err) {
  const size_t count = model->data->predictors * model->fixed;
  const clb_horseshoe_prior *prior = &model->spec->horseshoe;
  clb_shrunk_slope *slopes = CLB_TAKE(&model->arena, clb_shrunk_slope, count);
  if (model->arena.failed) return clb_no_memory(err, "the horseshoe prior");
  double *variances = model->trial.gradient;
  CLB_TRY(clb_glm_head_variances(model, variances, err));
  double *coordinates = model->reference.x + model->head + model->effect_count;
  for (size_t k = 0; k < count; k++) {
    const size_t a = k / model->fixed, j = 1 + k % model->fixed, slot = a * model->stride + j;
    const double scale = clb_glm_prior(model, a, j)->scale;
    const double precision = posterior_precision(model, a, j, variances);
    slopes[k] = (clb_shrunk_slope){.slot = slot,
                                   .scale = own_scale(model, a, j),
                                   .mean = model->reference.parameters[slot],
                                   .root_precision = sqrt(precision),
                                   .data_precision = fmax(precision - 1 / (scale * scale), 0)};
    coordinates[k] = log(scale / (global_scale(model) * slopes[k].scale));
  }
  coordinates[count] = log(prior->global_scale);
  coordinates[count + 1] = 2 * log(prior->slab_scale);
  model->horseshoe = (clb_horseshoe){*prior, count, slopes};
  return CLB_OK;
}
