#include "linalg/matrix_trial.h"

#include "linalg/storage.h"

double *clb_fixture_values(const clb_fixture *own, size_t count) {
  double *values = clb_trial_values(own->trial, count, 0.5, 1.5);
  for (size_t k = 0; values != NULL && k < count; k++) values[k] = (float)values[k];
  return values;
}

clb_status clb_fixture_input(clb_fixture *own, size_t k, size_t rows, size_t columns,
                             clb_error *err) {
  const double *values = clb_fixture_values(own, rows * columns);
  if (values == NULL) return clb_no_memory(err, "a trial of the kernels");
  CLB_TRY(clb_matrix_create(own->where, rows, columns, &own->inputs[k], err));
  return clb_matrix_write(own->inputs[k], values, err);
}

static clb_status perform(clb_trial *trial, const clb_exercise *task, clb_placement where,
                          double **out, clb_error *err) {
  trial->stream = clb_stream_start(1, 0);
  clb_fixture own = {.trial = trial, .where = where};
  *out = own.out = CLB_TAKE(&trial->arena, double, CLB_TRIAL_VALUES);
  if (own.out == NULL) return clb_no_memory(err, "a trial of the kernels");
  clb_status status = task->run(&own, task->context, err);
  if (status == CLB_OK && own.result != NULL) status = clb_matrix_read(own.result, own.out, err);
  for (size_t k = 0; k < CLB_TRIAL_INPUTS; k++) clb_matrix_free(own.inputs[k]);
  clb_matrix_free(own.result);
  for (size_t k = 0; trial->placement.single && k < CLB_TRIAL_VALUES; k++) {
    own.out[k] = (float)own.out[k];
  }
  return status;
}

static clb_status compare(clb_trial *trial, const clb_exercise *task, clb_placement where,
                          clb_error *err) {
  double *wanted = NULL, *found = NULL;
  CLB_TRY(perform(trial, task, (clb_placement){.threads = 1}, &wanted, err));
  CLB_TRY(perform(trial, task, where, &found, err));
  trial->agrees = true;
  clb_trial_compare(trial, found, wanted, CLB_TRIAL_VALUES, 10);
  return CLB_OK;
}

/* A sensitive exercise convicts a build only if the safer one does better. */
static clb_status run_trial(clb_trial *trial, const void *context, clb_error *err) {
  const clb_exercise *task = context;
  clb_placement where = trial->placement;
  CLB_TRY(compare(trial, task, where, err));
  if (trial->agrees || !task->is_sensitive || where.unoptimised) return CLB_OK;
  where.unoptimised = true;
  CLB_TRY(compare(trial, task, where, err));
  trial->agrees = !trial->agrees;
  return CLB_OK;
}

clb_status clb_try_builds(clb_builder builder, clb_exercise task, clb_placement *where,
                          clb_error *err) {
  if (clb_is_on_trial(where->device)) return CLB_OK;
  for (int unoptimised = where->unoptimised; unoptimised < 2; unoptimised++) {
    where->unoptimised = unoptimised;
    clb_kernel *kernel = NULL;
    CLB_TRY(builder.get(builder.context, *where, &kernel, err));
    bool agrees = false;
    const clb_candidate candidate = {&kernel, 1, &task.shape, 1, run_trial, &task};
    const clb_status status = clb_try(*where, &candidate, &agrees, err);
    clb_kernel_release(kernel);
    if (status != CLB_OK || agrees) return status;
  }
  return clb_refuse_driver(where->device, "an operation on a device matrix", err);
}
