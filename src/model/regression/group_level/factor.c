/* The factor of the effects' approximate posterior at given hyperparameters. */
#include <math.h>

#include "linalg/small.h"
#include "model/regression/group_level/effects.h"

void clb_factor_create(const clb_effects *effects, clb_factor *factor, clb_arena *arena) {
  const clb_glm *model = effects->model;
  const size_t n = model->group_level, predictors = model->data->predictors;
  const size_t covariances = model->spec->term_count * predictors;
  *factor = (clb_factor){.hyper = CLB_TAKE(arena, double, model->hyper),
                         .unshifted = CLB_TAKE(arena, double, model->hyper),
                         .covariances = CLB_TAKE(arena, clb_group_covariance, covariances),
                         .diagonal = CLB_TAKE(arena, double, n),
                         .lower = CLB_TAKE(arena, double, effects->lower_count),
                         .ridges = CLB_TAKE(arena, clb_ridge, effects->block_count),
                         .mean = CLB_TAKE(arena, double, n),
                         .work = CLB_TAKE(arena, double, n),
                         .gradient_work = CLB_TAKE(arena, double, model->first_dpar)};
  for (size_t k = 0; k < covariances && !arena->failed; k++) {
    const size_t size = model->spec->terms[k / predictors].covariance.size;
    factor->covariances[k] = (clb_group_covariance){CLB_TAKE(arena, double, (size * size)),
                                                    CLB_TAKE(arena, double, (size * size)),
                                                    CLB_TAKE(arena, double, (size * size)), 0};
  }
  for (size_t b = 0; b < effects->block_count && !arena->failed; b++) {
    const size_t rank = effects->blocks[b].overlapping ? 0 : effects->blocks[b].most_rank;
    factor->ridges[b] =
        (clb_ridge){CLB_TAKE(arena, double, (effects->blocks[b].pattern.columns * rank)),
                    CLB_TAKE(arena, double, (rank * rank)), CLB_TAKE(arena, double, (rank * rank)),
                    CLB_TAKE(arena, double, rank)};
  }
}

static const clb_group_covariance *covariance_of(const clb_glm *model, const clb_factor *factor,
                                                 const clb_group_term *term, size_t predictor) {
  return &factor->covariances[(size_t)(term - model->spec->terms) * model->data->predictors +
                              predictor];
}

double clb_factor_prior(const clb_effects *effects, const clb_factor *factor,
                        const double *parameters, double *gradient) {
  const clb_glm *model = effects->model;
  double value = 0;
  for (const clb_piece *piece = effects->pieces; piece < effects->pieces + effects->piece_count;
       piece++) {
    for (size_t a = 0; a < model->data->predictors && piece->term != NULL; a++) {
      const size_t index = effects->indices[piece->first_effect + a];
      value += clb_covariance_log_density(covariance_of(model, factor, piece->term, a),
                                          piece->term->covariance.size, piece->term->levels,
                                          parameters + index, gradient + index);
    }
  }
  return value;
}

void clb_factor_set_covariances(const clb_effects *effects, clb_factor *factor,
                                const double *hyper) {
  const clb_glm *model = effects->model;
  factor->is_set = false;
  const size_t predictors = model->data->predictors;
  double log_jacobian = 0;
  for (size_t k = 0; k < model->hyper; k++) {
    const double shift = effects->hyper_shift[k];
    factor->unshifted[k] = shift > 0 ? log(exp(hyper[k]) - shift) : hyper[k];
    log_jacobian += hyper[k] - factor->unshifted[k];
  }
  hyper = factor->unshifted;
  const double sigma = model->sigma == NULL ? effects->sigma : exp(*hyper++);
  factor->sigma_ratio = model->total_weight > 0 ? effects->sigma / sigma : 1;
  factor->log_density = log_jacobian - (double)model->population * log(factor->sigma_ratio);
  for (size_t k = 0; k < model->spec->term_count * predictors; k++) {
    const clb_covariance_prior *prior = &model->spec->terms[k / predictors].covariance;
    factor->log_density += clb_covariance_set(prior, hyper, sigma, &factor->covariances[k]);
    hyper += clb_covariance_dimension(prior);
  }
}

/* A level's other effects stand first in each of its columns of the pattern. */
static void add_prior_precision(const clb_effects *effects, clb_factor *factor,
                                const clb_piece *piece, double share) {
  const clb_block *block = &effects->blocks[piece->block];
  const size_t predictors = effects->model->data->predictors, size = piece->term->covariance.size;
  const size_t end = piece->first_effect + piece->columns * predictors;
  for (size_t k = 0; k < size * predictors; k++) {
    const size_t j = k / predictors;
    const double *precision =
        covariance_of(effects->model, factor, piece->term, k % predictors)->precision + j * size;
    for (size_t e = piece->first_effect + k; e < end; e += size * predictors) {
      factor->diagonal[e] += share * precision[j];
      for (size_t i = j + 1; i < size; i++) {
        const size_t first = block->first_lower + block->pattern.start[e - block->first_effect];
        factor->lower[first + (i - j) * predictors - 1] += share * precision[i];
      }
    }
  }
}

void clb_factor_set_loosened(const clb_effects *effects, clb_factor *factor, const double *hyper,
                             double share) {
  clb_factor_set_covariances(effects, factor, hyper);
  const double weight = factor->sigma_ratio * factor->sigma_ratio;
  for (size_t e = 0; e < effects->model->group_level; e++) {
    factor->diagonal[e] = weight * effects->data_diagonal[e] + effects->wide_precision[e];
  }
  for (size_t k = 0; k < effects->lower_count; k++)
    factor->lower[k] = weight * effects->data_lower[k];
  for (size_t p = 0; p < effects->piece_count; p++) {
    if (effects->pieces[p].term != NULL)
      add_prior_precision(effects, factor, &effects->pieces[p], share);
  }
  for (size_t b = 0; b < effects->block_count; b++) {
    const clb_block *block = &effects->blocks[b];
    factor->log_density -=
        clb_sparse_cholesky(&block->pattern, factor->diagonal + block->first_effect,
                            factor->lower + block->first_lower);
  }
}

