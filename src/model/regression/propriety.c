/* Refuses models whose posterior does not exist. A sampler would return confident nonsense. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "glm/family.h"
#include "linalg/small.h"
#include "model/regression/model.h"

static bool is_flat_location(const clb_glm *model, const clb_scalar *scalar) {
  return scalar->prior->kind == CLB_FLAT &&
         (scalar->index < model->first_dpar || clb_has_cutpoints(model->data->family));
}

static size_t flat_count(const clb_glm *model) {
  size_t count = 0;
  for (size_t i = 0; i < model->scalar_count; i++)
    count += is_flat_location(model, &model->scalars[i]);
  return count;
}

bool clb_glm_has_flat_coefficients(const clb_glm *model) { return flat_count(model) > 0; }

clb_status clb_glm_check_priors(const clb_glm *model, clb_error *err) {
  for (size_t t = 0; t < model->spec->term_count; t++) {
    const clb_group_term *term = &model->spec->terms[t];
    for (size_t j = 0; j < term->covariance.size && term->covariance.sd_priors != NULL; j++) {
      if (term->covariance.sd_priors[j].kind != CLB_FLAT) continue;
      return clb_fail(err, CLB_IMPROPER,
                      "A flat prior on the standard deviations of `%s` can leave no posterior. "
                      "Give a proper `prior_covariance`, such as `decov()`.",
                      term->name);
    }
  }
  for (size_t i = 0; i < model->scalar_count && model->total_weight == 0; i++) {
    if (model->scalars[i].prior->kind != CLB_FLAT) continue;
    return clb_fail(err, CLB_IMPROPER,
                    "With no likelihood, a flat prior leaves nothing to draw from. Give every "
                    "parameter a proper prior.");
  }
  for (size_t k = 1; k < model->data->auxiliaries; k++) {
    const clb_prior *prior = &model->spec->aux_priors[k];
    if (prior->kind != CLB_CONSTANT || prior->location > prior[-1].location) continue;
    return clb_fail(err, CLB_BAD_INPUT,
                    "`prior_intercept` fixes cutpoint %.0f at %g and the next at %g. Give "
                    "`constant()` increasing values, one for each cutpoint.",
                    (double)k, prior[-1].location, prior->location);
  }
  const size_t flat = flat_count(model);
  if (model->sigma != NULL && model->sigma->prior->kind == CLB_FLAT &&
      model->total_weight <= (double)flat + 3) {
    return clb_fail(err, CLB_IMPROPER,
                    "There are too few rows (%g) for flat priors on `sigma` and %.0f "
                    "coefficient(s): no posterior with a finite variance exists below %.0f. Give "
                    "proper priors, or more rows.",
                    model->total_weight, (double)flat, (double)flat + 4);
  }
  return CLB_OK;
}

enum { MOST_NAMES = 8, LIST_SIZE = 2048 };

/* Lists the columns whose `shares` (by column, the intercept first) matter beside the largest. */
static void list_columns(const clb_glm *model, const double *shares, double least, char *text) {
  double largest = 0;
  for (size_t j = 0; j < model->width; j++) largest = fmax(largest, shares[j]);
  text[0] = '\0';
  for (size_t j = 0, listed = 0; j < model->width && listed <= MOST_NAMES; j++) {
    if (!(shares[j] > 0 && shares[j] >= least * largest)) continue;
    const char *name = j == 0 ? "(Intercept)" : model->spec->column_names[j - 1];
    const size_t used = strlen(text);
    (void)snprintf(text + used, LIST_SIZE - used, listed == MOST_NAMES ? "%s%.0s..." : "%s`%.200s`",
                   listed > 0 ? ", " : "", name);
    listed++;
  }
}

static bool column_is_flat(const clb_glm *model, size_t predictor, size_t j) {
  const bool cutpoints = j == 0 && clb_has_cutpoints(model->data->family);
  return clb_glm_prior(model, cutpoints ? 1 : predictor, j)->kind == CLB_FLAT;
}

