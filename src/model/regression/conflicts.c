/* Reads from one mode which priors may be at odds with the data. Given the dispersion and the group
 * sds most likelihoods are about log-concave, so another mode needs one of those to change, or
 * heavy tails. */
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

static double information_of(const clb_glm_laplace *laplace, const clb_located *own) {
  if (own->scalar == NULL) return clb_effect_information(laplace->effects, own->index);
  const size_t j = (size_t)(own->scalar - laplace->layout->scalars);
  const double *column = laplace->information + j * laplace->layout->scalar_count;
  return laplace->information_is_factor ? clb_dot(j + 1, column, column) : column[j];
}

static double rows_of(const clb_glm_layout *layout, const clb_located *own) {
  if (own->scalar != NULL) return layout->total_weight;
  const int *start = layout->data->sparse.start + clb_sparse_column_at(layout, own->index);
  return start[1] - start[0];
}

static evidence weigh(const clb_glm_laplace *laplace, const clb_located *own, double sd) {
  const bool logged = own->scalar != NULL && own->scalar->transform == CLB_EXP;
  const double precision =
      clb_prior_precision(own->surrogate, own->value) + (logged ? pow(own->value, -2) : 0);
  const double share = fmin(precision * sd * sd, 1), information = information_of(laplace, own);
  /* The difference from 1 is lost to rounding where the prior has nearly all the precision. */
  const double se = share < 1 - 1e-9 ? sd / sqrt(1 - share) : 1 / sqrt(information);
  double by_prior = 0;
  (void)clb_prior_log_density(own->surrogate, own->value, &by_prior);
  const double by_data =
      (share > 0.5 ? laplace->point.parameter_gradient[own->index] : 0) - by_prior;
  return (evidence){own->value - own->prior->location + by_data * se * se, se, by_data * se, share,
                    sqrt(rows_of(laplace->layout, own) / information)};
}

/* Whether the likelihood can put a large misfit down to noise. */
static bool is_forgiving(const clb_glm_layout *layout) {
  return layout->dispersion != NULL || (layout->family->traits & CLB_HEAVY_TAILS) != 0;
}

/* About what the likelihood loses when a parameter is `z` standard errors from its estimate. Noise
 * and group effects soften that, the more so the fewer rows or levels they have. */
static double loss_at(const clb_glm_layout *layout, double z) {
  double count = is_forgiving(layout) ? layout->total_weight : INFINITY;
  for (size_t g = 0; g < layout->group_count; g++)
    count = fmin(count, (double)layout->groups[g].levels);
  return isfinite(count) ? count / 2 * log1p(z * z / count) : z * z / 2;
}

/* Away from its peak a log likelihood's second derivative can fall by a factor of e with each unit
 * of the predictor, and the loss then grows only in line with the gap. */
static double least_loss(const clb_glm_layout *layout, size_t index, double gap, double sd) {
  const size_t column = index < layout->first_dpar ? index % layout->stride : 0;
  const double change = column == 0 ? gap : gap * layout->model->column_sd[column - 1];
  const double bound = (change + expm1(-change)) * pow(gap / (sd * change), 2);
  return fmin(loss_at(layout, gap / sd), clb_has_residual_scale(layout->family) ? INFINITY : bound);
}

/* The data's loss is only a guess, so a restart is tried unless a quarter of it is too much. */
static bool prior_may_win(double prior_loss, double data_loss) {
  return data_loss / 4 < prior_loss + hopeless_loss;
}

/* Whether chains could seldom pass between zero and an estimate with this standard error. The
 * likelihood is flat until a slope's scale nears that, and all the way the priors of the local
 * scale and of the slab fall. */
static bool horseshoe_traps(const clb_glm_laplace *laplace, const clb_prior *own, double se) {
  const clb_horseshoe_prior *prior = &laplace->horseshoe.prior;
  const double by_local = log(se / (3 * laplace->horseshoe.global * own->scale));
  const double by_slab = log(se / (prior->slab_scale * own->scale));
  return prior->df * fmax(by_local, 0) + prior->slab_df * fmax(by_slab, 0) > 3.5;
}

