/* The group-level part of the Laplace approximation: the effects' approximate posterior given any
 * hyperparameters. docs/internals/regression.md derives it. Effects are ordered by block, then by
 * column, with the predictor fastest. A "force" is a gradient at the expansion point. */
#ifndef CLB_MODEL_REGRESSION_GROUP_LEVEL_EFFECTS_H
#define CLB_MODEL_REGRESSION_GROUP_LEVEL_EFFECTS_H

#include "linalg/sparse_cholesky.h"
#include "model/regression/laplace.h"

/* A run of sparse columns, in all predictors: a group term, or part of a wide design. */
typedef struct {
  size_t first_column, columns;
  const clb_coef_block *term; /* a group block for each predictor, or NULL */
  bool overlapping;           /* its columns share rows, and their products are left out */
  size_t block, first_effect;
} clb_piece;

/* Pieces whose joint information is factorised exactly. */
typedef struct {
  size_t first_effect, first_lower; /* both are places in `information` */
  clb_sparse pattern;
  bool overlapping;
  /* Its cross terms with the whitened population-level parameters are about the product of: */
  double *coupling;   /* size x rank */
  double *directions; /* population x rank */
  size_t rank, most_rank;
} clb_block;

/* A block's part of a factor. With L its sparse factor, V = inv(L) coupling and R'R = I - V'V, its
 * effects are inv(L') (I + V inv(R'R + R) V') times standard normals. */
typedef struct {
  double *diagonal, *lower; /* L, within the whole factor's values */
  double *v, *r, *r_plus_identity;
  double *work;
} clb_block_factor;

/* Everything that depends on the hyperparameters. */
typedef struct {
  clb_group_covariance *covariances; /* by group block */
  double *values;                    /* as `information` */
  clb_block_factor *blocks;
  double *mean;       /* of the standardised effects, from the expansion point */
  double sigma_ratio; /* the expansion point's sigma over this one */
  double log_density; /* the hyperparameters' prior and the Jacobian; NaN if it failed */
  double *work, *gradient_work;
  double *hyper; /* the sampler's, if a chain proposed this factor */
  bool is_whole; /* and then whether all of it was set */
} clb_factor;

struct clb_effects {
  const clb_glm_layout *layout;
  const clb_glm_laplace *laplace;
  size_t piece_count, block_count, lower_count;
  clb_piece *pieces;
  clb_block *blocks;
  size_t *indices;         /* by effect */
  size_t *column_position; /* by sparse column: its first effect */
  size_t work;             /* about what an evaluation costs, in effects */
  bool coupled;            /* some products between effects are left out */

  /* At the expansion point. */
  double sigma, squares;
  double *information;      /* the diagonal, then the entries below it by block */
  double *wide_precision;   /* the prior's, for a wide design's slopes */
  double *population_force; /* whitened */
  double *force;            /* with the population-level parameters following the effects */
  double *hyper_scale;
  double *first_guess; /* of the hyperparameters, from the data's own scale */

  clb_factor factor; /* the set-up's work space */
  double *column_work;
};

static inline size_t clb_effect_of(const clb_effects *effects, size_t column, size_t predictor) {
  return effects->column_position[column] + predictor;
}

/* The likelihood's information on the effect at this index. */
static inline double clb_effect_information(const clb_effects *effects, size_t index) {
  const size_t column = clb_sparse_column_at(effects->layout, index);
  return effects->information[clb_effect_of(effects, column, index / effects->layout->stride)];
}

static inline double *clb_effects_hyper(const clb_effects *effects) {
  return effects->laplace->point.x + effects->layout->first_hyper;
}

/* expansion_point.c */

/* Sets `laplace->effects`, and guesses their hyperparameters. */
CLB_MUST_USE clb_status clb_effects_create(clb_glm_laplace *laplace, clb_error *err);

typedef struct {
  size_t cycles;               /* at most */
  bool shrinks;                /* the horseshoe's surrogates follow the slopes */
  size_t first_held, end_held; /* these hyperparameters stay where they are */
} clb_settling;

/* Moves the expansion point to where the approximation fits best, and expands there. */
CLB_MUST_USE clb_status clb_effects_settle(clb_glm_laplace *laplace, clb_settling how,
                                           clb_error *err);
/* What integrating over the effects and the hyperparameters adds to that point's log density. */
double clb_effects_log_mass(clb_effects *effects);
/* Right after that: what the effects add to the population-level variances. */
void clb_effects_add_variances(const clb_effects *effects, double *variances);

/* blocks.c: fills the pieces, blocks and order. */
CLB_MUST_USE clb_status clb_effects_arrange(clb_effects *effects, clb_error *err);

/* information.c */

/* Sets the effects' information between predictors a and b from the rows' weights. */
void clb_effects_add_information(clb_effects *effects, size_t a, size_t b, const double *weights);
CLB_MUST_USE clb_status clb_effects_expand(clb_glm_laplace *laplace, clb_error *err);
/* Renews only the expansion's gradients. */
void clb_effects_set_forces(clb_effects *effects);
/* Adds a block's changes to a point's effects, and the whitened shift that they cause to its x. */
void clb_effects_move_block(const clb_effects *effects, size_t block, const double *changes,
                            clb_glm_point *point);
/* The adjoint of that, from the whitened population-level gradient and that by index. */
void clb_effects_block_gradient(const clb_effects *effects, size_t block, const double *population,
                                const double *by_parameter, double *out);
/* Turns the whitened shift in a point's x into its population-level parameters. */
void clb_effects_place_population(const clb_effects *effects, clb_glm_point *point);

/* factor.c */

void clb_factor_create(const clb_effects *effects, clb_factor *factor, clb_arena *arena);
/* Returns the hyperparameters' marginal log density, less the expansion point's value. */
double clb_factor_set(const clb_effects *effects, clb_factor *factor, const double *hyper);
/* Only the covariances, `sigma_ratio`, and their part of `log_density`, which it returns. */
double clb_factor_set_covariances(const clb_effects *effects, clb_factor *factor,
                                  const double *hyper);
/* Only the sparse factors, with the priors' precision multiplied by `share`. */
void clb_factor_set_loosened(const clb_effects *effects, clb_factor *factor, const double *hyper,
                             double share);
/* The group blocks' log prior; its gradient is added to `gradient`. Both are by index. */
double clb_factor_prior(const clb_effects *effects, const clb_factor *factor,
                        const double *parameters, double *gradient);
/* In place, for block b: from standard normals to changes of the effects, or gradients back. */
void clb_factor_apply(const clb_effects *effects, const clb_factor *factor, size_t b,
                      bool transposed, double *x);

/* An overlapping block leaves out the very products that would cancel its coupling. */
static inline size_t clb_update_rank(const clb_block *block) {
  return block->overlapping ? 0 : block->rank;
}
/* Takes V'V as `weight`, which it may lower, times the upper triangle of `r_plus_identity`. Returns
 * the log determinant of the update. */
double clb_low_rank_set(const clb_block_factor *update, size_t rank, double *weight);
/* Turns V'x, in `work`, into the multiples of V that update x. */
void clb_low_rank_solve(const clb_block_factor *update, size_t rank, bool transposed);

#endif