/* Copies a predictor's flat columns of the design's factor, centred as their priors are. */
static size_t gather_flat(const clb_glm *model, size_t predictor, const double *upper, double *flat,
                          size_t *columns) {
  const size_t width = model->width;
  size_t count = 0;
  for (size_t j = 0; j < width; j++) {
    if (!column_is_flat(model, predictor, j)) continue;
    clb_copy(width, upper + j * width, flat + count * width);
    if (model->centred && j > model->data->dense_columns) {
      flat[count * width] -= model->spec->column_mean[j - 1] * upper[0];
    }
    columns[count++] = j;
  }
  return count;
}

/* A column's length before centring, which sets the size of its rounding errors. */
static double raw_length(const clb_glm *model, const double *upper, size_t j) {
  const double *column = upper + j * model->width;
  const double mean = j == 0 ? 0 : model->spec->column_mean[j - 1];
  return sqrt(clb_dot(j + 1, column, column)) + fabs(mean) * upper[0];
}

static clb_status refuse_dependence(const clb_glm *model, const double *upper, double *flat,
                                    const size_t *columns, size_t dependent, clb_error *err) {
  const size_t width = model->width;
  double *combination = flat + dependent * width, *shares = flat + width * width;
  clb_clear(width, shares);
  for (size_t k = dependent; k-- > 0;) {
    combination[k] /= flat[k + k * width];
    clb_add_scaled(k, -combination[k], flat + k * width, combination);
    shares[columns[k]] = fabs(combination[k]) * raw_length(model, upper, columns[k]);
  }
  char others[LIST_SIZE];
  list_columns(model, shares, 1e-6, others);
  const size_t j = columns[dependent];
  return clb_fail(err, CLB_IMPROPER,
                  "The predictors are collinear: `%.200s` is %s%s. With flat priors no posterior "
                  "exists. Drop a column, or give a proper `prior` such as `normal(0, 2.5)`.",
                  j == 0 ? "(Intercept)" : model->spec->column_names[j - 1],
                  others[0] == '\0' ? "constant in the rows that count" : "a combination of ",
                  others);
}

static clb_status refuse_zero_mean(clb_error *err) {
  return clb_fail(err, CLB_IMPROPER,
                  "The data allow a mean of zero, overall or in some rows, which the log link "
                  "reaches only at infinity. With flat priors no posterior exists. Give proper "
                  "priors, or use the identity link.");
}

/* Marks the rows that inform the coefficients. With `by_mean`, for a Gaussian log link, rows whose
 * fitted mean is under a thousandth of sigma do not. */
static clb_status mark_rows(clb_glm *model, bool by_mean, double *counts, clb_error *err) {
  const clb_glm_data *data = model->data;
  if (by_mean) {
    CLB_TRY(model->pass->methods->information(model->pass, model->expansion_point.parameters,
                                              &(clb_information){.count = 1, .row_weights = counts},
                                              err));
  }
  for (size_t i = 0; i < data->rows; i++) {
    const double weight = data->weights == NULL ? 1 : data->weights[i];
    counts[i] = weight > 0 && (data->trials == NULL || data->trials[i] > 0) &&
                (!by_mean || counts[i] > 1e-6 * weight);
  }
  return CLB_OK;
}

static clb_status find_dependence(clb_glm *model, bool by_mean, clb_arena *arena, clb_error *err) {
  const clb_glm_data *data = model->data;
  const size_t width = model->width;
  double *upper = CLB_TAKE(arena, double, (width * width)),
         *counts = CLB_TAKE(arena, double, data->rows);
  double *flat = CLB_TAKE(arena, double, (width * width + width));
  size_t *columns = CLB_TAKE(arena, size_t, width);
  if (arena->failed) return clb_no_memory(err, "the test for collinearity");
  CLB_TRY(mark_rows(model, by_mean, counts, err));
  if (by_mean && clb_dot(data->rows, counts, counts) == (double)data->rows) return CLB_OK;
  CLB_TRY(clb_glm_design_qr(model, counts, upper, err));
  for (size_t a = 0; a < data->predictors; a++) {
    const size_t count = gather_flat(model, a, upper, flat, columns);
    CLB_TRY(clb_triangularise(width, count, flat, err));
    for (size_t k = 0; k < count; k++) {
      if (flat[k + k * width] > 1e-12 * raw_length(model, upper, columns[k])) continue;
      return by_mean ? refuse_zero_mean(err)
                     : refuse_dependence(model, upper, flat, columns, k, err);
    }
  }
  return CLB_OK;
}