/* A heavy-tailed prior much narrower than the standard error has a mode at its centre and one at
 * the estimate. This gives the log odds of the second, or NaN if chains can pass between them. */
static double odds_of_escape(const clb_glm_laplace *laplace, const clb_prior *own,
                             const evidence *data) {
  double density = NAN;
  if (own->kind == CLB_STUDENT_T && data->se > 3 * own->scale) {
    density = clb_student_t_lpdf(data->gap, own->df, 0, own->scale, CLB_COMPLETE, NULL);
  }
  if (own->kind == CLB_HORSESHOE && horseshoe_traps(laplace, own, data->se)) {
    const clb_horseshoe *horseshoe = &laplace->horseshoe;
    const double global = horseshoe->global * own->scale, slab = horseshoe->slab * own->scale;
    density = clb_student_t_lpdf(data->gap, horseshoe->prior.df, 0, global, CLB_COMPLETE, NULL) -
              horseshoe->prior.slab_df * fmax(log(fabs(data->gap) / slab), 0);
  }
  const double z = data->gap / data->se;
  if (!(fabs(z) > 3)) return NAN;
  return density + log(sqrt(2 * CLB_PI) * data->se) +
         (data->prior_share > 0.5 ? z * z / 2 : loss_at(laplace->layout, z));
}

/* How far the prior's log density is below its peak. */
static double prior_loss(const clb_glm_laplace *laplace, const clb_prior *own, double value) {
  double unused = 0;
  if (own->kind != CLB_HORSESHOE) return -clb_prior_log_density(own, value, &unused);
  const clb_horseshoe_prior *prior = &laplace->horseshoe.prior;
  const double size = fabs(value), global = laplace->horseshoe.global * own->scale;
  return (prior->df + prior->global_df) * log1p(size / global) +
         prior->slab_df * log1p(size / (prior->slab_scale * own->scale));
}

/* A sum over the priors. */
typedef struct {
  bool holding; /* some scalar's prior may keep it from the data */
  double wide_pulls, wide_count, strongest_wide_pull;
  size_t lost, returning;
  double prior_loss, data_loss; /* of those that are lost: now, and if they won */
} conflict_count;

static clb_conflict judge_coefficient(const clb_glm_laplace *laplace, const clb_located *own,
                                      double sd, conflict_count *sum) {
  const clb_glm_layout *layout = laplace->layout;
  const evidence data = weigh(laplace, own, sd);
  const clb_prior *prior = own->prior;
  const double gap = fabs(own->value - prior->location),
               odds = odds_of_escape(laplace, prior, &data);
  const bool horseshoe = prior->kind == CLB_HORSESHOE, heavy = prior->kind == CLB_STUDENT_T;
  const bool trapping = horseshoe && horseshoe_traps(laplace, prior, data.se);
  clb_conflict out = {.switch_gain = -INFINITY};
  out.lost = horseshoe ? gap > 3 * laplace->horseshoe.prior.slab_scale * prior->scale ||
                             (trapping && gap > 2 * data.se)
                       : gap > 3 * prior->scale && (data.prior_share < 0.5 || !heavy);
  if (!isnan(odds)) out.switch_gain = out.lost ? -odds : odds;
  if (out.lost) {
    const double now = prior_loss(laplace, prior, own->value);
    const double loss = heavy ? least_loss(layout, own->index, gap, sd) : loss_at(layout, gap / sd);
    out.may_return = heavy && prior_may_win(now, loss);
    sum->lost++;
    sum->returning += out.may_return;
    sum->prior_loss += now;
    sum->data_loss = fmax(sum->data_loss, loss);
  }
  if (!isfinite(data.row_se) || (horseshoe && !trapping)) return out;
  /* Collinear columns need far more room than one row would leave them. */
  const bool determined = own->scalar != NULL && layout->total_weight > 2 * (double)layout->fixed;
  out.loose_scale = fmax(gap, data.row_se) * (determined ? 1000 : 2);
  if (data.prior_share < 0.3 && fabs(data.pull) < 1) return out;
  const bool may_fold = horseshoe || heavy || is_forgiving(layout);
  if (own->scalar != NULL) {
    sum->holding |= may_fold || (layout->group_count > 0 && fabs(data.pull) > 1.5);
  } else if (may_fold) {
    sum->wide_pulls += data.pull * data.pull;
    sum->wide_count++;
    sum->strongest_wide_pull = fmax(sum->strongest_wide_pull, fabs(data.pull));
  }
  return out;
}

