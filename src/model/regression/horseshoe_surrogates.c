/* Fits the normal priors that stand in for the horseshoe during the set-up, and then hands over. */
#include <math.h>

#include "linalg/small.h"
#include "model/regression/group_level/effects.h"

enum { MOST_GLOBAL_STEPS = 80 };

static double *unconstrained_of(const clb_glm *model) {
  return model->expansion_point.x + model->population + model->group_level;
}

static size_t slope_count(const clb_glm *model) { return model->data->predictors * model->fixed; }

static size_t index_of(const clb_glm *model, size_t k) {
  return k / model->fixed * model->stride + 1 + k % model->fixed;
}

static clb_prior *surrogate_of(const clb_glm *model, size_t k) {
  return clb_glm_prior(model, k / model->fixed, 1 + k % model->fixed);
}

/* A slope at the expansion point, over the scale of its own prior. */
static double size_of(const clb_glm *model, size_t k) {
  return fabs(model->expansion_point.parameters[index_of(model, k)]) /
         model->spec->slope_priors[k].scale;
}

static double global_multiplier(const clb_glm *model) {
  return model->spec->horseshoe.absolute
             ? 1
             : clb_glm_residual_scale(model, model->expansion_point.parameters);
}

/* The slab's own prior is heavy-tailed, so slopes beyond it can take it along. */
static double slab_scale(const clb_glm *model) {
  const clb_horseshoe_prior *prior = &model->spec->horseshoe;
  double squares = prior->slab_df * prior->slab_scale * prior->slab_scale, count = prior->slab_df;
  for (size_t k = 0; k < slope_count(model); k++) {
    const double size = size_of(model, k);
    if (size <= prior->slab_scale) continue;
    squares += size * size;
    count++;
  }
  return sqrt(squares / count);
}

void clb_glm_reset_surrogates(clb_glm *model) {
  for (size_t k = 0; k < slope_count(model); k++) {
    surrogate_of(model, k)->scale =
        model->spec->horseshoe.slab_scale * model->spec->slope_priors[k].scale;
  }
}

/* An EM step for a Cauchy-like prior: slopes within about two standard errors of zero collapse. */
void clb_glm_shrink_surrogates(clb_glm *model) {
  const double global = model->spec->horseshoe.global_scale * global_multiplier(model),
               slab = slab_scale(model);
  for (size_t k = 0; k < slope_count(model); k++) {
    surrogate_of(model, k)->scale =
        fmin(hypot(size_of(model, k), global), slab) * model->spec->slope_priors[k].scale;
  }
}

clb_glm_horseshoe_scales clb_glm_horseshoe_scales_of(const clb_glm *model, const clb_prior *own) {
  const double *logs = unconstrained_of(model) + slope_count(model);
  return (clb_glm_horseshoe_scales){exp(logs[0]) * global_multiplier(model) * own->scale,
                                    exp(logs[1] / 2) * own->scale};
}

/* The likelihood is flat until a slope's scale nears its standard error, and all that way the
 * priors of the local scale and of the slab fall. */
bool clb_glm_horseshoe_traps(const clb_glm *model, const clb_prior *own, double se) {
  const clb_horseshoe_prior *prior = &model->spec->horseshoe;
  const double global = clb_glm_horseshoe_scales_of(model, own).global;
  return prior->df * fmax(log(se / (3 * global)), 0) +
             prior->slab_df * fmax(log(se / (prior->slab_scale * own->scale)), 0) >
         3.5;
}

static double posterior_precision(const clb_glm *model, size_t k, const double *variances) {
  const size_t a = k / model->fixed, j = 1 + k % model->fixed;
  if (j < model->width) return 1 / variances[model->scalars[a * model->width + j].position];
  return model->effects->data_diagonal[clb_effect_at(model->effects, index_of(model, k))] +
         clb_prior_curvature(surrogate_of(model, k), 0);
}