static clb_status check_dependence(clb_glm *model, bool by_mean, clb_error *err) {
  clb_arena arena = {0};
  const clb_status status = find_dependence(model, by_mean, &arena, err);
  clb_arena_release(&arena);
  return status;
}

/* Flat priors add no Hessian, so dependence among their columns shows in the population block's
 * factor. Only then is the design's own, slower factorisation needed. */
clb_status clb_glm_check_rank(clb_glm *model, clb_error *err) {
  if (!clb_glm_has_flat_coefficients(model)) return CLB_OK;
  CLB_TRY(clb_glm_set_hessian(model, NULL, err));
  double conditioning = 0;
  CLB_TRY(clb_upper_conditioning(model->population, model->precision_cholesky, &conditioning, err));
  bool suspect = !(conditioning > 1e-5);
  for (size_t j = 0; j < model->population; j++)
    suspect |= model->precision_cholesky[j + j * model->population] < 1e-100;
  for (size_t j = 0; j + 1 < model->width; j++) {
    suspect |= !(model->spec->column_sd[j] > 1e-10 * fabs(model->spec->column_mean[j]));
  }
  return suspect ? check_dependence(model, false, err) : CLB_OK;
}

clb_status clb_glm_check_residuals(const clb_glm *model, clb_error *err) {
  if (model->total_weight == 0 || model->sigma->prior->kind == CLB_INVERSE_GAMMA) return CLB_OK;
  const clb_glm_data *data = model->data;
  double squares = 0;
  for (size_t i = 0; i < data->rows; i++) {
    squares += (data->weights == NULL ? 1 : data->weights[i]) * data->y[i] * data->y[i];
  }
  const double size = sqrt(squares / model->total_weight);
  if (model->expansion_point.parameters[model->first_dpar] > 3e-14 * (size > 0 ? size : 1))
    return CLB_OK;
  return clb_fail(err, CLB_IMPROPER,
                  "The model fits the response exactly, so `sigma` collapses to zero and no "
                  "posterior exists. Check that the response is not constant or computed from the "
                  "predictors, or fix `sigma` with `prior_aux = constant()`.");
}

/* What the step to the trial adds to a predictor where all columns are zero. */
static double intercept_change(const clb_glm *model, size_t predictor) {
  const double *to = model->trial.parameters + predictor * model->stride;
  const double *from = model->expansion_point.parameters + predictor * model->stride;
  double change = to[0] - from[0];
  for (size_t j = 0; j < model->data->dense_columns; j++) {
    change -= model->data->centre[j] * (to[1 + j] - from[1 + j]);
  }
  return change;
}

/* Names the coefficients, as the user sees them, that the step to the trial changes. */
static clb_status refuse_separation(const clb_glm *model, clb_error *err) {
  double *shares = clb_allocate(model->width, sizeof(double));
  if (shares == NULL) return clb_no_memory(err, "an error message");
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (!is_flat_location(model, scalar)) continue;
    const bool cutpoint = scalar->index >= model->first_dpar;
    const size_t j = cutpoint ? 0 : i % model->width;
    double change =
        model->trial.parameters[scalar->index] - model->expansion_point.parameters[scalar->index];
    if (cutpoint)
      change -= intercept_change(model, 0);
    else if (j == 0)
      change = intercept_change(model, i / model->width);
    else if (model->spec->column_sd[j - 1] > 0)
      change *= model->spec->column_sd[j - 1];
    shares[j] = fmax(shares[j], fabs(change));
  }
  char columns[LIST_SIZE];
  list_columns(model, shares, 0.02, columns);
  clb_free(shares);
  return clb_fail(err, CLB_IMPROPER,
                  "The data are separated: the likelihood never falls as the coefficients of %s go "
                  "to infinity. With flat priors no posterior exists. Give proper priors, such as "
                  "the default `prior` and `prior_intercept`.",
                  columns);
}

/* The likelihood alone, at the expansion point's parameters plus a multiple of the way to the
 * trial's. */