/* Its likelihood is so flat on one side that a prior centred off zero can hold it. */
static clb_conflict judge_dpar(const clb_prior *prior, double value) {
  clb_conflict out = {.switch_gain = -INFINITY};
  if (prior->location < 2 * prior->scale) return out;
  out.lost = fabs(value - prior->location) > fmin(3 * prior->scale, 0.7 * prior->location);
  out.loose_scale = 1000 * prior->location;
  out.switch_gain = 0;
  return out;
}

/* The likeliest few. */
static void plan_switches(size_t priors, clb_restarts *plan) {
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

/* A cluster of distant rows can be outliers under heavy tails, or part of a wide, light-tailed
 * spread. The restart takes the reading that the mode does not. */
static void plan_tails(const clb_glm_laplace *laplace, clb_restarts *plan) {
  const clb_glm_layout *layout = laplace->layout;
  for (size_t k = 0; k < layout->family->dpar_count; k++) {
    const clb_scalar *dpar = &layout->dpars[k];
    if (layout->family->dpars[k].kind != CLB_DPAR_TAIL || dpar->transform == CLB_FIXED) continue;
    const bool is_light = laplace->point.x[dpar->position] > 0;
    clb_add_restart(plan, (clb_restart){CLB_HOLD_DPAR, k, k + 1, is_light ? 0.1 : 30});
  }
}

void clb_glm_plan_restarts(const clb_glm_laplace *laplace, const clb_glm_mode *mode,
                           clb_restarts *plan) {
  const clb_glm_layout *layout = laplace->layout;
  const size_t coefficients = layout->prior_count - layout->family->dpar_count; /* and cutpoints */
  conflict_count sum = {0};
  for (size_t i = 0; i < layout->prior_count; i++) {
    const clb_located own = clb_glm_located(laplace, i);
    plan->conflicts[i] = (clb_conflict){.switch_gain = -INFINITY};
    if (own.surrogate == NULL) continue;
    plan->conflicts[i] = i < coefficients ? judge_coefficient(laplace, &own, mode->sds[i], &sum)
                                          : judge_dpar(own.prior, own.value);
  }
  /* A wide design's priors always hold some slopes, so the data must pull more than by chance. */
  const bool wide_pulled = sum.wide_pulls > 1.5 * sum.wide_count + 10 ||
                           pow(sum.strongest_wide_pull, 2) > 2 * log1p(sum.wide_count) + 6;
  if (sum.holding || wide_pulled)
    clb_add_restart(plan, (clb_restart){CLB_TRUST_DATA, 0, coefficients, 0});
  const bool together = (is_forgiving(layout) || layout->shrunk > 0 || sum.returning > 0) &&
                        sum.lost > 0 && prior_may_win(sum.prior_loss, sum.data_loss);
  if (together) clb_add_restart(plan, (clb_restart){CLB_TRUST_PRIORS, 0, coefficients, 0});
  if (sum.returning > 0 && layout->group_count > 0) {
    clb_add_restart(plan, (clb_restart){CLB_TRUST_GROUPS, 0, coefficients, 0});
  }
  /* One of several conflicts can go the prior's way and leave the others. */
  for (size_t i = 0; i < coefficients && sum.lost > 1; i++) {
    const clb_conflict *own = &plan->conflicts[i];
    const bool by_noise = together && is_forgiving(layout) && sum.lost <= MOST_SWITCHES;
    const bool by_tails = own->may_return && sum.returning <= MOST_SWITCHES;
    if (own->lost && (by_noise || by_tails) && own->switch_gain <= -hopeless_loss) {
      clb_add_restart(plan, (clb_restart){CLB_SWITCH_SIDES, i, i + 1, 0});
    }
  }
  plan_switches(layout->prior_count, plan);
  plan_tails(laplace, plan);
  if (plan->trimmed_weights != NULL) clb_add_restart(plan, (clb_restart){.kind = CLB_TRIM_ROWS});
}
