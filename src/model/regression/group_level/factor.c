/* The factor of the effects' approximate posterior at given hyperparameters. */
#include "model/regression/group_level/effects.h"

void clb_factor_create(const clb_effects *effects, clb_factor *factor, clb_arena *arena) {
  const clb_glm_layout *layout = effects->layout;
  const size_t n = layout->group_level, groups = layout->group_count;
  *factor = (clb_factor){.hyper = CLB_TAKE(arena, double, layout->hyper),
                         .covariances = CLB_TAKE(arena, clb_group_covariance, groups),
                         .values = CLB_TAKE(arena, double, n + effects->lower_count),
                         .blocks = CLB_TAKE(arena, clb_block_factor, effects->block_count),
                         .mean = CLB_TAKE(arena, double, n),
                         .work = CLB_TAKE(arena, double, n),
                         .gradient_work = CLB_TAKE(arena, double, layout->first_dpar)};
  for (size_t g = 0; g < groups && !arena->failed; g++) {
    const size_t size = layout->groups[g].covariance.size;
    factor->covariances[g] = (clb_group_covariance){CLB_TAKE(arena, double, (size * size)),
                                                    CLB_TAKE(arena, double, (size * size)),
                                                    CLB_TAKE(arena, double, (size * size)), 0};
  }
  for (size_t b = 0; b < effects->block_count && !arena->failed; b++) {
    const clb_block *block = &effects->blocks[b];
    const size_t rank = block->overlapping ? 0 : block->most_rank;
    factor->blocks[b] =
        (clb_block_factor){.diagonal = factor->values + block->first_effect,
                           .lower = factor->values + block->first_lower,
                           .v = CLB_TAKE(arena, double, (block->pattern.columns * rank)),
                           .r = CLB_TAKE(arena, double, (rank * rank)),
                           .r_plus_identity = CLB_TAKE(arena, double, (rank * rank)),
                           .work = CLB_TAKE(arena, double, rank)};
  }
}

double clb_factor_prior(const clb_effects *effects, const clb_factor *factor,
                        const double *parameters, double *gradient) {
  double value = 0;
  for (size_t g = 0; g < effects->layout->group_count; g++) {
    const clb_coef_block *own = &effects->layout->groups[g];
    value += clb_covariance_log_density(&factor->covariances[g], own->covariance.size, own->levels,
                                        parameters + own->first, gradient + own->first);
  }
  return value;
}

double clb_factor_set_covariances(const clb_effects *effects, clb_factor *factor,
                                  const double *hyper) {
  const clb_glm_layout *layout = effects->layout;
  const double sigma = layout->sigma == NULL ? effects->sigma : exp(*hyper++);
  factor->sigma_ratio = layout->total_weight > 0 ? effects->sigma / sigma : 1;
  factor->log_density = -(double)layout->population * log(factor->sigma_ratio);
  for (size_t g = 0; g < layout->group_count; g++) {
    const clb_covariance_prior *prior = &layout->groups[g].covariance;
    factor->log_density += clb_covariance_set(prior, hyper, sigma, &factor->covariances[g]);
    hyper += clb_covariance_dimension(prior);
  }
  return isnan(factor->log_density) ? -INFINITY : factor->log_density;
}

/* A level's other effects stand first in each of its columns of the pattern. */
static void add_prior_precision(const clb_effects *effects, clb_factor *factor,
                                const clb_piece *piece, double share) {
  const clb_block *block = &effects->blocks[piece->block];
  const size_t predictors = effects->layout->data->predictors, size = piece->term->covariance.size;
  const size_t end = piece->first_effect + piece->columns * predictors;
  const clb_group_covariance *own = factor->covariances + (piece->term - effects->layout->groups);
  for (size_t k = 0; k < size * predictors; k++) {
    const size_t j = k / predictors;
    const double *precision = own[k % predictors].precision + j * size;
    for (size_t e = piece->first_effect + k; e < end; e += size * predictors) {
      factor->values[e] += share * precision[j];
      for (size_t i = j + 1; i < size; i++) {
        const size_t first = block->first_lower + block->pattern.start[e - block->first_effect];
        factor->values[first + (i - j) * predictors - 1] += share * precision[i];
      }
    }
  }
}

void clb_factor_set_loosened(const clb_effects *effects, clb_factor *factor, const double *hyper,
                             double share) {
  clb_factor_set_covariances(effects, factor, hyper);
  const double weight = factor->sigma_ratio * factor->sigma_ratio;
  const size_t n = effects->layout->group_level;
  for (size_t k = 0; k < n + effects->lower_count; k++) {
    factor->values[k] = weight * effects->information[k] + (k < n ? effects->wide_precision[k] : 0);
  }
  for (size_t p = 0; p < effects->piece_count; p++) {
    if (effects->pieces[p].term != NULL)
      add_prior_precision(effects, factor, &effects->pieces[p], share);
  }
  for (size_t b = 0; b < effects->block_count; b++) {
    const clb_block_factor *own = &factor->blocks[b];
    factor->log_density -=
        clb_sparse_cholesky(&effects->blocks[b].pattern, own->diagonal, own->lower);
  }
}

