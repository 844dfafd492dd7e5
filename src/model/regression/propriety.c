/* Refuses models whose posterior does not exist. A sampler would return confident nonsense. */
#include <stdio.h>

#include "model/regression/laplace.h"

static bool is_flat_location(const clb_glm_layout *layout, const clb_scalar *scalar) {
  return scalar->prior->kind == CLB_FLAT &&
         (scalar->index < layout->first_dpar || clb_has_cutpoints(layout->family));
}

size_t clb_glm_flat_count(const clb_glm_layout *layout) {
  size_t count = 0;
  for (size_t i = 0; i < layout->scalar_count; i++)
    count += is_flat_location(layout, &layout->scalars[i]);
  return count;
}

clb_status clb_glm_check_priors(const clb_glm_layout *layout, clb_error *err) {
  for (size_t g = 0; g < layout->group_count; g++) {
    const clb_coef_block *term = &layout->groups[g];
    for (size_t j = 0; j < term->covariance.size && term->covariance.sd_priors != NULL; j++) {
      if (term->covariance.sd_priors[j].kind != CLB_FLAT) continue;
      return clb_fail(err, CLB_IMPROPER,
                      "A flat prior on the standard deviations of `%s` can leave no posterior. "
                      "Give a proper `prior_covariance`, such as `decov()`.",
                      term->name);
    }
  }
  for (size_t i = 0; i < layout->scalar_count && layout->total_weight == 0; i++) {
    if (layout->scalars[i].prior->kind != CLB_FLAT) continue;
    return clb_fail(err, CLB_IMPROPER,
                    "With no likelihood, a flat prior leaves nothing to draw from. Give every "
                    "parameter a proper prior.");
  }
  for (size_t k = 1; k < layout->data->auxiliaries && clb_has_cutpoints(layout->family); k++) {
    const clb_prior *prior = &layout->model->dpar_priors[k];
    if (prior->kind != CLB_CONSTANT || prior->location > prior[-1].location) continue;
    return clb_fail(err, CLB_BAD_INPUT,
                    "`prior_intercept` fixes cutpoint %.0f at %g and the next at %g. Give "
                    "`constant()` increasing values, one for each cutpoint.",
                    (double)k, prior[-1].location, prior->location);
  }
  const size_t flat = clb_glm_flat_count(layout);
  if (layout->sigma != NULL && layout->sigma->prior->kind == CLB_FLAT &&
      layout->total_weight <= (double)flat + 3) {
    return clb_fail(err, CLB_IMPROPER,
                    "There are too few rows (%g) for flat priors on `sigma` and %.0f "
                    "coefficient(s): no posterior with a finite variance exists below %.0f. Give "
                    "proper priors, or more rows.",
                    layout->total_weight, (double)flat, (double)flat + 4);
  }
  return CLB_OK;
}

enum { MOST_NAMES = 8, LIST_SIZE = 2048 };

/* Lists the columns whose `shares` (by column, the intercept first) matter beside the largest. */
static void list_columns(const clb_glm_layout *layout, const double *shares, double least,
                         char *text) {
  double largest = 0;
  for (size_t j = 0; j < layout->width; j++) largest = fmax(largest, shares[j]);
  text[0] = '\0';
  for (size_t j = 0, listed = 0; j < layout->width && listed <= MOST_NAMES; j++) {
    if (!(shares[j] > 0 && shares[j] >= least * largest)) continue;
    const char *name = j == 0 ? "(Intercept)" : layout->model->column_names[j - 1];
    const size_t used = strlen(text);
    (void)snprintf(text + used, LIST_SIZE - used, listed == MOST_NAMES ? "%s%.0s..." : "%s`%.200s`",
                   listed > 0 ? ", " : "", name);
    listed++;
  }
}

static bool column_is_flat(const clb_glm_layout *layout, size_t predictor, size_t j) {
  const bool cutpoints = j == 0 && clb_has_cutpoints(layout->family);
  return layout->priors[clb_prior_number(layout, cutpoints ? 1 : predictor, j)].kind == CLB_FLAT;
}

