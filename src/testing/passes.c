/* The calls on a regression's pass that otherwise only a fit makes. */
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

/* Times repeated calls on one open pass. `repeats` is list(batch, gradients, curvatures), and may
 * add `counts`: how many of the vectors each gradient call takes.
 * The curvature goes round the vectors. The results are those of the last calls. */
SEXP ffi_time_pass(SEXP data_list, SEXP parameters, SEXP repeats, SEXP placement) {
  const clb_glm_data data = glm_data_from_r(data_list);
  const size_t size = clb_parameter_count(&data), order = data.dense_columns + 1;
  const size_t batch = field_size(repeats, "batch");
  timing job = {.data = &data,
                .parameters = REAL_RO(parameters),
                .count = count_vectors(parameters, &data),
                .gradients = field_size(repeats, "gradients"),
                .curvatures = field_size(repeats, "curvatures")};
  if (job.count > batch) raise_bad_input("Give at most `batch` parameter vectors.");
  job.counts = read_counts(repeats, &job);
  const char *names[] = {
      "open_seconds", "gradient_seconds", "curvature_seconds", "value", "gradient", "gram", ""};
  const size_t vectors = job.gradients > 0 ? job.count : 0;
  const size_t lengths[] = {1,       job.gradients,  job.curvatures,
                            vectors, vectors * size, job.curvatures > 0 ? order * order : 0};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  for (R_xlen_t i = 0; i <= GRAM; i++) job.outputs[i] = add_vector(result, i, lengths[i]);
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

/* `request` is list(first, count, gram): pairs of predictors, and whether to make Gram matrices. */
SEXP ffi_pass_information(SEXP data_list, SEXP parameters, SEXP request, SEXP placement) {
  const clb_glm_data data = glm_data_from_r(data_list);
  (void)count_vectors(parameters, &data);
  const double *at = REAL_RO(parameters);
  clb_information out = {field_size(request, "first"), .count = field_size(request, "count")};
  if (out.count == 0 || out.first + out.count > clb_pair_index(data.predictors, 0)) {
    raise_bad_input("There is no such pair of predictors.");
  }
  const char *names[] = {"gram", "weights", "dpars", ""};
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
  const size_t order = data.dense_columns + 1;
  if (field_flag(request, "gram")) out.grams = add_matrix(result, 0, order, order * out.count);
  out.row_weights = add_vector(result, 1, data.rows * out.count);
  out.dpars = add_vector(result, 2, clb_dpar_pairs(&data));
  clb_pass *pass = NULL;
  clb_error err;
  raise_on_failure(clb_pass_open(&data, 1, placement_from_r(placement), &pass, &err), &err);
  const clb_status status = pass->methods->information(pass, at, &out, &err);
  pass->methods->close(pass);
  raise_on_failure(status, &err);
  UNPROTECT(1);
  return result;
}
