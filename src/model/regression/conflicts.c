/* Reads from one mode which priors may be at odds with the data. Given the dispersion and the group
 * sds the likelihood is about log-concave, so another mode needs one of those to change, or a prior
 * with heavy tails. */
#include <math.h>

#include "linalg/small.h"
#include "model/regression/modes.h"

enum { MOST_SWITCHES = 6 };

/* Restarts that seem to lose more log units than this are not tried. */
static const double hopeless_loss = 9;

/* What the likelihood and the other priors say of one parameter. */
typedef struct {
  double gap, se;     /* their estimate less the prior's centre, and its standard error */
  double pull;        /* their estimate less the mode, in standard errors */
  double prior_share; /* of the posterior's precision */
  double row_se;      /* the standard error that about one row would give */
} evidence;

static double information_of(const clb_glm *model, const clb_located *own) {
  if (own->scalar == NULL)
    return model->effects->data_diagonal[clb_effect_at(model->effects, own->index)];
  const size_t n = clb_glm_compact_count(model), j = (size_t)(own->scalar - model->scalars);
  const double *column = model->information + j * n;
  return model->information_is_factor ? clb_dot(j + 1, column, column) : column[j];
}

static double rows_of(const clb_glm *model, const clb_located *own) {
  if (own->scalar != NULL) return model->total_weight;
  const int *start =
      model->data->sparse.start + (own->index % model->stride - 1 - model->data->dense_columns);
  return start[1] - start[0];
}

static evidence weigh(const clb_glm *model, const clb_located *own, double sd) {
  const bool logged = own->scalar != NULL && own->scalar->transform == CLB_EXP;
  const double precision =
      clb_prior_curvature(own->surrogate, own->value) + (logged ? pow(own->value, -2) : 0);
  const double share = fmin(precision * sd * sd, 1), information = information_of(model, own);
  /* The difference from 1 is lost to rounding where the prior has nearly all the precision. */
  const double se = share < 1 - 1e-9 ? sd / sqrt(1 - share) : 1 / sqrt(information);
  double by_prior = 0;
  (void)clb_prior_log_density(own->surrogate, own->value, &by_prior);
  const double by_data =
      (share > 0.5 ? model->expansion_point.parameter_gradient[own->index] : 0) - by_prior;
  return (evidence){own->value - own->own->location + by_data * se * se, se, by_data * se, share,
                    sqrt(rows_of(model, own) / information)};
}

/* About what the likelihood loses when a parameter is `z` standard errors from its estimate. Noise
 * and group effects soften that, the more so the fewer rows or levels they have. */
static double loss_at(const clb_glm *model, double z) {
  double count = clb_glm_has_dispersion(model) ? model->total_weight : INFINITY;
  for (size_t t = 0; t < model->spec->term_count; t++)
    count = fmin(count, (double)model->spec->terms[t].levels);
  return isfinite(count) ? count / 2 * log1p(z * z / count) : z * z / 2;
}

/* Away from its peak a log likelihood's second derivative can fall by a factor of e with each unit
 * of the predictor, and the loss then grows only in line with the gap. */
static double least_loss(const clb_glm *model, const clb_located *own, double gap, double sd) {
  const size_t column = own->index < model->first_dpar ? own->index % model->stride : 0;
  const double change = column == 0 ? gap : gap * model->spec->column_sd[column - 1];
  const double bound = (change + expm1(-change)) * pow(gap / (sd * change), 2);
  return fmin(loss_at(model, gap / sd), model->gaussian ? INFINITY : bound);
}

/* The data's loss is only a guess, so a restart is tried unless a quarter of it is too much. */
static bool prior_may_win(double prior_loss, double data_loss) {
  return data_loss / 4 < prior_loss + hopeless_loss;
}

static double student_t_density(double x, double df, double scale) {
  return lgamma((df + 1) / 2) - lgamma(df / 2) - log(sqrt(3.141592653589793 * df) * scale) -
         (df + 1) / 2 * log1p(x * x / (df * scale * scale));
}

/* A heavy-tailed prior much narrower than the standard error has a mode at its centre and one at
 * the estimate. This gives the log odds of the second, or NaN if chains can pass between them. */
