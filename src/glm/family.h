/* What describes a family, and the parts of a log likelihood that both back ends leave to the host.
 * inst/kernels/glm/protocol.h says how the parts fit together. */
#ifndef CLB_GLM_FAMILY_H
#define CLB_GLM_FAMILY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"
#include "base/status.h"
#include "glm/data.h"
#include "kernels/glm/launch.h"

typedef enum {
  CLB_LINK_IDENTITY,
  CLB_LINK_LOG,
  CLB_LINK_INVERSE,
  CLB_LINK_LOGIT,
  CLB_LINK_PROBIT,
  CLB_LINK_CLOGLOG
} clb_link;

typedef enum {
  CLB_SUPPORT_REAL,
  CLB_SUPPORT_POSITIVE,
  CLB_SUPPORT_COUNT,
  CLB_SUPPORT_TRIALS,
  CLB_SUPPORT_ORDERED, /* with a cutpoint between each two classes */
  CLB_SUPPORT_CLASSES  /* with a predictor for each class but the first */
} clb_support;

typedef enum {
  CLB_DPAR_SCALE,     /* in the response's units */
  CLB_DPAR_PRECISION, /* a row's variance falls as it grows */
  CLB_DPAR_TAIL       /* the tails grow lighter as it grows */
} clb_dpar_kind;

/* A distributional parameter: positive, and the same in every row. */
typedef struct {
  const char *name;
  clb_dpar_kind kind;
  double lower, initial;          /* a scale starts from the data instead */
  double prior_shape, prior_rate; /* of its default gamma prior; 0 if that follows the data */
} clb_dpar;

/* A family's traits. */
enum {
  CLB_NORMAL_NOISE = 1 << 0,      /* the response is its mean plus normal noise */
  CLB_QUADRATIC = 1 << 1,         /* the term is quadratic in eta - y */
  CLB_HEAVY_TAILS = 1 << 2,       /* the term is not concave, and the response may have outliers */
  CLB_PRECISION_WEIGHTS = 1 << 3, /* a weight can divide a row's variance, through the first dpar */

  /* What a pass can make use of, or must know. */
  CLB_FOLDS = 1 << 4,      /* the term sets `linear` and `excess` */
  CLB_EXTRAS = 1 << 5,     /* `extra` is not the trials, and the term reads only eta - extra */
  CLB_FIXED_BY_Y = 1 << 6, /* the fixed part depends on y, which is a whole number */
  CLB_INFORMS_BY_ROW =
      1 << 7,           /* the term too, not only the fixed part, has the dpars' information */
  CLB_NATURAL = 1 << 8, /* y changes only the term's derivative, and so not its remainder */
  CLB_LOGISTIC = 1 << 9 /* the remainder is that of -extra log(1 + exp(eta)) */
};

struct clb_family {
  size_t index;                  /* in the table */
  const char *key, *stem, *file; /* the last is under inst/kernels */
  size_t dpar_count;
  clb_support support;
  unsigned traits;
  const char *name;
  clb_link link;
  clb_dpar dpars[CLB_MOST_DPARS];
};

extern const clb_family clb_families[];
extern const size_t clb_family_count;

/* What a program joins before a family's file. */
#define CLB_FAMILY_PRELUDE \
  "math/real.h", "math/special.h", "math/distributions.h", "glm/launch.h", "glm/protocol.h"

/* NULL if there is none. */
const clb_family *clb_family_find(const char *key);

static inline bool clb_has_cutpoints(const clb_family *family) {
  return family->support == CLB_SUPPORT_ORDERED;
}

static inline bool clb_is_continuous(const clb_family *family) {
  return family->support == CLB_SUPPORT_REAL || family->support == CLB_SUPPORT_POSITIVE;
}

static inline bool clb_has_residual_scale(const clb_family *family) {
  return family->dpar_count > 0 && family->dpars[0].kind == CLB_DPAR_SCALE;
}

/* Whether the term reads only eta - y of the two. */
static inline bool clb_is_location_scale(const clb_family *family) {
  return family->link == CLB_LINK_IDENTITY && clb_has_residual_scale(family);
}

/* Whether rows may share a logarithm. */
static inline bool clb_family_folds(const clb_glm_data *data) {
  return (data->family->traits & CLB_FOLDS) != 0 && data->trials == NULL && data->weights == NULL;
}

