/* Other dense columns with the same span, for designs that single precision cannot hold as they
 * are: nearly collinear ones, whose products cancel, and those of extreme scale. */
#ifndef CLB_GLM_COLUMN_BASIS_H
#define CLB_GLM_COLUMN_BASIS_H

#include "base/memory.h"
#include "base/status.h"
#include "glm/data.h"

/* If the design needs it, replaces the dense columns X of `data` by nearly orthonormal ones Q from
 * `arena`, and gives the upper triangular U with [1 X] = [1 Q] U. Otherwise `*upper` is NULL. */
CLB_MUST_USE clb_status clb_orthogonalise_columns(clb_glm_data *data, size_t threads,
                                                  clb_arena *arena, const double **upper,
                                                  clb_error *err);

#endif
