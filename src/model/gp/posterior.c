/* The sampler sees only the hyperparameters that are not constant, as logs but for sigma. A
 * draw gets the mean's coefficients from their exact conditional distribution. Each evaluation
 * remembers that for a while, so that a draw seldom needs another factorisation. */
#include "model/gp/posterior.h"

#include <math.h>
#include <string.h>

#include "base/random.h"
#include "base/sizes.h"
#include "linalg/small.h"

enum { REMEMBERED_PER_CHAIN = 64, MOST_REMEMBERED_VALUES = 1 << 22 };

/* The posterior in the coordinates of one mode. */
typedef struct {
  clb_gp_posterior *shared;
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
  const clb_gp_posterior *self = view->shared;
  for (size_t j = 0; j < self->width; j++) {
    hyperparameters[j] = clb_gp_is_free(&self->model, j) ? exp(unfold(view, j, *theta++).log_value)
                                                         : self->model.priors[j].location;
  }
}

static size_t record_size(const clb_gp_posterior *self) {
  return self->width + (size_t)(self->model.data.sides * self->model.data.sides);
}

static double *recent(const clb_gp_posterior *self, size_t evaluation) {
  return self->recent + evaluation % self->capacity * record_size(self);
}

/* Keeps a member of the batch that was just evaluated. */
static const double *remember(clb_gp_posterior *self, size_t member,
                              const double *hyperparameters) {
  double *record = recent(self, self->remembered++);
  clb_copy(self->width, hyperparameters, record);
  clb_copy(record_size(self) - self->width, clb_gp_cholesky(&self->density, (int64_t)member),
           record + self->width);
  return record;
}

/* Adds the priors to a member of the batch that was just evaluated. */
static void finish_member(const mode_view *view, size_t member, const double *theta, double *value,
                          double *gradient) {
  clb_gp_posterior *self = view->shared;
  if (isfinite(*value)) remember(self, member, self->hyperparameters + member * self->width);
  for (size_t j = 0, i = 0; j < self->width; j++) {
    if (!clb_gp_is_free(&self->model, j)) continue;
    double derivative = self->derivatives[member * self->width + j];
    const unfolded own = unfold(view, j, theta[i]);
    *value += clb_prior_log_scale_density(&self->model.priors[j], own.log_value, &derivative) +
              log(own.d_log_value);
    if (gradient != NULL) gradient[i] = derivative * own.d_log_value + own.d_log_jacobian;
    i++;
  }
}

