/* Fits the normal priors that take the horseshoe's place during the set-up. */
#include "model/regression/group_level/effects.h"

enum { MOST_GLOBAL_STEPS = 80 };

/* A slope at the expansion point, over the scale of its own prior. */
static double size_of(const clb_glm_laplace *laplace, const clb_shrunk_slope *slope) {
  return fabs(laplace->point.parameters[slope->index]) / slope->scale;
}

static double global_multiplier(const clb_glm_laplace *laplace) {
  if (laplace->horseshoe.prior.absolute) return 1;
  return clb_residual_scale(laplace->layout, laplace->point.parameters);
}

/* The slab's own prior is heavy-tailed, so slopes beyond it can take it along. */
static double slab_scale(const clb_glm_laplace *laplace) {
  const clb_horseshoe_prior *prior = &laplace->horseshoe.prior;
  double squares = prior->slab_df * prior->slab_scale * prior->slab_scale, count = prior->slab_df;
  for (size_t k = 0; k < laplace->horseshoe.count; k++) {
    const double size = size_of(laplace, &laplace->horseshoe.slopes[k]);
    if (size <= prior->slab_scale) continue;
    squares += size * size;
    count++;
  }
  return sqrt(squares / count);
}

/* An EM step for a Cauchy-like prior: slopes within about two standard errors of zero collapse. */
void clb_glm_shrink_surrogates(clb_glm_laplace *laplace) {
  const double global = laplace->horseshoe.prior.global_scale * global_multiplier(laplace);
  const double slab = slab_scale(laplace);
  for (size_t k = 0; k < laplace->horseshoe.count; k++) {
    const clb_shrunk_slope *slope = &laplace->horseshoe.slopes[k];
    slope->surrogate->scale = fmin(hypot(size_of(laplace, slope), global), slab) * slope->scale;
  }
}

/* The log of a slope's approximate likelihood, integrated under a normal prior. */
static double log_evidence(const clb_shrunk_slope *slope, double scale) {
  const double force = slope->mean * slope->inverse_sd * slope->inverse_sd * scale;
  const double ratio = slope->data_precision * scale * scale;
  return (force * force / (1 + ratio) - log1p(ratio)) / 2;
}

/* Sets all the scales for one global scale, and returns about their log density. Each slope either
 * keeps the scale of its surrogate or takes the global one, whichever is likelier. */
static double place_scales(clb_glm_laplace *laplace, double log_global) {
  const clb_horseshoe_prior *prior = &laplace->horseshoe.prior;
  const size_t count = laplace->horseshoe.count;
  const double least = prior->global_scale * global_multiplier(laplace);
  const double global = laplace->horseshoe.global = exp(log_global) * global_multiplier(laplace);
  const double slab = laplace->horseshoe.slab = slab_scale(laplace);
  const clb_prior local_prior = {CLB_STUDENT_T, 0, 1, prior->df};
  double *logs = laplace->point.x + laplace->horseshoe.position, unused = 0;
  logs[count] = log_global;
  logs[count + 1] = 2 * log(slab);
  double total = clb_horseshoe_shared_density(prior, logs + count, &unused, &unused);
  const double typical = clb_prior_log_scale_density(&local_prior, 0, &unused);
  for (size_t k = 0; k < count; k++) {
    const clb_shrunk_slope *slope = &laplace->horseshoe.slopes[k];
    const double own = log(hypot(size_of(laplace, slope), least) / global);
    const double kept = clb_prior_log_scale_density(&local_prior, own, &unused);
    const double change = log_evidence(slope, fmin(global, slab) * slope->scale) -
                          log_evidence(slope, slope->surrogate->scale);
    const double taken = typical + fmin(change, 0);
    logs[k] = kept > taken ? own : 0;
    total += fmax(kept, taken);
  }
  return total;
}

clb_status clb_glm_place_horseshoe(clb_glm_laplace *laplace, double *log_mass, clb_error *err) {
  if (laplace->horseshoe.count == 0) return CLB_OK;
  double *variances = laplace->trial.gradient;
  CLB_TRY(clb_glm_variances(laplace, variances, err));
  for (size_t k = 0; k < laplace->horseshoe.count; k++) {
    clb_shrunk_slope *slope = &laplace->horseshoe.slopes[k];
    const clb_scalar *scalar = clb_scalar_of(laplace->layout, slope->index);
    const double by_prior = clb_prior_precision(slope->surrogate, 0);
    const double precision =
        scalar != NULL ? 1 / variances[scalar->position]
                       : clb_effect_information(laplace->effects, slope->index) + by_prior;
    slope->mean = laplace->point.parameters[slope->index];
    slope->inverse_sd = sqrt(precision);
    slope->data_precision = fmax(precision - by_prior, 0);
    *log_mass -= log(slope->surrogate->scale);
  }
  /* Several large slopes take the global scale up with them. */
  double log_global = log(laplace->horseshoe.prior.global_scale);
  double level = place_scales(laplace, log_global);
  for (size_t step = 0; step < MOST_GLOBAL_STEPS; step++) {
    const double reached = place_scales(laplace, log_global + 0.5);
    if (!(reached > level + 0.1)) break;
    log_global += 0.5;
    level = reached;
  }
  *log_mass += place_scales(laplace, log_global);
  return CLB_OK;
}
