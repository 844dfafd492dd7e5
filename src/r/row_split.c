/* What R needs to know in order to split a regression's rows over devices. */
#include <math.h>
#include <string.h>

#include "base/monitor.h"
#include "glm/opencl/columns.h"
#include "glm/pass.h"
#include "r/bridge.h"
#include "r/glm_data.h"

enum { FEWEST_CALLS = 5, MOST_CALLS = 30 };

typedef struct {
  size_t first, rows, batch;
} split_range;

static split_range range_from_r(SEXP request, const clb_glm_data *data) {
  const split_range out = {field_size(request, "first"), field_size(request, "rows"),
                           field_size(request, "batch")};
  if (out.first + out.rows > data->rows || out.batch == 0) raise_bad_input("No such rows.");
  return out;
}

/* `request` is list(first, rows, batch), with `first` counted from 0. */
SEXP ffi_row_capacity(SEXP data_list, SEXP request, SEXP placement) {
  const clb_glm_data data = glm_design_from_r(data_list);
  const split_range asked = range_from_r(request, &data);
  const clb_placement where = placement_from_r(placement);
  if (where.device == NULL) return Rf_ScalarReal((double)asked.rows);
  return Rf_ScalarReal(
      (double)clb_row_capacity(&data, asked.first, asked.rows, asked.batch, where));
}

typedef struct {
  double allowance, seconds[MOST_CALLS], *value;
  size_t calls;
} gradient_timing;

static clb_status time_gradient(clb_pass *pass, const clb_glm_data *data, size_t batch,
                                clb_arena *arena, gradient_timing *out, clb_error *err) {
  const size_t size = clb_parameter_count(data);
  double *parameters = CLB_TAKE(arena, double, (batch * size));
  double *gradient = CLB_TAKE(arena, double, (batch * size));
  if (arena->failed) return clb_no_memory(err, "the parameters");
  for (double *own = parameters; own < parameters + batch * size; own += size) {
    own[0] = 0.5; /* inside the support of every family, as are these auxiliaries */
    for (size_t k = 0; k < data->auxiliaries; k++)
      own[size - data->auxiliaries + k] = (double)k + 1;
  }
  for (double least = HUGE_VAL; out->calls < MOST_CALLS; out->calls++) {
    if (out->calls >= FEWEST_CALLS && (double)out->calls * least >= out->allowance) break;
    const double start = clb_now();
    CLB_TRY(pass->methods->gradient(pass, batch, parameters, out->value, gradient, err));
    out->seconds[out->calls] = clb_now() - start;
    least = fmin(least, out->seconds[out->calls]);
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

/* Repeats a gradient over a range of rows for about the request's `seconds`. The result has the
 * `seconds` of each call, and the last one's `value`. */
SEXP ffi_time_rows(SEXP data_list, SEXP request, SEXP placement) {
  const clb_glm_data data = glm_data_from_r(data_list);
  const split_range asked = range_from_r(request, &data);
  const clb_placement where = placement_from_r(placement);
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"value", "seconds", ""}));
  gradient_timing timing = {.allowance = field_real(request, "seconds")};
  timing.value = add_vector(result, 0, asked.batch);
  clb_arena arena = {0};
  clb_glm_data sample;
  clb_pass *pass = NULL;
  clb_error err;
  clb_status status = clb_row_range(&data, asked.first, asked.rows, &arena, &sample, &err);
  if (status == CLB_OK) status = clb_whole_pass_open(&sample, asked.batch, where, &pass, &err);
  if (status == CLB_OK) {
    status = time_gradient(pass, &sample, asked.batch, &arena, &timing, &err);
    pass->methods->close(pass);
  }
  clb_arena_release(&arena);
  raise_on_failure(status, &err);
  memcpy(add_vector(result, 1, timing.calls), timing.seconds, timing.calls * sizeof(double));
  UNPROTECT(1);
  return result;
}
