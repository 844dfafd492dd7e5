#include "matrix/expression_backends.h"
#include "matrix/storage.h"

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
static clb_tally merge_all(clb_reduction kind, const clb_tally *tallies, size_t count,
                           size_t stride) {
  if (count <= 32) {
    clb_tally tally = tally_empty(kind);
    for (size_t k = 0; k < count; k++) tally = tally_merge(kind, tally, tallies[k * stride]);
    return tally;
  }
  const size_t half = count / 2;
  return tally_merge(kind, merge_all(kind, tallies, half, stride),
                     merge_all(kind, tallies + half * stride, count - half, stride));
}

void clb_finish_tallies(const clb_reduction_job *job, const clb_tally *tallies, size_t slices) {
  const clb_reduction kind = job->summary.kind;
  for (size_t result = 0; result < job->results; result++) {
    const clb_tally tally = merge_all(kind, slices ? tallies + result : NULL, slices, job->results);
    job->out[result] = tally_value(kind, tally);
    if (job->summary.margin == CLB_WHOLE) job->out[1] = tally.second;
  }
}

clb_status clb_expression_reduce(const clb_expression *expression, clb_summary summary, double *out,
                                 clb_error *err) {
  const size_t rows = expression->rows, columns = expression->columns;
  clb_reduction_job job = {summary, 1, rows * columns, NULL};
  if (summary.margin == CLB_BY_ROW) job = (clb_reduction_job){summary, rows, columns, NULL};
  if (summary.margin == CLB_BY_COLUMN) job = (clb_reduction_job){summary, columns, rows, NULL};
  job.out = out;
  if (rows * columns == 0) {
    clb_finish_tallies(&job, NULL, 0);
    return CLB_OK;
  }
  return (expression->inputs[0]->host ? clb_host_reduce : clb_device_reduce)(expression, &job, err);
}
