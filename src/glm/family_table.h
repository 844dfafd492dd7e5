/* The one table of families, which R reads too. For vectors, include it after simd/vectors.h. */
#ifndef CLB_GLM_FAMILY_TABLE_H
#define CLB_GLM_FAMILY_TABLE_H

#include "glm/family.h"
#include "kernels/glm/protocol.h"
#ifdef CLB_PREDICTS
#include "kernels/math/rng.h"
#endif

/* after protocol.h */
#include "kernels/glm/families/binomial.h"
#include "kernels/glm/families/categorical.h"
#include "kernels/glm/families/gamma.h"
#include "kernels/glm/families/gaussian.h"
#include "kernels/glm/families/neg_binomial_2.h"
#include "kernels/glm/families/ordered_logistic.h"
#include "kernels/glm/families/poisson.h"
#include "kernels/glm/families/student.h"

/* ROW(key, file's stem, support, number of dpars, traits, name in R, link, dpars...), for the
 * families that have a mean. Saved fits hold the keys and names. */
#define CLB_MEAN_FAMILIES(ROW)                                                                 \
  ROW(gaussian_identity, gaussian, CLB_SUPPORT_REAL, 1,                                        \
      CLB_NORMAL_NOISE | CLB_PRECISION_WEIGHTS | CLB_QUADRATIC, "gaussian", CLB_LINK_IDENTITY, \
      {.name = "sigma", CLB_DPAR_SCALE})                                                       \
  ROW(gaussian_log, gaussian, CLB_SUPPORT_REAL, 1, CLB_NORMAL_NOISE | CLB_PRECISION_WEIGHTS,   \
      "gaussian", CLB_LINK_LOG, {.name = "sigma", CLB_DPAR_SCALE})                             \
  ROW(student_identity, student, CLB_SUPPORT_REAL, 2, CLB_HEAVY_TAILS, "student",              \
      CLB_LINK_IDENTITY, {.name = "sigma", CLB_DPAR_SCALE},                                    \
      {"nu", CLB_DPAR_TAIL, .lower = 1, .initial = 4, .prior_shape = 2, .prior_rate = 0.1})    \
  ROW(binomial_logit, binomial, CLB_SUPPORT_TRIALS, 0, CLB_FOLDS | CLB_NATURAL | CLB_LOGISTIC, \
      "binomial", CLB_LINK_LOGIT, {0})                                                         \
  ROW(binomial_probit, binomial, CLB_SUPPORT_TRIALS, 0, 0, "binomial", CLB_LINK_PROBIT, {0})   \
  ROW(binomial_cloglog, binomial, CLB_SUPPORT_TRIALS, 0, 0, "binomial", CLB_LINK_CLOGLOG, {0}) \
  ROW(poisson_log, poisson, CLB_SUPPORT_COUNT, 0, CLB_EXTRAS, "poisson", CLB_LINK_LOG, {0})    \
  ROW(neg_binomial_2_log, neg_binomial_2, CLB_SUPPORT_COUNT, 1,                                \
      CLB_FIXED_BY_Y | CLB_INFORMS_BY_ROW, "neg_binomial_2", CLB_LINK_LOG,                     \
      {"reciprocal_dispersion", CLB_DPAR_PRECISION, .initial = 1})                             \
  ROW(gamma_log, gamma, CLB_SUPPORT_POSITIVE, 1, CLB_PRECISION_WEIGHTS | CLB_EXTRAS, "Gamma",  \
      CLB_LINK_LOG, {"shape", CLB_DPAR_PRECISION, .initial = 1})                               \
  ROW(gamma_inverse, gamma, CLB_SUPPORT_POSITIVE, 1, CLB_PRECISION_WEIGHTS, "Gamma",           \
      CLB_LINK_INVERSE, {"shape", CLB_DPAR_PRECISION, .initial = 1})

#define CLB_FAMILIES(ROW)                                                                       \
  CLB_MEAN_FAMILIES(ROW)                                                                        \
  ROW(ordered_logistic, ordered_logistic, CLB_SUPPORT_ORDERED, 0, CLB_FOLDS | CLB_FIXED_BY_Y,   \
      "ordered_logistic", CLB_LINK_LOGIT, {0})                                                  \
  ROW(categorical, categorical, CLB_SUPPORT_CLASSES, 0, CLB_FOLDS | CLB_NATURAL, "categorical", \
      CLB_LINK_LOGIT, {0})

#endif
