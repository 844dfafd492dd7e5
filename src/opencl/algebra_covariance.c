/* Launches the kernels of inst/kernels/algebra/covariance.cl. */
#include "opencl/algebra_state.h"

enum { SHARE = 8 };

static clb_status covariance(clb_algebra *table, clb_view c, const clb_covariance *k,
                             clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(c)) return CLB_OK;
  clb_kernel *kernel = NULL;
  CLB_TRY(clb_algebra_kernel(self, KERNEL_COVARIANCE, &kernel, err));
  const int64_t groups = parts_of(c.at.rows, self->items) * parts_of(c.at.columns, SHARE);
  return CLB_LAUNCH(kernel, batch_grid(groups, self->items, c.batch), err,
                    CLB_VALUE(int32_t, k->kind), CLB_VIEW(k->rows), CLB_VIEW(k->columns),
                    CLB_VIEW(k->scales), CLB_VIEW(c));
}

static clb_status covariance_slopes(clb_algebra *table, clb_view sums, const clb_covariance *k,
                                    clb_view weights, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(weights)) return CLB_OK;
  clb_kernel *kernel = NULL;
  CLB_TRY(clb_algebra_kernel(self, KERNEL_COVARIANCE_SLOPES, &kernel, err));
  const int64_t groups = weights.at.columns * parts_of(k->rows.at.columns, SHARE);
  return CLB_LAUNCH(kernel, batch_grid(groups, self->items, weights.batch), err,
                    CLB_VALUE(int32_t, k->kind), CLB_VIEW(k->rows), CLB_VIEW(k->scales),
                    CLB_VIEW(weights), CLB_VIEW(sums));
}

static clb_status square_rows(clb_algebra *table, clb_view sums, clb_view x, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(sums)) return CLB_OK;
  clb_kernel *kernel = NULL;
  CLB_TRY(clb_algebra_kernel(self, KERNEL_SQUARE_ROWS, &kernel, err));
  return CLB_LAUNCH(kernel, batch_grid(parts_of(x.at.rows, self->side), self->items, x.batch), err,
                    CLB_VIEW(x), CLB_VIEW(sums));
}

void clb_opencl_use_covariances(clb_algebra *table) {
  table->covariance = covariance;
  table->covariance_slopes = covariance_slopes;
  table->square_rows = square_rows;
}
