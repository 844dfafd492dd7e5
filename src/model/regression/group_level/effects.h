/* The reparameterisation from unconstrained parameters that are about N(0, I), whatever the
 * hyperparameters, to the population block and the effects. docs/internals/regression.md derives
 * it. Effects are ordered by block, then by column, with the predictor fastest. */
#ifndef CLB_MODEL_REGRESSION_GROUP_LEVEL_EFFECTS_H
#define CLB_MODEL_REGRESSION_GROUP_LEVEL_EFFECTS_H

#include "linalg/sparse_cholesky.h"
#include "model/regression/model.h"

/* A run of sparse columns: a group term, or part of a wide design. */
typedef struct {
  size_t first_column, columns;
  const clb_group_term *term; /* or NULL */
  bool overlapping;           /* its columns share rows, and their products are left out */
  size_t block, first_effect;
} clb_piece;

/* Pieces whose joint information is factorised exactly. */
typedef struct {
  size_t first_effect, first_lower;
  clb_sparse pattern;
  bool overlapping;
  /* The block's coupling with the whitened population block is about `coupling` times
   * `directions`'. */
  size_t rank, most_rank;
  double *coupling;   /* size x rank */
  double *directions; /* population block x rank */
} clb_block;

/* A block's part of a factor. With L its sparse factor, V = inv(L) coupling and R'R = I - V'V, its
 * effects are inv(L') (I + V inv(R'R + R) V') times their unconstrained parameters. */
typedef struct {
  double *v, *r, *r_plus_identity;
  double *work;
} clb_ridge;

/* Everything that depends on the hyperparameters. */
typedef struct {
  double *hyper, *unshifted;
  bool is_set;
  clb_group_covariance *covariances; /* by term, then predictor */
  double *diagonal, *lower;
  clb_ridge *ridges;
  double
      *mean; /* where the effects' unconstrained parameters are offset from the expansion point */
  double sigma_ratio; /* the expansion point's sigma over this one */
  double log_density; /* the hyperparameters' prior and the reparameterisation's Jacobian; NaN if it
                         failed */
  double log_marginal; /* the hyperparameters' approximate posterior */
  double *work, *gradient_work;
} clb_factor;

typedef struct {
  clb_factor kept, proposed;
  const clb_factor *in_use;
} clb_chain_factors;

struct clb_effects {
  clb_glm *model;
  size_t piece_count, block_count, lower_count;
  clb_piece *pieces;
  clb_block *blocks;
  size_t *indices;         /* by effect */
  size_t *column_position; /* by sparse column: its first effect */
  size_t work;             /* about what an evaluation costs, in effects */
  bool coupled;            /* some products between effects are left out */

  /* The expansion about the expansion point. */
  double sigma, squares;
  double *data_diagonal, *data_lower;
  double *wide_precision;   /* the prior's, for a wide design's slopes */
  double *population_force; /* the whitened gradient of the population block */
  double *force;            /* that of the effects, with the population block following them */
  double *column_work;
  double *hyper_scale;
  double *first_guess; /* of the hyperparameters, from the data's own scale */
  double *hyper_shift; /* if positive, the unconstrained parameter is the log of a standard
                          deviation plus this */

  clb_chain_factors *chains;
};

static inline size_t clb_effect_of(const clb_effects *effects, size_t column, size_t predictor) {
  return effects->column_position[column] + predictor;
}

static inline size_t clb_effect_at(const clb_effects *effects, size_t index) {
  const clb_glm *model = effects->model;
  return clb_effect_of(effects, index % model->stride - 1 - model->data->dense_columns,
                       index / model->stride);
}

/* expansion_point.c */

/* Lays the effects out, and guesses their hyperparameters. */
CLB_MUST_USE clb_status clb_effects_create(clb_glm *model, clb_error *err);

typedef struct {
  size_t cycles;               /* at most */
  bool shrinks;                /* the horseshoe's surrogates follow the slopes */
  size_t first_held, end_held; /* these hyperparameters stay where they are */
} clb_settling;

