/* What a family's file defines. It follows math/distributions.h, and uses only arithmetic,
 * comparisons and the names in math/, so that `real` can also be a vector.
 *
 * A row's log likelihood is the sum of three parts:
 *   KEY_lpdf(obs, eta, d_eta)    depends on the linear predictors, and sets the derivatives by them
 *   STEM_fixed(obs)              depends on the distributional parameters, and perhaps on y
 *   STEM_row(y, trials).value    depends on the response only
 * KEY names a family with its link, as binomial_logit does, and STEM is its file's name. A pass
 * over the data evaluates only the first part, and glm/family.h adds the others. `d_eta` may be
 * `eta`.
 *
 * For predictions, a program defines CLB_PREDICTS and joins math/rng.h too. That adds
 * KEY_mean(eta), STEM_variance(obs, mean) and STEM_rng(obs, mean, key), where `extra` is the
 * trials.
 */
#ifndef CLB_KERNELS_GLM_PROTOCOL_H
#define CLB_KERNELS_GLM_PROTOCOL_H

#ifndef __OPENCL_VERSION__
#include "kernels/glm/launch.h"
#include "kernels/math/distributions.h"
#endif

/* A positive parameter in the forms that formulas read, which are worked out once for all rows. */
typedef struct {
  real value, inverse, logged;
} clb_dpar_value;

CLB_INLINE clb_dpar_value clb_dpar_forms(real value) {
  return (clb_dpar_value){value, 1 / value, clb_log(value)};
}

/* One row at one parameter vector. Members that a formula does not read are never loaded. */
typedef struct {
  real y;
  real extra; /* what STEM_row() made of the response */
  /* In the table's order; or the values of the cutpoints below and above class y. */
  clb_dpar_value dpar[CLB_MOST_DPARS];
  size_t predictors, stride; /* predictor a is eta[a * stride] */
  /* The pair whose information is wanted, with b <= a. The dpars count on from the predictors, and
   * are paired only with each other: they are orthogonal to the predictors in expectation. */
  size_t a, b;
} clb_obs;

typedef struct {
  real value;
  real d_dpar[CLB_MOST_DPARS]; /* by the logarithm of each, or by the two cutpoints */
  real d_y;                    /* of the whole log likelihood, for a continuous response */
  real information; /* minus the second derivative, or its expectation where it can be negative */
  /* In a family that folds, and without trials, value = linear - log1p(excess) with excess below
   * the number of classes. Rows of weight 1 can then share one logarithm, through clb_fold(). */
  real linear, excess;
} clb_term;

typedef struct {
  real extra, value;
} clb_row;

CLB_INLINE clb_term clb_term_of(real value) { return (clb_term){.value = value}; }

/* The excess whose log1p is the sum of those of a and b. */
CLB_INLINE real clb_fold(real a, real b) { return a * b + (a + b); }

/* For families that lack a part. */

CLB_INLINE clb_row clb_no_row(real y, real trials) {
  (void)y;
  return (clb_row){trials, clb_real(0)};
}

CLB_INLINE clb_term clb_no_fixed(const clb_obs *obs) {
  (void)obs;
  return clb_term_of(clb_real(0));
}

#endif
