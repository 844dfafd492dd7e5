/* Reads from one mode where else the group sds may have one. */
#include "base/monitor.h"
#include "model/regression/modes.h"

enum { FARTHEST_LEAP = 12, FARTHEST_PRIOR = 40 };

/* A prior takes sides once it prefers a place by this many log units. */
static const double strong_preference = 3;
/* The expansion is rough far from the expansion point, so a peak may seem this much too low. */
static const double hopeless_loss = 15;

/* Log sds that move together. */
typedef struct {
  clb_effects *effects;
  size_t first, end;
} sd_range;

static const double *moved_by(const sd_range *sds, double change) {
  double *hyper = sds->effects->laplace->trial.x;
  clb_copy(sds->effects->layout->hyper, clb_effects_hyper(sds->effects), hyper);
  for (size_t k = sds->first; k < sds->end; k++) hyper[k] += change;
  return hyper;
}

static double prior_at(const sd_range *sds, double change) {
  return clb_factor_set_covariances(sds->effects, &sds->effects->factor, moved_by(sds, change));
}

static double marginal_at(const sd_range *sds, double change) {
  return clb_factor_set(sds->effects, &sds->effects->factor, moved_by(sds, change));
}

/* Every prior favours the larger of two small sds by their logs' Jacobian, which is no conflict. */
static bool prefers(const sd_range *sds, double change, double other) {
  const double jacobian = (double)(sds->end - sds->first) * fmax(change - other, 0);
  return fabs(change - other) > 1 &&
         prior_at(sds, change) - prior_at(sds, other) - jacobian > strong_preference;
}

static void add_move(const sd_range *sds, double change, clb_restarts *plan) {
  clb_add_restart(plan, (clb_restart){CLB_MOVE_SDS, sds->first, sds->end, change});
}

/* To where the prior wants the sds, and to the data's own scale if the prior shuns that. */
static void plan_prior_conflict(const sd_range *sds, clb_restarts *plan) {
  double favourite = 0, highest = -INFINITY;
  for (int step = -4 * FARTHEST_PRIOR; step <= 4 * FARTHEST_PRIOR; step++) {
    const double level = prior_at(sds, step / 4.0);
    if (level > highest) favourite = step / 4.0;
    highest = fmax(highest, level);
  }
  if (prefers(sds, favourite, 0)) add_move(sds, favourite, plan);
  const double *hyper = moved_by(sds, 0);
  double to_data = log(2);
  for (size_t k = sds->first; k < sds->end; k++) {
    to_data += (sds->effects->first_guess[k] - hyper[k]) / (double)(sds->end - sds->first);
  }
  if (prefers(sds, 0, to_data)) add_move(sds, to_data, plan);
  /* Held up by its prior, an sd can hide a mode at any lower place. */
  if (to_data > -2 && prefers(sds, 0, -2)) add_move(sds, -2, plan);
}

/* Effects with a large sd can replace a coefficient whose prior disagrees with the data. */
static clb_status plan_leaps(const sd_range *sds, clb_restarts *plan, clb_error *err) {
  const double floor = marginal_at(sds, 0) - hopeless_loss;
  double before = marginal_at(sds, 1), level = marginal_at(sds, 2);
  for (int step = 2; step <= FARTHEST_LEAP; step++) {
    const double after = step < FARTHEST_LEAP ? marginal_at(sds, step + 1) : -INFINITY;
    if (level > fmax(before, after) && (level > floor || step == FARTHEST_LEAP))
      add_move(sds, step, plan);
    before = level;
    level = after;
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

clb_status clb_effects_plan_restarts(clb_effects *effects, clb_restarts *plan, clb_error *err) {
  const clb_glm_layout *layout = effects->layout;
  bool lost = false;
  for (size_t i = 0; i < layout->prior_count - layout->family->dpar_count; i++)
    lost |= plan->conflicts[i].lost;
  size_t at = layout->sigma != NULL;
  for (size_t g = 0; g < layout->group_count; g++) {
    const clb_covariance_prior *prior = &layout->groups[g].covariance;
    const size_t end = at + clb_free_sd_count(prior);
    /* decov() has one scale for all the sds of a term. */
    if (end > at + 1 || prior->sd_priors == NULL)
      plan_prior_conflict(&(sd_range){effects, at, end}, plan);
    for (size_t j = at; j < end; j++) {
      const sd_range one = {effects, j, j + 1};
      if (prior->sd_priors != NULL) plan_prior_conflict(&one, plan);
      if (lost) CLB_TRY(plan_leaps(&one, plan, err));
    }
    at += clb_covariance_dimension(prior);
  }
  return CLB_OK;
}