/* Moves the model's reference to where the reparameterisation fits best, and expands the likelihood
 * there. */
CLB_MUST_USE clb_status clb_effects_settle(clb_effects *effects, clb_settling how, clb_error *err);
/* What integrating over the effects and the hyperparameters adds to the expansion point's log
 * density. */
double clb_effects_log_mass(const clb_effects *effects);
/* Right after that: what the effects add to the variances of the population block. */
void clb_effects_add_variances(const clb_effects *effects, double *variances);
/* Gives the hyperparameters the sampler's unconstrained parameters, once the expansion point is
 * final. */
void clb_effects_shift_standard_deviations(const clb_effects *effects);

/* blocks.c: fills the pieces, blocks and order. */
CLB_MUST_USE clb_status clb_effects_arrange(clb_effects *effects, clb_error *err);

/* information.c */

/* Sets the effects' information between predictors a and b from the rows' weights. */
void clb_effects_add_information(clb_effects *effects, size_t a, size_t b, const double *weights);
/* Expands the likelihood about the expansion point. `factor` is scratch. */
CLB_MUST_USE clb_status clb_effects_expand(clb_effects *effects, clb_factor *factor,
                                           clb_error *err);
/* Renews only the expansion's gradients. */
void clb_effects_set_forces(clb_effects *effects);

/* factor.c */

void clb_factor_create(const clb_effects *effects, clb_factor *factor, clb_arena *arena);
void clb_factor_set(const clb_effects *effects, clb_factor *factor, const double *hyper);
/* Only the covariances, `sigma_ratio`, and their part of `log_density`. */
void clb_factor_set_covariances(const clb_effects *effects, clb_factor *factor,
                                const double *hyper);
/* Only the sparse factors, with the priors' precision multiplied by `share`. */
void clb_factor_set_loosened(const clb_effects *effects, clb_factor *factor, const double *hyper,
                             double share);
/* The group effects' log prior; its gradient is added to `gradient`. Both are by index. */
double clb_factor_prior(const clb_effects *effects, const clb_factor *factor,
                        const double *parameters, double *gradient);
/* In place, for one block: from unconstrained parameters to changes of the effects, and gradients
 * back. */
void clb_factor_apply(const clb_effects *effects, const clb_factor *factor, size_t block,
                      double *x);
void clb_factor_apply_transposed(const clb_effects *effects, const clb_factor *factor, size_t block,
                                 double *x);

/* An overlapping block's information leaves out the very products that would cancel its coupling.
 */
static inline size_t clb_ridge_rank(const clb_block *block) {
  return block->overlapping ? 0 : block->rank;
}
/* Takes V'V as `weight`, which it may lower, times the upper triangle of `r_plus_identity`. Returns
 * the log determinant of the stretch. */
double clb_ridge_set(const clb_ridge *ridge, size_t rank, double *weight);
/* Turns V'x, in `work`, into the multiples of V that stretch x. */
void clb_ridge_solve(const clb_ridge *ridge, size_t rank, bool transposed);

/* reparameterisation.c: each is safe for different chains at once. */

/* Adds a block's changes to a point's effects, and the shift that they cause to the whitened
 * population block.
 */
void clb_effects_move_block(const clb_effects *effects, size_t block, const double *changes,
                            clb_glm_point *point);
/* A block's gradient when the population block follows it, from the whitened population block's and
 * that by index. */
void clb_effects_block_gradient(const clb_effects *effects, size_t block, const double *population,
                                const double *by_parameter, double *out);
/* Turns the whitened shift in a point's population block into its unconstrained parameters. */
void clb_effects_place_population(const clb_effects *effects, clb_glm_point *point);
void clb_effects_constrain(const clb_effects *effects, size_t chain, const double *theta,
                           clb_glm_point *point);
void clb_effects_adjoint(const clb_effects *effects, size_t chain, clb_glm_point *point);
void clb_effects_accept(const clb_effects *effects, size_t chain);
double *clb_effects_write_covariances(const clb_effects *effects, size_t chain, double *out);

#endif
