#include "model/regression/covariance.h"

#include "linalg/small.h"

size_t clb_free_sd_count(const clb_covariance_prior *prior) {
  size_t count = 0;
  for (size_t j = 0; j < prior->size; j++) count += clb_sd_is_free(prior, j);
  return count;
}

size_t clb_covariance_dimension(const clb_covariance_prior *prior) {
  return clb_free_sd_count(prior) + prior->size * (prior->size - 1) / 2;
}

/* The root mean square of the standard deviations is Gamma and the variances' shares are
 * Dirichlet. The Jacobian from the log standard deviations is the product of the shares. */
static double decov_log_density(const clb_covariance_prior *prior, const double *log_sd,
                                double residual_scale) {
  const double size = (double)prior->size;
  double total = 0, log_product = 0;
  for (size_t j = 0; j < prior->size; j++) {
    total += exp(2 * log_sd[j]);
    log_product += 2 * log_sd[j];
  }
  const double spread = sqrt(total / size) / (residual_scale * prior->scale);
  return prior->shape * log(spread) - spread +
         prior->concentration * (log_product - size * log(total));
}

static void invert(size_t n, clb_group_covariance *covariance) {
  clb_set_identity(n, covariance->inverse);
  clb_set_identity(n, covariance->precision);
  covariance->log_determinant = 0;
  for (size_t j = 0; j < n; j++) {
    clb_upper_solve(n, covariance->cholesky, covariance->inverse + j * n);
    clb_upper_transposed_solve(n, covariance->cholesky, covariance->precision + j * n);
    clb_upper_solve(n, covariance->cholesky, covariance->precision + j * n);
    covariance->log_determinant += log(covariance->cholesky[j + j * n]);
  }
}

double clb_covariance_set(const clb_covariance_prior *prior, const double *unconstrained,
                          double residual_scale, clb_group_covariance *out) {
  const size_t n = prior->size;
  double value =
      prior->sd_priors == NULL ? decov_log_density(prior, unconstrained, residual_scale) : 0;
  for (size_t j = 0; j < n; j++) {
    double unused = 0;
    if (!clb_sd_is_free(prior, j)) {
      out->cholesky[j + j * n] = prior->sd_priors[j].location;
      continue;
    }
    if (prior->sd_priors != NULL) {
      value += clb_prior_log_scale_density(&prior->sd_priors[j], *unconstrained, &unused);
    }
    out->cholesky[j + j * n] = exp(*unconstrained++);
  }
  /* Under LKJ the partial correlations are independent Betas (Lewandowski, Kurowicka and Joe,
   * 2009). Each takes its share of the length that is left on the diagonal. */
  for (size_t j = 1; j < n; j++) {
    for (size_t i = 0; i < j; i++, unconstrained++) {
      const double beta = prior->regularization + (double)(n - 2 - i) / 2;
      const clb_constrained partial = clb_correlation_constrain(*unconstrained);
      out->cholesky[i + j * n] = out->cholesky[j + j * n] * partial.value;
      out->cholesky[j + j * n] *= sqrt(partial.derivative);
      value += beta * partial.log_jacobian;
    }
  }
  invert(n, out);
  return value;
}

double clb_covariance_log_density(const clb_group_covariance *covariance, size_t size,
                                  size_t levels, const double *effects, double *gradient) {
  double squares = 0;
  if (size == 1) {
    squares = covariance->precision[0] * clb_dot(levels, effects, effects);
    clb_add_scaled(levels, -covariance->precision[0], effects, gradient);
  }
  /* Near a correlation of 1 the precision's quadratic form cancels, and can come out hugely
   * negative. A sum of squares cannot. */
  for (size_t first = 0; size > 1 && first < levels * size; first += size) {
    for (size_t j = 0; j < size; j++) {
      const double *column = covariance->inverse + j * size;
      double standard = 0;
      for (size_t i = 0; i <= j; i++) standard += column[i] * effects[first + i];
      for (size_t i = 0; i <= j; i++) gradient[first + i] -= column[i] * standard;
      squares += standard * standard;
    }
  }
  return -squares / 2 - (double)levels * covariance->log_determinant;
}

double *clb_covariance_write(const clb_covariance_prior *prior, const double *cholesky,
                             double *out) {
  const size_t n = prior->size;
  for (size_t j = 0; j < n; j++) {
    for (size_t i = j; i < n; i++) out[i - j] = clb_dot(j + 1, cholesky + i * n, cholesky + j * n);
    /* Rounding noise in a constant would be diagnosed like a parameter. */
    if (!clb_sd_is_free(prior, j))
      *out = prior->sd_priors[j].location * prior->sd_priors[j].location;
    out += n - j;
  }
  return out;
}
