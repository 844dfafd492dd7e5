/* Launches the kernels of inst/kernels/linalg/covariance.cl. */
#include "linalg/opencl/state.h"

enum { SHARE = 8, CORRELATION_PRODUCTS = 64 };

/* How many work-groups one launch takes, if each works out `entries` of `batch` covariances. */
static int64_t groups_per_launch(const opencl_algebra *self, const clb_gp_covariance_spec *k,
                                 int64_t entries, int64_t batch) {
  const int64_t products = entries * batch * (3 * k->rows.at.columns + CORRELATION_PRODUCTS);
  const size_t groups = clb_launch_products(self->info) / (size_t)products;
  return groups > INT32_MAX ? INT32_MAX : clb_max((int64_t)groups, 1);
}

static clb_status covariance(clb_algebra *table, clb_view c, const clb_gp_covariance_spec *k,
                             clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(c)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_COVARIANCE, err));
  const int64_t items = group_items(self, PROGRAM_COVARIANCE);
  const int64_t groups = parts_of(c.at.rows, items) * parts_of(c.at.columns, SHARE);
  const int64_t most = groups_per_launch(self, k, items * SHARE, c.batch);
  for (int64_t first = 0; first < groups; first += most) {
    const clb_grid grid = batch_grid(clb_min(most, groups - first), items, c.batch);
    CLB_TRY(CLB_LAUNCH(self->kernels[KERNEL_COVARIANCE], grid, err, CLB_VALUE(int32_t, k->kind),
                       CLB_VIEW(k->rows), CLB_VIEW(k->columns), CLB_VIEW(k->scales), CLB_VIEW(c),
                       CLB_VALUE(uint32_t, first)));
  }
  return CLB_OK;
}

static clb_status covariance_slopes(clb_algebra *table, clb_view sums,
                                    const clb_gp_covariance_spec *k, clb_view weights,
                                    clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(weights)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_COVARIANCE, err));
  const int64_t items = group_items(self, PROGRAM_COVARIANCE);
  const int64_t groups = weights.at.columns * parts_of(k->rows.at.columns, SHARE);
  const int64_t most = groups_per_launch(self, k, weights.at.rows, weights.batch);
  for (int64_t first = 0; first < groups; first += most) {
    const clb_grid grid = batch_grid(clb_min(most, groups - first), items, weights.batch);
    CLB_TRY(CLB_LAUNCH(self->kernels[KERNEL_COVARIANCE_SLOPES], grid, err,
                       CLB_VALUE(int32_t, k->kind), CLB_VIEW(k->rows), CLB_VIEW(k->scales),
                       CLB_VIEW(weights), CLB_VIEW(sums), CLB_VALUE(uint32_t, first)));
  }
  return CLB_OK;
}

static clb_status square_rows(clb_algebra *table, clb_view sums, clb_view x, clb_error *err) {
  opencl_algebra *self = (opencl_algebra *)table;
  if (clb_view_empty(sums)) return CLB_OK;
  CLB_TRY(clb_algebra_prepare(self, PROGRAM_COVARIANCE, err));
  const int64_t items = group_items(self, PROGRAM_COVARIANCE);
  return CLB_LAUNCH(
      self->kernels[KERNEL_SQUARE_ROWS],
      batch_grid(parts_of(x.at.rows, self->sides[PROGRAM_COVARIANCE]), items, x.batch), err,
      CLB_VIEW(x), CLB_VIEW(sums));
}

void clb_opencl_use_covariances(clb_algebra *table) {
  table->covariance = covariance;
  table->covariance_slopes = covariance_slopes;
  table->square_rows = square_rows;
}
