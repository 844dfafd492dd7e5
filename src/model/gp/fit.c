/* The sampler sees only the hyperparameters that are not constant, as logs but for sigma. Each
 * evaluation also draws the mean's coefficients from their exact conditional distribution, and
 * remembers them for a while, so that a kept draw seldom needs another factorisation. */
#include "model/gp/fit.h"

#include <math.h>
#include <string.h>

#include "base/monitor.h"
#include "linalg/small.h"
#include "model/gp/search.h"

enum { REMEMBERED_PER_CHAIN = 64 };

typedef struct {
  const clb_gp_model *model;
  clb_gp_density density;
  uint64_t seed;
  size_t width, dimension, outputs; /* hyperparameters; the free ones; all and the coefficients */
  double *hyperparameters, *derivatives; /* of a batch */
  double *recent;                        /* a ring of outputs, each with a spare place */
  size_t capacity, evaluated, moves;
} posterior;

static bool is_free(const posterior *self, size_t j) {
  return self->model->priors[j].kind != CLB_CONSTANT;
}

/* The posterior in the coordinates of one mode. */
typedef struct {
  posterior *shared;
  double sigma_scale;
} mode_view;

/* Where the process could pass through every point, log sigma has a long left tail that proposals
 * seldom reach. So sigma is a softplus of the sinh of its coordinate: about linear below the
 * mode's scale, with a short tail, and exponential above. */
static const double wall_steepness = 8;

typedef struct {
  double log_value, d_log_value; /* the log, and its derivative by the coordinate */
  double d_log_jacobian;         /* the derivative of the log of that */
} unfolded;

static unfolded unfold(const mode_view *view, size_t j, double coordinate) {
  if (j + 1 < view->shared->width) return (unfolded){coordinate, 1, 0};
  const clb_constrained inner = clb_sinh_constrain(coordinate, 0, wall_steepness);
  const clb_constrained outer = clb_softplus_constrain(inner.value, 0);
  const double derivative = inner.derivative * outer.derivative / outer.value;
  return (unfolded){log(view->sigma_scale * outer.value / wall_steepness), derivative,
                    inner.d_log_jacobian + inner.derivative * outer.d_log_jacobian - derivative};
}

static void constrain(const mode_view *view, const double *theta, double *hyperparameters) {
  const posterior *self = view->shared;
  for (size_t j = 0; j < self->width; j++) {
    hyperparameters[j] = is_free(self, j) ? exp(unfold(view, j, *theta++).log_value)
                                          : self->model->priors[j].location;
  }
}

/* A stream that depends only on the draw, so that a resumed run or a lone chain gets the same. */
static clb_stream stream_at(uint64_t seed, size_t width, const double *hyperparameters) {
  uint64_t key = 0;
  for (size_t j = 0; j < width; j++) {
    uint64_t bits = 0;
    memcpy(&bits, hyperparameters + j, sizeof bits);
    key = (key ^ key >> 32 ^ bits) * 0x9e3779b97f4a7c15;
  }
  return clb_stream_start(seed, key);
}

static double *recent(const posterior *self, size_t evaluation) {
  return self->recent + evaluation % self->capacity * (self->outputs + 1);
}

/* Adds the priors to a member of the batch that was just evaluated. */
static void finish_member(const mode_view *view, size_t member, const double *theta, double *value,
                          double *gradient) {
  posterior *self = view->shared;
  for (size_t j = 0, i = 0; j < self->width; j++) {
    if (!is_free(self, j)) continue;
    double derivative = self->derivatives[member * self->width + j];
    const unfolded own = unfold(view, j, theta[i]);
    *value += clb_prior_log_scale_density(&self->model->priors[j], own.log_value, &derivative) +
              log(own.d_log_value);
    if (gradient != NULL) gradient[i] = derivative * own.d_log_value + own.d_log_jacobian;
    i++;
  }
  double *record = recent(self, self->evaluated++);
  clb_copy(self->width, self->hyperparameters + member * self->width, record);
  clb_stream stream = stream_at(self->seed, self->width, record);
  clb_gp_draw_coefficients(&self->density, (int64_t)member, &stream, record + self->width);
}

static clb_status log_density(void *context, size_t count, const double *theta, double *value,
                              double *gradient, clb_error *err) {
  const mode_view *view = context;
  posterior *self = view->shared;
  const size_t batch =
      (size_t)(gradient == NULL ? self->density.batch : self->density.gradient_batch);
  for (size_t first = 0; first < count; first += batch) {
    const size_t members = count - first < batch ? count - first : batch;
    for (size_t k = 0; k < members; k++) {
      constrain(view, theta + (first + k) * self->dimension,
                self->hyperparameters + k * self->width);
    }
    CLB_TRY(
        clb_gp_values(&self->density, (int64_t)members, self->hyperparameters, value + first, err));
    if (gradient != NULL) {
      CLB_TRY(clb_gp_gradients(&self->density, (int64_t)members, self->hyperparameters,
                               self->derivatives, err));
    }
    for (size_t k = 0; k < members; k++) {
      const size_t at = (first + k) * self->dimension;
      finish_member(view, k, theta + at, value + first + k,
                    gradient == NULL ? NULL : gradient + at);
    }
  }
  return CLB_OK;
}

/* Coefficients that are no longer remembered are NaN, for clb_gp_complete(). */
static void write_array(void *context, size_t chain, const double *theta, double *values) {
  (void)chain;
  const mode_view *view = context;
  const posterior *self = view->shared;
  constrain(view, theta, values);
  for (size_t age = 1; age <= self->capacity && age <= self->evaluated; age++) {
    const double *record = recent(self, self->evaluated - age);
    if (!clb_gp_same(&self->model->data, record, values)) continue;
    clb_copy(self->outputs, record, values);
    return;
  }
  for (size_t j = self->width; j < self->outputs; j++) values[j] = NAN;
}

