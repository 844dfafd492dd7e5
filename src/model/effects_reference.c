/* Finds the point about which the effects' map expands the likelihood. The joint mode is no use: it
 * has the standard deviations at zero. So the effects go to their mode given the hyperparameters,
 * and those to the mode of their approximate marginal posterior, in turn. */
#include <math.h>

#include "core/linalg.h"
#include "core/monitor.h"
#include "model/effects.h"

enum { MOST_CYCLES = 40, SHRINKING_CYCLES = 8, LEAST_RANK_ROOM = 32 };

static double *hyper_of(const clb_glm *model) {
  return model->reference.x + model->dimension - model->hyper;
}

static double root_mean_square(const clb_sparse *sparse, size_t first, size_t end, size_t step) {
  double squares = 0, count = 0;
  for (size_t k = first; k < end; k += step) {
    for (int at = sparse->start[k]; at < sparse->start[k + 1]; at++, count++) {
      squares += clb_entry(sparse->value, at) * clb_entry(sparse->value, at);
    }
  }
  return squares > 0 ? sqrt(squares / count) : 1;
}

/* Each coefficient starts with about half the noise's spread, and no correlations. */
static void guess_covariances(const clb_glm *model) {
  double *hyper = hyper_of(model) + (model->sigma != NULL);
  const double spread = 0.5 * clb_glm_unit(model, model->reference.parameters);
  for (size_t t = 0, first = model->spec->sparse_fixed; t < model->spec->term_count; t++) {
    const clb_covariance_prior *prior = &model->spec->terms[t].covariance;
    const size_t end = first + model->spec->terms[t].levels * prior->size;
    for (size_t a = 0; a < model->data->predictors; a++) {
      for (size_t j = 0, free = 0; j < prior->size; j++) {
        if (!clb_sd_is_free(prior, j)) continue;
        hyper[free++] =
            log(spread / root_mean_square(&model->data->sparse, first + j, end, prior->size));
      }
      hyper += clb_covariance_coordinates(prior);
    }
    first = end;
  }
}

static double with_group_prior(const clb_effects *effects, const clb_factor *factor,
                               const clb_glm_point *point) {
  return point->value + clb_factor_prior(effects, factor, point->parameters, factor->slot_work);
}

/* A Newton step for one block and the head, halved until it gains. */
static clb_status improve_block(clb_effects *effects, clb_factor *factor, size_t block,
                                double *gain, clb_error *err) {
  clb_glm *model = effects->model;
  const size_t n = effects->blocks[block].pattern.size;
  clb_factor_set(effects, factor, hyper_of(model));
  if (!isfinite(factor->log_density)) return CLB_OK;
  clb_copy(n, factor->mean + effects->blocks[block].first_effect, factor->work);
  clb_factor_apply(effects, factor, block, factor->work);
  const double before = with_group_prior(effects, factor, &model->reference);
  for (int halvings = 0; halvings < 12; halvings++) {
    clb_copy(model->dimension, model->reference.x, model->trial.x);
    clb_copy(model->aux_slot, model->reference.parameters, model->trial.parameters);
    for (size_t j = 0; j < model->head; j++)
      model->trial.x[j] = ldexp(effects->head_force[j], -halvings);
    clb_effects_move_block(effects, block, factor->work, &model->trial);
    clb_effects_place_head(effects, &model->trial);
    CLB_TRY(clb_glm_evaluate(model, &model->trial, err));
    const double after = with_group_prior(effects, factor, &model->trial);
    if (after > before - 1e-6) {
      *gain += after - before;
      clb_glm_accept_trial(model);
      clb_effects_set_forces(effects);
      break;
    }
    clb_scale(n, 0.5, factor->work);
  }
  return CLB_OK;
}

static double marginal_at(const clb_effects *effects, clb_factor *factor, size_t k, double value) {
  double *hyper = hyper_of(effects->model);
  hyper[k] = value;
  clb_factor_set(effects, factor, hyper);
  return isfinite(factor->log_marginal) ? factor->log_marginal : -INFINITY;
}