/* Copies a predictor's flat columns of the design's factor, centred as their priors are. */
static size_t gather_flat(const clb_glm_layout *layout, size_t predictor, const double *upper,
                          double *flat, size_t *columns) {
  const size_t width = layout->width;
  size_t count = 0;
  for (size_t j = 0; j < width; j++) {
    if (!column_is_flat(layout, predictor, j)) continue;
    clb_copy(width, upper + j * width, flat + count * width);
    if (layout->centred && j > layout->data->dense_columns) {
      flat[count * width] -= layout->model->column_mean[j - 1] * upper[0];
    }
    columns[count++] = j;
  }
  return count;
}

/* A column's length before centring, which sets the size of its rounding errors. */
static double raw_length(const clb_glm_layout *layout, const double *upper, size_t j) {
  const double *column = upper + j * layout->width;
  const double mean = j == 0 ? 0 : layout->model->column_mean[j - 1];
  return sqrt(clb_dot(j + 1, column, column)) + fabs(mean) * upper[0];
}

static clb_status refuse_dependence(const clb_glm_layout *layout, const double *upper, double *flat,
                                    const size_t *columns, size_t dependent, clb_error *err) {
  const size_t width = layout->width;
  double *combination = flat + dependent * width, *shares = flat + width * width;
  clb_clear(width, shares);
  for (size_t k = dependent; k-- > 0;) {
    combination[k] /= flat[k + k * width];
    clb_add_scaled(k, -combination[k], flat + k * width, combination);
    shares[columns[k]] = fabs(combination[k]) * raw_length(layout, upper, columns[k]);
  }
  char others[LIST_SIZE];
  list_columns(layout, shares, 1e-6, others);
  const size_t j = columns[dependent];
  return clb_fail(err, CLB_IMPROPER,
                  "The predictors are collinear: `%.200s` is %s%s. With flat priors no posterior "
                  "exists. Drop a column, or give a proper `prior` such as `normal(0, 2.5)`.",
                  j == 0 ? "(Intercept)" : layout->model->column_names[j - 1],
                  others[0] == '\0' ? "constant in the rows that count" : "a combination of ",
                  others);
}

static clb_status refuse_zero_mean(clb_error *err) {
  return clb_fail(err, CLB_IMPROPER,
                  "The data allow a mean of zero, overall or in some rows, which the log link "
                  "reaches only at infinity. With flat priors no posterior exists. Give proper "
                  "priors, or use the identity link.");
}

/* Over the rows that inform the coefficients. With `by_mean`, for a log link and a residual scale,
 * rows whose fitted mean is under a thousandth of sigma do not. */
static clb_status find_dependence(const clb_glm_laplace *laplace, bool by_mean, clb_arena *arena,
                                  clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const clb_glm_data *data = layout->data;
  const size_t width = layout->width, rows = data->rows;
  double *upper = CLB_TAKE(arena, double, (width * width)), *counts = CLB_TAKE(arena, double, rows);
  double *flat = CLB_TAKE(arena, double, (width * width + width));
  size_t *columns = CLB_TAKE(arena, size_t, width);
  if (arena->failed) return clb_no_memory(err, "the test for collinearity");
  const clb_information weights = {.count = 1, .row_weights = counts};
  if (by_mean) CLB_TRY(clb_information_pass(laplace, weights, err));
  for (size_t i = 0; i < rows; i++) {
    const double weight = data->weights == NULL ? 1 : data->weights[i];
    counts[i] = weight > 0 && (data->trials == NULL || data->trials[i] > 0) &&
                (!by_mean || counts[i] > 1e-6 * weight);
  }
  if (by_mean && clb_dot(rows, counts, counts) == (double)rows) return CLB_OK;
  CLB_TRY(clb_design_qr(&laplace->design, counts, upper, err));
  for (size_t a = 0; a < layout->data->predictors; a++) {
    const size_t count = gather_flat(layout, a, upper, flat, columns);
    CLB_TRY(clb_triangularise(width, count, flat, err));
    for (size_t k = 0; k < count; k++) {
      if (flat[k + k * width] > 1e-12 * raw_length(layout, upper, columns[k])) continue;
      if (by_mean) return refuse_zero_mean(err);
      return refuse_dependence(layout, upper, flat, columns, k, err);
    }
  }
  return CLB_OK;
}

static clb_status check_dependence(const clb_glm_laplace *laplace, bool by_mean, clb_error *err) {
  clb_arena arena = {0};
  const clb_status status = find_dependence(laplace, by_mean, &arena, err);
  clb_arena_release(&arena);
  return status;
}

