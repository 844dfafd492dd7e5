#include "r/glm_data.h"

#include <limits.h>
#include <math.h>

#include "glm/family.h"
#include "r/bridge.h"
#include "r/matrix_handle.h"

static size_t columns_in(SEXP block, size_t rows) {
  const int type = TYPEOF(block);
  if ((type != REALSXP && type != INTSXP && type != LGLSXP) || (size_t)Rf_nrows(block) != rows) {
    raise_bad_input("Each predictor must be numeric or logical, with %.0f rows.", (double)rows);
  }
  return rows > 0 ? (size_t)XLENGTH(block) / rows : (size_t)Rf_ncols(block);
}

static void read_dense(SEXP blocks, clb_glm_data *data) {
  if (!Rf_isNull(blocks) && TYPEOF(blocks) != VECSXP) raise_bad_input("`dense` must be a list.");
  for (R_xlen_t b = 0; b < Rf_xlength(blocks); b++) {
    data->dense_columns += columns_in(VECTOR_ELT(blocks, b), data->rows);
  }
  clb_column *next = (clb_column *)R_alloc(data->dense_columns + 1, sizeof(clb_column));
  data->dense = next;
  for (R_xlen_t b = 0; b < Rf_xlength(blocks); b++) {
    SEXP block = VECTOR_ELT(blocks, b);
    for (size_t j = 0, count = columns_in(block, data->rows); j < count; j++) {
      const size_t first = j * data->rows;
      *next++ = TYPEOF(block) == REALSXP ? (clb_column){.real = REAL_RO(block) + first}
                                         : (clb_column){.integer = INTEGER_RO(block) + first};
    }
  }
}

static void read_device_dense(SEXP handle, clb_glm_data *data) {
  const clb_matrix *matrix = matrix_from_handle(handle);
  if (matrix->rows != data->rows || data->dense_columns > 0) {
    raise_bad_input("A device matrix must hold all the predictors, with %.0f rows.",
                    (double)data->rows);
  }
  data->dense_columns = matrix->columns;
  if (matrix->columns > 0 && matrix->placement.device != NULL) {
    data->dense = NULL;
    data->device_dense = matrix->buffer;
    return;
  }
  clb_column *columns = (clb_column *)R_alloc(matrix->columns + 1, sizeof(clb_column));
  for (size_t j = 0; j < matrix->columns; j++) {
    columns[j] = (clb_column){.real = matrix->host + j * matrix->rows};
  }
  data->dense = columns;
}

static void read_family(SEXP list, clb_glm_data *data) {
  const char *key = field_string(list, "family");
  data->family = clb_family_find(key);
  if (data->family == NULL) raise_bad_input("There is no family \"%s\".", key);
  const clb_support support = data->family->support;
  if (support == CLB_SUPPORT_ORDERED || support == CLB_SUPPORT_CLASSES) {
    data->classes = field_size(list, "classes");
    if (data->classes < 2 || data->classes > 1000000) {
      raise_bad_input("The response must have from 2 to 1000000 classes, not %.0f.",
                      (double)data->classes);
    }
  }
  data->predictors = support == CLB_SUPPORT_CLASSES ? data->classes - 1 : 1;
  data->auxiliaries =
      clb_has_cutpoints(data->family) ? data->classes - 1 : data->family->dpar_count;
}

/* Counts and classes index tables, so they are checked here as well as in R. */
static void check_whole_response(const clb_glm_data *data) {
  if (data->y == NULL || clb_is_continuous(data->family)) return;
  const double end = data->classes > 0 ? (double)data->classes : HUGE_VAL;
  for (size_t i = 0; i < data->rows; i++) {
    if (!(data->y[i] >= 0 && data->y[i] < end)) {
      raise_bad_input("Row %.0f of the response is outside the family's support.", (double)i + 1);
    }
  }
}

clb_glm_data glm_columns_from_r(SEXP list) {
  clb_glm_data data = {.rows = field_size(list, "rows")};
  if (data.rows > INT_MAX) raise_bad_input("The data can have at most %d rows.", INT_MAX);
  read_dense(list_field(list, "dense"), &data);
  data.sparse = sparse_from_r(list_field(list, "sparse"), data.rows, 1);
  data.weights = field_reals_or_null(list, "weights", data.rows);
  return data;
}

clb_glm_data glm_design_from_r(SEXP list) {
  clb_glm_data data = glm_columns_from_r(list);
  SEXP handle = list_field(list, "device_dense");
  if (!Rf_isNull(handle)) read_device_dense(handle, &data);
  data.centre = field_reals(list, "centre", data.dense_columns);
  read_family(list, &data);
  data.y = field_reals_or_null(list, "y", data.rows);
  if (data.family->support == CLB_SUPPORT_TRIALS) {
    data.trials = field_reals_or_null(list, "trials", data.rows);
  }
  data.offset = field_reals_or_null(list, "offset", data.rows);
  check_whole_response(&data);
  return data;
}

clb_glm_data glm_data_from_r(SEXP list) {
  const clb_glm_data data = glm_design_from_r(list);
  if (data.y == NULL) raise_bad_input("The response is missing.");
  return data;
}

clb_placement glm_placement_from_r(SEXP list, const clb_glm_data *data) {
  clb_placement placement = placement_from_r(list);
  placement.reference = field_reals_or_null(list, "reference", clb_parameter_count(data));
  return placement;
}

size_t count_vectors(SEXP parameters, const clb_glm_data *data) {
  const size_t length = clb_parameter_count(data);
  if (TYPEOF(parameters) != REALSXP || XLENGTH(parameters) == 0 ||
      (size_t)Rf_nrows(parameters) != length) {
    raise_bad_input("Each parameter vector must hold %.0f numbers.", (double)length);
  }
  return (size_t)XLENGTH(parameters) / length;
}