/* A Newton step for hyperparameter k, by differences. Returns its squared length in standard
 * deviations. `level` is the marginal before and after. */
static double improve_hyper(clb_effects *effects, clb_factor *factor, size_t k, double *level) {
  const double start = hyper_of(effects->model)[k], probe = 0.01;
  const double above = marginal_at(effects, factor, k, start + probe);
  const double below = marginal_at(effects, factor, k, start - probe);
  const double slope = (above - below) / (2 * probe);
  const double curvature = fmax((2 * *level - above - below) / (probe * probe), 0.5);
  hyper_of(effects->model)[k] = start;
  if (!isfinite(slope + curvature)) return 0;
  effects->hyper_scale[k] = 1 / sqrt(curvature);
  for (int halvings = 0; halvings < 5; halvings++) {
    const double step = ldexp(fmax(-1.5, fmin(slope / curvature, 1.5)), -halvings);
    const double reached = marginal_at(effects, factor, k, start + step);
    if (reached < *level) continue;
    *level = reached;
    return step * step * curvature;
  }
  hyper_of(effects->model)[k] = start;
  return 0;
}

static clb_status settle(clb_effects *effects, clb_factor *factor, bool shrink_wide,
                         clb_error *err) {
  clb_glm *model = effects->model;
  const double tolerance = 0.1 + 1e-5 * (double)model->effect_count;
  for (size_t cycle = 0; cycle < MOST_CYCLES; cycle++) {
    CLB_TRY(clb_effects_expand(effects, factor, err));
    double gain = 0;
    /* Rounds are cheap beside the expansion, and blocks that are left coupled need several. */
    for (size_t round = 0; round < (effects->coupled ? 3U : 1U); round++) {
      for (size_t b = 0; b < effects->block_count; b++) {
        CLB_TRY(improve_block(effects, factor, b, &gain, err));
      }
    }
    clb_factor_set(effects, factor, hyper_of(model));
    double level = factor->log_marginal;
    for (size_t k = 0; k < model->hyper; k++) {
      gain += improve_hyper(effects, factor, k, &level);
      CLB_TRY(clb_progress("Finding the mode", cycle, cycle + 2, err));
    }
    const bool shrinking = shrink_wide && cycle < SHRINKING_CYCLES;
    if (shrinking) clb_glm_shrink_stand_ins(model);
    CLB_TRY(clb_glm_evaluate(model, &model->reference, err));
    if (model->sigma != NULL) CLB_TRY(clb_glm_check_residuals(model, err));
    if (gain < tolerance && !shrinking) break;
  }
  return clb_effects_expand(effects, factor, err);
}

enum { FARTHEST_LEAP = 12 };

/* Moves hyperparameter k by whole steps to where the marginal is clearly higher, if anywhere. */
static bool leap(const clb_effects *effects, clb_factor *factor, size_t k) {
  double *hyper = hyper_of(effects->model);
  const double start = hyper[k];
  double best = start, level = marginal_at(effects, factor, k, start) + 1;
  for (int step = -FARTHEST_LEAP; step <= FARTHEST_LEAP; step++) {
    if (step >= -1 && step <= 1) continue;
    const double reached = marginal_at(effects, factor, k, start + step);
    if (reached <= level) continue;
    level = reached;
    best = start + step;
  }
  hyper[k] = best;
  return best != start;
}

/* Effects with a large standard deviation can take the place of a coefficient whose prior
 * disagrees with the data. That is a second mode, which small steps do not reach. */
static clb_status choose_mode(clb_effects *effects, clb_factor *factor, clb_error *err) {
  const clb_glm *model = effects->model;
  const bool doubtful = clb_glm_priors_conflict(model, 1);
  bool moved = false;
  size_t at = model->sigma != NULL;
  for (size_t k = 0; k < model->spec->term_count * model->data->predictors && doubtful; k++) {
    const clb_covariance_prior *prior = &model->spec->terms[k / model->data->predictors].covariance;
    for (size_t j = 0, next = at; j < prior->size; j++) {
      if (clb_sd_is_free(prior, j)) moved |= leap(effects, factor, next++);
      CLB_TRY(clb_poll(err));
    }
    at += clb_covariance_coordinates(prior);
  }
  return moved ? settle(effects, factor, false, err) : CLB_OK;
}

