/* Two traps of heavy-tailed noise, which can disown any row: a few rows of high leverage can hold
 * the coefficients at a lesser mode, and many rows on one plane can take sigma to zero. */
#include "base/monitor.h"
#include "model/regression/modes.h"

enum { MOST_TRIMMINGS = 4, COLLAPSE_ROUNDS = 10, TRIAL_ROUNDS = 3 };

/* Sets to 0 the weights of a column's distant rows, if they have much of its sum of squares and the
 * others still vary. A normal column has 26% of that beyond 2 sds, and an exponential one 24%
 * beyond 3.5. Returns whether it did. */
static bool trim_column(size_t rows, const double *x, double *weights) {
  double total = 0, squares = 0, distant = 0, least = INFINITY, most = -INFINITY;
  for (size_t i = 0; i < rows; i++) total += weights[i];
  const double mean = clb_dot(rows, weights, x) / total;
  for (size_t i = 0; i < rows; i++) squares += weights[i] * (x[i] - mean) * (x[i] - mean);
  const double limit = sqrt(fmax(4, fmin(total / 25, 12)) * squares / total);
  for (size_t i = 0; i < rows; i++) {
    if (fabs(x[i] - mean) > limit) {
      distant += weights[i] * (x[i] - mean) * (x[i] - mean);
    } else if (weights[i] > 0) {
      least = x[i] < least ? x[i] : least;
      most = x[i] > most ? x[i] : most;
    }
  }
  if (!(distant > 0.4 * squares && least < most)) return false;
  for (size_t i = 0; i < rows; i++) weights[i] *= fabs(x[i] - mean) <= limit;
  return true;
}

clb_status clb_glm_trim_leverage(const clb_glm_laplace *laplace, const double **out,
                                 clb_error *err) {
  const clb_glm_data *data = laplace->layout->data;
  if ((data->family->traits & CLB_HEAVY_TAILS) == 0) return CLB_OK;
  double *weights = CLB_TAKE(laplace->arena, double, 2 * data->rows);
  if (weights == NULL) return clb_no_memory(err, "the rows' weights");
  double *x = weights + data->rows;
  for (size_t i = 0; i < data->rows; i++) weights[i] = data->weights == NULL ? 1 : data->weights[i];
  for (size_t j = 0; j < data->dense_columns; j++) {
    CLB_TRY(clb_design_read(data, j, 0, data->rows, x, err));
    /* The farthest rows can hide nearer ones. */
    for (size_t k = 0; k < MOST_TRIMMINGS && trim_column(data->rows, x, weights); k++)
      *out = weights;
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

/* With m of n rows on a plane, the density goes as sigma^(p - m + nu (n - m)) near zero. As sigma
 * is forced down, the coefficients find such a plane, and the weighted sum of squares over sigma^2
 * tends to (nu + 1) (n - m). */
clb_status clb_glm_check_collapse(clb_glm_laplace *laplace, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const size_t dpars = layout->family->dpar_count;
  for (size_t k = 1; k < dpars; k++) clb_glm_hold_dpar(laplace, k, 1e-3);
  for (size_t e = 0; e < layout->group_level; e++)
    laplace->point.parameters[laplace->effects->indices[e]] = 0;
  const double most = layout->total_weight - (double)layout->width - 0.5;
  for (size_t round = 1; round <= COLLAPSE_ROUNDS; round++) {
    laplace->point.x[layout->sigma->position] -= 2;
    CLB_TRY(clb_glm_log_posterior(laplace, &laplace->point, err));
    const clb_status status = clb_glm_newton(laplace, 2, err);
    if (status == CLB_NUMERICAL) return CLB_OK;
    if (status != CLB_IMPROPER) CLB_TRY(status);
    const double sigma = laplace->point.parameters[layout->sigma->index];
    const bool falls = clb_glm_residual_squares(laplace) < most * sigma * sigma;
    if (!falls && (round >= TRIAL_ROUNDS || status == CLB_IMPROPER)) return CLB_OK;
    if (status == CLB_IMPROPER) break;
  }
  return clb_glm_refuse_collapse(layout, err);
}
