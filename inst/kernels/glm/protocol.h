/* What the families' formulas share, and how to call them.
 *
 * A program joins the mathematics, this file and the family's file, in that order. The formulas use
 * only arithmetic, comparisons and the names in math/, so that `real` can also be a vector.
 *
 * A row's log likelihood is the sum of three parts:
 *   KEY_lpdf(y, extra, eta, first, second)   the part that depends on the linear predictor
 *   STEM_fixed(y, first, second)             depends on the auxiliaries, and perhaps on y
 *   STEM_row(y, trials).value                depends on the response only
 * KEY is the family's key, such as binomial_logit, and STEM is its file's name. A pass over the
 * data evaluates only the first part; glm/family.h adds the others and supplies these arguments:
 *   extra          clb_family_extras() per row, or 1 if clb_family_has_extras() is false
 *   first, second  from clb_family_prepare(): elements 0 and 1, or y and y + 1 with cutpoints
 * The pass sums value, d_first and d_second over the rows, each as clb_times(weight, ...), and
 * hands the sums to clb_family_finish(). categorical.h has several predictors and its own call.
 *
 * For predictions, a program defines CLB_PREDICTS and joins random.h before the family's file. That
 * adds KEY_mean(), STEM_variance() and STEM_rng(). */
#ifndef CLB_KERNELS_GLM_PROTOCOL_H
#define CLB_KERNELS_GLM_PROTOCOL_H

typedef struct {
  real value;
  real d_eta;
  real d_first;     /* by the log of a positive auxiliary, or by cutpoint y - 1 */
  real d_second;    /* by cutpoint y */
  real d_y;         /* of the whole log likelihood, for a continuous response */
  real information; /* -d2 / d eta2, or its expectation where it can be negative */
  /* In a family that folds, and without trials, value = linear - log1p(excess) with excess below
   * the number of classes. Rows of weight 1 can then share one logarithm, through clb_fold(). */
  real linear;
  real excess;
} clb_term;

typedef struct {
  real extra;
  real value;
} clb_row;

CLB_INLINE clb_term clb_zero_term(void) {
  const real zero = clb_real(0);
  const clb_term term = {zero, zero, zero, zero, zero, zero, zero, zero};
  return term;
}

/* The excess whose log1p is the sum of those of a and b. */
CLB_INLINE real clb_fold(real a, real b) { return a * b + (a + b); }

/* For families that lack a part. */

CLB_INLINE clb_row clb_plain_row(void) {
  const clb_row row = {clb_real(1), clb_real(0)};
  return row;
}

#endif