/* If false, a pass reads no `extra`: it is 1 in every row, or part of the expansion offsets. */
static inline bool clb_family_has_extras(const clb_glm_data *data) {
  return ((data->family->traits & CLB_EXTRAS) != 0 && data->reference == NULL) ||
         data->trials != NULL;
}

/* Whether a pass reads the response. */
static inline bool clb_family_reads_y(const clb_glm_data *data) {
  return data->reference == NULL ||
         ((data->family->traits & CLB_NATURAL) == 0 && !clb_is_location_scale(data->family));
}

/* Writes `extra` and the constant of the rows [first, first + count). Either output may be NULL.
 * Thread-safe. */
void clb_family_rows(const clb_glm_data *data, size_t first, size_t count, double *extras,
                     double *constants);

/* Every row's `extra`, perhaps from `arena`. NULL if a pass reads none, or the arena fails. */
const double *clb_family_extras(const clb_glm_data *data, size_t threads, clb_arena *arena);

static inline size_t clb_prepared_count(const clb_glm_data *data) {
  if (clb_has_cutpoints(data->family)) return data->classes + 1;
  return data->auxiliaries > 0 ? CLB_DPAR_FORMS * data->auxiliaries : 1;
}

/* Writes the values that the terms read, for one whole parameter vector: each dpar's forms, or the
 * cutpoints between -Inf and Inf. With a reference, a dpar gives its value there and the change of
 * its logarithm, and the cutpoints are changes between two zeros. */
void clb_family_prepare(const clb_glm_data *data, const double *parameters, double *prepared);

/* The length of `offset`. Expansion offsets have a column for each class of a categorical response,
 * and are followed by the reference's prepared cutpoints. */
static inline size_t clb_offset_count(const clb_glm_data *data) {
  if (data->reference == NULL) return data->rows;
  if (data->family->support == CLB_SUPPORT_CLASSES) return data->rows * data->classes;
  return data->rows + (clb_has_cutpoints(data->family) ? clb_prepared_count(data) : 0);
}

/* Turns the linear predictors at a reference into expansion offsets, which lose nothing that
 * matters when they are rounded to single precision, in the rows [first, first + count).
 * Thread-safe. */
void clb_family_expansion_offsets(const clb_glm_data *data, const double *reference, size_t first,
                                  size_t count, double *eta);

/* The fixed part of one row, for one whole parameter vector. */
double clb_family_fixed(const clb_glm_data *data, const double *parameters, double y);

/* Adds the weighted fixed parts of `count` responses to sums[0], and their d_dpar to those after.
 * It may read eight values past the end. */
typedef void (*clb_fixed_summer)(const double *y, const double *weights, size_t count,
                                 const double *dpars, double *sums);

/* What the host keeps of the response: its constants' sum and its distinct values' weights. */
typedef struct {
  double row_sum;
  size_t count;
  double *values, *weights;
  size_t threads;
  clb_fixed_summer sum_fixed; /* NULL, or a back end's faster way */
} clb_family_constants;

/* The arrays come from `arena`. */
CLB_MUST_USE clb_status clb_family_constants_make(const clb_glm_data *data, size_t threads,
                                                  clb_arena *arena, clb_family_constants *out,
                                                  clb_error *err);

/* Completes the result for one whole parameter vector. On entry `value` is the weighted sum of the
 * terms, and the auxiliaries' places in `gradient`, which is whole too, hold the sums of d_dpar.
 * The value is NaN if the vector has a NaN or is outside the support. */
void clb_family_finish(const clb_glm_data *data, const clb_family_constants *constants,
                       const double *parameters, double *value, double *gradient);

/* Adds the fixed parts' information to that of each pair of dpars. */
void clb_family_add_information(const clb_glm_data *data, const clb_family_constants *constants,
                                const double *parameters, double *pairs);

/* Precision weights give a Gamma row the shape w * shape. A pass reads weights as counts, and the
 * two likelihoods differ only by a function of the shape: the sum over rows of f(w * shape) -
 * w * f(shape), where f is the part of the density that depends on nothing else. This is that
 * sum as a quadrature: of coefficients[k] * f(nodes[k] * shape). */
typedef struct {
  size_t count;
  const double *nodes, *coefficients;
} clb_gamma_precisions;

/* The difference at `shape`. Its derivative is added to `*gradient`. */
double clb_gamma_precisions_term(const clb_gamma_precisions *precisions, double shape,
                                 double *gradient);

#endif
