/* Times repeated calls on one open pass, as a sampler makes them. For inst/bench and the tests. */
#include "base/monitor.h"
#include "glm/pass.h"
#include "r/bridge.h"
#include "r/glm_data.h"

enum { OPEN_SECONDS, GRADIENT_SECONDS, CURVATURE_SECONDS, VALUE, GRADIENT, GRAM };

typedef struct {
  const clb_glm_data *data;
  const double *parameters;
  size_t count, gradients, curvatures;
  const int *counts; /* the vectors in each gradient call, or NULL for all */
  double *outputs[GRAM + 1];
} timing;

static clb_status time_calls(clb_pass *pass, const timing *job, clb_error *err) {
  double *const *out = job->outputs;
  for (size_t i = 0; i < job->gradients; i++) {
    const size_t count = job->counts == NULL ? job->count : (size_t)job->counts[i];
    const double start = clb_now();
    CLB_TRY(pass->methods->gradient(pass, count, job->parameters, out[VALUE], out[GRADIENT], err));
    out[GRADIENT_SECONDS][i] = clb_now() - start;
    CLB_TRY(clb_poll(err));
  }
  for (size_t i = 0; i < job->curvatures; i++) {
    const double *parameters = job->parameters + i % job->count * clb_parameter_count(job->data);
    const double start = clb_now();
    CLB_TRY(pass->methods->information(pass, parameters,
                                       &(clb_information){.count = 1, .grams = out[GRAM]}, err));
    out[CURVATURE_SECONDS][i] = clb_now() - start;
    CLB_TRY(clb_poll(err));
  }
  return CLB_OK;
}

static const int *read_counts(SEXP repeats, const timing *job) {
  if (Rf_isNull(list_field(repeats, "counts"))) return NULL;
  const int *counts = field_integers(repeats, "counts", job->gradients);
  for (size_t i = 0; i < job->gradients; i++) {
    if (counts[i] < 1 || (size_t)counts[i] > job->count) {
      raise_bad_input("Each of `counts` must be from 1 to the number of parameter vectors.");
    }
  }
  return counts;
}

/* `parameters` has a vector in each column, and `repeats` is list(batch, gradients, curvatures).
 * It may add `counts`: how many of the vectors each gradient call takes.
 * The curvature goes round the vectors. The results are those of the last calls. */
SEXP ffi_time_pass(SEXP data_list, SEXP parameters, SEXP repeats, SEXP placement) {
  const clb_glm_data data = glm_data_from_r(data_list);
  const size_t size = clb_parameter_count(&data), order = data.dense_columns + 1;
  const size_t batch = field_size(repeats, "batch");
  if (TYPEOF(parameters) != REALSXP || (size_t)Rf_nrows(parameters) != size ||
      XLENGTH(parameters) == 0 || (size_t)XLENGTH(parameters) > size * batch) {
    raise_bad_input("Give at most `batch` parameter vectors of %.0f numbers.", (double)size);
  }
  timing job = {.data = &data,
                .parameters = REAL_RO(parameters),
                .count = (size_t)XLENGTH(parameters) / size,
                .gradients = field_size(repeats, "gradients"),
                .curvatures = field_size(repeats, "curvatures")};
  job.counts = read_counts(repeats, &job);
  const char *names[] = {
      "open_seconds", "gradient_seconds", "curvature_seconds", "value", "gradient", "gram", ""};
  const size_t vectors = job.gradients > 0 ? job.count : 0;
  const size_t lengths[] = {1,       job.gradients,  job.curvatures,
                            vectors, vectors * size, job.curvatures > 0 ? order * order : 0};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  for (R_xlen_t i = 0; i <= GRAM; i++) {
    job.outputs[i] = REAL(SET_VECTOR_ELT(result, i, Rf_allocVector(REALSXP, (R_xlen_t)lengths[i])));
  }
  const clb_placement where =
      job.curvatures > 0 ? placement_from_r(placement) : glm_placement_from_r(placement, &data);
  clb_pass *pass = NULL;
  clb_error err;
  const double start = clb_now();
  raise_on_failure(clb_pass_open(&data, batch, where, &pass, &err), &err);
  job.outputs[OPEN_SECONDS][0] = clb_now() - start;
  const clb_status status = time_calls(pass, &job, &err);
  pass->methods->close(pass);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return result;
}
