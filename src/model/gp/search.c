/* A wiggle can be signal or noise, so the modes differ in the length scales and in the ratio of
 * sigma to the magnitude. The search tabulates planes with those two axes. Scaling the magnitude
 * and sigma together only scales K, so each cell gets its best scale from one factorisation. */
#include <math.h>

#include "base/monitor.h"
#include "linalg/small.h"
#include "model/gp/posterior.h"

/* Up to this many rows a value costs so little that the planes have twice the resolution. */
enum { FINE_ROWS = 200 };
enum { MOST_LENGTHS = 40, MOST_RATIOS = 16, MOST_STEPS_BEYOND = 12, KEPT = 4 * CLB_MOST_MODES };

/* A peak is dropped if it cannot come within this many log units of the highest. */
static const double hopeless_gap = 12;

typedef struct {
  double value;
  double bound; /* the most that it is likely to reach between the cells */
  double *logs;
} peak;

typedef struct {
  const clb_gp_model *model;
  clb_gp_density *density;
  size_t width, sigma;
  double length_step, ratio_step;
  double *shortest, *longest, *typical; /* logs, by hyperparameter */
  double *cells, *values;               /* of a plane, with the ratio fastest */
  double *batch, *work, *base;
  peak peaks[KEPT + 1]; /* the highest first; the last place is spare */
  size_t peak_count, evaluations;
} peak_search;

/* The log posterior of a measured member, with its magnitude and sigma times exp(shift). */
static double value_at(const peak_search *self, size_t member, const double *logs, double shift) {
  double value = clb_gp_scaled_value(self->density, (int64_t)member, shift, self->work), unused = 0;
  for (size_t j = 0; j < self->width; j++) {
    const double own = logs[j] + (j == 0 || j == self->sigma ? shift : 0);
    if (clb_gp_is_free(self->model, j))
      value += clb_prior_log_scale_density(&self->model->priors[j], own, &unused);
  }
  return isfinite(value) ? value : -INFINITY;
}

static double best_shift(const peak_search *self, size_t member, const double *logs) {
  if (!clb_gp_is_free(self->model, 0) || !clb_gp_is_free(self->model, self->sigma)) return 0;
  double best = 0, highest = -INFINITY, step = 2;
  for (int k = -8; k <= 8; k++) {
    const double value = value_at(self, member, logs, k * step);
    if (value > highest) best = k * step;
    highest = fmax(highest, value);
  }
  while ((step /= 2) > 0.005) {
    const double middle = best;
    for (int side = -1; side <= 1; side += 2) {
      const double value = value_at(self, member, logs, middle + side * step);
      if (value > highest) best = middle + side * step;
      highest = fmax(highest, value);
    }
  }
  return best;
}

/* Moves each of `count` sets to its best scale. */
static clb_status evaluate(peak_search *self, size_t count, double *logs, double *values,
                           clb_error *err) {
  const size_t width = self->width, batch = (size_t)self->density->batch;
  self->evaluations += count;
  for (size_t first = 0; first < count; first += batch) {
    const size_t members = count - first < batch ? count - first : batch;
    for (size_t i = 0; i < members * width; i++) self->batch[i] = exp(logs[first * width + i]);
    CLB_TRY(clb_gp_measure(self->density, (int64_t)members, self->batch, err));
    for (size_t k = 0; k < members; k++) {
      double *own = logs + (first + k) * width;
      const double shift = best_shift(self, k, own);
      values[first + k] = value_at(self, k, own, shift);
      own[0] += shift;
      own[self->sigma] += shift;
    }
    CLB_TRY(clb_progress("Finding the mode", first, count, err));
  }
  return CLB_OK;
}

static void add_to_ratio(const peak_search *self, double change, double *logs) {
  if (clb_gp_is_free(self->model, self->sigma)) {
    logs[self->sigma] += change;
  } else if (clb_gp_is_free(self->model, 0)) {
    logs[0] -= change;
  }
}

static bool are_neighbours(const peak_search *self, const double *a, const double *b) {
  bool near = fabs(a[self->sigma] - a[0] - b[self->sigma] + b[0]) < 1.01 * self->ratio_step;
  for (size_t j = 1; j < self->sigma; j++) near &= fabs(a[j] - b[j]) < 1.01 * self->length_step;
  return near;
}

