#include "model/gp/density.h"

#include <math.h>

#include "linalg/small.h"

clb_status clb_gp_density_open(clb_gp_density *density, clb_placement placement,
                               const clb_gp_data *data, const double *prior, int64_t chains,
                               clb_error *err) {
  const int64_t size = data->size, sides = data->sides, batch = clb_gp_batch(size * size, chains);
  /* A gradient takes a second matrix. With large ones there are never more than three in all. */
  const int64_t paired = batch > 2 ? batch : 1;
  *density = (clb_gp_density){.prior = prior, .batch = batch, .gradient_batch = paired};
  clb_gp *gp = &density->gp;
  CLB_TRY(clb_gp_open(gp, placement, data, NULL, 0, batch, err));
  density->choleskys = CLB_TAKE(&gp->arena, double, (size_t)(sides * sides * batch));
  density->host_mixing = CLB_TAKE(&gp->arena, double, (size_t)(sides * sides * paired));
  density->host_derivatives =
      CLB_TAKE(&gp->arena, double, (size_t)((data->inputs + 2) * size * paired));
  if (gp->arena.failed) return clb_no_memory(err, "a Gaussian process");
  clb_algebra *algebra = gp->algebra;
  if (placement.device != NULL) CLB_TRY(clb_gp_take(gp, size, size, paired, &density->work, err));
  CLB_TRY(algebra->take(algebra, sides, sides, batch, &density->gram, err));
  CLB_TRY(algebra->take(algebra, sides, sides, paired, &density->mixing, err));
  CLB_TRY(clb_gp_take(gp, size, sides, paired, &density->directions, err));
  return algebra->take(algebra, data->inputs + 2, size, paired, &density->derivatives, err);
}

/* Turns a member's sides' K^-1 sides into its Cholesky factor, whose last pivot is the penalised
 * residual. */
static double finish_value(const clb_gp_density *density, int64_t member, double *cholesky) {
  const size_t sides = (size_t)density->gp.data.sides, last = sides * sides - 1;
  double value = -clb_gp_half_log_determinant(&density->gp, member);
  clb_add_scaled(sides * sides, 1, density->prior, cholesky);
  cholesky[last] += 1; /* a residual of 0 must not look like a failure */
  if (!isfinite(value) || !clb_small_cholesky(sides, cholesky)) return -INFINITY;
  for (size_t j = 0; j + 1 < sides; j++) value -= log(cholesky[j * (sides + 1)]);
  value -= (cholesky[last] * cholesky[last] - 1) / 2;
  cholesky[last] = 1;
  return isfinite(value) ? value : -INFINITY;
}

double clb_gp_scaled_value(const clb_gp_density *density, int64_t member, double log_scale,
                           double *work) {
  const size_t size = (size_t)(density->gp.data.sides * density->gp.data.sides);
  clb_copy(size, clb_gp_cholesky(density, member), work);
  clb_scale(size, exp(-2 * log_scale), work);
  return finish_value(density, member, work) - (double)density->gp.data.size * log_scale;
}

clb_status clb_gp_measure(clb_gp_density *density, int64_t count, const double *hyperparameters,
                          clb_error *err) {
  clb_gp *gp = &density->gp;
  const clb_view whitened = clb_gp_whitened(gp, count), gram = clb_members(density->gram, 0, count);
  CLB_TRY(clb_gp_factor(gp, count, hyperparameters, err));
  CLB_TRY(
      gp->algebra->multiply(gp->algebra, gram, CLB_SET, clb_transposed(whitened), whitened, err));
  CLB_TRY(gp->algebra->read(gp->algebra, gram, density->choleskys, err));
  return clb_gp_read_diagonals(gp, count, err);
}

clb_status clb_gp_values(clb_gp_density *density, int64_t count, const double *hyperparameters,
                         double *values, clb_error *err) {
  CLB_TRY(clb_gp_measure(density, count, hyperparameters, err));
  for (int64_t k = 0; k < count; k++)
    values[k] = finish_value(density, k, clb_gp_cholesky(density, k));
  return CLB_OK;
}

/* With R a member's Cholesky factor and U = K^-1 sides R^-1, the derivative of the log likelihood
 * in K is
 * -(K^-1 - U U') / 2. This leaves K^-1 - U U' in the place of L. */
static clb_status weigh_covariance(clb_gp_density *density, int64_t count, clb_error *err) {
  clb_gp *gp = &density->gp;
  clb_algebra *algebra = gp->algebra;
  const size_t sides = (size_t)gp->data.sides;
  for (int64_t k = 0; k < count; k++) {
    double *inverse = density->host_mixing + (size_t)k * sides * sides;
    clb_set_identity(sides, inverse);
    for (size_t j = 0; j < sides; j++)
      clb_upper_solve(sides, clb_gp_cholesky(density, k), inverse + j * sides);
  }
  const clb_view lower = clb_gp_lower(gp, count), mixing = clb_members(density->mixing, 0, count);
  const clb_view u = clb_members(density->directions, 0, count);
  CLB_TRY(algebra->write(algebra, mixing, density->host_mixing, err));
  CLB_TRY(algebra->multiply(algebra, u, CLB_SET, clb_gp_whitened(gp, count), mixing, err));
  CLB_TRY(algebra->solve_triangular(algebra, clb_transposed(lower), false, u, err));
  CLB_TRY(algebra->invert_cholesky(algebra, lower, clb_members(density->work, 0, count), err));
  return algebra->multiply(algebra, lower, CLB_SUBTRACT, u, clb_transposed(u), err);
}

static void add_derivatives(const clb_gp_data *data, const double *derivatives,
                            const double *hyperparameters, double *gradient) {
  const int64_t last = data->lengthscales + 1;
  const double variance = hyperparameters[0] * hyperparameters[0];
  /* The derivatives of the noise, halved, in the logs of sigma and of the magnitude. */
  const double sigma = hyperparameters[last], noise = clb_gp_noise(hyperparameters[0], sigma);
  const double by_sigma = sigma * sigma / noise * sigma * sigma, by_magnitude = noise - by_sigma;
  clb_clear((size_t)last + 1, gradient);
  for (int64_t column = 0; column < data->size; column++, derivatives += data->inputs + 2) {
    gradient[0] -= variance * (2 * derivatives[0] + derivatives[1]) + by_magnitude * derivatives[1];
    gradient[last] -= by_sigma * derivatives[1];
    for (int64_t i = 0; i < data->inputs; i++)
      gradient[1 + i % data->lengthscales] -= variance * derivatives[2 + i];
  }
}

clb_status clb_gp_gradients(clb_gp_density *density, int64_t count, const double *hyperparameters,
                            double *gradients, clb_error *err) {
  clb_gp *gp = &density->gp;
  const clb_gp_covariance_spec among = {gp->data.kind, gp->points, gp->points,
                                        clb_members(gp->noisy, 0, count)};
  const clb_view derivatives = clb_members(density->derivatives, 0, count);
  CLB_TRY(weigh_covariance(density, count, err));
  CLB_TRY(gp->algebra->covariance_slopes(gp->algebra, derivatives, &among, clb_gp_lower(gp, count),
                                         err));
  CLB_TRY(gp->algebra->read(gp->algebra, derivatives, density->host_derivatives, err));
  const int64_t width = clb_gp_hyperparameters(&gp->data);
  for (int64_t k = 0; k < count; k++) {
    add_derivatives(&gp->data, density->host_derivatives + k * derivatives.at.batch_step,
                    hyperparameters + k * width, gradients + k * width);
  }
  return CLB_OK;
}
