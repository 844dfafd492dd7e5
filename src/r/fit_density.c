/* The sampler on a log density that R computes. */
#include "linalg/small.h"
#include "r/fit_result.h"

typedef struct {
  SEXP function; /* of the unconstrained parameters; gives the value and then the gradient */
  size_t dimension;
  size_t count; /* the batch in hand */
  const double *theta;
  double *lp, *gradient;
} user_density;

static SEXP call_function(void *context) {
  const user_density *job = context;
  const size_t n = job->dimension;
  for (size_t k = 0; k < job->count; k++) {
    SEXP theta = PROTECT(Rf_allocVector(REALSXP, (R_xlen_t)n));
    clb_copy(n, job->theta + k * n, REAL(theta));
    SEXP call = PROTECT(Rf_lang2(job->function, theta));
    SEXP found = PROTECT(Rf_eval(call, R_BaseEnv));
    if (TYPEOF(found) != REALSXP || (size_t)XLENGTH(found) != n + 1) {
      raise_bad_input("Expected a log density and %.0f derivatives.", (double)n);
    }
    job->lp[k] = REAL_RO(found)[0];
    clb_copy(n, REAL_RO(found) + 1, job->gradient + k * n);
    UNPROTECT(3);
  }
  return R_NilValue;
}

static clb_status log_density(void *self, size_t count, const double *theta, double *lp,
                              double *gradient, clb_error *err) {
  user_density *job = self;
  job->count = count;
  job->theta = theta;
  job->lp = lp;
  job->gradient = gradient;
  return call_guarded(call_function, job, err);
}

static clb_status write_array(void *self, const clb_draw_batch *draws, double *values,
                              clb_error *err) {
  (void)err;
  clb_copy(draws->count * ((const user_density *)self)->dimension, draws->theta, values);
  return CLB_OK;
}

/* The draws are of the unconstrained parameters. `start` is a vector, or has a column for each
 * chain. */
SEXP ffi_fit_density(SEXP function, SEXP start, SEXP control, SEXP placement) {
  if (!Rf_isFunction(function) || TYPEOF(start) != REALSXP || XLENGTH(start) == 0) {
    raise_bad_input("Expected a function and its starting point.");
  }
  user_density density = {.function = function, .dimension = (size_t)Rf_nrows(start)};
  const clb_control settings = control_from_r(control, placement_from_r(placement).threads);
  const bool by_chain = Rf_isMatrix(start) && (size_t)Rf_ncols(start) == settings.chains;
  const clb_target target = {.self = &density,
                             .dimension = density.dimension,
                             .log_density = log_density,
                             .write_array = write_array,
                             .variables = {.unthinned = density.dimension},
                             .inits = {REAL_RO(start), by_chain}};
  clb_result result;
  SEXP out = PROTECT(fit_result_create(&settings, target.variables, &result));
  clb_error err;
  raise_on_failure(clb_sample(&target, &settings, &result, &err), &err);
  fit_result_finish(out, &result);
  UNPROTECT(1);
  return out;
}
