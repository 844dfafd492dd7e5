/* Neighbouring draws with the same hyperparameters, a run, share one factorisation. A batch of runs
 * is padded to the length of its longest. Leaving one out is a marginal prediction with the
 * identity in the place of the new points' covariance with the old. */
#include "model/gp/predict.h"

#include <math.h>

#include "base/monitor.h"
#include "linalg/small.h"

enum { LONGEST_RUN = 256, RUNS = 16 };

/* The latent covariance of close points is singular, so joint draws add this share of the prior
 * variance to its diagonal, or 100 times more at each failure. */
static const double first_jitter = 1e-12, last_jitter = 1e-4;

typedef struct {
  const clb_gp_request *request;
  clb_gp gp;
  int64_t points, batch, longest;
  int64_t count, length, starts[RUNS + 1]; /* the current batch's runs */
  double *hyperparameters, *staged, *spreads;
  clb_view weights, residuals, results, noise, squares, square;
} predictor;

static int64_t run_end(const clb_gp_data *data, const clb_gp_request *request, int64_t first) {
  const int64_t width = clb_gp_hyperparameters(data),
                most = clb_min(request->draws, first + LONGEST_RUN);
  const double *all = request->hyperparameters;
  int64_t end = first + 1;
  while (end < most && clb_gp_same(data, all + first * width, all + end * width)) end++;
  return end;
}

static void choose_runs(predictor *self, int64_t first) {
  const int64_t width = clb_gp_hyperparameters(&self->gp.data);
  self->starts[0] = first;
  self->length = 0;
  for (self->count = 0; self->count < self->batch && first < self->request->draws; self->count++) {
    clb_copy((size_t)width, self->request->hyperparameters + first * width,
             self->hyperparameters + self->count * width);
    const int64_t end = run_end(&self->gp.data, self->request, first);
    self->length = clb_max(self->length, end - first);
    first = self->starts[self->count + 1] = end;
  }
}

/* A buffer with a column for each draw, packed for the current batch. */
static clb_view by_draw(const predictor *self, clb_view v) {
  return clb_view_packed(v.host, v.buffer, v.at.rows, self->length, self->count);
}

static clb_status send_runs(predictor *self, clb_view to, const double *columns, clb_error *err) {
  const int64_t rows = to.at.rows;
  clb_clear((size_t)(rows * self->length * self->count), self->staged);
  for (int64_t k = 0; k < self->count; k++) {
    clb_copy((size_t)(rows * (self->starts[k + 1] - self->starts[k])),
             columns + rows * self->starts[k], self->staged + k * rows * self->length);
  }
  return self->gp.algebra->write(self->gp.algebra, by_draw(self, to), self->staged, err);
}

static clb_status receive_runs(predictor *self, clb_view from, double *columns, clb_error *err) {
  const int64_t rows = from.at.rows;
  CLB_TRY(self->gp.algebra->read(self->gp.algebra, from, self->staged, err));
  for (int64_t k = 0; k < self->count; k++) {
    clb_copy((size_t)(rows * (self->starts[k + 1] - self->starts[k])),
             self->staged + k * rows * self->length, columns + rows * self->starts[k]);
  }
  return CLB_OK;
}

static double prior_variance(const predictor *self, int64_t member) {
  const double magnitude = self->hyperparameters[member * clb_gp_hyperparameters(&self->gp.data)];
  return magnitude * magnitude;
}

/* Gives every draw of a run its member's column, or what that leaves of the prior variance. */
static clb_status receive_spreads(predictor *self, clb_view from, clb_error *err) {
  CLB_TRY(self->gp.algebra->read(self->gp.algebra, from, self->spreads, err));
  for (int64_t k = 0; k < self->count; k++) {
    double *own = self->spreads + k * self->points;
    for (int64_t i = 0; i < self->points && !self->gp.inverts; i++)
      own[i] = fmax(0, prior_variance(self, k) - own[i]);
    for (int64_t draw = self->starts[k]; draw < self->starts[k + 1]; draw++) {
      clb_copy((size_t)self->points, own, self->request->second + draw * self->points);
    }
  }
  return CLB_OK;
}

/* Raises the jitter of the members that failed; false if none did. */
static bool raise_jitters(const predictor *self, double *jitters) {
  bool failed = false;
  for (int64_t k = 0; k < self->count; k++) {
    bool positive = true;
    for (int64_t i = 0; i < self->points; i++)
      positive = positive && self->spreads[k * self->points + i] > 0;
    if (!positive) jitters[k] *= 100;
    failed = failed || !positive;
  }
  return failed;
}

/* Leaves in `square` the factor of the latent covariance at the new points, given the data. */
static clb_status factor_conditional(predictor *self, clb_view square, clb_error *err) {
  clb_gp *gp = &self->gp;
  clb_algebra *algebra = gp->algebra;
  const clb_view crossed = clb_gp_crossed(gp, self->count);
  const clb_gp_covariance_spec among = {gp->data.kind, gp->new_points, gp->new_points,
                                        clb_members(gp->latent, 0, self->count)};
  double jitters[RUNS];
  for (int64_t k = 0; k < RUNS; k++) jitters[k] = first_jitter;
  do {
    for (int64_t k = 0; k < self->count; k++) {
      if (jitters[k] > 2 * last_jitter) return clb_gp_indefinite(err);
      gp->scales[k * among.scales.at.rows + 1] = jitters[k] * prior_variance(self, k);
    }
    CLB_TRY(algebra->write(algebra, among.scales, gp->scales, err));
    CLB_TRY(algebra->covariance(algebra, square, &among, err));
    CLB_TRY(
        algebra->multiply(algebra, square, CLB_SUBTRACT, crossed, clb_transposed(crossed), err));
    CLB_TRY(algebra->cholesky(algebra, square, err));
    CLB_TRY(algebra->read(algebra, clb_diagonal(square), self->spreads, err));
  } while (raise_jitters(self, jitters));
  return algebra->rescale(algebra, clb_banded(square, -1, CLB_NO_BAND), 0, 0, err);
}

