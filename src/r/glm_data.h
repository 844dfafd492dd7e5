/* Reads R's description of a regression's data. */
#ifndef CLB_R_GLM_DATA_H
#define CLB_R_GLM_DATA_H

#include <Rinternals.h>

#include "glm/data.h"

/* From list(rows, dense, device_dense, centre, sparse, family, classes, y, trials, weights,
 * offset). `dense` is a list of double, integer or logical vectors and matrices, `sparse` is NULL
 * or list(columns, start, row, value), and `family` is a key. The result borrows from the list and
 * is valid until the .Call ends. Anything that would be unsafe to compute with raises an error, so
 * call it before acquiring resources. */
clb_glm_data glm_data_from_r(SEXP list);

/* The same, but `y` may be NULL. */
clb_glm_data glm_design_from_r(SEXP list);

/* Only `rows`, `dense`, `sparse` and `weights`. */
clb_glm_data glm_columns_from_r(SEXP list);

/* placement_from_r(), with the list's optional `reference` for this data. */
clb_placement glm_placement_from_r(SEXP list, const clb_glm_data *data);

/* Checks a matrix with a parameter vector in each column. */
size_t count_vectors(SEXP parameters, const clb_glm_data *data);

#endif