static double odds_of_escape(const clb_glm *model, const clb_located *own, const evidence *data) {
  double density = NAN;
  if (own->own->kind == CLB_STUDENT_T && data->se > 3 * own->own->scale) {
    density = student_t_density(data->gap, own->own->df, own->own->scale);
  }
  if (own->own->kind == CLB_HORSESHOE && clb_glm_horseshoe_traps(model, own->own, data->se)) {
    const clb_glm_horseshoe_scales scales = clb_glm_horseshoe_scales_of(model, own->own);
    const clb_horseshoe_prior *prior = &model->spec->horseshoe;
    density = student_t_density(data->gap, prior->df, scales.global) -
              prior->slab_df * fmax(log(fabs(data->gap) / scales.slab), 0);
  }
  const double z = data->gap / data->se;
  if (!(fabs(z) > 3)) return NAN;
  return density + log(2.5066282746310002 * data->se) +
         (data->prior_share > 0.5 ? z * z / 2 : loss_at(model, z));
}

/* How far the prior's log density is below its peak. */
static double prior_loss(const clb_glm *model, const clb_located *own) {
  double unused = 0;
  if (own->own->kind != CLB_HORSESHOE) return -clb_prior_log_density(own->own, own->value, &unused);
  const clb_horseshoe_prior *prior = &model->spec->horseshoe;
  const double size = fabs(own->value),
               global = clb_glm_horseshoe_scales_of(model, own->own).global;
  return (prior->df + prior->global_df) * log1p(size / global) +
         prior->slab_df * log1p(size / (prior->slab_scale * own->own->scale));
}

/* A sum over the priors. */
typedef struct {
  bool holding; /* some prior in the population block may keep its parameter from the data */
  double wide_pulls, wide_count, strongest_wide_pull;
  size_t lost, returning;
  double prior_loss, data_loss; /* of those that are lost: now, and if they won */
} conflict_count;

static bool is_aux(const clb_glm *model, const clb_located *own) {
  return own->index >= model->first_dpar;
}

static clb_conflict judge_coefficient(const clb_glm *model, const clb_located *own, double sd,
                                      conflict_count *sum) {
  const evidence data = weigh(model, own, sd);
  const clb_prior *prior = own->own;
  const double gap = fabs(own->value - prior->location), odds = odds_of_escape(model, own, &data);
  const bool horseshoe = prior->kind == CLB_HORSESHOE;
  const bool trapping = horseshoe && clb_glm_horseshoe_traps(model, prior, data.se);
  clb_conflict out = {.switch_gain = -INFINITY};
  out.lost = horseshoe ? gap > 3 * model->spec->horseshoe.slab_scale * prior->scale ||
                             (trapping && gap > 2 * data.se)
                       : gap > 3 * prior->scale &&
                             (data.prior_share < 0.5 || prior->kind != CLB_STUDENT_T);
  if (!isnan(odds)) out.switch_gain = out.lost ? -odds : odds;
  if (out.lost) {
    const bool heavy = prior->kind == CLB_STUDENT_T;
    const double loss = heavy ? least_loss(model, own, gap, sd) : loss_at(model, gap / sd);
    out.may_return = heavy && prior_may_win(prior_loss(model, own), loss);
    sum->lost++;
    sum->returning += out.may_return;
    sum->prior_loss += prior_loss(model, own);
    sum->data_loss = fmax(sum->data_loss, loss);
  }
  if (!isfinite(data.row_se) || (horseshoe && !trapping)) return out;
  /* Collinear columns need far more room than one row would leave them. */
  const bool determined = own->scalar != NULL && model->total_weight > 2 * (double)model->fixed;
  out.loose_scale = fmax(gap, data.row_se) * (determined ? 1000 : 2);
  if (data.prior_share < 0.3 && fabs(data.pull) < 1) return out;
  const bool may_fold = horseshoe || prior->kind == CLB_STUDENT_T || clb_glm_has_dispersion(model);
  if (own->scalar != NULL) {
    sum->holding |= may_fold || (model->spec->term_count > 0 && fabs(data.pull) > 1.5);
  } else if (may_fold) {
    sum->wide_pulls += data.pull * data.pull;
    sum->wide_count++;
    sum->strongest_wide_pull = fmax(sum->strongest_wide_pull, fabs(data.pull));
  }
  return out;
}

