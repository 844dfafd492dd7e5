/* A pass that reads no data: a linear model's likelihood from its sums of squares. */
#include "glm/design.h"
#include "model/regression/group_level/effects.h"

typedef struct {
  clb_pass pass;
  const clb_glm_laplace *laplace;
  size_t size; /* the coefficients; sigma follows them */
  /* At the expansion point, in units of its sigma. */
  double sigma, squares;
  double *coefficients, *gradient;
  clb_sparse gram; /* the information of a model with effects */
  double *matrix;  /* else the information or its factor; with `gram`, work space */
  double *step;
} sufficient_pass;

static void close_nothing(clb_pass *pass) { (void)pass; }

/* Writes the dense information times the step to `out`, and returns that times the step. */
static double apply_information(const sufficient_pass *own, double *out) {
  const size_t n = own->size;
  if (!own->laplace->information_is_factor) {
    for (size_t j = 0; j < n; j++) out[j] = clb_dot(n, own->matrix + j * n, own->step);
    return clb_dot(n, own->step, out);
  }
  clb_copy(n, own->step, out);
  clb_upper_times(n, own->matrix, out);
  const double squares = clb_dot(n, out, out);
  clb_upper_transposed_times(n, own->matrix, out);
  return squares;
}

/* Writes the sparse information times each vector's step where its gradient goes. */
static void apply_sparse_information(const sufficient_pass *own, size_t count,
                                     const double *parameters, double *gradient) {
  const size_t n = own->size;
  double *steps = own->matrix, *products = steps + CLB_GRAM_LANES * n;
  for (size_t first = 0; first < count; first += CLB_GRAM_LANES) {
    const size_t lanes = clb_least(count - first, CLB_GRAM_LANES);
    for (size_t k = 0; k < lanes; k++) {
      const double *vector = parameters + (first + k) * (n + 1);
      for (size_t j = 0; j < n; j++)
        steps[k + j * CLB_GRAM_LANES] = vector[j] - own->coefficients[j];
    }
    clb_sparse_gram_times(&own->gram, steps, products, own->laplace->likelihood->placement.threads);
    for (size_t k = 0; k < lanes; k++) {
      double *out = gradient + (first + k) * (n + 1);
      for (size_t j = 0; j < n; j++) out[j] = products[k + j * CLB_GRAM_LANES];
    }
  }
}

static clb_status quadratic_gradient(clb_pass *pass, size_t count, const double *parameters,
                                     double *value, double *gradient, clb_error *err) {
  (void)err;
  const sufficient_pass *own = (const sufficient_pass *)pass;
  const size_t n = own->size;
  const double rows = own->laplace->layout->total_weight;
  const bool sparse = own->gram.columns > 0;
  if (sparse) apply_sparse_information(own, count, parameters, gradient);
  for (size_t k = 0; k < count; k++, parameters += n + 1, gradient += n + 1) {
    const double sigma = parameters[n], ratio = pow(own->sigma / sigma, 2);
    clb_copy(n, parameters, own->step);
    clb_add_scaled(n, -1, own->coefficients, own->step);
    double squares = own->squares - 2 * clb_dot(n, own->step, own->gradient) +
                     (sparse ? clb_dot(n, own->step, gradient) : apply_information(own, gradient));
    if (squares < 0) squares = 0; /* by rounding, where the fit is nearly exact */
    for (size_t j = 0; j < n; j++) gradient[j] = ratio * (own->gradient[j] - gradient[j]);
    gradient[n] = (ratio * squares - rows) / sigma;
    value[k] = -rows * log(sigma * sqrt(2 * CLB_PI)) - ratio * squares / 2;
  }
  return CLB_OK;
}

/* The sparse cross product pays while it is well below the work of a pass, and a device's pass is
 * so fast that only a small one does. */
static clb_status try_sparse_gram(sufficient_pass *own, clb_error *err) {
  const clb_glm_laplace *laplace = own->laplace;
  clb_likelihood *likelihood = laplace->likelihood;
  const clb_glm_data *data = likelihood->data;
  bool hopeless = laplace->information_is_factor;
  for (size_t b = 0; b < laplace->effects->block_count; b++)
    hopeless |= laplace->effects->blocks[b].overlapping;
  if (hopeless) return CLB_OK;
  size_t most = data->rows * (2 + data->dense_columns / 4) + clb_sparse_entries(&data->sparse);
  if (likelihood->placement.device != NULL) most = clb_least(most, 300000);
  CLB_TRY(clb_likelihood_need_rows(likelihood, err));
  double *weights = clb_allocate(data->rows, sizeof(double));
  if (weights == NULL) return clb_no_memory(err, "the rows' weights");
  for (size_t i = 0; i < data->rows; i++) {
    weights[i] = (data->weights == NULL ? 1 : data->weights[i]) / (own->sigma * own->sigma);
  }
  const clb_gram_request request = {
      data, &likelihood->rows, weights, laplace->information, laplace->layout->scalar_count, most};
  const clb_status status = clb_sparse_gram_build(&request, laplace->arena, &own->gram, err);
  clb_free(weights);
  return status;
}

clb_status clb_glm_use_statistics(const clb_glm_laplace *laplace, clb_error *err) {
  static const clb_pass_methods methods = {.gradient = quadratic_gradient, .close = close_nothing};
  const size_t n = laplace->layout->stride;
  const bool sparse = laplace->effects != NULL;
  clb_likelihood *likelihood = laplace->likelihood;
  clb_arena *arena = laplace->arena;
  sufficient_pass *own = CLB_TAKE(arena, sufficient_pass, 1);
  if (own == NULL) return clb_no_memory(err, "the model");
  *own = (sufficient_pass){
      .pass = {.methods = &methods},
      .laplace = laplace,
      .size = n,
      .sigma = laplace->information_sigma,
      .coefficients = CLB_TAKE(arena, double, n + 1),
      .gradient = CLB_TAKE(arena, double, n + 1),
      .matrix = CLB_TAKE(arena, double, (n * (sparse ? 2 * (size_t)CLB_GRAM_LANES : n))),
      .step = CLB_TAKE(arena, double, n)};
  if (arena->failed) return clb_no_memory(err, "the model");
  if (sparse) CLB_TRY(try_sparse_gram(own, err));
  if (sparse && own->gram.columns == 0) return CLB_OK;
  for (size_t j = 0; j < n && !sparse; j++) {
    clb_copy(n, laplace->information + j * (n + 1), own->matrix + j * n);
  }
  clb_copy(n, laplace->point.parameters, own->coefficients);
  own->coefficients[n] = own->sigma;
  double value = 0;
  CLB_TRY(clb_likelihood_at(likelihood, 1, own->coefficients, &value, own->gradient, err));
  own->squares = own->gradient[n] * own->sigma + laplace->layout->total_weight;
  likelihood->pass->methods->close(likelihood->pass);
  likelihood->pass = &own->pass;
  likelihood->reads_data = false;
  return CLB_OK;
}
