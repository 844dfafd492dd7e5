/* What R needs to know in order to split a regression's rows over devices. */
#include <math.h>

#include "base/monitor.h"
#include "glm/opencl/capacity.h"
#include "glm/pass.h"
#include "glm/row_range.h"
#include "r/bridge.h"
#include "r/glm_data.h"

enum { FEWEST_CALLS = 4, MOST_CALLS = 30 };
static const double timing_seconds = 0.05;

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

/* The shortest of several calls, since the first ones pack the data and others may be disturbed. */
static clb_status time_gradient(clb_pass *pass, const clb_glm_data *data, size_t batch,
                                clb_arena *arena, double *seconds, clb_error *err) {
  const size_t size = clb_parameter_count(data);
  double *parameters = CLB_TAKE(arena, double, (batch * size));
  double *gradient = CLB_TAKE(arena, double, (batch * size));
  double *value = CLB_TAKE(arena, double, batch);
  if (arena->failed) return clb_no_memory(err, "the parameters");
  for (double *own = parameters; own < parameters + batch * size; own += size) {
    own[0] = 0.5; /* inside the support of every family, as are these auxiliaries */
    for (size_t k = 0; k < data->auxiliaries; k++)
      own[size - data->auxiliaries + k] = (double)k + 1;
  }
  *seconds = HUGE_VAL;
  for (size_t call = 0; call < MOST_CALLS; call++) {
    if (call >= FEWEST_CALLS && (double)call * *seconds > timing_seconds) break;
    const double start = clb_now();
    CLB_TRY(pass->methods->gradient(pass, batch, parameters, value, gradient, err));
    *seconds = fmin(*seconds, clb_now() - start);
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

/* The seconds that a gradient takes over a range of rows. */
SEXP ffi_time_rows(SEXP data_list, SEXP request, SEXP placement) {
  const clb_glm_data data = glm_data_from_r(data_list);
  const split_range asked = range_from_r(request, &data);
  const clb_placement where = placement_from_r(placement);
  clb_arena arena = {0};
  clb_glm_data sample;
  clb_pass *pass = NULL;
  clb_error err;
  double seconds = 0;
  clb_status status = clb_row_range(&data, asked.first, asked.rows, &arena, &sample, &err);
  if (status == CLB_OK) status = clb_whole_pass_open(&sample, asked.batch, where, &pass, &err);
  if (status == CLB_OK) {
    status = time_gradient(pass, &sample, asked.batch, &arena, &seconds, &err);
    pass->methods->close(pass);
  }
  clb_arena_release(&arena);
  raise_on_failure(status, &err);
  return Rf_ScalarReal(seconds);
}
