/* Regression of several normal responses, as a target that reads no data.
 * docs/internals/multi-normal.md derives it. With p columns and q responses, the coordinates are W
 * (p x q), the upper triangle of A by columns, and, if the standard deviations are `separate` and
 * not constant, their logs. */
#ifndef CLB_MODEL_MULTI_NORMAL_MULTI_NORMAL_H
#define CLB_MODEL_MULTI_NORMAL_MULTI_NORMAL_H

#include "base/memory.h"
#include "model/prior.h"
#include "target/target.h"

/* The covariance is U'U. With Z = W U if the coefficients `follow` it, and W U0 if not, they are
 * B0 + K Z, and the residuals have the cross product of `residuals` less M Z in its first rows. */
typedef struct {
  size_t columns, responses;
  double total_weight;
  const double *coefficients; /* B0 */
  const double *basis;        /* 2p x p: K above M */
  const double *residuals;    /* (p + q) x q */
  const double *factor;       /* U0, upper triangular */
  const double *shift;        /* NULL, or what a draw adds to Z, if B0 is not the first mode's */
  double freedom;             /* of the Wishart distribution whose spread A has */
  bool follow;
  bool separate; /* A U0 gives only the correlations */
  bool search;   /* the coordinates may be far from N(0, I) */
  const clb_prior *coefficient_priors, *sd_priors;
  double regularization;
} clb_multi_normal_spec;

/* A draw holds Z, the standard deviations, and the correlations below the diagonal by column. */
static inline clb_variables clb_multi_normal_variables(const clb_multi_normal_spec *spec) {
  const size_t q = spec->responses;
  return (clb_variables){.unthinned = spec->columns * q + q * (q + 1) / 2};
}

/* The target lives in `arena` and borrows `spec`. */
CLB_MUST_USE clb_status clb_multi_normal_target(const clb_multi_normal_spec *spec, size_t chains,
                                                clb_arena *arena, clb_target *target,
                                                clb_error *err);

/* modes.c: the same, with a mode for each side of any conflict between a prior and the data. */
CLB_MUST_USE clb_status clb_multi_normal_modes(const clb_multi_normal_spec *spec, size_t chains,
                                               clb_arena *arena, clb_target *target,
                                               clb_error *err);

#endif