static clb_status predict_new(predictor *self, clb_error *err) {
  clb_algebra *algebra = self->gp.algebra;
  const clb_view crossed = clb_gp_crossed(&self->gp, self->count),
                 results = by_draw(self, self->results);
  CLB_TRY(
      algebra->multiply(algebra, results, CLB_SET, crossed, by_draw(self, self->residuals), err));
  if (self->request->task == CLB_GP_JOINT) {
    const clb_view factor = clb_lower(clb_members(self->square, 0, self->count));
    CLB_TRY(factor_conditional(self, factor, err));
    CLB_TRY(send_runs(self, self->noise, self->request->first, err));
    CLB_TRY(algebra->multiply(algebra, results, CLB_ADD, factor, by_draw(self, self->noise), err));
  } else {
    const clb_view squares = clb_members(self->squares, 0, self->count);
    CLB_TRY(algebra->square_rows(algebra, squares, crossed, err));
    CLB_TRY(receive_spreads(self, squares, err));
  }
  return receive_runs(self, results, self->request->first, err);
}

static clb_status predict_batch(predictor *self, clb_error *err) {
  clb_gp *gp = &self->gp;
  CLB_TRY(send_runs(self, self->weights, self->request->weights, err));
  CLB_TRY(clb_gp_factor(gp, self->count, self->hyperparameters, err));
  CLB_TRY(gp->algebra->multiply(gp->algebra, by_draw(self, self->residuals), CLB_SET,
                                clb_gp_whitened(gp, self->count), by_draw(self, self->weights),
                                err));
  CLB_TRY(clb_gp_read_diagonals(gp, self->count, err));
  for (int64_t k = 0; k < self->count; k++) {
    if (!isfinite(clb_gp_half_log_determinant(gp, k))) return clb_gp_indefinite(err);
  }
  return predict_new(self, err);
}

static clb_status prepare(predictor *self, clb_error *err) {
  clb_gp *gp = &self->gp;
  clb_algebra *algebra = gp->algebra;

  const int64_t points = self->points, batch = self->batch, columns = batch * self->longest;
  self->hyperparameters =
      CLB_TAKE(&gp->arena, double, (size_t)(batch * clb_gp_hyperparameters(&gp->data)));
  self->staged = CLB_TAKE(&gp->arena, double, (size_t)(clb_max(points, gp->data.sides) * columns));
  self->spreads = CLB_TAKE(&gp->arena, double, (size_t)(points * batch));
  if (gp->arena.failed) return clb_no_memory(err, "a Gaussian process's predictions");
  if (self->request->task == CLB_GP_JOINT) {
    CLB_TRY(clb_gp_take(gp, points, points, batch, &self->square, err));
  }
  CLB_TRY(algebra->take(algebra, gp->data.sides, columns, 1, &self->weights, err));
  CLB_TRY(algebra->take(algebra, gp->data.size, columns, 1, &self->residuals, err));
  CLB_TRY(algebra->take(algebra, points, columns, 1, &self->results, err));
  CLB_TRY(algebra->take(algebra, points, columns, 1, &self->noise, err));
  return algebra->take(algebra, points, 1, batch, &self->squares, err);
}

static clb_status predict_all(predictor *self, clb_error *err) {
  CLB_TRY(prepare(self, err));
  for (int64_t first = 0; first < self->request->draws; first = self->starts[self->count]) {
    choose_runs(self, first);
    CLB_TRY(predict_batch(self, err));
    CLB_TRY(clb_progress("Predicting", (size_t)first, (size_t)self->request->draws, err));
  }
  return CLB_OK;
}

clb_status clb_gp_predict(const clb_gp_data *data, clb_placement placement,
                          const clb_gp_request *request, clb_error *err) {
  const int64_t size = data->size;
  const bool inverts = request->task == CLB_GP_LEAVE_ONE_OUT;
  predictor self = {.request = request, .points = inverts ? size : request->new_size};
  int64_t runs = 0;
  for (int64_t first = 0, end = 0; first < request->draws; first = end, runs++) {
    end = run_end(data, request, first);
    self.longest = clb_max(self.longest, end - first);
  }
  const int64_t square = request->task == CLB_GP_JOINT ? self.points * self.points : 0;
  const int64_t cells = (size + self.points) * size + square;
  self.batch = clb_gp_batch(cells, clb_min(runs, RUNS));
  /* Two at once would be more than three large squares. */
  if (self.batch == 2 && 2 * cells > 3 * size * size) self.batch = 1;
  clb_status status = clb_gp_open(&self.gp, placement, data, inverts ? NULL : request->new_points,
                                  self.points, self.batch, err);
  if (status == CLB_OK) status = predict_all(&self, err);
  clb_gp_close(&self.gp);
  return status;
}
