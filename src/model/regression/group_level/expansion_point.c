/* Finds the point about which the effects' reparameterisation expands the likelihood. The joint
 * mode is no use: it has the standard deviations at zero. So the effects go to their mode given the
 * hyperparameters, and those to the mode of their approximate marginal posterior, in turn. */
#include <math.h>

#include "base/monitor.h"
#include "linalg/small.h"
#include "model/regression/group_level/effects.h"

enum { LEAST_RANK_CAPACITY = 32 };

static double *hyper_of(const clb_glm *model) {
  return model->expansion_point.x + model->dimension - model->hyper;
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
  const double spread = 0.5 * clb_glm_residual_scale(model, model->expansion_point.parameters);
  for (size_t t = 0, first = model->spec->sparse_fixed; t < model->spec->term_count; t++) {
    const clb_covariance_prior *prior = &model->spec->terms[t].covariance;
    const size_t end = first + model->spec->terms[t].levels * prior->size;
    for (size_t a = 0; a < model->data->predictors; a++) {
      for (size_t j = 0, free = 0; j < prior->size; j++) {
        if (!clb_sd_is_free(prior, j)) continue;
        hyper[free++] =
            log(spread / root_mean_square(&model->data->sparse, first + j, end, prior->size));
      }
      hyper += clb_covariance_dimension(prior);
    }
    first = end;
  }
}

static double with_group_prior(const clb_effects *effects, const clb_factor *factor,
                               const clb_glm_point *point) {
  return point->value + clb_factor_prior(effects, factor, point->parameters, factor->gradient_work);
}

/* A Newton step for one block and the population block, halved until it gains. */
static clb_status improve_block(clb_effects *effects, clb_factor *factor, size_t block,
                                double *gain, clb_error *err) {
  clb_glm *model = effects->model;
  const size_t n = effects->blocks[block].pattern.columns;
  clb_factor_set(effects, factor, hyper_of(model));
  if (!isfinite(factor->log_density)) return CLB_OK;
  clb_copy(n, factor->mean + effects->blocks[block].first_effect, factor->work);
  clb_factor_apply(effects, factor, block, factor->work);
  const double before = with_group_prior(effects, factor, &model->expansion_point);
  for (int halvings = 0; halvings < 12; halvings++) {
    clb_copy(model->dimension, model->expansion_point.x, model->trial.x);
    clb_copy(model->first_dpar, model->expansion_point.parameters, model->trial.parameters);
    for (size_t j = 0; j < model->population; j++)
      model->trial.x[j] = ldexp(effects->population_force[j], -halvings);
    clb_effects_move_block(effects, block, factor->work, &model->trial);
    clb_effects_place_population(effects, &model->trial);
    CLB_TRY(clb_glm_log_density(model, &model->trial, err));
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
  const double derivative = (above - below) / (2 * probe);
  const double precision = fmax((2 * *level - above - below) / (probe * probe), 0.5);
  hyper_of(effects->model)[k] = start;
  if (!isfinite(derivative + precision)) return 0;
  effects->hyper_scale[k] = 1 / sqrt(precision);
  for (int halvings = 0; halvings < 5; halvings++) {
    const double step = ldexp(fmax(-1.5, fmin(derivative / precision, 1.5)), -halvings);
    const double reached = marginal_at(effects, factor, k, start + step);
    if (reached < *level) continue;
    *level = reached;
    return step * step * precision;
  }
  hyper_of(effects->model)[k] = start;
  return 0;
}

clb_status clb_effects_settle(clb_effects *effects, clb_settling how, clb_error *err) {
  clb_factor *factor = &effects->chains->proposed;
  clb_glm *model = effects->model;
  const double tolerance = 0.1 + 1e-5 * (double)model->group_level;
  for (size_t cycle = 0; cycle < how.cycles; cycle++) {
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
      if (k >= how.first_held && k < how.end_held) continue;
      gain += improve_hyper(effects, factor, k, &level);
      CLB_TRY(clb_progress("Finding the mode", cycle, cycle + 2, err));
    }
    const bool shrinking = how.shrinks && cycle < CLB_SHRINKING_ROUNDS;
    if (shrinking) clb_glm_shrink_surrogates(model);
    CLB_TRY(clb_glm_log_density(model, &model->expansion_point, err));
    if (model->sigma != NULL) CLB_TRY(clb_glm_check_residuals(model, err));
    if (gain < tolerance && !shrinking) break;
  }
  return clb_effects_expand(effects, factor, err);
}

double clb_effects_log_mass(const clb_effects *effects) {
  const clb_glm *model = effects->model;
  clb_factor *factor = &effects->chains->proposed;
  clb_factor_set(effects, factor, hyper_of(model));
  double mass =
      factor->log_density +
      clb_factor_prior(effects, factor, model->expansion_point.parameters, factor->gradient_work) +
      clb_dot(model->group_level, factor->mean, factor->mean) / 2 +
      clb_dot(model->population, effects->population_force, effects->population_force) / 2;
  for (size_t k = 0; k < model->hyper; k++) mass += log(effects->hyper_scale[k]);
  return mass;
}

/* The population block moves along each direction by its coupling with the effects. Those couplings
 * are nearly uncorrelated, since the directions are eigenvectors. */
void clb_effects_add_variances(const clb_effects *effects, double *variances) {
  const clb_glm *model = effects->model;
  const clb_factor *factor = &effects->chains->proposed;
  double *direction = model->trial.x;
  for (size_t b = 0; b < effects->block_count && isfinite(factor->log_density); b++) {
    const clb_block *block = &effects->blocks[b];
    const size_t n = block->pattern.columns, d = model->population;
    for (size_t k = 0; k < block->rank; k++) {
      clb_copy(n, block->coupling + k * n, factor->work);
      clb_factor_apply_transposed(effects, factor, b, factor->work);
      const double variance = clb_dot(n, factor->work, factor->work);
      clb_copy(d, block->directions + k * d, direction);
      clb_upper_solve(d, model->precision_cholesky, direction);
      for (size_t j = 0; j < d; j++) variances[j] += variance * direction[j] * direction[j];
    }
  }
}

static void allocate(clb_effects *effects) {
  clb_glm *model = effects->model;
  clb_arena *arena = &model->arena;
  const size_t n = model->group_level, d = model->population;
  effects->data_diagonal = CLB_TAKE(arena, double, n);
  effects->data_lower = CLB_TAKE(arena, double, effects->lower_count);
  effects->wide_precision = CLB_TAKE(arena, double, n);
  effects->population_force = CLB_TAKE(arena, double, d);
  effects->force = CLB_TAKE(arena, double, n);
  effects->column_work = CLB_TAKE(arena, double, model->data->sparse.columns);
  effects->hyper_scale = CLB_TAKE(arena, double, model->hyper);
  for (clb_block *block = effects->blocks; block < effects->blocks + effects->block_count;
       block++) {
    const size_t capacity = LEAST_RANK_CAPACITY + 200000 / block->pattern.columns;
    block->most_rank = d < capacity ? d : capacity;
    block->coupling = CLB_TAKE(arena, double, (block->pattern.columns * block->most_rank));
    block->directions = CLB_TAKE(arena, double, (d * block->most_rank));
  }
  effects->first_guess = CLB_TAKE(arena, double, model->hyper);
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
void clb_effects_shift_standard_deviations(const clb_effects *effects) {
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
    at += clb_covariance_dimension(prior);
  }
}

clb_status clb_effects_create(clb_glm *model, clb_error *err) {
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
  clb_copy(model->hyper, hyper_of(model), effects->first_guess);
  return CLB_OK;
}