/* The log of a slope's approximate likelihood, integrated under a normal prior. */
static double log_evidence(const clb_shrunk_slope *slope, double scale) {
  const double force = slope->mean * slope->inverse_sd * slope->inverse_sd * scale;
  const double ratio = slope->data_precision * scale * scale;
  return (force * force / (1 + ratio) - log1p(ratio)) / 2;
}

/* Sets the unconstrained parameters for one global scale, and returns about their log density. Each
 * slope either keeps the scale of its surrogate or takes the global one, whichever is likelier. */
static double place_scales(const clb_glm *model, double log_global) {
  const clb_horseshoe_prior *prior = &model->spec->horseshoe;
  const size_t count = slope_count(model);
  const double residual_scale = global_multiplier(model), global = exp(log_global) * residual_scale,
               slab = slab_scale(model);
  const clb_prior local_prior = {CLB_STUDENT_T, 0, 1, prior->df};
  double *unconstrained = unconstrained_of(model), unused = 0;
  unconstrained[count] = log_global;
  unconstrained[count + 1] = 2 * log(slab);
  double total = clb_horseshoe_shared_density(prior, unconstrained + count, &unused, &unused);
  const double typical = clb_prior_log_scale_density(&local_prior, 0, &unused);
  for (size_t k = 0; k < count; k++) {
    const clb_shrunk_slope *slope = &model->horseshoe.slopes[k];
    const double own = log(hypot(size_of(model, k), prior->global_scale * residual_scale) / global);
    const double kept = clb_prior_log_scale_density(&local_prior, own, &unused);
    const double taken = typical + fmin(log_evidence(slope, fmin(global, slab) * slope->scale) -
                                            log_evidence(slope, surrogate_of(model, k)->scale),
                                        0);
    unconstrained[k] = kept > taken ? own : 0;
    total += fmax(kept, taken);
  }
  return total;
}

clb_status clb_glm_place_horseshoe(clb_glm *model, double *log_mass, clb_error *err) {
  const size_t count = slope_count(model);
  if (model->horseshoe.slopes == NULL) {
    model->horseshoe.slopes = CLB_TAKE(&model->arena, clb_shrunk_slope, count);
  }
  if (model->arena.failed) return clb_no_memory(err, "the horseshoe prior");
  double *variances = model->trial.gradient;
  CLB_TRY(clb_glm_variances(model, variances, err));
  for (size_t k = 0; k < count; k++) {
    const double scale = surrogate_of(model, k)->scale;
    const double precision = posterior_precision(model, k, variances);
    model->horseshoe.slopes[k] =
        (clb_shrunk_slope){.index = index_of(model, k),
                           .scale = model->spec->slope_priors[k].scale,
                           .mean = model->expansion_point.parameters[index_of(model, k)],
                           .inverse_sd = sqrt(precision),
                           .data_precision = fmax(precision - 1 / (scale * scale), 0)};
    *log_mass -= log(scale);
  }
  /* Several large slopes take the global scale up with them. */
  double log_global = log(model->spec->horseshoe.global_scale),
         level = place_scales(model, log_global);
  for (size_t step = 0; step < MOST_GLOBAL_STEPS; step++) {
    const double reached = place_scales(model, log_global + 0.5);
    if (!(reached > level + 0.1)) break;
    log_global += 0.5;
    level = reached;
  }
  *log_mass += place_scales(model, log_global);
  return CLB_OK;
}

clb_status clb_glm_start_horseshoe(clb_glm *model, double *log_jacobian, clb_error *err) {
  double unused = 0;
  CLB_TRY(clb_glm_place_horseshoe(model, &unused, err));
  model->horseshoe.prior = model->spec->horseshoe;
  model->horseshoe.count = slope_count(model);
  for (size_t k = 0; k < model->horseshoe.count; k++) {
    *log_jacobian += log(model->horseshoe.slopes[k].inverse_sd);
  }
  return CLB_OK;
}
