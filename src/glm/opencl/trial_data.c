#include "glm/opencl/trial_data.h"

#include <math.h>

#include "glm/family.h"
#include "linalg/small.h"
#include "opencl/runtime.h"

enum { SPARSE_COLUMNS = 4 };

/* Whether the rows may all have the same number of sparse entries. */
static bool has_even_rows(const clb_glm_data *data) {
  const clb_sparse *sparse = &data->sparse;
  return sparse->columns > 0 && (size_t)sparse->start[sparse->columns] % data->rows == 0;
}

size_t clb_trial_parts(const clb_glm_data *data) {
  const bool parts[] = {data->trials != NULL,     data->weights != NULL,
                        data->offset != NULL,     data->device_dense != NULL,
                        data->sparse.columns > 0, data->sparse.value != NULL,
                        has_even_rows(data)};
  size_t bits = 0;
  for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) bits = 2 * bits + parts[k];
  return bits;
}

/* The first column is full, and the others take the rows in turn. */
static clb_sparse make_sparse(clb_trial *trial, const clb_glm_data *like, size_t rows) {
  int *start = CLB_TAKE(&trial->arena, int, SPARSE_COLUMNS + 1);
  int *row = CLB_TAKE(&trial->arena, int, 2 * rows);
  if (trial->arena.failed) return (clb_sparse){0};
  const size_t turn = has_even_rows(like) ? SPARSE_COLUMNS - 1 : SPARSE_COLUMNS;
  int entries = 0;
  for (size_t column = 0; column < SPARSE_COLUMNS; column++) {
    for (size_t i = 0; i < rows; i++) {
      if (column == 0 || i % turn == column - 1) row[entries++] = (int)i;
    }
    start[column + 1] = entries;
  }
  const double *value =
      like->sparse.value != NULL ? clb_trial_values(trial, (size_t)entries, -1, 1) : NULL;
  return (clb_sparse){rows, SPARSE_COLUMNS, start, row, value};
}

/* `share` is between 0 and 1. */
static double response_at(const clb_glm_data *data, double share, double trials) {
  switch (data->family->support) {
    case CLB_SUPPORT_REAL:
    case CLB_SUPPORT_POSITIVE:
      return 0.2 + 2 * share;
    case CLB_SUPPORT_COUNT:
      return floor(6 * share);
    case CLB_SUPPORT_TRIALS:
      return floor((trials + 1) * share);
    default:
      return floor((double)data->classes * share);
  }
}

clb_status clb_trial_data(clb_trial *trial, const clb_glm_data *like, size_t rows, size_t columns,
                          clb_glm_data *out, clb_error *err) {
  /* Each column starts one value after the last, so that many cost little. */
  const double *values = clb_trial_values(trial, rows + columns, -1, 1);
  clb_column *dense = CLB_TAKE(&trial->arena, clb_column, columns);
  double *y = clb_trial_values(trial, rows, 0, 1), *trials = clb_trial_values(trial, rows, 0, 5);
  double *weights = clb_trial_values(trial, rows, -0.2, 2);
  *out = (clb_glm_data){.rows = rows,
                        .dense_columns = columns,
                        .dense = dense,
                        .family = like->family,
                        .classes = like->classes,
                        .predictors = like->predictors,
                        .auxiliaries = like->auxiliaries,
                        .y = y,
                        .trials = like->trials != NULL ? trials : NULL,
                        .weights = like->weights != NULL ? weights : NULL};
  out->centre = clb_trial_values(trial, columns, -0.2, 0.2);
  if (like->offset != NULL) out->offset = clb_trial_values(trial, rows, -0.3, 0.3);
  if (like->sparse.columns > 0) out->sparse = make_sparse(trial, like, rows);
  if (trial->arena.failed) return clb_no_memory(err, "a trial of the kernels");
  for (size_t j = 0; j < columns; j++) dense[j].real = values + j;
  for (size_t i = 0; i < rows; i++) {
    trials[i] = like->trials != NULL ? floor(trials[i]) : 1;
    weights[i] = fmax(weights[i], 0);
    y[i] = response_at(like, y[i], trials[i]);
  }
  return CLB_OK;
}

clb_status clb_trial_upload(clb_trial *trial, clb_glm_data *data, clb_error *err) {
  const clb_placement placement = trial->placement;
  const size_t count = data->rows * data->dense_columns;
  double *matrix = CLB_TAKE(&trial->arena, double, count);
  if (matrix == NULL) return clb_no_memory(err, "a trial of the kernels");
  for (size_t j = 0; j < data->dense_columns; j++) {
    clb_copy(data->rows, data->dense[j].real, matrix + j * data->rows);
  }
  data->dense = NULL;
  CLB_TRY(clb_buffer_create(placement.device, count * clb_real_bytes(placement.single),
                            &data->device_dense, err));
  return clb_write_reals(placement, data->device_dense, 0, count, matrix, err);
}

static void shape_parameters(const clb_glm_data *data, double *parameters) {
  const size_t count = clb_coefficient_count(data);
  for (size_t a = 0; a < data->predictors; a++, parameters += count) {
    clb_scale(count, 1 / sqrt((double)data->dense_columns + 3), parameters);
    if (data->family->link == CLB_LINK_INVERSE) parameters[0] += 6;
  }
  for (size_t k = 0; k < data->family->dpar_count; k++)
    parameters[k] += 1.7 + data->family->dpars[k].initial;
  for (size_t k = 0; clb_has_cutpoints(data->family) && k < data->auxiliaries; k++) {
    parameters[k] = 4 * ((double)k + 0.5 + 0.4 * parameters[k]) / (double)data->auxiliaries - 2;
  }
}

double *clb_trial_parameters(clb_trial *trial, const clb_glm_data *data, size_t count) {
  const size_t size = clb_parameter_count(data);
  double *parameters = clb_trial_values(trial, count * size, -1, 1);
  for (size_t k = 0; parameters != NULL && k < count; k++) {
    shape_parameters(data, parameters + k * size);
  }
  return parameters;
}
