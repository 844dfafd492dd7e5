/* The long half of the effects' reparameterisation on a device: each chain's sparse factor L, and
 * the columns W, which are inv(L) times the shared ones. The vectors are the space's. Calls that
 * queue sums leave it to the caller to read them. */
#ifndef CLB_GLM_GROUP_LEVEL_FACTOR_H
#define CLB_GLM_GROUP_LEVEL_FACTOR_H

#include "glm/group_level/space.h"
#include "glm/group_level/sparse_schedule.h"

/* What does not depend on the hyperparameters. Arrays are by effect unless they say otherwise. */
typedef struct {
  size_t predictors, table_size, column_count;
  clb_factor_shape shape;
  const clb_effect_place *places; /* and one more, which ends the last column */
  const uint32_t *block_of;
  const double *information; /* by value of the factor */
  const double *wide_precision, *expansion_point;
  const double *wide_priors; /* kind, location, scale and df for each; or NULL */
  const double *columns;     /* the last is the likelihood's force */
} clb_effect_constants;

typedef struct {
  size_t first, sums, lanes;
} clb_effect_stage;

typedef struct {
  size_t count;
  clb_effect_stage *stages;
  clb_buffer *place, *start, *terms;
} clb_effect_schedule;

typedef struct {
  clb_effect_space *space;
  size_t predictors, table_size, column_count, value_count;
  clb_effect_schedule schedules[CLB_SCHEDULE_KINDS];
  clb_buffer *places, *block_of, *information, *wide_precision, *expansion_point, *wide_priors,
      *shared;
  clb_buffer *tables, *values, *columns, *effects;
  clb_buffer *coefficients; /* the effects in a pass's order, and after the pass their gradient */
} clb_effect_factor;

/* `factor` starts as zeros and outlives the space, which releases its buffers. */
CLB_MUST_USE clb_status clb_effect_factor_open(clb_effect_factor *factor, clb_effect_space *space,
                                               const clb_effect_constants *constants,
                                               clb_error *err);

/* Factorises for the chains' tables. Queues W'W, and then the log determinants of L. */
CLB_MUST_USE clb_status clb_effect_factor_set(clb_effect_factor *factor, size_t count,
                                              const double *tables, clb_error *err);

/* Queues W'x for the vectors x. */
CLB_MUST_USE clb_status clb_effect_factor_project(const clb_effect_factor *factor, size_t count,
                                                  clb_error *err);

/* Adds W times `multiples`, which are by chain, block and column, to the vectors. */
CLB_MUST_USE clb_status clb_effect_factor_add(const clb_effect_factor *factor, size_t count,
                                              const double *multiples, clb_error *err);

/* The same; then the coefficients are the expansion point plus inv(L') times the vectors. */
CLB_MUST_USE clb_status clb_effect_factor_place(const clb_effect_factor *factor, size_t count,
                                                const double *multiples, clb_error *err);

/* After a pass, sets the vectors x to inv(L) times the gradient, with the priors' added. Queues
 * W'x, and then the log priors. */
CLB_MUST_USE clb_status clb_effect_factor_adjoint(const clb_effect_factor *factor, size_t count,
                                                  clb_error *err);

#endif
