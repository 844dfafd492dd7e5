/* Passes that read no data: the empty likelihood, and a linear model's from its sums of squares. */
#include <math.h>

#include "glm/sparse_gram.h"
#include "linalg/small.h"
#include "model/regression/group_level/effects.h"

typedef struct {
  clb_pass pass;
  const clb_glm *model;
  /* At the expansion point, in units of its sigma. */
  double sigma, squares;
  double *coefficients, *gradient;
  clb_sparse gram; /* the Hessian of a model with effects */
  double *matrix;  /* else the Hessian or its factor; with `gram`, work space */
  double *step;
} sufficient_pass;

static void close_nothing(clb_pass *pass) { (void)pass; }

static clb_status no_gradient(clb_pass *pass, size_t count, const double *parameters, double *value,
                              double *gradient, clb_error *err) {
  (void)parameters, (void)err;
  clb_clear(count, value);
  clb_clear(count * clb_parameter_count(((const sufficient_pass *)pass)->model->data), gradient);
  return CLB_OK;
}

static clb_status no_information(clb_pass *pass, const double *parameters,
                                 const clb_information *out, clb_error *err) {
  (void)parameters, (void)err;
  const clb_glm_data *data = ((const sufficient_pass *)pass)->model->data;
  clb_information_clear(data, out);
  if (out->row_weights != NULL) clb_clear(out->count * data->rows, out->row_weights);
  return CLB_OK;
}

clb_status clb_glm_drop_likelihood(clb_glm *model, clb_error *err) {
  static const clb_pass_methods methods = {no_gradient, no_information, NULL, close_nothing};
  sufficient_pass *empty = CLB_TAKE(&model->arena, sufficient_pass, 1);
  if (empty == NULL) return clb_no_memory(err, "the model");
  *empty = (sufficient_pass){.pass = {.methods = &methods}, .model = model};
  model->pass = &empty->pass;
  return CLB_OK;
}

/* Writes the dense information times the step to `out`, and returns the step's product with that.
 */
static double apply_information(const sufficient_pass *quadratic, double *out) {
  const size_t n = quadratic->model->width;
  if (!quadratic->model->information_is_factor) {
    for (size_t j = 0; j < n; j++) out[j] = clb_dot(n, quadratic->matrix + j * n, quadratic->step);
    return clb_dot(n, quadratic->step, out);
  }
  clb_copy(n, quadratic->step, out);
  clb_upper_times(n, quadratic->matrix, out);
  const double squares = clb_dot(n, out, out);
  clb_upper_transposed_times(n, quadratic->matrix, out);
  return squares;
}

/* Writes the sparse information times each vector's step where its gradient goes. */
static void apply_sparse_information(const sufficient_pass *quadratic, size_t count,
                                     const double *parameters, double *gradient) {
  const size_t n = quadratic->model->stride;
  double *steps = quadratic->matrix, *products = steps + CLB_GRAM_LANES * n;
  for (size_t first = 0; first < count; first += CLB_GRAM_LANES) {
    const size_t lanes = count - first < CLB_GRAM_LANES ? count - first : CLB_GRAM_LANES;
    for (size_t k = 0; k < lanes; k++) {
      const double *own = parameters + (first + k) * (n + 1);
      for (size_t j = 0; j < n; j++)
        steps[k + j * CLB_GRAM_LANES] = own[j] - quadratic->coefficients[j];
    }
    clb_sparse_gram_times(&quadratic->gram, steps, products, quadratic->model->threads);
    for (size_t k = 0; k < lanes; k++) {
      double *own = gradient + (first + k) * (n + 1);
      for (size_t j = 0; j < n; j++) own[j] = products[k + j * CLB_GRAM_LANES];
    }
  }
}