/* Where rounding makes I - V'V indefinite, V is shrunk until it is not: any reparameterisation is
 * exact as long as its determinant is. */
double clb_low_rank_set(const clb_block_factor *update, size_t rank, double *weight) {
  const double *gram = update->r_plus_identity;
  for (int digits = -10;; digits++) {
    for (size_t j = 0; j < rank; j++) {
      for (size_t i = 0; i <= j; i++)
        update->r[i + j * rank] = (i == j) - *weight * gram[i + j * rank];
    }
    if (clb_small_cholesky(rank, update->r)) break;
    if (digits > 0) return NAN;
    *weight *= pow(1 - pow(10, digits), 2);
  }
  double log_determinant = 0;
  clb_copy(rank * rank, update->r, update->r_plus_identity);
  for (size_t k = 0; k < rank; k++) {
    update->r_plus_identity[k + k * rank] += 1;
    log_determinant -= log(update->r[k + k * rank]);
  }
  return log_determinant;
}

void clb_low_rank_solve(const clb_block_factor *update, size_t rank, bool transposed) {
  clb_upper_transposed_solve(rank, transposed ? update->r : update->r_plus_identity, update->work);
  clb_upper_solve(rank, transposed ? update->r_plus_identity : update->r, update->work);
}

static double set_update(const clb_block *block, const clb_block_factor *update, double ratio) {
  const size_t n = block->pattern.columns, rank = clb_update_rank(block);
  for (size_t k = 0; k < rank; k++) {
    double *column = update->v + k * n;
    for (size_t i = 0; i < n; i++) column[i] = ratio * block->coupling[i + k * n];
    clb_sparse_solve(&block->pattern, update->diagonal, update->lower, column);
    for (size_t i = 0; i <= k; i++)
      update->r_plus_identity[i + k * rank] = clb_dot(n, update->v + i * n, column);
  }
  double weight = 1;
  const double log_determinant = clb_low_rank_set(update, rank, &weight);
  if (weight != 1) clb_scale(n * rank, sqrt(weight), update->v);
  return log_determinant;
}

void clb_factor_apply(const clb_effects *effects, const clb_factor *factor, size_t b,
                      bool transposed, double *x) {
  const clb_sparse *pattern = &effects->blocks[b].pattern;
  const clb_block_factor *own = &factor->blocks[b];
  const size_t n = pattern->columns, rank = clb_update_rank(&effects->blocks[b]);
  if (transposed) clb_sparse_solve(pattern, own->diagonal, own->lower, x);
  for (size_t k = 0; k < rank; k++) own->work[k] = clb_dot(n, own->v + k * n, x);
  clb_low_rank_solve(own, rank, transposed);
  for (size_t k = 0; k < rank; k++) clb_add_scaled(n, own->work[k], own->v + k * n, x);
  if (!transposed) clb_sparse_transposed_solve(pattern, own->diagonal, own->lower, x);
}

/* What of the log density at the expansion point depends on sigma. */
static double sigma_terms(const clb_effects *effects, double log_sigma) {
  const clb_prior *prior = &effects->laplace->surrogates[effects->layout->sigma->number];
  double unused = 0;
  return clb_prior_log_scale_density(prior, log_sigma, &unused) -
         effects->layout->total_weight * log_sigma - effects->squares * exp(-2 * log_sigma) / 2;
}

double clb_factor_set(const clb_effects *effects, clb_factor *factor, const double *hyper) {
  const clb_glm_layout *layout = effects->layout;
  const size_t n = layout->group_level;
  clb_factor_set_loosened(effects, factor, hyper, 1);
  if (!isfinite(factor->log_density)) return -INFINITY;
  clb_clear(layout->first_dpar, factor->gradient_work);
  const double prior =
      clb_factor_prior(effects, factor, effects->laplace->point.parameters, factor->gradient_work);
  const double weight = factor->sigma_ratio * factor->sigma_ratio,
               *force = effects->population_force;
  for (size_t e = 0; e < n; e++) {
    factor->mean[e] = weight * effects->force[e] + factor->gradient_work[effects->indices[e]];
  }
  for (size_t b = 0; b < effects->block_count; b++) {
    factor->log_density += set_update(&effects->blocks[b], &factor->blocks[b], factor->sigma_ratio);
    clb_factor_apply(effects, factor, b, true, factor->mean + effects->blocks[b].first_effect);
  }
  double marginal = factor->log_density + prior + clb_dot(n, factor->mean, factor->mean) / 2 +
                    weight * clb_dot(layout->population, force, force) / 2;
  if (layout->sigma != NULL) {
    marginal += sigma_terms(effects, hyper[0]) - sigma_terms(effects, log(effects->sigma));
  }
  return isfinite(marginal) ? marginal : -INFINITY;
}