/* Where rounding makes I - V'V indefinite, V is shrunk until it is not: any reparameterisation is
 * exact as long as its determinant is. */
double clb_ridge_set(const clb_ridge *ridge, size_t rank, double *weight) {
  const double *gram = ridge->r_plus_identity;
  for (int digits = -10;; digits++) {
    for (size_t j = 0; j < rank; j++) {
      for (size_t i = 0; i <= j; i++)
        ridge->r[i + j * rank] = (i == j) - *weight * gram[i + j * rank];
    }
    if (clb_small_cholesky(rank, ridge->r)) break;
    if (digits > 0) return NAN;
    *weight *= pow(1 - pow(10, digits), 2);
  }
  double log_determinant = 0;
  clb_copy(rank * rank, ridge->r, ridge->r_plus_identity);
  for (size_t k = 0; k < rank; k++) {
    ridge->r_plus_identity[k + k * rank] += 1;
    log_determinant -= log(ridge->r[k + k * rank]);
  }
  return log_determinant;
}

void clb_ridge_solve(const clb_ridge *ridge, size_t rank, bool transposed) {
  clb_upper_transposed_solve(rank, transposed ? ridge->r : ridge->r_plus_identity, ridge->work);
  clb_upper_solve(rank, transposed ? ridge->r_plus_identity : ridge->r, ridge->work);
}

static double set_ridge(const clb_block *block, const clb_factor *factor, const clb_ridge *ridge) {
  const size_t n = block->pattern.columns, rank = clb_ridge_rank(block);
  for (size_t k = 0; k < rank; k++) {
    double *column = ridge->v + k * n;
    for (size_t i = 0; i < n; i++) column[i] = factor->sigma_ratio * block->coupling[i + k * n];
    clb_sparse_solve(&block->pattern, factor->diagonal + block->first_effect,
                     factor->lower + block->first_lower, column);
    for (size_t i = 0; i <= k; i++)
      ridge->r_plus_identity[i + k * rank] = clb_dot(n, ridge->v + i * n, column);
  }
  double weight = 1;
  const double log_determinant = clb_ridge_set(ridge, rank, &weight);
  if (weight != 1) clb_scale(n * rank, sqrt(weight), ridge->v);
  return log_determinant;
}

static void stretch(const clb_block *block, const clb_ridge *ridge, bool transposed, double *x) {
  const size_t n = block->pattern.columns, rank = clb_ridge_rank(block);
  for (size_t k = 0; k < rank; k++) ridge->work[k] = clb_dot(n, ridge->v + k * n, x);
  clb_ridge_solve(ridge, rank, transposed);
  for (size_t k = 0; k < rank; k++) clb_add_scaled(n, ridge->work[k], ridge->v + k * n, x);
}

void clb_factor_apply(const clb_effects *effects, const clb_factor *factor, size_t block,
                      double *x) {
  const clb_block *own = &effects->blocks[block];
  stretch(own, &factor->ridges[block], false, x);
  clb_sparse_transposed_solve(&own->pattern, factor->diagonal + own->first_effect,
                              factor->lower + own->first_lower, x);
}

void clb_factor_apply_transposed(const clb_effects *effects, const clb_factor *factor, size_t block,
                                 double *x) {
  const clb_block *own = &effects->blocks[block];
  clb_sparse_solve(&own->pattern, factor->diagonal + own->first_effect,
                   factor->lower + own->first_lower, x);
  stretch(own, &factor->ridges[block], true, x);
}

/* The expansion's value at the expansion point as sigma changes, with the population block at its
 * best. */
static double sigma_terms(const clb_effects *effects, const clb_factor *factor) {
  const clb_glm *model = effects->model;
  if (model->sigma == NULL) return 0;
  const double log_sigma = factor->hyper[0], weight = factor->sigma_ratio * factor->sigma_ratio;
  double unused = 0;
  return clb_prior_log_scale_density(model->sigma->prior, log_sigma, &unused) -
         model->total_weight * log_sigma - effects->squares * exp(-2 * log_sigma) / 2 +
         weight * clb_dot(model->population, effects->population_force, effects->population_force) /
             2;
}

void clb_factor_set(const clb_effects *effects, clb_factor *factor, const double *hyper) {
  const clb_glm *model = effects->model;
  const size_t n = model->group_level;
  clb_factor_set_loosened(effects, factor, hyper, 1);
  clb_copy(model->hyper, hyper, factor->hyper);
  factor->is_set = true;
  factor->log_marginal = NAN;
  if (!isfinite(factor->log_density)) return;
  clb_clear(model->first_dpar, factor->gradient_work);
  const double prior =
      clb_factor_prior(effects, factor, model->expansion_point.parameters, factor->gradient_work);
  const double weight = factor->sigma_ratio * factor->sigma_ratio;
  for (size_t e = 0; e < n; e++) {
    factor->mean[e] = weight * effects->force[e] + factor->gradient_work[effects->indices[e]];
  }
  for (size_t b = 0; b < effects->block_count; b++) {
    factor->log_density += set_ridge(&effects->blocks[b], factor, &factor->ridges[b]);
    clb_factor_apply_transposed(effects, factor, b, factor->mean + effects->blocks[b].first_effect);
  }
  factor->log_marginal = factor->log_density + prior + clb_dot(n, factor->mean, factor->mean) / 2 +
                         sigma_terms(effects, factor);
}
