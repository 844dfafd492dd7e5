/* A regression's sampling in single precision: the change of pass after the set-up, and the check
 * of that pass's rounding against the CPU. */
#include <math.h>

#include "base/sizes.h"
#include "model/regression/likelihood.h"

/* The points of calls 1, 2, 4, 8 and so on are kept, the latest in place of the oldest. */
enum { KEPT_POINTS = 16, POINTS_PER_CALL = 4, EARLY_CALL = 32 };

/* With errors beyond this in the log likelihood, the chains would hardly move. */
static const double hopeless_error = 1;

typedef struct {
  clb_pass base;
  const clb_likelihood *owner;
  clb_pass *rounded;
  size_t calls, seen;
  double *points; /* the expansion point, then those kept */
  double values[KEPT_POINTS];
} checked_pass;

/* The root mean square, or NaN if no point counts. Proposals far outside the posterior do not:
 * they are rejected whatever their error. */
static double typical_error(const checked_pass *pass, size_t count, const double *exact) {
  const double lowest = exact[0] - 100 - 5 * (double)clb_parameter_count(pass->owner->data);
  double squares = 0, counted = 0;
  for (size_t k = 0; k < count; k++) {
    if (!(exact[k + 1] > lowest)) continue;
    const double error = pass->values[k] - exact[k + 1];
    squares += isnan(error) ? HUGE_VAL : error * error;
    counted++;
  }
  return counted > 0 ? sqrt(squares / counted) : (double)NAN;
}

static clb_status measure_error(const checked_pass *pass, double *out, clb_error *err) {
  const clb_glm_data *data = pass->owner->data;
  const size_t count = clb_least(pass->seen, KEPT_POINTS);
  double exact[1 + KEPT_POINTS];
  double *gradient = clb_allocate((1 + count) * clb_parameter_count(data), sizeof(double));
  if (gradient == NULL) return clb_no_memory(err, "the check of rounding");
  clb_pass *cpu = NULL;
  clb_status status = clb_cpu_pass_open(data, 1 + count, pass->owner->placement.threads, &cpu, err);
  if (status == CLB_OK) {
    status = cpu->methods->gradient(cpu, 1 + count, pass->points, exact, gradient, err);
    cpu->methods->close(cpu);
  }
  clb_free(gradient);
  if (status == CLB_OK) *out = typical_error(pass, count, exact);
  return status;
}

static clb_status find_gradient(clb_pass *base, size_t count, const double *parameters,
                                double *value, double *gradient, clb_error *err) {
  checked_pass *pass = (checked_pass *)base;
  CLB_TRY(pass->rounded->methods->gradient(pass->rounded, count, parameters, value, gradient, err));
  const size_t size = clb_parameter_count(pass->owner->data), call = ++pass->calls;
  if ((call & (call - 1)) != 0) return CLB_OK;
  for (size_t k = 0; k < count && k < POINTS_PER_CALL; k++) {
    const size_t place = pass->seen++ % KEPT_POINTS;
    clb_copy(size, parameters + k * size, pass->points + (1 + place) * size);
    pass->values[place] = value[k];
  }
  double error = 0;
  if (call == EARLY_CALL) CLB_TRY(measure_error(pass, &error, err));
  if (!(error > hopeless_error)) return CLB_OK;
  return clb_fail(err, CLB_ROUNDING,
                  "Single precision cannot fit this model: rounding moves its log likelihood by "
                  "about %.2g. Use `opencl(precision = \"double\")` or `device = cpu()`.",
                  error);
}

static void close_pass(clb_pass *base) {
  clb_pass *rounded = ((checked_pass *)base)->rounded;
  if (rounded != NULL) rounded->methods->close(rounded);
}

static const clb_pass_methods checked_methods = {.gradient = find_gradient, .close = close_pass};

clb_status clb_likelihood_use_single(clb_likelihood *self, const double *parameters,
                                     clb_error *err) {
  const size_t size = clb_parameter_count(self->data);
  checked_pass *pass = CLB_TAKE(self->arena, checked_pass, 1);
  double *points = CLB_TAKE(self->arena, double, ((1 + KEPT_POINTS) * size));
  if (self->arena->failed) return clb_no_memory(err, "the check of rounding");
  *pass = (checked_pass){.base = {.methods = &checked_methods}, .owner = self, .points = points};
  clb_copy(size, parameters, points);
  self->pass->methods->close(self->pass);
  self->pass = &pass->base;
  clb_placement placement = self->placement;
  placement.reference = points;
  return clb_pass_open(self->data, self->chains, placement, &pass->rounded, err);
}

clb_status clb_likelihood_rounding_error(const clb_likelihood *self, double *out, clb_error *err) {
  if (self->pass == NULL || self->pass->methods != &checked_methods) return CLB_OK;
  return measure_error((const checked_pass *)self->pass, out, err);
}
