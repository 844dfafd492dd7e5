/* Finds the point about which a model with effects is expanded. The joint mode is no use: it has
 * the standard deviations at zero. So the effects go to their mode given the hyperparameters, and
 * those to the mode of their approximate marginal posterior, in turn. */
#include "base/monitor.h"
#include "model/regression/group_level/effects.h"

enum { LEAST_RANK_CAPACITY = 32 };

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
static void guess_covariances(const clb_effects *effects) {
  const clb_glm_layout *layout = effects->layout;
  double *hyper = clb_effects_hyper(effects) + (layout->sigma != NULL);
  const double spread = 0.5 * clb_residual_scale(layout, effects->laplace->point.parameters);
  for (size_t g = 0; g < layout->group_count; g++) {
    const clb_covariance_prior *prior = &layout->groups[g].covariance;
    const size_t first = clb_sparse_column_at(layout, layout->groups[g].first);
    const size_t end = first + layout->groups[g].count, size = prior->size;
    for (size_t j = 0, free = 0; j < size; j++) {
      if (!clb_sd_is_free(prior, j)) continue;
      hyper[free++] = log(spread / root_mean_square(&layout->data->sparse, first + j, end, size));
    }
    hyper += clb_covariance_dimension(prior);
  }
}

static double with_group_prior(const clb_effects *effects, const clb_glm_point *point) {
  const clb_factor *factor = &effects->factor;
  return point->value + clb_factor_prior(effects, factor, point->parameters, factor->gradient_work);
}

/* A Newton step for one block and the population-level parameters, halved until it gains. */
static clb_status improve_block(clb_glm_laplace *laplace, size_t block, double *gain,
                                clb_error *err) {
  clb_effects *effects = laplace->effects;
  clb_factor *factor = &effects->factor;
  const size_t n = effects->blocks[block].pattern.columns;
  if (!isfinite(clb_factor_set(effects, factor, clb_effects_hyper(effects)))) return CLB_OK;
  clb_copy(n, factor->mean + effects->blocks[block].first_effect, factor->work);
  clb_factor_apply(effects, factor, block, false, factor->work);
  const double before = with_group_prior(effects, &laplace->point);
  for (int halvings = 0; halvings < 12; halvings++) {
    clb_glm_reset_trial(laplace);
    for (size_t j = 0; j < laplace->layout->population; j++)
      laplace->trial.x[j] = ldexp(effects->population_force[j], -halvings);
    clb_effects_move_block(effects, block, factor->work, &laplace->trial);
    clb_effects_place_population(effects, &laplace->trial);
    CLB_TRY(clb_glm_log_posterior(laplace, &laplace->trial, err));
    const double after = with_group_prior(effects, &laplace->trial);
    if (after > before - 1e-6) {
      *gain += after - before;
      clb_glm_accept_trial(laplace);
      clb_effects_set_forces(effects);
      break;
    }
    clb_scale(n, 0.5, factor->work);
  }
  return CLB_OK;
}

static double marginal_at(clb_effects *effects, size_t k, double value) {
  clb_effects_hyper(effects)[k] = value;
  return clb_factor_set(effects, &effects->factor, clb_effects_hyper(effects));
}

/* A Newton step for hyperparameter k, by differences. Returns its squared length in standard
 * deviations. `level` is the marginal before and after. */
static double improve_hyper(clb_effects *effects, size_t k, double *level) {
  const double start = clb_effects_hyper(effects)[k], probe = 0.01;
  const double above = marginal_at(effects, k, start + probe);
  const double below = marginal_at(effects, k, start - probe);
  const double derivative = (above - below) / (2 * probe);
  const double precision = fmax((2 * *level - above - below) / (probe * probe), 0.5);
  for (int halvings = 0; halvings < 5 && isfinite(derivative + precision); halvings++) {
    effects->hyper_scale[k] = 1 / sqrt(precision);
    const double step = ldexp(fmax(-1.5, fmin(derivative / precision, 1.5)), -halvings);
    const double reached = marginal_at(effects, k, start + step);
    if (reached < *level) continue;
    *level = reached;
    return step * step * precision;
  }
  clb_effects_hyper(effects)[k] = start;
  return 0;
}