/* Files the peak in the spare place, unless a higher one is next to it. */
static void keep_peak(peak_search *self) {
  peak *peaks = self->peaks;
  const peak found = peaks[KEPT];
  size_t place = 0;
  while (place < self->peak_count && !are_neighbours(self, peaks[place].logs, found.logs)) place++;
  if (place == KEPT) place--;
  if (place < self->peak_count && peaks[place].value >= found.value) return;
  self->peak_count += place == self->peak_count;
  peaks[KEPT] = peaks[place];
  for (; place > 0 && peaks[place - 1].value < found.value; place--)
    peaks[place] = peaks[place - 1];
  peaks[place] = found;
}

/* The length scales from `first` to `last` move together, and the others stay as in `base`. */
typedef struct {
  size_t first, last;
  size_t lengths, ratios;
} plane;

/* Follows the spare peak past the plane's edge for as long as it rises. */
static clb_status go_beyond(peak_search *self, const plane *view, double by_length, double by_ratio,
                            clb_error *err) {
  peak *found = &self->peaks[KEPT];
  double *next = self->cells + (size_t)MOST_LENGTHS * MOST_RATIOS * self->width, value = 0;
  for (size_t step = 0; step < MOST_STEPS_BEYOND; step++) {
    clb_copy(self->width, found->logs, next);
    for (size_t j = view->first; j <= view->last; j++)
      next[j] += clb_gp_is_free(self->model, j) * by_length;
    add_to_ratio(self, by_ratio, next);
    CLB_TRY(evaluate(self, 1, next, &value, err));
    const double gain = value - found->value;
    if (!(gain > 0)) break;
    clb_copy(self->width, next, found->logs);
    found->value = value;
    found->bound += gain;
  }
  return CLB_OK;
}

/* Keeps the cell if none of the eight around it is higher. */
static clb_status examine(peak_search *self, const plane *view, size_t column, size_t row,
                          clb_error *err) {
  const size_t at = column * view->ratios + row;
  const double value = self->values[at];
  if (!isfinite(value)) return CLB_OK;
  double falls = 0;
  for (size_t i = column - (column > 0); i <= column + 1 && i < view->lengths; i++) {
    for (size_t j = row - (row > 0); j <= row + 1 && j < view->ratios; j++) {
      const double fall = value - self->values[i * view->ratios + j];
      if (fall < 0) return CLB_OK;
      if ((i == column || j == row) && isfinite(fall)) falls += fall;
    }
  }
  /* A parabola would gain at most an eighth of the falls. */
  self->peaks[KEPT].value = value;
  self->peaks[KEPT].bound = value + falls / 4;
  clb_copy(self->width, self->cells + at * self->width, self->peaks[KEPT].logs);
  if (view->ratios > 1 && (row == 0 || row + 1 == view->ratios)) {
    CLB_TRY(go_beyond(self, view, 0, (row == 0 ? 1 : -1) * self->ratio_step, err));
  }
  if (view->lengths > 1 && (column == 0 || column + 1 == view->lengths)) {
    CLB_TRY(go_beyond(self, view, (column == 0 ? -1 : 1) * self->length_step, 0, err));
  }
  keep_peak(self);
  return CLB_OK;
}

/* The columns pass through the prior's typical length scale, since that prior may be tight. The
 * rows go from eight times the magnitude down to a thousandth. */
static clb_status scan(peak_search *self, size_t first, size_t last, clb_error *err) {
  const double span = self->longest[first] - self->shortest[first];
  const double step = fmax(self->length_step, span / (MOST_LENGTHS - 2));
  const double below = round((self->typical[first] - self->shortest[first]) / step);
  const bool has_ratio = clb_gp_is_free(self->model, 0) || clb_gp_is_free(self->model, self->sigma);
  const plane view = {first, last,
                      clb_gp_is_free(self->model, first) ? (size_t)round(span / step) + 1 : 1,
                      has_ratio ? (size_t)(log(8000) / self->ratio_step) + 1 : 1};
  for (size_t at = 0; at < view.lengths * view.ratios; at++) {
    const size_t column = at / view.ratios, row = at % view.ratios;
    double *logs = self->cells + at * self->width;
    clb_copy(self->width, self->base, logs);
    for (size_t j = first; j <= last; j++) {
      logs[j] = self->typical[j] + clb_gp_is_free(self->model, j) * ((double)column - below) * step;
    }
    add_to_ratio(self, log(8) - (double)row * self->ratio_step, logs);
  }
  CLB_TRY(evaluate(self, view.lengths * view.ratios, self->cells, self->values, err));
  for (size_t at = 0; at < view.lengths * view.ratios; at++) {
    CLB_TRY(examine(self, &view, at / view.ratios, at % view.ratios, err));
  }
  return CLB_OK;
}