static clb_status likelihood_along(clb_glm *model, double multiple, double *value, clb_error *err) {
  double *parameters = model->points->parameters;
  const size_t count = clb_parameter_count(model->data);
  clb_copy(count, model->trial.parameters, parameters);
  clb_add_scaled(count, -1, model->expansion_point.parameters, parameters);
  clb_scale(count, multiple, parameters);
  clb_add_scaled(count, 1, model->expansion_point.parameters, parameters);
  model->passes++;
  return model->pass->methods->gradient(model->pass, 1, parameters, value,
                                        model->points->parameter_gradient, err);
}

static clb_status likelihood_drop(clb_glm *model, double multiple, double *drop, clb_error *err) {
  double here = 0, there = 0;
  CLB_TRY(likelihood_along(model, 0, &here, err));
  CLB_TRY(likelihood_along(model, multiple, &there, err));
  *drop = isfinite(there) ? here - there : INFINITY;
  return CLB_OK;
}

/* On separated data Newton's method seems to converge, but its last step points along a ray on
 * which the likelihood never falls. A posterior that exists has fallen far 300 standard deviations
 * out. */
static clb_status check_separation(clb_glm *model, double *direction, clb_error *err) {
  const size_t d = model->population;
  for (size_t i = 0; i < model->scalar_count; i++) {
    const clb_scalar *scalar = &model->scalars[i];
    if (scalar->transform == CLB_FIXED || scalar->position >= d) continue;
    if (!is_flat_location(model, scalar)) direction[scalar->position] = 0;
  }
  double *whitened = model->trial.gradient;
  clb_copy(d, direction, whitened);
  clb_upper_times(d, model->precision_cholesky, whitened);
  const double length = sqrt(clb_dot(d, whitened, whitened));
  if (!(length > 1e-12)) return CLB_OK;
  clb_copy(model->dimension, model->expansion_point.x, model->trial.x);
  clb_copy(model->first_dpar, model->expansion_point.parameters, model->trial.parameters);
  clb_add_scaled(d, 1, direction, model->trial.x);
  clb_glm_constrain(model, &model->trial);
  double drop = 0;
  CLB_TRY(likelihood_drop(model, 300 / length, &drop, err));
  return drop < 1 ? refuse_separation(model, err) : CLB_OK;
}

/* The negative binomial tends to the Poisson, so a flat prior on its dispersion has infinite mass
 * there. That is harmless only if the Poisson limit is too unlikely for any chain to reach. */
static clb_status check_poisson_limit(clb_glm *model, clb_error *err) {
  clb_copy(clb_parameter_count(model->data), model->expansion_point.parameters,
           model->trial.parameters);
  model->trial.parameters[model->first_dpar] += 1e12;
  double drop = 0;
  CLB_TRY(likelihood_drop(model, 1, &drop, err));
  if (drop > 50) return CLB_OK;
  return clb_fail(err, CLB_IMPROPER,
                  "The data do not bound the dispersion parameter, so with a flat `prior_aux` no "
                  "posterior exists. Give a proper one, such as `exponential(1)`.");
}

/* A Gaussian likelihood stays above zero as the mean vanishes, so under the log link a flat prior
 * has infinite mass there. As with the Poisson limit, the data must keep the chains away from it.
 */
static clb_status check_zero_mean(clb_glm *model, clb_error *err) {
  CLB_TRY(check_dependence(model, true, err));
  if (!column_is_flat(model, 0, 0) || model->group_level > 0) return CLB_OK;
  clb_copy(clb_parameter_count(model->data), model->expansion_point.parameters,
           model->trial.parameters);
  model->trial.parameters[0] -= 100;
  double drop = 0;
  CLB_TRY(likelihood_drop(model, 1, &drop, err));
  return drop > 10 ? CLB_OK : refuse_zero_mean(err);
}

clb_status clb_glm_check_mode(clb_glm *model, double *direction, clb_error *err) {
  if (clb_glm_has_flat_coefficients(model) && model->information_sigma == 0) {
    if (model->gaussian) CLB_TRY(check_zero_mean(model, err));
    CLB_TRY(check_separation(model, direction, err));
  }
  const bool dispersed = model->data->family->dpar_count > 0 && !model->gaussian;
  if (dispersed && model->spec->aux_priors[0].kind == CLB_FLAT)
    return check_poisson_limit(model, err);
  return CLB_OK;
}