clb_status clb_effects_settle(clb_glm_laplace *laplace, clb_settling how, clb_error *err) {
  clb_effects *effects = laplace->effects;
  const double tolerance = 0.1 + 1e-5 * (double)laplace->layout->group_level;
  for (size_t cycle = 0; cycle < how.cycles; cycle++) {
    CLB_TRY(clb_effects_expand(laplace, err));
    double gain = 0;
    /* Rounds are cheap beside the expansion, and blocks that are left coupled need several. */
    for (size_t round = 0; round < (effects->coupled ? 3U : 1U); round++) {
      for (size_t b = 0; b < effects->block_count; b++)
        CLB_TRY(improve_block(laplace, b, &gain, err));
    }
    double level = clb_factor_set(effects, &effects->factor, clb_effects_hyper(effects));
    for (size_t k = 0; k < laplace->layout->hyper; k++) {
      if (k >= how.first_held && k < how.end_held) continue;
      gain += improve_hyper(effects, k, &level);
      CLB_TRY(clb_progress("Finding the mode", cycle, cycle + 2, err));
    }
    const bool shrinking = how.shrinks && cycle < CLB_SHRINKING_ROUNDS;
    if (shrinking) clb_glm_shrink_surrogates(laplace);
    CLB_TRY(clb_glm_log_posterior(laplace, &laplace->point, err));
    CLB_TRY(clb_glm_check_residuals(laplace, err));
    if (gain < tolerance && !shrinking) break;
  }
  return clb_effects_expand(laplace, err);
}

double clb_effects_log_mass(clb_effects *effects) {
  double mass = clb_factor_set(effects, &effects->factor, clb_effects_hyper(effects));
  for (size_t k = 0; k < effects->layout->hyper; k++) mass += log(effects->hyper_scale[k]);
  return mass;
}

/* The population-level parameters move along each direction by its coupling with the effects. Those
 * couplings are nearly uncorrelated, since the directions are eigenvectors. */
void clb_effects_add_variances(const clb_effects *effects, double *variances) {
  const clb_factor *factor = &effects->factor;
  double *direction = effects->laplace->trial.x;
  for (size_t b = 0; b < effects->block_count && isfinite(factor->log_density); b++) {
    const clb_block *block = &effects->blocks[b];
    const size_t n = block->pattern.columns, d = effects->layout->population;
    for (size_t k = 0; k < block->rank; k++) {
      clb_copy(n, block->coupling + k * n, factor->work);
      clb_factor_apply(effects, factor, b, true, factor->work);
      const double variance = clb_dot(n, factor->work, factor->work);
      clb_copy(d, block->directions + k * d, direction);
      clb_upper_solve(d, effects->laplace->precision_cholesky, direction);
      for (size_t j = 0; j < d; j++) variances[j] += variance * direction[j] * direction[j];
    }
  }
}

static void allocate(clb_effects *effects, clb_arena *arena) {
  const clb_glm_layout *layout = effects->layout;
  const size_t n = layout->group_level, d = layout->population;
  effects->information = CLB_TAKE(arena, double, n + effects->lower_count);
  effects->wide_precision = CLB_TAKE(arena, double, n);
  effects->population_force = CLB_TAKE(arena, double, d);
  effects->force = CLB_TAKE(arena, double, n);
  effects->column_work = CLB_TAKE(arena, double, layout->data->sparse.columns);
  effects->hyper_scale = CLB_TAKE(arena, double, layout->hyper);
  effects->first_guess = CLB_TAKE(arena, double, layout->hyper);
  for (size_t b = 0; b < effects->block_count; b++) {
    clb_block *block = &effects->blocks[b];
    block->most_rank = clb_least(d, LEAST_RANK_CAPACITY + 200000 / block->pattern.columns);
    block->coupling = CLB_TAKE(arena, double, (block->pattern.columns * block->most_rank));
    block->directions = CLB_TAKE(arena, double, (d * block->most_rank));
  }
  clb_factor_create(effects, &effects->factor, arena);
}

clb_status clb_effects_create(clb_glm_laplace *laplace, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  clb_effects *effects = laplace->effects = CLB_TAKE(laplace->arena, clb_effects, 1);
  if (effects == NULL) return clb_no_memory(err, "the group effects");
  *effects = (clb_effects){.layout = layout, .laplace = laplace};
  CLB_TRY(clb_effects_arrange(effects, err));
  if (effects->lower_count > 0) CLB_TRY(clb_likelihood_need_rows(laplace->likelihood, err));
  allocate(effects, laplace->arena);
  if (laplace->arena->failed) return clb_no_memory(err, "the group effects");
  for (size_t k = 0; k < layout->hyper; k++) effects->hyper_scale[k] = 1;
  guess_covariances(effects);
  clb_copy(layout->hyper, clb_effects_hyper(effects), effects->first_guess);
  return CLB_OK;
}
