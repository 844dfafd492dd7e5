/* The pass that gives a regression's likelihood. Once the mode is known, sufficient statistics or a
 * pass in single precision may take its place. */
#ifndef CLB_MODEL_REGRESSION_LIKELIHOOD_H
#define CLB_MODEL_REGRESSION_LIKELIHOOD_H

#include "glm/design.h"
#include "glm/pass.h"
#include "linalg/small.h"

typedef struct {
  const clb_glm_data *data;
  clb_arena *arena;
  clb_placement placement;
  size_t chains, passes;
  clb_pass *pass;  /* NULL if the likelihood is left out */
  bool reads_data; /* as sufficient statistics do not */
  clb_sparse rows; /* of the sparse columns, once clb_likelihood_need_rows() was called */
} clb_likelihood;

/* At `count` points whose parameter vectors are adjacent. */
static inline clb_status clb_likelihood_at(clb_likelihood *self, size_t count, const double *at,
                                           double *value, double *gradient, clb_error *err) {
  clb_pass *pass = self->pass;
  self->passes++;
  if (pass != NULL) return pass->methods->gradient(pass, count, at, value, gradient, err);
  clb_clear(count, value);
  clb_clear(count * clb_parameter_count(self->data), gradient);
  return CLB_OK;
}

static inline clb_status clb_likelihood_need_rows(clb_likelihood *self, clb_error *err) {
  return clb_sparse_rows_build(&self->rows, self->data, self->arena, err);
}

/* single_precision.c */

/* Replaces the set-up's pass, on the CPU, by the placement's about this expansion point. */
CLB_MUST_USE clb_status clb_likelihood_use_single(clb_likelihood *self, const double *parameters,
                                                  clb_error *err);
/* As clb_glm_rounding_error(). */
CLB_MUST_USE clb_status clb_likelihood_rounding_error(const clb_likelihood *self, double *out,
                                                      clb_error *err);

#endif