/* Flat priors add nothing to the Hessian, so dependence among their columns shows in its factor.
 * Only then is the design's own, slower factorisation needed. */
clb_status clb_glm_check_rank(clb_glm_laplace *laplace, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const size_t d = layout->population;
  if (clb_glm_flat_count(layout) == 0) return CLB_OK;
  CLB_TRY(clb_glm_set_hessian(laplace, NULL, err));
  double conditioning = 0;
  CLB_TRY(clb_upper_conditioning(d, laplace->precision_cholesky, &conditioning, err));
  bool suspect = !(conditioning > 1e-5);
  for (size_t j = 0; j < d; j++) suspect |= laplace->precision_cholesky[j + j * d] < 1e-100;
  for (size_t j = 0; j + 1 < layout->width; j++) {
    suspect |= !(layout->model->column_sd[j] > 1e-10 * fabs(layout->model->column_mean[j]));
  }
  return suspect ? check_dependence(laplace, false, err) : CLB_OK;
}

clb_status clb_glm_refuse_collapse(const clb_glm_layout *layout, clb_error *err) {
  const bool heavy = (layout->family->traits & CLB_HEAVY_TAILS) != 0;
  return clb_fail(err, CLB_IMPROPER,
                  "The model fits %s exactly, so `sigma` collapses to zero and no "
                  "posterior exists. Check that the response is not %s or computed from the "
                  "predictors, or fix `sigma` with `prior_aux = constant()`.",
                  heavy ? "most rows" : "the response", heavy ? "mostly one value" : "constant");
}

clb_status clb_glm_check_residuals(const clb_glm_laplace *laplace, clb_error *err) {
  const clb_glm_data *data = laplace->layout->data;
  const clb_scalar *sigma = laplace->layout->sigma;
  const double rows = laplace->layout->total_weight;
  if (sigma == NULL || rows == 0 || sigma->prior->kind == CLB_INVERSE_GAMMA) return CLB_OK;
  double squares = 0;
  for (size_t i = 0; i < data->rows; i++) {
    squares += (data->weights == NULL ? 1 : data->weights[i]) * data->y[i] * data->y[i];
  }
  const double size = sqrt(squares / rows);
  if (laplace->point.parameters[sigma->index] > 3e-14 * (size > 0 ? size : 1)) return CLB_OK;
  return clb_glm_refuse_collapse(laplace->layout, err);
}

/* What a change of a predictor's coefficients adds to it where all columns are zero. */
static double intercept_change(const clb_glm_data *data, const double *change) {
  return change[0] - clb_dot(data->dense_columns, data->centre, change + 1);
}

/* Names the coefficients, as the user sees them, that this step of the parameters changes. */
static clb_status refuse_separation(const clb_glm_layout *layout, const double *step,
                                    clb_error *err) {
  double *shares = clb_allocate(layout->width, sizeof(double));
  if (shares == NULL) return clb_no_memory(err, "an error message");
  for (size_t i = 0; i < layout->scalar_count; i++) {
    const clb_scalar *scalar = &layout->scalars[i];
    if (!is_flat_location(layout, scalar)) continue;
    const bool cutpoint = scalar >= layout->dpars;
    const size_t j = cutpoint ? 0 : i % layout->width;
    double change = step[scalar->index];
    if (cutpoint)
      change -= intercept_change(layout->data, step);
    else if (j == 0)
      change = intercept_change(layout->data, step + scalar->index);
    else if (layout->model->column_sd[j - 1] > 0)
      change *= layout->model->column_sd[j - 1];
    shares[j] = fmax(shares[j], fabs(change));
  }
  char columns[LIST_SIZE];
  list_columns(layout, shares, 0.02, columns);
  clb_free(shares);
  return clb_fail(err, CLB_IMPROPER,
                  "The data are separated: the likelihood never falls as the coefficients of %s go "
                  "to infinity. With flat priors no posterior exists. Give proper priors, such as "
                  "the default `prior` and `prior_intercept`.",
                  columns);
}