static clb_status quadratic_gradient(clb_pass *pass, size_t count, const double *parameters,
                                     double *value, double *gradient, clb_error *err) {
  (void)err;
  const sufficient_pass *quadratic = (const sufficient_pass *)pass;
  const size_t n = quadratic->model->stride;
  const double rows = quadratic->model->total_weight;
  const bool sparse = quadratic->gram.columns > 0;
  if (sparse) apply_sparse_information(quadratic, count, parameters, gradient);
  for (size_t k = 0; k < count; k++, parameters += n + 1, gradient += n + 1) {
    const double sigma = parameters[n], ratio = pow(quadratic->sigma / sigma, 2);
    clb_copy(n, parameters, quadratic->step);
    clb_add_scaled(n, -1, quadratic->coefficients, quadratic->step);
    double squares =
        quadratic->squares - 2 * clb_dot(n, quadratic->step, quadratic->gradient) +
        (sparse ? clb_dot(n, quadratic->step, gradient) : apply_information(quadratic, gradient));
    if (squares < 0) squares = 0; /* by rounding, where the fit is nearly exact */
    for (size_t j = 0; j < n; j++) gradient[j] = ratio * (quadratic->gradient[j] - gradient[j]);
    gradient[n] = (ratio * squares - rows) / sigma;
    value[k] = -rows * log(sigma * 2.5066282746310002) - ratio * squares / 2;
  }
  return CLB_OK;
}

/* The sparse cross product pays while it is well below the work of a pass, and a device's pass is
 * so fast that only a small one does. */
static clb_status try_sparse_gram(clb_glm *model, sufficient_pass *quadratic, clb_error *err) {
  const clb_glm_data *data = model->data;
  bool hopeless = model->information_is_factor;
  for (size_t b = 0; b < model->effects->block_count; b++)
    hopeless |= model->effects->blocks[b].overlapping;
  if (hopeless) return CLB_OK;
  size_t most = data->rows * (2 + data->dense_columns / 4) + clb_sparse_entries(&data->sparse);
  if (model->on_device && most > 300000) most = 300000;
  CLB_TRY(clb_sparse_rows_build(&model->sparse_rows, data, &model->arena, err));
  double *weights = clb_allocate(data->rows, sizeof(double));
  if (weights == NULL) return clb_no_memory(err, "the rows' weights");
  for (size_t i = 0; i < data->rows; i++) {
    weights[i] =
        (data->weights == NULL ? 1 : data->weights[i]) / (quadratic->sigma * quadratic->sigma);
  }
  const clb_gram_request request = {
      data, &model->sparse_rows, weights, model->information, model->width + 1, most};
  const clb_status status = clb_sparse_gram_build(&request, &model->arena, &quadratic->gram, err);
  clb_free(weights);
  return status;
}

clb_status clb_glm_use_sufficient_statistics(clb_glm *model, clb_error *err) {
  static const clb_pass_methods methods = {quadratic_gradient, NULL, NULL, close_nothing};
  const size_t n = model->stride;
  const bool sparse = model->effects != NULL;
  clb_arena *arena = &model->arena;
  sufficient_pass *quadratic = CLB_TAKE(arena, sufficient_pass, 1);
  if (quadratic == NULL) return clb_no_memory(err, "the model");
  *quadratic = (sufficient_pass){
      .pass = {.methods = &methods},
      .model = model,
      .sigma = model->information_sigma,
      .coefficients = CLB_TAKE(arena, double, n + 1),
      .gradient = CLB_TAKE(arena, double, n + 1),
      .matrix = CLB_TAKE(arena, double, (n * (sparse ? 2 * (size_t)CLB_GRAM_LANES : n))),
      .step = CLB_TAKE(arena, double, n)};
  if (arena->failed) return clb_no_memory(err, "the model");
  if (sparse) CLB_TRY(try_sparse_gram(model, quadratic, err));
  if (sparse && quadratic->gram.columns == 0) return CLB_OK;
  for (size_t j = 0; j < n && !sparse; j++) {
    clb_copy(n, model->information + j * (n + 1), quadratic->matrix + j * n);
  }
  clb_copy(n, model->expansion_point.parameters, quadratic->coefficients);
  quadratic->coefficients[n] = quadratic->sigma;
  double value = 0;
  model->passes++;
  CLB_TRY(model->pass->methods->gradient(model->pass, 1, quadratic->coefficients, &value,
                                         quadratic->gradient, err));
  quadratic->squares = quadratic->gradient[n] * quadratic->sigma + model->total_weight;
  model->pass->methods->close(model->pass);
  model->pass = &quadratic->pass;
  model->reads_data = false;
  return CLB_OK;
}