static void set_ranges(const peak_search *self) {
  const clb_gp_model *model = self->model;
  for (size_t j = 0; j < self->width; j++) {
    double least = INFINITY, most = 0, latest = 0;
    for (size_t i = 0; i < model->start_count; i++) {
      latest = clb_gp_is_free(self->model, j) ? model->starts[i * self->width + j]
                                              : model->priors[j].location;
      least = fmin(least, latest);
      most = fmax(most, latest);
    }
    self->shortest[j] = log(least / 3);
    self->longest[j] = log(most * 2);
    self->base[j] = self->typical[j] = log(latest);
  }
  if (clb_gp_is_free(self->model, 0)) self->base[0] = log(model->starts[0]);
  if (clb_gp_is_free(self->model, self->sigma)) self->base[self->sigma] = log(model->starts[0]);
}

/* With a length scale for each input: all together, each alone with the others long, and each with
 * the others at the best so far. */
static clb_status scan_planes(peak_search *self, size_t sweeps, clb_error *err) {
  const size_t lengths = self->sigma - 1;
  CLB_TRY(scan(self, 1, lengths, err));
  if (lengths == 1 || !clb_gp_is_free(self->model, 1)) return CLB_OK;
  clb_copy(lengths, self->longest + 1, self->base + 1);
  for (size_t j = 1; j <= lengths; j++) CLB_TRY(scan(self, j, j, err));
  for (size_t k = 0; k < sweeps * lengths && self->peak_count > 0; k++) {
    clb_copy(lengths, self->peaks->logs + 1, self->base + 1);
    CLB_TRY(scan(self, 1 + k % lengths, 1 + k % lengths, err));
  }
  return CLB_OK;
}

clb_status clb_gp_search(clb_gp_posterior *posterior, double *logs, size_t *count, double *passes,
                         clb_error *err) {
  const clb_gp_model *model = &posterior->model;
  const size_t width = posterior->width, sides = (size_t)model->data.sides,
               cells = (size_t)MOST_LENGTHS * MOST_RATIOS;
  const bool fine = model->data.size <= FINE_ROWS;
  clb_arena *arena = &posterior->density.gp.arena;
  peak_search self = {.model = model,
                      .density = &posterior->density,
                      .width = width,
                      .sigma = width - 1,
                      .length_step = log(2) / (fine ? 2 : 1),
                      .ratio_step = log(4) / (fine ? 2 : 1),
                      .shortest = CLB_TAKE(arena, double, width),
                      .longest = CLB_TAKE(arena, double, width),
                      .typical = CLB_TAKE(arena, double, width),
                      .cells = CLB_TAKE(arena, double, ((cells + 1) * width)),
                      .values = CLB_TAKE(arena, double, cells),
                      .batch = posterior->hyperparameters,
                      .work = CLB_TAKE(arena, double, (sides * sides)),
                      .base = CLB_TAKE(arena, double, width)};
  for (size_t k = 0; k <= KEPT; k++) self.peaks[k].logs = CLB_TAKE(arena, double, width);
  *count = 0;
  if (arena->failed) return clb_no_memory(err, "a Gaussian process");
  set_ranges(&self);
  CLB_TRY(scan_planes(&self, fine ? 2 : 1, err));
  *passes = ceil((double)self.evaluations / (double)posterior->chains);
  for (size_t k = 0; k < self.peak_count && *count < CLB_MOST_MODES; k++) {
    if (self.peaks[k].bound < self.peaks->value - hopeless_gap) continue;
    clb_copy(width, self.peaks[k].logs, logs + width * (*count)++);
  }
  return *count > 0 ? CLB_OK : clb_gp_indefinite(err);
}
