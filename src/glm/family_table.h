/* The families. Include it after the definition of `real`: math/real.h or simd/vectors.h. */
#ifndef CLB_GLM_FAMILY_TABLE_H
#define CLB_GLM_FAMILY_TABLE_H

#include <stddef.h>

#include "kernels/math/distributions.h"
#ifdef CLB_PREDICTS
#include "kernels/math/rng.h"
#endif

/* after special.h */
#include "kernels/glm/protocol.h"

/* after protocol.h */
#include "kernels/glm/families/binomial.h"
#include "kernels/glm/families/categorical.h"
#include "kernels/glm/families/gamma.h"
#include "kernels/glm/families/gaussian.h"
#include "kernels/glm/families/neg_binomial_2.h"
#include "kernels/glm/families/ordered_logistic.h"
#include "kernels/glm/families/poisson.h"

/* ROW(key, file's stem, auxiliaries, support, traits), for the families that have a mean. */
#define CLB_MEAN_FAMILIES(ROW)                                                                 \
  ROW(gaussian_identity, gaussian, CLB_AUX_POSITIVE, CLB_SUPPORT_REAL, CLB_QUADRATIC)          \
  ROW(gaussian_log, gaussian, CLB_AUX_POSITIVE, CLB_SUPPORT_REAL, 0)                           \
  ROW(binomial_logit, binomial, CLB_AUX_NONE, CLB_SUPPORT_TRIALS,                              \
      CLB_FOLDS | CLB_NATURAL | CLB_LOGISTIC)                                                  \
  ROW(binomial_probit, binomial, CLB_AUX_NONE, CLB_SUPPORT_TRIALS, 0)                          \
  ROW(binomial_cloglog, binomial, CLB_AUX_NONE, CLB_SUPPORT_TRIALS, 0)                         \
  ROW(poisson_log, poisson, CLB_AUX_NONE, CLB_SUPPORT_COUNT, CLB_EXTRAS)                       \
  ROW(neg_binomial_2_log, neg_binomial_2, CLB_AUX_POSITIVE, CLB_SUPPORT_COUNT, CLB_FIXED_BY_Y) \
  ROW(gamma_log, gamma, CLB_AUX_POSITIVE, CLB_SUPPORT_POSITIVE, CLB_EXTRAS)                    \
  ROW(gamma_inverse, gamma, CLB_AUX_POSITIVE, CLB_SUPPORT_POSITIVE, CLB_RECIPROCAL)

/* Those with one predictor. */
#define CLB_SINGLE_FAMILIES(ROW)                                                  \
  CLB_MEAN_FAMILIES(ROW)                                                          \
  ROW(ordered_logistic, ordered_logistic, CLB_AUX_CUTPOINTS, CLB_SUPPORT_ORDERED, \
      CLB_FOLDS | CLB_FIXED_BY_Y)

#define CLB_FAMILIES(ROW)  \
  CLB_SINGLE_FAMILIES(ROW) \
  ROW(categorical, categorical, CLB_AUX_NONE, CLB_SUPPORT_CLASSES, CLB_FOLDS | CLB_NATURAL)

#endif
