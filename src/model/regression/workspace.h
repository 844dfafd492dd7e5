/* All that changes while the chains run, and the target that evaluates in it. */
#ifndef CLB_MODEL_REGRESSION_WORKSPACE_H
#define CLB_MODEL_REGRESSION_WORKSPACE_H

#include "model/regression/reparameterisation.h"

typedef struct {
  const clb_glm_layout *layout;
  const clb_reparameterisation *reparameterisation;
  clb_likelihood *likelihood;
  size_t threads, variable_count;
  clb_glm_point *points;      /* by chain */
  clb_chain_factors *factors; /* by chain, where there are effects */
} clb_glm_workspace;

/* `target` has its variables. This fills the rest. */
CLB_MUST_USE clb_status clb_glm_workspace_create(clb_glm_workspace *self,
                                                 const clb_reparameterisation *reparameterisation,
                                                 clb_target *target, clb_error *err);

/* Writes the variables of a chain's point, whose parameters are complete. */
void clb_glm_write_draw(const clb_glm_workspace *self, size_t chain, double *values);

#endif