/* A dispersion's likelihood is so flat on one side that a prior centred off zero can hold it. */
static clb_conflict judge_dispersion(const clb_located *own) {
  const clb_prior *prior = own->own;
  clb_conflict out = {.switch_gain = -INFINITY};
  if (prior->location < 2 * prior->scale) return out;
  out.lost = fabs(own->value - prior->location) > fmin(3 * prior->scale, 0.7 * prior->location);
  out.loose_scale = 1000 * prior->location;
  out.switch_gain = 0;
  return out;
}

/* The likeliest few. */
static void plan_switches(const clb_glm *model, clb_restarts *plan) {
  const size_t priors = clb_glm_prior_count(model);
  size_t gainers = 0;
  for (size_t i = 0; i < priors; i++) gainers += plan->conflicts[i].switch_gain > 0;
  if (gainers > 1) clb_add_restart(plan, (clb_restart){CLB_SWITCH_GAINERS, 0, priors, 0});
  double ceiling = INFINITY;
  for (size_t made = 0; made < MOST_SWITCHES; made++) {
    size_t best = priors;
    double highest = -hopeless_loss;
    for (size_t i = 0; i < priors; i++) {
      const double gain = plan->conflicts[i].switch_gain;
      if (gain <= highest || gain >= ceiling) continue;
      best = i;
      highest = gain;
    }
    if (best == priors) return;
    clb_add_restart(plan, (clb_restart){CLB_SWITCH_SIDES, best, best + 1, 0});
    ceiling = highest;
  }
}

void clb_glm_plan_restarts(const clb_glm *model, const clb_glm_mode *mode, clb_restarts *plan) {
  const size_t priors = clb_glm_prior_count(model);
  const bool dispersed = clb_glm_has_dispersion(model);
  conflict_count sum = {0};
  for (size_t i = 0; i < priors; i++) {
    const clb_located own = clb_glm_located(model, i);
    plan->conflicts[i] = (clb_conflict){.switch_gain = -INFINITY};
    if (own.surrogate == NULL) continue;
    plan->conflicts[i] = dispersed && is_aux(model, &own)
                             ? judge_dispersion(&own)
                             : judge_coefficient(model, &own, mode->sds[i], &sum);
  }
  /* A wide design's priors always hold some slopes, so the data must pull more than by chance. */
  const bool wide_pulled = sum.wide_pulls > 1.5 * sum.wide_count + 10 ||
                           pow(sum.strongest_wide_pull, 2) > 2 * log1p(sum.wide_count) + 6;
  const size_t coefficients = priors - dispersed;
  if (sum.holding || wide_pulled)
    clb_add_restart(plan, (clb_restart){CLB_TRUST_DATA, 0, coefficients, 0});
  const bool together = (dispersed || clb_glm_has_horseshoe(model) || sum.returning > 0) &&
                        sum.lost > 0 && prior_may_win(sum.prior_loss, sum.data_loss);
  if (together) clb_add_restart(plan, (clb_restart){CLB_TRUST_PRIORS, 0, coefficients, 0});
  if (sum.returning > 0 && model->spec->term_count > 0) {
    clb_add_restart(plan, (clb_restart){CLB_TRUST_GROUPS, 0, coefficients, 0});
  }
  /* One of several conflicts can go the prior's way and leave the others. */
  for (size_t i = 0; i < coefficients && sum.lost > 1; i++) {
    const clb_conflict *own = &plan->conflicts[i];
    const bool by_noise = together && dispersed && own->lost && sum.lost <= MOST_SWITCHES;
    const bool by_tails = own->may_return && sum.returning <= MOST_SWITCHES;
    if ((by_noise || by_tails) && own->switch_gain <= -hopeless_loss) {
      clb_add_restart(plan, (clb_restart){CLB_SWITCH_SIDES, i, i + 1, 0});
    }
  }
  plan_switches(model, plan);
}