static clb_status log_density(void *context, size_t count, const double *theta, double *value,
                              double *gradient, clb_error *err) {
  const mode_view *view = context;
  clb_gp_posterior *self = view->shared;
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

static clb_status recall(clb_gp_posterior *self, const double *hyperparameters,
                         const double **record, clb_error *err) {
  for (size_t age = 1; age <= self->capacity && age <= self->remembered; age++) {
    *record = recent(self, self->remembered - age);
    if (clb_gp_same(&self->model.data, *record, hyperparameters)) return CLB_OK;
  }
  double lp = 0;
  CLB_TRY(clb_gp_values(&self->density, 1, hyperparameters, &lp, err));
  if (!isfinite(lp)) return clb_gp_indefinite(err);
  *record = remember(self, 0, hyperparameters);
  return CLB_OK;
}

static uint64_t hash(size_t count, const double *values) {
  uint64_t key = 0;
  for (size_t j = 0; j < count; j++) {
    uint64_t bits = 0;
    memcpy(&bits, values + j, sizeof bits);
    key = (key ^ key >> 32 ^ bits) * 0x9e3779b97f4a7c15;
  }
  return key;
}

clb_status clb_gp_complete(clb_gp_posterior *self, uint64_t seed, uint64_t key, double *values,
                           clb_error *err) {
  const size_t count = (size_t)self->model.data.sides - 1;
  const double *record = NULL;
  CLB_TRY(recall(self, values, &record, err));
  clb_stream stream = clb_stream_start(seed, self->dimension > 0 ? hash(self->width, values) : key);
  clb_stream_normals(&stream, count, self->coefficients);
  self->coefficients[count] = -1; /* which adds the conditional mean */
  clb_upper_solve(count + 1, record + self->width, self->coefficients);
  clb_copy(count, self->coefficients, values + self->width);
  return CLB_OK;
}

static clb_status write_array(void *context, const clb_draw_batch *draws, double *values,
                              clb_error *err) {
  const mode_view *view = context;
  clb_gp_posterior *self = view->shared;
  const size_t variables = clb_gp_variables(&self->model).unthinned;
  for (size_t k = 0; k < draws->count; k++, values += variables) {
    constrain(view, draws->theta + k * self->dimension, values);
    for (size_t j = self->width; j < variables; j++) values[j] = NAN;
    if (draws->ids == NULL) continue;
    const size_t key = draws->ids[k].chain * self->draws + draws->ids[k].number;
    CLB_TRY(clb_gp_complete(self, draws->seed, key, values, err));
  }
  return CLB_OK;
}

/* Few rows give a posterior that is far from normal, but also cheap values: a draw may cost as much
 * as one value at 200 rows. On a device the launches keep a value from getting very cheap. The
 * clock has no say, so that a seed fixes the draws. */
static size_t affordable_moves(int64_t rows, clb_placement placement) {
  const double moves = pow(200.0 / (double)rows, 2);
  return (size_t)(placement.device == NULL ? moves : fmin(moves, 2));
}

clb_status clb_gp_posterior_open(clb_gp_posterior *self, size_t chains, clb_placement placement,
                                 clb_error *err) {
  const clb_gp_data *data = &self->model.data;
  self->width = (size_t)clb_gp_hyperparameters(data);
  for (size_t j = 0; j < self->width; j++) self->dimension += clb_gp_is_free(&self->model, j);
  self->chains = chains;
  self->affordable_moves = affordable_moves(data->size, placement);
  self->capacity =
      clb_least(REMEMBERED_PER_CHAIN * chains, chains + MOST_REMEMBERED_VALUES / record_size(self));
  CLB_TRY(clb_gp_density_open(&self->density, placement, data, self->model.mean_prior,
                              (int64_t)chains, err));
  clb_arena *arena = &self->density.gp.arena;
  self->hyperparameters = CLB_TAKE(arena, double, ((size_t)self->density.batch * self->width));
  self->derivatives = CLB_TAKE(arena, double, ((size_t)self->density.batch * self->width));
  self->recent = CLB_TAKE(arena, double, (self->capacity * record_size(self)));
  self->coefficients = CLB_TAKE(arena, double, (size_t)data->sides);
  return arena->failed ? clb_no_memory(err, "a Gaussian process") : CLB_OK;
}

clb_status clb_gp_prepare(clb_gp_posterior *self, size_t draws, clb_target *targets, double *passes,
                          clb_error *err) {
  clb_arena *arena = &self->density.gp.arena;
  double *logs = CLB_TAKE(arena, double, (CLB_MOST_MODES * self->width));
  mode_view *views = CLB_TAKE(arena, mode_view, CLB_MOST_MODES);
  if (arena->failed) return clb_no_memory(err, "a Gaussian process");
  size_t count = 1;
  if (self->dimension > 0) CLB_TRY(clb_gp_search(self, logs, &count, passes, err));
  self->draws = draws;
  for (size_t m = 0; m < count; m++) {
    double *mode = logs + m * self->width;
    views[m] = (mode_view){self, 2 * exp(mode[self->width - 1])};
    mode[self->width - 1] = asinh(0.5);
    for (size_t j = 0, filled = 0; j < self->width; j++) {
      if (clb_gp_is_free(&self->model, j)) mode[filled++] = mode[j];
    }
    targets[m] =
        (clb_target){.self = &views[m],
                     .dimension = self->dimension,
                     .variables = clb_gp_variables(&self->model),
                     .log_density = log_density,
                     .write_array = write_array,
                     .inits = {.theta = mode},
                     .hints = {.costly_gradient = true, .affordable_moves = self->affordable_moves},
                     .next_mode = m + 1 < count ? &targets[m + 1] : NULL};
  }
  return CLB_OK;
}
