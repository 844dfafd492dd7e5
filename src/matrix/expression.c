#include "base/memory.h"
#include "linalg/storage.h"
#include "matrix/expression_backends.h"

clb_status clb_expression_store(const clb_expression *expression, clb_matrix **out,
                                clb_error *err) {
  clb_matrix *result = NULL;
  CLB_TRY(clb_matrix_create(expression->inputs[0]->placement, expression->rows, expression->columns,
                            &result, err));
  clb_status status = CLB_OK;
  if (clb_matrix_count(result) > 0) {
    status = (result->host ? clb_host_store : clb_device_store)(expression, result, err);
  }
  return clb_matrix_deliver(status, result, out);
}

/* By halves, so that rounding errors grow with the logarithm of the count. */
static clb_accumulator merge_all(clb_matrix_reduction kind, const clb_accumulator *partials,
                                 size_t count, size_t stride) {
  if (count <= 32) {
    clb_accumulator total = accumulator_empty(kind);
    for (size_t k = 0; k < count; k++) total = accumulator_merge(kind, total, partials[k * stride]);
    return total;
  }
  const size_t half = count / 2;
  return accumulator_merge(kind, merge_all(kind, partials, half, stride),
                           merge_all(kind, partials + half * stride, count - half, stride));
}

void clb_finish_partials(const clb_reduction_job *job, const clb_accumulator *partials,
                         size_t slices) {
  const clb_matrix_reduction kind = job->summary.kind;
  for (size_t result = 0; result < job->results; result++) {
    const clb_accumulator total =
        merge_all(kind, slices ? partials + result : NULL, slices, job->results);
    job->out[result] = accumulator_value(kind, total);
    if (clb_is_suspect(job->out[result])) atomic_store(job->suspect, true);
    if (job->summary.margin == CLB_WHOLE) job->out[1] = total.second;
  }
}

static clb_status run(const clb_expression *expression, const clb_reduction_job *job,
                      clb_error *err) {
  return (expression->inputs[0]->host ? clb_host_reduce : clb_device_reduce)(expression, job, err);
}

/* A partial sum can overflow although the mean, or even the total, fits in a double. R has a wider
 * type for that. Here the sums are taken again of smaller values. */
static clb_status mend_overflow(const clb_expression *expression, clb_reduction_job job,
                                clb_error *err) {
  double *out = job.out;
  job.scale = 0x1p-40;
  job.out = clb_allocate(job.results + 1, sizeof(double));
  if (job.out == NULL) return clb_no_memory(err, "a reduction");
  const clb_status status = run(expression, &job, err);
  for (size_t k = 0; status == CLB_OK && k < job.results; k++) {
    if (clb_is_suspect(out[k])) out[k] = job.out[k] / job.scale;
  }
  clb_free(job.out);
  return status;
}

clb_status clb_expression_reduce(const clb_expression *expression, clb_matrix_summary summary,
                                 double *out, clb_error *err) {
  const size_t rows = expression->rows, columns = expression->columns;
  const size_t results[] = {[CLB_WHOLE] = 1, [CLB_BY_ROW] = rows, [CLB_BY_COLUMN] = columns};
  const size_t lengths[] = {
      [CLB_WHOLE] = rows * columns, [CLB_BY_ROW] = columns, [CLB_BY_COLUMN] = rows};
  atomic_bool suspect = false;
  clb_reduction_job job = {summary, results[summary.margin], lengths[summary.margin], 1, NULL,
                           &suspect};
  job.out = out;
  if (rows * columns == 0) {
    clb_finish_partials(&job, NULL, 0);
    return CLB_OK;
  }
  CLB_TRY(run(expression, &job, err));
  const bool may_have_overflowed = accumulator_is_sum(summary.kind) && atomic_load(&suspect);
  return may_have_overflowed ? mend_overflow(expression, job, err) : CLB_OK;
}