static void allocate(clb_effects *effects) {
  clb_glm *model = effects->model;
  clb_arena *arena = &model->arena;
  const size_t n = model->effect_count, d = model->head;
  effects->data_diagonal = CLB_TAKE(arena, double, n);
  effects->data_lower = CLB_TAKE(arena, double, effects->lower_count);
  effects->wide_precision = CLB_TAKE(arena, double, n);
  effects->head_force = CLB_TAKE(arena, double, d);
  effects->force = CLB_TAKE(arena, double, n);
  effects->column_work = CLB_TAKE(arena, double, model->data->sparse.columns);
  effects->hyper_scale = CLB_TAKE(arena, double, model->hyper);
  for (clb_block *block = effects->blocks; block < effects->blocks + effects->block_count;
       block++) {
    const size_t room = LEAST_RANK_ROOM + 200000 / block->pattern.size;
    block->most_rank = d < room ? d : room;
    block->coupling = CLB_TAKE(arena, double, (block->pattern.size * block->most_rank));
    block->directions = CLB_TAKE(arena, double, (d * block->most_rank));
  }
  effects->hyper_shift = CLB_TAKE(arena, double, model->hyper);
  effects->chains = CLB_TAKE(arena, clb_chain_factors, model->chains);
  for (size_t k = 0; k < model->chains && !arena->failed; k++) {
    clb_factor_create(effects, &effects->chains[k].kept, arena);
    clb_factor_create(effects, &effects->chains[k].proposed, arena);
  }
}

/* The log of a standard deviation that may be zero has a long left tail, which bends wherever two
 * terms compete for the same variance. Adding its mode first removes the tail, and leaves a wall at
 * zero that only rejects. It is done where the prior's density is bounded at that wall. */
static void shift_standard_deviations(const clb_effects *effects) {
  const clb_glm *model = effects->model;
  double *hyper = hyper_of(model);
  size_t at = model->sigma != NULL;
  for (size_t k = 0; k < model->spec->term_count * model->data->predictors; k++) {
    const clb_covariance_prior *prior = &model->spec->terms[k / model->data->predictors].covariance;
    const bool bounded = prior->sd_priors != NULL || (prior->size == 1 && prior->shape >= 1);
    for (size_t j = 0, next = at; j < prior->size && bounded; j++) {
      if (!clb_sd_is_free(prior, j)) continue;
      effects->hyper_shift[next] = exp(hyper[next]);
      effects->hyper_scale[next] /= 2;
      hyper[next++] += log(2);
    }
    at += clb_covariance_coordinates(prior);
  }
}

clb_status clb_effects_create(clb_glm *model, bool shrink_wide, clb_error *err) {
  clb_effects *effects = CLB_TAKE(&model->arena, clb_effects, 1);
  if (effects == NULL) return clb_no_memory(err, "the group effects");
  effects->model = model;
  model->effects = effects;
  CLB_TRY(clb_effects_arrange(effects, err));
  for (size_t t = 0; t < model->spec->term_count; t++) {
    if (model->spec->terms[t].covariance.size == 1) continue;
    CLB_TRY(clb_sparse_rows_build(&model->sparse_rows, model->data, &model->arena, err));
  }
  allocate(effects);
  if (model->arena.failed) return clb_no_memory(err, "the group effects");
  for (size_t k = 0; k < model->hyper; k++) effects->hyper_scale[k] = 1;
  guess_covariances(model);
  CLB_TRY(settle(effects, &effects->chains->proposed, shrink_wide, err));
  if (model->total_weight == 0) return CLB_OK;
  CLB_TRY(choose_mode(effects, &effects->chains->proposed, err));
  shift_standard_deviations(effects);
  return CLB_OK;
}
