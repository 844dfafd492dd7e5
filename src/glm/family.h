/* The table of families, and the parts of a log likelihood that both back ends leave to the host.
 * inst/kernels/glm/protocol.h says how the parts fit together. */
#ifndef CLB_GLM_FAMILY_H
#define CLB_GLM_FAMILY_H

#include <stdbool.h>
#include <stddef.h>

#include "base/memory.h"
#include "base/status.h"
#include "glm/data.h"

typedef enum { CLB_AUX_NONE, CLB_AUX_POSITIVE, CLB_AUX_CUTPOINTS } clb_aux_kind;

typedef enum {
  CLB_SUPPORT_REAL,
  CLB_SUPPORT_POSITIVE,
  CLB_SUPPORT_COUNT,
  CLB_SUPPORT_TRIALS,
  CLB_SUPPORT_ORDERED,
  CLB_SUPPORT_CLASSES /* the one with several predictors */
} clb_support;

enum {
  CLB_FOLDS = 1,  /* the term sets `linear` and `excess` */
  CLB_EXTRAS = 2, /* `extra` is not the trials, and the term reads only eta - extra of the two */
  CLB_FIXED_BY_Y = 4, /* the fixed part depends on y, which is a whole number */

  /* What single precision can make use of, or must know. */
  CLB_NATURAL = 8, /* y changes only the term's derivative, and so does not change its remainder */
  CLB_QUADRATIC = 16,  /* the term is quadratic in eta - y */
  CLB_RECIPROCAL = 32, /* the term changes on the scale of eta itself, not on that of 1 */
  CLB_LOGISTIC = 64    /* its remainder is that of -extra log(1 + exp(eta)) */
};

struct clb_family {
  size_t index; /* in the table */
  const char *key;
  const char *stem;
  const char *file; /* under inst/kernels */
  clb_aux_kind aux;
  clb_support support;
  unsigned traits;
};

/* What a program joins before a family's file. */
#define CLB_FAMILY_PRELUDE "math/real.h", "math/special.h", "math/distributions.h", "glm/protocol.h"

/* NULL if there is none. */
const clb_family *clb_family_find(const char *key);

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
  return data->reference == NULL || (data->family->traits & (CLB_NATURAL | CLB_QUADRATIC)) == 0;
}

/* Each writes one value for each of the rows [first, first + count). Thread-safe. */
void clb_family_extras(const clb_glm_data *data, size_t first, size_t count, double *out);
void clb_family_row_constants(const clb_glm_data *data, size_t first, size_t count, double *out);

static inline size_t clb_prepared_count(const clb_glm_data *data) {
  return data->family->aux == CLB_AUX_CUTPOINTS ? data->classes + 1 : 2;
}

/* Writes the clb_prepared_count() values that the terms read, for one whole parameter vector.
 * Cutpoints stand between -Inf and Inf. With a reference they are changes, between two zeros, and
 * a positive auxiliary gives its value there and the change of its logarithm. */
void clb_family_prepare(const clb_glm_data *data, const double *parameters, double *prepared);

/* The length of `offset`. Expansion offsets have a column for each class of a categorical response,
 * and are followed by the reference's prepared cutpoints. */
static inline size_t clb_offset_count(const clb_glm_data *data) {
  if (data->reference == NULL) return data->rows;
  if (data->family->support == CLB_SUPPORT_CLASSES) return data->rows * data->classes;
  return data->rows + (data->family->aux == CLB_AUX_CUTPOINTS ? clb_prepared_count(data) : 0);
}

/* Turns the linear predictors at a reference into expansion offsets, which lose nothing that
 * matters when they are rounded to single precision, in the rows [first, first + count).
 * Thread-safe. */
void clb_family_expansion_offsets(const clb_glm_data *data, size_t first, size_t count,
                                  double *eta);

/* The fixed part of one row, for one whole parameter vector. */
double clb_family_fixed(const clb_glm_data *data, const double *parameters, double y);

/* Adds the weighted fixed parts of `count` responses to sums[0], and their d_first to sums[1]. It
 * may read eight values past the end. */
typedef void (*clb_fixed_summer)(const double *y, const double *weights, size_t count,
                                 const double *prepared, double *sums);

/* What the host keeps of the response: its constants' sum and its distinct values' weights. */
typedef struct {
  double row_sum;
  size_t count;
  double *values, *weights;
  size_t threads;
  clb_fixed_summer sum_fixed; /* NULL, or a back end's faster way for a positive auxiliary */
} clb_family_constants;

/* The arrays come from `arena`. */
CLB_MUST_USE clb_status clb_family_constants_make(const clb_glm_data *data, size_t threads,
                                                  clb_arena *arena, clb_family_constants *out,
                                                  clb_error *err);

/* Completes the result for one whole parameter vector. On entry `value` is the weighted sum of the
 * terms, and the auxiliaries' places in `gradient`, which is whole too, hold the sums of d_first
 * and d_second. The value is NaN if the vector has a NaN or is outside the support. */
void clb_family_finish(const clb_glm_data *data, const clb_family_constants *constants,
                       const double *parameters, double *value, double *gradient);

#endif