/* How far the likelihood alone falls from the expansion point to the trial's parameters. */
static clb_status likelihood_drop(const clb_glm_laplace *laplace, double *drop, clb_error *err) {
  double here = 0, there = 0, *unused = laplace->trial.parameter_gradient;
  CLB_TRY(clb_likelihood_at(laplace->likelihood, 1, laplace->point.parameters, &here, unused, err));
  CLB_TRY(
      clb_likelihood_at(laplace->likelihood, 1, laplace->trial.parameters, &there, unused, err));
  *drop = isfinite(there) ? here - there : INFINITY;
  return CLB_OK;
}

/* On separated data Newton's method seems to converge, but its last step points along a ray on
 * which the likelihood never falls. A posterior that exists has fallen far 300 standard deviations
 * out. */
static clb_status check_separation(clb_glm_laplace *laplace, clb_error *err) {
  const clb_glm_layout *layout = laplace->layout;
  const size_t d = layout->population, count = clb_parameter_count(layout->data);
  for (size_t i = 0; i < layout->scalar_count; i++) {
    const clb_scalar *own = &layout->scalars[i];
    if (own->position < d && !is_flat_location(layout, own)) laplace->direction[own->position] = 0;
  }
  clb_glm_reset_trial(laplace);
  clb_add_scaled(d, 1, laplace->direction, laplace->trial.x);
  clb_glm_constrain(layout, NULL, &laplace->trial);
  clb_upper_times(d, laplace->precision_cholesky, laplace->direction);
  const double length = sqrt(clb_dot(d, laplace->direction, laplace->direction));
  if (!(length > 1e-12)) return CLB_OK;
  const double *from = laplace->point.parameters;
  double *to = laplace->trial.parameters, drop = 0;
  for (size_t j = 0; j < count; j++) to[j] = from[j] + 300 / length * (to[j] - from[j]);
  CLB_TRY(likelihood_drop(laplace, &drop, err));
  clb_add_scaled(count, -1, from, to);
  return drop < 1 ? refuse_separation(layout, to, err) : CLB_OK;
}

/* The negative binomial tends to the Poisson and Student's t to the normal, so a flat prior has
 * infinite mass there. That is harmless only if no chain is likely to reach the limit. */
static clb_status check_limit(const clb_glm_laplace *laplace, size_t k, clb_error *err) {
  const clb_scalar *scalar = &laplace->layout->dpars[k];
  if (scalar == laplace->layout->sigma || scalar->prior->kind != CLB_FLAT) return CLB_OK;
  clb_glm_reset_trial(laplace);
  laplace->trial.parameters[scalar->index] += 1e12;
  double drop = 0;
  CLB_TRY(likelihood_drop(laplace, &drop, err));
  if (drop > 50) return CLB_OK;
  return clb_fail(err, CLB_IMPROPER,
                  "The data do not bound the %s parameter, so with a flat `prior_aux` no "
                  "posterior exists. Give a proper one, such as `exponential(1)`.",
                  scalar == laplace->layout->dispersion ? "dispersion"
                                                        : laplace->layout->family->dpars[k].name);
}

/* With a residual scale the likelihood stays above zero as the mean vanishes, so under the log link
 * a flat prior has infinite mass there. Again the data must keep the chains away from it. */
static clb_status check_zero_mean(const clb_glm_laplace *laplace, clb_error *err) {
  CLB_TRY(check_dependence(laplace, true, err));
  if (!column_is_flat(laplace->layout, 0, 0) || laplace->layout->group_level > 0) return CLB_OK;
  clb_glm_reset_trial(laplace);
  laplace->trial.parameters[0] -= 100;
  double drop = 0;
  CLB_TRY(likelihood_drop(laplace, &drop, err));
  return drop > 10 ? CLB_OK : refuse_zero_mean(err);
}

clb_status clb_glm_check_mode(clb_glm_laplace *laplace, clb_error *err) {
  const clb_family *family = laplace->layout->family;
  if (clb_glm_flat_count(laplace->layout) > 0 && (family->traits & CLB_QUADRATIC) == 0) {
    if (clb_has_residual_scale(family) && family->link == CLB_LINK_LOG)
      CLB_TRY(check_zero_mean(laplace, err));
    CLB_TRY(check_separation(laplace, err));
  }
  for (size_t k = 0; k < family->dpar_count; k++) CLB_TRY(check_limit(laplace, k, err));
  return CLB_OK;
}