/* With every hyperparameter constant, the draws are independent and need no sampler. */
static void hold_constant(const posterior *self, size_t count, double value, clb_result *result) {
  for (size_t i = 0; i < count; i++) {
    for (size_t j = 0; j < self->outputs; j++) {
      result->draws[i + j * count] = j < self->width ? self->model->priors[j].location : NAN;
    }
    for (int k = 0; k < CLB_STATISTIC_COUNT; k++) {
      result->statistics[k][i] = k == CLB_LOG_DENSITY ? value : k == CLB_ACCEPT;
    }
  }
  result->algorithm = CLB_INDEPENDENCE;
}

/* Few rows give a posterior that is far from normal, but also cheap values: a draw may cost as much
 * as one value at 200 rows. On a device the launches keep a value from getting very cheap. The
 * clock has no say, so that a seed fixes the draws. */
static size_t affordable_moves(int64_t rows, clb_placement placement) {
  const double moves = pow(200.0 / (double)rows, 2);
  return (size_t)(placement.device == NULL ? moves : fmin(moves, 2));
}

static clb_status sample_modes(posterior *self, const clb_control *control, clb_result *result,
                               clb_error *err) {
  const double started = clb_now();
  clb_gp_peaks peaks;
  CLB_TRY(clb_gp_search(self->model, &self->density, &peaks, err));
  result->seconds[CLB_SETUP] += clb_now() - started;
  result->passes[CLB_SETUP] += ceil((double)peaks.evaluations / (double)control->chains);
  clb_target targets[CLB_MOST_MODES];
  mode_view views[CLB_MOST_MODES];
  for (size_t m = 0; m < peaks.count; m++) {
    double *mode = peaks.logs + m * self->width;
    views[m] = (mode_view){self, 2 * exp(mode[self->width - 1])};
    mode[self->width - 1] = asinh(0.5);
    for (size_t j = 0, filled = 0; j < self->width; j++) {
      if (is_free(self, j)) mode[filled++] = mode[j];
    }
    targets[m] = (clb_target){.self = &views[m],
                              .dimension = self->dimension,
                              .log_density = log_density,
                              .write_array = write_array,
                              .outputs = self->outputs,
                              .mode = mode,
                              .dense_size = self->dimension,
                              .affordable_moves = self->moves,
                              .next_mode = m + 1 < peaks.count ? &targets[m + 1] : NULL,
                              .costly_gradient = true};
  }
  return clb_sample(targets, control, result, err);
}

static clb_status sample(posterior *self, const clb_control *control, clb_result *result,
                         clb_error *err) {
  clb_arena *arena = &self->density.gp.arena;
  self->hyperparameters = CLB_TAKE(arena, double, ((size_t)self->density.batch * self->width));
  self->derivatives = CLB_TAKE(arena, double, ((size_t)self->density.batch * self->width));
  self->recent = CLB_TAKE(arena, double, (self->capacity * (self->outputs + 1)));
  if (arena->failed) return clb_no_memory(err, "a Gaussian process");
  if (self->dimension > 0) return sample_modes(self, control, result, err);
  double none = 0, value = 0;
  CLB_TRY(log_density(&(mode_view){self, 0}, 1, &none, &value, NULL, err));
  if (!isfinite(value)) return clb_gp_indefinite(err);
  hold_constant(self, clb_kept_chains(control) * control->draws, value, result);
  return CLB_OK;
}

clb_status clb_gp_fit(const clb_gp_model *model, clb_placement placement,
                      const clb_control *control, clb_result *result, clb_error *err) {
  const size_t width = (size_t)clb_gp_hyperparameters(&model->data);
  posterior self = {.model = model,
                    .seed = control->seed,
                    .width = width,
                    .moves = affordable_moves(model->data.size, placement),
                    .outputs = width + (size_t)model->data.sides - 1,
                    .capacity = REMEMBERED_PER_CHAIN * control->chains};
  for (size_t j = 0; j < width; j++) self.dimension += is_free(&self, j);
  const double started = clb_now();
  clb_status status = clb_gp_density_open(&self.density, placement, &model->data, model->mean_prior,
                                          (int64_t)control->chains, err);
  result->seconds[CLB_UPLOAD] += clb_now() - started;
  if (status == CLB_OK) status = sample(&self, control, result, err);
  clb_gp_close(&self.density.gp);
  return status;
}

static clb_status draw_all_coefficients(clb_gp_density *density, const clb_gp_draws *draws,
                                        clb_error *err) {
  const clb_gp_data *data = &density->gp.data;
  const size_t width = (size_t)clb_gp_hyperparameters(data);
  double value = 0;
  for (size_t i = 0; i < draws->count; i++) {
    const double *own = draws->hyperparameters + i * width;
    if (i == 0 || !clb_gp_same(data, own, own - width))
      CLB_TRY(clb_gp_values(density, 1, own, &value, err));
    if (!isfinite(value)) return clb_gp_indefinite(err);
    clb_stream stream =
        draws->constant ? clb_stream_start(draws->seed, i) : stream_at(draws->seed, width, own);
    clb_gp_draw_coefficients(density, 0, &stream, draws->coefficients + i * (size_t)data->sides);
  }
  return CLB_OK;
}

clb_status clb_gp_complete(const clb_gp_model *model, clb_placement placement,
                           const clb_gp_draws *draws, clb_error *err) {
  clb_gp_density density;
  clb_status status =
      clb_gp_density_open(&density, placement, &model->data, model->mean_prior, 1, err);
  if (status == CLB_OK) status = draw_all_coefficients(&density, draws, err);
  clb_gp_close(&density.gp);
  return status;
}
