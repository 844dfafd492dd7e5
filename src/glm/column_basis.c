#include "glm/design.h"

#include <math.h>

#include "base/sizes.h"
#include "base/threads.h"
#include "glm/family.h"
#include "glm/pass.h"
#include "linalg/small.h"

enum { BLOCK_ROWS = 256, BLOCKS_PER_POLL = 256 };

/* A column is left alone if this share of its length lies outside the span of those before it, and
 * its typical value is within this factor of 1. */
static const double least_own_share = 1e-3, widest_scale = 1e12;

/* The weighted cross product of [1 X] is the information of a linear model with a sigma of 1. */
static clb_status cross_product(const clb_glm_data *data, size_t threads, clb_arena *arena,
                                double *gram, clb_error *err) {
  const clb_glm_data linear = {.rows = data->rows,
                               .dense_columns = data->dense_columns,
                               .dense = data->dense,
                               .centre = data->centre,
                               .family = clb_family_find("gaussian_identity"),
                               .predictors = 1,
                               .auxiliaries = 1,
                               .y = data->y,
                               .weights = data->weights};
  double *parameters = CLB_TAKE(arena, double, clb_parameter_count(&linear));
  if (parameters == NULL) return clb_no_memory(err, "the columns' cross product");
  parameters[clb_coefficient_count(&linear)] = 1;
  clb_pass *pass = NULL;
  CLB_TRY(clb_cpu_pass_open(&linear, 1, threads, &pass, err));
  const clb_status status = pass->methods->information(
      pass, parameters, &(clb_information){.count = 1, .grams = gram}, err);
  pass->methods->close(pass);
  return status;
}

/* A column's root mean square, or 1 if it is all zeros. */
static double column_scale(size_t order, const double *gram, size_t j) {
  return gram[j * (order + 1)] > 0 ? sqrt(gram[j * (order + 1)] / gram[0]) : 1;
}

/* The Cholesky factor for columns of length 1. Exactly collinear ones need a ridge, and since any
 * invertible factor gives a basis, that costs no accuracy. */
static bool factorise_scaled(size_t order, const double *gram, double *upper) {
  for (int digits = 14; digits > 0; digits -= 2) {
    for (size_t j = 0; j < order; j++) {
      const double scale = gram[0] * column_scale(order, gram, j);
      for (size_t i = 0; i < j; i++) {
        upper[i + j * order] = gram[i + j * order] / scale / column_scale(order, gram, i);
      }
      upper[j * (order + 1)] = j == 0 ? 1 : 1 + pow(10, -digits);
    }
    if (clb_cholesky(order, upper)) return true;
  }
  return false;
}

/* Gives the factor the columns' own scales, and says whether any column needs replacing. */
static bool unscale(size_t order, const double *gram, double *upper) {
  bool needed = false;
  for (size_t j = 1; j < order; j++) {
    const double scale = column_scale(order, gram, j);
    needed |= upper[j * (order + 1)] < least_own_share || fmax(scale, 1 / scale) > widest_scale;
    clb_scale(j + 1, scale, upper + j * order);
  }
  return needed;
}

typedef struct {
  const clb_glm_data *data;
  const double *upper;
  double *values;
} substitution;

static void solve_block(void *context, size_t index, size_t worker) {
  (void)worker;
  const substitution *job = context;
  const clb_glm_data *data = job->data;
  const size_t first = index * BLOCK_ROWS, count = clb_least(data->rows - first, BLOCK_ROWS);
  for (size_t j = 0; j < data->dense_columns; j++) {
    const double *factors = job->upper + (j + 1) * (data->dense_columns + 1);
    double *own = job->values + j * data->rows + first;
    clb_column_read(&data->dense[j], first, count, data->centre[j], own);
    for (size_t i = 0; i < count; i++) own[i] -= factors[0];
    for (size_t k = 0; k < j; k++) {
      clb_add_scaled(count, -factors[k + 1], job->values + k * data->rows + first, own);
    }
    clb_scale(count, 1 / factors[j + 1], own);
  }
}

static clb_status replace_columns(clb_glm_data *data, const double *upper, size_t threads,
                                  clb_arena *arena, clb_error *err) {
  const size_t columns = data->dense_columns, blocks = clb_pieces(data->rows, BLOCK_ROWS);
  substitution job = {data, upper, CLB_TAKE(arena, double, (data->rows * columns))};
  clb_column *dense = CLB_TAKE(arena, clb_column, columns);
  const double *centre = CLB_TAKE(arena, double, columns);
  if (arena->failed) return clb_no_memory(err, "orthogonal columns");
  CLB_TRY(clb_run_rounds(threads, blocks, BLOCKS_PER_POLL, solve_block, &job, err));
  for (size_t j = 0; j < columns; j++) dense[j].real = job.values + j * data->rows;
  data->dense = dense;
  data->centre = centre;
  return CLB_OK;
}

clb_status clb_orthogonalise_columns(clb_glm_data *data, size_t threads, clb_arena *arena,
                                     const double **upper, clb_error *err) {
  *upper = NULL;
  if (data->dense_columns == 0) return CLB_OK;
  const size_t order = data->dense_columns + 1;
  double *gram = CLB_TAKE(arena, double, (order * order));
  double *factor = CLB_TAKE(arena, double, (order * order));
  if (arena->failed) return clb_no_memory(err, "the columns' cross product");
  CLB_TRY(cross_product(data, threads, arena, gram, err));
  if (gram[0] == 0 || !clb_all_finite(order * order, gram)) return CLB_OK;
  if (!factorise_scaled(order, gram, factor) || !unscale(order, gram, factor)) return CLB_OK;
  *upper = factor;
  return replace_columns(data, factor, threads, arena, err);
}
